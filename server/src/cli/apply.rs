//! `axiom apply`.

use std::path::{Path, PathBuf};

use axiom_agent_api::Outcome;
use axiom_session::CallError;
use axiom_session::apply::{Applied, ScriptFile};
use axiom_session::locate::FileTexts;
use axiom_session::scenario::Suite;
use axiom_session::store::path_of;
use axiom_session::wording::{counted, inert, inert_at_line_start};
use clap::ValueEnum;
use serde_json::{Value, json};

use super::terminal::{complain, print, print_json};
use super::test::{Deadline, described};
use super::{CommandError, Status, excerpt};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file
    graph: PathBuf,
    /// A transaction script, or - for stdin
    script: PathBuf,
    /// Report what would happen, and save nothing
    #[arg(long)]
    dry_run: bool,
    /// Raise the schema version, and add the migration that takes stored data along
    #[arg(long)]
    migrate: bool,
    /// Save only if these scenarios, or those below this folder, pass on the changed graph
    #[arg(long = "test", value_name = "PATH")]
    tests: Vec<PathBuf>,
    #[command(flatten)]
    deadline: Deadline,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let applied = match execute(arguments) {
        Ok(applied) => applied,
        Err(error) => {
            if arguments.format == Format::Json {
                let details = error.clone().with("message", &error.message).data;
                print_json(&json!({"committed": false, "error": details}))?;
            }
            return Err(error.into());
        }
    };
    match arguments.format {
        Format::Human => print(&human(arguments, &applied)?)?,
        Format::Json => print_json(&machine(arguments, &applied)?)?,
    };
    Ok(if applied.is_accepted() { Status::Success } else { Status::Wrong })
}

fn execute(arguments: &Arguments) -> Result<Applied, CallError> {
    let Arguments { graph, script, dry_run, tests, deadline, .. } = arguments;
    let mut script = ScriptFile::read(script)?;
    if arguments.migrate {
        script.migrate();
    }
    if tests.is_empty() {
        return script.apply(graph, *dry_run, None);
    }
    let warn = |path: &Path| {
        let path = path.display();
        complain("warning", &format!("{path} is left out: it tests another application"));
    };
    script.apply(graph, *dry_run, Some(Suite::find(tests, graph, deadline.duration(), warn)?))
}

/// As `transaction/run` answers; for a list, one such answer for each transaction that ran.
fn machine(arguments: &Arguments, applied: &Applied) -> Result<Value, CallError> {
    let accepted = applied.is_accepted();
    let committed = accepted && !arguments.dry_run;
    let mut outcomes: Vec<Value> =
        applied.outcomes.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
    for outcome in outcomes.iter_mut().filter_map(Value::as_object_mut) {
        outcome.insert("committed".into(), committed.into());
        // A revision means something only within one process.
        outcome.retain(|key, _| key != "revision" && (committed || key != "change"));
    }
    let mut answer = if applied.is_list {
        json!({"committed": committed, "accepted": accepted, "transactions": outcomes})
    } else {
        outcomes.remove(0)
    };
    if let Some(verdicts) = &applied.verdicts {
        (answer["accepted"], answer["scenarios"]) =
            (accepted.into(), serde_json::to_value(verdicts)?);
    }
    Ok(answer)
}

fn human(arguments: &Arguments, applied: &Applied) -> Result<String, CallError> {
    let path = inert(&arguments.graph.to_string_lossy());
    if let (Some(graph), Some(outcome)) = (&applied.refused, applied.outcomes.last()) {
        let texts = FileTexts::printed(graph, &outcome.blocking);
        let places = texts.places(graph, &outcome.blocking);
        let excerpts =
            excerpt::render_all(&texts, outcome.blocking.iter().zip(&places), |finding| {
                format!("{} (after the script)", path_of(&arguments.graph, finding.file).display())
            });
        let which = if applied.is_list {
            format!("transaction {}", applied.outcomes.len())
        } else {
            "the script".into()
        };
        let errors = counted(outcome.blocking.len(), "error");
        return Ok(format!(
            "{excerpts}Refused: {which} would leave {errors}. {path} is unchanged.\n"
        ));
    }
    let tested = applied.verdicts.as_deref().map(described).unwrap_or_default();
    if !applied.is_accepted() {
        return Ok(format!(
            "{tested}Refused: not every scenario passes after the script. {path} is unchanged.\n"
        ));
    }
    let mut lines = String::new();
    let mut count = 0;
    for change in applied.outcomes.iter().filter_map(|outcome| outcome.change.as_ref()) {
        let change = serde_json::to_value(change)?;
        if let Some(reason) = change["reason"].as_str() {
            lines += &format!("{}\n", inert_at_line_start(reason));
        }
        for record in change["operations"].as_array().into_iter().flatten() {
            let subject = ["/fieldId", "/nodeId", "/edgeId", "/key", "/file"]
                .iter()
                .find_map(|key| record.pointer(key)?.as_str());
            let line = format!(
                "  {:13}{}",
                record["kind"].as_str().unwrap_or_default(),
                inert(subject.unwrap_or_default())
            );
            lines += &format!("{}\n", line.trim_end());
            count += 1;
        }
    }
    let results = applied.outcomes.iter().flat_map(|outcome| outcome.results.iter().flatten());
    for note in results.filter_map(|result| result.get("note")?.as_str()) {
        lines += &format!("note: {}\n", inert(note));
    }
    lines.extend(applied.outcomes.iter().map(consequences));
    let changes = counted(count, "change");
    Ok(if arguments.dry_run {
        format!("{lines}{tested}Dry run: {changes} would be saved to {path}.\n")
    } else {
        format!("{lines}{tested}Saved {changes} to {path}.\n")
    })
}

/// The transaction's migration, and what it does to the files beside the graph.
fn consequences(outcome: &Outcome) -> String {
    let mut lines = Vec::new();
    if let Some(migration) = &outcome.migration {
        let (from, to) = (migration.from_schema, migration.to_schema);
        lines.push(format!("Migration {}, from schema {from} to {to}:", migration.id));
        for step in &migration.operations {
            let [id, kind] = ["id", "kind"].map(|key| step[key].as_str().unwrap_or_default());
            let needs_approval = migration.needs_approval.iter().any(|it| it.as_str() == id);
            let remark = if needs_approval { " (loses data, and needs approval)" } else { "" };
            lines.push(format!("  {kind:18}{id}{remark}"));
        }
    }
    for file in &outcome.files {
        lines.extend(file.changed.then(|| format!("Follows: {}", file.path)));
        lines.extend(file.notes.iter().map(|note| format!("note: {}: {note}", file.path)));
    }
    lines.iter().map(|line| format!("{}\n", inert(line))).collect()
}
