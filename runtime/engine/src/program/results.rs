//! Which events need the result of an effect. For any other, a service may answer with any body.

use axiom_schema::graph::Type;
use axiom_schema::shape::{Path, Shape};
use axiom_schema::{FieldId, Id, Mention, Role, reserved};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;

/// The field of an outcome event's payload that holds what the effect returned.
pub const EFFECT_RESULT_FIELD: &str = "field_effect_result";

impl Program {
    /// Whether anything can come to see the result in this outcome event's payload.
    pub fn reads_result(&self, event_id: Id) -> bool {
        self.result_readers
            .get_or_init(|| axiom_schema::with_stack(|| self.find_result_readers()))
            .contains(&event_id)
    }

    fn find_result_readers(&self) -> FxHashSet<Id> {
        let (ir, result) = (self.ir(), FieldId::new(EFFECT_RESULT_FIELD));
        let result_field =
            |declared: &Type| self.entity(declared.bare().entity()?)?.1.field(result);
        let outcomes: FxHashMap<_, _> = ir
            .events
            .iter()
            .filter_map(|event| Some((event.id, result_field(&event.payload_type)?)))
            .collect();
        // A trigger's own id names its payload, and parameters of its entity pass that on.
        let triggers = ir
            .triggers
            .iter()
            .filter(|it| it.event_id().is_some_and(|id| outcomes.contains_key(&id)));
        let parameters = ir.actions.values().flat_map(|action| action.parameters.iter());
        let parameters =
            parameters.filter(|it| it.value_type.as_ref().and_then(result_field).is_some());
        let mut payloads: FxHashSet<_> =
            triggers.map(|it| it.id).chain(parameters.map(|it| it.id)).collect();
        payloads.insert(Id::new(reserved::WORKFLOW_EVENT));
        let mut is_read = false;
        ir.for_each_mention(|mention| {
            is_read |= match mention.role {
                Role::Field => mention.id == result.into(),
                Role::Value => payloads.contains(&mention.id) && is_used_whole(&mention, &payloads),
                _ => false,
            }
        });
        let is_streamed =
            |id| self.policies().stream_policy.iter().any(|stream| stream.event_id == Some(id));
        let readers = outcomes
            .into_iter()
            .filter(|(id, field)| is_read || field.required || is_streamed(*id));
        readers.map(|(id, _)| id).collect()
    }
}

/// Whether a `ref` does more with a payload than to take a field of it, or give it to another of
/// the `payloads`.
fn is_used_whole(mention: &Mention, payloads: &FxHashSet<Id>) -> bool {
    match mention.path {
        Path::Key(Path::Key(_, "source"), _) => false,
        Path::Key(Path::Key(Path::Key(_, "arguments"), parameter), _) => {
            !payloads.contains(&Id::new(parameter))
        }
        _ => true,
    }
}
