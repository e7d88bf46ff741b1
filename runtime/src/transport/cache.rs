//! `serverCache`: the answers that are kept for one operation, and the *fills* under way, each
//! of which fetches one answer for all who wait for it. It does no I/O.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axiom_schema::FieldId;
use axiom_schema::transport::{Isolation, ServerCache};
use hashlink::{LinkedHashMap, LinkedHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::adapter::AdapterError;
use crate::{Record, Value};

pub(crate) const MAX_FILL_MS: f64 = 30_000.0;
const MAX_WAITERS: usize = 4096;

/// Who shares the answer, then the arguments, as canonical JSON. It is not hashed, so two keys
/// never collide.
type Key = Arc<str>;

pub(crate) type FillId = u64;

/// What a cache holds, and what it has done since the authority started.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CacheStatus {
    /// Calls that got a kept answer.
    pub hits: u64,
    /// Calls that started a fill.
    pub misses: u64,
    /// Calls that waited for the fill of another.
    pub shared: u64,
    /// Calls that found too many waiters or fills.
    pub refused: u64,
    /// Answers that made room for others.
    pub evictions: u64,
    pub invalidations: u64,
    pub entries: usize,
    pub bytes: usize,
    /// Fills under way.
    pub fills: usize,
    pub waiters: usize,
}

pub(crate) enum Lookup {
    Hit(Value),
    /// The caller must fetch the answer, and `finish` the fill.
    Miss(FillId),
    Shared(FillId),
    Refused(AdapterError),
}

impl Lookup {
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Self::Hit(_) => "hit",
            Self::Miss(_) => "miss",
            Self::Shared(_) => "shared",
            Self::Refused(_) => "refused",
        }
    }
}

struct Entry {
    value: Value,
    bytes: usize,
    expires_ms: f64,
}

struct Fill<W> {
    key: Key,
    waiters: BTreeSet<W>,
}

/// `W` names a waiter.
pub(crate) struct Cache<W> {
    policy: ServerCache,
    identity_field_id: Option<FieldId>,
    /// Oldest first. All live equally long, so this is also the order in which they expire.
    entries: LinkedHashMap<Key, Entry>,
    by_use: LinkedHashSet<Key>,
    fills: HashMap<FillId, Fill<W>>,
    /// The fills that began after the last invalidation. An older one still answers its waiters,
    /// but takes no more, and its answer is not kept.
    current: HashMap<Key, FillId>,
    serial: u64,
    status: CacheStatus,
}

impl<W: Ord> Cache<W> {
    pub(crate) fn new(policy: ServerCache, identity_field_id: Option<FieldId>) -> Self {
        let (entries, by_use, fills, current, serial, status) = Default::default();
        Self { policy, identity_field_id, entries, by_use, fills, current, serial, status }
    }

    /// The part of a key that says who shares the answer.
    pub(crate) fn namespace(&self, principal: &Value) -> String {
        let tenant =
            self.policy.tenant_field_id.filter(|id| !principal.field(id.as_str()).is_blank());
        match (self.policy.isolation, principal.as_record(), tenant) {
            (Isolation::Public, ..) => String::new(),
            (Isolation::Tenant, Some(record), Some(tenant)) => {
                let identity = self.identity_field_id.filter(|id| *id != tenant);
                let claims =
                    record.iter().filter(|(key, _)| identity.is_none_or(|id| id.as_str() != *key));
                Value::Record(claims.map(|(key, value)| (key.clone(), value.clone())).collect())
                    .canonical()
            }
            // Callers who have no tenant must not share answers as if they had the same one.
            _ => principal.canonical(),
        }
    }

    pub(crate) fn look_up(
        &mut self,
        namespace: &str,
        arguments: &Record,
        waiter: W,
        now_ms: f64,
    ) -> Lookup {
        self.expire(now_ms);
        let key = Key::from(format!("{namespace}{}", Value::Record(arguments.clone()).canonical()));
        self.serial += 1;
        if let Some(entry) = self.entries.get(&key) {
            self.by_use.to_back(&key);
            self.status.hits += 1;
            return Lookup::Hit(entry.value.clone());
        }
        let (current, max_fills) =
            (self.current.get(&key).copied(), self.policy.max_entries() as usize);
        if self.status.waiters >= MAX_WAITERS {
            return self.refuse(format!("{MAX_WAITERS} calls are waiting for the cache already."));
        } else if current.is_none() && self.fills.len() >= max_fills {
            return self.refuse(format!(
                "The cache has as many fills under way as `maxEntries` allows, {max_fills}."
            ));
        }
        let id = *self.current.entry(Arc::clone(&key)).or_insert(self.serial);
        self.fills
            .entry(id)
            .or_insert_with(|| Fill { key, waiters: BTreeSet::new() })
            .waiters
            .insert(waiter);
        self.status.waiters += 1;
        if current.is_some() {
            self.status.shared += 1;
            Lookup::Shared(id)
        } else {
            self.status.misses += 1;
            Lookup::Miss(id)
        }
    }

    /// Whether a miss could be refused.
    pub(crate) fn is_full(&self) -> bool {
        self.status.waiters >= MAX_WAITERS || self.fills.len() >= self.policy.max_entries() as usize
    }

    fn refuse(&mut self, why: String) -> Lookup {
        self.status.refused += 1;
        Lookup::Refused(AdapterError::new("CACHE_BUSY", why).retryable(true))
    }

    /// Says whether that was the fill's last waiter, which ends the fill.
    pub(crate) fn leave(&mut self, id: FillId, waiter: &W) -> bool {
        let Some(fill) = self.fills.get_mut(&id) else { return false };
        self.status.waiters -= usize::from(fill.waiters.remove(waiter));
        let is_deserted = fill.waiters.is_empty();
        if is_deserted {
            self.finish(id, None, 0.0);
        }
        is_deserted
    }

    /// Ends a fill, with its answer if that is a success of the right type. Returns its waiters.
    pub(crate) fn finish(
        &mut self,
        id: FillId,
        answer: Option<&Value>,
        now_ms: f64,
    ) -> BTreeSet<W> {
        let Some(Fill { key, waiters }) = self.fills.remove(&id) else { return BTreeSet::new() };
        self.status.waiters -= waiters.len();
        if self.current.get(&key) == Some(&id) {
            self.current.remove(&key);
            if let Some(value) = answer {
                self.keep(key, value.clone(), now_ms);
            }
        }
        waiters
    }

    fn keep(&mut self, key: Key, value: Value, now_ms: f64) {
        let (bytes, max_bytes) =
            (key.len() + value.canonical().len(), self.policy.max_bytes() as usize);
        if bytes > max_bytes {
            return;
        }
        self.expire(now_ms);
        while (self.entries.len() >= self.policy.max_entries() as usize
            || self.status.bytes + bytes > max_bytes)
            && let Some(coldest) = self.by_use.pop_front()
        {
            self.forget(&coldest);
            self.status.evictions += 1;
        }
        self.by_use.insert(Arc::clone(&key));
        self.entries
            .insert(key, Entry { value, bytes, expires_ms: now_ms + self.policy.ttl_ms() as f64 });
        self.status.bytes += bytes;
    }

    fn expire(&mut self, now_ms: f64) {
        while let Some((oldest, _)) =
            self.entries.front().filter(|(_, entry)| entry.expires_ms <= now_ms)
        {
            self.forget(&Arc::clone(oldest));
        }
    }

    fn forget(&mut self, key: &Key) {
        let Some(entry) = self.entries.remove(key) else { return };
        self.by_use.remove(key);
        self.status.bytes -= entry.bytes;
    }

    /// Drops every answer in every namespace, and those of the fills under way.
    pub(crate) fn invalidate(&mut self) {
        (self.entries, self.by_use, self.current, self.status.bytes) = Default::default();
        self.status.invalidations += 1;
    }

    pub(crate) fn status(&mut self, now_ms: f64) -> CacheStatus {
        self.expire(now_ms);
        CacheStatus { entries: self.entries.len(), fills: self.fills.len(), ..self.status.clone() }
    }
}
