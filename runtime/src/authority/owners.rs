//! Whose a staged object is. `BlobInfo::owner` is `[store:ID:][form:INSTANCE:]CALLER`, and no
//! caller's name begins like either of those parts.

use super::Authority;
use crate::Value;
use crate::adapter::{BlobInfo, Fact, Profile};

const STORE: &str = "store:";
const FORM: &str = "form:";

pub(super) struct Owner<'a> {
    store_id: Option<&'a str>,
    /// Set if the object is the file of a form.
    pub form_instance: Option<&'a str>,
    pub caller: Option<&'a str>,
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
}

impl Authority {
    fn store_id(&self) -> Option<&str> {
        if let Some(Fact::Profile(it)) = self.ledger.get(&Profile::key()) {
            it.store_id.as_deref()
        } else {
            None
        }
    }

    fn store_label(&self) -> String {
        self.store_id().map(|id| format!("{STORE}{id}:")).unwrap_or_default()
    }

    pub(super) fn upload_owner(&self, principal: &Value) -> String {
        format!("{}{}", self.store_label(), self.caller_name(principal))
    }

    pub(super) fn form_owner(&self, principal: &Value) -> String {
        format!("{}{FORM}{}:{}", self.store_label(), self.instance, self.caller_name(principal))
    }

    /// Whether it was uploaded to a server on another store, whose claims this one cannot know.
    pub(super) fn is_of_another_store(&self, info: &BlobInfo) -> bool {
        Owner::of(info).store_id.is_some_and(|id| Some(id) != self.store_id())
    }
}
