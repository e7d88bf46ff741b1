//! A closed pipe, a client that stops reading, and Ctrl-C.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::capped;
use super::shapes::Shape;
use crate::mcp::greeting;
use crate::support::{Folder, GRAPH, HISTORY, STARTER, addition, parse};

fn request(id: usize, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

/// Each server, with requests whose answers are more than a pipe holds.
fn floods() -> [(Vec<&'static str>, String); 3] {
    let many = |method, params: Value| (1..1500).map(move |id| request(id, method, params.clone()));
    let framed = |body: String| format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let for_agent =
        std::iter::once(request(0, "initialize", greeting())).chain(many("unknown", json!({})));
    [
        (vec!["rpc", GRAPH], many("unknown", json!({})).map(|line| line + "\n").collect()),
        (vec!["mcp", GRAPH], for_agent.map(|line| line + "\n").collect()),
        (vec!["lsp"], many("unknown", json!({})).map(framed).collect()),
    ]
}

fn signal(process: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", process.id())])
            .status()
            .unwrap()
            .success()
    );
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "waited in vain");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_closed_pipe_is_no_failure_of_a_command() {
    let folder = Folder::with(STARTER);
    folder.write("script.json", json!({"operations": [addition("added")]}).to_string());
    for command in [
        "--help",
        "init new",
        "check app.axiom.json",
        "query app.axiom.json getOverview",
        "graph app.axiom.json",
        "compile app.axiom.json --target server",
        "diff app.axiom.json app.axiom.json",
        "deployment app.axiom.json",
        "test new",
        "apply app.axiom.json script.json",
        "explain",
        "schema graph",
    ] {
        let closed = || std::io::pipe().unwrap().1;
        let mut process = capped(&folder, &command.split(' ').collect::<Vec<_>>());
        assert_eq!(
            process.stdout(closed()).stderr(closed()).status().unwrap().code(),
            Some(0),
            "{command}"
        );
    }
    assert!(folder.has_node(GRAPH, "added"));
}

#[test]
fn a_server_whose_client_has_gone_before_the_first_answer_ends_quietly() {
    let folder = Folder::with(STARTER);
    for (arguments, flood) in floods() {
        let mut command = capped(&folder, &arguments);
        let mut server =
            command.stdout(std::io::pipe().unwrap().1).stderr(Stdio::piped()).spawn().unwrap();
        // The server may end before it has read all of this.
        _ = server.stdin.take().unwrap().write_all(flood.as_bytes());
        let ended = server.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.success() && !said.contains("pipe"), "{arguments:?}: {said:.1000}");
    }
}

#[test]
fn a_server_whose_client_stops_reading_ends_when_it_hangs_up_or_on_a_signal() {
    let folder = Folder::with(STARTER);
    for (arguments, flood) in floods() {
        for hangs_up in [true, false] {
            let mut server = capped(&folder, &arguments).stderr(Stdio::piped()).spawn().unwrap();
            server.stdin.take().unwrap().write_all(flood.as_bytes()).unwrap();
            server.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            if hangs_up {
                drop(server.stdout.take())
            } else {
                signal(&server, "TERM")
            }
            let mut complaints = server.stderr.take().unwrap();
            let mut said = String::new();
            complaints.read_to_string(&mut said).unwrap();
            let status = server.wait().unwrap();
            let wanted = if hangs_up { (Some(0), None) } else { (None, Some(15)) };
            assert_eq!((status.code(), status.signal()), wanted, "{arguments:?}: {said:.1000}");
        }
    }
}

#[test]
fn ctrl_c_lets_a_save_finish_and_leaves_nothing_else() {
    let padding = json!({"kind": "text", "value": "x".repeat(2 << 20)});
    let folder = Folder::with(Shape::new().with("padding", padding).text());
    let mut server = capped(&folder, &["rpc", GRAPH]).stdout(Stdio::null()).spawn().unwrap();
    for id in 0..200 {
        let params = json!({"operations": [addition(&format!("added{id}"))], "report": "delta"});
        writeln!(server.stdin.as_ref().unwrap(), "{}", request(id, "transaction/run", params))
            .unwrap();
    }
    // From the first save on, it does little else.
    wait_until(|| folder.path(HISTORY).exists());
    signal(&server, "INT");
    wait_until(|| server.try_wait().unwrap().is_some());
    assert_eq!(server.wait().unwrap().signal(), Some(2));
    assert_eq!(folder.names(), [HISTORY, GRAPH]);
    let graph = parse(&folder.read(GRAPH));
    let added =
        graph["nodes"].as_object().unwrap().keys().filter(|id| id.starts_with("added")).count();
    let history = folder.read(HISTORY);
    assert_eq!((history.lines().count() - 1, history.ends_with('\n')), (added, true));
}
