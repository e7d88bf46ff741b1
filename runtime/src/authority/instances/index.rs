//! Finds instances by what they wait for and by whose they are, so that nothing scans them all. It
//! is derived from the ledger, and never stored.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use axiom_engine::workflow::{Definition, Status};
use axiom_schema::Id;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::adapter::StoredInstance;
use crate::authority::callers::caller_name;
use crate::authority::core::{BYTES_PER_WEIGHT, Core};
use crate::{Record, Value};

/// About what an instance takes in memory with its indexes, apart from its values.
const INSTANCE_BYTES: usize = 768;
const HISTORY_ENTRY_BYTES: usize = 96;

/// Each key ends with the serial of the instance's entry, which makes it unique.
type Ids<K> = BTreeMap<(K, u64), SmolStr>;

/// Actions that ask the outside wait in a lane of their own, so that a slow service holds up no
/// other workflow.
#[derive(Clone, Copy)]
pub(in crate::authority) enum Lane {
    Inside,
    Outside,
}

/// The instances of one workflow that a caller may be shown together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::authority) enum Listing {
    /// If the workflow has an `instanceAccessPolicy`.
    OfStatus(u8),
    OfOwner(SmolStr),
}

impl Listing {
    pub(in crate::authority) fn of_status(status: Status) -> Self {
        Self::OfStatus(status as u8)
    }
}

/// One instance, as it enters or leaves the index.
pub(super) struct Entry<'a> {
    pub id: &'a SmolStr,
    pub serial: u64,
    pub stored: &'a StoredInstance,
    /// `None` if it has ended or is not compatible.
    pub definition: Option<&'a Arc<Definition>>,
}

/// The instances that wait at one step of one definition, by their wait keys.
struct Waits {
    definition: Arc<Definition>,
    step: Id,
    instances: Ids<u64>,
}

#[derive(Default)]
pub(in crate::authority) struct Index {
    /// For each lane, by the time from which there is something to do.
    due: [Ids<i64>; 2],
    /// Those that are being advanced, and so are in no lane.
    taken: HashSet<SmolStr>,
    /// By event.
    waits: FxHashMap<Id, Vec<Waits>>,
    /// By workflow, owner and `idempotencyKey`.
    started: HashMap<(Id, SmolStr, Box<str>), SmolStr>,
    /// By workflow, and then by the time of the last transition.
    listed: FxHashMap<Id, BTreeMap<Listing, Ids<i64>>>,
    ended: Ids<i64>,
    /// How many unfinished instances follow each definition.
    followers: FxHashMap<SmolStr, usize>,
    /// By workflow, how many unfinished instances are not compatible.
    stranded: FxHashMap<Id, usize>,
    /// The unfinished instances that have a value which may refer to a blob.
    blob_holders: Ids<()>,
    unfinished_bytes: usize,
    ended_bytes: usize,
}

pub(super) fn bytes_of_new(values: &Record) -> usize {
    let weight: u64 = values.iter().map(|(_, value)| value.weight()).sum();
    INSTANCE_BYTES + (weight * BYTES_PER_WEIGHT) as usize
}

fn bytes_of(StoredInstance { instance, start_key, .. }: &StoredInstance) -> usize {
    let weight = instance.principal.weight() + instance.output.weight() + instance.failure.weight();
    bytes_of_new(&instance.values)
        + (weight * BYTES_PER_WEIGHT) as usize
        + instance.revision() as usize * HISTORY_ENTRY_BYTES
        + start_key.as_ref().map_or(0, |key| 2 * key.len())
}

fn adjust(count: &mut usize, amount: usize, is_added: bool) {
    *count = if is_added { *count + amount } else { count.saturating_sub(amount) };
}

impl Entry<'_> {
    fn put<K: Ord>(&self, ids: &mut Ids<K>, key: K, is_added: bool) {
        if is_added {
            ids.insert((key, self.serial), self.id.clone());
        } else {
            ids.remove(&(key, self.serial));
        }
    }
}

impl Index {
    pub(super) fn clear(&mut self) {
        *self = Self { taken: std::mem::take(&mut self.taken), ..Self::default() };
    }

    pub(super) fn update(&mut self, core: &Core, entry: &Entry, is_added: bool) {
        let (stored, instance) = (entry.stored, &entry.stored.instance);
        let (program, workflow_id) = (&core.program, instance.workflow_id);
        let owner = || caller_name(program, &instance.principal);
        if let Some(key) = &stored.start_key {
            let key = (workflow_id, owner(), key.clone());
            if is_added {
                self.started.insert(key, entry.id.clone());
            } else {
                self.started.remove(&key);
            }
        }

        let workflow = program.workflow(workflow_id.as_str());
        let listing = match workflow.and_then(|it| it.instance_access_policy) {
            Some(_) => Listing::of_status(instance.status),
            None => Listing::OfOwner(owner()),
        };
        let listings = self.listed.entry(workflow_id).or_default();
        let listed = listings.entry(listing.clone()).or_default();
        entry.put(listed, instance.updated_at(), is_added);
        if listed.is_empty() {
            listings.remove(&listing);
        }

        if instance.status.has_ended() {
            adjust(&mut self.ended_bytes, bytes_of(stored), is_added);
            return entry.put(&mut self.ended, instance.updated_at(), is_added);
        }
        adjust(&mut self.unfinished_bytes, bytes_of(stored), is_added);
        adjust(self.followers.entry(stored.definition.clone()).or_default(), 1, is_added);
        let is_nested = |value: &Value| matches!(value, Value::Record(_) | Value::List(_));
        if !program.ir().storages.is_empty() && instance.values.iter().any(|it| is_nested(it.1)) {
            entry.put(&mut self.blob_holders, (), is_added);
        }
        let Some(definition) = entry.definition else {
            return adjust(self.stranded.entry(workflow_id).or_default(), 1, is_added);
        };
        if let Some((event_id, key)) = definition.awaited_by(instance) {
            let waits = self.waits_at(event_id, definition, instance.step);
            entry.put(&mut waits.instances, key, is_added);
        }
        self.update_due(core, entry, is_added);
    }

    pub(super) fn update_due(&mut self, core: &Core, entry: &Entry, is_added: bool) {
        let StoredInstance { instance, lease, .. } = entry.stored;
        let Some(definition) = entry.definition.filter(|_| !self.taken.contains(entry.id)) else {
            return;
        };
        let foreign_lease = lease.as_ref().filter(|lease| core.instance.is_of_another(lease));
        let due = match instance.status {
            Status::Running => {
                Some(foreign_lease.map_or(instance.updated_at(), |it| it.until_unix_ms as i64))
            }
            _ => instance.until,
        };
        let action_id = definition.due_action(instance, i64::MAX);
        let asks = action_id.is_some_and(|id| core.program.may_ask(id));
        let lane = if asks { Lane::Outside } else { Lane::Inside };
        if let Some(due) = due {
            entry.put(&mut self.due[lane as usize], due, is_added);
        }
    }

    fn waits_at(&mut self, event_id: Id, definition: &Arc<Definition>, step: Id) -> &mut Waits {
        let all = self.waits.entry(event_id).or_default();
        let is_it =
            |waits: &Waits| waits.step == step && Arc::ptr_eq(&waits.definition, definition);
        match all.iter().position(is_it) {
            Some(position) => &mut all[position],
            None => all.push_mut(Waits {
                definition: Arc::clone(definition),
                step,
                instances: Ids::new(),
            }),
        }
    }

    /// When the first instance of a lane has something to do.
    pub(in crate::authority) fn next_due(&self, lane: Lane) -> Option<i64> {
        self.due[lane as usize].first_key_value().map(|((due, _), _)| *due)
    }

    /// Takes the first instance out of its lane, until it is given back.
    pub(in crate::authority) fn take_due(&mut self, lane: Lane, now: i64) -> Option<SmolStr> {
        let first = self.due[lane as usize].first_entry().filter(|first| first.key().0 <= now)?;
        let id = first.remove();
        self.taken.insert(id.clone());
        Some(id)
    }

    pub(in crate::authority) fn is_taken(&self, id: &SmolStr) -> bool {
        self.taken.contains(id)
    }

    pub(super) fn forget_taken(&mut self, id: &SmolStr) {
        self.taken.remove(id);
    }

    pub(super) fn has_waits_for(&self, event_id: Id) -> bool {
        self.waits.contains_key(&event_id)
    }

    /// The instances that the payload may match, oldest first, each with its definition.
    pub(super) fn candidates(
        &self,
        event_id: Id,
        payload: &Value,
    ) -> Vec<(u64, SmolStr, Arc<Definition>)> {
        let mut found = Vec::new();
        let all = self.waits.get(&event_id).into_iter().flatten();
        for Waits { definition, step, instances } in all.filter(|it| !it.instances.is_empty()) {
            let Some(key) = definition.event_key(*step, payload) else { continue };
            for ((_, serial), id) in instances.range((key, 0)..=(key, u64::MAX)) {
                found.push((*serial, id.clone(), Arc::clone(definition)));
            }
        }
        found.sort_unstable_by_key(|(serial, ..)| *serial);
        found
    }

    pub(in crate::authority) fn started_with(
        &self,
        workflow_id: Id,
        owner: SmolStr,
        key: &str,
    ) -> Option<&SmolStr> {
        self.started.get(&(workflow_id, owner, key.into()))
    }

    /// The workflows that have instances, be they gone from the graph or not.
    pub(in crate::authority) fn workflows(&self) -> impl Iterator<Item = Id> {
        self.listed.keys().copied()
    }

    /// One listing of a workflow, or each. Each gives its instances last updated first.
    pub(in crate::authority) fn listings(
        &self,
        workflow_id: Id,
        only: Option<&Listing>,
    ) -> impl Iterator<Item = impl Iterator<Item = (&(i64, u64), &SmolStr)>> {
        let all = self.listed.get(&workflow_id).into_iter();
        all.flat_map(move |listings| match only {
            Some(listing) => listings.range(listing..=listing),
            None => listings.range::<Listing, _>(..),
        })
        .map(|(_, ids)| ids.iter().rev())
    }

    /// The instances that have ended, each with the time of that, earliest first.
    pub(in crate::authority) fn ended(&self) -> impl Iterator<Item = (i64, &SmolStr)> {
        self.ended.iter().map(|((at, _), id)| (*at, id))
    }

    pub(in crate::authority) fn ended_bytes(&self) -> usize {
        self.ended_bytes
    }

    pub(super) fn unfinished_bytes(&self) -> usize {
        self.unfinished_bytes
    }

    pub(super) fn is_followed(&self, definition: &str) -> bool {
        self.followers.get(definition).is_some_and(|count| *count > 0)
    }

    /// How many instances of each workflow are not compatible.
    pub(in crate::authority) fn stranded(&self) -> impl Iterator<Item = (Id, usize)> {
        self.stranded.iter().map(|(id, count)| (*id, *count)).filter(|(_, count)| *count > 0)
    }

    pub(in crate::authority) fn blob_holders(&self) -> impl Iterator<Item = &SmolStr> {
        self.blob_holders.values()
    }
}
