//! What an id in the policies should name. No check takes notes on them, as one does on a node, so
//! this goes by the keys of the declaration around the id.

use axiom_schema::graph::Type;
use axiom_schema::shape::{self, Shape};
use axiom_schema::transport::Policies;
use axiom_schema::{Id, Role, reserved};
use axiom_syntax::tree::{CURSOR, Step, Syntax, Tree};

use crate::Application;
use crate::candidates::Slot;

/// The node that the declaration around `trail` names under `key`.
fn named(tree: &Tree, trail: &[Step], key: &str) -> Option<Id> {
    Id::existing(&tree.string_at(trail.get(1)?.value, key)?)
}

/// The node whose parameters that declaration speaks of.
pub(crate) fn parameters_owner(tree: &Tree, trail: &[Step]) -> Option<Id> {
    named(tree, trail, "operationId").or_else(|| named(tree, trail, "actionId"))
}

impl Application {
    /// What the cursor stands for, if that is an id. `trail` leads to it in the policies' `tree`.
    pub(crate) fn slot_in_policies(&self, tree: &Tree, trail: &[Step]) -> Option<Slot> {
        let mut role = None;
        shape::decode_value::<Policies>(&tree.to_value(&tree.root)).0.for_each_mention(|mention| {
            if mention.id.as_str() == CURSOR {
                role.get_or_insert(mention.role);
            }
        });
        Some(match role? {
            Role::Parameter => Slot::ParameterOf(parameters_owner(tree, trail)?),
            Role::Field | Role::RecordKey => Slot::Field(self.field_holder(tree, trail)),
            Role::Value => Slot::AccessRule,
            role => Slot::of(role)?,
        })
    }

    /// The type of record whose field is wanted at the end of `trail`.
    fn field_holder(&self, tree: &Tree, trail: &[Step]) -> Option<Type> {
        let node = |key| self.index().node(named(tree, trail, key)?);
        let member = |list: &Type| Some(list.item().unwrap_or(list).clone());
        let around = trail.last()?.container;
        let is_principal = |it: &Syntax| {
            tree.string_at(it, "targetId").is_some_and(|id| id == reserved::PRINCIPAL)
        };
        let principal =
            || Some(Type::Entity { entity_id: self.graph().header().principal_entity_id? });
        match &*tree.key(trail.get(2)?)? {
            "tenantFieldId" => principal(),
            "idField" => Some(node("eventId")?.as_event()?.payload_type.clone()),
            "fields" => member(&node("operationId")?.as_integration_operation()?.result_type),
            "values" if tree.string_at(around, "kind").is_some_and(|kind| kind == "principal") => {
                principal()
            }
            "values" => {
                let (operation, input) = (node("operationId")?, named(tree, trail, "inputField")?);
                member(
                    operation.parameters().iter().find(|it| it.id == input)?.value_type.as_ref()?,
                )
            }
            _ => principal().filter(|_| around.steps().any(|step| is_principal(step.value))),
        }
    }
}
