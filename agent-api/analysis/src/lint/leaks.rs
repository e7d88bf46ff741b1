//! The ways by which an expression comes to rows that a read policy hides from a client.
//!
//! Expressions see every row, so only a `query` operation narrows the rows to the caller's.

use axiom_schema::Id;
use axiom_schema::graph::{Action, Def, NodeKind, Op, Type};
use rustc_hash::FxHashSet;
use serde_json::json;

use super::row_flow::{Following, RowFlow, Source, Write};
use crate::checker::Check;
use crate::db::Reader;
use crate::index::List;
use crate::rule::{LOOP_OVER_HIDDEN_ROWS, READ_POLICY_CIRCUMVENTED, Rule, SERVER_ONLY_LEAK};

/// What must not reach every client.
pub(super) const SHARED: Following = Following {
    contents_only: false,
    trusts_narrowing: false,
    query_items: true,
    hidden_states: false,
};
const SHARED_CONTENTS: Following = Following { contents_only: true, ..SHARED };
/// What must not reach the caller.
pub(super) const ANSWERED: Following = Following { query_items: false, ..SHARED };
const COPIED: Following = Following { trusts_narrowing: true, ..ANSWERED };
const ITERATED: Following = Following { contents_only: true, ..COPIED };

const SHARED_HELP: &str = "Let clients read it through a query, or keep it in `serverOnly` state.";

pub(super) fn node(cx: &mut Check) {
    let read = cx.read;
    // It is asked before any other node's body is read, which would check this node again after
    // each edit of that one.
    let has_read_policies = || read.any(List::Kind(NodeKind::ReadPolicy));
    match &cx.node.def {
        Def::State(state) if state.is_observable() => {
            if let Some(derivation) = &state.derivation
                && has_read_policies()
                && let Some(Source { mention: Some(mention), table }) =
                    RowFlow::new(read, SHARED).source_in(derivation)
            {
                let is_total = holds_only_totals(read, &state.value_type);
                let rule = if is_total { &READ_POLICY_CIRCUMVENTED } else { &SERVER_ONLY_LEAK };
                report(cx, rule, mention, table, "every client gets this state", SHARED_HELP);
            }
        }
        Def::Action(action) if read.flow(cx.id).is_server_action && has_read_policies() => {
            shared_writes(cx, "this action", |flow| flow.run(action));
            result(cx, action);
            if !action.bypass_read_policy {
                copies(cx, action);
                loops(cx, action);
            }
        }
        Def::Trigger(trigger) if !trigger.arguments.is_empty() && has_read_policies() => {
            let writer = format!("`{}`", trigger.action_id);
            shared_writes(cx, &writer, |flow| flow.invoke(&trigger.action_id, &trigger.arguments));
        }
        _ => {}
    }
}

pub(super) fn report(
    cx: &mut Check,
    rule: &'static Rule,
    mention: &Id,
    table: Id,
    fate: &str,
    help: &str,
) {
    let message = format!("{fate}, which draws on rows of `{table}` that its read policy may hide");
    cx.report(rule, mention, message).details(json!({"tableId": table})).help(help);
}

fn shared_writes<'a>(cx: &mut Check<'a>, writer: &str, run: impl Fn(&mut RowFlow<'a>)) {
    let read = cx.read;
    let observable_state = |op: &Op| {
        let is_observable =
            |id: &Id| read.state(*id).is_some_and(|it| it.is_server && !it.is_server_only);
        op.written_states().copied().find(is_observable)
    };
    let writes = |following| {
        let mut flow = RowFlow::new(read, following);
        run(&mut flow);
        flow.writes.retain(|write| observable_state(write.op).is_some());
        flow.writes
    };
    let mut possible = writes(SHARED);
    if possible.is_empty() {
        return;
    }
    let mut certain = writes(SHARED_CONTENTS);
    certain.retain(|write| {
        let written = write.op.target().and_then(|target| cx.location_type(target));
        written.is_some_and(|written| !holds_only_totals(read, &written))
    });
    let reported: FxHashSet<_> = certain.iter().map(|it| std::ptr::from_ref(it.op)).collect();
    possible.retain(|write| !reported.contains(&std::ptr::from_ref(write.op)));
    for (rule, writes) in [(&SERVER_ONLY_LEAK, certain), (&READ_POLICY_CIRCUMVENTED, possible)] {
        for Write { op, mention, table } in writes {
            let Some(state) = observable_state(op) else { continue };
            let fate = format!("every client gets what {writer} writes to `{state}`");
            report(cx, rule, mention, table, &fate, SHARED_HELP);
        }
    }
}

/// Whether a value holds nothing but numbers and booleans. A hidden row is never a total, whatever
/// its fields are.
fn holds_only_totals<'a>(read: &Reader<'a>, whole: &'a Type) -> bool {
    let (mut pending, mut entered) = (vec![whole], FxHashSet::default());
    while let Some(part) = pending.pop() {
        match part.core() {
            Type::Group { key_type, item_type } => pending.extend([&**key_type, &**item_type]),
            Type::Entity { entity_id } if !read.hides_rows(*entity_id) => {
                if entered.insert(*entity_id)
                    && let Some(entity) = read.body(*entity_id).and_then(|node| node.as_entity())
                {
                    pending.extend(entity.fields.iter().map(|field| &field.value_type));
                }
            }
            core if *core == Type::NUMBER || *core == Type::BOOLEAN => {}
            _ => return false,
        }
    }
    true
}

fn result<'a>(cx: &mut Check<'a>, action: &'a Action) {
    let Some(result) = &action.result else { return };
    let mut flow = RowFlow::new(cx.read, ANSWERED);
    flow.run(action);
    if let Some(Source { mention: Some(mention), table }) = flow.source_in(result) {
        let help = "Read the rows with a `query` operation, which gives only the caller's.";
        report(
            cx,
            &READ_POLICY_CIRCUMVENTED,
            mention,
            table,
            "the caller gets this `result`",
            help,
        );
    }
}

fn copies<'a>(cx: &mut Check<'a>, action: &'a Action) {
    let mut flow = RowFlow::new(cx.read, COPIED);
    flow.run(action);
    for Write { op, mention, table } in flow.writes {
        if let Some(entity_id) = cx.read.entities_written_by(op).next()
            && cx.read.runs_guarded_for_client(cx.id)
        {
            let fate = format!("the caller can read what this writes to a row of `{entity_id}`");
            let help = "Compare the row with `axiom_principal` in the search, or take it from a \
                 `query` operation.";
            report(cx, &READ_POLICY_CIRCUMVENTED, mention, table, &fate, help);
        }
    }
}

fn loops<'a>(cx: &mut Check<'a>, action: &'a Action) {
    let read = cx.read;
    for op in &action.operations {
        let Op::ForEach { collection, scope_id, operations } = op else { continue };
        let sets_guarded_row = |op: &Op| {
            let Op::Set { target, .. } = op else { return false };
            target.expressions().any(|selector| selector.refers_to(*scope_id))
                && read
                    .entities_written_by(op)
                    .any(|entity| read.table_of(entity).is_some() && read.hides_rows(entity))
        };
        if !operations.iter().any(sets_guarded_row) {
            continue;
        }
        let mut flow = RowFlow::new(read, ITERATED);
        flow.note_visible_rows(action);
        if let Some(Source { mention: Some(mention), table }) = flow.source_in(collection)
            && read.runs_guarded_for_client(cx.id)
        {
            let message = format!(
                "this loop also comes to the rows of `{table}` that are hidden from the caller, \
                 and its `set` fails on the first of them"
            );
            cx.report(&LOOP_OVER_HIDDEN_ROWS, mention, message).details(json!({"tableId": table}));
        }
    }
}
