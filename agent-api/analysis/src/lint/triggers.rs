//! What a trigger runs that needs a caller. A trigger has none.

use axiom_schema::Id;
use axiom_schema::graph::{Action, Def, Op};
use serde_json::json;

use super::anonymous::verdict_without_principal;
use super::callers::hides_all_without_caller;
use super::row_flow::NODES_SEARCHED;
use crate::checker::Check;
use crate::db::Reader;
use crate::rule::TRIGGER_HAS_NO_CALLER;
use crate::steps::actions_of;
use crate::walk::Ids;

const READ_THE_STATE: &str = "Read the table's state directly, in place of the `query` operation.";

pub(super) fn node(cx: &mut Check) {
    let Def::Trigger(trigger) = &cx.node.def else { return };
    let read = cx.read;
    if !read.flow(trigger.action_id).is_server_action {
        return;
    }
    let mut actions = Ids::from_iter([trigger.action_id]);
    for position in 0..NODES_SEARCHED {
        let Some(&id) = actions.get_index(position) else { break };
        let Some(action) = read.body(id).and_then(|node| node.as_action()) else { continue };
        if let Some((problem, help)) = obstacle(read, id, action) {
            let message = format!("a trigger has no principal, so {problem}");
            cx.report(&TRIGGER_HAS_NO_CALLER, &trigger.action_id, message)
                .details(json!({"actionId": id}))
                .help(help);
        }
        actions.extend(action.callees());
        // An instance has the principal of the action that starts it.
        for id in action.all_operations().filter_map(Op::workflow_id) {
            let workflow = read.body(*id).and_then(|node| node.as_workflow());
            actions.extend(workflow.into_iter().flat_map(actions_of));
        }
    }
}

/// The first thing in the action itself that cannot work without a principal, and its remedy.
fn obstacle(read: &Reader, id: Id, action: &Action) -> Option<(String, &'static str)> {
    let help = "Let the trigger run an action that has no such rule, and whose `allowedSources` is \
         only `system`.";
    if let Some(policy) = action.authorization_policy.filter(|it| !read.admits_anonymous(*it, id)) {
        return Some((format!("`{policy}` always denies it `{id}`"), help));
    }
    let rule = action.authorization.as_deref();
    if rule.is_some_and(|rule| verdict_without_principal(read, rule) == Some(false)) {
        return Some((format!("the `authorization` of `{id}` always denies it"), help));
    }
    action.operations.iter().find_map(|op| match op {
        Op::Query { query_id, .. } => Some((obstacle_in_query(read, *query_id)?, READ_THE_STATE)),
        _ => None,
    })
}

fn obstacle_in_query(read: &Reader, id: Id) -> Option<String> {
    let query = read.body(id)?.as_query()?;
    if let Some(policy) = query.authorization_policy.filter(|it| !read.admits_anonymous(*it, id)) {
        return Some(format!("`{policy}` always denies it `{id}`"));
    }
    read.entities_of(query).into_iter().find_map(|entity_id| {
        let policy = read.read_policy_of(entity_id)?;
        hides_all_without_caller(&read.body(policy)?.as_read_policy()?.predicate)
            .then(|| format!("`{policy}` hides every row of `{entity_id}` from it in `{id}`"))
    })
}
