use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

pub struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    pub fn start() -> Self {
        let mut command = crate::axiom();
        let mut server =
            command.arg("rpc").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(server.stdout.take().unwrap()), server }
    }

    /// The result, and the milliseconds from sending the request to receiving the answer.
    pub fn call(&mut self, method: &str, params: Value) -> (Value, f64) {
        let request =
            format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let (mut line, start) = (String::new(), Instant::now());
        self.server.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
        self.answers.read_line(&mut line).unwrap();
        let elapsed = start.elapsed().as_secs_f64() * 1000.0;
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        assert!(answer.get("error").is_none(), "{method}: {answer}");
        (answer["result"].take(), elapsed)
    }

    /// The server's peak resident memory.
    pub fn peak_mib(&self) -> f64 {
        memory_mib(&self.server, "VmHWM:")
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

/// A line of the process's status. Not a number where there is no `/proc`.
pub fn memory_mib(process: &Child, key: &str) -> f64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap_or_default();
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
    kib.unwrap_or(f64::NAN) / 1024.0
}

pub fn median(times: impl IntoIterator<Item = f64>) -> f64 {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
