//! Checking many graph files at once, each with the files that belong to it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use axiom_agent_api::{Target, validate};
use axiom_schema::{FileId, Finding, Id, Report, Severity};
use rayon::prelude::*;

use crate::error::CallError;
use crate::files::{self, FileError, GRAPH_EXTENSION, is_graph};
use crate::locate::{FileTexts, Place};
use crate::portable;
use crate::rules::{self, NODES_WITHOUT_GRAPH};
use crate::store::{self, Includers, ReadError, Texts, is_named_as_included, policies};

/// The findings of one application, or the one finding of a file that belongs to none.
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

    /// The file that the finding lies in, unless that is [`Self::path`].
    pub fn other_path(&self, finding: &Finding) -> Option<PathBuf> {
        let is_stray = [policies::WITHOUT_GRAPH, NODES_WITHOUT_GRAPH].contains(&finding.code);
        (!is_stray && !finding.file.is_document()).then(|| store::path_of(&self.path, finding.file))
    }

    pub fn path_of(&self, finding: &Finding) -> PathBuf {
        self.other_path(finding).unwrap_or_else(|| self.path.clone())
    }
}

fn findings(report: &Report) -> impl Iterator<Item = &Finding> {
    report.errors.iter().chain(&report.warnings).chain(&report.lints)
}

/// Where the graphs must also be able to run.
#[derive(Clone, Copy)]
pub struct Hosts {
    pub target: Option<Target>,
    /// On Axiom itself, which has none of this product's additions.
    pub is_portable: bool,
}

/// Checks the graphs that `named` leads to, on every core, and gives the results in order. A path
/// that cannot be read hides nothing about the others.
///
/// The texts of all files might not fit in memory together, so each is lent to `show` and then
/// dropped. What that returns comes with the file's result.
pub fn check_all<T: Send>(
    named: &[PathBuf],
    hosts: Hosts,
    levels: &Levels,
    show: impl Fn(&Checked, &FileTexts) -> T + Sync,
) -> Vec<Result<(Checked, T), FileError>> {
    // Files differ in size, so each is a job of its own, which any free core can take.
    let paths = paths_to_check(named, levels).into_par_iter().with_max_len(1);
    paths.map(|path| check(&path?, hosts, levels, &show)).collect()
}

/// The graphs that `named` leads to, and the policies and files of nodes that have none.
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
    let is_wanted =
        |path: &Path| is_graph(path) || is_named_as_included(path) || policies::lack_graph(path);
    let mut includers = Includers::default();
    let mut found = Vec::new();
    for path in files::find(&paths, &format!("*{GRAPH_EXTENSION} file"), is_wanted) {
        match path {
            Ok(path) if is_stray(&path) && levels.allows(policies::WITHOUT_GRAPH) => {}
            Ok(path) if is_file_of_nodes(&path) => {
                let graphs = includers.of(&path);
                found.extend(graphs.iter().map(|graph| Ok(spelt_like(&path, graph))));
                if graphs.is_empty() && !levels.allows(NODES_WITHOUT_GRAPH) {
                    found.push(Ok(path));
                }
            }
            other => found.push(other),
        }
    }
    files::keep_first_names(&mut found);
    found
}

fn is_file_of_nodes(path: &Path) -> bool {
    is_named_as_included(path) && path.symlink_metadata().is_ok()
}

/// The absolute path `graph`, from the current folder if the user gave `named` so.
fn spelt_like(named: &Path, graph: &Path) -> PathBuf {
    let here = std::env::current_dir().ok().filter(|_| named.is_relative()).unwrap_or_default();
    let mut up = PathBuf::new();
    for folder in here.ancestors() {
        if let Ok(below) = graph.strip_prefix(folder) {
            return up.join(below);
        }
        up.push("..");
    }
    graph.to_owned()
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
    hosts: Hosts,
    levels: &Levels,
    show: &impl Fn(&Checked, &FileTexts) -> T,
) -> Result<(Checked, T), FileError> {
    let finish = |checked: Checked, texts: &FileTexts| {
        let shown = show(&checked, texts);
        Ok((checked, shown))
    };
    if let Some(finding) = without_graph(path) {
        return finish(Checked::unusable(path, finding, Place::START), &FileTexts::default());
    }
    let mut read = match Texts::read(path) {
        Ok(read) => read,
        Err(error) => return finish(not_text(path, error)?, &FileTexts::default()),
    };
    let texts = FileTexts::of_sources(&read.sources);
    let graph = match read.load(None) {
        Ok(graph) => graph,
        Err(cause) => {
            let place = texts.place_at(cause.finding.file, cause.offset);
            return finish(Checked::unusable(path, *cause.finding, place), &texts);
        }
    };
    let mut report = validate(&graph, hosts.target);
    if hosts.is_portable {
        report.lints.extend(portable::findings(&graph));
    }
    levels.apply(&mut report);
    let places = texts.places(&graph, findings(&report));
    // Freeing a graph takes a tenth as long as checking it, and the process need not wait for that.
    rayon::spawn(move || drop((graph, read)));
    finish(Checked { path: path.to_owned(), report, places }, &texts)
}

/// A file of nodes is checked by itself only if no graph includes it.
fn without_graph(path: &Path) -> Option<Finding> {
    if is_stray(path) {
        return Some(policies::without_graph(path));
    }
    let name = path.file_name().filter(|_| is_file_of_nodes(path))?.to_string_lossy();
    let message = format!("{name} is part of no application, because no graph includes it");
    let mut finding = Finding::new(NODES_WITHOUT_GRAPH, Severity::Error, message, String::new());
    finding.file = FileId::Nodes(Id::new(&name));
    finding.help =
        Some("add it to the `include` of a graph in this folder or above, or delete it".to_owned());
    Some(finding)
}

/// Bytes that are not UTF-8 give a finding. Bytes that cannot be had give an error.
fn not_text(graph: &Path, error: ReadError) -> Result<Checked, FileError> {
    match error {
        ReadError::Io(cause) => Err(FileError::unreadable(graph, cause)),
        ReadError::Content(mut finding, start) => {
            if finding.file.is_document() && graph.is_file() {
                finding.file = FileId::Document(Id::new(&store::names_of(graph)[0]));
            }
            Ok(Checked::unusable(graph, *finding, Place { span: 0..0, start }))
        }
        ReadError::InFile(path, error) => match *error {
            ReadError::Io(cause) => Err(FileError::unreadable(&path, cause)),
            error => not_text(graph, error),
        },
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
