//! Admitting a form: a request that brings a file, and invokes an action with it.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::owners::Owner;
use crate::Value;
use crate::adapter::{BlobInfo, BlobStore};

/// An action claims a form's file as soon as it is whole, so after this long none will.
const ABANDONED_AFTER_MS: u64 = 5 * 60_000;

/// The leave to stage one file. Its holder must delete the file unless an action takes it.
#[non_exhaustive]
pub struct FormPass {
    pub store: Arc<dyn BlobStore>,
    /// For `Upload::owner`. It lets a sweep find the file if its holder dies.
    pub owner: String,
}

impl Authority {
    /// Judges whether the caller may upload to the storage and invoke the action. The invocation is
    /// judged again.
    pub fn admit_form(
        &mut self,
        action_id: Id,
        storage_id: Id,
        credential: Option<String>,
        reply: impl FnOnce(Result<FormPass, Diagnostic>) + Send + 'static,
    ) {
        self.admit_to_storage(storage_id.as_str(), credential, move |authority, admission| {
            match admission {
                Ok((storage, principal)) => authority.chore(
                    move |authority| authority.judge_form(action_id, storage, &principal),
                    |_, verdict| reply(verdict.and_then(|verdict| verdict.map_err(|why| *why))),
                ),
                Err(why) => reply(Err(why)),
            }
        });
    }

    fn judge_form(
        &mut self,
        action_id: Id,
        storage: usize,
        principal: &Value,
    ) -> Result<FormPass, Box<Diagnostic>> {
        let program = Arc::clone(&self.program);
        let action = program
            .action(action_id.as_str())
            .filter(|action| action.allows_client)
            .ok_or_else(|| {
                Diagnostic::error(
                    "INVOCATION_SOURCE_NOT_ALLOWED",
                    format!("The client may not invoke `{action_id}`."),
                )
            })?;
        self.admit_if_anonymous(action, principal)?;
        self.authorize(action, principal)?;
        if let Some(denial) = self.refuse_uploader(storage, principal) {
            return Err(Box::new(denial));
        }
        Ok(FormPass { store: self.store_of(storage), owner: self.form_owner(principal) })
    }

    /// Whether this staged object is the file of a form that nobody is carrying out any more.
    pub(super) fn is_abandoned(&self, info: &BlobInfo, age_ms: u64) -> bool {
        Owner::of(info).form_instance.is_some_and(|instance| {
            age_ms >= ABANDONED_AFTER_MS || (instance != self.instance && !self.pipeline.is_shared)
        })
    }
}
