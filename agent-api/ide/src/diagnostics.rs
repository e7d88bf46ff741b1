//! The findings of `axiom check`, each on its token.

use axiom_analysis::presenter::Presenter;
use axiom_analysis::rule::RawFinding;
use axiom_analysis::verdict::Verdict;
use axiom_schema::json::{UNRESOLVED_CONFLICT, pointer_keys};
use axiom_schema::{FileId, FileSpan, Finding, Id, Severity, with_stack};
use axiom_syntax::graph::UnreadableError;
use axiom_syntax::markers;

use crate::graph_file::GraphFile;
use crate::locate::{Locator, is_repeated_node};
use crate::{Application, Span};

const MOST_RELATED: usize = 4;

/// The findings of a file with up to this many nodes are looked up node by node. For a larger one,
/// all of the application's findings are gone through.
const MOST_LOOKUPS: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostic {
    pub finding: Finding,
    /// In the file of the finding.
    pub span: Span,
    pub related: Vec<Related>,
}

/// Where something that a finding speaks of is declared.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Related {
    pub place: FileSpan,
    pub message: String,
}

/// What is wrong in one file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Syntax errors, then other errors, then warnings.
    pub shown: Vec<Diagnostic>,
    pub omitted: usize,
}

/// Marks the character at which reading stopped.
fn stopped_at(text: &str, offset: usize, finding: &Finding) -> Diagnostic {
    let start = text.floor_char_boundary(offset);
    let character = text[start..].chars().next().filter(|it| !it.is_whitespace());
    let span = start..start + character.map_or(0, char::len_utf8);
    Diagnostic { finding: finding.clone(), span, related: Vec::new() }
}

fn not_json(file: FileId, text: &str, offset: usize, cause: &str) -> Diagnostic {
    stopped_at(
        text,
        offset,
        &UnreadableError::not_json(text, offset, "", cause).in_file(file).finding,
    )
}

/// One finding on the first marker of each merge conflict, if there is any. The text then holds two
/// versions at once, so any other finding might be about neither.
fn conflicts(file: FileId, text: &str, limit: usize) -> Option<Diagnostics> {
    let blocks = markers::find(text);
    let mut shown = Vec::new();
    for block in blocks.iter().take(limit) {
        let marker = block.span.start..text[..block.ours.start].trim_end().len();
        let diagnostic = not_json(file, text, marker.start, UNRESOLVED_CONFLICT);
        shown.push(Diagnostic { span: marker, ..diagnostic });
    }
    (!blocks.is_empty()).then(|| Diagnostics { omitted: blocks.len() - shown.len(), shown })
}

/// The offset and the cause of each syntax error that reading has recovered from.
fn syntax_errors(file: &GraphFile) -> Vec<(usize, &str)> {
    let mut errors = Vec::new();
    if file.is_readable {
        return errors;
    }
    if let Some(UnreadableError { offset, cause: Some(cause), .. }) = &file.outer_error {
        errors.push((file.offset_of_outer(*offset), cause.as_str()));
    }
    for segment in &file.segments {
        if let Some(error) = &segment.error {
            errors.push((segment.start + error.offset, error.cause.as_str()));
        }
    }
    errors
}

/// The node that a finding lies in. It need not be the one that the finding is about.
pub(crate) fn enclosing_node(finding: &Finding) -> Option<Id> {
    let mut keys = pointer_keys(&finding.pointer);
    keys.next().filter(|key| key == "nodes")?;
    Id::existing(&keys.next()?)
}

/// The ids that a finding speaks of, which its message puts in backticks.
pub(crate) fn quoted_ids(finding: &Finding) -> impl Iterator<Item = &str> {
    finding.message.split('`').skip(1).step_by(2).take(MOST_RELATED)
}

impl Application {
    /// A node that is not JSON gets that finding alone; the others are checked against a repair of
    /// it.
    pub fn diagnostics(&mut self, file: FileId, limit: usize) -> Diagnostics {
        let verdict = self.database.verdict();
        let findings = self.findings_in(file, &verdict);
        self.present(file, findings, limit, &mut Presenter::new(self.index()))
    }

    /// Whether the findings of a check can be trusted. They cannot while nodes are missing that any
    /// other might mention, or be mentioned by.
    pub(crate) fn is_complete(&self) -> bool {
        !self.is_stand_in()
            && !self.graph_files().any(GraphFile::hides_nodes)
            && !self.may_hide_files()
    }

    /// Whether a syntax error in the document seems to have damaged its `include`.
    fn may_hide_files(&self) -> bool {
        let broken = self.graph_file(self.document()).filter(|it| it.outer_error.is_some());
        if !broken.is_some_and(|document| document.mentions_include()) {
            return false;
        }
        let frame = self.graph().frame();
        let mut is_matched = vec![false; frame.header.include.len()];
        for file in frame.included.iter() {
            for glob in frame.includes.matching(file.path.as_str()) {
                is_matched[glob] = true;
            }
        }
        is_matched.is_empty() || is_matched.contains(&false)
    }

    /// The findings to show in one file, in the order of a check.
    pub(crate) fn findings_in<'v>(
        &self,
        file: FileId,
        verdict: &'v Verdict,
    ) -> Vec<&'v RawFinding> {
        if !self.is_complete() {
            return Vec::new();
        }
        let mut findings = Vec::new();
        match self.graph_file(file).filter(|it| it.key_count() <= MOST_LOOKUPS) {
            Some(source) => {
                findings.extend(verdict.findings_of(None));
                for (_, spanned) in source.first_nodes() {
                    findings.extend(verdict.findings_of(Some(spanned.node.key())));
                }
            }
            None => findings.extend(verdict.findings(self.index(), None)),
        }
        findings.retain(|raw| raw.finding.file == file && self.is_shown(raw));
        findings
    }

    /// The findings to show in one file, among them all that meet `span`.
    pub(crate) fn findings_near<'v>(
        &self,
        file: FileId,
        span: &Span,
        verdict: &'v Verdict,
    ) -> Vec<&'v RawFinding> {
        let Some(source) = self.graph_file(file).filter(|_| self.is_complete()) else {
            return self.findings_in(file, verdict);
        };
        let segments = source.segments.iter().take(source.segment_at(span.end) + 1);
        let mut findings = Vec::new();
        for segment in segments.skip(source.segment_at(span.start)) {
            for key in segment.keys() {
                findings.extend(verdict.findings_of(Some(key)));
            }
        }
        findings.extend(verdict.findings_of(None));
        findings.retain(|raw| raw.finding.file == file && self.is_shown(raw));
        findings
    }

    /// A finding about text that was repaired is not shown, since the repair may have caused it.
    pub(crate) fn is_shown(&self, raw: &RawFinding) -> bool {
        let Some(file) = self.graph_file(raw.finding.file).filter(|it| !it.is_readable) else {
            return !raw.browser_only;
        };
        let is_as_written = match enclosing_node(&raw.finding).and_then(|id| file.find(id)) {
            Some((segment, _)) => segment.error.is_none(),
            None => file.outer_error.is_none(),
        };
        is_as_written && !raw.browser_only
    }

    /// The syntax errors of a file, followed by `findings`, which lie in it.
    pub(crate) fn present(
        &self,
        file: FileId,
        mut findings: Vec<&RawFinding>,
        limit: usize,
        presenter: &mut Presenter,
    ) -> Diagnostics {
        let errors = self.graph_file(file).map(syntax_errors).unwrap_or_default();
        if let Some(only) = self.unrecovered(file, &errors, limit) {
            return only;
        }
        let mut shown = Vec::new();
        for (offset, cause) in errors.iter().take(limit) {
            shown.push(not_json(file, self.text(file), *offset, cause));
        }
        findings.sort_by_key(|raw| raw.finding.severity != Severity::Error);
        let room = findings.len().min(limit - shown.len());
        shown.extend(self.placed(file, &findings[..room], presenter));
        Diagnostics { omitted: errors.len() + findings.len() - shown.len(), shown }
    }

    /// All that there is to say of a file in which nothing can be checked: it has merge conflicts,
    /// is of another kind, or is policies that do not parse.
    fn unrecovered(
        &self,
        file: FileId,
        syntax_errors: &[(usize, &str)],
        limit: usize,
    ) -> Option<Diagnostics> {
        let text = self.text(file);
        let only = |offset, error: &UnreadableError| Diagnostics {
            shown: vec![stopped_at(text, offset, &error.finding)],
            omitted: 0,
        };
        let Some(source) = self.graph_file(file) else {
            let error = self.graph().unreadable_policies().filter(|_| file.is_policies())?;
            return conflicts(file, text, limit).or_else(|| Some(only(error.offset, error)));
        };
        if let Some(error) = source.outer_error.as_ref().filter(|error| error.cause.is_none()) {
            return Some(only(source.offset_of_outer(error.offset), error));
        }
        syntax_errors.iter().find(|(_, cause)| *cause == UNRESOLVED_CONFLICT)?;
        conflicts(file, text, limit)
    }

    /// Gives each finding its help, its span in `file` and its related places.
    pub(crate) fn placed(
        &self,
        file: FileId,
        findings: &[&RawFinding],
        presenter: &mut Presenter,
    ) -> Vec<Diagnostic> {
        let source = self.graph_file(file);
        let outer_text = std::cell::OnceCell::new();
        let (mut locator, mut outer_locator) = (Locator::new(self.text(file)), None);
        let mut span_of = |finding: &Finding| {
            let Some(source) = source else { return locator.span(finding) };
            let Some((segment, spanned)) = enclosing_node(finding).and_then(|id| source.find(id))
            else {
                let text = outer_text.get_or_init(|| source.outer_text());
                let span = outer_locator.get_or_insert_with(|| Locator::new(text)).span(finding);
                let start = source.offset_of_outer(span.start);
                return start..start + span.len();
            };
            if is_repeated_node(finding) {
                return last_key(source, spanned.node.key());
            }
            let (key, value) = (segment.in_file(&spanned.key), segment.in_file(&spanned.value));
            locator.span_in_node(key, value, finding)
        };
        let mut placed = Vec::new();
        with_stack(|| {
            for raw in findings {
                let finding = presenter.show(raw);
                let span = span_of(&finding);
                placed.push(Diagnostic {
                    related: self.related(&finding, span.start),
                    finding,
                    span,
                });
            }
        });
        placed
    }

    /// Leaves out the declaration that the finding lies in, at `offset`.
    fn related(&self, finding: &Finding, offset: usize) -> Vec<Related> {
        let mut related = Vec::<Related>::new();
        for symbol in quoted_ids(finding).filter_map(|id| self.symbol(id)) {
            let is_around = symbol.file == finding.file && symbol.span.contains(&offset);
            let place = symbol.file.at(symbol.name_span);
            if !is_around && related.iter().all(|known| known.place != place) {
                related
                    .push(Related { place, message: format!("`{}` is declared here", symbol.id) });
            }
        }
        related
    }
}

/// The last place where `file` has this key of `nodes`.
fn last_key(file: &GraphFile, key: Id) -> Span {
    let last = file.spanned_nodes().rfind(|(_, spanned)| spanned.node.key() == key);
    last.map_or(0..0, |(segment, spanned)| segment.in_file(&spanned.key))
}
