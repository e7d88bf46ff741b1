//! Findings for other programs.

use std::collections::BTreeSet;
use std::path::Path;

use axiom_schema::{Finding, Severity};
use axiom_session::check::Checked;
use axiom_session::locate::Position;
use axiom_session::rules;
use axiom_session::wording::inert;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct Located<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    /// The file of the finding, if that is not the report's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(flatten)]
    position: Position,
}

pub(super) fn json(files: &[Checked]) -> Value {
    let report = |file: &Checked| {
        let mut located = file.located().map(|(finding, place)| {
            let path = file.other_path(finding).map(|path| path.to_string_lossy().into_owned());
            Located { finding, path, position: place.start }
        });
        let mut next = |list: &[Finding]| located.by_ref().take(list.len()).collect::<Vec<_>>();
        json!({
            "path": file.path.to_string_lossy(),
            "valid": file.report.valid,
            "errors": next(&file.report.errors),
            "warnings": next(&file.report.warnings),
            "lints": next(&file.report.lints),
        })
    };
    json!({"files": files.iter().map(report).collect::<Vec<_>>()})
}

pub(super) fn github(files: &[Checked]) -> String {
    let escaped =
        |text: &str| inert(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"));
    let mut commands = String::new();
    for file in files {
        for (finding, place) in file.located() {
            let path = escaped(&file.path_of(finding).to_string_lossy())
                .replace(':', "%3A")
                .replace(',', "%2C");
            let (level, code, message) =
                (level(finding.severity), finding.code, escaped(&message(finding)));
            let Position { line, column } = place.start;
            commands += &format!(
                "::{level} file={path},line={line},col={column},title={code}::{message}\n"
            );
        }
    }
    commands
}

pub(super) fn sarif(files: &[Checked]) -> Value {
    let located = || {
        files
            .iter()
            .flat_map(|file| file.located().map(move |(finding, place)| (file, finding, place)))
    };
    let results = located().map(|(file, finding, place)| {
        json!({
            "ruleId": finding.code,
            "level": level(finding.severity),
            "message": {"text": sarif_text(&message(finding))},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": uri(&file.path_of(finding))},
                "region": {"startLine": place.start.line, "startColumn": place.start.column},
            }}],
            "properties": {"pointer": finding.pointer},
        })
    });
    let codes: BTreeSet<_> = located().map(|(_, finding, _)| finding.code).collect();
    let rules = codes.into_iter().filter_map(|code| rules::find(code).ok()).map(|rule| {
        json!({
            "id": rule.code,
            "shortDescription": {"text": rule.summary()},
            "fullDescription": {"text": sarif_text(&rule.description())},
            "help": {"text": rule.summary(), "markdown": rule.page},
            "defaultConfiguration": {"level": level(rule.severity)},
        })
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "axiom",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.collect::<Vec<_>>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn level(severity: Severity) -> &'static str {
    if severity == Severity::Error { "error" } else { "warning" }
}

fn message(finding: &Finding) -> String {
    finding.help.as_ref().map_or_else(
        || finding.message.clone(),
        |help| format!("{}\nhelp: {help}", finding.message),
    )
}

/// Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link.
fn sarif_text(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace("](", "] (")
}

/// A relative path stays relative, so that a viewer resolves it against its own checkout.
fn uri(path: &Path) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-').remove(b'~');
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED))
}
