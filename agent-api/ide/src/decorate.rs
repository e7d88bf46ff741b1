//! Hints, colours and folds.

use axiom_analysis::index::List;
use axiom_edit::transaction::query_totalling;
use axiom_schema::reserved::{OPERATION, PRINCIPAL, RESOURCE, WORKFLOW_EVENT, WORKFLOW_PRINCIPAL};
use axiom_schema::{FieldId, FileId, Role, with_stack};
use axiom_syntax::tree::{Syntax, Tree};

use crate::excerpt::{Excerpt, WrittenId};
use crate::hover::one_line;
use crate::{Application, Sort, Span, meet};

const LONGEST_HINT: usize = 100;

/// Text that an editor shows in the file without its being there.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hint {
    pub offset: usize,
    pub label: String,
    /// Whether the label is a type. If not, it is an expression in compact text.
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
        if let Some(step) = trail.last()
            && spans_lines(tree, step.value)
        {
            folds.push(step.value.span.clone());
        }
    });
}

impl Hint {
    fn new(offset: usize, label: &str, is_type: bool) -> Self {
        let label = axiom_schema::shortened(label, LONGEST_HINT).replace(['\r', '\n'], " ");
        Self { offset, label, is_type }
    }
}

impl Application {
    /// The type of each scope, and the gist of each outermost expression or location that takes
    /// several lines. In text order.
    pub fn hints(&self, file: FileId, span: Span) -> Vec<Hint> {
        let mut hints = Vec::new();
        with_stack(|| {
            for excerpt in self.node_excerpts(file, span.clone()) {
                self.add_hints(&excerpt, &mut hints);
            }
        });
        hints.retain(|hint| meet(&span, &(hint.offset..hint.offset)));
        hints.sort_by_key(|hint| hint.offset);
        hints
    }

    fn add_hints(&self, excerpt: &Excerpt, hints: &mut Vec<Hint>) {
        for (part, found) in excerpt.typed_parts(self, |notes| notes.binders) {
            if let Some(found) = found {
                hints.push(Hint::new(part.span.end, &format!(": {found}"), true));
            }
        }
        let mut expressions = excerpt.typed_parts(self, |notes| notes.expressions);
        expressions.sort_by_key(|(part, _)| part.span.start);
        expressions.dedup_by(|(inner, _), (outer, _)| inner.span.start < outer.span.end);
        for (part, _) in expressions {
            if spans_lines(&excerpt.tree, part)
                && let Some(form) = one_line(&excerpt.tree, part)
            {
                hints.push(Hint::new(part.span.start + 1, &form, false));
            }
        }
    }

    /// The ids in the nodes that meet `span`, in text order.
    pub fn tokens(&self, file: FileId, span: Span) -> Vec<Token> {
        let mut tokens = Vec::new();
        with_stack(|| {
            for excerpt in self.node_excerpts(file, span.clone()) {
                let all = excerpt.ids(|_| true);
                for written in all.iter().filter(|written| meet(&written.span, &span)) {
                    if let Some(sort) = self.sort(&excerpt, &all, written) {
                        let is_declaration = written.role.is_declaration();
                        tokens.push(Token { span: written.span.clone(), sort, is_declaration });
                    }
                }
            }
        });
        tokens
    }

    /// Goes by the index alone: finding each declaration in the text would take far longer.
    fn sort(&self, excerpt: &Excerpt, all: &[WrittenId], written: &WrittenId) -> Option<Sort> {
        let (index, id) = (self.index(), written.id);
        let is_field = index.list(List::EntitiesDeclaring(FieldId(id))).len() > 0
            || FieldId(id).is_group_field();
        let is_declared = index.list(List::Declaring(id)).len() > 0;
        let is_in_workflow = excerpt.node().is_some_and(|node| node.as_workflow().is_some());
        match written.role {
            Role::Field | Role::RecordKey => {
                (is_field || query_totalling(index, id).is_some()).then_some(Sort::Field)
            }
            Role::Binder if excerpt.step_position(written).is_some() => Some(Sort::Step),
            Role::Step => is_declared.then_some(Sort::Step),
            Role::Binder => Some(Sort::Scope),
            Role::Value
                if is_in_workflow
                    && [WORKFLOW_PRINCIPAL, WORKFLOW_EVENT].contains(&id.as_str()) =>
            {
                Some(Sort::Scope)
            }
            Role::Value if [PRINCIPAL, OPERATION, RESOURCE].contains(&id.as_str()) => {
                Some(Sort::Scope)
            }
            Role::Value if is_declared && excerpt.binder(all, written).is_some() => {
                Some(Sort::Scope)
            }
            _ => match index.node(id) {
                Some(node) => Some(Sort::Node(node.kind())),
                None if is_field => Some(Sort::Field),
                None => is_declared.then_some(Sort::Parameter),
            },
        }
    }

    /// The objects and arrays that take several lines, in text order. If not all fit, whole nodes
    /// come first.
    pub fn folds(&self, file: FileId, limit: usize) -> Vec<Span> {
        let (text, mut folds) = (self.text(file), Vec::new());
        for (segment, spanned) in self.graph_file(file).iter().flat_map(|it| it.spanned_nodes()) {
            let span = segment.in_file(&spanned.value);
            if folds.len() < limit && text[span.clone()].contains('\n') {
                folds.push(span);
            }
        }
        with_stack(|| {
            let outer = std::iter::once(self.outer_excerpt(file));
            for excerpt in outer.chain(self.node_excerpts(file, 0..text.len())) {
                if folds.len() >= limit {
                    break;
                }
                add_folds(&excerpt.tree, excerpt.body(), &mut folds);
            }
        });
        folds.truncate(limit);
        folds.sort_by_key(|span| span.start);
        folds
    }
}
