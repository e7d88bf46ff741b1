//! Bridges the differences between what editors send and expect, and what the types of tower-lsp
//! allow.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use tower_lsp::jsonrpc::Request;
use tower_lsp::lsp_types::Url;

/// The call in a form that tower-lsp accepts.
pub(super) fn normalized(call: Request) -> Request {
    let (method, id, mut params) = call.into_parts();
    match (&*method, &mut params) {
        ("shutdown", _) => params = None,
        ("initialized", _) => params = Some(json!({})),
        ("initialize", Some(params)) => {
            // lsp-types looks for this capability under a name that the protocol does not have.
            if let Some(Value::Object(workspace)) = params.pointer_mut("/capabilities/workspace")
                && let Some(diagnostics) = workspace.remove("diagnostics")
            {
                workspace.insert("diagnostic".into(), diagnostics);
            }
        }
        (_, Some(params)) => clamp_positions(params),
        (_, None) => {}
    }
    let mut call = Request::build(method);
    if let Some(id) = id {
        call = call.id(id);
    }
    if let Some(params) = params {
        call = call.params(params);
    }
    call.finish()
}

/// Cuts lines and columns down to 32 bits. Clients say "the end" with the largest number that their
/// language has.
fn clamp_positions(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items.iter_mut() {
                clamp_positions(item);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                match (key.as_str(), member.as_f64()) {
                    ("line" | "character" | "rangeLength", Some(number)) => {
                        *member = (number as u32).into()
                    }
                    _ => clamp_positions(member),
                }
            }
        }
        _ => {}
    }
}

/// How the client wrote each open document's URI, where [`Url`] writes it otherwise. Clients
/// compare URIs as text.
#[derive(Default)]
pub(super) struct UriSpellings(HashMap<String, String>);

impl UriSpellings {
    /// Learns from a call that opens a document. For one that closes it, returns what to forget
    /// afterwards.
    pub(super) fn note(&mut self, call: &Request) -> Option<String> {
        let is_opening = match call.method() {
            "textDocument/didOpen" => true,
            "textDocument/didClose" => false,
            _ => return None,
        };
        let theirs = call.params()?["textDocument"]["uri"].as_str()?;
        let ours = String::from(Url::parse(theirs).ok()?);
        if !is_opening {
            return Some(ours);
        }
        if ours == theirs {
            self.0.remove(&ours)
        } else {
            self.0.insert(ours, theirs.to_owned())
        };
        None
    }

    pub(super) fn forget(&mut self, closed: Option<String>) {
        if let Some(uri) = closed {
            self.0.remove(&uri);
        }
    }

    pub(super) fn write(&self, message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
        if self.0.is_empty() {
            return serde_json::to_vec(message);
        }
        let mut message = serde_json::to_value(message)?;
        self.respell(&mut message);
        serde_json::to_vec(&message)
    }

    fn respell(&self, value: &mut Value) {
        let theirs = |uri: String| self.0.get(&uri).cloned().unwrap_or(uri);
        match value {
            Value::Array(items) => {
                for item in items.iter_mut() {
                    self.respell(item);
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    match (key.as_str(), member) {
                        ("uri" | "targetUri", Value::String(uri)) => {
                            *uri = theirs(std::mem::take(uri))
                        }
                        ("changes", Value::Object(edits)) => {
                            *edits = std::mem::take(edits)
                                .into_iter()
                                .map(|(uri, it)| (theirs(uri), it))
                                .collect();
                        }
                        (_, member) => self.respell(member),
                    }
                }
            }
            _ => {}
        }
    }
}
