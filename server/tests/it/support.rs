//! A scratch folder to run commands in, and a JSON-RPC client.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const AXIOM: &str = env!("CARGO_BIN_EXE_axiom");
/// The graph that most tests start from: a task list that all callers share, with its screens. It
/// is not the one that `axiom init` writes, whose tasks no screen or snapshot shows.
pub const STARTER: &str = include_str!("../starter/app.axiom.json");
pub const GRAPH: &str = "app.axiom.json";
pub const HISTORY: &str = ".app.axiom.json.history";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in {text}"))
}

/// The starter with one error, in `button_add_task`.
pub fn broken() -> String {
    let at = STARTER.rfind("\"action_add_task\"").unwrap();
    format!("{}{}", &STARTER[..at], STARTER[at..].replacen("action_add_task", "action_add_tsk", 1))
}

/// An operation that adds a valid node.
pub fn addition(id: &str) -> Value {
    json!({"op": "addConstraint", "constraint": {"id": id, "expression": {"kind": "literal", "value": true}}})
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

pub struct Folder(TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(mut command: Command, input: &[u8]) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let status = output
            .status
            .code()
            .unwrap_or_else(|| panic!("{command:?} ended with {}", output.status));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        parse(&self.stdout)
    }
}

impl Folder {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `text` as [`GRAPH`].
    pub fn with(text: impl AsRef<[u8]>) -> Self {
        let folder = Self::empty();
        folder.write(GRAPH, text);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn has_node(&self, name: &str, id: &str) -> bool {
        parse(&self.read(name))["nodes"].get(id).is_some()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.0).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.env_remove("AXIOM_LOG").env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, b"")
    }

    /// Writes all of `input` before it reads anything.
    pub fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::of(self.command(AXIOM, arguments), input.as_ref())
    }

    /// A server with [`GRAPH`] open.
    pub fn serve(&self) -> Client {
        let mut client = Client::start(self.command(AXIOM, &["rpc", GRAPH]));
        // Until it has answered, it may not have read the file.
        client.call("query/getNode", json!({"id": ""}));
        client
    }
}

pub struct Client {
    process: Child,
    answers: BufReader<ChildStdout>,
    last_id: u64,
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.spawn().unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process, last_id: 0 }
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        parse(&line)
    }

    /// The whole response. A stray message fails the test.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        let answer = self.receive();
        assert_eq!(answer["id"], self.last_id);
        answer
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let answer = self.ask(method, params);
        answer.get("result").unwrap_or_else(|| panic!("{method}: {answer}")).clone()
    }

    /// The error, which must be a refusal with this code.
    #[track_caller]
    pub fn refused(&mut self, code: &str, method: &str, params: Value) -> Value {
        let answer = self.ask(method, params);
        assert_eq!(
            (&answer["error"]["code"], &answer["error"]["data"]["code"]),
            (&json!(-32000), &json!(code)),
            "{answer}"
        );
        answer["error"].clone()
    }

    #[track_caller]
    pub fn commit(&mut self, operation: Value) -> Value {
        let outcome =
            self.call("transaction/run", json!({"operations": [operation], "report": "delta"}));
        assert_eq!(outcome["committed"], true, "{outcome}");
        outcome
    }

    /// The id of a new transaction that holds `operation`.
    pub fn stage(&mut self, operation: Value) -> Value {
        let id = self.call("transaction/begin", json!({}))["transactionId"].clone();
        self.call("transaction/apply", json!({"transactionId": id, "operations": [operation]}));
        id
    }

    #[cfg(target_os = "linux")]
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn node(&mut self, id: &str) -> Value {
        self.call("query/getNode", json!({"id": id}))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
