//! Writes to rows that no read policy guards, and exemptions from one that change nothing.

use axiom_schema::Id;
use axiom_schema::graph::{Action, Expr, InvocationSource, Location, NodeKind, Op};
use rustc_hash::FxHashSet;
use serde_json::json;

use super::callers::tells_callers_apart;
use super::row_flow::NODES_SEARCHED;
use crate::checker::Check;
use crate::db::Reader;
use crate::index::List;
use crate::rule::{INEFFECTIVE_SETTING, UNGUARDED_ROW_WRITE};
use crate::walk::reads_caller;

pub(super) fn node(cx: &mut Check) {
    let Some(action) = cx.node.as_action() else { return };
    if action.bypass_read_policy {
        needless_bypass(cx, action);
    }
    let may_escape = action.bypass_read_policy
        || action.record_entities().chain(action.callees()).next().is_some();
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
            _ => op.written_states().next(),
        };
        if let Some(mention) = mention
            && let Some(entity_id) = open_write(read, op, action.bypass_read_policy, &mut entered)
        {
            let (why, help) = match read.table_of(entity_id) {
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
    }
}

fn has_rule_about_caller(read: &Reader, id: Id, action: &Action) -> bool {
    let keeps_someone_out = |policy| match read.allow_of(policy) {
        Some(allow) if reads_caller(allow) => tells_callers_apart(read, allow),
        _ => !read.admits_anonymous(policy, id),
    };
    let mut rules =
        action.conditions().chain(&action.postconditions).chain(action.authorization.as_deref());
    rules.any(|rule| tells_callers_apart(read, rule))
        || action.authorization_policy.is_some_and(keeps_someone_out)
}

/// An entity whose hidden rows the operation lets any caller write, itself or through `invoke`.
fn open_write(
    read: &Reader,
    first: &Op,
    is_bypassing: bool,
    entered: &mut FxHashSet<(Id, bool)>,
) -> Option<Id> {
    let mut pending = vec![(first, is_bypassing)];
    while let Some((op, is_bypassing)) = pending.pop() {
        if let Op::Invoke { action_id, .. } = op
            && entered.len() < NODES_SEARCHED
            && entered.insert((*action_id, is_bypassing))
            && let Some(callee) = read.body(*action_id).and_then(|node| node.as_action())
            && !has_rule_about_caller(read, *action_id, callee)
        {
            let is_bypassing = is_bypassing || callee.bypass_read_policy;
            pending.extend(callee.all_operations().map(|op| (op, is_bypassing)));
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
    let is_invoked = || read.all(List::Mentioning(cx.id)).any(|id| read.action(*id).is_some());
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
