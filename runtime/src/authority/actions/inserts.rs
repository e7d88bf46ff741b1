//! Effects that the store carries out inside their action's commit, as `insertBatch` declares.

use std::sync::Arc;

use axiom_engine::{Intent, Sender};
use axiom_schema::transport::ColumnValue;
use axiom_schema::{Diagnostic, Id};

use super::Invoker;
use crate::Value;
use crate::adapter::{EffectStatus, Fact, Insert, MAX_INSERT_BYTES, Outbound};
use crate::authority::core::Core;

/// Whether the effect of an integration can be carried out, if it is an insert.
pub(super) fn check(core: &Core, intent: &Intent, invoker: &Invoker) -> Result<(), Diagnostic> {
    let (program, id) = (&core.program, intent.operation_id);
    let (Some(policy), Some(operation)) = (program.insert_batch(id), program.operation(id)) else {
        return Ok(());
    };
    let refuse = |code: &'static str, why: String| {
        Err(Diagnostic::error(code, format!("`{id}` inserted nothing: {why}.")))
    };
    for value in policy.values.values() {
        if let ColumnValue::Principal { field } = value
            && invoker.caller.principal.field(field.as_str()).is_blank()
        {
            return refuse("AUTHORIZATION_DENIED", format!("the caller has no `{field}`"));
        }
    }
    if invoker.request_id.is_none() && !invoker.caller.is_system && !invoker.is_dry_run {
        let why = "the request needs a `requestId`, so that a repeat inserts nothing";
        return refuse("REQUEST_ID_REQUIRED", why.into());
    }
    let items = intent.arguments.get(policy.input_field.as_str()).unwrap_or(&Value::Null);
    let (count, most) = (items.as_list().map_or(0, |list| list.len() as u64), policy.max_items());
    if !(1..=most).contains(&count) {
        let why = format!("it takes 1 to {most} items, and was given {count}");
        return refuse("LIMIT_EXCEEDED", why);
    }
    let parameter = operation.parameters.iter().find(|it| it.id == policy.input_field);
    if let Some(declared) = parameter.and_then(|parameter| parameter.value_type.as_ref())
        && let Err(errors) = program.accept(items, declared, Sender::Client)
    {
        let why = format!("`{}{}` {}", policy.input_field, errors[0].pointer, errors[0].message);
        return refuse("TYPE_MISMATCH", why);
    }
    if items.canonical().len() > MAX_INSERT_BYTES {
        let why = format!("its items may take at most {MAX_INSERT_BYTES} bytes");
        return refuse("LIMIT_EXCEEDED", why);
    }
    match core.commits.insert_error(invoker.trigger_id) {
        Some(why) => Err(why.clone()),
        None => Ok(()),
    }
}

/// The rows as JSON, if the store is to carry out this effect. A store that takes no inserts, such
/// as a scenario's, leaves it to the integration like any other effect.
pub(super) fn rows(core: &Core, intent: &Intent, principal: &Value) -> Option<Arc<str>> {
    let policy = core.program.insert_batch(intent.operation_id)?;
    if intent.storage.is_some() || !core.adapters.persistence.takes_inserts() {
        return None;
    }
    let mut rows = Vec::new();
    for item in intent.arguments.get(policy.input_field.as_str())?.as_list()?.iter() {
        let cells = policy.values.iter().map(|(column, source)| {
            let value = match source {
                ColumnValue::Item { field } => item.field(field.as_str()),
                ColumnValue::Principal { field } => principal.field(field.as_str()),
                ColumnValue::Unknown(_) => &Value::Null,
            };
            (column.as_str(), value.clone())
        });
        rows.push(Value::Record(cells.collect()));
    }
    Some(Value::from(rows).canonical().into())
}

/// The effect is staged as one that has succeeded, since the commit is stored only if it has.
pub(super) fn stage(
    core: &mut Core,
    mut outbound: Outbound,
    rows: Arc<str>,
    trigger_id: Option<Id>,
) {
    (outbound.record.status, outbound.record.attempts) = (EffectStatus::Succeeded, 1);
    outbound.lease = core.instance.lease(core.settings.call_timeout_ms);
    let key = outbound.record.key();
    if outbound.record.succeeded_event_id.is_some() {
        core.stage_fact(key.clone(), Some(Fact::Effect(Arc::new(outbound.clone()))));
    }
    let (operation_id, program) = (outbound.record.operation_id, Arc::clone(&core.program));
    let insert = Insert { operation_id, rows, program, key, answer: Arc::default() };
    core.commits.stage_insert(insert, outbound, trigger_id);
}
