//! Methods, tools, flags and finding codes may be added, and none may go.

use std::{env, fs};

use serde_json::json;

use super::promises::{Promises, Schemas, each};
use crate::help::{commands, section};
use crate::mcp::Agent;
use crate::support::{AXIOM, Client, Folder, repository};

const RECORD: &str = "server/tests/it/released/interface.tsv";

#[test]
fn the_interface_only_grows() {
    let (folder, mut present) = (Folder::empty(), Promises::default());
    methods(&folder, &mut present);
    tools(&folder, &mut present);
    flags(&folder, &[], &mut present);
    for line in folder.run(&["explain"]).exits(0).stdout.lines() {
        present.add(&format!("finding {}", line.split(' ').next().unwrap()), []);
    }

    let broken = Promises::parse(&fs::read_to_string(repository(RECORD)).unwrap()).broken_by(&present);
    assert!(broken.is_empty(), "Users rely on what {RECORD} lists:\n{}", broken.join("\n"));
    if env::var_os("AXIOM_RECORD_INTERFACE").is_some() {
        fs::write(repository(RECORD), present.text()).unwrap();
    }
}

fn methods(folder: &Folder, promises: &mut Promises) {
    let document = Client::start(folder.command(AXIOM, &["rpc"])).call("rpc.discover", json!({}));
    let (mut inputs, mut outputs) = (Schemas::inputs(&document, "input"), Schemas::outputs(&document, "output"));
    for method in each(&document["methods"]) {
        let place = format!("method {}", method["name"].as_str().unwrap());
        promises.add(&place, []);
        for param in each(&method["params"]) {
            let place = format!("{place} .{}", param["name"].as_str().unwrap());
            promises.add_input(&place, param["required"] == true);
            inputs.read(&place, &param["schema"], promises);
        }
        outputs.read(&format!("{place} result"), &method["result"]["schema"], promises);
    }
}

fn tools(folder: &Folder, promises: &mut Promises) {
    for tool in Agent::start(folder, &[]).tools() {
        let (place, schema) = (format!("tool {}", tool["name"].as_str().unwrap()), &tool["inputSchema"]);
        Schemas::inputs(schema, &format!("{place} type")).read(&place, schema, promises);
    }
}

/// From the short help, where an option is one line.
fn flags(folder: &Folder, command: &[&str], promises: &mut Promises) {
    let help = folder.run(&[command, &["-h"]].concat()).exits(0).stdout;
    let place = [&["axiom"], command].concat().join(" ");
    promises.add(&place, []);
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
    for (number, line) in (1..).zip(section(&help, "Arguments:")) {
        let place = format!("{place} argument{number}");
        promises.add_input(&place, line.starts_with('<'));
        promises.add(&place, values(line));
    }
    for line in section(&help, "Options:") {
        let names = line.split("  ").next().unwrap().split([' ', ',']).filter(|word| word.starts_with('-'));
        for flag in names {
            let place = format!("{place} {flag}");
            promises.add_input(&place, usage.split(' ').any(|word| word == flag));
            promises.add(&place, values(line));
        }
    }
    for name in commands(&help) {
        flags(folder, &[command, &[name]].concat(), promises);
    }
}

fn values(line: &str) -> impl Iterator<Item = String> {
    let list = line.split_once("[possible values: ").and_then(|(_, rest)| rest.split(']').next());
    list.into_iter().flat_map(|list| list.split(", ")).map(String::from)
}
