//! A reference to a blob among an action's arguments is a *claim*: that the object exists, is as
//! described, and is the caller's to use.

use std::sync::Arc;

use axiom_engine::{BlobReference, Caller};
use axiom_schema::{Diagnostic, reserved};
use smol_str::SmolStr;

use super::owners::Owner;
use super::storage::{NOT_FOUND, Storage, ask_metadata, metadata_error};
use super::{Blobs, access, marks};
use crate::Value;
use crate::adapter::BlobInfo;
use crate::authority::Authority;
use crate::authority::core::Core;

type Then = Box<dyn FnOnce(&mut Authority, Claims, Option<Diagnostic>) + Send>;

/// The claims of one invocation. While they live, no sweep takes their objects.
#[derive(Clone, Default)]
pub(in crate::authority) struct Claims(Vec<Claim>);

#[derive(Clone)]
struct Claim {
    key: Arc<SmolStr>,
    reference: Value,
    /// The storages that use the reference's entity, and have not been asked yet.
    unasked: Vec<Storage>,
    found: Vec<(Storage, BlobInfo)>,
}

impl Blobs {
    pub(in crate::authority) fn claim(
        &mut self,
        core: &Core,
        references: &[BlobReference],
    ) -> Claims {
        let mut claims = Vec::with_capacity(references.len());
        for BlobReference { entity_id, record } in references {
            let may_hold_it = |storage: &Storage| storage.node(core).blob_entity_id == *entity_id;
            claims.push(Claim {
                key: self.pin(record.field(reserved::BLOB_KEY).text()),
                reference: record.clone(),
                unasked: Storage::all(core).filter(may_hold_it).collect(),
                found: Vec::new(),
            });
        }
        Claims(claims)
    }
}

impl Claims {
    pub(in crate::authority) fn are_looked_up(&self) -> bool {
        self.0.iter().all(|claim| claim.unasked.is_empty())
    }

    /// Asks the stores about each object, one at a time. `then` gets the claims back, and the error
    /// if a store failed.
    pub(in crate::authority) fn look_up(
        self,
        authority: &mut Authority,
        then: impl FnOnce(&mut Authority, Self, Option<Diagnostic>) + Send + 'static,
    ) {
        self.look_up_from(authority, 0, Box::new(then));
    }

    fn look_up_from(mut self, authority: &mut Authority, mut position: usize, then: Then) {
        let (storage, key) = loop {
            let Some(claim) = self.0.get_mut(position) else { return then(authority, self, None) };
            match claim.unasked.pop() {
                Some(storage) => break (storage, Arc::clone(&claim.key)),
                None => position += 1,
            }
        };
        ask_metadata(&mut authority.core, storage.id, &key, move |authority, answer| {
            match answer {
                Ok(info) => self.0[position].found.push((storage, info)),
                Err(error) if error.code == NOT_FOUND => {}
                Err(error) => {
                    return then(authority, self, Some(metadata_error(storage.id, error)));
                }
            }
            self.look_up_from(authority, position, then);
        });
    }

    /// Whether every claim is true, going by what the stores answered and by the current state.
    pub(in crate::authority) fn hold(&self, core: &mut Core, caller: &Caller) -> bool {
        self.0.iter().all(|claim| {
            claim.found.iter().any(|(storage, info)| {
                describes(&claim.reference, info) && may_use(core, *storage, info, caller)
            })
        })
    }
}

/// A trigger has no principal for a rule to judge, so for the system it is enough that the object
/// exists.
fn may_use(core: &mut Core, storage: Storage, info: &BlobInfo, caller: &Caller) -> bool {
    marks::count(core, storage.id, info) == 0
        && (caller.is_system
            || Owner::of(info).is(core, &caller.principal)
            || access::may_read(core, storage, info, &caller.principal))
}

fn describes(reference: &Value, info: &BlobInfo) -> bool {
    reference.field(reserved::BLOB_MEDIA_TYPE).as_text() == Some(&info.media_type)
        && *reference.field(reserved::BLOB_SIZE) == Value::Number(info.size as f64)
}
