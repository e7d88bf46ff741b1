//! Removing the uploads that no action claimed.
//!
//! A sweep commits its choice before it deletes. Commits are serial, so either it sees an action's
//! claim and spares the object, or the action sees the sweep and is refused.

use std::collections::HashSet;
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id, reserved};

use super::marks;
use super::owners::Owner;
use super::storage::{NOT_FOUND, Storage, ask_metadata};
use crate::Value;
use crate::adapter::{AdapterError, BlobInfo, BlobLifecycle, EffectRecord};
use crate::authority::core::{Core, Deadline, admit_trusted};
use crate::authority::{Authority, instances};

/// How many objects one commit chooses at most.
const OBJECTS_PER_COMMIT: usize = 1024;

impl Authority {
    /// Deletes the objects that have been staged for `older_than_ms` or longer, and the files of
    /// abandoned forms, and answers their keys. It spares any that state or an unfinished workflow
    /// refers to, that has an unfinished effect, or that is an argument of an invocation in
    /// progress.
    pub fn sweep_staged(
        &mut self,
        storage_id: &str,
        older_than_ms: f64,
        reply: impl FnOnce(Result<Vec<String>, Diagnostic>) + Send + 'static,
    ) {
        let storage = Storage::find(&self.core, storage_id);
        admit_trusted(self, move |authority, admission| {
            let storage = match admission.and(storage) {
                Ok(storage) => storage,
                Err(why) => return reply(Err(why)),
            };
            let store = storage.store(&authority.core);
            let list = |done| store.list_staged(done);
            authority.core.ask(Deadline::UntilStopped, list, move |authority, staged| {
                let candidates = match staged {
                    Ok(staged) => old_enough(&authority.core, staged, older_than_ms),
                    Err(error) => return reply(Err(storage.store_error(error))),
                };
                let (chosen, deleted, reply) = (Vec::new(), Vec::new(), Box::new(reply));
                Sweep { storage, candidates, chosen, deleted, reply }.go_on(&mut authority.core);
            });
        });
    }
}

/// In the reverse order of the listing.
fn old_enough(core: &Core, staged: Vec<BlobInfo>, older_than_ms: f64) -> Vec<BlobInfo> {
    let now_ms = core.clock().unix_ms();
    let mut candidates = Vec::new();
    for info in staged.into_iter().rev() {
        let (owner, age_ms) = (Owner::of(&info), now_ms.saturating_sub(info.created_unix_ms));
        let is_old = age_ms as f64 >= older_than_ms || owner.has_abandoned(core, age_ms);
        if is_old && !owner.is_of_another_store(core) {
            candidates.push(info);
        }
    }
    candidates
}

struct Sweep {
    storage: Storage,
    /// This list and `chosen` are worked through from the back.
    candidates: Vec<BlobInfo>,
    /// The candidates whose mark is durable.
    chosen: Vec<BlobInfo>,
    deleted: Vec<String>,
    reply: Box<dyn FnOnce(Result<Vec<String>, Diagnostic>) + Send>,
}

impl Sweep {
    fn go_on(mut self, core: &mut Core) {
        if let Some(listed) = self.chosen.pop() {
            return self.delete_if_staged(core, listed);
        }
        if self.candidates.is_empty() {
            return (self.reply)(Ok(self.deleted));
        }
        let first = self.candidates.len().saturating_sub(OBJECTS_PER_COMMIT);
        let (storage_id, candidates) = (self.storage.id, self.candidates.split_off(first));
        core.queue.chore(
            "sweep",
            move |authority| choose(authority, storage_id, &candidates),
            move |authority, chosen| match chosen {
                Ok(chosen) => Self { chosen, ..self }.go_on(&mut authority.core),
                Err(why) => (self.reply)(Err(why)),
            },
        );
    }

    /// The store is asked again because the listing is older than the choice, and a commit of the
    /// object may have finished in between.
    fn delete_if_staged(self, core: &mut Core, listed: BlobInfo) {
        ask_metadata(core, self.storage.id, &listed.key.clone(), move |authority, info| {
            let core = &mut authority.core;
            match info {
                Ok(info) if info.lifecycle == BlobLifecycle::Staged => self.delete(core, info.key),
                Ok(_) => self.spare(core, listed),
                Err(error) if error.code == NOT_FOUND => self.go_on(core),
                Err(error) => self.give_up(error),
            }
        });
    }

    fn delete(mut self, core: &mut Core, key: String) {
        let (store, deleted) = (self.storage.store(core), key.clone());
        let delete = |done| store.delete(&key, done);
        core.ask(Deadline::Lookup, delete, move |authority, outcome| match outcome {
            Ok(()) => {
                self.deleted.push(deleted);
                self.go_on(&mut authority.core);
            }
            Err(error) => self.give_up(error),
        });
    }

    /// Takes back only this sweep's choice, since another sweep may be deleting the object.
    fn spare(self, core: &mut Core, info: BlobInfo) {
        let id = self.storage.id;
        let take_back = move |authority: &mut Authority| {
            if let Some(others) = marks::count(&authority.core, id, &info).checked_sub(1) {
                marks::stage_count(&mut authority.core, id, &info, others);
            }
        };
        core.queue.chore("sweep", take_back, |authority, _| self.go_on(&mut authority.core));
    }

    fn give_up(self, error: AdapterError) {
        (self.reply)(Err(self.storage.store_error(error)));
    }
}

/// Marks the candidates that nothing has a use for, and returns them.
fn choose(authority: &mut Authority, storage_id: Id, candidates: &[BlobInfo]) -> Vec<BlobInfo> {
    let (core, pinned) = (&mut authority.core, authority.blobs.pinned_keys());
    let mut unclaimed = HashSet::new();
    for key in candidates.iter().map(|info| info.key.as_str()) {
        let any_effect = EffectRecord::key_on_object(storage_id, key, Default::default());
        if !pinned.contains(key) && core.ledger.scope_of(&any_effect).len() == 0 {
            unclaimed.insert(key);
        }
    }
    let program = Arc::clone(&core.program);
    for state in program.ir().states.iter().filter(|state| state.derivation.is_none()) {
        if !unclaimed.is_empty() && program.may_hold_blobs(&state.value_type) {
            let value = core.value_of(state.id.as_str()).unwrap_or_default();
            program.for_each_record(&value, &state.value_type, &mut |_, record| {
                if let Some(key) = record.field(reserved::BLOB_KEY).as_text() {
                    unclaimed.remove(key);
                }
            });
        }
    }
    for id in authority.instances.index(core).blob_holders() {
        let values = instances::find(core, id).map(|stored| stored.instance.values.clone());
        spare_keys_in(&values.unwrap_or_default().into(), &mut unclaimed);
    }
    let mut chosen = Vec::new();
    for info in candidates.iter().filter(|info| unclaimed.contains(info.key.as_str())) {
        let sweeps = marks::count(core, storage_id, info).saturating_add(1);
        marks::stage_count(core, storage_id, info, sweeps);
        chosen.push(info.clone());
    }
    chosen
}

/// It goes by the keys of records, since an instance may have the types of an earlier graph.
fn spare_keys_in(value: &Value, unclaimed: &mut HashSet<&str>) {
    if let Some(key) = value.field(reserved::BLOB_KEY).as_text() {
        unclaimed.remove(key);
    }
    let fields = value.as_record().into_iter().flat_map(|record| record.iter().map(|it| it.1));
    for part in fields.chain(value.as_list().into_iter().flat_map(|list| list.iter())) {
        spare_keys_in(part, unclaimed);
    }
}
