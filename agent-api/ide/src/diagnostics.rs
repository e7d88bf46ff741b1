//! The findings of `axiom check`, each on its token.

use axiom_analysis::presenter::Presenter;
use axiom_analysis::rule::RawFinding;
use axiom_schema::json::UNRESOLVED_CONFLICT;
use axiom_schema::{Finding, Id, Severity, with_stack};
use axiom_syntax::graph::Unreadable;
use axiom_syntax::markers;

use crate::locate::{Locator, is_repeated_node};
use crate::{Buffer, Span};

const MOST_RELATED: usize = 4;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostic {
    pub finding: Finding,
    pub span: Span,
    pub related: Vec<Related>,
}

/// Where something that a finding speaks of is declared.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Related {
    pub span: Span,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Syntax errors, then other errors, then warnings.
    pub shown: Vec<Diagnostic>,
    pub omitted: usize,
}

/// On the character at which reading stopped.
pub(crate) fn unreadable(text: &str, finding: Finding, offset: usize) -> Diagnostic {
    let start = text.floor_char_boundary(offset);
    let width =
        text[start..].chars().next().filter(|next| !next.is_whitespace()).map_or(0, char::len_utf8);
    Diagnostic { finding, span: start..start + width, related: Vec::new() }
}

/// One finding on the first marker of each merge conflict, if there is any. The text then holds two
/// versions at once, so any other finding might be about neither.
pub(crate) fn conflicts(
    text: &str,
    file: axiom_schema::FileId,
    limit: usize,
) -> Option<Diagnostics> {
    let blocks = markers::find(text);
    let mut shown = Vec::new();
    for block in blocks.iter().take(limit) {
        let start = block.span.start;
        let finding =
            *Unreadable::not_json(text, start, "", UNRESOLVED_CONFLICT).in_file(file).finding;
        shown.push(Diagnostic {
            finding,
            span: start..text[..block.ours.start].trim_end().len(),
            related: Vec::new(),
        });
    }
    (!blocks.is_empty()).then(|| Diagnostics { omitted: blocks.len() - shown.len(), shown })
}

impl Buffer {
    /// A node that is not JSON gets that finding alone; the others are checked against a repair of
    /// it.
    pub fn diagnostics(&mut self, limit: usize) -> Diagnostics {
        if let Some(error) = self.shell_error.as_ref().filter(|error| error.cause.is_none()) {
            let only = unreadable(
                &self.text,
                Finding::clone(&error.finding),
                self.unshelled(error.offset),
            );
            return Diagnostics { shown: vec![only], omitted: 0 };
        }
        let verdict = self.database.verdict();
        let (errors, warnings): (Vec<_>, Vec<_>) = verdict
            .findings(self.index(), None)
            .filter(|raw| self.is_shown(raw))
            .partition(|raw| raw.finding.severity == Severity::Error);
        let in_shell = self
            .shell_error
            .iter()
            .flat_map(|error| Some((self.unshelled(error.offset), error.cause.as_deref()?)));
        let in_nodes = self.pieces.iter().filter_map(|piece| {
            piece.error.as_ref().map(|error| (piece.start + error.offset, &*error.cause))
        });
        let breaks: Vec<_> = in_shell.chain(in_nodes).collect();

        if breaks.iter().any(|(_, cause)| *cause == UNRESOLVED_CONFLICT)
            && let Some(conflicts) =
                conflicts(&self.text, self.graph().frame().document_file, limit)
        {
            return conflicts;
        }

        let not_json = |(offset, cause): &(usize, &str)| {
            unreadable(
                &self.text,
                *Unreadable::not_json(&self.text, *offset, "", cause).finding,
                *offset,
            )
        };
        let mut shown: Vec<_> = breaks.iter().take(limit).map(not_json).collect();
        shown
            .extend(self.placed(errors.iter().chain(&warnings).copied().take(limit - shown.len())));
        Diagnostics { omitted: breaks.len() + errors.len() + warnings.len() - shown.len(), shown }
    }

    /// The node that a finding lies in. It need not be the one that the finding is about.
    pub(crate) fn holder(finding: &Finding) -> Option<Id> {
        let mut keys = axiom_schema::json::pointer_keys(&finding.pointer);
        keys.next().filter(|key| key == "nodes").and_then(|_| Id::existing(&keys.next()?))
    }

    pub(crate) fn is_shown(&self, raw: &RawFinding) -> bool {
        match Self::holder(&raw.finding).and_then(|id| self.places.get(&id)) {
            Some((at, _)) => self.pieces[*at].error.is_none(),
            None => self.shell_error.is_none() && raw.finding.file.is_document(),
        }
    }

    pub(crate) fn placed<'f>(
        &self,
        findings: impl Iterator<Item = &'f RawFinding>,
    ) -> Vec<Diagnostic> {
        let shell = std::cell::LazyCell::new(|| self.shell_text());
        let (mut presenter, mut locator, mut shell_locator) =
            (Presenter::new(self.index()), Locator::new(&self.text), None);
        let place = |raw: &RawFinding| {
            let finding = presenter.show(raw);
            let holder = Self::holder(&finding);
            let span = match holder.and_then(|id| self.places.get(&id)) {
                Some(_) if is_repeated_node(&finding) => self.last_key(holder),
                Some(&(at, position)) => {
                    let (piece, held) = (&self.pieces[at], &self.pieces[at].nodes[position]);
                    locator.span_in_node(
                        piece.in_text(&held.key),
                        piece.in_text(&held.value),
                        &finding,
                    )
                }
                None => {
                    let span =
                        shell_locator.get_or_insert_with(|| Locator::new(&shell)).span(&finding);
                    self.unshelled(span.start)..self.unshelled(span.start) + span.len()
                }
            };
            Diagnostic { related: self.related(&finding, Some(span.start)), finding, span }
        };
        with_stack(|| findings.map(place).collect())
    }

    fn last_key(&self, id: Option<Id>) -> Span {
        let keys =
            self.pieces.iter().flat_map(|piece| piece.nodes.iter().map(move |held| (piece, held)));
        keys.rev()
            .find(|(_, held)| Some(held.node.key()) == id)
            .map_or(0..0, |(piece, held)| piece.in_text(&held.key))
    }

    /// Messages put the ids that they speak of in backticks. What holds `place` is left out.
    pub(crate) fn related(&self, finding: &Finding, place: Option<usize>) -> Vec<Related> {
        let mut related = Vec::<Related>::new();
        for symbol in finding
            .message
            .split('`')
            .skip(1)
            .step_by(2)
            .take(MOST_RELATED)
            .filter_map(|id| self.symbol(id))
        {
            if place.is_none_or(|place| !symbol.span.contains(&place))
                && related.iter().all(|known| known.span != symbol.name_span)
            {
                related.push(Related {
                    span: symbol.name_span,
                    message: format!("`{}` is declared here", symbol.id),
                });
            }
        }
        related
    }
}
