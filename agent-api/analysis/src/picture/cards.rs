//! What is written on a card.

use axiom_schema::Id;
use axiom_schema::graph::{Def, Entity, State, Type, When};
use axiom_syntax::graph::StoredNode;

use super::relations::{End, carried_type};
use super::{Card, Sort, View, name_or_id};
use crate::index::Index;

pub(super) fn name_of(index: &Index, id: Id) -> &str {
    index.node(id).map_or(id.as_str(), |node| name_or_id(&node.name, id))
}

/// `is_reached` says whether any arrow of the whole view ends at it.
pub(super) fn card(index: &Index, view: View, end: End, is_reached: bool) -> Card {
    let node = end.id().and_then(|id| index.node(id));
    let (sort, mut caption) =
        node.map_or((Sort::Outside, "caller".to_owned()), |node| described(index, view, node));
    if view == View::Flow && sort == Sort::Event && !is_reached {
        caption += " from the host";
    }
    if let Some(carried) = node.and_then(|node| carried_type(node)).filter(|_| view == View::Data) {
        caption = format!("{caption} · {}", type_name(index, carried));
    }
    let title = match end {
        End::Node(id) => name_of(index, id),
        End::AnyClient => "Any client",
        End::AuthorizedClient => "Authorized client",
        End::Interface => "User interface",
    };
    let fields = node
        .and_then(|node| node.as_entity().filter(|_| view == View::Data))
        .map(|entity| fields(index, entity))
        .unwrap_or_default();
    Card {
        id: end.id(),
        sort,
        title: title.to_owned(),
        caption,
        fields,
        is_focus: false,
        hidden_arrows: 0,
    }
}

fn described(index: &Index, view: View, node: &StoredNode) -> (Sort, String) {
    let outside = |caption| (Sort::Outside, caption);
    match &node.def {
        Def::Entity(_) if view == View::Flow => (Sort::Table, "hidden table".to_owned()),
        Def::Entity(_) if index.graph().header().principal_entity_id == Some(node.key()) => {
            (Sort::Entity, "entity of the caller".to_owned())
        }
        Def::Entity(_) => (Sort::Entity, "entity".to_owned()),
        Def::State(state) if state.table => (Sort::Table, "table".to_owned()),
        Def::State(state) => (Sort::State, format!("{} state", state_word(state))),
        Def::Action(_) if index.flow(node.key()).is_server_action => {
            (Sort::Action, "server action".to_owned())
        }
        Def::Action(_) => (Sort::Action, "client action".to_owned()),
        Def::Query(query) if query.is_aggregate() => (Sort::Query, "query · totals".to_owned()),
        Def::Query(_) => (Sort::Query, "query".to_owned()),
        Def::ReadPolicy(_) => (Sort::AccessRule, "read policy".to_owned()),
        Def::AuthorizationPolicy(_) => (Sort::AccessRule, "authorization policy".to_owned()),
        Def::Workflow(workflow) => match workflow.steps.len() {
            1 => (Sort::Workflow, "workflow · 1 step".to_owned()),
            count => (Sort::Workflow, format!("workflow · {count} steps")),
        },
        Def::Event(_) => (Sort::Event, "event".to_owned()),
        Def::Subscription(feed) => {
            outside(format!("feed · {}", name_of(index, feed.integration_id)))
        }
        Def::IntegrationOperation(call) => {
            outside(format!("{} · {}", call.mode, name_of(index, call.integration_id)))
        }
        Def::Storage(_) => outside("blob store".to_owned()),
        Def::Trigger(trigger) => outside(match trigger.when {
            When::Interval { every_ms, .. } => format!("trigger · every {}", duration(every_ms)),
            When::Delay { after_ms } => format!("trigger · after {}", duration(after_ms)),
            When::Lifecycle { event, .. } => format!("trigger · {event}"),
            When::Schedule { ref cron, ref time_zone } => {
                format!("trigger · {cron} {}", time_zone.as_deref().unwrap_or("UTC"))
            }
            When::Event { .. } | When::Unknown(_) => "trigger".to_owned(),
        }),
        Def::Constraint(_)
        | Def::TransitionConstraint(_)
        | Def::Route(_)
        | Def::Expression(_)
        | Def::Integration
        | Def::Relationship(_)
        | Def::Ui(_)
        | Def::Migration(_)
        | Def::Unknown(_) => outside(node.kind().to_string()),
    }
}

fn state_word(state: &State) -> &'static str {
    let words = [
        (state.server_only, "server-only"),
        (state.derivation.is_some(), "derived"),
        (state.is_server(), "server"),
        (state.draft, "draft"),
        (state.ephemeral, "ephemeral"),
    ];
    words.into_iter().find(|(applies, _)| *applies).map_or("client", |(_, word)| word)
}

/// In the largest unit that divides it.
pub(super) fn duration(ms: f64) -> String {
    let units = [(86_400_000.0, "d"), (3_600_000.0, "h"), (60_000.0, "min"), (1000.0, "s")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| ms >= *size && ms % size == 0.0).unwrap_or((1.0, "ms"));
    format!("{} {unit}", ms / size)
}

fn fields(index: &Index, entity: &Entity) -> Vec<(String, String)> {
    let rows = entity.fields.iter().map(|field| {
        let mark = match field.unique {
            _ if entity.identity_field_id == Some(field.id) => " (identity)",
            true => " (unique)",
            false => "",
        };
        (name_or_id(&field.name, field.id.0).to_owned(), type_name(index, &field.value_type) + mark)
    });
    rows.collect()
}

/// As a type displays itself, but with entities called what their cards call them.
pub(super) fn type_name(index: &Index, value_type: &Type) -> String {
    match value_type {
        Type::Entity { entity_id } => name_of(index, *entity_id).to_owned(),
        Type::Collection { item_type } => type_name(index, item_type) + "[]",
        Type::Optional { value_type } => type_name(index, value_type) + "?",
        Type::Group { key_type, item_type } => {
            format!("group({}, {})", type_name(index, key_type), type_name(index, item_type))
        }

        _ => value_type.to_string(),
    }
}
