//! A reference to a blob among an action's arguments is a claim: that the object exists, is as
//! described, and is the caller's to use.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use axiom_schema::{Diagnostic, Id, reserved};
use smol_str::SmolStr;

use super::Authority;
use super::blobs::DENIED;
use super::call::{Call, Invoker};
use super::owners::Owner;
use super::query::metadata_failure;
use crate::Value;
use crate::adapter::BlobInfo;
use crate::program::ActionCode;

const MAX_CLAIMS: usize = 1000;

type Resumption = Box<dyn FnOnce(&mut Authority, Call) + Send>;

#[derive(Clone)]
pub(super) struct Claim {
    /// While this lives, no sweep takes the key.
    key: Arc<SmolStr>,
    reference: Value,
    /// The storages that use the reference's entity, and have not been asked yet.
    unasked: Vec<usize>,
    found: Vec<(usize, BlobInfo)>,
}

impl Claim {
    pub(super) fn is_looked_up(&self) -> bool {
        self.unasked.is_empty()
    }
}

/// The keys that invocations in progress refer to.
#[derive(Default)]
pub(super) struct Pins(Vec<Weak<SmolStr>>);

impl Pins {
    fn pin(&mut self, key: SmolStr) -> Arc<SmolStr> {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|pin| pin.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        let key = Arc::new(key);
        self.0.push(Arc::downgrade(&key));
        key
    }

    pub(super) fn keys(&self) -> HashSet<SmolStr> {
        self.0.iter().filter_map(Weak::upgrade).map(|key| SmolStr::clone(&key)).collect()
    }
}

impl Authority {
    pub(super) fn pin_claims(
        &mut self,
        action: &ActionCode,
        arguments: &[Value],
    ) -> Result<Vec<Claim>, Vec<Diagnostic>> {
        let (storages, mut claims) = (&self.program.ir().storages, Vec::new());
        for (parameter, argument) in action.parameters.iter().zip(arguments) {
            let Some(declared) =
                parameter.value_type.as_ref().filter(|it| self.wiring.may_hold_blobs(it))
            else {
                continue;
            };
            self.program.for_each_record(argument, declared, &mut |entity: Id, record: &Value| {
                let unasked: Vec<_> = (0..storages.len())
                    .filter(|&at| storages[at].blob_entity_id == entity)
                    .collect();
                if !unasked.is_empty() && claims.len() <= MAX_CLAIMS {
                    let key = self.pins.pin(record.field(reserved::BLOB_KEY).text());
                    claims.push(Claim {
                        key,
                        reference: record.clone(),
                        unasked,
                        found: Vec::new(),
                    });
                }
            });
        }
        if claims.len() > MAX_CLAIMS {
            let message = format!("The arguments may refer to at most {MAX_CLAIMS} blobs.");
            return Err(vec![Diagnostic::error("LIMIT_EXCEEDED", message)]);
        }
        Ok(claims)
    }

    pub(super) fn look_up_claims(&mut self, mut call: Call, first: usize, then: Resumption) {
        let mut later = call.claims.iter_mut().enumerate().skip(first);
        let Some((position, storage)) =
            later.find_map(|(position, claim)| Some((position, claim.unasked.pop()?)))
        else {
            return then(self, call);
        };
        let (storage_id, key) =
            (self.program.ir().storages[storage].id, Arc::clone(&call.claims[position].key));
        self.ask_metadata(storage_id, &key, move |authority, answer| {
            match answer {
                Ok(info) => call.claims[position].found.push((storage, info)),
                Err(failure) if failure.code == "BLOB_NOT_FOUND" => {}
                Err(failure) => {
                    call.failure = Some(metadata_failure(storage_id, failure));
                    return then(authority, call);
                }
            }
            authority.look_up_claims(call, position, then);
        });
    }

    /// A missing object, a forbidden one and one that is described wrongly all get the same answer.
    pub(super) fn judge_claims(&mut self, call: &Call) -> Result<(), Box<Diagnostic>> {
        let mut holds = |claim: &Claim| {
            claim.found.iter().any(|(storage, info)| {
                describes(&claim.reference, info) && self.may_use(*storage, info, &call.invoker)
            })
        };
        if call.claims.iter().all(&mut holds) {
            return Ok(());
        }
        let message = "A blob reference must name an object that the caller uploaded or may read, with its media type and size.";
        Err(Box::new(Diagnostic::error(DENIED, message)))
    }

    /// A trigger has no principal for a rule to judge, so for the system it is enough that the
    /// object exists.
    fn may_use(&mut self, storage: usize, info: &BlobInfo, invoker: &Invoker) -> bool {
        !self.is_swept(self.storage_id(storage), info)
            && (invoker.is_system
                || (Owner::of(info).caller == Some(&self.caller_name(&invoker.principal))
                    && !self.is_of_another_store(info))
                || self.may_read(storage, info, &invoker.principal))
    }
}

fn describes(reference: &Value, info: &BlobInfo) -> bool {
    reference.field(reserved::BLOB_MEDIA_TYPE).as_text() == Some(&info.media_type)
        && *reference.field(reserved::BLOB_SIZE) == Value::Number(info.size as f64)
}
