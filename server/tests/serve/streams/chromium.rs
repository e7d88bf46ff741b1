//! One page in a headless Chromium, driven by its DevTools protocol.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, WebSocket};

use crate::support::*;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --remote-debugging-port=0 \
    --user-data-dir=. --window-size=900,640 about:blank";

pub struct Page {
    wire: WebSocket<TcpStream>,
    _browser: Browser,
}

struct Browser(Child, Folder);

impl Drop for Browser {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

impl Page {
    pub fn open(url: &str) -> Self {
        let profile = Folder::empty();
        // As root it refuses to start with its sandbox.
        let is_root = fs::metadata(profile.path("")).unwrap().uid() == 0;
        let flags: Vec<_> = FLAGS.split(' ').chain(is_root.then_some("--no-sandbox")).collect();
        let process =
            profile.command("chromium", &flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let browser = Browser(process.expect("`chromium` is on the path"), profile);
        let find_page = || {
            let port = fs::read_to_string(browser.1.path("DevToolsActivePort")).ok()?;
            let client = Client::new(&format!("http://127.0.0.1:{}", port.split_once('\n')?.0));
            let targets = parse(&client.get("/json/list").send().ok()?.text().ok()?);
            let page = targets.as_array()?.iter().find(|target| target["type"] == "page")?;
            Some(
                tungstenite::client(page["webSocketDebuggerUrl"].as_str()?, client.raw(""))
                    .unwrap()
                    .0,
            )
        };
        let mut wire = None;
        wait_until("Chromium has a page", || {
            wire = find_page();
            wire.is_some()
        });
        let mut page = Self { wire: wire.unwrap(), _browser: browser };
        page.call("Page.navigate", json!({"url": url}));
        page.wait_for("location.protocol == 'http:' && document.readyState", json!("complete"));
        page
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.wire
            .send(json!({"id": 1, "method": method, "params": params}).to_string().into())
            .unwrap();
        let mut messages =
            std::iter::repeat_with(|| parse(self.wire.read().unwrap().to_text().unwrap()));
        messages.find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))["result"]["value"]
            .take()
    }

    #[track_caller]
    pub fn wait_for(&mut self, expression: &str, expected: Value) {
        wait_until(&format!("{expression} is {expected}"), || {
            self.evaluate(expression) == expected
        });
    }

    /// Types into a form, and presses its button.
    pub fn submit(&mut self, form: &str, text: &str) {
        self.evaluate(&format!("document.querySelector('{form} input').focus()"));
        self.call("Input.insertText", json!({"text": text}));
        self.evaluate(&format!("document.querySelector('{form} button').click()"));
    }
}
