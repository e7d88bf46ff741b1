//! Validation: the findings that Axiom 0.9 gives, one node at a time.
//!
//! Every rule, even one about the whole graph, is asked from the side of one node and reads the
//! rest through a [`Reader`]. That is what lets an edit recheck only the nodes that it can affect.

mod authority;
mod document;
mod expression;
mod infer;
mod location;
mod notes;
mod operation;
mod policy;
mod seed;
mod semantic;
mod types;
mod ui;

use axiom_schema::graph::{Arguments, Def, Expr, Location, Node, NodeKind, Parameter, Type};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, json};
use serde_json::json;

pub(crate) use document::document;
pub(crate) use infer::{Inference, Local, Precision};
pub(crate) use notes::Notes;
pub(crate) use policy::{policy, policy_file};

use crate::db::Reader;
use crate::graph::{StoredNode, a_kind};
use crate::rule::{self, Flaw, Flaws, Rule, Wanted};
use crate::{lint, presentation};

/// All findings about one node.
pub(crate) fn node(read: &Reader, stored: &StoredNode) -> Vec<Flaw> {
    let node: &Node = stored;
    let mut cx = Check::new(read, stored);
    cx.flaws.report_shape(node, stored.problems());
    // The placeholders in a malformed node would only raise false findings.
    if !stored.is_malformed() && cx.has_its_own_id() {
        cx.definition_or_ui();
        cx.authority();
        presentation::check_node(&mut cx);
        lint::node(&mut cx);
    }
    let mut flaws =
        cx.flaws.locate(node, || format!("/nodes{}", json::pointer_step(stored.key().as_str())));
    lint::drop_repeats(&mut flaws);
    flaws.iter_mut().for_each(|flaw| _ = flaw.finding.node_id.get_or_insert(stored.key()));
    flaws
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
    pub flaws: Flaws,
    types: Inference<'a>,
    notes: Option<Notes>,
}

impl<'a> Check<'a> {
    fn new(read: &'a Reader<'a>, stored: &'a StoredNode) -> Self {
        let (locals, flaws, notes) = Default::default();
        let text = stored.member().value();
        Self {
            read,
            stored,
            node: stored,
            text,
            id: stored.key(),
            locals,
            flaws,
            types: Inference::new(read),
            notes,
        }
    }

    fn definition_or_ui(&mut self) {
        match &self.node.def {
            Def::Ui(ui) => self.ui(ui),
            _ => self.semantic_node(),
        }
    }

    /// `part` must be a reference into the node, not to a copy: its address gives the pointer.
    pub(crate) fn report(
        &mut self,
        rule: &'static Rule,
        part: &impl Shape,
        message: impl Into<String>,
    ) -> &mut Flaw {
        self.flaws.report(rule, part, message)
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
    fn wrong_kind(&mut self, id: &Id, kind: NodeKind, rule: &'static Rule) -> Option<&mut Flaw> {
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
    ) -> &mut Flaw {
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

    pub(crate) fn stray_argument(
        &mut self,
        rule: &'static Rule,
        owner: Id,
        parameters: &[Parameter],
        key: &Id,
    ) -> &mut Flaw {
        let known: Vec<_> = parameters.iter().map(|parameter| parameter.id).collect();
        let help = if known.is_empty() {
            "Remove it.".into()
        } else {
            format!("Remove it, or use {}.", listed(&known))
        };
        let flaw = self.report(rule, key, format!("`{owner}` has no parameter `{key}`"));
        flaw.help(help).suggest(key.as_str(), known.iter().map(|id| id.as_str()))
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
pub(crate) fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ")
}

fn not_a(id: Id, found: Option<NodeKind>, wanted: &str) -> String {
    match found {
        Some(found) => format!("`{id}` is {}, not {wanted}", a_kind(found)),
        None => format!("there is no node `{id}`; expected {wanted}"),
    }
}
