//! Admitting a form: a request that brings a file, and invokes an action with it.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};

use super::storage::Storage;
use super::{access, owners};
use crate::Value;
use crate::adapter::BlobStore;
use crate::authority::Authority;
use crate::authority::core::Core;

/// Permission to stage one file. Its holder must delete the file unless an action takes it.
#[non_exhaustive]
pub struct FormPass {
    pub store: Arc<dyn BlobStore>,
    /// For `Upload::owner`. It lets a sweep find the file if its holder dies.
    pub owner: String,
}

impl Authority {
    /// Judges whether the caller may upload to the storage and invoke the action. The invocation is
    /// judged again when it is made.
    pub fn admit_form(
        &mut self,
        action_id: Id,
        storage_id: Id,
        credential: Option<String>,
        reply: impl FnOnce(Result<FormPass, Diagnostic>) + Send + 'static,
    ) {
        access::admit_to_storage(
            self,
            storage_id.as_str(),
            credential,
            move |authority, admission| match admission {
                Ok((storage, principal)) => authority.core.queue.chore(
                    "form-access",
                    move |authority| judge(&mut authority.core, action_id, storage, &principal),
                    |_, verdict| reply(verdict.flatten()),
                ),
                Err(why) => reply(Err(why)),
            },
        );
    }
}

fn judge(
    core: &mut Core,
    action_id: Id,
    storage: Storage,
    principal: &Value,
) -> Result<FormPass, Diagnostic> {
    let caller = core.client(principal.clone());
    match axiom_engine::admit(&mut core.state, action_id.as_str(), &caller, &mut core.draws) {
        Ok(()) => {}
        Err(why) if why.code == "AUTHORIZATION_DENIED" => return Err(why),
        // The action is unknown, or is only for the system.
        Err(_) => {
            let message = format!("The client may not invoke `{action_id}`.");
            return Err(Diagnostic::error("INVOCATION_SOURCE_NOT_ALLOWED", message));
        }
    }
    access::check_uploader(core, storage, principal)?;
    Ok(FormPass { store: storage.store(core), owner: owners::of_form(core, principal) })
}
