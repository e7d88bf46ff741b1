//! Whether a query can be kept up as rows change, and what wakes it.

use axiom_schema::graph::{Kind, LiveCapability, Query};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::a_kind;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use crate::error::QueryError;
use crate::index::List;
use crate::walk::{Ids, reads_caller};

/// Whether a query can be kept up as rows change, and what its stream then promises.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct LiveAnalysis {
    query_id: Id,
    capability: Capability,
    /// Whether its changes give the positions of rows.
    ordered: bool,
    aggregate: bool,
    /// The field that keys its changes; null unless it is `live-capable`.
    identity_field_id: Option<FieldId>,
    dependencies: LiveDependencies,
    /// What must be the same for a cursor to resume its stream.
    cursor_binding: [&'static str; 5],
    delivery: LiveDelivery,
    /// Why it is not `live-capable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct Capability {
    capability: LiveCapability,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct LiveDependencies {
    /// Its source, and the ends of the relationships that it uses or that start there.
    entity_ids: Vec<Id>,
    /// Always empty, since a query can read no state.
    state_ids: Vec<Id>,
    /// The states that it or its read policy names all the same.
    unsupported_state_refs: Vec<Id>,
    /// Whether it or its read policy reads the caller. Axiom 1.0 wakes such a query on every
    /// commit; this authority only when its result can change.
    broad: bool,
    read_policy_id: Option<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct LiveDelivery {
    guarantee: &'static str,
    update_identity: &'static str,
    ordering: &'static str,
    revisions_may_be_coalesced: bool,
    cursor_acknowledgement: &'static str,
}

const LIVE_DELIVERY: LiveDelivery = LiveDelivery {
    guarantee: "at-least-once-logical",
    update_identity: "subscriptionId + toRevision",
    ordering: "per-subscription-monotonic-by-revision",
    revisions_may_be_coalesced: true,
    cursor_acknowledgement: "server-sent-no-ack",
};

const CURSOR_BINDING: [&str; 5] = [
    "the query",
    "its arguments",
    "the caller's whole record",
    "the predicate of the read policy",
    "the Server IR",
];

fn sorted(ids: Ids) -> Vec<Id> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_unstable();
    ids
}

impl QueryContext<'_> {
    pub(super) fn analyze_live_query(&self, id: Id) -> Result<LiveAnalysis, QueryError> {
        let query = self.query(id).ok_or_else(|| {
            QueryError::Query(match self.edges.kind(id) {
                Some(kind) => format!("`{id}` is {}, not a query", a_kind(kind)),
                None => format!("there is no query `{id}`; listQueries gives them all"),
            })
        })?;
        let capability = self.live_capability(query);
        let identity = self.identity_of(query.source);
        let reason = match capability {
            LiveCapability::LiveCapable => None,
            LiveCapability::NotLiveCapable => {
                Some("a clause reads a state, `now` or `uuid`, which can change while no row does")
            }
            _ if identity.is_none() => Some("its source has no identity field to key changes by"),
            _ => Some("it gives totals, which have no identity to key changes by"),
        };
        Ok(LiveAnalysis {
            query_id: id,
            capability: Capability { capability, reason },
            ordered: !query.sort.is_empty(),
            aggregate: query.is_aggregate(),
            identity_field_id: identity.filter(|_| reason.is_none()),
            dependencies: self.live_dependencies(query),
            cursor_binding: CURSOR_BINDING,
            delivery: LIVE_DELIVERY,
            reason,
        })
    }

    fn live_dependencies(&self, query: &Query) -> LiveDependencies {
        let link = |id| self.read.relationship(id);
        let used = query.relationships.iter().filter_map(|used| link(used.relationship_id));
        let starting = (self.index.list(List::UsingRowsOf(query.source)).filter_map(link))
            .filter(|link| link.from.entity_id == query.source);
        let mut entities = Ids::from_iter([query.source]);
        entities.extend(used.chain(starting).flat_map(|it| [it.from.entity_id, it.to.entity_id]));

        let read_policy_id = self.read.read_policy_for(query);
        let mut expressions: Vec<_> = query.clauses().collect();
        if let Some(policy) = read_policy_id.and_then(|id| self.index.node(id)) {
            policy.for_each_expression(&mut |predicate| expressions.push(predicate));
        }
        let mut states = Ids::default();
        for expr in &expressions {
            expr.for_each_ref(|id| states.extend(self.state(*id).map(|_| *id)));
        }
        LiveDependencies {
            entity_ids: sorted(entities),
            state_ids: Vec::new(),
            unsupported_state_refs: sorted(states),
            broad: expressions.into_iter().any(reads_caller),
            read_policy_id,
        }
    }
}
