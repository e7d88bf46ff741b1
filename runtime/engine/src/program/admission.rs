//! Whether a document is a Server IR that this runtime can run. Arity and operand types are judged
//! when it runs.

use axiom_schema::ir::{Contract, ServerIr};
use axiom_schema::json::pointer_step;
use axiom_schema::shape::{self, Shape, ShapeErrorKind, Unknown};
use axiom_schema::transport::Policies;
use axiom_schema::{Diagnostic, Id};
use rustc_hash::FxHashSet;

const MAX_DIAGNOSTICS: usize = 100;

pub(super) fn read(text: &str) -> Result<ServerIr, Vec<Diagnostic>> {
    let ir: ServerIr = decode(text, "the Server IR", invalid)?;
    let mut errors = Vec::from_iter(check_contract(&ir));
    check_actions(&ir, &mut errors);
    check_ids(&ir, &mut errors);
    errors.truncate(MAX_DIAGNOSTICS);
    if errors.is_empty() { Ok(ir) } else { Err(errors) }
}

pub(super) fn read_policies(text: &str) -> Result<Policies, Vec<Diagnostic>> {
    decode(text, "the text of the policies", |pointer, message| {
        diagnostic_at("INVALID_POLICIES", pointer, message)
    })
}

fn decode<T: Shape>(
    text: &str,
    name: &str,
    refuse: fn(&str, String) -> Diagnostic,
) -> Result<T, Vec<Diagnostic>> {
    let (decoded, errors) = shape::decode(text)
        .map_err(|error| vec![refuse("", format!("{name} is not JSON: {error}"))])?;
    let is_fatal = |kind| {
        use ShapeErrorKind::{DuplicateKey, Malformed, UnknownWord};
        matches!(
            kind,
            Malformed | DuplicateKey | UnknownWord(Unknown::Validated | Unknown::Malformed)
        )
    };
    let errors: Vec<_> = (errors.into_iter().filter(|error| is_fatal(error.kind)))
        .map(|error| refuse(&error.pointer, error.message))
        .take(MAX_DIAGNOSTICS)
        .collect();
    if errors.is_empty() { Ok(decoded) } else { Err(errors) }
}

fn invalid(pointer: &str, message: String) -> Diagnostic {
    diagnostic_at("INVALID_SERVER_IR", pointer, message)
}

fn diagnostic_at(code: &'static str, pointer: &str, message: String) -> Diagnostic {
    let message = if pointer.is_empty() { message } else { format!("at {pointer}: {message}") };
    Diagnostic::error(code, message).with("pointer", pointer)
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
        let mut refuse = |part: &str, message| {
            errors
                .push(invalid(&format!("/actions{}/{part}", pointer_step(key.as_str())), message));
        };
        if *key != action.id {
            refuse("id", format!("the action `{}` is listed under another id", action.id));
        }
        // Only `preconditions` run, so a guard that is not among them would protect nothing.
        if !action.conditions().eq(&action.preconditions) {
            refuse("guards", "`guards` and `preconditions` differ; compile the graph again".into());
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
