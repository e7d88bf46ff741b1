//! The examples in `fixtures/`, and the README's tour of them.

use std::fs::{self, File};
use std::process::Command;

use crate::support::{AXIOM, Folder, assert_has, parse, repository};

#[test]
fn the_examples_have_no_findings_and_pass_their_scenarios() {
    let fixtures = repository("fixtures");
    let run = |command| Folder::empty().run(&[command, fixtures.to_str().unwrap()]).exits(0).stdout;
    assert_has(&run("check"), "no findings");
    assert_has(&run("test"), " passed, 0 failed.");
}

#[test]
fn the_tour_gives_the_answers_that_the_readme_quotes() {
    let tour = repository("fixtures/tour.jsonl");
    let ran = Command::new(AXIOM)
        .arg("rpc")
        .current_dir(repository(""))
        .stdin(File::open(&tour).unwrap())
        .output();
    let answers = String::from_utf8(ran.unwrap().stdout).unwrap();
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    for request in fs::read_to_string(tour).unwrap().lines().map(parse) {
        let answer = answers.lines().find(|line| parse(line)["id"] == request["id"]).unwrap();
        let start = format!("| `{}` |", request["method"].as_str().unwrap());
        let row = readme.lines().find(|line| line.starts_with(&start)).unwrap();
        let quotes: Vec<_> = row.split('|').nth(3).unwrap().split('`').skip(1).step_by(2).collect();
        assert!(!quotes.is_empty());
        for quote in quotes {
            assert_has(answer, quote);
        }
    }
}
