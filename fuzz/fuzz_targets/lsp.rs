//! An editor's session: four documents, then edits and questions. At its end the server says what a
//! new one says about the same texts.

#![no_main]

use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use axiom_fuzz::{json_target, sections, text};
use serde_json::{Value, json};

json_target!(run);

const FILES: [&str; 4] =
    ["app.axiom.json", "app.policies.json", "app.axiom-tx.json", "app.axiom-test.json"];
const SCENARIO: usize = 3;
const MAX_STEPS: usize = 12;

#[rustfmt::skip]
const TYPED: &[&str] = &[
    "{", "}", "[", "]", ",", ":", "\"", "\"\"", "\\", "\\u", "\\ud83d", "\n", "\r", "\r\n", " ", "\t", "😀", "é", "1",
    "\u{feff}", "null", "\"id\":", "\"nodes\":{", "\n    \"a\": {", "\"a\":{\"id\":\"a\"", "//", "'",
];

#[rustfmt::skip]
const QUESTIONS: &[&str] = &[
    "completion", "hover", "definition", "references", "documentHighlight", "prepareRename", "rename", "codeAction",
    "prepareCallHierarchy", "inlayHint", "semanticTokens/range", "documentSymbol", "foldingRange", "formatting",
    "diagnostic",
];

fn run(input: &[u8]) -> Option<()> {
    let [graph, policies, script, scenario, steps] = sections(input);
    let texts = [graph, policies, script, scenario].map(|bytes| text(bytes).into_owned());
    let (flags, steps) = steps.split_first()?;
    let outer = tempfile::tempdir().unwrap();
    let folder = tempfile::tempdir_in(&outer).unwrap();
    let mut warm = Editor::open(folder.path(), *flags, texts)?;
    for step in steps.as_chunks().0.iter().take(MAX_STEPS) {
        warm.step(*step)?;
    }
    let cold = Editor::open(folder.path(), *flags, warm.texts.clone())?;
    for (warm, cold) in warm.last_words().into_iter().zip(cold.last_words()) {
        assert_eq!(warm, cold, "what a text reads as does not depend on the edits that led to it");
    }
    Some(())
}

struct Editor {
    root: String,
    counts_bytes: bool,
    texts: [String; 4],
    sent: Vec<String>,
    requests: usize,
}

impl Editor {
    fn open(folder: &Path, flags: u8, texts: [String; 4]) -> Option<Self> {
        let root = format!("file://{}", folder.display());
        let mut editor =
            Self { root, counts_bytes: flags & 1 > 0, texts, sent: Vec::new(), requests: 0 };
        let is_rich = flags & 2 > 0;
        let capabilities = json!({
            "general": {"positionEncodings": [if editor.counts_bytes { "utf-8" } else { "utf-16" }]},
            "workspace": {"diagnostic": {"refreshSupport": true}, "workspaceEdit": {"documentChanges": is_rich}},
            "textDocument": {
                "diagnostic": {},
                "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
                "publishDiagnostics": {"relatedInformation": true, "tagSupport": {"valueSet": [1]}},
                "completion": {"completionItem": {"snippetSupport": is_rich}},
                "definition": {"linkSupport": is_rich},
                "documentSymbol": {"hierarchicalDocumentSymbolSupport": is_rich},
                "foldingRange": {"lineFoldingOnly": is_rich},
            },
        });
        editor.request("initialize", json!({"rootUri": editor.root, "capabilities": capabilities}));
        for file in 0..FILES.len() {
            let mut document = editor.document(file);
            (document["languageId"], document["text"]) =
                ("json".into(), editor.texts[file].clone().into());
            editor.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
        // A text is followed edit by edit only once it has been asked about.
        editor.ask("diagnostic", 0, 0..0, "");
        editor.is_confined().then_some(editor)
    }

    /// A scenario names its graph, which the server then reads.
    fn is_confined(&self) -> bool {
        !["\"/", "..", "\\/", "\\u"].iter().any(|part| self.texts[SCENARIO].contains(part))
    }

    /// Makes an edit, and asks a question near it.
    fn step(&mut self, [edit, file, high, low, size, question]: [u8; 6]) -> Option<()> {
        let file = usize::from(file % 8).saturating_sub(4);
        let (text, size) = (&self.texts[file], usize::from(size));
        let at = boundary(text, usize::from(u16::from_be_bytes([high, low])) % (text.len() + 1));
        let elsewhere = boundary(text, size * text.len() / 256);
        let (span, new) = match edit % 8 {
            0 => (at..at, ""),
            1 => (at..at, TYPED[size % TYPED.len()]),
            2 => (at..boundary(text, at + size), ""),
            3 => (between(text, at, '\n'), ""),
            4 => (between(text, at, '\n'), &text[between(text, elsewhere, '\n')]),
            5 => (between(text, at, '"'), ""),
            _ => (between(text, at, '"'), &text[between(text, elsewhere, '"')]),
        };
        let (range, new) = (self.range(file, &span), new.to_owned());
        self.texts[file].replace_range(span.clone(), &new);
        let change = if edit < 224 {
            json!({"range": range, "text": new})
        } else {
            json!({"text": self.texts[file]})
        };
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": self.document(file), "contentChanges": [change]}),
        );
        let cursor = boundary(&self.texts[file], span.start + new.len());
        let seen = cursor..boundary(&self.texts[file], cursor + size);
        self.ask(QUESTIONS[usize::from(question) % QUESTIONS.len()], file, seen, &new);
        self.is_confined().then_some(())
    }

    /// Runs the session, and gives its answers to some last questions about each document.
    fn last_words(mut self) -> Vec<Value> {
        let first = self.requests;
        for file in 0..FILES.len() {
            self.ask("diagnostic", file, 0..0, "");
        }
        self.ask("semanticTokens/full", 0, 0..0, "");
        self.ask("documentSymbol", 0, 0..0, "");
        let messages = lsp_answers(&self.sent)
            .into_iter()
            .map(|body| serde_json::from_str::<Value>(&body).unwrap());
        let mut answers: Vec<_> =
            messages.filter(|message| message.get("method").is_none()).collect();
        assert_eq!(answers.len(), self.requests, "each request has one answer");
        for (id, answer) in answers.iter().enumerate() {
            assert!(answer["id"] == id && answer["error"]["code"] != -32603, "{answer}");
        }
        let result = |mut answer: Value| {
            answer.get_mut("result").expect("these questions are never refused").take()
        };
        answers.drain(first..).map(result).collect()
    }

    /// With the parameters of every question at once.
    fn ask(&mut self, question: &str, file: usize, span: Range<usize>, name: &str) {
        let range = self.range(file, &span);
        let params = json!({
            "textDocument": self.document(file),
            "position": range["start"],
            "range": range,
            "newName": name,
            "context": {"includeDeclaration": true, "diagnostics": [], "triggerKind": 1},
            "options": {"tabSize": 2, "insertSpaces": true},
        });
        self.request(&format!("textDocument/{question}"), params);
    }

    fn document(&self, file: usize) -> Value {
        json!({"uri": format!("{}/{}", self.root, FILES[file]), "version": self.sent.len()})
    }

    fn range(&self, file: usize, span: &Range<usize>) -> Value {
        let position = |offset: usize| {
            let before = self.texts[file][..offset].replace("\r\n", "\n");
            let last = before.rsplit(['\n', '\r']).next().unwrap_or_default();
            let character =
                if self.counts_bytes { last.len() } else { last.encode_utf16().count() };
            json!({"line": before.matches(['\n', '\r']).count(), "character": character})
        };
        json!({"start": position(span.start), "end": position(span.end)})
    }

    fn request(&mut self, method: &str, params: Value) {
        self.sent.push(
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params})
                .to_string(),
        );
        self.requests += 1;
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.sent.push(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }
}

/// The bodies of the messages that `axiom lsp` writes for these.
fn lsp_answers(bodies: &[String]) -> Vec<String> {
    let mut input = String::new();
    for body in bodies {
        input += &format!("Content-Length: {}\r\n\r\n{body}", body.len());
    }
    let mut answers = Vec::new();
    let write = |bytes| {
        let message = String::from_utf8(bytes).expect("a message is UTF-8");
        answers.push(message.split_once("\r\n\r\n").expect("a message has a header").1.to_owned());
        Ok(())
    };
    axiom_lsp::serve(Cursor::new(input), write).expect("no input ends the server");
    answers
}

/// The nearest offset at or before `at` that a position can name.
fn boundary(text: &str, at: usize) -> usize {
    let at = text.floor_char_boundary(at);
    at - usize::from(text[..at].ends_with('\r') && text[at..].starts_with('\n'))
}

/// From one `mark` to the next, around `at`.
fn between(text: &str, at: usize, mark: char) -> Range<usize> {
    let start = text[..at].rfind(mark).map_or(0, |before| before + 1);
    start..boundary(text, text[at..].find(mark).map_or(text.len(), |after| at + after))
}
