//! What a graph says about the table of one entity. Refactorings and diffs both ask.

use axiom_analysis::index::{Index, List};
use axiom_analysis::references::Reference;
use axiom_schema::graph::{BinaryOperator, Def, Expr, Query, Relationship};
use axiom_schema::shape::Shape;
use axiom_schema::{Id, Role};
use axiom_syntax::graph::Graph;

#[derive(Default)]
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
        let mut table = Self::default();
        for node in index.nodes_on(List::Mentioning(entity)) {
            let id = node.key();
            match &node.def {
                Def::State(state) if state.table_entity() == Some(entity) => {
                    table.state.get_or_insert(id);
                }
                Def::ReadPolicy(policy) if policy.entity_id == entity => {
                    table.read_policy.get_or_insert(id);
                }
                Def::Query(query) if query.source == entity => {
                    table.users.push(id);
                    table.readers.push(id);
                }
                Def::Relationship(relationship) => {
                    table.users.push(id);
                    if relationship.to.entity_id == entity {
                        let users = index.nodes_on(List::Mentioning(id));
                        let queries = users.filter(|user| user.as_query().is_some());
                        table.readers.extend(queries.map(|query| query.key()));
                    }
                }
                Def::Action(action) if action.record_entities().any(|it| *it == entity) => {
                    table.users.push(id);
                }
                _ => {}
            }
        }
        table.readers.sort_by_key(|id| index.order(*id));
        table.readers.dedup();
        table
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

/// The entities whose tables the query reads, its source first.
pub(crate) fn entities_read(graph: &Graph, query: &Query) -> Vec<Id> {
    let mut entities = vec![query.source];
    for (_, link) in links(graph, query) {
        if !entities.contains(&link.to.entity_id) {
            entities.push(link.to.entity_id);
        }
    }
    entities
}

/// The conditions that must all hold for this one to.
pub(crate) fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    let (mut found, mut pending) = (Vec::new(), vec![condition]);
    while let Some(part) = pending.pop() {
        match part {
            Expr::Binary { operator: BinaryOperator::And, left, right } => {
                pending.extend([&**right, &**left]);
            }
            _ => found.push(part),
        }
    }
    found
}
