//! Expressions see every row, so no read policy stands between a table and a value that is computed
//! from it. These are the risks in such a value being sent, stored or passed on.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::{Ids, closure};
use axiom_schema::Id;
use axiom_schema::graph::{Kind, Op};
use axiom_syntax::graph::Graph;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::RiskCode::AccessChanged;
use super::bypass::{action, callees};
use super::meanings::Meanings;
use super::outlets::{Destination, Outlet, is_table, name_of, outlets};
use super::risks::RiskFinder;

/// Something that an expression can read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Node(Id),
    Parameter { action: Id, parameter: Id },
}

/// Where the rows in a value come from, the less grave first.
#[derive(Clone, Copy)]
enum Origin {
    /// A query that ran as this very caller.
    OwnQuery(Id),
    /// A query whose rows were stored, and so may be those of another caller.
    StoredQuery(Id),
    Table(Id),
}

impl Origin {
    fn gravity(self) -> u8 {
        match self {
            Self::OwnQuery(_) => 0,
            Self::StoredQuery(_) => 1,
            Self::Table(_) => 2,
        }
    }
}

/// `owner` is the node that the outlet is in.
fn holders_read(graph: &Graph, owner: Id, outlet: &Outlet) -> Vec<Holder> {
    let parameters = graph.node(owner).map_or(&[][..], |node| node.parameters());
    let holder = |id| match parameters.iter().any(|parameter| parameter.id == id) {
        true => Holder::Parameter { action: owner, parameter: id },
        false => Holder::Node(id),
    };
    outlet.names_read(graph).into_iter().map(holder).collect()
}

/// What the holder's value is made from. An observable state is made from nothing, since every
/// client has its value anyway.
fn feeders(index: &Index, holder: Holder) -> Vec<Holder> {
    let graph = index.graph();
    let (mentioned, destination) = match holder {
        Holder::Parameter { action, parameter } => {
            (action, Destination::Parameter { action, parameter })
        }
        Holder::Node(id) => {
            let Some(node) = index.node(id) else { return Vec::new() };
            let state = node.as_state();
            if state.is_some_and(|state| state.table || !state.server_only) {
                return Vec::new();
            }
            if state.is_none_or(|state| state.derivation.is_some()) {
                let mut found = Vec::new();
                if let Some(formula) = node.facts().formula {
                    formula.for_each(&mut |expr| found.extend(name_of(expr).map(Holder::Node)));
                }
                return found;
            }
            (id, Destination::State(id))
        }
    };
    let mut found = Vec::new();
    let writers = index.list(List::Mentioning(mentioned));
    for writer in writers.filter_map(|id| index.node(id)) {
        for outlet in outlets(graph, writer).iter().filter(|it| it.destination == destination) {
            found.extend(holders_read(graph, writer.key(), outlet));
        }
    }
    found
}

/// The gravest origin of each of `wanted` that has one. All are traced at once, so that a long
/// chain is followed once.
fn origins(index: &Index, wanted: impl Iterator<Item = Holder>) -> FxHashMap<Holder, Origin> {
    let mut readers: IndexMap<_, Vec<Holder>> = wanted.map(|it| (it, Vec::new())).collect();
    let mut pending = Vec::new();
    let mut expanded = 0;
    while let Some((&holder, _)) = readers.get_index(expanded) {
        expanded += 1;
        for feeder in feeders(index, holder) {
            readers.entry(feeder).or_default().push(holder);
        }
        let Holder::Node(id) = holder else { continue };
        let Some(node) = index.node(id) else { continue };
        if node.as_query().is_some() {
            pending.push((holder, Origin::OwnQuery(id)));
        } else if node.as_state().is_some_and(|state| state.table) {
            pending.push((holder, Origin::Table(id)));
        }
    }

    let mut found = FxHashMap::<Holder, Origin>::default();
    while let Some((holder, origin)) = pending.pop() {
        if found.get(&holder).is_some_and(|known| known.gravity() >= origin.gravity()) {
            continue;
        }
        found.insert(holder, origin);
        for &reader in &readers[&holder] {
            pending.push(match (origin, reader) {
                (Origin::OwnQuery(id), Holder::Node(_)) => (reader, Origin::StoredQuery(id)),
                _ => (reader, origin),
            });
        }
    }
    found
}

/// Whether the action, or one that it invokes, writes a state that is no table.
fn writes_beside_tables(graph: &Graph, id: Id) -> bool {
    let run = closure([id], |id| callees(graph, id));
    let operations =
        run.iter().filter_map(|id| action(graph, *id)).flat_map(|it| it.all_operations());
    operations.flat_map(Op::written_states).any(|root| !is_table(graph, *root))
}

/// What a reviewer should be told of rows from `origin` that go to `destination`, if anything.
fn revelation(graph: &Graph, destination: Destination, origin: Origin) -> Option<String> {
    let reading = match origin {
        Origin::Table(id) => format!("`{id}` past its read policy"),
        Origin::StoredQuery(id) => format!("rows that `{id}` gave to any caller"),
        Origin::OwnQuery(id) => {
            // The caller may have these rows, and a table keeps them under its read policy.
            let is_shared = match destination {
                Destination::State(_) | Destination::Viewers => true,
                Destination::Parameter { action, .. } => writes_beside_tables(graph, action),
                Destination::Caller | Destination::Clients | Destination::Rows(_) => false,
            };
            is_shared.then(|| format!("the caller's rows of `{id}`, which others may then see"))?
        }
    };
    let subject = match destination {
        Destination::Caller => "its `result`".to_owned(),
        Destination::Viewers => "what an instance ends with".to_owned(),
        Destination::Clients => "its `derivation`".to_owned(),
        Destination::Rows(id) | Destination::State(id) => format!("what it writes to `{id}`"),
        Destination::Parameter { action, .. } => format!("what it passes to `{action}`"),
    };
    Some(format!("{subject} is new or differs, and reads {reading}"))
}

impl RiskFinder<'_> {
    /// `changed` has the nodes of the new graph that were added or may mean something else.
    pub(super) fn revelations(&mut self, index: &Index, meanings: &Meanings, changed: &Ids) {
        let (old_graph, graph) = (self.types.old, self.types.new);
        let mut all = Vec::new();
        for node in changed.iter().filter_map(|id| index.node(*id)) {
            for outlet in outlets(graph, node) {
                all.push((node.key(), holders_read(graph, node.key(), &outlet), outlet));
            }
        }
        let origins = origins(index, all.iter().flat_map(|(_, read, _)| read.iter().copied()));
        all.retain(|(_, read, _)| read.iter().any(|holder| origins.contains_key(holder)));

        for of_one_node in all.chunk_by(|one, next| one.0 == next.0) {
            self.id = of_one_node[0].0;
            let old = old_graph.node(self.successors.predecessor(self.id));
            let before = old.map(|old| outlets(old_graph, old)).unwrap_or_default();
            let before: Vec<_> = before.iter().map(|it| it.wording(old_graph)).collect();
            let mut told = Vec::new();
            for (_, read, outlet) in of_one_node {
                let wording = outlet.wording(graph);
                if before.iter().any(|old| meanings.is_same(old, &wording)) {
                    continue;
                }
                let origin =
                    read.iter().filter_map(|it| origins.get(it)).max_by_key(|it| it.gravity());
                let message = origin.and_then(|it| revelation(graph, outlet.destination, *it));
                if let Some(message) = message.filter(|message| !told.contains(message)) {
                    self.report(AccessChanged, &message);
                    told.push(message);
                }
            }
        }
    }
}
