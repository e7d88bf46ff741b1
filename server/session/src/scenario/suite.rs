//! Running the scenarios of one graph on a version of it that is not saved yet.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axiom_agent_api::Graph;

use super::find::{SuiteError, find};
use super::{Runner, Verdict, is_about};
use crate::error::CallError;
use crate::files::FileError;

/// The scenarios that test one graph file.
pub struct Suite {
    runner: Runner,
    paths: Vec<PathBuf>,
}

impl Suite {
    /// The scenarios among `paths` that test the file `graph`. Finding none is an error, since
    /// nothing would be tested. `left_out` hears of each that was named but tests another graph.
    pub fn find(
        paths: &[PathBuf],
        graph: &Path,
        deadline: Duration,
        left_out: impl Fn(&Path),
    ) -> Result<Self, SuiteError> {
        let runner = Runner::new(deadline).map_err(SuiteError::NoRunner)?;
        let mut own = Vec::new();
        for path in find(paths)? {
            let path = path?;
            if path == Path::new("-") {
                return Err(SuiteError::Stdin);
            }
            if is_about(&path, graph).map_err(|cause| FileError::unreadable(&path, cause))? {
                own.push(path);
            } else if paths.contains(&path) {
                left_out(&path);
            }
        }
        if own.is_empty() {
            return Err(SuiteError::NoneAbout(graph.to_owned()));
        }
        Ok(Self { runner, paths: own })
    }

    /// Runs each scenario on `staged`, in place of the file that it names. `unsaved` has the texts
    /// that stand in for scenario files, by real path.
    pub fn run(
        mut self,
        staged: &Graph,
        unsaved: HashMap<PathBuf, String>,
    ) -> Result<Vec<Verdict>, SuiteError> {
        self.runner.stage(staged.clone());
        self.runner.unsaved = unsaved;
        let mut verdicts = Vec::new();
        for path in &self.paths {
            let verdict = self.runner.run(path);
            verdicts.push(verdict.map_err(|cause| FileError::unreadable(path, cause))?);
        }
        Ok(verdicts)
    }
}

impl From<SuiteError> for CallError {
    fn from(error: SuiteError) -> Self {
        Self::refused("SCENARIOS_UNREADABLE", error.to_string())
    }
}
