//! What a policy must not hand to everyone: the answers of a guarded query, and `serverOnly` state.

use axiom_schema::graph::{Action, Expr, Op};
use axiom_schema::transport::{Isolation, ServerCache};
use axiom_schema::{Id, reserved};
use axiom_syntax::graph::PolicyKey;
use rustc_hash::FxHashSet;
use serde_json::json;

use super::Check;
use crate::index::List;
use crate::rule;
use crate::walk::closure;

fn any_part(expr: &Expr, matches: impl Fn(&Expr) -> bool) -> bool {
    let mut found = false;
    expr.for_each(&mut |part| found |= matches(part));
    found
}

fn named_in<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Id> {
    let mut named = Vec::new();
    for expr in exprs {
        expr.for_each(&mut |part| {
            if let Expr::ExpressionRef { expression_id, .. } = part {
                named.push(*expression_id);
            }
        });
    }
    named
}

/// The names that hold a secret or a member of one, as an action goes through its operations.
#[derive(Default)]
struct Holders(FxHashSet<Id>);

impl Holders {
    fn are_in(&self, expr: &Expr) -> bool {
        any_part(expr, |part| matches!(part, Expr::Ref { target_id } if self.0.contains(target_id)))
    }

    fn bind(&mut self, name: Id, is_secret: bool) {
        _ = if is_secret { self.0.insert(name) } else { self.0.remove(&name) };
    }
}

impl<'a> Check<'a> {
    fn actions_mentioning(&self, id: Id) -> impl Iterator<Item = (Id, &'a Action)> {
        let read = self.read;
        read.all(List::Mentioning(id))
            .filter_map(move |&id| Some((id, read.body(id)?.as_action()?)))
    }

    fn is_hidden(&self, id: Id) -> bool {
        self.read.state(id).is_some_and(|state| state.is_server_only)
    }

    pub(super) fn public_cache(
        &mut self,
        ServerCache { operation_id, isolation, .. }: &ServerCache,
    ) {
        if *isolation != Isolation::Public {
            return;
        }
        let error = |(id, action)| Some((id, self.why_not_public(action, *operation_id)?));
        let Some((action, why)) = self.actions_mentioning(*operation_id).find_map(error) else {
            return;
        };
        let message = format!("everyone would share these answers, but `{action}` {why}");
        self.report(&rule::PUBLIC_CACHE_GUARDED, isolation, message)
            .details(json!({"actionId": action}));
    }

    fn why_not_public(&self, action: &Action, query: Id) -> Option<String> {
        let is_call = |op: &Op| match op {
            Op::IntegrationQuery { operation_id, .. } => *operation_id == query,
            _ => false,
        };
        if !action.all_operations().any(is_call) {
            return None;
        } else if action.authorization.is_some() {
            return Some("asks for them under `authorization`".into());
        } else if action.authorization_policy.is_some() {
            return Some("asks for them under an authorization policy".into());
        } else if action.conditions().any(|condition| self.reads_caller(condition)) {
            return Some("asks for them under a guard that reads the caller".into());
        }
        let mut holders = Holders::default();
        action.all_operations().find_map(|op| {
            let takes_answer = op.expressions().any(|expr| holders.are_in(expr));
            match op {
                Op::IntegrationQuery { bind_as, .. } => holders.bind(*bind_as, is_call(op)),
                Op::ForEach { scope_id, .. } => holders.bind(*scope_id, takes_answer),
                _ => {}
            }
            let state = takes_answer.then(|| self.hidden_state_written_by(op)).flatten()?;
            Some(match self.read.state(state) {
                Some(_) => format!("keeps them in the `serverOnly` state `{state}`"),
                None => format!("keeps them in the table of `{state}`"),
            })
        })
    }

    fn reads_caller(&self, condition: &Expr) -> bool {
        let parts = |id| self.read.body(id).into_iter().flat_map(|node| node.expressions());
        let named = closure(named_in([condition]), |id| named_in(parts(id)));
        let is_caller = |part: &Expr| match part {
            Expr::Ref { target_id } => target_id.as_str() == reserved::PRINCIPAL,
            _ => false,
        };
        any_part(condition, is_caller)
            || named.into_iter().flat_map(parts).any(|expr| any_part(expr, is_caller))
    }

    /// An `invoke` writes all that its action can.
    fn hidden_state_written_by(&self, op: &Op) -> Option<Id> {
        let action = |id| self.read.body(id).and_then(|node| node.as_action());
        let callee = if let Op::Invoke { action_id, .. } = op { Some(*action_id) } else { None };
        let reached =
            closure(callee, |id| action(id).into_iter().flat_map(|it| it.callees()).copied());
        let nested = reached.into_iter().filter_map(action).flat_map(|it| it.all_operations());
        let mut written = std::iter::once(op).chain(nested).flat_map(|op| self.read.written_by(op));
        written.find(|id| self.is_hidden(*id) || self.read.entity_of_table(*id).is_some())
    }

    /// The outcome of an effect repeats a part of what the action gave it.
    pub(super) fn streamed_outcomes(&mut self, event_id: &Id) {
        let leak = self
            .actions_mentioning(*event_id)
            .find(|(_, action)| self.leaks_into(action, *event_id));
        let Some((action, _)) = leak else { return };
        let message =
            format!("`{event_id}` repeats `serverOnly` state that `{action}` gives to an effect");
        self.report(&rule::SERVER_ONLY_STATE_OBSERVED, event_id, message)
            .help(
                "Have a trigger of the event write what listeners may know to a state, and stream \
                 that.",
            )
            .details(json!({"actionId": action}));
    }

    fn leaks_into(&self, action: &Action, event_id: Id) -> bool {
        let names_hidden_state = |part: &Expr| match part {
            Expr::Ref { target_id } => self.is_hidden(*target_id),
            Expr::ExpressionRef { expression_id, .. } => {
                self.read.flow(*expression_id).names_hidden_state
            }
            _ => false,
        };
        let mut holders = Holders::default();
        action.all_operations().any(|op| {
            let is_secret =
                |expr: &Expr| holders.are_in(expr) || any_part(expr, names_hidden_state);
            match op {
                Op::ForEach { collection, scope_id, .. } => {
                    let is_secret = is_secret(collection);
                    holders.bind(*scope_id, is_secret);
                    false
                }
                // The items of a query are rows of a table, which no listener may have.
                Op::Query { bind_as, .. } => {
                    holders.bind(*bind_as, true);
                    false
                }
                _ if op
                    .outcome_events()
                    .is_none_or(|events| events.ids().all(|id| *id != event_id)) =>
                {
                    false
                }
                // What a service answers is its own. An insert answers with its rows, and a store
                // with its key.
                Op::IntegrationEffect { operation_id, idempotency_key, outcome, .. }
                    if outcome.succeeded_event_id != Some(event_id)
                        || self.read.policy(PolicyKey::InsertBatch, *operation_id).is_none() =>
                {
                    idempotency_key.as_ref().is_some_and(is_secret)
                }
                _ => op.expressions().any(is_secret),
            }
        })
    }
}
