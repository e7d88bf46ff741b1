//! What is wrong with a document, for each type of file.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use axiom_agent_api::editor::{self, Span};
use axiom_schema::{FileId, Finding, Severity};
use axiom_session::locate::{Position, without_bom};
use axiom_session::script::Script;
use axiom_session::{CallError, scenario};
use tower_lsp::lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, NumberOrString,
    Range, Url,
};

use super::companion::Reader;
use super::home::Home;
use super::{Documents, Root};
use crate::capabilities::Client;
use crate::document::FileType;
use crate::dry_run::error;
use crate::generation::ProjectId;
use crate::project::Files;
use crate::text::Text;

const LIMIT: usize = 200;

/// What the client has been told about the files that it does not have open, by real path.
#[derive(Default)]
pub(crate) struct UnopenedFiles(HashMap<PathBuf, Published>);

struct Published {
    uri: Url,
    project: ProjectId,
    diagnostics: Vec<Diagnostic>,
}

impl UnopenedFiles {
    /// Stops keeping track of a file. Returns its URI if the client has diagnostics for it.
    pub(crate) fn forget(&mut self, real_path: &Path) -> Option<Url> {
        self.0.remove(real_path).filter(|it| !it.diagnostics.is_empty()).map(|it| it.uri)
    }
}

struct Found {
    finding: Finding,
    span: Span,
    related: Vec<editor::Related>,
}

impl From<editor::Diagnostic> for Found {
    fn from(editor::Diagnostic { finding, span, related, .. }: editor::Diagnostic) -> Self {
        Self { finding, span, related }
    }
}

impl Documents {
    /// The diagnostics of a document. There are none if it is not open.
    pub(crate) fn diagnostics(&mut self, uri: &Url) -> Vec<Diagnostic> {
        let Some(file_type) = self.open.get(uri).map(|document| document.file_type) else {
            return Vec::new();
        };
        let checked = catch_unwind(AssertUnwindSafe(|| {
            let found = match file_type {
                FileType::Scenario => self.of_scenario(uri),
                FileType::Script => self.of_script(uri),
                FileType::Graph | FileType::Nodes | FileType::Policies => {
                    return self.of_member(uri);
                }
            };
            converted(found, 0, self.open[uri].text(), None)
        }));
        checked.unwrap_or_else(|panic| {
            self.forget_analyses();
            let message = CallError::panicked(&*panic).message;
            let found = vec![at(0..0, error("INTERNAL_ERROR", message, String::new()))];
            converted(found, 0, self.open[uri].text(), None)
        })
    }

    /// Finds what an open document is to be judged against, and notes it as the document's basis.
    pub(crate) fn rebase(&mut self, uri: &Url) {
        if self.rebase_member(uri).is_none() {
            self.rebase_companion(uri);
        }
    }

    fn rebase_member(&mut self, uri: &Url) -> Option<Home> {
        let home = self.home(uri)?;
        self.open[uri].basis = Some(match &home.lone {
            Some(finding) => Err(finding.message.clone()),
            None => Ok(self.projects[&home.root].generation()),
        });
        Some(home)
    }

    fn rebase_companion(&mut self, uri: &Url) -> Option<Result<Root, String>> {
        let graph = self.graph_of(uri);
        self.open[uri].basis =
            graph.clone().map(|graph| graph.map(|root| self.projects[&root].generation()));
        graph
    }

    fn of_member(&mut self, uri: &Url) -> Vec<Diagnostic> {
        let Some(Home { root, file, lone }) = self.rebase_member(uri) else { return Vec::new() };
        let diagnostics = self.project(&root).application.diagnostics(file, LIMIT);
        let mut shown = of_file(self.files(&root), file, diagnostics);
        if let Some(finding) = lone {
            shown.extend(converted(vec![at(0..0, finding)], 0, self.open[uri].text(), None));
        }
        shown
    }

    /// The diagnostics that the client lacks for the unopened files of each application that has an
    /// open one. A file that is no longer such a file gets an empty list, if it had any.
    pub(crate) fn news_of_unopened(
        &mut self,
        known: &mut UnopenedFiles,
        client: &Client,
    ) -> Vec<(Url, Vec<Diagnostic>)> {
        let (mut news, mut covered) = (Vec::new(), HashSet::new());
        for root in self.projects.keys().cloned().collect::<Vec<_>>() {
            if self.projects[&root].has_open_file()
                && self.refresh(&root).is_ok()
                && self.projects[&root].has_open_file()
            {
                self.add_news(&root, known, client, &mut covered, &mut news);
            }
        }
        for (_, gone) in known.0.extract_if(|path, _| !covered.contains(path)) {
            if !gone.diagnostics.is_empty() {
                news.push((gone.uri, Vec::new()));
            }
        }
        news
    }

    /// A file that two applications share gets the diagnostics of the first. `covered` has the
    /// files of those that came before.
    fn add_news(
        &mut self,
        root: &Root,
        known: &mut UnopenedFiles,
        client: &Client,
        covered: &mut HashSet<PathBuf>,
        news: &mut Vec<(Url, Vec<Diagnostic>)>,
    ) {
        let project = &mut self.projects[root];
        if project.disk_files().is_empty() {
            return;
        }
        let outdated = project.tracker.outdated_files(&mut project.application);
        let (project, files) = (&self.projects[root], self.files(root));
        let id = project.generation().project;
        let mut due = Vec::new();
        for (file, disk) in project.disk_files() {
            let is_known = known.0.get(&disk.real_path).is_some_and(|it| it.project == id);
            if covered.insert(disk.real_path.clone())
                && (!is_known || outdated.binary_search(file).is_ok())
            {
                due.push(*file);
            }
        }
        due.sort_unstable();
        for (file, found) in
            due.iter().zip(project.tracker.diagnostics(files.application, &due, LIMIT))
        {
            let disk = &project.disk_files()[file];
            let (uri, diagnostics) =
                (disk.uri.clone(), client.fitted(of_file(files, *file, found)));
            let old = known.0.remove(&disk.real_path).map(|old| old.diagnostics);
            if old.unwrap_or_default() != diagnostics {
                news.push((uri.clone(), diagnostics.clone()));
            }
            known.0.insert(disk.real_path.clone(), Published { uri, project: id, diagnostics });
        }
    }

    fn of_scenario(&mut self, uri: &Url) -> Vec<Found> {
        let obstacle = self.rebase_companion(uri).and_then(|graph| match graph {
            Ok(root) => self.project(&root).sandbox().obstacle(),
            Err(unreadable) => Some(unreadable),
        });
        let text = self.open[uri].content.as_str();
        let mut found = match (scenario::load_error(without_bom(text)), &obstacle) {
            (Some((message, position)), _) => {
                vec![unreadable("SCENARIO_UNREADABLE", message, text, position)]
            }
            (None, Some(obstacle)) => {
                placed(text, vec![error("GRAPH_UNUSABLE", obstacle.clone(), "/graph".into())])
            }
            (None, None) => Vec::new(),
        };
        let unknown = self.read(uri, |reading| match reading.reader {
            Reader::Companion(companion) => reading.files.map(|_| companion.unknown_ids()),
            Reader::Member(..) => None,
        });
        found.extend(unknown.into_iter().flatten().map(Found::from));
        found
    }

    fn of_script(&mut self, uri: &Url) -> Vec<Found> {
        let graph = self.rebase_companion(uri);
        let text = self.open[uri].content.clone();
        let script = match Script::parse(without_bom(&text)) {
            Ok(script) => script,
            Err((cause, position)) => {
                return vec![unreadable("SCRIPT_UNREADABLE", cause.message, &text, position)];
            }
        };
        let findings = match graph {
            Some(Ok(root)) => self.project(&root).sandbox().dry_run(script, without_bom(&text)),
            Some(Err(unreadable)) => vec![error("GRAPH_UNREADABLE", unreadable, String::new())],
            None => {
                let message = "no *.axiom.json is in this folder or above it, so the operations \
                    are not checked";
                vec![Finding::new("NO_GRAPH", Severity::Warning, message.into(), String::new())]
            }
        };
        placed(&text, findings)
    }
}

fn of_file(files: Files, file: FileId, diagnostics: editor::Diagnostics) -> Vec<Diagnostic> {
    // The positions of an unopened file are not worked out unless they are needed.
    if diagnostics.shown.is_empty() {
        return Vec::new();
    }
    let found = diagnostics.shown.into_iter().map(Found::from).collect();
    converted(found, diagnostics.omitted, files.text(file), Some(files))
}

fn at(span: Span, finding: Finding) -> Found {
    Found { finding, span, related: Vec::new() }
}

fn placed(text: &str, findings: Vec<Finding>) -> Vec<Found> {
    let json = without_bom(text);
    let (spans, bom) = (editor::spans(json, None, &findings), text.len() - json.len());
    spans
        .into_iter()
        .zip(findings)
        .map(|(span, finding)| at(span.start + bom..span.end + bom, finding))
        .collect()
}

/// An error that marks the string, word or character at `position`, which counts lines and columns
/// as the command line does.
fn unreadable(code: &'static str, message: String, text: &str, position: Position) -> Found {
    let line = without_bom(text).splitn(position.line, '\n').last().unwrap_or_default();
    let rest = line
        .char_indices()
        .nth(position.column.saturating_sub(1))
        .map_or("", |(at, _)| &line[at..]);
    let mut tokens = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
    let length = match rest.chars().next() {
        None | Some('\r' | '\n') => 0,
        Some(first) if first.is_whitespace() || matches!(first, '{' | '[') => first.len_utf8(),
        Some(first) => {
            tokens.next().and_then(Result::ok).map_or(first.len_utf8(), |_| tokens.byte_offset())
        }
    };
    let start = text.len() - rest.len();
    at(start..start + length, error(code, message, String::new()))
}

/// The first of `found`, and a note if there are more. `omitted` were left out of it already.
fn converted(
    found: Vec<Found>,
    omitted: usize,
    text: Text,
    files: Option<Files>,
) -> Vec<Diagnostic> {
    let omitted = omitted + found.len().saturating_sub(LIMIT);
    let mut shown: Vec<_> =
        found.into_iter().take(LIMIT).map(|found| diagnostic(found, text, files)).collect();
    if omitted > 0 {
        let findings = if omitted == 1 { "finding is" } else { "findings are" };
        let message = format!("{omitted} more {findings} not shown");
        shown.push(Diagnostic {
            severity: Some(DiagnosticSeverity::INFORMATION),
            source: Some("axiom".into()),
            ..Diagnostic::new_simple(Range::default(), message)
        });
    }
    shown
}

/// `files` are those that the related places lie in.
fn diagnostic(
    Found { finding, span, related }: Found,
    text: Text,
    files: Option<Files>,
) -> Diagnostic {
    let related = related.into_iter().filter_map(|editor::Related { place, message, .. }| {
        let location = files?.location(place.file, &place.span);
        Some(DiagnosticRelatedInformation { location, message })
    });
    Diagnostic {
        range: text.range(&span),
        severity: Some(match finding.severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
        }),
        code: Some(NumberOrString::String(finding.code.into())),
        source: Some("axiom".into()),
        message: match finding.help {
            Some(help) => format!("{}\nhelp: {help}", finding.message),
            None => finding.message,
        },
        related_information: Some(related.collect::<Vec<_>>())
            .filter(|related| !related.is_empty()),
        tags: matches!(finding.code, "UNUSED_NODE" | "UNREACHABLE_UI_NODE")
            .then(|| vec![DiagnosticTag::UNNECESSARY]),
        ..Diagnostic::default()
    }
}
