//! Validation: the findings that Axiom gives, one node at a time.
//!
//! Every rule, even one about the whole graph, is asked from the side of one node and reads the
//! rest through a [`Reader`]. That is what lets an edit recheck only the nodes that it can affect.

mod access;
mod authority;
mod document;
mod expression;
mod include;
mod location;
mod migration;
mod notes;
mod operation;
mod presentation;
mod query;
mod seed;
mod semantic;
mod shape;
mod transport;
mod types;
mod ui;
mod unvalidated;
mod workflow;

use axiom_schema::graph::{Arguments, Def, Node, NodeKind};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, json};
use axiom_syntax::graph::{StoredNode, a_kind};
use serde_json::json;

use crate::checker::{Check, listed, missing_arguments, stray_arguments};
use crate::db::Reader;
use crate::lint;
use crate::rule::{self, RawFinding, Rule, Wanted};

pub(crate) use document::document;
pub(crate) use presentation::RULES as PRESENTATION_RULES;
pub(crate) use transport::{policy, policy_file};

/// All findings about one node.
pub(crate) fn node(read: &Reader, stored: &StoredNode) -> Vec<RawFinding> {
    let node: &Node = stored;
    let mut cx = Check::new(read, stored);
    // The placeholders in a malformed node would only raise false findings.
    if cx.shape() && cx.has_its_own_id() {
        cx.definition_or_ui();
        cx.authority();
        presentation::check_node(&mut cx);
        if !stored.is_malformed() {
            lint::node(&mut cx);
        }
    }
    let mut findings =
        cx.findings.locate(node, || format!("/nodes{}", json::pointer_step(stored.key().as_str())));
    lint::drop_repeats(&mut findings);
    for raw in &mut findings {
        raw.finding.node_id.get_or_insert(stored.key());
    }
    findings
}

impl<'a> Check<'a> {
    fn definition_or_ui(&mut self) {
        match &self.node.def {
            Def::Ui(ui) => self.ui(ui),
            _ => self.semantic_node(),
        }
    }

    fn has_its_own_id(&mut self) -> bool {
        let (key, id) = (self.id, &self.node.id);
        if *id == key {
            return true;
        }
        if self.read.kind(*id).is_some() {
            self.report(
                &rule::DUPLICATE_NODE_ID,
                id,
                format!("the node under `{key}` has the id of another node, `{id}`"),
            )
            .finding
            .node_id = Some(*id);
        } else {
            self.report(
                &rule::INVALID_SHAPE,
                id,
                format!("the node under `{key}` has the id `{id}`; expected `{key}`"),
            )
            .details(json!({"expected": key}))
            .help("Make the id and the key the same.");
        }
        false
    }

    /// Whether `id` names a node of this kind. Reports it if not.
    fn expect_kind(&mut self, id: &Id, kind: NodeKind, rule: &'static Rule) -> bool {
        self.wrong_kind(id, kind, rule).is_none()
    }

    /// The finding, if `id` does not name a node of this kind.
    fn wrong_kind(
        &mut self,
        id: &Id,
        kind: NodeKind,
        rule: &'static Rule,
    ) -> Option<&mut RawFinding> {
        let found = self.read.kind(*id);
        (found != Some(kind)).then(|| {
            self.report(rule, id, not_a(*id, found, &a_kind(kind))).unknown(*id, Wanted::Kind(kind))
        })
    }

    /// Whether some entity declares the field. Reports it if none does.
    fn expect_field(&mut self, id: &FieldId) -> bool {
        let is_known = self.read.field(*id).is_some();
        if !is_known {
            self.report(&rule::DANGLING_FIELD_REF, id, format!("no entity has a field `{id}`"))
                .field(*id)
                .unknown(id.0, Wanted::Field);
        }
        is_known
    }

    fn unknown_kind(
        &mut self,
        rule: &'static Rule,
        part: &impl Shape,
        what: &str,
        kind: Id,
        known: &[&'static str],
    ) -> &mut RawFinding {
        let (message, below) = match kind.as_str() {
            "" => (format!("this {what} has no `kind`"), ""),
            kind => (format!("`{kind}` is not a kind of {what}"), "/kind"),
        };
        let help = format!("Use one of {}.", known.join(", "));
        self.report(rule, part, message)
            .below(below)
            .help(help)
            .suggest(kind.as_str(), known.iter().copied())
    }

    /// Reports, once, the required parameters of the action that `arguments` leaves out.
    fn required_arguments(&mut self, action_id: &Id, arguments: &Arguments) {
        let missing = missing_arguments(
            self.read.action(*action_id).map_or(&[], |action| action.parameters),
            arguments,
        );
        if !missing.is_empty() {
            self.report(
                &rule::MISSING_ACTION_ARGUMENT,
                action_id,
                format!("`{action_id}` requires {}", listed(&missing)),
            )
            .details(json!({"actionId": action_id, "missing": missing}));
        }
    }

    fn no_stray_arguments(&mut self, action_id: Id, arguments: &Arguments) {
        let Some(action) = self.read.action(action_id) else { return };
        for key in stray_arguments(action.parameters, arguments) {
            self.stray_argument(&rule::DANGLING_NODE_REF, action_id, action.parameters, key);
        }
    }
}

fn not_a(id: Id, found: Option<NodeKind>, wanted: &str) -> String {
    match found {
        Some(found) => format!("`{id}` is {}, not {wanted}", a_kind(found)),
        None => format!("there is no node `{id}`; expected {wanted}"),
    }
}
