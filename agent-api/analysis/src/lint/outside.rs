//! Bytes, files and sockets, which belong in stores and integrations.

use std::net::SocketAddr;

use axiom_schema::graph::{Action, Expr, Op};
use axiom_schema::{FieldId, Id, reserved};
use serde_json::{Value, json};

use crate::checker::Check;
use crate::index::List;
use crate::rule::{BLOB_NEVER_COMMITTED, BYTES_IN_STATE, RAW_IO_IN_GRAPH};

fn for_each_string<'v>(value: &'v Value, visit: &mut impl FnMut(&'v Value, &'v str)) {
    match value {
        Value::String(text) => visit(value, text),
        Value::Array(items) => {
            for item in items {
                for_each_string(item, visit);
            }
        }
        Value::Object(members) => {
            for member in members.values() {
                for_each_string(member, visit);
            }
        }
        _ => {}
    }
}

fn is_data_url(text: &str) -> bool {
    text.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
        && text.split_once(',').is_some_and(|(head, data)| {
            !data.is_empty() && head.to_lowercase().ends_with(";base64")
        })
}

/// Whether a `binary` value holds bytes that [`data_urls`] does not report.
pub(super) fn is_raw_content(text: &str) -> bool {
    !text.is_empty() && !is_data_url(text)
}

pub(super) fn data_urls(cx: &mut Check, value: &Value) {
    for_each_string(value, &mut |part, text| {
        if is_data_url(text) {
            cx.report(
                &BYTES_IN_STATE,
                part,
                format!("this data URL puts {} bytes of base64 in the graph", text.len()),
            );
        }
    });
}

pub(super) fn operation(cx: &mut Check, op: &Op) {
    let Op::Native { inputs, .. } = op else { return };
    for (key, input) in inputs.iter() {
        input.for_each(&mut |expr| {
            let Expr::Literal { value } = expr else { return };
            for_each_string(value, &mut |part, text| {
                if let Some(what) = raw_io(key.as_str(), text) {
                    cx.report(
                        &RAW_IO_IN_GRAPH,
                        part,
                        format!("the input `{key}` of this native operation is {what}"),
                    );
                }
            });
        });
    }
}

fn raw_io(key: &str, text: &str) -> Option<&'static str> {
    const PATH_STARTS: &[&str] = &[
        "./", "../", "~/", "\\\\", "file:/", "/dev/", "/etc/", "/var/", "/tmp/", "/usr/", "/bin/",
        "/opt/", "/mnt/", "/srv/", "/home/", "/Users/", "/proc/", "/sys/",
    ];
    const SOCKET_STARTS: &[&str] = &[
        "tcp://", "udp://", "unix:", "tls://", "ws://", "wss://", "mqtt://", "mqtts://", "serial:",
    ];
    const PROGRAMS: &[&str] = &[
        "sh",
        "bash",
        "cmd",
        "powershell",
        "sudo",
        "rm",
        "curl",
        "wget",
        "ssh",
        "ls",
        "chmod",
        "systemctl",
    ];
    let key = key.to_lowercase();
    let starts_with = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    let is_host = |host: &str| {
        host == "localhost"
            || (host.contains('.')
                && host.contains(char::is_alphabetic)
                && host.chars().all(|c| c.is_alphanumeric() || ".-".contains(c)))
    };
    let has_port = text
        .rsplit_once(':')
        .is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok());
    let is_command = text.split_once(' ').is_some_and(|(program, rest)| {
        let has_flag =
            rest.trim_start_matches('-').starts_with(char::is_alphabetic) && rest.starts_with('-');
        PROGRAMS.contains(&program)
            || has_flag
            || rest.contains(" && ")
            || ["command", "cmd", "shell", "exec"].contains(&key.as_str())
    });
    let extension = std::path::Path::new(text).extension().and_then(|extension| extension.to_str());
    let has_extension =
        extension.is_some_and(|extension| extension.starts_with(char::is_alphabetic));
    let names_a_place = ["file", "dir", "folder"].iter().any(|word| key.contains(word));
    // Without an extension a path may as well be a route, and without a slash it is only a name.
    let is_file = match text.split_once('/') {
        Some(("", _)) => names_a_place || extension.is_some(),
        Some((first, _)) => {
            !first.contains([':', ' ']) && has_extension && (names_a_place || key.contains("path"))
        }
        None => false,
    };
    let has_drive =
        matches!(text.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic());
    if is_command {
        Some("a shell command")
    } else if starts_with(SOCKET_STARTS) || has_port || text.parse::<SocketAddr>().is_ok() {
        Some("a socket address")
    } else {
        (starts_with(PATH_STARTS) || is_file || has_drive).then_some("a file path")
    }
}

pub(super) fn node(cx: &mut Check) {
    let Some(action) = cx.node.as_action() else { return };
    let is_blob =
        |entity_id| cx.read.field_of(entity_id, FieldId::new(reserved::BLOB_KEY)).is_some();
    let blobs = action
        .parameters
        .iter()
        .filter(|it| it.value_type.as_ref().and_then(|it| it.core().entity()).is_some_and(is_blob));
    let blobs: Vec<_> = blobs.map(|parameter| parameter.id).collect();
    for &id in &blobs {
        let stored = action.operations.iter().find_map(|op| stored_reference(cx, op, id));
        if let Some(part) = stored
            && !may_commit(action, id, &blobs)
            && !may_be_committed_elsewhere(cx, action)
        {
            cx.report(
                &BLOB_NEVER_COMMITTED,
                part,
                format!("`{id}` is stored but never committed, so its upload stays staged"),
            )
            .details(json!({"parameterId": id}));
        }
    }
}

/// Where `op` puts the blob `id` into canonical state, or each member of it if it is a list of
/// blobs.
fn stored_reference<'o>(cx: &Check, op: &'o Op, id: Id) -> Option<&'o Id> {
    match op {
        Op::Set { target, value } | Op::Insert { target, value, .. } => {
            cx.read.is_canonical(target).then(|| kept_reference(value, id))?
        }
        Op::ForEach { collection, scope_id, operations } => {
            let member = matches!(collection, Expr::Ref { target_id } if *target_id == id)
                .then_some(*scope_id);
            let mut names = member.into_iter().chain([id]);
            names.find_map(|id| operations.iter().find_map(|op| stored_reference(cx, op, id)))
        }
        _ => None,
    }
}

/// Where `value` keeps the argument or its key. Keeping only its name or size refers to no object.
fn kept_reference(value: &Expr, id: Id) -> Option<&Id> {
    match value {
        Expr::Ref { target_id } => (*target_id == id).then_some(target_id),
        Expr::Field { field_id, .. } if field_id.as_str() != reserved::BLOB_KEY => None,
        _ => {
            let mut found = None;
            value.for_each_operand(|operand| found = found.or_else(|| kept_reference(operand, id)));
            found
        }
    }
}

/// Whether the action has a commit that is not plainly about another of its `blobs`.
fn may_commit(action: &Action, id: Id, blobs: &[Id]) -> bool {
    action.operations.iter().any(|op| {
        let Op::BlobCommit(commit) = op else { return false };
        let names = |id| kept_reference(&commit.blob_key, id).is_some();
        names(id) || !blobs.iter().copied().any(names)
    })
}

/// Whether a caller or callee commits some blob, or invokes a further action that might.
fn may_be_committed_elsewhere(cx: &Check, action: &Action) -> bool {
    let reaches_outside = |id: &Id| cx.read.flow(*id).reaches_outside;
    let may_commit = |id: &Id| {
        let other = cx.read.body(*id).and_then(|node| node.as_action());
        other.is_some_and(|other| {
            other.operations.iter().any(|op| matches!(op, Op::BlobCommit(_)))
                || other.callees().any(|callee| *callee != cx.id && reaches_outside(callee))
        })
    };
    let callers = cx.read.all(List::Mentioning(cx.id));
    action.callees().chain(callers).filter(|id| reaches_outside(id)).any(may_commit)
}
