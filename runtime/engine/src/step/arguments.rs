//! The arguments of an invocation, as they come from its caller.

use axiom_schema::{Diagnostic, Id};

use crate::program::ActionCode;
use crate::{FitError, Program, Sender, Value};

/// A client may send any number of undeclared keys.
const MAX_UNDECLARED_REPORTED: usize = 100;
const MAX_BLOB_REFERENCES: usize = 1000;

/// A record among the arguments whose entity is the blob entity of some storage.
#[derive(Clone, Debug, PartialEq)]
pub struct BlobReference {
    pub entity_id: Id,
    pub record: Value,
}

/// One value for each parameter, or every way in which the arguments do not fit.
pub(super) fn bind(
    program: &Program,
    action: &ActionCode,
    arguments: &Value,
) -> Result<Vec<Value>, Vec<Diagnostic>> {
    let id = action.id;
    let mut errors = Vec::new();
    match arguments {
        Value::Null => {}
        Value::Record(record) => {
            for (key, _) in record.iter() {
                let is_declared = action.parameters.iter().any(|it| it.id.as_str() == key);
                if !is_declared && errors.len() < MAX_UNDECLARED_REPORTED {
                    let message = format!("`{id}` has no parameter `{key:.200}`.");
                    errors.push(mismatch(message).with("parameterId", key));
                }
            }
        }
        _ => {
            let message = "`arguments` should be an object keyed by parameter id.";
            return Err(vec![mismatch(message.into())]);
        }
    }

    let mut locals = Vec::with_capacity(action.parameters.len() + action.queries.len());
    for parameter in &action.parameters {
        let name = parameter.id;
        let argument = arguments.field(name.as_str());
        match &parameter.value_type {
            _ if argument.is_null() && parameter.required => {
                let message = format!("`{id}` needs the argument `{name}`.");
                errors.push(mismatch(message).with("parameterId", name));
            }
            Some(declared) if !argument.is_null() => {
                match program.accept(argument, declared, Sender::Client) {
                    Ok(accepted) => locals.push(accepted),
                    Err(found) => errors.extend(found.into_iter().map(|it| about(name, it))),
                }
            }
            _ => locals.push(argument.clone()),
        }
    }
    if errors.is_empty() { Ok(locals) } else { Err(errors) }
}

fn about(parameter_id: Id, FitError { pointer, message, entity_id }: FitError) -> Diagnostic {
    let diagnostic = mismatch(format!("The argument `{parameter_id}{pointer}` {message}."))
        .with("parameterId", parameter_id)
        .with("pointer", pointer);
    match entity_id {
        Some(entity_id) => diagnostic.with("entityId", entity_id),
        None => diagnostic,
    }
}

fn mismatch(message: String) -> Diagnostic {
    Diagnostic::error("ARGUMENT_TYPE_MISMATCH", message)
}

/// The references to blobs at any depth of arguments that fit their parameters.
pub(super) fn blob_references(
    program: &Program,
    action: &ActionCode,
    arguments: &[Value],
) -> Result<Vec<BlobReference>, Diagnostic> {
    let storages = &program.ir().storages;
    let mut references = Vec::new();
    for (parameter, argument) in action.parameters.iter().zip(arguments) {
        let Some(declared) = parameter.value_type.as_ref().filter(|it| program.may_hold_blobs(it))
        else {
            continue;
        };
        program.for_each_record(argument, declared, &mut |entity_id, record| {
            let is_reference = storages.iter().any(|storage| storage.blob_entity_id == entity_id);
            if is_reference && references.len() <= MAX_BLOB_REFERENCES {
                references.push(BlobReference { entity_id, record: record.clone() });
            }
        });
    }
    if references.len() > MAX_BLOB_REFERENCES {
        let message = format!("The arguments may refer to at most {MAX_BLOB_REFERENCES} blobs.");
        return Err(Diagnostic::error("LIMIT_EXCEEDED", message));
    }
    Ok(references)
}
