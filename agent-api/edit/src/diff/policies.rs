//! The risks in a change of the policies. Each is told of the node that the declaration is about.

use axiom_schema::Id;
use axiom_schema::transport::{Isolation, Multipart, Safety, ServerCache, StreamPolicy};
use axiom_syntax::graph::{DeclarationId, Graph, TransportPolicy};

use super::RiskCode::*;
use super::risks::RiskFinder;

impl RiskFinder<'_> {
    pub(super) fn policies(&mut self, old: &Graph, new: &Graph) {
        // An edit of a named expression can change what a stream's rule means.
        if old.shares_policies_with(new) && self.affected.formulas.is_empty() {
            return;
        }
        let mut kept = rustc_hash::FxHashSet::default();
        for (id, listed) in old.declarations() {
            let id = DeclarationId { target: self.successors.of(id.target), ..id };
            kept.insert(id);
            self.id = id.target;
            match (
                &listed.declaration.policy,
                new.declaration(id).map(|listed| &listed.declaration.policy),
            ) {
                (TransportPolicy::Outbound(old), Some(TransportPolicy::Outbound(new)))
                    if old.safety == Safety::Unsafe && new.safety != Safety::Unsafe =>
                {
                    let message =
                        format!("it was never sent twice, and as `{}` it may be", new.safety);
                    self.report(DeliveryWeakened, message);
                }
                (TransportPolicy::ServerCache(old), Some(TransportPolicy::ServerCache(after))) => {
                    self.cache(Some(old), after, new)
                }
                (TransportPolicy::InsertBatch(old), None) if new.node(id.target).is_some() => {
                    self.report(
                        DeliveryWeakened,
                        format!("its rows in `{}` no longer commit with the action", old.table),
                    );
                }
                (TransportPolicy::Multipart(old), Some(TransportPolicy::Multipart(new))) => {
                    self.form(old, new)
                }
                (TransportPolicy::StreamPolicy(old), Some(TransportPolicy::StreamPolicy(new))) => {
                    self.stream(old, new)
                }
                (TransportPolicy::Multipart(old), None) => {
                    self.route_gone(old.action_id, &old.path)
                }
                (TransportPolicy::StreamPolicy(old), None) => {
                    self.route_gone(source(old), &old.path)
                }
                _ => {}
            }
        }
        for (id, listed) in new.declarations().filter(|(id, _)| !kept.contains(id)) {
            self.id = id.target;
            match &listed.declaration.policy {
                TransportPolicy::ServerCache(cache) => self.cache(None, cache, new),
                TransportPolicy::StreamPolicy(stream) => self.event_exposed(stream),
                _ => {}
            }
        }
    }

    fn route_gone(&mut self, id: Id, path: &str) {
        self.id = self.successors.of(id);
        self.report(ClientBreaking, format!("clients use the route `{path}`, and it is gone"));
    }

    fn cache(&mut self, old: Option<&ServerCache>, new: &ServerCache, graph: &Graph) {
        let reach = |isolation| {
            [Isolation::Tenant, Isolation::Public].iter().position(|it| *it == isolation)
        };
        if reach(new.isolation) > old.and_then(|old| reach(old.isolation)) {
            self.report(
                AccessWidened,
                format!("with `{}` isolation, more callers share one answer", new.isolation),
            );
        }
        let Some(old) = old else { return };
        if let Some((before, after)) =
            old.tenant_field_id.zip(new.tenant_field_id).filter(|(one, other)| one != other)
        {
            self.report(
                AccessChanged,
                format!("its cache tells tenants apart by `{after}`, in place of `{before}`"),
            );
        }
        for action in old.invalidate_on.iter().map(|id| self.successors.of(*id)) {
            if graph.node(action).is_some() && !new.invalidate_on.contains(&action) {
                self.report(RuleRemoved, format!("`{action}` no longer empties its cache"));
            }
        }
    }

    fn form(&mut self, old: &Multipart, new: &Multipart) {
        self.id = new.action_id;
        let path = &new.path;
        if old.file_field != new.file_field {
            self.report(
                ClientBreaking,
                format!("`{path}` no longer takes the file as `{}`", old.file_field),
            );
        }
        if new.max_bytes() < old.max_bytes() {
            self.report(
                ClientBreaking,
                format!("`{path}` now refuses files over {} bytes", new.max_bytes()),
            );
        }
        for media_type in old.media_types.iter().filter(|it| !new.media_types.contains(it)) {
            self.report(ClientBreaking, format!("`{path}` no longer takes `{media_type}`"));
        }
    }

    fn stream(&mut self, old: &StreamPolicy, new: &StreamPolicy) {
        self.id = source(new);
        let path = &new.path;
        match (&old.authorization, &new.authorization) {
            (Some(_), None) => self.report(
                AccessWidened,
                format!("`{path}` loses its rule, so none limits who may listen"),
            ),
            (Some(old), Some(new)) => {
                self.access_rule(&format!("authorization` at `{path}"), old, new)
            }
            (None, Some(rule)) if self.opens_to_anonymous(rule) => {
                self.report(
                    AccessWidened,
                    format!(
                        "`{path}` needed a known caller, and its new rule may admit anonymous ones"
                    ),
                );
            }
            (None, _) => {}
        }
        for origin in new.origins.iter().filter(|origin| !old.origins.contains(origin)) {
            self.report(AccessWidened, format!("pages of `{origin}` may now connect to `{path}`"));
        }
        for origin in old.origins.iter().filter(|origin| !new.origins.contains(origin)) {
            self.report(
                ClientBreaking,
                format!("pages of `{origin}` may no longer connect to `{path}`"),
            );
        }
        if old.transport != new.transport {
            self.report(
                ClientBreaking,
                format!("`{path}` is now `{}`, not `{}`", new.transport, old.transport),
            );
        }
        for id in carried(old).filter(|id| carried(new).all(|kept| kept != *id)) {
            self.report(ClientBreaking, format!("`{path}` no longer carries `{id}`"));
        }
        if new.event_id != old.event_id.map(|id| self.successors.of(id)) {
            self.event_exposed(new);
        }
    }

    /// Clients can read observable states anyway, but an event leaves the server in no other way.
    fn event_exposed(&mut self, stream: &StreamPolicy) {
        let Some(id) = stream.event_id else { return };
        let readers = if stream.authorization.is_some() {
            "those whom its rule admits"
        } else {
            "every listener"
        };
        self.id = id;
        self.report(
            AccessWidened,
            format!("`{}` now sends its payloads to {readers}", stream.path),
        );
    }
}

fn carried(stream: &StreamPolicy) -> impl Iterator<Item = Id> {
    stream.event_id.iter().chain(&stream.state_ids).chain(&stream.action_ids).copied()
}

fn source(stream: &StreamPolicy) -> Id {
    carried(stream).next().unwrap_or_else(|| Id::new(&stream.path))
}
