//! Runs the `sh` blocks of each page in one shell, and holds their output against the `text`
//! blocks.

use std::net::TcpListener;
use std::path::Path;
use std::{env, fs};

use axiom_test_services::{Mosquitto, Postgres};

use crate::page::{Block, Page, manual};
use crate::support::{AXIOM, Folder, repository};

const MARK: &str = "-- next block --";

#[test]
#[ignore = "needs PostgreSQL, Mosquitto, git, curl, jq and openssl"]
fn every_command_runs_and_prints_what_is_quoted() {
    run_all(&manual());
}

pub fn run_all(pages: &[Page]) {
    let (broker, database, pager) =
        (Mosquitto::start(), Postgres::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let variables = [
        ("AXIOM_GATEWAY_BROKER", format!("mqtt://127.0.0.1:{}", broker.port())),
        ("AXIOM_PAGER_ORIGIN", format!("https://{}", pager.local_addr().unwrap())),
        ("AXIOM_PAGER_CREDENTIAL", String::new()),
        ("AXIOM_PAGER_ALLOW_LOOPBACK", "false".to_owned()),
        ("AXIOM_PAGER_IDEMPOTENCY_SUPPORTED", "true".to_owned()),
        ("DATABASE_URL", database.url()),
        (
            "PATH",
            format!(
                "{}:{}",
                Path::new(AXIOM).parent().unwrap().display(),
                env::var("PATH").unwrap()
            ),
        ),
        ("REPOSITORY", repository("").display().to_string()),
        ("no_proxy", "*".to_owned()),
    ];
    let faults: Vec<_> = pages.iter().filter_map(|page| run(page, &variables).err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn run(page: &Page, variables: &[(&str, String)]) -> Result<(), String> {
    let mut script = String::from(include_str!("prelude.bash"));
    // Each block of commands, with the lines that it must print.
    let mut steps: Vec<(&Block, Vec<&str>)> = Vec::new();
    for block in &page.blocks {
        match block.words()[..] {
            ["sh"] => {
                script += &format!(
                    "echo '{MARK}'\n{}",
                    block.text.lines().map(command).collect::<String>()
                );
                steps.push((block, Vec::new()));
            }
            ["text"] => steps.last_mut().unwrap().1.extend(block.text.lines()),
            ["json", "file", name] => {
                script += &format!("cat >{name} <<'END'\n{}END\n", block.text)
            }
            _ => {}
        }
    }
    if steps.is_empty() {
        return Ok(());
    }

    let folder = checkout(&page.root);
    let mut shell = folder.command("timeout", &["300", "bash", "-c", &script]);
    let ran = shell
        .env_clear()
        .env("HOME", folder.path(""))
        .envs(variables.iter().cloned())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    let outputs: Vec<_> = printed.split(MARK).skip(1).collect();
    if !ran.status.success() || outputs.len() != steps.len() {
        let place = &steps[outputs.len().saturating_sub(1)].0.place;
        return Err(format!("{place} failed: {}", outputs.last().unwrap_or(&&*printed)));
    }
    for (output, (block, lines)) in outputs.into_iter().zip(steps) {
        let mut rest = output;
        for part in lines.iter().flat_map(|line| line.split('…')) {
            rest = rest
                .split_once(part)
                .ok_or_else(|| format!("{} did not print {part:?}: {output}", block.place))?
                .1;
        }
    }
    Ok(())
}

/// A reader leaves a server running in another terminal. And `set -e` overlooks a failure before an
/// `&&`.
fn command(line: &str) -> String {
    match line.strip_prefix("axiom serve ") {
        Some(arguments) => format!("serve_in_background {arguments}\n"),
        None if !line.starts_with(' ') && !line.contains('{') => line.replace(" && ", "; ") + "\n",
        None => format!("{line}\n"),
    }
}

/// What the commands use of the repository. They may change the fixtures, so those are copied.
fn checkout(root: &Path) -> Folder {
    let folder = Folder::empty();
    for entry in fs::read_dir(root.join("fixtures")).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            folder.write(
                &format!("fixtures/{}", entry.file_name().display()),
                fs::read(entry.path()).unwrap(),
            );
        }
    }
    std::os::unix::fs::symlink(repository("editors"), folder.path("editors")).unwrap();
    folder
}
