//! Typing in a graph and asking about it, through `axiom lsp`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::client::{median, memory_mib};
use crate::graphs::{OnDisk, scaled};

const URI: &str = "untitled:scaled.axiom.json";

/// How many places, spread over the file, each figure is taken at.
const PLACES: usize = 50;

struct Editor {
    server: Child,
    output: BufReader<ChildStdout>,
    uri: String,
    version: u32,
}

impl Editor {
    /// With the milliseconds from sending `text` to receiving its diagnostics.
    fn open(uri: &str, text: &str) -> (Self, f64) {
        let mut command = crate::axiom();
        let mut server =
            command.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Self { output, server, uri: uri.to_owned(), version: 0 };
        editor.exchange(json!({"id": 1, "method": "initialize", "params": {"capabilities": {}}}));
        let document = json!({"uri": uri, "languageId": "json", "version": 0, "text": text});
        let (_, elapsed) = editor.exchange(
            json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}),
        );
        (editor, elapsed)
    }

    /// The server's answer or its diagnostics of the open file, and the milliseconds until all of
    /// that had arrived.
    fn exchange(&mut self, mut message: Value) -> (Value, f64) {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let start = Instant::now();
        self.server.stdin.as_mut().unwrap().write_all(framed.as_bytes()).unwrap();
        loop {
            let mut header = String::new();
            self.output.read_line(&mut header).unwrap();
            let length: usize = header["Content-Length:".len()..].trim().parse().unwrap();
            let mut body = vec![0; "\r\n".len() + length];
            self.output.read_exact(&mut body).unwrap();
            let elapsed = start.elapsed().as_secs_f64() * 1000.0;
            let received: Value = serde_json::from_slice(&body).unwrap();
            if received["params"]["uri"].as_str().is_none_or(|uri| uri == self.uri) {
                return (received, elapsed);
            }
        }
    }

    /// Replaces `removed` columns. Returns how many errors there then are, and how long they took.
    fn edit(&mut self, (line, column): Place, removed: usize, text: &str) -> (usize, f64) {
        self.version += 1;
        let at = |column| json!({"line": line, "character": column});
        let change =
            json!({"range": {"start": at(column), "end": at(column + removed)}, "text": text});
        let params = json!({"textDocument": {"uri": self.uri, "version": self.version}, "contentChanges": [change]});
        let (published, elapsed) =
            self.exchange(json!({"method": "textDocument/didChange", "params": params}));
        assert_eq!(published["params"]["version"], self.version);
        let diagnostics = published["params"]["diagnostics"].as_array().unwrap();
        (diagnostics.iter().filter(|diagnostic| diagnostic["severity"] == 1).count(), elapsed)
    }

    /// Types `word` at each place, a key at a time, and takes it out again. Returns the median
    /// keystroke.
    fn typing(&mut self, places: &[Place], word: &str, is_wrong: bool) -> f64 {
        let mut times = Vec::new();
        for &(line, column) in places {
            for key in 0..word.len() {
                let (errors, elapsed) = self.edit((line, column + key), 0, &word[key..=key]);
                assert_eq!(errors > 0, is_wrong, "after typing {} on line {line}", &word[..=key]);
                times.push(elapsed);
            }
            assert_eq!(self.edit((line, column), word.len(), "").0, 0);
        }
        median(times)
    }

    /// The median answer, each straight after a keystroke elsewhere, so none can be left over from
    /// the last.
    fn asking(
        &mut self,
        method: &str,
        places: &[Place],
        elsewhere: Place,
        is_answer: fn(&Value) -> bool,
    ) -> f64 {
        median(places.iter().enumerate().map(|(serial, (line, column))| {
            self.edit(elsewhere, 1, ["A", "B"][serial % 2]);
            let params = json!({"textDocument": {"uri": self.uri}, "position": {"line": line, "character": column}});
            let call = json!({"id": 1, "method": format!("textDocument/{method}"), "params": params});
            let (answer, elapsed) = self.exchange(call);
            assert!(is_answer(&answer["result"]), "{method} on line {line}: {answer}");
            elapsed
        }))
    }

    /// Resident memory after so many more edits. Every other one makes an id that was never seen
    /// before.
    fn resident_after(&mut self, edits: usize, places: &[Place]) -> f64 {
        for &place in places.iter().cycle().take(edits / 2) {
            let word = format!("n{}", self.version);
            self.edit(place, 0, &word);
            self.edit(place, word.len(), "");
        }
        memory_mib(&self.server, "VmRSS:")
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

/// A line and a column.
type Place = (usize, usize);

/// Just after `start`, on lines that begin with it.
fn places(text: &str, start: &str) -> Vec<Place> {
    // A route's path spells this parameter's name, so typing in it is an error.
    let is_wanted =
        |line: &str| line.trim_start().starts_with(start) && !line.contains("\"shipmentId\"");
    let lines = text.lines().enumerate().filter(|(_, line)| is_wanted(line));
    let all: Vec<_> =
        lines.map(|(number, line)| (number, line.find(start).unwrap() + start.len())).collect();
    all.iter().copied().step_by(all.len().div_ceil(PLACES)).collect()
}

pub fn run(sizes: &[usize]) {
    in_one_file(sizes);
    println!();
    in_many_files(&[sizes, &[10 * sizes[sizes.len() - 1]]].concat());
}

/// After `axiom split`, with one of the files open.
fn in_many_files(sizes: &[usize]) {
    println!(
        "| Nodes | Files | Open, ms | Key in a name, ms | Key in a mention, ms | Key in broken \
         JSON, ms | Hover, ms | Definition, ms |"
    );
    println!("|{}", "--:|".repeat(8));
    for &size in sizes {
        let graph = scaled(size);
        let file = OnDisk::new(&graph);
        assert!(crate::axiom().arg("split").arg(&file.path).output().unwrap().status.success());
        let entries = std::fs::read_dir(file.path.with_file_name("scaled.nodes")).unwrap();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let text = std::fs::read_to_string(&paths[1]).unwrap();
        let (names, mentions) = (places(&text, "\"name\": \""), places(&text, "\"stateId\": \""));

        let (mut editor, open) = Editor::open(&format!("file://{}", paths[1].display()), &text);
        let times = [
            editor.typing(&names, "Large", false),
            editor.typing(&mentions, "other", true),
            editor.typing(&places(&text, "\"kind\": \"action\","), "\"dest", true),
            editor.asking("hover", &mentions, names[1], |hover| hover["contents"].is_object()),
            editor.asking("definition", &mentions, names[1], |locations| locations[0].is_object()),
        ];
        let (count, files) = (graph["nodes"].as_object().unwrap().len(), paths.len());
        let times = times.map(|time| format!("{time:.2}")).join(" | ");
        println!("| {count} | {files} | {open:.0} | {times} |");
    }
}

fn in_one_file(sizes: &[usize]) {
    println!(
        "| Nodes | File, MiB | Open, ms | Key in a name, ms | Key in a mention, ms | Key in a declared id, ms \
         | Key in broken JSON, ms | Key after a lost brace, ms | Hover, ms | Completion, ms | Definition, ms \
         | Resident after 1,000 edits, MiB | After 10,000 more, MiB |"
    );
    println!("|{}", "--:|".repeat(13));
    for &size in sizes {
        let graph = scaled(size);
        let text = serde_json::to_string_pretty(&graph).unwrap();
        let (names, mentions) = (places(&text, "\"name\": \""), places(&text, "\"stateId\": \""));
        let open = median((0..3).map(|_| Editor::open(URI, &text).1));

        let (mut editor, _) = Editor::open(URI, &text);
        let times = [
            editor.typing(&names, "Large", false),
            editor.typing(&mentions, "other", true),
            editor.typing(&places(&text, "\"id\": \"state_"), "other", true),
            editor.typing(&places(&text, "\"kind\": \"action\","), "\"dest", true),
            editor.typing(&places(&text, "\"kind\": \"action\","), "\"x\":{", true),
            editor.asking("hover", &mentions, names[1], |hover| hover["contents"].is_object()),
            editor.asking("completion", &mentions, names[1], |list| list["items"][0].is_object()),
            editor.asking("definition", &mentions, names[1], |locations| locations[0].is_object()),
        ];
        let (early, late) =
            (editor.resident_after(1_000, &mentions), editor.resident_after(10_000, &mentions));
        let (count, mib) =
            (graph["nodes"].as_object().unwrap().len(), text.len() as f64 / f64::from(1 << 20));
        let times = times.map(|time| format!("{time:.2}")).join(" | ");
        println!("| {count} | {mib:.1} | {open:.0} | {times} | {early:.1} | {late:.1} |");
    }
}
