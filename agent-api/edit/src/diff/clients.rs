//! The risks to the clients that invoke an action or run a query.

use axiom_schema::FieldId;
use axiom_schema::graph::{Action, Field, Parameter, Query};
use axiom_syntax::graph::Graph;

use super::RiskCode::*;
use super::risks::{RiskFinder, is_public};
use super::types::Use;

impl RiskFinder<'_> {
    pub(super) fn invocation(&mut self, old: &Action, new: Option<&Action>, is_server: bool) {
        if self.affected.server_actions.contains(&self.id) && is_public(old) {
            match new {
                None => self.report(ClientBreaking, "clients invoke this action, and it is gone"),
                Some(_) if !is_server => {
                    self.report(ClientBreaking, "the server no longer runs this action")
                }
                Some(new) if !is_public(new) => {
                    self.report(ClientBreaking, "clients may no longer invoke it")
                }
                Some(new) => {
                    self.parameters(&old.parameters, &new.parameters);
                    if old.result.is_some() && new.result.is_none() {
                        self.report(ClientBreaking, "clients read its `result`, which is gone");
                    }
                }
            }
        }
    }

    pub(super) fn parameters(&mut self, old: &[Parameter], new: &[Parameter]) {
        for before in old.iter().filter(|before| new.iter().all(|it| it.id != before.id)) {
            self.report(ClientBreaking, format!("the parameter `{}` is gone", before.id));
        }
        for after in new {
            let (id, before) = (after.id, old.iter().find(|before| before.id == after.id));
            if after.required && !before.is_some_and(|before| before.required) {
                self.report(ClientBreaking, format!("the parameter `{id}` is now required"));
            }
            // A null argument is judged by `required` alone, so an outer `optional` makes no
            // difference.
            let clash = match before.map(|before| &before.value_type).zip(after.value_type.as_ref())
            {
                Some((Some(old), new)) => self.types.clash(old.bare(), new.bare(), Use::Sent),
                Some((None, new)) => Some(format!("it took any value, and now takes `{new}`")),
                None => None,
            };
            if let Some(reason) = clash {
                self.report(
                    ClientBreaking,
                    format!("the parameter `{id}` may refuse what clients send: {reason}"),
                );
            }
        }
    }

    pub(super) fn query_clients(&mut self, old: &Query, new: Option<&Query>) {
        let Some(new) = new else {
            return self.report(ClientBreaking, "clients run this query, and it is gone");
        };
        self.parameters(&old.parameters, &new.parameters);
        let reason = match (old.is_aggregate(), new.is_aggregate()) {
            (true, false) => Some("it gave totals, and now gives rows".to_owned()),
            (false, true) => Some("it gave rows, and now gives totals".to_owned()),
            (true, true) => totals_clash(old, new),
            (false, false) => self.items_clash(old, new),
        };
        if let Some(reason) = reason {
            self.report(ClientBreaking, format!("clients read its items: {reason}"));
        }
        if !old.is_aggregate() && !new.is_aggregate() && old.strategy() != new.strategy() {
            let message = format!("it is paged by {}, not by {}", new.strategy(), old.strategy());
            self.report(ClientBreaking, message);
        }
        if new.max_page_size() < old.max_page_size() {
            let message = format!("it now refuses pages of over {} items", new.max_page_size());
            self.report(ClientBreaking, message);
        }
    }

    fn items_clash(&self, old: &Query, new: &Query) -> Option<String> {
        let kept = item_fields(self.types.new, new);
        for Field { id, value_type, .. } in item_fields(self.types.old, old) {
            let Some(after) = kept.iter().find(|field| field.id == *id) else {
                return Some(format!("the field `{id}` is gone"));
            };
            if let Some(reason) = self.types.clash(value_type, &after.value_type, Use::Read) {
                return Some(format!("for the field `{id}`, {reason}"));
            }
        }
        None
    }
}

fn item_fields<'a>(graph: &'a Graph, query: &Query) -> Vec<&'a Field> {
    let projection = query.projection.as_ref();
    let entity_id = projection.map_or(query.source, |projection| projection.entity_id);
    let is_given = |id: FieldId| projection.is_none_or(|it| it.fields.iter().any(|it| it.id == id));
    let entity = graph.node(entity_id).and_then(|node| node.as_entity());
    entity.into_iter().flat_map(|entity| &entity.fields).filter(|it| is_given(it.id)).collect()
}

fn totals_clash(old: &Query, new: &Query) -> Option<String> {
    let (before, after) = (old.group_by.len(), new.group_by.len());
    if before != after {
        return Some(format!("`groupBy` has a length of {after}, in place of {before}"));
    }
    for aggregate in &old.aggregate {
        let Some(name) = aggregate.r#as else { continue };
        match new.aggregate.iter().find(|it| it.r#as == Some(name)) {
            None => return Some(format!("the total `{name}` is gone")),
            Some(after) if after.function != aggregate.function => {
                let (before, after) = (aggregate.function, after.function);
                return Some(format!("the total `{name}` changes from `{before}` to `{after}`"));
            }
            Some(_) => {}
        }
    }
    None
}
