//! The findings about `include`, and about what an included file holds beside its nodes.

use axiom_schema::FileId;
use axiom_schema::json::pointer_step;
use axiom_syntax::graph::Frame;
use serde_json::json;

use crate::rule::{self, RawFinding, RawFindings};

/// Keys that would mean something in the document, and so must not be passed over in silence.
const DOCUMENT_KEYS: [&str; 4] = ["include", "edges", "theme", "principalEntityId"];

pub(super) fn globs(findings: &mut RawFindings, frame: &Frame) {
    let globs = &frame.header.include;
    let mut is_matched = vec![false; globs.len()];
    for file in frame.included.iter() {
        let positions = frame.includes.matching(file.path.as_str());
        for (earlier, &at) in positions.iter().enumerate() {
            is_matched[at] = true;
            if earlier > 0 {
                let (glob, first) = (&globs[at], &globs[positions[0]]);
                let message = format!("`{glob}` includes {}, as `{first}` does", file.path);
                findings
                    .report(&rule::DUPLICATE_INCLUDE, glob, message)
                    .details(json!({"include": glob, "file": file.path}));
            }
        }
    }
    for file in &frame.skipped {
        for at in frame.includes.matching(file.path.as_str()) {
            is_matched[at] = true;
            findings
                .report(&rule::INVALID_INCLUDE, &globs[at], format!("{} {}", file.path, file.cause))
                .details(json!({"include": globs[at], "file": file.path}));
        }
    }
    for (at, glob) in globs.iter().enumerate() {
        let (rule, cause) = match frame.includes.error(at) {
            Some(cause) => (&rule::INVALID_INCLUDE, cause),
            None if is_matched[at] => continue,
            None => (&rule::MISSING_INCLUDE, "matches no file"),
        };
        findings.report(rule, glob, format!("`{glob}` {cause}")).details(json!({"include": glob}));
    }
}

pub(super) fn misplaced_keys(frame: &Frame) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    for file in frame.included.iter() {
        for member in file.shell.members() {
            let key = member.key.as_str();
            if DOCUMENT_KEYS.contains(&key) && !matches!(member.value(), "{}" | "[]" | "null") {
                let message = format!("`{key}` does nothing in an included file");
                let (file, pointer) = (FileId::Nodes(file.path), pointer_step(key));
                findings
                    .push_mut(RawFinding::at(&rule::INVALID_INCLUDE, file, pointer, message))
                    .help(format!("Move it to {}.", frame.document_file));
            }
        }
    }
    findings
}
