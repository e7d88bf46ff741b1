//! Whether a document is a Server IR that this runtime can run. Arity and operand types are judged
//! when it runs.

use axiom_schema::graph::When;
use axiom_schema::ir::{Contract, ServerIr};
use axiom_schema::json::{self, pointer_step};
use axiom_schema::schedule::Schedule;
use axiom_schema::shape::{self, Shape, ShapeErrorKind, Unknown};
use axiom_schema::transport::Policies;
use axiom_schema::{Diagnostic, Id, reserved};
use rustc_hash::FxHashSet;

use super::structure::{self, diagnostic_at};
use super::workflow_admission;

const MAX_DIAGNOSTICS: usize = 100;

pub(super) fn read(text: &str) -> Result<ServerIr, Vec<Diagnostic>> {
    let ir = read_document(text).map_err(|mut errors| {
        errors.extend(workflow_admission::of_malformed(&errors));
        errors
    })?;
    let errors: Vec<_> = workflow_admission::check(&ir).take(MAX_DIAGNOSTICS).collect();
    if errors.is_empty() { Ok(ir) } else { Err(errors) }
}

/// The outline is judged before all else, and the guards before the contract.
fn read_document(text: &str) -> Result<ServerIr, Vec<Diagnostic>> {
    let members = json::members(text).unwrap_or_default();
    let decoded: Result<ServerIr, _> = decode(text, "the Server IR", "INVALID_SERVER_IR");
    // The decoder takes null for an empty collection, and misses no other fault of the outline.
    let has_null = members.iter().any(|(key, it)| *it == "null" && structure::is_collection(key));
    if (decoded.is_err() || has_null)
        && let Ok(document) = json::parse(&json::well_formed(text))
    {
        let mut errors = structure::check(&document);
        errors.truncate(MAX_DIAGNOSTICS);
        if !errors.is_empty() {
            return Err(errors);
        }
    }
    let (ir, mut errors) = (decoded?, Vec::new());
    check_actions(&ir, &mut errors);
    errors.extend(check_contract(&ir));
    check_ids(&ir, &mut errors);
    check_tables(&ir, &mut errors);
    check_schedules(&ir, &mut errors);
    errors.truncate(MAX_DIAGNOSTICS);
    if errors.is_empty() { Ok(ir) } else { Err(errors) }
}

pub(super) fn read_policies(text: &str) -> Result<Policies, Vec<Diagnostic>> {
    decode(text, "the text of the policies", "INVALID_POLICIES")
}

fn decode<T: Shape>(text: &str, name: &str, code: &'static str) -> Result<T, Vec<Diagnostic>> {
    let (decoded, errors) = shape::decode(text)
        .map_err(|error| vec![diagnostic_at(code, "", &format!("{name} is not JSON: {error}"))])?;
    let is_fatal = |kind| {
        use ShapeErrorKind::{DuplicateKey, Malformed, UnknownWord};
        matches!(
            kind,
            Malformed | DuplicateKey | UnknownWord(Unknown::Validated | Unknown::Malformed)
        )
    };
    let errors: Vec<_> = (errors.into_iter().filter(|error| is_fatal(error.kind)))
        .map(|error| diagnostic_at(code, &error.pointer, &error.message))
        .take(MAX_DIAGNOSTICS)
        .collect();
    if errors.is_empty() { Ok(decoded) } else { Err(errors) }
}

fn invalid(pointer: &str, message: String) -> Diagnostic {
    diagnostic_at("INVALID_SERVER_IR", pointer, &message)
}

fn check_contract(ir: &ServerIr) -> Option<Diagnostic> {
    let needed = ir.lowest_contract();
    let message = match Contract::ALL.iter().find(|contract| contract.label() == ir.contract) {
        Some(declared) if *declared >= needed => return None,
        Some(_) => format!(
            "the document declares the contract `{}`, but needs `{}`",
            ir.contract,
            needed.label()
        ),
        None => {
            let known: Vec<_> = Contract::ALL.iter().map(|contract| contract.label()).collect();
            format!("the contract `{}` is not one of {}", ir.contract, known.join(", "))
        }
    };
    Some(Diagnostic::error("UNSUPPORTED_CONTRACT", message).with("pointer", "/contract"))
}

fn check_actions(ir: &ServerIr, errors: &mut Vec<Diagnostic>) {
    for (key, action) in ir.actions.iter() {
        let pointer = |part: &str| format!("/actions{}/{part}", pointer_step(key.as_str()));
        if *key != action.id {
            let message = format!("the action `{}` is listed under another id", action.id);
            errors.push(invalid(&pointer("id"), message));
        }
        // Only `preconditions` run, so a guard that is not among them would protect nothing.
        let guards = action.guards.iter().map(|guard| &guard.condition);
        if !guards.eq(action.preconditions.iter().take(action.guards.len())) {
            let message = "`guards` and `preconditions` differ; compile the graph again";
            errors.push(diagnostic_at("SERVER_IR_NOT_NORMALIZED", &pointer("guards"), message));
        }
    }
}

/// A table that is misdeclared, or a second read policy, would leave rows unguarded.
fn check_tables(ir: &ServerIr, errors: &mut Vec<Diagnostic>) {
    let mut with_table = FxHashSet::default();
    for (index, state) in ir.states.iter().enumerate() {
        let id = state.id;
        if id.as_str().starts_with(reserved::HIDDEN_TABLE_PREFIX) {
            let message = format!("`{id}` is reserved for a table that no state declares");
            errors.push(invalid(&format!("/states/{index}/id"), message));
        }
        if !state.table {
            continue;
        }
        let entity = ir.entities.iter().find(|entity| Some(entity.id) == state.table_entity());
        let why = match entity.filter(|entity| entity.identity_field_id.is_some()) {
            None => "a collection of an entity that has an identity field",
            Some(_) if !state.is_canonical() => "neither derived, a draft nor ephemeral",
            Some(_) if ir.observable_state_ids.contains(&id) => "`serverOnly`",
            Some(entity) if !with_table.insert(entity.id) => "the only one of its entity",
            Some(_) => continue,
        };
        let message = format!("`{id}` is a table, so it must be {why}");
        errors.push(invalid(&format!("/states/{index}/table"), message));
    }
    let mut governed = FxHashSet::default();
    for (index, policy) in ir.read_policies.iter().enumerate() {
        if !governed.insert(policy.entity_id) {
            let message = format!("`{}` has a read policy already", policy.entity_id);
            errors.push(invalid(&format!("/readPolicies/{index}/entityId"), message));
        }
    }
}

fn check_schedules(ir: &ServerIr, errors: &mut Vec<Diagnostic>) {
    for (index, trigger) in ir.triggers.iter().enumerate() {
        if let When::Schedule { cron, time_zone } = &trigger.when
            && let Err(error) = Schedule::parse(cron, time_zone.as_deref())
        {
            let pointer = format!("/triggers/{index}/when/{}", error.key());
            errors.push(invalid(&pointer, error.to_string()));
        }
    }
}

fn check_ids(ir: &ServerIr, errors: &mut Vec<Diagnostic>) {
    let mut declared = |list: &str, ids: &mut dyn Iterator<Item = Id>| {
        let mut seen = FxHashSet::default();
        for (index, id) in ids.enumerate().filter(|(_, id)| !seen.insert(*id)) {
            errors
                .push(invalid(&format!("/{list}/{index}/id"), format!("`{id}` is declared twice")));
        }
        seen
    };
    macro_rules! declared {
        ($list:ident) => {
            declared(stringify!($list), &mut ir.$list.iter().map(|node| node.id))
        };
    }
    let (states, events, integrations) =
        (declared!(states), declared!(events), declared!(integrations));
    let _ =
        (declared!(entities), declared!(triggers), declared!(subscriptions), declared!(storages));
    let _ = (declared!(queries), declared!(relationships), declared!(workflows));
    declared("readPolicies", &mut ir.read_policies.iter().map(|node| node.id));
    declared("authorizationPolicies", &mut ir.authorization_policies.iter().map(|node| node.id));
    let actions = ir.actions.iter().map(|(id, _)| *id).collect();
    let mut require = |known: &FxHashSet<Id>, kind: &str, id: Id, pointer: std::fmt::Arguments| {
        if !known.contains(&id) {
            errors.push(invalid(&pointer.to_string(), format!("there is no {kind} `{id}`")));
        }
    };
    for (index, id) in ir.observable_state_ids.iter().enumerate() {
        require(&states, "state", *id, format_args!("/observableStateIds/{index}"));
    }
    for (index, trigger) in ir.triggers.iter().enumerate() {
        require(&actions, "action", trigger.action_id, format_args!("/triggers/{index}/actionId"));
        if let Some(event_id) = trigger.event_id() {
            require(&events, "event", event_id, format_args!("/triggers/{index}/when/eventId"));
        }
    }
    for (index, feed) in ir.subscriptions.iter().enumerate() {
        require(&events, "event", feed.event_id, format_args!("/subscriptions/{index}/eventId"));
        require(
            &integrations,
            "integration",
            feed.integration_id,
            format_args!("/subscriptions/{index}/integrationId"),
        );
    }
}
