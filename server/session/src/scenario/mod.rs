//! Scenarios, `NAME.axiom-test.json`, and conformance fixtures. Most fixtures have the format of a
//! scenario, and differ from one in the clock that they run on.

mod difference;
mod expect;
mod file;
mod find;
mod fixture;
mod graphs;
mod run;
mod suite;
mod update;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axiom_agent_api::{Graph, rewritten_text};
use axiom_runtime::adapter::Persistence;
use axiom_schema::json;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::error::CallError;
use crate::locate::without_bom;
use crate::locate::{Position, position, positions};
use crate::methods::Table;
use crate::params::{check_integers, explain_as};
use crate::store::{ReadError, read_text, write_text};
use crate::wording::quoted;
use difference::ExpectationError;
use file::{FORMATS, ONE_APPLICATION, OWN_POLICIES, Scenario};
pub use find::{SuiteError, find};
use fixture::{
    AdmissionFixture, AuthorizationFixture, LiveFixture, MigrationFixture, WorkflowFixture,
};
use graphs::Graphs;
use run::{Run, Stage};
pub use suite::Suite;

pub const EXTENSION: &str = ".axiom-test.json";

const MIGRATION_FORMAT: &str = "axiom.conformance.v5";
const LIVE_FORMAT: &str = "axiom.conformance.v7";
const WORKFLOW_FORMAT: &str = "axiom.conformance.v8";
const AUTHORIZATION_FORMAT: &str = "axiom.conformance.v9";
const ADMISSION_FORMAT: &str = "axiom.conformance.v11";

/// The steps of a fixture whose format has keys of its own.
enum Fixture {
    Migration(MigrationFixture),
    Live(LiveFixture),
    Workflow(WorkflowFixture),
    Authorization(AuthorizationFixture),
    Admission(AdmissionFixture),
}

/// How one file fared.
#[derive(Serialize)]
pub struct Verdict {
    pub name: String,
    pub ok: bool,
    #[serde(rename = "failures")]
    pub errors: Vec<ScenarioError>,
    /// The failures whose expectations have been rewritten, with their places before that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub updated: Vec<ScenarioError>,
    pub path: String,
    #[serde(skip)]
    pub time: Duration,
}

/// One thing that went wrong in a scenario, and where in its file.
#[derive(Serialize)]
pub struct ScenarioError {
    #[serde(rename = "where")]
    pub place: String,
    /// It may have several lines.
    pub message: String,
    #[serde(flatten)]
    pub position: Position,
}

/// The JSON Schema of a scenario file.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Scenario).to_value()
}

pub struct Runner {
    table: Table,
    runtime: tokio::runtime::Runtime,
    /// How long one scenario may take.
    deadline: Duration,
    graphs: Graphs,
    /// By real path, the texts that stand in for files.
    unsaved: HashMap<PathBuf, String>,
}

impl Runner {
    pub fn new(deadline: Duration) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        Ok(Self {
            table: Table::new(),
            runtime,
            deadline,
            graphs: Graphs::default(),
            unsaved: HashMap::new(),
        })
    }

    /// From here on, `staged` stands in for the file that a scenario names.
    pub fn stage(&mut self, staged: Graph) {
        self.graphs = Graphs::staged(staged);
    }

    /// Fails only if the file's bytes cannot be had. A file that holds no scenario is a scenario
    /// that fails.
    pub fn run(&mut self, path: &Path) -> io::Result<Verdict> {
        Ok(self.judge(path, Run::default())?.0)
    }

    /// As [`Self::run`], with the state kept in `store` and not in memory.
    pub fn run_in(&mut self, path: &Path, store: Arc<dyn Persistence>) -> io::Result<Verdict> {
        Ok(self.judge(path, Run::in_store(store))?.0)
    }

    /// As [`Self::run`], and rewrites the expectations that do not hold to what has happened. The
    /// file is replaced only if the scenario then passes. A conformance fixture never is.
    pub fn update(&mut self, path: &Path) -> io::Result<Verdict> {
        let (mut verdict, corrected) = self.judge(path, Run::default())?;
        let Some(text) = corrected.filter(|_| path != Path::new("-")) else { return Ok(verdict) };
        let again = self.errors_in(&text, path, Run::default(), &mut String::new());
        if again.is_ok_and(|(errors, _)| errors.is_empty()) {
            write_text(path, &text)?;
            (verdict.ok, verdict.updated) = (true, std::mem::take(&mut verdict.errors));
        }
        Ok(verdict)
    }

    /// Also gives the file's text with each failed expectation corrected, if all can be.
    fn judge(&mut self, path: &Path, run: Run) -> io::Result<(Verdict, Option<String>)> {
        let started = Instant::now();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut name = file_name.trim_end_matches(EXTENSION).trim_end_matches(".json").to_owned();
        let unsaved = path.canonicalize().ok().and_then(|real| self.unsaved.get(&real).cloned());
        let (errors, corrected) = match unsaved.map_or_else(|| read_text(path), Ok) {
            Ok(text) => {
                self.errors_in(&text, path, run, &mut name).unwrap_or_else(|it| (vec![it], None))
            }
            Err(ReadError::Io(error)) => return Err(error),
            Err(error @ ReadError::InFile(..)) => {
                return Err(io::Error::other(error.into_call_error("", "").message));
            }
            Err(ReadError::Content(finding, position)) => {
                let help = finding.help.map(|help| format!("; {help}")).unwrap_or_default();
                let message = finding.message + &help;
                (vec![ScenarioError { place: name.clone(), message, position }], None)
            }
        };
        let (path, time) = (path.to_string_lossy().into_owned(), started.elapsed());
        let verdict =
            Verdict { name, ok: errors.is_empty(), errors, updated: Vec::new(), path, time };
        Ok((verdict, corrected))
    }

    /// Runs the scenario in `file_text`, and returns what went wrong and the corrected text.
    /// Replaces `name` if the scenario gives one.
    fn errors_in(
        &mut self,
        file_text: &str,
        path: &Path,
        mut run: Run,
        name: &mut String,
    ) -> Result<(Vec<ScenarioError>, Option<String>), ScenarioError> {
        let text = without_bom(file_text);
        let (mut scenario, fixture) = load(text, name)?;
        let is_own = scenario.format.is_none();
        let folder = path.parent().map(PathBuf::from).unwrap_or_default();
        let running = async {
            let compiled = run.compile(&mut scenario, &folder, &mut self.graphs)?;
            match fixture {
                Some(Fixture::Migration(fixture)) => fixture.run(&mut run, &compiled),
                Some(Fixture::Workflow(fixture)) => fixture.play(&mut run, compiled).await?,
                Some(Fixture::Admission(fixture)) => {
                    let started = run.start(&mut scenario, compiled).await;
                    fixture.judge(&mut run, started);
                }
                Some(Fixture::Live(fixture)) => {
                    run.start(&mut scenario, compiled).await?;
                    fixture.play(&mut run).await;
                }
                Some(Fixture::Authorization(fixture)) => {
                    run.start(&mut scenario, compiled).await?;
                    fixture.play(&mut run).await;
                }
                None => {
                    run.start(&mut scenario, compiled).await?;
                    run.play(scenario, &self.table).await;
                }
            }
            Ok(Vec::new())
        };
        let timed = async { tokio::time::timeout(self.deadline, running).await };
        let outcome = self.runtime.block_on(timed).unwrap_or_else(|_| {
            let message =
                format!("the scenario passed its deadline of {} s here", self.deadline.as_secs());
            Err(CallError::invalid_params(message))
        });
        run.record(outcome);
        let unmet = run.end(&mut self.graphs);
        let corrected =
            (is_own && !unmet.is_empty()).then(|| corrected(file_text, &unmet)).flatten();
        let pointers =
            unmet.iter().map(|(stage, error)| format!("{}{}", stage.pointer, error.pointer));
        let positions = positions(text, pointers);
        let mut errors = Vec::new();
        for ((stage, error), position) in unmet.into_iter().zip(positions) {
            let place = match stage.label.as_str() {
                "" => name.clone(),
                label => format!("{name} {label}"),
            };
            let message = match stage.summary {
                Some(summary) => format!("{summary}: {}", error.message),
                None => error.message,
            };
            errors.push(ScenarioError { place, message, position });
        }
        Ok((errors, corrected))
    }
}

/// The parts that stay the same keep their text.
fn corrected(text: &str, unmet: &[(Stage, ExpectationError)]) -> Option<String> {
    let old: serde_json::Value = json::parse(without_bom(text)).ok()?;
    let mut new = old.clone();
    for (stage, error) in unmet {
        error.correction.as_ref()?.apply(&mut new, &stage.pointer)?;
    }
    Some(rewritten_text(text, &old, &new))
}

/// Whether the scenario at `path` tests the file `graph`. One that is too broken to say counts, so
/// that it is reported.
pub(crate) fn is_about(path: &Path, graph: &Path) -> io::Result<bool> {
    let scenario = match read_text(path) {
        Err(ReadError::Io(error)) => return Err(error),
        text => text.ok().and_then(|text| load(without_bom(&text), &mut String::new()).ok()),
    };
    Ok(match scenario.map(|(scenario, _)| scenario) {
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
pub fn load_error(text: &str) -> Option<(String, Position)> {
    match load(text, &mut String::new()).map(|(scenario, _)| scenario) {
        Ok(Scenario { graph: Some(_), policies: Some(_), .. }) => {
            Some((OWN_POLICIES.to_owned(), position(text, "/policies")))
        }
        Ok(scenario) if scenario.graph.is_some() != scenario.server_ir.is_some() => None,
        Ok(_) => Some((ONE_APPLICATION.to_owned(), position(text, ""))),
        Err(error) => Some((error.message, error.position)),
    }
}

/// If there is a fixture, the scenario only says what to start, and the fixture what to do then.
fn load(text: &str, name: &mut String) -> Result<(Scenario, Option<Fixture>), ScenarioError> {
    let unreadable =
        |error| ScenarioError { place: name.clone(), position: at(&error), message: error.message };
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
    let format = string("conformance");
    let formats = [
        &FORMATS[..],
        &[MIGRATION_FORMAT, LIVE_FORMAT, WORKFLOW_FORMAT, AUTHORIZATION_FORMAT, ADMISSION_FORMAT],
    ]
    .concat();
    // A later format may have keys that this one does not.
    if let Some(format) = format.as_deref().filter(|format| !formats.contains(format)) {
        let message = format!(
            "unknown format {}; expected one of `{}`",
            quoted(format),
            formats.join("`, `")
        );
        return Err(ScenarioError {
            place: "conformance".to_owned(),
            message,
            position: position(text, "/conformance"),
        });
    }
    if let Err(error) = check_integers(text, "") {
        let position = position(text, error.pointer().unwrap_or_default());
        return Err(ScenarioError { place: name.clone(), message: error.message, position });
    }
    Ok(match format.as_deref() {
        Some(MIGRATION_FORMAT) => {
            let mut fixture: MigrationFixture = decode(text, name)?;
            (fixture.take_setting(), Some(Fixture::Migration(fixture)))
        }
        Some(WORKFLOW_FORMAT) => {
            let mut fixture: WorkflowFixture = decode(text, name)?;
            (fixture.take_setting(), Some(Fixture::Workflow(fixture)))
        }
        Some(LIVE_FORMAT) => {
            let mut fixture: LiveFixture = decode(text, name)?;
            (fixture.take_setting(), Some(Fixture::Live(fixture)))
        }
        Some(AUTHORIZATION_FORMAT) => {
            let mut fixture: AuthorizationFixture = decode(text, name)?;
            (fixture.take_setting(), Some(Fixture::Authorization(fixture)))
        }
        Some(ADMISSION_FORMAT) => {
            let mut fixture: AdmissionFixture = decode(text, name)?;
            (fixture.take_setting(), Some(Fixture::Admission(fixture)))
        }
        _ => (decode(text, name)?, None),
    })
}

fn decode<T: DeserializeOwned + JsonSchema>(text: &str, name: &str) -> Result<T, ScenarioError> {
    json::parse(text).map_err(|cause| {
        let error = explain_as("key", text, &cause, |generator| T::json_schema(generator).into());
        let position = error.pointer().map_or_else(|| at(&cause), |found| position(text, found));
        ScenarioError { place: name.to_owned(), message: error.message, position }
    })
}

fn at(error: &json::SyntaxError) -> Position {
    Position { line: error.line, column: error.column }
}
