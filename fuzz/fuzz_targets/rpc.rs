//! The standard input of `axiom rpc`. Each line that is owed an answer gets one, and none is an
//! internal error. The same bytes go through the framing of `axiom lsp`.

#![no_main]

use std::env::{current_dir, set_current_dir};
use std::io::BufReader;
use std::sync::mpsc;

use axiom_fuzz::json_target;
use axiom_schema::json;
use axiom_session::methods::Table;
use axiom_session::{Session, rpc};
use serde_json::value::RawValue;

json_target!(run, b'\n');

fn run(input: &[u8]) -> Option<()> {
    let lines = || input.split(|byte| *byte == b'\n').map(|line| str::from_utf8(line).map(message));
    if !lines().flatten().flat_map(requests).all(is_confined) {
        return None;
    }
    assert_eq!(
        axiom_lsp::count_messages(BufReader::with_capacity(3, input)),
        axiom_lsp::count_messages(BufReader::with_capacity(8192, input)),
        "it does not matter how the input is cut"
    );

    // Saving to `.` would put a temporary file in the folder above.
    let (home, outer) = (current_dir().unwrap(), tempfile::tempdir().unwrap());
    set_current_dir(tempfile::tempdir_in(&outer).unwrap().keep()).unwrap();
    let answers = rpc_answers(input);
    set_current_dir(home).unwrap();

    let owed = lines().filter(|line| {
        !line.is_ok_and(|line| line.is_empty() || requests(line).all(is_notification))
    });
    assert_eq!(answers.len(), owed.count(), "one line answers one line");
    for line in &answers {
        assert!(!line.contains(['\n', '\r']), "an answer is one line");
        for answer in requests(line) {
            let members = json::members(answer).expect("an answer is an object");
            let keys: Vec<_> = members.iter().map(|(key, _)| &**key).collect();
            assert!(matches!(keys[..], ["jsonrpc", "id", "result" | "error"]), "{answer}");
            if keys[2] == "error" {
                let error = json::members(members[2].1).expect("an error is an object");
                assert!(!error.contains(&("code".into(), "-32603")), "{answer}");
            }
        }
    }
    Some(())
}

/// The lines that `axiom rpc` writes for this input.
fn rpc_answers(input: &[u8]) -> Vec<String> {
    let (sender, lines) = mpsc::channel();
    let send = move |line| sender.send(line).map_err(std::io::Error::other);
    rpc::serve(Table::new(), Session::default(), input, send).expect("no input ends the server");
    lines.try_iter().collect()
}

fn message(line: &str) -> &str {
    line.strip_prefix('\u{feff}').unwrap_or(line).trim_ascii()
}

fn items(text: &str) -> Option<Vec<&str>> {
    Some(json::parse_shallow::<Vec<&RawValue>>(text).ok()?.into_iter().map(RawValue::get).collect())
}

fn requests(message: &str) -> impl Iterator<Item = &str> {
    items(message).filter(|batch| !batch.is_empty()).unwrap_or_else(|| vec![message]).into_iter()
}

fn is_notification(request: &str) -> bool {
    let Ok(members) = json::members(request) else { return false };
    let last = |name| members.iter().rfind(|(key, _)| key == name).map(|(_, value)| *value);
    let string = |name| serde_json::from_str::<String>(last(name)?).ok();
    last("id").is_none()
        && string("jsonrpc").as_deref() == Some("2.0")
        && string("method").is_some()
}

/// Whether a request can neither name a file outside the current folder nor wait on the real clock.
fn is_confined(request: &str) -> bool {
    json::members(request)
        .into_iter()
        .flatten()
        .all(|(key, value)| key != "params" || is_harmless(value))
}

/// Any string counts as a path unless it is known not to be one, so a new parameter is covered too.
fn is_harmless(value: &str) -> bool {
    const NO_FILES: [&str; 5] = ["document", "policies", "operations", "serverIR", "pointer"];
    match value.as_bytes().first() {
        Some(b'{') => json::members(value).is_ok_and(|members| {
            members
                .iter()
                .all(|(key, it)| NO_FILES.contains(&&**key) || (key != "real" && is_harmless(it)))
        }),
        Some(b'[') => items(value).is_some_and(|items| items.into_iter().all(is_harmless)),
        Some(b'"') => serde_json::from_str::<String>(value)
            .is_ok_and(|word| !word.starts_with('/') && !word.contains("..") && word != "real"),
        _ => true,
    }
}
