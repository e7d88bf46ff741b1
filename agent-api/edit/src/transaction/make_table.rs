//! `makeTable`: a state that every client was sent becomes a table, which they read by queries.

use axiom_analysis::checker::listed;
use axiom_analysis::index::{Index, List};
use axiom_analysis::references::Reference;
use axiom_analysis::rule::Wanted;
use axiom_analysis::walk::closure;
use axiom_schema::graph::{Def, Kind, NodeKind, State, Widget};
use axiom_schema::shape::{Encoder, Shape};
use axiom_schema::{Id, Role};
use serde_json::{Value, json};

use super::OperationError;
use super::edit::{Edited, Editor, plain_expression, put};
use super::listing::Listing;
use super::names::unused_id;
use super::operation::{NewReadPolicy, Object};
use crate::table::Table;

/// What every query that `makeTable` adds has in common.
#[derive(Clone, Copy)]
struct NewTable {
    entity: Id,
    row: Id,
    read_policy: Id,
}

impl Editor<'_> {
    pub(super) fn make_table(&mut self, state_id: Id, policy: NewReadPolicy) -> Edited {
        let node = self.target(state_id, Wanted::Kind(NodeKind::State))?;
        let predicate = plain_expression("readPolicy.predicate", Some(policy.predicate))?;
        let before = self.database().verdict();
        let index = self.index();
        // A stream in policies that cannot be read would be overlooked.
        index.graph().policies_page()?;
        let entity = entity_of_rows(state_id, node.as_state().expect("it is a state"))?;
        check_first_table(index, state_id, entity)?;
        let mut undecided = revealing_mentions(index, state_id);

        let row = policy.row_scope_id;
        let listings = Listing::all_of(index, state_id, row);
        self.edit(node, |node, _| {
            if let Def::State(state) = &mut node.def {
                (state.server_only, state.table) = (true, true);
            }
        })?;
        let stem = stem(state_id, "state_");
        let read_policy = self.add_beside(
            state_id,
            &format!("read_policy_{stem}"),
            row,
            json!({"kind": "read-policy", "entityId": entity, "rowScopeId": row,
                "predicate": predicate}),
        )?;
        let table = NewTable { entity, row, read_policy };
        let (mut queries, mut screens) = (Vec::new(), Vec::new());
        for listing in &listings {
            let (query, items) = self.list_by_query(table, listing)?;
            queries.push(query);
            screens.push(json!({"repeatId": listing.repeat, "queryId": query, "stateId": items}));
        }
        if listings.is_empty() {
            queries.push(self.add_query(table, stem, None)?);
        }

        let errors = self.errors_since(&before);
        let index = self.index();
        let is_added = |id| id == read_policy || queries.contains(&id);
        for error in &errors {
            let place = Reference::of_finding(index, error);
            if place.node_id.is_some_and(is_added) {
                let (code, message) = (error.code, &error.message);
                return Err(format!("`readPolicy` would give {code} ({message})").into());
            }
            if !undecided.contains(&place) {
                undecided.push(place);
            }
        }
        if !undecided.is_empty() {
            let cause = format!(
                "clients cannot read a table, and some uses of `{state_id}` need a decision"
            );
            return Err(OperationError::about(&cause, undecided));
        }
        let mut result = json!({"readPolicyId": read_policy, "queryIds": queries});
        if !screens.is_empty() {
            result["screens"] = screens.into();
            let repeats = listed(listings.iter().map(|listing| listing.repeat));
            let note = format!(
                "a screen cannot run a query, so each repeat of `{state_id}` lists a new client \
                 state, and shows nothing until the client fills that from its query: {repeats}"
            );
            result["note"] = note.into();
        }
        Ok(result)
    }

    /// Returns the repeat's query, and the client state that is to hold its items.
    fn list_by_query(&mut self, table: NewTable, listing: &Listing) -> Edited<(Id, Id)> {
        let stem = stem(listing.repeat, "repeat_");
        let query = self.add_query(table, stem, Some(listing))?;
        let value_type =
            json!({"kind": "collection", "itemType": {"kind": "entity", "entityId": table.entity}});
        let items = self.add_beside(
            listing.repeat,
            &format!("state_{stem}_items"),
            table.row,
            json!({"kind": "state", "valueType": value_type, "initialValue": [],
                "ephemeral": true}),
        )?;
        let repeat = self.target(listing.repeat, Wanted::Node)?;
        self.edit(repeat, |node, _| {
            if let Def::Ui(ui) = &mut node.def
                && let Widget::Repeat { source, .. } = &mut ui.widget
            {
                *source = listing.source_over(items);
            }
        })?;
        Ok((query, items))
    }

    fn add_query(&mut self, table: NewTable, stem: &str, listing: Option<&Listing>) -> Edited<Id> {
        let mut query = json!({"kind": "query", "source": table.entity, "rowScopeId": table.row});
        if let Some(filter) = listing.and_then(|it| it.filter.as_ref()) {
            query["filter"] = Encoder::default().encode(filter);
        }
        if let Some(listing) = listing.filter(|it| !it.sort.is_empty()) {
            query["sort"] = Encoder::default().encode(&listing.sort);
        }
        query["pagination"] = json!({"strategy": "cursor"});
        query["readPolicyId"] = json!(table.read_policy);
        self.add_beside(table.read_policy, &format!("query_{stem}"), table.row, query)
    }

    /// Adds a node to the file of `neighbour`, under `wanted` or the nearest id that is free.
    fn add_beside(&mut self, neighbour: Id, wanted: &str, row: Id, members: Value) -> Edited<Id> {
        let mut node = Object::new();
        put(&mut node, "id", unused_id(self.index(), wanted, &[row]).as_str());
        node.extend(members.as_object().cloned().unwrap_or_default());
        let file = self.draft.graph().file_of(neighbour);
        self.add_node(node, Some(file.path()))
    }
}

fn stem(id: Id, prefix: &str) -> &'static str {
    id.as_str().strip_prefix(prefix).unwrap_or(id.as_str())
}

fn place(index: &Index, node_id: Id, pointer: &str) -> Vec<Reference> {
    vec![Reference::at(index.graph(), node_id, pointer)]
}

fn entity_of_rows(id: Id, state: &State) -> Edited<Id> {
    let lack = if state.table {
        "is a table already"
    } else if !state.is_server() {
        "belongs to the client, and a table is stored by the server"
    } else if !state.is_canonical() {
        "is derived, a draft or ephemeral, and a table holds stored rows"
    } else if let Some(entity) = state.value_type.item().and_then(|item| item.entity()) {
        return Ok(entity);
    } else {
        "is not a collection of an entity, as a table is"
    };
    Err(format!("`{id}` {lack}").into())
}

/// An entity has one table and one read policy, and rows are found by their identity.
fn check_first_table(index: &Index, state_id: Id, entity: Id) -> Edited<()> {
    let refuse = |cause: String, places| Err(OperationError::about(&cause, places));
    let Some(record) = index.node(entity).and_then(|node| node.as_entity()) else {
        return refuse(
            format!("there is no entity `{entity}`"),
            place(index, state_id, "/valueType"),
        );
    };
    if record.identity_field_id.is_none() {
        let cause = format!("a table needs an identity, and `{entity}` has no `identityFieldId`");
        return refuse(cause, place(index, entity, ""));
    }
    let table = Table::of(index, entity);
    if let Some(other) = table.state {
        return refuse(format!("`{entity}` has a table already"), place(index, other, "/table"));
    }
    if let Some(policy) = table.read_policy {
        let cause = format!("`{entity}` has a read policy already");
        return refuse(cause, place(index, policy, "/entityId"));
    }
    if table.is_hidden() {
        let cause =
            format!("`{entity}` has a hidden table already, whose rows would be left behind");
        return refuse(cause, table.uses(index, entity));
    }
    Ok(())
}

/// The mentions through which every client would go on seeing all rows, or what follows from them.
/// No finding tells of those, since that is how a server reveals something on purpose.
fn revealing_mentions(index: &Index, state_id: Id) -> Vec<Reference> {
    let is_observable =
        |id: Id| index.node(id).and_then(|it| it.as_state()).is_some_and(State::is_observable);
    let derived = closure([state_id], |id| {
        let users = index.nodes_on(List::Mentioning(id));
        let is_end = id != state_id && is_observable(id);
        users.filter(move |user| !is_end && user.facts().formula.is_some()).map(|user| user.key())
    });
    let mut found = Vec::new();
    for node in
        derived.iter().skip(1).filter(|id| is_observable(**id)).filter_map(|id| index.node(*id))
    {
        node.for_each_mention(|mention| {
            if matches!(mention.role, Role::Value | Role::Expression)
                && derived.contains(&mention.id)
            {
                found.push(Reference::in_node(index.graph(), node.key(), &mention));
            }
        });
    }
    found
}
