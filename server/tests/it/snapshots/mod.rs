//! The whole output of commands. After a change that is meant, `UPDATE_EXPECT=1 cargo test`
//! rewrites what is expected.

mod apply;
mod check;
mod diff;
mod explain;
mod merge;
mod query;
mod split;
mod test;

use expect_test::Expect;

use crate::support::Folder;

/// A small valid application with policies, for the tests that need no other.
const COUNTER: &str = r#"
//- /app.axiom.json
{
  "id": "counter", "name": "Counter", "version": "1",
  "nodes": {
    "count": {
      "id": "count", "kind": "state", "authority": "server", "initialValue": 0,
      "valueType": {"kind": "primitive", "primitive": "number"}
    },
    "fill": {
      "id": "fill", "kind": "action",
      "operations": [{
        "kind": "set",
        "target": {"kind": "state", "stateId": "count"},
        "value": {"kind": "literal", "value": 10}
      }]
    }
  },
  "edges": {}
}
//- /app.policies.json
{"streamPolicy": [{"path": "/feed", "transport": "sse", "stateIds": ["count"]}]}
"#;

/// A folder with the files of the fixtures, in which a line such as `//- /app.axiom.json` starts a
/// file.
fn folder(fixtures: &[&str]) -> Folder {
    let folder = Folder::empty();
    for fixture in fixtures {
        for (path, text) in axiom_fixture::files(fixture) {
            folder.write(&path, text);
        }
    }
    folder
}

/// Runs each command in turn, and compares a transcript of them all with what is `expected`.
///
/// The words of a command are parted by spaces, and there is no quoting. `cat FILE` shows a file.
/// In the transcript, each line of stderr starts with `!`.
fn check(folder: &Folder, commands: &[&str], expected: Expect) {
    let mut transcript = String::new();
    for command in commands {
        if let Some(name) = command.strip_prefix("cat ") {
            transcript += &format!("$ {command}\n{}", folder.read(name));
            continue;
        }
        let ran = folder.run(&command.split(' ').collect::<Vec<_>>());
        transcript += &format!("$ axiom {command}\n{}", ran.stdout);
        for line in ran.stderr.lines() {
            transcript += format!("! {line}").trim_end();
            transcript += "\n";
        }
        transcript += &format!("[exit {}]\n", ran.status);
    }
    let version = concat!(r#""version": ""#, env!("CARGO_PKG_VERSION"), '"');
    expected.assert_eq(&transcript.replace(version, r#""version": "VERSION""#));
}
