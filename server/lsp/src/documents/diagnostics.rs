//! What is wrong with a document, for each type of file.

use std::panic::{AssertUnwindSafe, catch_unwind};

use axiom_agent_api::editor::{self, Span};
use axiom_schema::{Finding, Severity};
use axiom_session::locate::Position;
use axiom_session::locate::without_bom;
use axiom_session::script::Script;
use axiom_session::store::policies;
use axiom_session::{CallError, scenario};
use tower_lsp::lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, Location,
    NumberOrString, Range, Url,
};

use super::companion::Reader;
use super::{Documents, FileType, Source};
use crate::dry_run::error;
use crate::text::Text;

const LIMIT: usize = 200;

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
        let found = catch_unwind(AssertUnwindSafe(|| match file_type {
            FileType::Graph => {
                self.attach_policies(&Source::Open(uri.clone()));
                self.open[uri].has_new_policies = false;
                listed(self.open[uri].text.analyse().diagnostics(LIMIT))
            }
            FileType::Policies => self.of_policies(uri),
            FileType::Scenario => capped(self.of_scenario(uri)),
            FileType::Script => capped(self.of_script(uri)),
        }));
        let (found, omitted) = found.unwrap_or_else(|panic| {
            self.forget_analyses();
            capped(vec![at(
                0..0,
                error("INTERNAL_ERROR", CallError::panicked(&*panic).message, String::new()),
            )])
        });
        let graph = found
            .iter()
            .any(|it| !it.related.is_empty())
            .then(|| self.graph_of(uri)?.ok())
            .flatten();
        let text = &self.open[uri].text;
        let graph = graph.as_ref().map_or((uri, text), |source| self.text(source));
        let mut shown: Vec<_> =
            found.into_iter().map(|diagnostic| converted(diagnostic, text, graph)).collect();
        if omitted > 0 {
            let findings = if omitted == 1 { "finding is" } else { "findings are" };
            shown.push(Diagnostic {
                severity: Some(DiagnosticSeverity::INFORMATION),
                source: Some("axiom".into()),
                ..Diagnostic::new_simple(
                    Range::default(),
                    format!("{omitted} more {findings} not shown"),
                )
            });
        }
        shown
    }

    /// Looks for the graph that a policies file, a scenario or a script belongs to, and notes it as
    /// the document's basis.
    pub(crate) fn rebase(&mut self, uri: &Url) -> Option<Result<Source, String>> {
        let graph = self.graph_of(uri);
        self.open[uri].basis =
            graph.clone().map(|graph| graph.map(|source| self.text(&source).1.generation()));
        graph
    }

    fn of_policies(&mut self, uri: &Url) -> (Vec<Found>, usize) {
        let unchecked = |cause: String| {
            let message = format!("the policies are not checked: {cause}");
            capped(vec![at(
                0..0,
                Finding::new("NO_GRAPH", Severity::Warning, message, String::new()),
            )])
        };
        match self.rebase(uri) {
            Some(Ok(graph)) if self.policies_of(&graph) == Some(Ok(Source::Open(uri.clone()))) => {
                listed(self.text_mut(&graph).analyse().policy_diagnostics(LIMIT))
            }
            Some(Err(unreadable)) => {
                match self.open[uri].path.as_deref().filter(|path| policies::lack_graph(path)) {
                    Some(path) => capped(vec![at(0..0, policies::without_graph(path))]),
                    None => unchecked(unreadable),
                }
            }
            _ => unchecked("no graph has them beside it".to_owned()),
        }
    }

    fn of_scenario(&mut self, uri: &Url) -> Vec<Found> {
        let obstacle = self.rebase(uri).and_then(|graph| match graph {
            Ok(source) => {
                let name = self.name_of(&source);
                self.text_mut(&source).sandbox().obstacle(&name)
            }
            Err(unreadable) => Some(unreadable),
        });
        let text = self.open[uri].text.as_str();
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
            Reader::Companion(companion) => reading.graph.map(|_| companion.unknown_ids()),
            Reader::Graph(_) => None,
        });
        found.extend(unknown.into_iter().flatten().map(Found::from));
        found
    }

    fn of_script(&mut self, uri: &Url) -> Vec<Found> {
        let graph = self.rebase(uri);
        let text = self.open[uri].text.as_str().to_owned();
        let script = match Script::parse(without_bom(&text)) {
            Ok(script) => script,
            Err((cause, position)) => {
                return vec![unreadable("SCRIPT_UNREADABLE", cause.message, &text, position)];
            }
        };
        let findings = match graph {
            Some(Ok(source)) => {
                let name = self.name_of(&source);
                self.text_mut(&source).sandbox().dry_run(&name, script, without_bom(&text))
            }
            Some(Err(unreadable)) => vec![error("GRAPH_UNREADABLE", unreadable, String::new())],
            None => {
                let message = "no *.axiom.json is in this folder or above it, so the operations \
                    are not checked";
                vec![Finding::new("NO_GRAPH", Severity::Warning, message.into(), String::new())]
            }
        };
        placed(&text, findings)
    }

    fn name_of(&self, source: &Source) -> String {
        let path = self.text(source).0.to_file_path().unwrap_or_default();
        path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

fn listed(found: editor::Diagnostics) -> (Vec<Found>, usize) {
    (found.shown.into_iter().map(Found::from).collect(), found.omitted)
}

/// What is shown, and how many are left out.
fn capped(mut shown: Vec<Found>) -> (Vec<Found>, usize) {
    let omitted = shown.len().saturating_sub(LIMIT);
    shown.truncate(LIMIT);
    (shown, omitted)
}

fn at(span: Span, finding: Finding) -> Found {
    Found { finding, span, related: Vec::new() }
}

fn placed(text: &str, findings: Vec<Finding>) -> Vec<Found> {
    let json = without_bom(text);
    let (spans, bom) = (editor::spans(json, &findings), text.len() - json.len());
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

fn converted(
    Found { finding, span, related }: Found,
    text: &Text,
    (uri, graph): (&Url, &Text),
) -> Diagnostic {
    let related = related.into_iter().map(|related| DiagnosticRelatedInformation {
        location: Location::new(uri.clone(), graph.range(&related.span)),
        message: related.message,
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
