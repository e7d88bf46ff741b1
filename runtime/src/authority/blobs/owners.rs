//! Whose a staged object is.
//!
//! `BlobInfo::owner` has the form `[store:ID:][form:INSTANCE:]CALLER`. It can be read back because
//! no caller's name begins with `store:` or `form:`.

use crate::Value;
use crate::adapter::{BlobInfo, Fact, Profile};
use crate::authority::callers::caller_name;
use crate::authority::core::Core;

const STORE: &str = "store:";
const FORM: &str = "form:";
/// The age at which a file that was uploaded with a form counts as abandoned. The form's action
/// runs as soon as the upload ends, so a file that is still staged by then will not be used.
const ABANDONED_AFTER_MS: u64 = 5 * 60_000;

pub(super) struct Owner<'a> {
    store_id: Option<&'a str>,
    /// Set if the object is the file of a form.
    form_instance: Option<&'a str>,
    caller: Option<&'a str>,
}

impl<'a> Owner<'a> {
    pub(super) fn of(info: &'a BlobInfo) -> Self {
        let mut rest = info.owner.as_deref();
        let mut take = |label: &str| {
            let (part, after) = rest?.strip_prefix(label)?.split_once(':')?;
            rest = Some(after);
            Some(part)
        };
        let (store_id, form_instance) = (take(STORE), take(FORM));
        Self { store_id, form_instance, caller: rest }
    }

    /// Whether it was uploaded to a server on another store, whose actions this one cannot know.
    pub(super) fn is_of_another_store(&self, core: &Core) -> bool {
        self.store_id.is_some_and(|id| Some(id) != store_id(core))
    }

    /// Whether this principal uploaded it, to a server on this store.
    pub(super) fn is(&self, core: &Core, principal: &Value) -> bool {
        self.caller == Some(&caller_name(&core.program, principal))
            && !self.is_of_another_store(core)
    }

    /// Whether it is the file of a form that nobody is carrying out any more.
    pub(super) fn has_abandoned(&self, core: &Core, age_ms: u64) -> bool {
        let Some(instance) = self.form_instance else { return false };
        // If the store is not shared, any other instance is an earlier process.
        let has_ended = instance != core.instance.name() && !core.commits.is_shared();
        has_ended || age_ms >= ABANDONED_AFTER_MS
    }
}

pub(super) fn of_upload(core: &Core, principal: &Value) -> String {
    format!("{}{}", store_label(core), caller_name(&core.program, principal))
}

pub(super) fn of_form(core: &Core, principal: &Value) -> String {
    let caller = caller_name(&core.program, principal);
    format!("{}{FORM}{}:{caller}", store_label(core), core.instance.name())
}

fn store_label(core: &Core) -> String {
    store_id(core).map(|id| format!("{STORE}{id}:")).unwrap_or_default()
}

fn store_id(core: &Core) -> Option<&str> {
    let Fact::Profile(profile) = core.ledger.get(&Profile::key())? else { return None };
    profile.store_id.as_deref()
}
