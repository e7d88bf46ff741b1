//! An editor that keeps its own copy of each text, counts columns in its own way, and overlooks no
//! message.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{AXIOM, Folder, GRAPH};

/// Only ends a test that would hang.
const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Editor {
    process: Child,
    incoming: Receiver<Value>,
    /// What the server sent of its own accord. A test that leaves any fails.
    unread: VecDeque<Value>,
    last_id: u64,
    texts: HashMap<String, (i32, String)>,
    pub offered: Value,
}

pub fn uri(folder: &Folder, name: &str) -> String {
    format!("file://{}", folder.path(name).display())
}

/// The capabilities of a client that takes code actions with their edits.
pub fn takes_fixes() -> Value {
    json!({"textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}}}})
}

pub fn codes(diagnostics: &[Value]) -> Vec<&str> {
    diagnostics.iter().map(|diagnostic| diagnostic["code"].as_str().unwrap_or("none")).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let mut header = String::new();
    (output.read_line(&mut header).unwrap() > 0).then_some(())?;
    let length: usize = header.strip_prefix("Content-Length: ").unwrap().trim().parse().unwrap();
    let mut body = vec![0; 2 + length];
    output.read_exact(&mut body).unwrap();
    Some(serde_json::from_slice(&body).unwrap())
}

impl Editor {
    pub fn uninitialized(folder: &Folder) -> Self {
        Self::run_by(folder.command(AXIOM, &["lsp", "--stdio"]))
    }

    pub fn run_by(mut command: Command) -> Self {
        let mut process = command.spawn().unwrap();
        let (mut output, (sender, incoming)) =
            (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|it| sender.send(it))
        });
        Self {
            process,
            incoming,
            unread: VecDeque::new(),
            last_id: 0,
            texts: HashMap::new(),
            offered: Value::Null,
        }
    }

    pub fn start(folder: &Folder, capabilities: Value) -> Self {
        let mut editor = Self::uninitialized(folder);
        let params = json!({"rootUri": uri(folder, ""), "capabilities": capabilities});
        editor.offered = editor.call("initialize", params)["capabilities"].take();
        editor.notify("initialized", json!({}));
        editor
    }

    /// With `text` open as an unsaved graph, whose first diagnostics have been read.
    pub fn with(text: &str, capabilities: Value) -> (Self, String, Vec<Value>) {
        let folder = Folder::empty();
        let (mut editor, uri) = (Self::start(&folder, capabilities), uri(&folder, GRAPH));
        editor.open(&uri, text);
        let diagnostics = editor.diagnostics(&uri);
        (editor, uri, diagnostics)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.process.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, body: impl ToString) {
        let body = body.to_string();
        self.write(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        self.unread.pop_front().unwrap_or_else(|| self.incoming.recv_timeout(TIMEOUT).unwrap())
    }

    /// The whole response.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        loop {
            let message = self.incoming.recv_timeout(TIMEOUT).unwrap();
            if message.get("method").is_none() {
                assert_eq!(message["id"], self.last_id, "{message}");
                return message;
            }
            self.unread.push_back(message);
        }
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let answer = self.ask(method, params);
        answer.get("result").unwrap_or_else(|| panic!("{method}: {answer}")).clone()
    }

    /// Asks `textDocument/{method}` about the document, with more parameters.
    #[track_caller]
    pub fn about(&mut self, uri: &str, method: &str, mut params: Value) -> Value {
        params["textDocument"] = json!({"uri": uri});
        self.call(&format!("textDocument/{method}"), params)
    }

    /// Asks with the cursor where `place` has its `|`.
    #[track_caller]
    pub fn at(&mut self, uri: &str, method: &str, place: &str) -> Value {
        let position = self.cursor(uri, place);
        self.about(
            uri,
            method,
            json!({"position": position, "context": {"includeDeclaration": true, "triggerKind": 1}}),
        )
    }

    /// The next message must be this one. Returns its parameters.
    #[track_caller]
    pub fn expect(&mut self, method: &str) -> Value {
        let mut message = self.receive();
        assert_eq!(message["method"], method, "{message}");
        if let Some(id) = message.get("id") {
            self.send(json!({"jsonrpc": "2.0", "id": id, "result": null}));
        }
        message["params"].take()
    }

    /// The next message must be the diagnostics of the document as it now is.
    #[track_caller]
    pub fn diagnostics(&mut self, uri: &str) -> Vec<Value> {
        let params = self.expect("textDocument/publishDiagnostics");
        assert_eq!(
            (&params["uri"], &params["version"]),
            (&json!(uri), &json!(self.texts.get(uri).map(|it| it.0)))
        );
        items(&params["diagnostics"]).to_vec()
    }

    /// What the server has sent of its own accord by the time that it answers a request.
    pub fn drain(&mut self) -> Vec<Value> {
        self.ask("$/nothing", json!({}));
        self.unread.drain(..).collect()
    }

    pub fn open(&mut self, uri: &str, text: &str) {
        self.texts.insert(uri.to_owned(), (1, text.to_owned()));
        let document = json!({"uri": uri, "languageId": "json", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    pub fn close(&mut self, uri: &str) {
        self.texts.remove(uri);
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": uri}}));
    }

    pub fn text(&self, uri: &str) -> &str {
        &self.texts[uri].1
    }

    /// Sends `changes`, which lead to `text`.
    pub fn change(&mut self, uri: &str, changes: Value, text: String) {
        let version = self.texts[uri].0 + 1;
        self.texts.insert(uri.to_owned(), (version, text));
        let params =
            json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": changes});
        self.notify("textDocument/didChange", params);
    }

    pub fn edit(&mut self, uri: &str, span: Range<usize>, new: &str) {
        let mut text = self.text(uri).to_owned();
        let range = json!({"start": self.position(&text, span.start), "end": self.position(&text, span.end)});
        text.replace_range(span, new);
        self.change(uri, json!([{"range": range, "text": new}]), text);
    }

    /// Replaces the last `old`.
    #[track_caller]
    pub fn replace(&mut self, uri: &str, old: &str, new: &str) {
        let start = self.text(uri).rfind(old).unwrap();
        self.edit(uri, start..start + old.len(), new);
    }

    /// Applies the server's edits as one change.
    pub fn apply(&mut self, uri: &str, edits: &Value) {
        let (mut text, mut edits) = (self.text(uri).to_owned(), items(edits).to_vec());
        edits.sort_by_key(|edit| self.span(&text, &edit["range"]).start);
        let changes = edits.iter().rev().map(|edit| {
            text.replace_range(self.span(&text, &edit["range"]), edit["newText"].as_str().unwrap());
            json!({"range": edit["range"], "text": edit["newText"]})
        });
        let changes = changes.collect();
        self.change(uri, changes, text);
    }

    fn width(&self, text: &str) -> usize {
        if self.offered["positionEncoding"] == "utf-8" {
            text.len()
        } else {
            text.encode_utf16().count()
        }
    }

    pub fn position(&self, text: &str, offset: usize) -> Value {
        let before = &text[..offset];
        json!({"line": before.matches('\n').count(), "character": self.width(before.rsplit('\n').next().unwrap())})
    }

    /// Where `place`, which last stands in the text without its `|`, has it.
    #[track_caller]
    pub fn cursor(&self, uri: &str, place: &str) -> Value {
        let start =
            self.text(uri).rfind(&place.replace('|', "")).unwrap_or_else(|| panic!("no {place}"));
        self.position(self.text(uri), start + place.find('|').unwrap())
    }

    #[track_caller]
    pub fn span(&self, text: &str, range: &Value) -> Range<usize> {
        let offset = |position: &Value| {
            let lines =
                text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize);
            let (mut offset, mut column) = (lines.map(str::len).sum::<usize>(), 0);
            while position["character"] != column {
                let next = text[offset..]
                    .chars()
                    .next()
                    .filter(|it| *it != '\n')
                    .expect("a column within the line");
                (offset, column) =
                    (offset + next.len_utf8(), column + self.width(next.encode_utf8(&mut [0; 4])));
            }
            offset
        };
        offset(&range["start"])..offset(&range["end"])
    }

    /// The text in `range`, without quotes.
    #[track_caller]
    pub fn marked(&self, uri: &str, range: &Value) -> &str {
        self.text(uri)[self.span(self.text(uri), range)].trim_matches('"')
    }

    /// Waits for the server to end, with its input still open unless [`Self::hang_up`] closed it.
    pub fn status(&mut self) -> i32 {
        assert_eq!(self.incoming.recv_timeout(TIMEOUT), Err(RecvTimeoutError::Disconnected));
        self.process.wait().unwrap().code().unwrap()
    }

    pub fn hang_up(&mut self) {
        self.process.stdin.take();
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.process.kill().ok();
        } else if self.process.try_wait().unwrap().is_none() {
            self.call("shutdown", Value::Null);
            self.notify("exit", Value::Null);
            assert_eq!(self.status(), 0);
        }
        assert!(std::thread::panicking() || self.unread.is_empty(), "unread: {:?}", self.unread);
    }
}
