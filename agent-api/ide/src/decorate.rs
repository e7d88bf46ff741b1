//! Hints, colours and folds.

use axiom_analysis::index::List;
use axiom_schema::{FieldId, Id, Role, with_stack};
use axiom_syntax::tree::{Syntax, Tree};

use crate::hover::one_line;
use crate::site::{Site, Written};
use crate::{Buffer, Sort, Span, meet};

const LONGEST_HINT: usize = 100;

/// Text that an editor shows in the file without its being there.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hint {
    pub offset: usize,
    pub label: String,
    /// Otherwise it is an expression on one line.
    pub is_type: bool,
}

/// An id that names something.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Token {
    pub span: Span,
    pub sort: Sort,
    pub is_declaration: bool,
}

fn spans_lines(tree: &Tree, part: &Syntax) -> bool {
    part.is_container() && tree.text[part.span.clone()].contains('\n')
}

pub(crate) fn add_folds(tree: &Tree, from: &Syntax, folds: &mut Vec<Span>) {
    from.walk(&mut Vec::new(), &mut |trail| {
        folds.extend(
            trail
                .last()
                .filter(|step| spans_lines(tree, step.value))
                .map(|step| step.value.span.clone()),
        );
    });
}

impl Buffer {
    /// The type of each scope, and the gist of each outermost expression or location that takes
    /// several lines. In text order.
    pub fn hints(&self, span: Span) -> Vec<Hint> {
        let mut hints = with_stack(|| {
            self.sites_in(span.clone()).flat_map(|site| self.hints_in(&site)).collect::<Vec<_>>()
        });
        hints.retain(|hint| meet(&span, &(hint.offset..hint.offset)));
        hints.sort_by_key(|hint| hint.offset);
        hints
    }

    fn hints_in(&self, site: &Site) -> Vec<Hint> {
        let binders = site.typed(self, |notes| notes.binders).into_iter();
        let hint = |offset, label: String, is_type| Hint {
            offset,
            label: axiom_schema::shortened(&label, LONGEST_HINT).replace(['\r', '\n'], " "),
            is_type,
        };
        let mut hints: Vec<_> = binders
            .filter_map(|(part, found)| Some(hint(part.span.end, format!(": {}", found?), true)))
            .collect();
        let mut expressions = site.typed(self, |notes| notes.expressions);
        expressions.sort_by_key(|(part, _)| part.span.start);
        expressions.dedup_by(|(inner, _), (outer, _)| inner.span.start < outer.span.end);
        for (part, _) in expressions.into_iter().filter(|(part, _)| spans_lines(&site.tree, part)) {
            hints.extend(
                one_line(&site.tree, part).map(|form| hint(part.span.start + 1, form, false)),
            );
        }
        hints
    }

    /// In text order.
    pub fn tokens(&self, span: Span) -> Vec<Token> {
        let in_site = |site: Site| {
            let all = site.written(|_| true);
            let token = |written: &Written| {
                let sort =
                    self.sort(&site, &all, written).filter(|_| meet(&written.span, &span))?;
                Some(Token {
                    span: written.span.clone(),
                    sort,
                    is_declaration: written.role.is_declaration(),
                })
            };
            all.iter().filter_map(token).collect::<Vec<_>>()
        };
        with_stack(|| self.sites_in(span.clone()).flat_map(in_site).collect())
    }

    /// Goes by the index alone: finding each declaration in the text would take far longer.
    fn sort(&self, site: &Site, all: &[Written], written: &Written) -> Option<Sort> {
        let (index, id): (_, Id) = (self.index(), written.id);
        let is_field = index.list(List::EntitiesDeclaring(FieldId(id))).len() > 0
            || FieldId(id).is_group_field();
        let is_declared = index.list(List::Declaring(id)).len() > 0;
        match written.role {
            Role::Field | Role::RecordKey => is_field.then_some(Sort::Field),
            Role::Binder => Some(Sort::Scope),
            Role::Value if id.as_str() == axiom_schema::reserved::PRINCIPAL => Some(Sort::Scope),
            Role::Value if is_declared && site.binder(all, written).is_some() => Some(Sort::Scope),
            _ => (index.node(id).map(|node| Sort::Node(node.kind())))
                .or(is_field.then_some(Sort::Field))
                .or(is_declared.then_some(Sort::Parameter)),
        }
    }

    /// The objects and arrays that take several lines, in text order. If not all fit, whole nodes
    /// come first.
    pub fn folds(&self, limit: usize) -> Vec<Span> {
        let nodes = self
            .pieces
            .iter()
            .flat_map(|piece| piece.nodes.iter().map(|held| piece.in_text(&held.value)));
        let mut folds: Vec<_> =
            nodes.filter(|span| self.text[span.clone()].contains('\n')).take(limit).collect();
        with_stack(|| {
            for site in std::iter::once(self.shell_site()).chain(self.sites_in(self.nodes.clone()))
            {
                if folds.len() >= limit {
                    break;
                }
                add_folds(&site.tree, site.body(), &mut folds);
            }
        });
        folds.truncate(limit);
        folds.sort_by_key(|span| span.start);
        folds
    }
}
