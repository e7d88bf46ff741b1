//! Which events need the result of an effect. For any other, a service may answer with any body.

use axiom_schema::graph::Type;
use axiom_schema::ir::EventNode;
use axiom_schema::shape::{Path, Shape};
use axiom_schema::{FieldId, Id, Mention, Role};
use rustc_hash::FxHashSet;

use crate::Program;

pub(super) const RESULT: &str = "field_effect_result";

pub(super) fn readers(program: &Program) -> FxHashSet<Id> {
    program.ir().events.iter().filter(|event| reads_result(program, event)).map(|event| event.id).collect()
}

fn reads_result(program: &Program, event: &EventNode) -> bool {
    let Some((_, entity)) = event.payload_type.bare().entity().and_then(|id| program.entity(id)) else { return false };
    let Some(field) = entity.field(FieldId::new(RESULT)) else { return false };
    if field.required || program.policies().stream_policy.iter().any(|stream| stream.event_id == Some(event.id)) {
        return true;
    }
    // A trigger's own id names its payload, and parameters of its entity pass that on.
    let ir = program.ir();
    let triggers = ir.triggers.iter().filter(|trigger| trigger.event_id() == Some(event.id));
    let is_payload = |declared: &Type| declared.bare().entity() == Some(entity.id);
    let parameters = ir.actions.values().flat_map(|action| action.parameters.iter());
    let parameters = parameters.filter(|parameter| parameter.value_type.as_ref().is_some_and(is_payload));
    let names: FxHashSet<_> = triggers.map(|trigger| trigger.id).chain(parameters.map(|it| it.id)).collect();
    let mut is_read = false;
    ir.for_each_mention(|mention| {
        is_read |= match mention.role {
            Role::Field => mention.id.as_str() == RESULT,
            Role::Value => names.contains(&mention.id) && is_used_whole(&mention, &names),
            _ => false,
        }
    });
    is_read
}

/// Whether a `ref` does more with a payload than to take a field of it, or give it to another of its `names`.
fn is_used_whole(mention: &Mention, names: &FxHashSet<Id>) -> bool {
    match mention.path {
        Path::Key(Path::Key(_, "source"), _) => false,
        Path::Key(Path::Key(Path::Key(_, "arguments"), parameter), _) => !names.contains(&Id::new(parameter)),
        _ => true,
    }
}
