//! Running scenarios on a graph that is not saved yet, for `axiom apply --test`.

use std::path::{Path, PathBuf};

use axiom_agent_api::Graph;

use super::{Deadline, Stop, formats, prepare, unreadable};
use crate::cli::terminal::complain;
use crate::scenario::{Runner, Verdict, is_about};

pub(in crate::cli) struct Trial {
    runner: Runner,
    paths: Vec<PathBuf>,
}

impl Trial {
    /// The scenarios among `paths` that test the file `graph`. Finding none is an error, or nothing
    /// would be tested.
    pub(in crate::cli) fn new(
        paths: &[PathBuf],
        graph: &Path,
        deadline: &Deadline,
    ) -> Result<Self, Stop> {
        let (runner, found) = prepare(paths, deadline)?;
        let mut own = Vec::new();
        for path in found {
            let path = path?;
            if path == Path::new("-") {
                return Err(Stop::not_done("--test takes files and folders, not stdin"));
            } else if is_about(&path, graph).map_err(|error| unreadable(&path, error))? {
                own.push(path);
            } else if paths.contains(&path) {
                complain(
                    "warning",
                    &format!("{} is left out: it tests another application", path.display()),
                );
            }
        }
        if own.is_empty() {
            return Err(Stop::not_done(format!(
                "no scenario under --test has {} as its `graph`",
                graph.display()
            )));
        }
        Ok(Self { runner, paths: own })
    }

    pub(in crate::cli) fn run(mut self, staged: &Graph) -> Result<Vec<Verdict>, Stop> {
        self.runner.stage(staged.clone());
        let run = |path: &PathBuf| self.runner.run(path).map_err(|error| unreadable(path, error));
        self.paths.iter().map(run).collect()
    }
}

/// As `axiom test` prints them.
pub(in crate::cli) fn described(verdicts: &[Verdict]) -> String {
    verdicts.iter().map(formats::human).collect::<String>() + &formats::summary(verdicts)
}
