//! The table of operations. The doc comments are the descriptions in the JSON Schema.

use axiom_schema::json::even_if_null;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::PolicyKey;
use axiom_syntax::whole::whole;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// JSON on its way into the document. It is not typed here, so that unknown keys and key order
/// survive, and so that its errors are reported by validation, with their places.
pub(super) type Object = Map<String, Value>;

/// A key of the document that `setGraphProperty` can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum GraphProperty {
    Name,
    Version,
    PrincipalEntityId,
    Metadata,
    SchemaVersion,
}

impl GraphProperty {
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Version => "version",
            Self::PrincipalEntityId => "principalEntityId",
            Self::Metadata => "metadata",
            Self::SchemaVersion => "schemaVersion",
        }
    }
}

/// The read policy of a new table.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewReadPolicy {
    /// The name of the row in `predicate`, and in the new queries.
    pub row_scope_id: Id,
    /// An expression over the row and `axiom_principal`: whether the caller may read and write it.
    pub predicate: Object,
}

/// One edit of a graph. An `id` that is left out of a new node or field is generated. Any
/// expression, location or type may be compact text: `{"$expr": TEXT}`, `{"$loc": TEXT}` or
/// `{"$type": TEXT}`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Operation {
    /// Adds a node of any kind. Returns its id.
    AddNode {
        /// The whole node, with its `kind`.
        node: Object,
        /// The file that gets it, by its path from the document's folder. A new
        /// `NAME.axiom-nodes.json` is made and included. By default the node goes beside those that
        /// it mentions most; a trigger or a route goes no earlier than the others that it competes
        /// with.
        file: Option<String>,
    },
    /// Adds an entity. Returns its id.
    AddEntity {
        /// Any of `id`, `name`, `fields` and `identityFieldId`.
        entity: Object,
    },
    /// Adds a state. Returns its id.
    AddState { state: Object },
    /// Adds an action. Returns its id.
    AddAction { action: Object },
    /// Adds a constraint. Returns its id.
    AddConstraint { constraint: Object },
    /// Adds a route. Returns its id.
    AddRoute { route: Object },
    /// Adds a view. Returns its id.
    AddView { view: Object },
    /// Adds a container, with no parent. Returns its id.
    AddContainer { container: Object },
    /// Adds a text node, with no parent. Returns its id.
    AddText { text: Object },
    /// Adds a repeat, with no parent. Returns its id.
    AddRepeat { repeat: Object },
    /// Adds a form, with no parent. Returns its id.
    AddForm { form: Object },
    /// Adds a conditional, with no parent. Returns its id.
    AddConditional { conditional: Object },
    /// Adds an input, with no parent. Returns its id.
    AddInput { input: Object },
    /// Adds a button, with no parent. Returns its id.
    AddButton { button: Object },
    /// Adds a field display, with no parent. Returns its id.
    AddFieldDisplay { display: Object },
    /// Replaces a node where it stands.
    UpdateNode {
        /// The whole new node. Its `id` says which one it replaces; its `kind` may differ.
        node: Object,
    },
    /// Sets one part of a node, or with no value deletes it.
    PatchNode {
        id: Id,
        /// A JSON pointer from the node, such as `/guards/0/condition`. A last step of `-` appends
        /// to a list.
        pointer: String,
        /// `null` is stored.
        #[serde(
            default,
            deserialize_with = "even_if_null",
            skip_serializing_if = "Option::is_none"
        )]
        value: Option<Value>,
        /// Refuses unless this is there now. `null` also matches nothing.
        #[serde(
            default,
            deserialize_with = "even_if_null",
            skip_serializing_if = "Option::is_none"
        )]
        expect: Option<Value>,
    },
    /// Changes a node's place in the document, which decides the order in which triggers fire.
    MoveNode {
        id: Id,
        /// The node that is to follow it, in whichever file that is. If left out, it goes last: in
        /// `file`, or without that in the whole application.
        before: Option<Id>,
        /// The file that gets it, as for `addNode`.
        file: Option<String>,
    },
    /// Removes a node and the stored edges that touch it. Without `cascade`, other nodes keep their
    /// mentions of it.
    RemoveNode {
        id: Id,
        /// Also removes what cannot exist without it, drops it from lists of children, and returns
        /// the removed ids. Mentions that need a decision refuse it, and are listed in
        /// `references`.
        cascade: Option<bool>,
    },
    /// Renames a node, field, parameter, scope, or a workflow's input, binding or step, wherever it
    /// is declared or mentioned. Refuses a taken or reserved id. Scenarios, scripts and the
    /// deployment follow, and with `migrate` so does stored data.
    ///
    /// Returns `{references, note?}`: how many mentions changed, and a warning if a default
    /// followed the old id.
    RenameId {
        from: Id,
        to: Id,
        /// A workflow, to rename only its own step.
        within: Option<Id>,
    },
    /// Gives a value of an enum field another spelling, in every type, literal and seed that the
    /// field's values reach. Scenarios follow, and with `migrate` so does stored data.
    ///
    /// Returns `{references, holderIds, note?}`.
    RenameEnumValue { field_id: FieldId, from: String, to: String },
    /// Appends a field to an entity. Returns the field's id.
    AddField {
        entity_id: Id,
        field: Object,
        /// The field's value in every record of the entity in a seed or a literal.
        #[serde(
            default,
            deserialize_with = "even_if_null",
            skip_serializing_if = "Option::is_none"
        )]
        seed_value: Option<Value>,
        /// An expression: the field's value in every `object` that builds such a record, and in
        /// every projection to it from another entity.
        constructor_value: Option<Object>,
        /// An expression over the row, `axiom_migration_old`: the field's value in stored rows and
        /// in scenarios. It also stands in for `seedValue` and `constructorValue`.
        populate: Option<Object>,
    },
    /// Changes the type of a field, or whether it is required.
    ChangeField {
        field_id: FieldId,
        value_type: Option<Object>,
        /// Without `valueType`, `true` also takes an outer `optional` off the type.
        required: Option<bool>,
        /// An expression over the row, `axiom_migration_old`: the field's value in stored rows,
        /// seeds and scenarios. Unless it reads this field, values that fit stay, and it only takes
        /// the place of null: there, and wherever an action may write null.
        populate: Option<Object>,
    },
    /// Gives a stored state a new value, and perhaps a new type.
    ChangeState {
        state_id: Id,
        value_type: Option<Object>,
        /// An expression over the old value, `axiom_migration_old`. The seed and scenarios follow.
        populate: Object,
    },
    /// Puts a step into the migration that `migrate` adds, at this place among the implied ones. An
    /// implied step whose work it does is left out. A transform also changes the seeds, and gives
    /// constructors the fields that they lack.
    AddMigrationStep {
        /// A `MigrationOperation`. Its `id` may be left out.
        operation: Object,
    },
    /// Appends a parameter to an action, a query, a named expression or an integration operation,
    /// or an input to a workflow. Returns the parameter's id.
    AddParameter {
        /// The node that gets it, of any of those kinds.
        action_id: Id,
        parameter: Object,
        /// An expression, which every caller then passes.
        argument: Option<Object>,
    },
    /// Turns a collection that the server stores into its entity's table, with a read policy and
    /// with a query for each repeat that lists it. Stored rows stay. Mentions that need a decision
    /// refuse it, and are listed in `references`.
    ///
    /// Returns `{readPolicyId, queryIds, screens?, note?}`. Each of `screens` is a repeat that
    /// lists a new client state instead, which is empty until the client fills it from the query.
    MakeTable { state_id: Id, read_policy: NewReadPolicy },
    /// Removes a field from its entity, and the entity's `identityFieldId` if that names it.
    RemoveField {
        field_id: FieldId,
        /// Also drops it from seeds, constructors and projections, removes each `set` of it and the
        /// nodes that only show or edit it, and returns the ids of those nodes. Mentions that need
        /// a decision refuse it, and are listed in `references`.
        cascade: Option<bool>,
    },
    /// Gives a field a value in each record of the entity that a `set` or `insert` builds without
    /// it, inside `for-each` too. Returns the ids of the changed actions.
    AddFieldToConstructors {
        entity_id: Id,
        field_id: FieldId,
        /// An expression.
        value: Object,
    },
    /// Inserts a child into a view, container, form or dialog.
    AppendChild {
        parent_id: Id,
        child_id: Id,
        /// The index among the children; negative counts from the end. Last if left out.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        position: Option<i64>,
    },
    /// Adds an input that edits a location, as a child of a node. Returns the input's id.
    BindField {
        parent_id: Id,
        location: Object,
        label: Option<String>,
        input_hint: Option<String>,
        id: Option<Id>,
        /// As for `appendChild`.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        position: Option<i64>,
    },
    /// Adds a display of one field of a record, as a child of a node. Returns the display's id.
    DisplayField {
        parent_id: Id,
        /// An expression that gives the record.
        source: Object,
        field_id: FieldId,
        label: Option<String>,
        id: Option<Id>,
        /// As for `appendChild`.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        position: Option<i64>,
    },
    /// Stores an edge, unless one with the same ends and kind is stored. Returns the edge's id.
    AddEdge {
        from: Id,
        to: Id,
        /// A kind of edge, such as `depends-on`.
        kind: String,
    },
    /// Removes a stored edge. Any other id changes nothing.
    RemoveEdge { id: Id },
    /// Replaces a UI node's presentation, or with none removes it.
    SetPresentation { node_id: Id, presentation: Option<Object> },
    /// Replaces some top-level keys of a UI node's presentation.
    MergePresentation {
        node_id: Id,
        /// A key whose value is `null` is removed.
        patch: Object,
    },
    /// Sets a UI node's `uxRole`, or with none clears it.
    SetUxRole { node_id: Id, ux_role: Option<String> },
    /// Sets a UI node's `density`, or with none clears it.
    SetDensity { node_id: Id, density: Option<String> },
    /// Sets a UI node's `format`, or with none clears it.
    SetValueFormat { node_id: Id, format: Option<Object> },
    /// Sets how a UI node differs on one class of device, or with no override clears that.
    SetResponsiveBehavior {
        node_id: Id,
        /// `compact`, `regular` or `wide`.
        device: String,
        r#override: Option<Object>,
    },
    /// Replaces the declared theme, or with none removes it.
    SetTheme { theme: Option<Object> },
    /// Merges into the declared theme: objects key by key, and anything else replaces.
    MergeTheme { patch: Object },
    /// Sets a top-level key of the document, or with no value removes it.
    SetGraphProperty { key: GraphProperty, value: Option<Value> },
    /// Adds a declaration to the policies, or replaces the one with the same `operationId` or
    /// `path`.
    SetPolicy {
        key: PolicyKey,
        /// The whole declaration, as `axiom schema policies` describes it.
        value: Object,
    },
    /// Removes a declaration from the policies.
    RemovePolicy {
        key: PolicyKey,
        /// Its `operationId` or `path`. Left out for `serverTelemetry`.
        target: Option<Id>,
    },
}

impl Operation {
    /// The JSON that it puts into the document.
    pub(super) fn written_values(&self) -> Vec<&Value> {
        use Operation::*;
        let (objects, value) = match self {
            AddNode { node: object, .. }
            | AddEntity { entity: object }
            | AddState { state: object }
            | AddAction { action: object }
            | AddConstraint { constraint: object }
            | AddRoute { route: object }
            | AddView { view: object }
            | AddContainer { container: object }
            | AddText { text: object }
            | AddRepeat { repeat: object }
            | AddForm { form: object }
            | AddConditional { conditional: object }
            | AddInput { input: object }
            | AddButton { button: object }
            | AddFieldDisplay { display: object }
            | UpdateNode { node: object }
            | AddFieldToConstructors { value: object, .. }
            | BindField { location: object, .. }
            | DisplayField { source: object, .. }
            | MergePresentation { patch: object, .. }
            | MergeTheme { patch: object }
            | MakeTable { read_policy: NewReadPolicy { predicate: object, .. }, .. }
            | AddMigrationStep { operation: object }
            | ChangeState { populate: object, .. }
            | SetPolicy { value: object, .. } => ([Some(object), None], None),
            SetPresentation { presentation: object, .. }
            | SetValueFormat { format: object, .. }
            | SetResponsiveBehavior { r#override: object, .. }
            | ChangeField { populate: object, .. }
            | SetTheme { theme: object } => ([object.as_ref(), None], None),
            PatchNode { value, .. } | SetGraphProperty { value, .. } => {
                ([None, None], value.as_ref())
            }
            AddField { field, seed_value, constructor_value, populate, .. } => {
                let objects = [Some(field), constructor_value.as_ref(), populate.as_ref()];
                return objects
                    .into_iter()
                    .flatten()
                    .flat_map(Map::values)
                    .chain(seed_value)
                    .collect();
            }
            AddParameter { parameter, argument, .. } => {
                ([Some(parameter), argument.as_ref()], None)
            }
            MoveNode { .. }
            | RemoveNode { .. }
            | RenameId { .. }
            | RenameEnumValue { .. }
            | RemoveField { .. }
            | AppendChild { .. }
            | AddEdge { .. }
            | RemoveEdge { .. }
            | SetUxRole { .. }
            | SetDensity { .. }
            | RemovePolicy { .. } => ([None, None], None),
        };
        objects.into_iter().flatten().flat_map(Map::values).chain(value).collect()
    }
}
