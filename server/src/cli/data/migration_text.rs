//! The report of a migration, for a person.

use std::fmt::Write;

use axiom_runtime::Value;
use axiom_runtime::migration::{MovedState, Report, Sample};
use axiom_schema::shortened;
use axiom_session::wording::{counted, inert};

const MAX_SAMPLE_CHARACTERS: usize = 400;

pub(super) fn of(report: &Report, is_dry_run: bool) -> String {
    let Report { from_version, to_version, .. } = report;
    if report.already_at_target {
        return format!(
            "Nothing to migrate: the store has no data older than schema {to_version}.\n"
        );
    }
    let versions = format!("from schema {from_version} to {to_version}");
    let end = match (is_dry_run, report.resumed) {
        (true, _) => format!("The data can be migrated {versions}. Nothing was written."),
        (false, true) => format!("Finished the interrupted migration {versions}."),
        (false, false) => format!("Migrated the data {versions}."),
    };
    format!("{}{end}\n", steps(report, is_dry_run))
}

/// What each operation does, and what else the operator should know.
pub(super) fn steps(report: &Report, has_samples: bool) -> String {
    let mut text = String::new();
    let mut line = |line: String| _ = writeln!(text, "{}", inert(&line));
    for op in &report.operations {
        let count = counted(op.count as usize, "value");
        let count = if op.count > 0 { format!(": {count}") } else { String::new() };
        line(format!("- {} ({}){count}", op.operation_id, op.kind));
        for Sample { before, after } in op.samples.iter().filter(|_| has_samples) {
            line(format!("    before {}", shown(before)));
            line(format!("    after  {}", after.as_ref().map_or("(deleted)".into(), shown)));
        }
    }
    for MovedState { from, to } in &report.moved_states {
        line(format!("- {from} becomes {to}"));
    }
    for note in notes(report) {
        line(note);
    }
    for key in &report.unreferenced_files {
        line(format!("    file {key}"));
    }
    text
}

/// What may need the operator's attention afterwards.
pub(super) fn notes(report: &Report) -> Vec<String> {
    let notes = [
        (
            report.attempted_effects,
            "effect",
            "perhaps sent already with the old arguments, under the same key",
        ),
        (report.incompatible_instances, "workflow instance", "unable to go on under this graph"),
        (
            report.unmigrated_dead_letters,
            "dead letter",
            "left in the old shape, since a step failed",
        ),
        (report.unreferenced_files.len(), "file", "no longer named by any row, and not deleted"),
    ];
    let notes = notes.into_iter().filter(|(count, ..)| *count > 0);
    notes.map(|(count, noun, fate)| format!("Note: {} {fate}", counted(count, noun))).collect()
}

fn shown(value: &Value) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    shortened(&json, MAX_SAMPLE_CHARACTERS).to_string()
}
