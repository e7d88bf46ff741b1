//! `axiom mcp`, driven over its pipes.

mod folder;
mod pages;
mod reference;
mod tools;
mod wire;

use serde_json::{Value, json};

use crate::support::{AXIOM, Client, Folder, parse};

const MAX_ANSWER_BYTES: usize = 10_000;

pub fn greeting() -> Value {
    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

pub struct Agent(Client);

impl Agent {
    pub fn start(folder: &Folder, arguments: &[&str]) -> Self {
        let mut client = Client::start(folder.command(AXIOM, &[&["mcp"], arguments].concat()));
        client.call("initialize", greeting());
        Self(client)
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.0.call("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    /// The text, and whether it is marked as an error. An answer over the limit fails the test.
    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> (String, bool) {
        let answer = self.0.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(
            answer.to_string().len() < MAX_ANSWER_BYTES,
            "{} bytes from {tool}",
            answer.to_string().len()
        );
        let text =
            answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"));
        (text.to_owned(), answer["result"]["isError"] == true)
    }

    #[track_caller]
    pub fn json(&mut self, tool: &str, arguments: Value) -> Value {
        let (text, is_error) = self.call(tool, arguments);
        assert!(!is_error, "{tool}: {text}");
        parse(&text)
    }

    #[track_caller]
    fn query(&mut self, method: &str, params: Value) -> Value {
        self.json("query", json!({"method": method, "params": params}))
    }

    /// The refusal, which must have this code and say what to do next.
    #[track_caller]
    pub fn refused(&mut self, code: &str, tool: &str, arguments: Value) -> Value {
        let (text, is_error) = self.call(tool, arguments);
        let error = parse(&text);
        assert!(is_error && error["code"] == code && error["next"].is_string(), "{tool}: {text}");
        error
    }

    #[track_caller]
    fn page(&mut self, topic: &str) -> String {
        let (mut whole, mut page) =
            (String::new(), self.call("reference", json!({"topic": topic})));
        loop {
            let (text, is_error) = page;
            assert!(!is_error, "{text}");
            let Some((text, footer)) = text.rsplit_once("\n[Page ") else { return whole + &text };
            whole += text;
            page = self.call("next_page", json!({"page": footer.split('"').nth(1)}));
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_else(|| panic!("not a string: {string}"))
}
