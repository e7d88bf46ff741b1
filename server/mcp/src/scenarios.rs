//! Writing and running scenario files, for an agent that may have no other way to.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axiom_schema::json;
use axiom_session::CallError;
use axiom_session::files::found_below;
use axiom_session::scenario::{EXTENSION, Runner};
use axiom_session::store::{fence, write_text};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Server;
use super::answer::Answer;
use super::tools::{RunScenarios, SaveScenario};

/// How long one scenario may take.
const DEADLINE: Duration = Duration::from_secs(30);

impl Server {
    pub(super) async fn save_scenario(&self, arguments: SaveScenario) -> Result<Answer, CallError> {
        let SaveScenario { authority_id, path, overwrite } = arguments;
        let not_saved = |error| CallError::not_saved(&path, error);
        if !is_scenario(&path) {
            return Err(CallError::invalid_params(format!(
                "/path: `axiom test` finds only names ending in {EXTENSION}"
            )));
        }
        fence::check(&path).map_err(not_saved)?;
        if overwrite != Some(true) && path.symlink_metadata().is_ok() {
            let next = "Give another path, or `overwrite: true`.";
            return Err(not_saved(io::Error::other("it exists")).with("next", next));
        }
        let graph =
            self.session.lock().graph().ok().and_then(|graph| graph.saved_at().map(Path::to_owned));
        let recorded =
            self.ask("authority/record", &json!({"authorityId": authority_id}).to_string()).await?;
        let mut scenario: Value = json::parse(&recorded)
            .map_err(|error| CallError::refused("LIMIT_EXCEEDED", error.message))?;
        fs::create_dir_all(folder_of(&path)).map_err(not_saved)?;
        // The recording names the graph as if the scenario lay beside it.
        if let Some((named, graph)) = scenario.get_mut("graph").zip(graph) {
            *named = way_to(&graph, folder_of(&path)).map_err(not_saved)?.to_string_lossy().into();
        }
        write_text(&path, &format!("{scenario:#}\n")).map_err(not_saved)?;
        let mut answer = json!({"path": path, "steps": scenario["steps"].as_array().map(Vec::len)});
        if let Some(caveat) = scenario.get("description") {
            answer["note"] = caveat.clone();
        }
        Ok(Answer::Json(answer.to_string()))
    }
}

pub(super) async fn run(RunScenarios { path, update }: RunScenarios) -> Result<Answer, CallError> {
    let (path, (answer, answered)) = (path.unwrap_or_else(|| ".".into()), oneshot::channel());
    // The scenarios get a thread of their own, because a runner has its own tokio runtime and may
    // take long.
    let thread =
        std::thread::Builder::new().name("scenarios".into()).stack_size(axiom_session::STACK_BYTES);
    thread
        .spawn(move || answer.send(verdicts(&path, update == Some(true))).is_ok())
        .map_err(out_of_resources)?;
    answered.await.unwrap_or_else(|_| Err(CallError::panicked(&"a scenario's thread ended")))
}

fn verdicts(path: &Path, updates: bool) -> Result<Answer, CallError> {
    let unreadable = |path: &Path, error| {
        CallError::refused("SCENARIO_UNREADABLE", format!("cannot run {}: {error}", path.display()))
            .with(
                "next",
                "Give a scenario, or a folder of them, inside the server's folder. `save_scenario` \
             writes one.",
            )
    };
    fence::check(path).map_err(|error| unreadable(path, error))?;
    let files: Vec<_> = if path.is_dir() {
        found_below(path, is_scenario).collect()
    } else {
        vec![path.to_owned()]
    };
    if files.is_empty() {
        return Err(unreadable(
            path,
            io::Error::other(format!("the folder holds no *{EXTENSION} file")),
        ));
    }
    let mut runner = Runner::new(DEADLINE).map_err(out_of_resources)?;
    let (mut passed, mut updated, mut failed) = (0, Vec::new(), Vec::new());
    for file in &files {
        match if updates { runner.update(file) } else { runner.run(file) } {
            Ok(verdict) if !verdict.updated.is_empty() => {
                updated.push(json!({"path": verdict.path, "failures": verdict.updated}));
            }
            Ok(verdict) if verdict.ok => passed += 1,
            Ok(verdict) => failed.push(json!({"path": verdict.path, "failures": verdict.errors})),
            Err(error) if file == path => return Err(unreadable(path, error)),
            Err(error) => failed
                .push(json!({"path": file.to_string_lossy(), "unreadable": error.to_string()})),
        }
    }
    let next =
        "Mend the graph with `change`. If the new behaviour is meant, run with `update: true`.";
    let mut answer = if failed.is_empty() { json!({}) } else { json!({"next": next}) };
    (answer["passed"], answer["failed"]) = (passed.into(), json!(failed));
    if !updated.is_empty() {
        answer["updated"] = updated.into();
    }
    let text = answer.to_string();
    Ok(if failed.is_empty() { Answer::Json(text) } else { Answer::Unsuccessful(text) })
}

fn out_of_resources(error: io::Error) -> CallError {
    CallError::refused(
        "LIMIT_EXCEEDED",
        format!("the system has no room to run scenarios: {error}"),
    )
}

fn is_scenario(path: &Path) -> bool {
    path.to_string_lossy().ends_with(EXTENSION)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The relative path from `folder` to `file`.
fn way_to(file: &Path, folder: &Path) -> io::Result<PathBuf> {
    let (from, to) = (folder.canonicalize()?, folder_of(file).canonicalize()?);
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    let up = from.iter().skip(shared).map(|_| "..".as_ref());
    Ok(up.chain(to.iter().skip(shared)).chain(file.file_name()).collect())
}
