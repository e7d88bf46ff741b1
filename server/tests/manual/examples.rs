//! The words after a block's opening fence say how it is checked. CONTRIBUTING.md lists them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::page::{Block, Page, manual};
use crate::support::{Folder, GRAPH, Ran, parse, repository};

const STARTER: &str = include_str!("../../starter/app.axiom.json");

#[test]
fn every_block_is_of_a_known_kind_and_every_example_is_valid() {
    check_all(&manual());
}

pub fn check_all(pages: &[Page]) {
    let mut faults = Vec::new();
    for page in pages {
        for (index, block) in page.blocks.iter().enumerate() {
            faults
                .extend(check(page, index).err().map(|fault| format!("{}: {fault}", block.place)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check(page: &Page, index: usize) -> Result<(), String> {
    let (before, block, after) =
        (&page.blocks[..index], &page.blocks[index], &page.blocks[index + 1..]);
    let is_command = |block: &Block| block.info == "sh";
    match block.words()[..] {
        ["sh"] | ["text", "diagram"] => Ok(()),
        ["text"] => demand(before.last().is_some_and(is_command), "this output follows no command"),
        ["json", "file", name] => demand(
            after.iter().any(|it| is_command(it) && it.text.contains(name)),
            "no later command uses this file",
        ),
        ["json", ref kind @ ..] => example(
            &page.root,
            kind,
            serde_json::from_str(&block.text).map_err(|it| it.to_string())?,
        ),
        _ => Err(format!("nothing checks a block of {:?}", block.info)),
    }
}

fn example(root: &Path, kind: &[&str], value: Value) -> Result<(), String> {
    let application = |fixture: &[&str]| application(root, fixture);
    match *kind {
        ["script", ref fixture @ ..] => {
            succeeds(application(fixture).pipe(&["apply", GRAPH, "-"], value.to_string()))
        }
        ["policies", fixture] => {
            let folder = application(&[fixture]);
            folder.write("app.policies.json", value.to_string());
            succeeds(folder.run(&["check"]))
        }
        ["scenario"] => succeeds(application(&[]).pipe(&["test", "-"], value.to_string())),
        ["request"] => {
            let answer = application(&[]).pipe(&["rpc", GRAPH], format!("{value}\n")).json();
            demand(answer["result"]["committed"] == true, &answer.to_string())
        }
        ["truths"] => value.as_array().unwrap().iter().try_for_each(is_true),
        ["mcp"] => {
            let server = &value["mcpServers"]["axiom"];
            let arguments =
                server["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
            let arguments: Vec<_> =
                arguments.map(|it| if it.starts_with("/path/to/") { "." } else { it }).collect();
            demand(server["command"] == "axiom", "it does not start axiom")?;
            succeeds(Folder::empty().run(&arguments))
        }
        ["schema", name, ref definition @ ..] => {
            let mut schema = parse(
                &fs::read_to_string(repository(&format!("schema/json/{name}.schema.json")))
                    .unwrap(),
            );
            if let [definition] = definition {
                schema = json!({"$ref": format!("#/$defs/{definition}"), "$defs": schema["$defs"]});
            }
            let validator = jsonschema::validator_for(&schema).map_err(|it| it.to_string())?;
            validator.validate(&value).map_err(|it| it.to_string())
        }
        ["message", source] => {
            let code =
                fs::read_to_string(repository(source)).map_err(|it| format!("{source}: {it}"))?;
            let code = code.replace('_', "").to_lowercase();
            let messages = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
            let mut keys = messages.iter().flat_map(|it| it.as_object().unwrap().keys());
            keys.try_for_each(|key| {
                demand(code.contains(&key.to_lowercase()), &format!("{source} has no `{key}`"))
            })
        }
        _ => Err(format!("nothing checks JSON of the kind {kind:?}")),
    }
}

fn is_true(expression: &Value) -> Result<(), String> {
    let folder = Folder::with(STARTER);
    let state = json!({"id": "state_truth", "authority": "server", "valueType": {"$type": "boolean"},
        "derivation": {"$expr": expression}});
    // Lints rightly object to mixing types, which is what the examples show.
    let script = json!({"gate": "valid", "operations": [{"op": "addState", "state": state}]});
    succeeds(folder.pipe(&["apply", GRAPH, "-"], script.to_string()))?;
    let scenario =
        json!({"name": expression, "graph": GRAPH, "expectedState": {"state_truth": true}});
    succeeds(folder.pipe(&["test", "-"], scenario.to_string()))
}

/// A folder with the fixture of that name and its policies, or else with the starter.
fn application(root: &Path, fixture: &[&str]) -> Folder {
    let [name] = fixture else { return Folder::with(STARTER) };
    let folder = Folder::with(fs::read(root.join(format!("fixtures/{name}.axiom.json"))).unwrap());
    if let Ok(policies) = fs::read(root.join(format!("fixtures/{name}.policies.json"))) {
        folder.write("app.policies.json", policies);
    }
    folder
}

fn succeeds(ran: Ran) -> Result<(), String> {
    demand(ran.status == 0, &(ran.stdout + &ran.stderr))
}

fn demand(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}
