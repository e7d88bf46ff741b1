//! The arguments of an action or a query, as they come from its caller.

use axiom_schema::graph::Parameter;
use axiom_schema::{Diagnostic, Id};

use super::{FitError, Program, Sender};
use crate::Value;

/// A client may send any number of undeclared keys.
const MAX_UNDECLARED_REPORTED: usize = 100;

impl Program {
    /// One value for each parameter of the node `id`, or a diagnostic with `code` for every way in
    /// which the arguments do not fit.
    pub(crate) fn bind(
        &self,
        id: Id,
        parameters: &[Parameter],
        arguments: &Value,
        code: &'static str,
    ) -> Result<Vec<Value>, Vec<Diagnostic>> {
        let mismatch = |message: String| Diagnostic::error(code, message);
        let mut errors = Vec::new();
        match arguments {
            Value::Null => {}
            Value::Record(record) => {
                for (key, _) in record.iter() {
                    let is_declared = parameters.iter().any(|it| it.id.as_str() == key);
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

        let mut locals = Vec::with_capacity(parameters.len());
        for parameter in parameters {
            let name = parameter.id;
            let argument = arguments.field(name.as_str());
            match &parameter.value_type {
                _ if argument.is_null() && parameter.required => {
                    let message = format!("`{id}` needs the argument `{name}`.");
                    errors.push(mismatch(message).with("parameterId", name));
                }
                Some(declared) if !argument.is_null() => {
                    match self.accept(argument, declared, Sender::Client) {
                        Ok(accepted) => locals.push(accepted),
                        Err(found) => {
                            errors.extend(found.into_iter().map(|it| about(name, it, code)));
                        }
                    }
                }
                _ => locals.push(argument.clone()),
            }
        }
        if errors.is_empty() { Ok(locals) } else { Err(errors) }
    }
}

fn about(parameter_id: Id, error: FitError, code: &'static str) -> Diagnostic {
    let FitError { pointer, message, entity_id } = error;
    let message = format!("The argument `{parameter_id}{pointer}` {message}.");
    let diagnostic =
        Diagnostic::error(code, message).with("parameterId", parameter_id).with("pointer", pointer);
    match entity_id {
        Some(entity_id) => diagnostic.with("entityId", entity_id),
        None => diagnostic,
    }
}
