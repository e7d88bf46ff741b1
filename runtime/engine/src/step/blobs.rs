//! The blobs that the arguments of an invocation refer to.

use axiom_schema::graph::Parameter;
use axiom_schema::{Diagnostic, Id};

use crate::{Program, Value};

const MAX_BLOB_REFERENCES: usize = 1000;

/// A record among the arguments whose entity is the blob entity of some storage.
#[derive(Clone, Debug, PartialEq)]
pub struct BlobReference {
    pub entity_id: Id,
    pub record: Value,
}

/// The references to blobs at any depth of arguments that fit their parameters.
pub(crate) fn blob_references(
    program: &Program,
    parameters: &[Parameter],
    arguments: &[Value],
) -> Result<Vec<BlobReference>, Diagnostic> {
    let storages = &program.ir().storages;
    let mut references = Vec::new();
    for (parameter, argument) in parameters.iter().zip(arguments) {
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

/// A missing object, a forbidden one and one that is described wrongly all get this same answer.
pub fn blob_denial() -> Diagnostic {
    let message = "A blob reference must name an object that the caller uploaded or may read, \
        with its media type and size.";
    Diagnostic::error("BLOB_ACCESS_DENIED", message)
}
