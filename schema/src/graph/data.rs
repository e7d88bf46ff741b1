//! Entities, state, and the rules and named expressions over them.

use std::sync::Arc;

use serde_json::Value;

use super::{Call, Exposure, Expr, Facts, Kind, Parameter, Runs, Type, keywords, records, tagged};
use crate::shape::Opaque;
use crate::{FieldId, Id};

keywords! {
    /// The side that owns a state or runs an action.
    Authority { Client, Server }
}

keywords! {
    /// How grave a broken rule is. Only an `error` refuses a change.
    RuleSeverity { Error, Warning }
}

tagged! {
    /// Where a client keeps a state.
    pub enum Persistence {
        /// Until the page is closed.
        Memory,
        /// In the browser's local storage.
        LocalStorage {
            /// `<application id>:<state id>` if left out.
            key: Option<String>,
        },
        /// Declared, but without effect.
        Remote {
            #[shape(names = Node)]
            source_id: Id,
        },
    }
}

records! {
    /// One member of an entity's records.
    pub struct Field {
        /// Unique across the whole graph.
        #[shape(names = Declaration)]
        pub id: FieldId,
        /// A label.
        pub name: Option<String>,
        pub value_type: Type,
        /// Forbids a missing value and `null`.
        #[serde(default)]
        pub required: bool,
        /// No two rows of a stored collection share a value of it, other than `null`.
        #[serde(default)]
        pub unique: bool,
        /// Carried along, never applied.
        #[shape(verbatim, names = RecordKey)]
        pub default_value: Option<Box<Value>>,
        /// Free-form.
        pub metadata: Option<Opaque>,
    }

    /// A kind of record.
    pub struct Entity {
        pub fields: Vec<Field>,
        /// The field that tells one record from another.
        #[shape(names = Field)]
        pub identity_field_id: Option<FieldId>,
    }

    /// A named value, stored or derived.
    pub struct State {
        pub value_type: Type,
        /// The type's default if left out. A server stores it at its first start, so a later edit
        /// changes no data.
        #[shape(verbatim, names = RecordKey)]
        pub initial_value: Option<Value>,
        /// Makes the state computed and read-only.
        pub derivation: Option<Expr>,
        /// Work in progress: no rule checks it, and its records may lack required fields.
        #[serde(default)]
        pub draft: bool,
        /// State of the interface alone: no rule checks it, and it is never persisted.
        #[serde(default)]
        pub ephemeral: bool,
        /// `client` if left out.
        pub authority: Option<Authority>,
        /// Never sent to a client.
        #[serde(default)]
        pub server_only: bool,
        /// Makes a stored `serverOnly` collection the table of its entity, which needs an identity
        /// field. Clients read it through queries, and its read policy guards their writes.
        #[serde(default)]
        pub table: bool,
        pub persistence: Option<Persistence>,
    }

    /// A condition that every committed state must meet.
    pub struct Constraint {
        pub expression: Expr,
        /// Checks each record of this entity, which a `ref` to the entity then names.
        #[shape(names = Entity)]
        pub entity_id: Option<Id>,
        /// `error` if left out.
        pub severity: Option<RuleSeverity>,
        /// What a caller is told.
        pub message: Option<String>,
    }

    /// A condition on how a record may change.
    pub struct TransitionConstraint {
        /// It needs an identity field.
        #[shape(names = Entity)]
        pub entity_id: Id,
        /// The name of the record before the change.
        #[shape(names = Binder)]
        pub previous_scope_id: Id,
        /// The name of the record after the change; `null` if it was removed.
        #[shape(names = Binder)]
        pub proposed_scope_id: Id,
        pub expression: Expr,
        /// `error` if left out.
        pub severity: Option<RuleSeverity>,
        /// What a caller is told.
        pub message: Option<String>,
    }

    /// An expression with a name, for `expression-ref`. It sees its parameters and state.
    pub struct ExpressionDef {
        pub expression: Expr,
        /// Every use supplies all of them.
        #[serde(default)]
        pub parameters: Arc<[Parameter]>,
        /// Inferred from the body if left out.
        pub value_type: Option<Type>,
        pub description: Option<String>,
    }
}

impl Entity {
    pub fn field(&self, id: FieldId) -> Option<&Field> {
        self.fields.iter().find(|field| field.id == id)
    }

    /// Whether at most one row has a given value in this field.
    pub fn is_identified_by(&self, field: FieldId) -> bool {
        self.identity_field_id == Some(field) || self.field(field).is_some_and(|it| it.unique)
    }
}

impl State {
    pub fn is_server(&self) -> bool {
        self.authority == Some(Authority::Server)
    }

    /// Whether the server sends it to clients.
    pub fn is_observable(&self) -> bool {
        self.is_server() && !self.server_only
    }

    /// The entity whose table it says it is.
    pub fn table_entity(&self) -> Option<Id> {
        self.value_type.item().filter(|_| self.table)?.entity()
    }

    /// Whether rules check the records that it holds.
    pub fn is_canonical(&self) -> bool {
        self.derivation.is_none() && !self.draft && !self.ephemeral
    }
}

impl Kind for Entity {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::Anywhere,
            exposure: Exposure::Whole,
            is_passive: true,
        }
    }

    fn for_each_expression<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for State {
    fn facts(&self) -> Facts<'_> {
        let exposure = if self.server_only {
            Exposure::Nothing
        } else if self.is_server() {
            Exposure::WithoutValue
        } else {
            Exposure::Whole
        };
        Facts {
            parameters: &[],
            value_type: Some(&self.value_type),
            formula: self.derivation.as_ref(),
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: if self.is_server() { Runs::OnServer } else { Runs::OnClient },
            exposure,
            is_passive: true,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.derivation.iter().for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for Constraint {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::OnServerIfAny,
            exposure: Exposure::WholeUnlessSecret,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(&self.expression);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(&self.expression);
    }

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        self.entity_id == Some(id)
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for TransitionConstraint {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::OnServerIfAny,
            exposure: Exposure::WholeUnlessSecret,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(&self.expression);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(&self.expression);
    }

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        self.entity_id == id
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

impl Kind for ExpressionDef {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &self.parameters,
            value_type: self.value_type.as_ref(),
            formula: Some(&self.expression),
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::Anywhere,
            exposure: Exposure::WholeUnlessSecret,
            is_passive: true,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(&self.expression);
    }

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}
