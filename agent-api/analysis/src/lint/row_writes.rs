//! Writes to rows that no read policy guards, and exemptions from one that change nothing.

use axiom_schema::Id;
use axiom_schema::graph::{
    Action, Expr, InvocationSource, Location, NodeKind, Op, Workflow, WorkflowStep,
};
use rustc_hash::FxHashSet;
use serde_json::json;

use super::callers::tells_callers_apart;
use super::row_flow::NODES_SEARCHED;
use crate::checker::Check;
use crate::db::Reader;
use crate::index::List;
use crate::rule::{INEFFECTIVE_SETTING, UNGUARDED_ROW_WRITE};
use crate::steps::actions_of;
use crate::walk::reads_caller;

pub(super) fn node(cx: &mut Check) {
    if let Some(workflow) = cx.node.as_workflow() {
        return unguarded_steps(cx, workflow);
    }
    let Some(action) = cx.node.as_action() else { return };
    if action.bypass_read_policy {
        needless_bypass(cx, action);
    }
    let may_escape = action.bypass_read_policy
        || action.record_entities().chain(action.callees()).next().is_some()
        || cx.read.flow(cx.id).starts_workflow;
    if may_escape
        && action.allows(InvocationSource::Client)
        && cx.read.any(List::Kind(NodeKind::ReadPolicy))
    {
        unguarded(cx, action);
    }
}

fn unguarded(cx: &mut Check, action: &Action) {
    if has_rule_about_caller(cx.read, cx.id, action) {
        return;
    }
    let read = cx.read;
    let mut entered = FxHashSet::default();
    for op in action.all_operations() {
        let mention = match op {
            Op::Invoke { action_id, .. } => Some(action_id),
            Op::StartWorkflow { workflow_id, .. } => Some(workflow_id),
            _ => op.written_states().next(),
        };
        if let Some(mention) = mention
            && let Some(entity_id) =
                open_write(read, vec![(op, action.bypass_read_policy)], &mut entered)
        {
            report(cx, mention, entity_id);
        }
    }
}

/// A step runs as the system, so the `allowedSources` of its action keeps no starter out.
fn unguarded_steps(cx: &mut Check, workflow: &Workflow) {
    let read = cx.read;
    if !read.any(List::Kind(NodeKind::ReadPolicy))
        || workflow.start_policy.is_none_or(|policy| keeps_someone_out(read, policy, cx.id))
    {
        return;
    }
    let mut entered = FxHashSet::default();
    for id in workflow.steps.iter().filter_map(WorkflowStep::action_id) {
        let operations = open_operations(read, *id, false, &mut entered);
        if let Some(entity_id) = open_write(read, operations, &mut entered) {
            report(cx, id, entity_id);
        }
    }
}

fn report(cx: &mut Check, mention: &Id, entity_id: Id) {
    let (why, help) = match cx.read.table_of(entity_id) {
        Some(_) => (
            "`bypassReadPolicy` lifts its read policy",
            "Give the action a rule about who the caller is, or remove `bypassReadPolicy`.",
        ),
        None => (
            "a read policy guards writes only to a state with `table: true`",
            "Declare the entity's table, or give the action a rule about who the caller is.",
        ),
    };
    let message = format!("any caller can change any row of `{entity_id}` here: {why}");
    cx.report(&UNGUARDED_ROW_WRITE, mention, message)
        .details(json!({"entityId": entity_id}))
        .help(help);
}

/// Whether the authorization policy of the action or workflow `id` does.
fn keeps_someone_out(read: &Reader, policy: Id, id: Id) -> bool {
    match read.allow_of(policy) {
        Some(allow) if reads_caller(allow) => tells_callers_apart(read, allow),
        _ => !read.admits_anonymous(policy, id),
    }
}

fn has_rule_about_caller(read: &Reader, id: Id, action: &Action) -> bool {
    let mut rules =
        action.conditions().chain(&action.postconditions).chain(action.authorization.as_deref());
    rules.any(|rule| tells_callers_apart(read, rule))
        || action.authorization_policy.is_some_and(|policy| keeps_someone_out(read, policy, id))
}

/// Operations, each with whether a `bypassReadPolicy` covers it.
type Operations<'a> = Vec<(&'a Op, bool)>;

/// The operations of an action that has not been entered yet, and has no rule about the caller.
fn open_operations<'a>(
    read: &Reader<'a>,
    id: Id,
    is_bypassing: bool,
    entered: &mut FxHashSet<(Id, bool)>,
) -> Operations<'a> {
    if entered.len() < NODES_SEARCHED
        && entered.insert((id, is_bypassing))
        && let Some(action) = read.body(id).and_then(|node| node.as_action())
        && !has_rule_about_caller(read, id, action)
    {
        let is_bypassing = is_bypassing || action.bypass_read_policy;
        return action.all_operations().map(|op| (op, is_bypassing)).collect();
    }
    Vec::new()
}

/// An entity whose hidden rows the operations let any caller write: themselves, through `invoke` or
/// through a workflow.
fn open_write<'a>(
    read: &Reader<'a>,
    mut pending: Operations<'a>,
    entered: &mut FxHashSet<(Id, bool)>,
) -> Option<Id> {
    while let Some((op, is_bypassing)) = pending.pop() {
        if let Op::Invoke { action_id, .. } = op {
            pending.extend(open_operations(read, *action_id, is_bypassing, entered));
        }
        if let Some(workflow) = op.workflow_id().and_then(|id| read.body(*id)?.as_workflow()) {
            for id in actions_of(workflow) {
                pending.extend(open_operations(read, id, false, entered));
            }
        }
        // A row that is selected by who the caller is, is the caller's own.
        let mut selectors = op.target().into_iter().flat_map(Location::expressions);
        if selectors.any(|selector| tells_callers_apart(read, selector)) {
            continue;
        }
        for entity_id in read.entities_written_by(op) {
            if (is_bypassing || read.table_of(entity_id).is_none())
                && read.hides_rows(entity_id)
                && !has_transition_rule_about_caller(read, entity_id)
            {
                return Some(entity_id);
            }
        }
    }
    None
}

fn has_transition_rule_about_caller(read: &Reader, entity_id: Id) -> bool {
    let expression = |id: &Id| -> Option<&Expr> {
        Some(&read.body(*id)?.as_transition_constraint()?.expression)
    };
    read.all(List::RulesOn(entity_id))
        .filter_map(expression)
        .any(|rule| tells_callers_apart(read, rule))
}

fn needless_bypass(cx: &mut Check, action: &Action) {
    let read = cx.read;
    let is_invoked = || {
        read.all(List::Mentioning(cx.id)).any(|id| read.action(*id).is_some())
            || read.all(List::WorkflowsRunning(cx.id)).any(|id| read.runs_for_client(*id))
    };
    let message = if !action.allows(InvocationSource::Client) && !is_invoked() {
        "only the system runs this action, and no read policy guards the system's writes"
    } else if !may_write_guarded_table(read, action) {
        "this action writes no table that a read policy guards, and a `query` operation always \
         obeys one"
    } else {
        return;
    };
    cx.report(&INEFFECTIVE_SETTING, &action.bypass_read_policy, message);
}

fn may_write_guarded_table(read: &Reader, action: &Action) -> bool {
    let is_guarded = |id: Id| read.table_of(id).and(read.read_policy_of(id)).is_some();
    let (mut pending, mut entered) = (vec![action], FxHashSet::default());
    while let Some(action) = pending.pop() {
        let mut written = action.all_operations().flat_map(|op| read.entities_written_by(op));
        if entered.len() > NODES_SEARCHED || written.any(is_guarded) {
            return true;
        }
        for id in action.callees().filter(|id| entered.insert(**id)) {
            pending.extend(read.body(*id).and_then(|node| node.as_action()));
        }
    }
    false
}
