//! Runs the commands of `docs/production.md`, and holds their output against what it quotes.

use std::net::TcpListener;
use std::path::Path;
use std::{env, fs};

use axiom_test_services::{Mosquitto, Postgres};

use crate::folder::repository;
use crate::support::{AXIOM, Folder};

const MARK: &str = "-- next block --";

#[test]
#[ignore = "needs PostgreSQL, Mosquitto, curl, jq and openssl"]
fn the_guide_runs_as_written() {
    let guide = fs::read_to_string(repository("docs/production.md")).unwrap();
    let mut script = String::from("set -euo pipefail\ntrap 'jobs -p | xargs -r kill' EXIT\nexec 2>&1\n");
    // For each block of commands, the lines that it must print.
    let mut quotes: Vec<Vec<&str>> = Vec::new();
    for block in guide.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                script += &format!("echo '{MARK}'\n{commands}");
                quotes.push(Vec::new());
            }
            ("text", lines) => quotes.last_mut().unwrap().extend(lines.lines()),
            (language, _) => panic!("nothing checks a block of {language:?}"),
        }
    }

    let (folder, broker, database) = (Folder::empty(), Mosquitto::start(), Postgres::start());
    let pager = TcpListener::bind("127.0.0.1:0").unwrap();
    std::os::unix::fs::symlink(repository("fixtures"), folder.path("fixtures")).unwrap();
    let path = format!("{}:{}", Path::new(AXIOM).parent().unwrap().display(), env::var("PATH").unwrap());
    let ran = (folder.command("timeout", &["300", "bash", "-c", &script]).env("PATH", path).env("no_proxy", "*"))
        .env("AXIOM_GATEWAY_BROKER", format!("mqtt://127.0.0.1:{}", broker.port()))
        .env("AXIOM_PAGER_ORIGIN", format!("https://{}", pager.local_addr().unwrap()))
        .env("AXIOM_PAGER_CREDENTIAL", "")
        .env("AXIOM_PAGER_ALLOW_LOOPBACK", "false")
        .env("AXIOM_PAGER_IDEMPOTENCY_SUPPORTED", "true")
        .env("DATABASE_URL", database.url())
        .output()
        .unwrap();
    let printed = String::from_utf8(ran.stdout).unwrap();
    let log = fs::read_to_string(folder.path("feed/server.log")).unwrap_or_default();
    assert!(ran.status.success(), "{printed}\n{log}");
    assert_eq!(printed.matches(MARK).count(), quotes.len());
    for (mut rest, lines) in printed.split(MARK).skip(1).zip(quotes) {
        for part in lines.iter().flat_map(|line| line.split('…')) {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{printed}")).1;
        }
    }
}
