//! Bounds the number of streams and the memory that they hold, in all and for each caller.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axiom_schema::Diagnostic;
use smol_str::SmolStr;

use crate::Value;
use crate::authority::Settings;
use crate::authority::callers::{caller_name, has_callers};
use crate::authority::core::Core;

/// One caller may hold this part of the memory of all streams.
const CALLER_SHARES: usize = 4;

/// The bytes that are held for one caller, or for all. Only the authority adds to them, and any
/// thread may give some back.
pub(super) struct Account {
    bytes: AtomicUsize,
    max_bytes: usize,
    /// The account of all callers, if this is that of one.
    total: Option<Arc<Account>>,
}

/// Counts against its account until it is dropped.
pub(super) struct Charge {
    account: Arc<Account>,
    bytes: usize,
}

impl Account {
    fn with_total(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.total.as_deref())
    }

    pub(super) fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge, Diagnostic> {
        let is_full = |account: &&Self| account.bytes.load(Relaxed) + bytes > account.max_bytes;
        if let Some(Self { max_bytes, total, .. }) = self.with_total().find(is_full) {
            let whose = if total.is_some() { "this caller" } else { "all callers" };
            let message = format!(
                "The live queries of {whose} may hold {max_bytes} bytes of results and unread \
                 messages. Read or close some, and try again."
            );
            return Err(Diagnostic::error("LIMIT_EXCEEDED", message));
        }
        for account in self.with_total() {
            account.bytes.fetch_add(bytes, Relaxed);
        }
        Ok(Charge { account: Arc::clone(self), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for account in self.account.with_total() {
            account.bytes.fetch_sub(self.bytes, Relaxed);
        }
    }
}

pub(super) struct Usage {
    total: Arc<Account>,
    stream_count: usize,
    /// Each caller's account and number of streams.
    callers: HashMap<SmolStr, (Arc<Account>, usize)>,
}

/// One stream's place within the bounds. It is given back with [`Usage::release`].
pub(super) struct Permit {
    caller: SmolStr,
    pub account: Arc<Account>,
    _request: Charge,
}

impl Usage {
    pub(super) fn new(settings: &Settings) -> Self {
        let total = Account { bytes: 0.into(), max_bytes: settings.max_live_bytes, total: None };
        Self { total: Arc::new(total), stream_count: 0, callers: HashMap::new() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.total.bytes.load(Relaxed)
    }

    /// `request_bytes` is what the stream holds before it has a result.
    pub(super) fn admit(
        &mut self,
        core: &Core,
        principal: &Value,
        request_bytes: usize,
    ) -> Result<Permit, Diagnostic> {
        let (settings, caller) = (&core.settings, caller_name(&core.program, principal));
        let (account, own_count) = match self.callers.get(&caller) {
            Some(known) => known.clone(),
            None if has_callers(&core.program) => (self.new_account(), 0),
            None => (Arc::clone(&self.total), 0),
        };
        if own_count >= settings.max_live_streams_per_caller && has_callers(&core.program) {
            return Err(too_many_streams("This caller", own_count));
        }
        if self.stream_count >= settings.max_live_streams {
            return Err(too_many_streams("The authority", self.stream_count));
        }
        let request = account.charge(request_bytes)?;
        self.stream_count += 1;
        self.callers.insert(caller.clone(), (Arc::clone(&account), own_count + 1));
        Ok(Permit { caller, account, _request: request })
    }

    fn new_account(&self) -> Arc<Account> {
        let (max_bytes, total) = (self.total.max_bytes / CALLER_SHARES, Arc::clone(&self.total));
        Arc::new(Account { bytes: 0.into(), max_bytes, total: Some(total) })
    }

    pub(super) fn release(&mut self, permit: &Permit) {
        self.stream_count -= 1;
        match self.callers.get_mut(&permit.caller) {
            Some((_, count @ 2..)) => *count -= 1,
            _ => _ = self.callers.remove(&permit.caller),
        }
    }
}

fn too_many_streams(who: &str, limit: usize) -> Diagnostic {
    let message = format!("{who} has {limit} live queries open, and may have no more.");
    Diagnostic::error("LIVE_QUERY_TOO_MANY_STREAMS", message)
}
