//! Whether a client can set an action or a workflow going.

use axiom_schema::Id;
use axiom_schema::graph::{Def, InvocationSource};
use rustc_hash::FxHashSet;

use crate::db::Reader;
use crate::index::List;

/// How many actions and workflows one search enters. Past that, a client is taken to get in.
const NODES_SEARCHED: usize = 256;

impl Reader<'_> {
    /// Whether it can run for a client: directly, through `invoke`, or through a workflow that the
    /// client starts.
    pub(crate) fn runs_for_client(&self, id: Id) -> bool {
        self.search_for_client(id, false)
    }

    /// The same, with no `bypassReadPolicy` that covers the action.
    pub(crate) fn runs_guarded_for_client(&self, action_id: Id) -> bool {
        self.search_for_client(action_id, true)
    }

    fn search_for_client(&self, start: Id, stops_at_bypass: bool) -> bool {
        let (mut pending, mut entered) = (vec![(start, stops_at_bypass)], FxHashSet::default());
        while let Some(next @ (id, stops_at_bypass)) = pending.pop() {
            if !entered.insert(next) {
                continue;
            }
            if entered.len() > NODES_SEARCHED {
                return true;
            }
            match self.body(id).map(|node| &node.def) {
                Some(Def::Action(action)) if stops_at_bypass && action.bypass_read_policy => {}
                Some(Def::Action(action)) if action.allows(InvocationSource::Client) => {
                    return true;
                }
                Some(Def::Action(_)) => {
                    let callers = self.all(List::Mentioning(id));
                    let callers = callers.filter(|id| self.action(**id).is_some());
                    let runners = callers.chain(self.all(List::WorkflowsRunning(id)));
                    pending.extend(runners.map(|id| (*id, stops_at_bypass)));
                }
                Some(Def::Workflow(workflow)) if workflow.start_policy.is_some() => return true,
                // A step has a transaction of its own, which the starter's bypass does not cover.
                Some(Def::Workflow(_)) => {
                    pending.extend(self.all(List::ActionsStarting(id)).map(|id| (*id, false)));
                }
                _ => {}
            }
        }
        false
    }
}
