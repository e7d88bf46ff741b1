//! The ways from outside to an action, a query or a workflow, each with the rules that stand on it.

use std::collections::VecDeque;
use std::iter::successors;

use axiom_schema::Id;
use axiom_schema::graph::{Entry, Expr, Kind, NodeKind, Runs};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::reach::{Path, is_set_off_by_name};
use crate::index::List;
use crate::steps::events_of;
use crate::tables::authorization_policy_of;
use crate::walk::Ids;

const MOST_WAYS: usize = 50;
/// Branches that join again can double the sets of rules at every step.
const MOST_RULE_SETS_AT_A_NODE: usize = 8;
const MOST_RULES_ON_A_WAY: usize = 32;
/// Each goal has its own search, so a chain of goals would cost the square of its length.
const MOST_LINKS_FOLLOWED: usize = 250_000;

/// What a way starts at.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[schemars(rename = "WaySource")]
#[serde(rename_all = "lowercase")]
enum Source {
    Client,
    Subscription,
    /// Raised by the host, as for a webhook.
    Event,
    Timer,
    Lifecycle,
    /// A workflow that neither a client nor an action can start.
    Host,
}

/// One way from outside the application to a node.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct Way {
    source: Source,
    #[serde(flatten)]
    path: Path,
    /// All must hold. Each is compact text, under the id of the node that has it.
    rules: IndexMap<Id, String>,
}

/// A node on the way to the goal.
struct Step {
    id: Id,
    /// The position of the step that follows it.
    next: Option<usize>,
    length: usize,
    /// The nodes with a rule, from the goal back to this one.
    guarded: Vec<Id>,
}

/// Finds the ways of one row of the access matrix.
pub(super) struct Ways<'a, 'db> {
    cx: &'a QueryContext<'db>,
    /// What each node sets off, since a node with many callees is met from each of them.
    successors: FxHashMap<Id, Ids>,
    links_followed: usize,
    /// Whether a limit has left some out.
    pub is_cut: bool,
}

impl<'a, 'db> Ways<'a, 'db> {
    pub(super) fn new(cx: &'a QueryContext<'db>) -> Self {
        Self { cx, successors: FxHashMap::default(), links_followed: 0, is_cut: false }
    }

    /// Straight from a client to a store, which admits nobody unless it has a rule.
    pub(super) fn to_store(&self, store: Id, rule: Option<&Expr>) -> Vec<Way> {
        let way = |rule| Way {
            source: Source::Client,
            path: Path::cut([store].into_iter(), 1),
            rules: IndexMap::from([(store, rule)]),
        };
        rule.and_then(|rule| self.cx.rule_text(store, rule)).map(way).into_iter().collect()
    }

    /// Those with the fewest rules come first, so a limit never hides an open way behind guarded
    /// ones.
    pub(super) fn to(&mut self, goals: impl IntoIterator<Item = Id>) -> Vec<Way> {
        let mut ways = Vec::new();
        for goal in goals {
            ways.extend(self.leading_to(goal));
            ways.sort_by_key(|way| way.rules.len());
            self.is_cut |= ways.len() > MOST_WAYS;
            ways.truncate(MOST_WAYS);
        }
        ways
    }

    fn leading_to(&mut self, goal: Id) -> Vec<Way> {
        let steps = self.steps_back_from(goal);
        let mut starts: Vec<_> =
            steps.iter().filter_map(|step| Some((self.source(step.id)?, step))).collect();
        if starts.is_empty() {
            // Events that only raise each other are still the host's to start.
            let events =
                steps.iter().filter(|step| self.cx.edges.kind(step.id) == Some(NodeKind::Event));
            starts.extend(events.map(|step| (Source::Event, step)));
        }
        // An authorization policy that is missing lets nobody in.
        let text = |(id, rule): (Id, Option<&Expr>)| match rule {
            Some(rule) => Some((id, self.cx.rule_text(id, rule)?)),
            None => Some((id, "false".to_owned())),
        };
        let way = |(source, start): (Source, &Step)| {
            let ids = successors(Some(start), |step| step.next.map(|next| &steps[next]))
                .map(|step| step.id);
            // A `startPolicy` is asked only of a client, and not of an action or an event.
            let start_policy = self.cx.workflow(start.id).and_then(|it| it.start_policy);
            let first = start_policy.map(|id| (id, self.cx.read.allow_of(id)));
            let later = start.guarded.iter().rev().flat_map(|id| self.rules(*id));
            let rules = first.into_iter().chain(later).filter_map(text).collect();
            Way { source, path: Path::cut(ids, start.length), rules }
        };
        starts.into_iter().take(MOST_WAYS + 1).map(way).collect()
    }

    /// Fewest rules first. A node is passed again only with rules that admit someone whom no
    /// earlier step there does.
    fn steps_back_from(&mut self, goal: Id) -> Vec<Step> {
        let (mut steps, mut at_node) = (Vec::<Step>::new(), FxHashMap::<Id, Vec<usize>>::default());
        let (mut pending, mut with_one_more) =
            (VecDeque::from([(goal, None::<usize>)]), VecDeque::new());
        while let Some((id, next)) = pending.pop_front() {
            let (length, mut guarded) =
                next.map_or((0, Vec::new()), |at| (steps[at].length, steps[at].guarded.clone()));
            if self.has_rule(id) {
                guarded.push(id);
            }
            let earlier = at_node.entry(id).or_default();
            let is_new = !earlier
                .iter()
                .any(|at| steps[*at].guarded.iter().all(|rule| guarded.contains(rule)));
            let fits =
                earlier.len() < MOST_RULE_SETS_AT_A_NODE && guarded.len() <= MOST_RULES_ON_A_WAY;
            self.is_cut |= is_new && !fits;
            if is_new && fits {
                earlier.push(steps.len());
                let is_spent = self.links_followed > MOST_LINKS_FOLLOWED;
                self.is_cut |= is_spent;
                for before in if is_spent { Vec::new() } else { self.set_off_by(id) } {
                    let queue =
                        if self.has_rule(before) { &mut with_one_more } else { &mut pending };
                    queue.push_back((before, Some(steps.len())));
                }
                steps.push(Step { id, next, length: length + 1, guarded });
            }
            if pending.is_empty() {
                std::mem::swap(&mut pending, &mut with_one_more);
            }
        }
        steps
    }

    fn set_off_by(&mut self, id: Id) -> Vec<Id> {
        let cx = self.cx;
        if cx.query(id).is_some() {
            return cx.actions_running(id).collect();
        }
        if let Some(node) = cx.index.node(id)
            && !is_set_off_by_name(node)
        {
            return cx.of_kind(NodeKind::Event, node.facts().listens_to).collect();
        }
        let mentioning = cx.index.list(List::Mentioning(id));
        self.links_followed += mentioning.len();
        let leads_here = |from: &Id| {
            self.successors
                .entry(*from)
                .or_insert_with(|| Ids::from_iter(cx.sets_off(*from)))
                .contains(&id)
        };
        let awaited = cx.workflow(id).into_iter().flat_map(events_of);
        let awaited = Ids::from_iter(cx.of_kind(NodeKind::Event, awaited));
        mentioning.filter(leads_here).chain(awaited).collect()
    }

    /// Who can start at this node.
    fn source(&mut self, id: Id) -> Option<Source> {
        let node = self.cx.index.node(id)?;
        if node.as_event().is_some() {
            return self.set_off_by(id).is_empty().then_some(Source::Event);
        }
        if node.as_workflow().is_some_and(|workflow| workflow.start_policy.is_none()) {
            return (!self.cx.read.any(List::ActionsStarting(id))).then_some(Source::Host);
        }
        Some(match node.facts().entry? {
            Entry::Client => Source::Client,
            Entry::Subscription => Source::Subscription,
            Entry::Timer => Source::Timer,
            Entry::Lifecycle => Source::Lifecycle,
        })
    }

    /// The conditions that are enforced before the node runs, each with the node that has it.
    fn rules(&self, id: Id) -> impl Iterator<Item = (Id, Option<&'db Expr>)> + use<'db> {
        let index = self.cx.index;
        // Only the server checks the rules of an action.
        let node = index.node(id).filter(|node| {
            node.facts().runs != Runs::ByItsOperations || index.flow(id).is_server_action
        });
        let policy = node.and_then(|node| authorization_policy_of(node));
        let own = node.and_then(|node| node.facts().admission).map(|rule| (id, Some(rule)));
        policy.map(|id| (id, self.cx.read.allow_of(id))).into_iter().chain(own)
    }

    fn has_rule(&self, id: Id) -> bool {
        self.rules(id).next().is_some()
    }
}
