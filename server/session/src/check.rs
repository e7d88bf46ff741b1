//! Checking many graph files at once, each with its policies.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use axiom_agent_api::{Graph, Target, validate};
use axiom_schema::{Finding, Report, Severity};
use rayon::prelude::*;

use crate::error::CallError;
use crate::files::{self, FileError, GRAPH_EXTENSION, is_graph};
use crate::locate::{self, Place, Position, Sources, without_bom};
use crate::rules;
use crate::store::{ReadError, Texts, policies};

/// The findings of one graph and its policies.
pub struct Checked {
    pub path: PathBuf,
    pub report: Report,
    /// One for each finding, in the order of [`Self::findings`].
    places: Vec<Place>,
}

impl Checked {
    /// A file that was not validated, because `finding` shows that it is no graph at all.
    fn unusable(path: &Path, finding: Finding, place: Place) -> Self {
        let report = Report { errors: vec![finding], ..Report::default() };
        Self { path: path.to_owned(), report, places: vec![place] }
    }

    /// The errors, then the warnings, then the lints.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        findings(&self.report)
    }

    pub fn located(&self) -> impl Iterator<Item = (&Finding, &Place)> {
        self.findings().zip(&self.places)
    }

    /// The policies file, if the finding lies there.
    pub fn other_path(&self, finding: &Finding) -> Option<PathBuf> {
        finding.file.is_policies().then(|| policies::path_beside(&self.path))
    }

    pub fn path_of(&self, finding: &Finding) -> PathBuf {
        self.other_path(finding).unwrap_or_else(|| self.path.clone())
    }
}

fn findings(report: &Report) -> impl Iterator<Item = &Finding> {
    report.errors.iter().chain(&report.warnings).chain(&report.lints)
}

/// Checks the graphs that `named` leads to, on every core, and gives the results in order. A path
/// that cannot be read hides nothing about the others.
///
/// The texts of all files might not fit in memory together, so each is lent to `show` and then
/// dropped. What that returns comes with the file's result.
pub fn check_all<T: Send>(
    named: &[PathBuf],
    target: Option<Target>,
    levels: &Levels,
    show: impl Fn(&Checked, Sources) -> T + Sync,
) -> Vec<Result<(Checked, T), FileError>> {
    // Files differ in size, so each is a job of its own, which any free core can take.
    let paths = paths_to_check(named, levels).into_par_iter().with_max_len(1);
    paths.map(|path| check(&path?, target, levels, &show)).collect()
}

/// The graphs that `named` leads to, and the policies files that have none.
fn paths_to_check(named: &[PathBuf], levels: &Levels) -> Vec<Result<PathBuf, FileError>> {
    let mut paths: Vec<_> = named.iter().map(|path| graph_for(path)).collect();
    // A graph without policies may have been renamed, and have left them behind in its folder.
    let mut folders = BTreeSet::new();
    for path in &paths {
        if is_graph(path) && path.is_file() && !policies::path_beside(path).exists() {
            folders.extend(path.parent().map(PathBuf::from));
        }
    }
    for folder in folders {
        paths.extend(files::found_in(&folder, policies::lack_graph));
    }
    let is_wanted = |path: &Path| is_graph(path) || policies::lack_graph(path);
    let mut found = files::find(&paths, &format!("*{GRAPH_EXTENSION} file"), is_wanted);
    if levels.allows(policies::WITHOUT_GRAPH) {
        found.retain(|path| !path.as_deref().is_ok_and(is_stray));
    }
    found
}

/// Whether `path` is a policies file that no graph reads.
fn is_stray(path: &Path) -> bool {
    policies::lack_graph(path) && path.symlink_metadata().is_ok()
}

/// The graph of a policies file, since the two are checked together. Any other path is kept.
fn graph_for(path: &Path) -> PathBuf {
    match policies::graph_beside(path) {
        Some(graph) if path.is_file() && !is_stray(path) => graph,
        _ => path.to_owned(),
    }
}

fn check<T>(
    path: &Path,
    target: Option<Target>,
    levels: &Levels,
    show: &impl Fn(&Checked, Sources) -> T,
) -> Result<(Checked, T), FileError> {
    let finish = |checked: Checked, graph: Option<&str>, policies: Option<&str>| {
        let shown = show(&checked, Sources { path: &checked.path, graph, policies });
        Ok((checked, shown))
    };
    if is_stray(path) {
        let place = Place { span: 0..0, start: Position::START };
        return finish(Checked::unusable(path, policies::without_graph(path), place), None, None);
    }
    let texts = match Texts::read(path) {
        Ok(texts) => texts,
        Err(error) => return finish(not_text(path, error)?, None, None),
    };
    let json = without_bom(&texts.graph);
    let graph = match Graph::parse(json) {
        Ok(graph) => graph.with_policies(texts.policies.as_deref()),
        Err(cause) => {
            let place = Place::at(json, cause.offset);
            return finish(Checked::unusable(path, *cause.finding, place), Some(json), None);
        }
    };
    let mut report = validate(&graph, target);
    levels.apply(&mut report);
    let places = locate::places_in_both(&graph, json, findings(&report));
    finish(Checked { path: path.to_owned(), report, places }, Some(json), graph.policies_text())
}

/// Bytes that are not UTF-8 give a finding. Bytes that cannot be had give an error.
fn not_text(path: &Path, error: ReadError) -> Result<Checked, FileError> {
    match error {
        ReadError::Io(cause) => Err(FileError::unreadable(path, cause)),
        ReadError::Content(finding, start) => {
            Ok(Checked::unusable(path, *finding, Place { span: 0..0, start }))
        }
        ReadError::Policies(path, error) => not_text(&path, *error),
    }
}

/// Which warnings and lints are left out, and which count as errors. Neither changes a report's
/// `valid` or `errors`, which must agree with Axiom 0.9.
#[derive(Default)]
pub struct Levels {
    allowed: HashSet<&'static str>,
    denied: HashSet<&'static str>,
    denies_warnings: bool,
}

impl Levels {
    /// Each word is the code of a finding. Among the `denied`, `warnings` stands for all of them.
    pub fn new(allowed: &[String], denied: &[String]) -> Result<Self, CallError> {
        let mut levels = Self::default();
        for word in allowed {
            levels.allowed.insert(rules::find(word)?.code);
        }
        for word in denied {
            if word.eq_ignore_ascii_case("warnings") {
                levels.denies_warnings = true;
            } else {
                levels.denied.insert(rules::find(word)?.code);
            }
        }
        if let Some(code) = levels.allowed.intersection(&levels.denied).min() {
            return Err(CallError::invalid_params(format!("{code} is both allowed and denied")));
        }
        Ok(levels)
    }

    pub fn allows(&self, code: &str) -> bool {
        self.allowed.contains(code)
    }

    fn apply(&self, report: &mut Report) {
        for findings in [&mut report.warnings, &mut report.lints] {
            findings.retain(|finding| !self.allows(finding.code));
            for finding in findings {
                if self.denies_warnings || self.denied.contains(finding.code) {
                    finding.severity = Severity::Error;
                }
            }
        }
    }
}
