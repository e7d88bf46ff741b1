//! One node as a compiled document holds it. Each is a salsa query, so compiling again after an
//! edit redoes only the nodes that changed.
//!
//! A compiled node is kept as text, since a JSON value takes several times the memory. Most nodes
//! are copied unchanged, and share the graph's text.

use std::borrow::Cow;
use std::sync::Arc;

use axiom_schema::graph::{
    Action, Confirmation, Def, Expr, FailureMode, Field, Metadata, Node, NodeKind, Parameter,
};
use axiom_schema::shape::{Encoder, JsonText, Written};
use axiom_schema::{Id, json};
use axiom_syntax::graph::StoredNode;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::routes;
use crate::db::{Db, Input, Inputs};
use crate::index::Key;

/// How a node is copied. No form has the node's authoring metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// With every key, known or not. An action also gets its guards as [`PairedGuards`].
    Whole,
    /// An action as a [`Stub`].
    Stub,
    /// A state without its initial value.
    WithoutValue { keeps_derivation: bool },
    /// A route with its path taken apart.
    Route,
}

#[derive(Clone)]
pub(super) struct CompiledNode {
    pub source: Arc<StoredNode>,
    /// `None` if it is the text of the source.
    text: Option<Arc<str>>,
}

impl CompiledNode {
    pub(super) fn new(inputs: &Inputs, source: &Arc<StoredNode>, form: Form) -> Self {
        let text = compiled_text(inputs, inputs.input(Key::Node(source.key())), form).clone();
        Self { source: source.clone(), text }
    }
}

impl Serialize for CompiledNode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        JsonText(self.text.as_deref().unwrap_or(self.source.member().value())).serialize(serializer)
    }
}

/// `None` if the node's own text will do.
#[salsa::tracked(returns(ref), no_eq)]
fn compiled_text(db: &dyn Db, node: Input, form: Form) -> Option<Arc<str>> {
    #[cfg(test)]
    super::tests::count_compiled_node();
    let source = node.node(db)?;
    let text = match trimmed(source, form) {
        None => source.with_written(|node| reshaped(&node, form))?,
        Some(node) => {
            let json = source.encoded(&node, &mut Encoder::default());
            let text = json.expect("a valid graph has no malformed part").to_string();
            reshaped(&Written::new(&node, &text), form).unwrap_or(text)
        }
    };
    Some(text.into())
}

/// The node without the members that this form withholds, if it has any of them.
fn trimmed(source: &Node, form: Form) -> Option<Node> {
    let metadata = source.metadata.and_then(Metadata::without_authoring);
    if metadata == source.metadata && !matches!(form, Form::WithoutValue { .. }) {
        return None;
    }
    let mut node = Node { metadata, ..source.clone() };
    if let (Form::WithoutValue { keeps_derivation }, Def::State(state)) = (form, &mut node.def) {
        state.initial_value = None;
        if !keeps_derivation {
            state.derivation = None;
        }
    }
    Some(node)
}

/// The text of a node whose compiled form has other members than the node itself.
fn reshaped(node: &Written<Node>, form: Form) -> Option<String> {
    match (form, &node.typed().def) {
        (Form::Stub, Def::Action(action)) => Some(to_text(&Stub::of(node, action))),
        (Form::Whole, Def::Action(action)) => {
            Some(with_members(node.text(), &to_text(&PairedGuards::of(node, action))))
        }
        (Form::Route, Def::Route(route)) => Some(routes::compile(node, route).to_string()),
        _ => None,
    }
}

fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every part was parsed before it was stored")
}

/// The object with the members of `more`. One that it already has is replaced where it stands.
fn with_members(object: &str, more: &str) -> String {
    let members_of = |text| json::members(text).expect("both are objects");
    let members: IndexMap<Cow<str>, &str, FxBuildHasher> =
        members_of(object).into_iter().chain(members_of(more)).collect();
    let mut text = String::with_capacity(object.len() + more.len());
    for (key, value) in members {
        text.push(if text.is_empty() { '{' } else { ',' });
        text.extend([&to_text(&key), ":", value]);
    }
    text + "}"
}

/// What a client needs to offer a server action. It lists what may be sent, so a member that
/// actions gain stays on the server until it is added here.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stub<'a> {
    #[serde(skip_serializing_if = "is_blank")]
    id: Option<Written<'a, Id>>,
    kind: NodeKind,
    #[serde(skip_serializing_if = "is_blank")]
    name: Option<Written<'a, String>>,
    #[serde(skip_serializing_if = "is_blank")]
    parameters: Option<Written<'a, Arc<[Parameter]>>>,
    #[serde(skip_serializing_if = "is_blank")]
    destructive: Option<Written<'a, bool>>,
    #[serde(skip_serializing_if = "is_blank")]
    requires_confirmation: Option<Written<'a, bool>>,
    #[serde(skip_serializing_if = "is_blank")]
    confirmation_message: Option<Written<'a, String>>,
    #[serde(skip_serializing_if = "is_blank")]
    confirmation: Option<Written<'a, Box<Confirmation>>>,
    #[serde(skip_serializing_if = "is_blank")]
    metadata: Option<Written<'a, Metadata>>,
    operations: [(); 0],
}

fn is_blank<T: axiom_schema::shape::Shape>(member: &Option<Written<T>>) -> bool {
    member.as_ref().is_none_or(|member| member.text() == r#""""#)
}

impl<'a> Stub<'a> {
    fn of(node: &Written<'a, Node>, action: &'a Action) -> Self {
        let (members, node) = (node.members(), node.typed());
        Self {
            id: members.get(&node.id),
            kind: node.kind(),
            name: node.name.as_ref().and_then(|name| members.get(name)),
            parameters: members.get(&action.parameters),
            destructive: members.get(&action.destructive),
            requires_confirmation: members.get(&action.requires_confirmation),
            confirmation_message: action
                .confirmation_message
                .as_ref()
                .and_then(|text| members.get(text)),
            confirmation: action.confirmation.as_ref().and_then(|wording| members.get(wording)),
            metadata: node.metadata.as_ref().and_then(|metadata| members.get(metadata)),
            operations: [],
        }
    }
}

/// An action's effective guards as two lists of equal length, which is how runtimes read them.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct PairedGuards<'a> {
    preconditions: Vec<Written<'a, Expr>>,
    failure_modes: Vec<PairedFailureMode<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum PairedFailureMode<'a> {
    Declared(Written<'a, FailureMode>),
    Default { code: &'static str },
}

impl<'a> PairedGuards<'a> {
    fn of(node: &Written<'a, Node>, action: &'a Action) -> Self {
        let mut paired = Self::default();
        if action.conditions().next().is_none() {
            return paired;
        }
        let members = node.members();
        if action.guards.is_empty() {
            let mut modes = members.items(&action.failure_modes).into_iter();
            for condition in members.items(&action.preconditions) {
                paired.push(condition, modes.next());
            }
        }
        for guard in members.items(&action.guards) {
            let (members, guard) = (guard.members(), guard.typed());
            let condition = members.get(&guard.condition).expect("a valid guard has a condition");
            paired.push(condition, guard.failure_mode.as_ref().and_then(|mode| members.get(mode)));
        }
        paired
    }

    fn push(&mut self, condition: Written<'a, Expr>, mode: Option<Written<'a, FailureMode>>) {
        self.preconditions.push(condition);
        self.failure_modes.push(match mode {
            Some(mode) => PairedFailureMode::Declared(mode),
            None => PairedFailureMode::Default { code: "precondition-failed" },
        });
    }
}

/// Writes each node under its id.
pub(super) fn by_id<S: Serializer>(
    nodes: &[CompiledNode],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(nodes.iter().map(|node| (node.source.key(), node)))
}

/// Writes each field of these entities under its id.
pub(super) fn fields_by_id<S: Serializer>(
    entities: &[CompiledNode],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct IndexedField<'a> {
        entity_id: Id,
        field: Written<'a, Field>,
    }

    let mut map = serializer.serialize_map(None)?;
    for CompiledNode { source, .. } in entities {
        source.with_written(|node| {
            let Some(entity) = node.typed().as_entity() else { return Ok(()) };
            for field in node.members().items(&entity.fields) {
                let id = field.id;
                map.serialize_entry(&id, &IndexedField { entity_id: source.key(), field })?;
            }
            Ok(())
        })?;
    }
    map.end()
}
