//! Help, completions, colours and progress.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Output};

use crate::support::{AXIOM, Folder, GRAPH, STARTER, assert_has, broken};

/// The lines of a help text under `heading`, up to the next blank line.
pub fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    help.lines()
        .skip_while(move |line| *line != heading)
        .skip(1)
        .take_while(|line| !line.is_empty())
        .map(str::trim)
}

pub fn commands(help: &str) -> impl Iterator<Item = &str> {
    section(help, "Commands:")
        .filter_map(|line| line.split(' ').next())
        .filter(|name| *name != "help")
}

fn with_axiom(folder: &Folder, program: &str, arguments: &[&str]) -> Command {
    let mut command = folder.command(program, arguments);
    command.env("PATH", format!("{}:/usr/bin:/bin", Path::new(AXIOM).parent().unwrap().display()));
    command
}

fn bash(folder: &Folder, line: &str) -> Output {
    with_axiom(folder, "bash", &["-o", "pipefail", "-c", line]).output().unwrap()
}

#[test]
fn every_command_has_examples_that_work() {
    let overview = Folder::empty().run(&["--help"]).exits(0).stdout;
    assert!(commands(&overview).count() > 10, "{overview}");
    for command in commands(&overview).chain([""]) {
        let folder = Folder::empty();
        folder.run(&["init"]).exits(0);
        for name in ["old.axiom.json", "theirs.axiom.json"].iter() {
            folder.write(name, folder.read(GRAPH));
        }
        if command == "data" {
            folder
                .pipe(
                    &["data", "import", GRAPH, "-"],
                    r#"{"format": "axiom.data.v1", "states": {}}"#,
                )
                .exits(0);
        }
        let help =
            String::from_utf8(bash(&folder, &format!("axiom {command} --help")).stdout).unwrap();
        let examples: Vec<_> =
            section(&help, "Examples:").filter(|line| !line.starts_with('#')).collect();
        assert!(!examples.is_empty(), "`axiom {command}` has no example");
        for inner in commands(&help).filter(|_| !command.is_empty()) {
            let help = folder.run(&[command, inner, "--help"]).exits(0).stdout;
            let own: Vec<_> =
                section(&help, "Examples:").filter(|line| !line.starts_with('#')).collect();
            let is_own = |line: &&str| examples.contains(line) && line.contains(inner);
            assert!(!own.is_empty() && own.iter().all(is_own), "{help}");
        }
        for example in examples {
            // A server would wait for its client, or take a fixed port, so only its arguments are
            // read.
            let is_server =
                ["axiom serve", "axiom lsp", "axiom mcp"].iter().any(|it| example.starts_with(it));
            let ran = bash(
                &folder,
                &if is_server { format!("{example} --help") } else { example.into() },
            );
            assert!(ran.status.success(), "{example}: {}", String::from_utf8_lossy(&ran.stderr));
        }
    }
}

#[test]
fn the_version_is_the_package_s() {
    assert_eq!(
        Folder::empty().run(&["--version"]).exits(0).stdout,
        format!("axiom {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn bash_completes_commands_options_and_their_values() {
    for (typed, expected) in
        [("dep", "deployment"), ("apply --dr", "--dry-run"), ("check --format sa", "sarif")]
    {
        let script = format!(
            r#"eval "$(axiom completions bash)"; COMP_WORDS=(axiom {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _axiom axiom "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[*]}}""#
        );
        assert_eq!(
            String::from_utf8(bash(&Folder::empty(), &script).stdout).unwrap().trim(),
            expected
        );
    }
}

/// What it prints on stdout and on stderr comes out of the child's stdout.
fn on_a_terminal(folder: &Folder, line: &str) -> Child {
    let mut script = with_axiom(folder, "script", &["--quiet", "--command", line, "/dev/null"]);
    script.env("TERM", "xterm").env_remove("CLICOLOR").spawn().unwrap()
}

fn screen(mut child: Child) -> String {
    let mut text = String::new();
    child.stdout.take().unwrap().read_to_string(&mut text).unwrap();
    child.wait().unwrap();
    text
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_gets_colours_unless_no_color_is_set() {
    let folder = Folder::with(broken());
    for line in [
        "axiom check",
        "axiom compile app.axiom.json --target server",
        "axiom --help",
        "axiom chek",
    ] {
        assert_has(&screen(on_a_terminal(&folder, line)), "\x1b[0m");
        let plain = screen(on_a_terminal(&folder, &format!("NO_COLOR=1 {line}")));
        assert!(
            plain.contains("axiom") && !plain.replace("\x1b[2K", "").contains('\x1b'),
            "{plain:?}"
        );
    }
}

#[test]
#[ignore = "needs util-linux's script"]
fn slow_work_shows_on_a_terminal_and_is_erased_before_the_result() {
    let folder = Folder::empty();
    // Reading a pipe takes as long as the test likes.
    assert!(bash(&folder, "mkfifo slow").status.success());
    let mut child = on_a_terminal(&folder, "timeout 120 axiom check slow");
    let mut seen = Vec::new();
    while !seen.ends_with(b"Checking... ") {
        let mut byte = [0];
        child.stdout.as_mut().unwrap().read_exact(&mut byte).unwrap();
        seen.extend(byte);
    }
    fs::write(folder.path("slow"), STARTER).unwrap();
    let rest = screen(child);
    // The line is padded to the width of the terminal.
    let (line, _) = rest.split_once("\r\x1b[2KChecked 1 file: no findings.\r\n").expect(&rest);
    assert!(line.trim_end().ends_with(" s"), "{rest:?}");
}
