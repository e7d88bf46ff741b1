//! What a graph says about the table of one entity. Refactorings and diffs both ask.

use axiom_analysis::index::{Index, List};
use axiom_analysis::references::Reference;
use axiom_schema::graph::{Query, Relationship};
use axiom_schema::shape::Shape;
use axiom_schema::{Id, Role};
use axiom_syntax::graph::Graph;

pub(crate) struct Table {
    /// The state that declares it.
    pub state: Option<Id>,
    pub read_policy: Option<Id>,
    /// The queries, relationships and actions that name it by its entity.
    pub users: Vec<Id>,
    /// The queries that read it, as their source or through a relationship.
    pub readers: Vec<Id>,
}

impl Table {
    pub(crate) fn of(index: &Index, entity: Id) -> Self {
        let mut readers = Vec::new();
        for user in index.nodes_on(List::UsingRowsOf(entity)) {
            if user.as_query().is_some() {
                readers.push(user.key());
            } else if user.as_relationship().is_some_and(|link| link.to.entity_id == entity) {
                let joining = index.nodes_on(List::Mentioning(user.key()));
                readers.extend(joining.filter(|it| it.as_query().is_some()).map(|it| it.key()));
            }
        }
        Self {
            state: index.list(List::TablesOf(entity)).next(),
            read_policy: index.list(List::ReadPoliciesOf(entity)).next(),
            users: index.list(List::UsingRowsOf(entity)).collect(),
            readers,
        }
    }

    /// Where its users name the entity.
    pub(crate) fn uses(&self, index: &Index, entity: Id) -> Vec<Reference> {
        let mut places = Vec::new();
        for user in self.users.iter().filter_map(|id| index.node(*id)) {
            user.for_each_mention(|mention| {
                if mention.id == entity && mention.role == Role::Entity {
                    places.push(Reference::in_node(index.graph(), user.key(), &mention));
                }
            });
        }
        places
    }

    /// Whether the server keeps rows for it although no state declares it.
    pub(crate) fn is_hidden(&self) -> bool {
        self.state.is_none() && !self.users.is_empty()
    }
}

/// Each name that the query gives to related rows, with the relationship that leads to them.
pub(crate) fn links<'a>(graph: &'a Graph, query: &Query) -> Vec<(Id, &'a Relationship)> {
    let mut links = Vec::new();
    for used in &query.relationships {
        if let Some(link) = graph.node(used.relationship_id).and_then(|it| it.as_relationship()) {
            links.push((used.bind_as, link));
        }
    }
    links
}
