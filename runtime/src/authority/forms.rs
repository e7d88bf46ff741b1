//! Admitting a form: a request that brings a file, and invokes an action with it.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};

use super::Authority;
use crate::Value;
use crate::adapter::{BlobInfo, BlobStore};

/// A form's file is owned by `form:INSTANCE:CALLER`. No caller's name begins like that.
const FORM: &str = "form:";
/// An action claims a form's file as soon as it is whole, so after this long none will.
const ABANDONED_AFTER_MS: u64 = 5 * 60_000;

/// The leave to stage one file. Its holder must delete the file unless an action takes it.
#[non_exhaustive]
pub struct FormPass {
    pub store: Arc<dyn BlobStore>,
    /// For `Upload::owner`. It lets a sweep find the file if its holder dies.
    pub owner: String,
}

fn instance_and_caller(info: &BlobInfo) -> Option<(&str, &str)> {
    info.owner.as_deref()?.strip_prefix(FORM)?.split_once(':')
}

/// The name of the caller who uploaded it.
pub(super) fn uploader(info: &BlobInfo) -> Option<&str> {
    instance_and_caller(info).map(|(_, caller)| caller).or(info.owner.as_deref())
}

impl Authority {
    /// Judges whether the caller may upload to the storage and invoke the action. The invocation is judged again.
    pub fn admit_form(
        &mut self,
        action_id: Id,
        storage_id: Id,
        credential: Option<String>,
        reply: impl FnOnce(Result<FormPass, Diagnostic>) + Send + 'static,
    ) {
        self.admit_to_storage(storage_id.as_str(), credential, move |authority, admission| match admission {
            Ok((storage, principal)) => authority.chore(
                move |authority| authority.judge_form(action_id, storage, &principal),
                |_, verdict| reply(verdict.and_then(|verdict| verdict.map_err(|why| *why))),
            ),
            Err(why) => reply(Err(why)),
        });
    }

    fn judge_form(&mut self, action_id: Id, storage: usize, principal: &Value) -> Result<FormPass, Box<Diagnostic>> {
        let program = Arc::clone(&self.program);
        let action = program.action(action_id.as_str()).filter(|action| action.allows_client).ok_or_else(|| {
            Diagnostic::error("INVOCATION_SOURCE_NOT_ALLOWED", format!("The client may not invoke `{action_id}`."))
        })?;
        self.admit_if_anonymous(action, principal)?;
        self.authorize(action, principal)?;
        if let Some(denial) = self.refuse_uploader(storage, principal) {
            return Err(Box::new(denial));
        }
        let owner = format!("{FORM}{}:{}", self.instance, self.caller_name(principal));
        Ok(FormPass { store: self.store_of(storage), owner })
    }

    /// Whether this staged object is the file of a form that nobody is carrying out any more.
    pub(super) fn is_abandoned(&self, info: &BlobInfo, age_ms: u64) -> bool {
        instance_and_caller(info).is_some_and(|(instance, _)| {
            age_ms >= ABANDONED_AFTER_MS || (instance != self.instance && !self.pipeline.is_shared)
        })
    }
}
