//! `axiom check`.

mod cores;
mod formats;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use axiom_agent_api::{Graph, Target, in_policies, validate};
use axiom_schema::{Finding, Report, Severity};
use clap::ValueEnum;

use super::terminal::{complain, counted, print, print_json};
use super::{Status, Stop, excerpt, explain, files};
use crate::failure::Failure;
use crate::locate::{self, Place, Position};
use crate::store::{ReadError, Texts, policies, without_bom};

const EXTENSION: &str = ".axiom.json";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Graph files, their policies files or folders, or - for stdin
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also check what this target cannot run
    #[arg(long, value_enum)]
    target: Option<TargetName>,
    /// Leave out the warnings and lints with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
    /// Treat findings with this code, or all warnings, as errors
    #[arg(long, value_name = "CODE|warnings", value_delimiter = ',')]
    deny: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// Source excerpts with carets
    #[default]
    Human,
    /// One report for each file
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
enum TargetName {
    Browser,
}

struct Checked {
    path: PathBuf,
    report: Report,
    /// One for each of [`findings`].
    places: Vec<Place>,
}

impl Checked {
    /// The policies file, if the finding lies there.
    fn other_path(&self, finding: &Finding) -> Option<PathBuf> {
        in_policies(&finding.pointer).map(|_| policies::path_beside(&self.path))
    }

    fn path_of(&self, finding: &Finding) -> PathBuf {
        self.other_path(finding).unwrap_or_else(|| self.path.clone())
    }

    fn located(&self) -> impl Iterator<Item = (&Finding, &Place)> {
        findings(&self.report).zip(&self.places)
    }
}

fn findings(report: &Report) -> impl Iterator<Item = &Finding> {
    report.errors.iter().chain(&report.warnings).chain(&report.lints)
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    let levels = Levels::new(arguments)?;
    let target = arguments.target.map(|TargetName::Browser| Target::Browser);
    let mut status = Status::Success;
    let mut files = Vec::new();
    let is_shown = arguments.format == Format::Human;
    let paths = paths_to_check(&arguments.paths, &levels);
    // One path that cannot be read hides nothing about the others.
    for checked in cores::map(paths, |path| check(path?, target, &levels, is_shown)) {
        match checked {
            Ok((file, excerpts)) => {
                if is_shown {
                    print(&excerpts)?;
                }
                files.push(file);
            }
            Err(stop) => {
                complain("error", &stop.message);
                status = stop.status;
            }
        }
    }
    let mut errors = files.iter().flat_map(|file| &file.report.errors);
    if let Some(error) = errors.find(|error| levels.allowed.contains(error.code)) {
        complain(
            "note",
            &format!("{} makes a graph invalid, so --allow does not hide it", error.code),
        );
    }
    let all = || files.iter().flat_map(|file| findings(&file.report));
    let errors = all().filter(|finding| finding.severity == Severity::Error).count();
    match arguments.format {
        Format::Human if files.is_empty() => Status::Success,
        Format::Human => {
            print(&summary(files.len(), errors, all().count() - errors, all().next()))?
        }
        Format::Json => print_json(&formats::json(&files))?,
        Format::Github => print(&formats::github(&files))?,
        Format::Sarif => print_json(&formats::sarif(&files))?,
    };
    Ok(status.max(if errors > 0 { Status::Wrong } else { Status::Success }))
}

/// The graphs that `named` leads to, and the policies files that have none.
fn paths_to_check(named: &[PathBuf], levels: &Levels) -> Vec<Result<PathBuf, Stop>> {
    let mut paths: Vec<_> = named.iter().map(|path| graph_for(path)).collect();
    // A graph that was renamed has no policies, and its old ones lie beside it.
    let bare_graphs = paths
        .iter()
        .filter(|path| is_graph(path) && path.is_file() && !policies::path_beside(path).exists());
    let folders: BTreeSet<_> =
        bare_graphs.filter_map(|path| path.parent().map(PathBuf::from)).collect();
    paths.extend(folders.iter().flat_map(|folder| files::found_in(folder, policies::lack_graph)));
    let mut found = files::find(&paths, &format!("*{EXTENSION} file"), |path| {
        is_graph(path) || policies::lack_graph(path)
    });
    if levels.allowed.contains(policies::WITHOUT_GRAPH) {
        found.retain(|path| !path.as_deref().is_ok_and(is_stray));
    }
    found
}

fn is_graph(path: &Path) -> bool {
    path.to_string_lossy().ends_with(EXTENSION)
}

fn is_stray(path: &Path) -> bool {
    policies::lack_graph(path) && path.symlink_metadata().is_ok()
}

/// Policies are checked with their graph.
fn graph_for(path: &Path) -> PathBuf {
    policies::graph_beside(path)
        .filter(|_| path.is_file() && !is_stray(path))
        .unwrap_or_else(|| path.to_owned())
}

fn summary(files: usize, errors: usize, warnings: usize, first: Option<&Finding>) -> String {
    let files = counted(files, "file");
    let Some(Finding { code, .. }) = first else {
        return format!("Checked {files}: no findings.\n");
    };
    let (errors, warnings) = (counted(errors, "error"), counted(warnings, "warning"));
    format!(
        "Checked {files}: {errors}, {warnings}. To learn about a code, run `axiom explain {code}`.\n"
    )
}

/// The findings of a graph and its policies. With `is_shown`, also their excerpts.
fn check(
    path: PathBuf,
    target: Option<Target>,
    levels: &Levels,
    is_shown: bool,
) -> Result<(Checked, String), Stop> {
    if is_stray(&path) {
        let finding = policies::without_graph(&path);
        return Ok(unreadable(path, finding, Place { span: 0..0, start: Position::START }, None));
    }
    let Texts { graph: text, policies } = match Texts::read(&path) {
        Ok(texts) => texts,
        Err(error) => return not_text(path, error),
    };
    let json = without_bom(&text);
    let graph = match Graph::parse(json) {
        Ok(graph) => graph.with_policies(policies.as_deref()),
        Err(cause) => {
            return Ok(unreadable(path, *cause.finding, Place::at(json, cause.offset), Some(json)));
        }
    };
    let mut report = validate(&graph, target);
    levels.apply(&mut report);
    let checked =
        Checked { path, places: locate::places_in_both(&graph, json, findings(&report)), report };
    let excerpts =
        is_shown.then(|| excerpt::render_all(&graph, (&checked.path, json), "", checked.located()));
    Ok((checked, excerpts.unwrap_or_default()))
}

fn not_text(path: PathBuf, error: ReadError) -> Result<(Checked, String), Stop> {
    match error {
        ReadError::Io(error) => {
            Err(Stop::not_done(format!("cannot read {}: {error}", path.display())))
        }
        ReadError::Content(finding, start) => {
            Ok(unreadable(path, *finding, Place { span: 0..0, start }, None))
        }
        ReadError::Policies(path, error) => not_text(path, *error),
    }
}

fn unreadable(
    path: PathBuf,
    finding: Finding,
    place: Place,
    text: Option<&str>,
) -> (Checked, String) {
    let excerpt = excerpt::render(&finding, &path.to_string_lossy(), text, &place);
    (
        Checked {
            path,
            report: Report { errors: vec![finding], ..Report::default() },
            places: vec![place],
        },
        excerpt,
    )
}

/// `--allow` and `--deny`. Neither changes `valid` or `errors`, on which we agree with Axiom 0.9.
struct Levels {
    allowed: HashSet<&'static str>,
    denied: HashSet<&'static str>,
    deny_warnings: bool,
}

impl Levels {
    fn new(arguments: &Arguments) -> Result<Self, Failure> {
        let is_all = |word: &&String| word.eq_ignore_ascii_case("warnings");
        let code = |word: &String| explain::find(word).map(|entry| entry.code);
        let levels = Self {
            allowed: arguments.allow.iter().map(code).collect::<Result<_, _>>()?,
            denied: arguments
                .deny
                .iter()
                .filter(|word| !is_all(word))
                .map(code)
                .collect::<Result<_, _>>()?,
            deny_warnings: arguments.deny.iter().any(|word| is_all(&word)),
        };
        match levels.allowed.intersection(&levels.denied).min() {
            Some(code) => {
                Err(Failure::invalid_params(format!("{code} is both allowed and denied")))
            }
            None => Ok(levels),
        }
    }

    fn apply(&self, report: &mut Report) {
        for findings in [&mut report.warnings, &mut report.lints] {
            findings.retain(|finding| !self.allowed.contains(finding.code));
            for finding in
                findings.iter_mut().filter(|it| self.deny_warnings || self.denied.contains(it.code))
            {
                finding.severity = Severity::Error;
            }
        }
    }
}
