//! What every rule works with while one node is checked: the graph, the scope and the findings.

use axiom_schema::Id;
use axiom_schema::graph::{Arguments, Expr, Location, Node, Parameter, Type};
use axiom_schema::shape::{Part, Shape};
use axiom_syntax::graph::StoredNode;

use crate::db::Reader;
use crate::rule::{RawFinding, RawFindings, Rule};
use crate::types::{Inference, Local, Precision};

/// What a check knew at each part of a node. Editors and refactorings read it, and so need no rules
/// of scope or type of their own.
#[derive(Default)]
pub struct Notes {
    /// The steps of locations too.
    pub expressions: Vec<(Part, Option<Type>)>,
    pub binders: Vec<(Part, Option<Type>)>,
    /// What stands where a record is wanted, and of which entity.
    pub(crate) records: Vec<(Part, Id)>,
    /// The names in scope, if the cursor is the target of a `ref`.
    pub locals_at_cursor: Vec<Local>,
    /// The type of what has the field, if the cursor is a field.
    pub holder_at_cursor: Option<Type>,
}

/// The checking of one node.
pub(crate) struct Check<'a> {
    pub read: &'a Reader<'a>,
    pub stored: &'a StoredNode,
    pub node: &'a Node,
    /// The JSON of what is being checked, as it is written.
    pub text: &'a str,
    pub id: Id,
    /// The names in scope at the part being checked, innermost last.
    pub locals: Vec<Local>,
    pub findings: RawFindings,
    pub types: Inference<'a>,
    pub notes: Option<Notes>,
}

impl<'a> Check<'a> {
    pub(crate) fn new(read: &'a Reader<'a>, stored: &'a StoredNode) -> Self {
        let (locals, findings, notes) = Default::default();
        let text = stored.member().value();
        Self {
            read,
            stored,
            node: stored,
            text,
            id: stored.key(),
            locals,
            findings,
            types: Inference::within(read, stored),
            notes,
        }
    }

    /// `part` must be a reference into the node, not to a copy: its address gives the pointer.
    pub(crate) fn report(
        &mut self,
        rule: &'static Rule,
        part: &impl Shape,
        message: impl Into<String>,
    ) -> &mut RawFinding {
        self.findings.report(rule, part, message)
    }

    /// The type that Axiom 0.9 infers, which is the one that validation must go by.
    pub(crate) fn infer(&self, expr: &Expr) -> Option<Type> {
        self.types.of(expr, &self.locals, Precision::Compatible)
    }

    /// The type, knowing also those of repeat members and of the principal.
    pub(crate) fn infer_precisely(&self, expr: &Expr) -> Option<Type> {
        self.types.of(expr, &self.locals, Precision::Best)
    }

    pub(crate) fn location_type(&self, location: &Location) -> Option<Type> {
        self.types.of_location(location)
    }

    pub(crate) fn is_local(&self, id: Id) -> bool {
        self.locals.iter().any(|local| local.id == id)
    }

    pub(crate) fn stray_argument(
        &mut self,
        rule: &'static Rule,
        owner: Id,
        parameters: &[Parameter],
        key: &Id,
    ) -> &mut RawFinding {
        let known: Vec<_> = parameters.iter().map(|parameter| parameter.id).collect();
        let help = if known.is_empty() {
            "Remove it.".into()
        } else {
            format!("Remove it, or use {}.", listed(&known))
        };
        let raw = self.report(rule, key, format!("`{owner}` has no parameter `{key}`"));
        raw.help(help).suggest(key.as_str(), known.iter().map(|id| id.as_str()))
    }

    pub(crate) fn note_record(&mut self, record: &impl Shape, entity_id: Id) {
        if let Some(notes) = &mut self.notes {
            notes.records.push((Part::of(record), entity_id));
        }
    }
}

pub(crate) fn missing_arguments(parameters: &[Parameter], arguments: &Arguments) -> Vec<Id> {
    let required =
        parameters.iter().filter(|parameter| parameter.required).map(|parameter| parameter.id);
    required.filter(|id| arguments.get(*id).is_none()).collect()
}

pub(crate) fn stray_arguments<'a>(
    parameters: &[Parameter],
    arguments: &'a Arguments,
) -> impl Iterator<Item = &'a Id> {
    arguments
        .iter()
        .map(|(key, _)| key)
        .filter(|key| parameters.iter().all(|parameter| parameter.id != **key))
}

/// "`a`, `b`", for a message.
pub fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ")
}
