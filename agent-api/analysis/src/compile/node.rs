//! One node as a compiled document holds it. Each is a salsa query, so compiling again after an
//! edit redoes only the nodes that changed.
//!
//! A compiled node is kept as text, since a JSON value takes several times the memory. Most nodes
//! are copied unchanged or only gain members, and share the graph's text.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::{
    Action, Confirmation, Def, Field, Metadata, Migration, Node, NodeKind, Parameter,
};
use axiom_schema::shape::{Encoder, JsonText, Part, Shape, Written};
use axiom_syntax::graph::StoredNode;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::routes;
use crate::db::{Db, Input, Inputs};
use crate::index::Key;

/// How a node is copied. No form has the node's authoring metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// With every key, known or not. An action also gets its guards as [`paired_guards`].
    Whole,
    /// An action as a [`Stub`].
    Stub,
    /// As `Whole`, for a client action that names an authorization policy in vain.
    WithoutAuthorizationPolicy,
    /// A state without its initial value.
    WithoutValue { keeps_derivation: bool },
    /// A route with its path taken apart.
    Route,
}

#[derive(Clone)]
pub(super) struct CompiledNode {
    pub source: Arc<StoredNode>,
    text: CompiledText,
}

#[derive(Clone, Default)]
struct CompiledText {
    /// `None` if it is the text of the source.
    replaced: Option<Arc<str>>,
    /// An object with the members that the node gains.
    added: Option<Arc<str>>,
}

impl CompiledNode {
    pub(super) fn new(inputs: &Inputs, source: &Arc<StoredNode>, form: Form) -> Self {
        let text = compiled_text(inputs, inputs.input(Key::Node(source.key())), form).clone();
        Self { source: source.clone(), text }
    }
}

impl Serialize for CompiledNode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let CompiledText { replaced, added } = &self.text;
        let text = replaced.as_deref().unwrap_or(self.source.member().value());
        JsonText { text, more: added.as_deref() }.serialize(serializer)
    }
}

#[salsa::tracked(returns(ref), no_eq)]
fn compiled_text(db: &dyn Db, node: Input, form: Form) -> CompiledText {
    #[cfg(test)]
    super::tests::count_compiled_node();
    let Some(source) = node.node(db) else { return CompiledText::default() };
    let Some(node) = trimmed(source, form) else {
        return source.with_written(|node| reshaped(&node, form));
    };
    let json = source.encoded(&node, &mut Encoder::default());
    let text = json.expect("a valid graph has no malformed part").to_string();
    let mut compiled = reshaped(&Written::new(&node, &text), form);
    compiled.replaced.get_or_insert_with(|| text.into());
    compiled
}

/// The node without the members that this form withholds, if it has any of them.
fn trimmed(source: &Node, form: Form) -> Option<Node> {
    let metadata = source.metadata.and_then(Metadata::without_authoring);
    let withholds = matches!(form, Form::WithoutValue { .. } | Form::WithoutAuthorizationPolicy);
    if metadata == source.metadata && !withholds {
        return None;
    }
    let mut node = Node { metadata, ..source.clone() };
    if let (Form::WithoutValue { keeps_derivation }, Def::State(state)) = (form, &mut node.def) {
        state.initial_value = None;
        if !keeps_derivation {
            state.derivation = None;
        }
    }
    if let (Form::WithoutAuthorizationPolicy, Def::Action(action)) = (form, &mut node.def) {
        action.authorization_policy = None;
    }
    Some(node)
}

/// How the compiled form differs from the node's own members, if it does.
fn reshaped(node: &Written<Node>, form: Form) -> CompiledText {
    let mut text = CompiledText::default();
    match (form, &node.typed().def) {
        (Form::Whole | Form::WithoutAuthorizationPolicy, Def::Action(action)) => {
            text.added = Some(paired_guards(node, action).into())
        }
        (Form::Stub, Def::Action(action)) => {
            let stub = serde_json::to_string(&Stub::of(node, action));
            text.replaced = Some(stub.expect("every part was parsed before it was stored").into());
        }
        (Form::Whole, Def::Migration(migration)) => {
            text.replaced = without_authoring_in_operations(node, migration);
        }
        (Form::Route, Def::Route(route)) => {
            text.replaced = Some(routes::compile(node, route).to_string().into());
        }
        _ => {}
    }
    text
}

/// `None` if no operation has any metadata.
fn without_authoring_in_operations(
    node: &Written<Node>,
    migration: &Migration,
) -> Option<Arc<str>> {
    let noted = migration.all_operations().filter(|op| op.metadata.is_some());
    let pointers = node.pointers(noted.map(Part::of));
    let mut json = (!pointers.is_empty()).then(|| node.to_value())?;
    for pointer in pointers.values() {
        Metadata::strip_authoring(json.pointer_mut(pointer)?);
    }
    Some(json.to_string().into())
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

fn is_blank<T: Shape>(member: &Option<Written<T>>) -> bool {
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

/// An object with the action's effective guards as two lists of equal length, which is how runtimes
/// read them. Their text is joined as it stands, since parsing it would be most of a compile's
/// work.
fn paired_guards<'a>(node: &Written<'a, Node>, action: &'a Action) -> String {
    const DEFAULT_MODE: &str = r#"{"code":"precondition-failed"}"#;
    let (mut conditions, mut modes) = (Vec::new(), Vec::new());
    if !action.guards.is_empty() {
        for guard in node.members().items(&action.guards) {
            let (members, guard) = (guard.members(), guard.typed());
            let condition = members.get(&guard.condition).expect("a valid guard has a condition");
            let mode = guard.failure_mode.as_ref().and_then(|mode| members.get(mode));
            conditions.push(condition.text());
            modes.push(mode.map_or(DEFAULT_MODE, |mode| mode.text()));
        }
    } else if !action.preconditions.is_empty() {
        let members = node.members();
        conditions.extend(members.items(&action.preconditions).iter().map(Written::text));
        modes.extend(members.items(&action.failure_modes).iter().map(Written::text));
        modes.resize(conditions.len(), DEFAULT_MODE);
    }
    format!(
        r#"{{"preconditions":[{}],"failureModes":[{}]}}"#,
        conditions.join(","),
        modes.join(",")
    )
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
