//! A workflow whose actions start it again before it has waited.

use axiom_schema::Id;
use axiom_schema::graph::{Def, Op};
use indexmap::IndexMap;
use serde_json::json;

use super::row_flow::NODES_SEARCHED;
use crate::checker::Check;
use crate::db::Reader;
use crate::index::List;
use crate::rule::WORKFLOW_RESTARTS_ITSELF;
use crate::steps::Steps;

pub(super) fn workflow(cx: &mut Check, steps: &Steps) {
    let read = cx.read;
    if !read.any(List::ActionsStarting(cx.id)) {
        return;
    }
    let first: Vec<_> = steps.actions_at_once().filter(|id| leads_on(read, **id)).collect();
    // Each node that is found, with the one that leads to it.
    let mut found: IndexMap<Id, Id> = first.iter().map(|id| (**id, cx.id)).collect();
    for position in 0..first.len() + NODES_SEARCHED {
        let Some((&id, _)) = found.get_index(position) else { return };
        if id == cx.id {
            break;
        }
        for next in set_off_at_once(read, id) {
            found.entry(next).or_insert(id);
        }
    }
    let Some(&last) = found.get(&cx.id) else { return };
    let back = std::iter::successors(Some(last), |id| found.get(id).copied());
    let mut cycle = vec![cx.id];
    cycle.extend(back.take_while(|id| *id != cx.id));
    cycle.push(cx.id);
    cycle.reverse();
    let Some(mention) = first.into_iter().find(|id| **id == cycle[1]) else { return };
    let message = format!(
        "`{mention}` leads to a new instance of `{}`, with no timer or event on the way",
        cx.id
    );
    cx.report(&WORKFLOW_RESTARTS_ITSELF, mention, message).details(json!({"cycle": cycle}));
}

fn leads_on(read: &Reader, action: Id) -> bool {
    read.flow(action).starts_workflow
}

/// The workflows that the node starts, and those of the actions that it runs which start one.
fn set_off_at_once(read: &Reader, id: Id) -> Vec<Id> {
    match read.body(id).map(|node| &node.def) {
        Some(Def::Action(action)) => {
            let callees = action.callees().filter(|id| leads_on(read, **id));
            action.all_operations().filter_map(Op::workflow_id).chain(callees).copied().collect()
        }
        Some(Def::Workflow(workflow)) => {
            let steps = Steps::of(workflow);
            steps.actions_at_once().copied().filter(|id| leads_on(read, *id)).collect()
        }
        _ => Vec::new(),
    }
}
