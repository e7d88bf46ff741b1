//! Scenarios, `NAME.axiom-test.json`, and conformance fixtures: one format, on two clocks.

mod difference;
mod expect;
mod file;
mod graphs;
mod recording;
mod run;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axiom_agent_api::Graph;
use axiom_runtime::adapter::Persistence;
use axiom_schema::json;
use axiom_schema::{Finding, Severity};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::failure::{Failure, quoted};
use crate::locate::{self, Position};
use crate::methods::{Table, check_integers, diagnose_file};
use crate::script::position;
use crate::store::{ReadError, read_text, without_bom};
use file::{FORMATS, ONE_APPLICATION, OWN_POLICIES, Scenario};
use graphs::Graphs;
pub(crate) use recording::{Application, Recording};
use run::Run;

pub(crate) const EXTENSION: &str = ".axiom-test.json";

/// How one file fared.
#[derive(Serialize)]
pub(crate) struct Verdict {
    pub(crate) name: String,
    pub(crate) ok: bool,
    pub(crate) failures: Vec<Fault>,
    pub(crate) path: String,
    #[serde(skip)]
    pub(crate) time: Duration,
}

#[derive(Serialize)]
pub(crate) struct Fault {
    #[serde(rename = "where")]
    pub(crate) place: String,
    /// It may have several lines.
    pub(crate) message: String,
    #[serde(flatten)]
    pub(crate) position: Position,
}

/// The JSON Schema of a scenario file.
pub(crate) fn schema() -> serde_json::Value {
    schemars::schema_for!(Scenario).to_value()
}

pub(crate) struct Runner {
    table: Table,
    runtime: tokio::runtime::Runtime,
    /// For each scenario.
    deadline: Duration,
    graphs: Graphs,
}

impl Runner {
    pub(crate) fn new(deadline: Duration) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        Ok(Self { table: Table::new(), runtime, deadline, graphs: Graphs::default() })
    }

    /// From here on, `staged` stands in for the file that a scenario names.
    pub(crate) fn stage(&mut self, staged: Graph) {
        self.graphs = Graphs::staged(staged);
    }

    /// Fails only if the file's bytes cannot be had. A file that holds no scenario is a scenario
    /// that fails.
    pub(crate) fn run(&mut self, path: &Path) -> io::Result<Verdict> {
        self.judge(path, Run::default())
    }

    /// `store` is as `Testbed::start_on` takes it.
    pub(crate) fn run_in(
        &mut self,
        path: &Path,
        store: Arc<dyn Persistence>,
    ) -> io::Result<Verdict> {
        self.judge(path, Run::in_store(store))
    }

    fn judge(&mut self, path: &Path, run: Run) -> io::Result<Verdict> {
        let started = Instant::now();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut name = file_name.trim_end_matches(EXTENSION).trim_end_matches(".json").to_owned();
        let failures = match read_text(path) {
            Ok(text) => self
                .faults(without_bom(&text), path, run, &mut name)
                .unwrap_or_else(|fault| vec![fault]),
            Err(ReadError::Io(error)) => return Err(error),
            Err(error @ ReadError::Policies(..)) => {
                return Err(io::Error::other(error.refusal("", "").message));
            }
            Err(ReadError::Content(finding, position)) => {
                let help = finding.help.map(|help| format!("; {help}")).unwrap_or_default();
                vec![Fault { place: name.clone(), message: finding.message + &help, position }]
            }
        };
        let path = path.to_string_lossy().into_owned();
        Ok(Verdict { name, ok: failures.is_empty(), failures, path, time: started.elapsed() })
    }

    /// Replaces `name` if the scenario gives one.
    fn faults(
        &mut self,
        text: &str,
        path: &Path,
        mut run: Run,
        name: &mut String,
    ) -> Result<Vec<Fault>, Fault> {
        let scenario = load(text, name)?;
        let folder = path.parent().map(PathBuf::from).unwrap_or_default();
        let all = run.all(scenario, &folder, &self.table, &mut self.graphs);
        let all = async { tokio::time::timeout(self.deadline, all).await };
        if self.runtime.block_on(all).is_err() {
            let message =
                format!("the scenario passed its deadline of {} s here", self.deadline.as_secs());
            run.record(Err(Failure::invalid_params(message)));
        }
        let misses = run.end(&mut self.graphs);
        let pointers =
            misses.iter().map(|(stage, miss)| format!("{}{}", stage.pointer, miss.pointer));
        let findings: Vec<_> =
            pointers.map(|at| Finding::new("", Severity::Error, String::new(), at)).collect();
        let faults = misses.into_iter().zip(locate::places(text, &findings)).map(
            |((stage, miss), place)| Fault {
                place: if stage.label.is_empty() {
                    name.clone()
                } else {
                    format!("{name} {}", stage.label)
                },
                message: stage.summary.map(|summary| summary + ": ").unwrap_or_default()
                    + &miss.message,
                position: place.start,
            },
        );
        Ok(faults.collect())
    }
}

/// Whether the scenario at `path` tests the file `graph`. One that is too broken to say counts, so
/// that it is reported.
pub(crate) fn is_about(path: &Path, graph: &Path) -> io::Result<bool> {
    let scenario = match read_text(path) {
        Err(ReadError::Io(error)) => return Err(error),
        text => text.ok().and_then(|text| load(without_bom(&text), &mut String::new()).ok()),
    };
    Ok(match scenario {
        Some(Scenario { graph: None, server_ir: Some(_), .. }) => false,
        Some(Scenario { graph: Some(named), .. }) => {
            match (path.with_file_name(named).canonicalize(), graph.canonicalize()) {
                (Ok(named), Ok(graph)) => named == graph,
                _ => true,
            }
        }
        _ => true,
    })
}

/// What is wrong with a scenario before its graph is read or anything runs. `text` has no BOM.
pub(crate) fn load_error(text: &str) -> Option<(String, Position)> {
    match load(text, &mut String::new()) {
        Ok(Scenario { graph: Some(_), policies: Some(_), .. }) => {
            Some((OWN_POLICIES.to_owned(), position(text, "/policies")))
        }
        Ok(scenario) if scenario.graph.is_some() != scenario.server_ir.is_some() => None,
        Ok(_) => Some((ONE_APPLICATION.to_owned(), position(text, ""))),
        Err(fault) => Some((fault.message, fault.position)),
    }
}

fn load(text: &str, name: &mut String) -> Result<Scenario, Fault> {
    let at = |error: &json::SyntaxError| Position { line: error.line, column: error.column };
    let unreadable =
        |error| Fault { place: name.clone(), position: at(&error), message: error.message };
    json::parse::<IgnoredAny>(text).map_err(unreadable)?;
    let members = json::members(text).map_err(unreadable)?;
    let string = |key| {
        members
            .iter()
            .find(|it| it.0 == key)
            .and_then(|it| json::parse_shallow::<String>(it.1).ok())
    };
    if let Some(given) = string("name").filter(|given| !given.is_empty()) {
        *name = given;
    }
    // A later format may have keys that this one does not.
    if let Some(format) = string("conformance").filter(|format| !FORMATS.contains(&format.as_str()))
    {
        let message = format!(
            "unknown format {}; expected one of `{}`",
            quoted(&format),
            FORMATS.join("`, `")
        );
        return Err(Fault {
            place: "conformance".to_owned(),
            message,
            position: position(text, "/conformance"),
        });
    }
    if let Err(failure) = check_integers(text, "") {
        let position = position(text, failure.data["pointer"].as_str().unwrap_or_default());
        return Err(Fault { place: name.clone(), message: failure.message, position });
    }
    json::parse(text).map_err(|error| {
        let failure =
            diagnose_file(text, &error, |generator| Scenario::json_schema(generator).to_value());
        let pointer = failure.data.get("pointer").and_then(|pointer| pointer.as_str());
        let position = pointer.map_or_else(|| at(&error), |pointer| position(text, pointer));
        Fault { place: name.clone(), message: failure.message, position }
    })
}
