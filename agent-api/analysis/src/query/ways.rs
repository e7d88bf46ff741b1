//! The ways from outside to an action, each with the rules that stand on it.

use std::collections::VecDeque;
use std::iter::successors;

use axiom_schema::Id;
use axiom_schema::graph::{Def, InvocationSource, NodeKind, When, Widget};
use axiom_syntax::compact;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Inquiry;
use super::reach::Path;
use crate::index::List;
use crate::walk::Ids;

const MOST_WAYS: usize = 50;
/// Branches that join again can double the sets of rules at every step.
const MOST_RULE_SETS_AT_A_NODE: usize = 8;
const MOST_RULES_ON_A_WAY: usize = 32;
/// Each goal has its own search, so a chain of goals would cost the square of its length.
const MOST_LINKS_FOLLOWED: usize = 250_000;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Client,
    Subscription,
    /// Raised by the host, as for a webhook.
    Event,
    Timer,
    Lifecycle,
}

#[derive(Serialize)]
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
    inquiry: &'a Inquiry<'db>,
    /// What each node sets off, since a node with many callees is met from each of them.
    successors: FxHashMap<Id, Ids>,
    links_followed: usize,
    /// Whether a limit has left some out.
    pub is_cut: bool,
}

impl<'a, 'db> Ways<'a, 'db> {
    pub(super) fn new(inquiry: &'a Inquiry<'db>) -> Self {
        Self { inquiry, successors: FxHashMap::default(), links_followed: 0, is_cut: false }
    }

    /// Straight from a client to a store, which admits nobody unless it has the rule at `key`.
    pub(super) fn to_store(&self, store: Id, key: &str) -> Vec<Way> {
        let way = |rule| Way {
            source: Source::Client,
            path: Path::cut([store].into_iter(), 1),
            rules: IndexMap::from([(store, rule)]),
        };
        self.rule_text(store, key).map(way).into_iter().collect()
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
            let events = steps
                .iter()
                .filter(|step| self.inquiry.edges.kind(step.id) == Some(NodeKind::Event));
            starts.extend(events.map(|step| (Source::Event, step)));
        }
        let rule = |id: &Id| Some((*id, self.rule_text(*id, self.rule_key(*id)?)?));
        let way = |(source, start): (Source, &Step)| {
            let ids = successors(Some(start), |step| step.next.map(|next| &steps[next]))
                .map(|step| step.id);
            let rules = start.guarded.iter().rev().filter_map(rule).collect();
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
            guarded.extend(self.rule_key(id).map(|_| id));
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
                    let queue = if self.rule_key(before).is_some() {
                        &mut with_one_more
                    } else {
                        &mut pending
                    };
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
        let inquiry = self.inquiry;
        if let Some(trigger) = inquiry.index.node(id).and_then(|node| node.as_trigger()) {
            return inquiry.of_kind(NodeKind::Event, trigger.event_id()).collect();
        }
        let mentioning = inquiry.index.list(List::Mentioning(id));
        self.links_followed += mentioning.len();
        let leads_here = |from: &Id| {
            self.successors
                .entry(*from)
                .or_insert_with(|| Ids::from_iter(inquiry.sets_off(*from)))
                .contains(&id)
        };
        mentioning.filter(leads_here).collect()
    }

    /// Who can start at this node.
    fn source(&mut self, id: Id) -> Option<Source> {
        let inquiry = self.inquiry;
        match &inquiry.index.node(id)?.def {
            Def::Action(action) => {
                action.allows(InvocationSource::Client).then_some(Source::Client)
            }
            Def::Ui(ui) => matches!(ui.widget, Widget::Input(_)).then_some(Source::Client),
            Def::Subscription(_) => Some(Source::Subscription),
            Def::Event(_) => self.set_off_by(id).is_empty().then_some(Source::Event),
            Def::Trigger(trigger) => match trigger.when {
                When::Interval { .. } | When::Delay { .. } => Some(Source::Timer),
                When::Lifecycle { .. } => Some(Source::Lifecycle),
                _ => None,
            },
            _ => None,
        }
    }

    /// Only the server checks `authorization`.
    fn rule_key(&self, id: Id) -> Option<&'static str> {
        let index = self.inquiry.index;
        match &index.node(id)?.def {
            Def::Action(action) if index.flow(id).is_server_action => {
                action.authorization.as_ref().map(|_| "authorization")
            }
            Def::Trigger(trigger) => trigger.enabled_when.as_ref().map(|_| "enabledWhen"),
            _ => None,
        }
    }

    fn rule_text(&self, id: Id, key: &str) -> Option<String> {
        let node = self.inquiry.index.node(id)?.to_value();
        let rule = node.get(key).filter(|rule| !rule.is_null())?;
        Some(compact::expression(rule).unwrap_or_else(|| rule.to_string()))
    }
}
