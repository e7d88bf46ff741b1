//! Removing the uploads that no action claimed.
//!
//! A sweep commits its choice before it deletes. Commits are serial, so either it sees an action's
//! claim and spares the object, or the action sees the sweep and is refused.

use std::collections::HashSet;
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id, reserved};
use smol_str::SmolStr;

use super::Authority;
use super::blobs::{DENIED, store_failure};
use super::inbox::Patience;
use super::outbox::object_scope;
use crate::adapter::{AdapterError, BlobInfo, BlobLifecycle, EntryKey, Fact, SweepMark, Table};
use crate::engine::{Intent, StorageOperation};

/// How many objects one commit chooses.
const ROUND: usize = 1024;
/// How many chosen keys are remembered, for actions that looked at an object before it was deleted.
const WINDOW: usize = 16 * ROUND;

struct Sweep {
    storage: usize,
    /// Both lists are taken from the back.
    candidates: Vec<BlobInfo>,
    chosen: Vec<BlobInfo>,
    deleted: Vec<String>,
    reply: Box<dyn FnOnce(Result<Vec<String>, Diagnostic>) + Send>,
}

fn swept_key(storage_id: Id, key: &str) -> EntryKey {
    EntryKey {
        table: Table::Swept,
        scope: SmolStr::new_static(storage_id.as_str()),
        key: key.into(),
    }
}

impl Authority {
    /// Deletes the objects that have been staged for `older_than_ms` or longer, and the files of
    /// abandoned forms, and answers their keys. It spares any that state refers to, that has an
    /// unfinished effect, or that is an argument of an invocation in progress.
    pub fn sweep_staged(
        &mut self,
        storage_id: &str,
        older_than_ms: f64,
        reply: impl FnOnce(Result<Vec<String>, Diagnostic>) + Send + 'static,
    ) {
        let storage = self.find_storage(storage_id).map_err(|missing| *missing);
        self.admit_trusted(move |authority, admission| {
            let storage = match admission.and(storage) {
                Ok(storage) => storage,
                Err(why) => return reply(Err(why)),
            };
            let store = authority.store_of(storage);
            authority.ask(
                Patience::Transfer,
                |done| store.list_staged(done),
                move |authority, staged| match staged {
                    Ok(staged) => {
                        let now = authority.counters.clock.unix_ms();
                        let is_old = |info: &BlobInfo| {
                            let age_ms = now.saturating_sub(info.created_unix_ms);
                            (age_ms as f64 >= older_than_ms || authority.is_abandoned(info, age_ms))
                                && !authority.is_of_another_store(info)
                        };
                        let candidates = staged.into_iter().rev().filter(is_old).collect();
                        authority.go_on_sweeping(Sweep {
                            storage,
                            candidates,
                            chosen: Vec::new(),
                            deleted: Vec::new(),
                            reply: Box::new(reply),
                        });
                    }
                    Err(failure) => {
                        reply(Err(store_failure(authority.storage_id(storage), failure)))
                    }
                },
            );
        });
    }

    fn go_on_sweeping(&mut self, mut sweep: Sweep) {
        let id = self.storage_id(sweep.storage);
        if let Some(listed) = sweep.chosen.pop() {
            return self.delete_if_staged(sweep, listed);
        }
        if sweep.candidates.is_empty() {
            return (sweep.reply)(Ok(sweep.deleted));
        }
        let round = sweep.candidates.split_off(sweep.candidates.len().saturating_sub(ROUND));
        self.chore(
            move |authority| authority.choose(id, &round),
            move |authority, chosen| match chosen {
                Ok(chosen) => authority.go_on_sweeping(Sweep { chosen, ..sweep }),
                Err(why) => (sweep.reply)(Err(why)),
            },
        );
    }

    fn choose(&mut self, storage_id: Id, candidates: &[BlobInfo]) -> Vec<BlobInfo> {
        let (pinned, program) = (self.pins.keys(), Arc::clone(&self.program));
        let has_effect = |key| {
            let any_effect = EntryKey {
                table: Table::Effects,
                scope: object_scope(storage_id, key),
                key: SmolStr::default(),
            };
            self.ledger.scope_of(&any_effect).len() > 0
        };
        let mut unclaimed: HashSet<_> = candidates
            .iter()
            .map(|info| info.key.as_str())
            .filter(|key| !pinned.contains(*key) && !has_effect(key))
            .collect();
        for state in program.ir().states.iter().filter(|state| state.derivation.is_none()) {
            if !unclaimed.is_empty() && self.wiring.may_hold_blobs(&state.value_type) {
                program.for_each_record(
                    &self.state(state.id.as_str()).unwrap_or_default(),
                    &state.value_type,
                    &mut |_, record| {
                        record.field(reserved::BLOB_KEY).as_text().map(|key| unclaimed.remove(key));
                    },
                );
            }
        }
        let chosen: Vec<_> = candidates
            .iter()
            .filter(|info| unclaimed.contains(info.key.as_str()))
            .cloned()
            .collect();
        for info in &chosen {
            self.stage_sweeps(storage_id, info, self.sweeps_of(storage_id, info).saturating_add(1));
        }
        chosen
    }

    /// The listing is older than the choice, and a commit of the object may have finished in
    /// between.
    fn delete_if_staged(&mut self, mut sweep: Sweep, listed: BlobInfo) {
        let (id, store) = (self.storage_id(sweep.storage), self.store_of(sweep.storage));
        let give_up = move |sweep: Sweep, failure: AdapterError| {
            (sweep.reply)(Err(store_failure(id, failure)))
        };
        self.ask_metadata(id, &listed.key.clone(), move |authority, info| match info {
            Ok(info) if info.lifecycle == BlobLifecycle::Staged => {
                authority.ask(
                    Patience::Lookup,
                    |done| store.delete(&info.key, done),
                    move |authority, deletion| {
                        if let Err(failure) = deletion {
                            return give_up(sweep, failure);
                        }
                        sweep.deleted.push(listed.key);
                        authority.go_on_sweeping(sweep);
                    },
                );
            }
            Ok(_) => authority.spare(sweep, listed),
            Err(failure) if failure.code == "BLOB_NOT_FOUND" => authority.go_on_sweeping(sweep),
            Err(failure) => give_up(sweep, failure),
        });
    }

    fn mark_of(&self, storage_id: Id, key: &str) -> Option<SweepMark> {
        if let Some(Fact::Swept(mark)) = self.ledger.get(&swept_key(storage_id, key)) {
            Some(*mark)
        } else {
            None
        }
    }

    fn sweeps_of(&self, storage_id: Id, info: &BlobInfo) -> u32 {
        let mark = self
            .mark_of(storage_id, &info.key)
            .filter(|mark| mark.created_unix_ms == info.created_unix_ms);
        mark.map_or(0, |mark| mark.sweeps)
    }

    fn stage_sweeps(&mut self, storage_id: Id, info: &BlobInfo, sweeps: u32) {
        let (key, mark) = (
            swept_key(storage_id, &info.key),
            SweepMark { created_unix_ms: info.created_unix_ms, sweeps },
        );
        if sweeps == 0 {
            self.stage_fact(key, None)
        } else {
            self.stage_within(WINDOW, &key, Fact::Swept(mark))
        }
    }

    /// True of a stored object too: a commit that was given up can take effect while the delete is
    /// on its way.
    pub(super) fn is_swept(&self, storage_id: Id, info: &BlobInfo) -> bool {
        self.sweeps_of(storage_id, info) > 0
    }

    /// Takes back this sweep's choice alone, since another may be deleting the object.
    fn spare(&mut self, sweep: Sweep, info: BlobInfo) {
        let id = self.storage_id(sweep.storage);
        let take_back = move |authority: &mut Self| {
            if let Some(others) = authority.sweeps_of(id, &info).checked_sub(1) {
                authority.stage_sweeps(id, &info, others);
            }
        };
        self.chore(take_back, |authority, _| authority.go_on_sweeping(sweep));
    }

    /// Drops the mark of an earlier object under a new upload's key. The upload's own mark stays: a
    /// sweep can list and choose an object before the store has answered for it.
    pub(super) fn unmark_reused_key(
        &mut self,
        storage_id: Id,
        info: BlobInfo,
        then: impl FnOnce(BlobInfo) + Send + 'static,
    ) {
        if self.mark_of(storage_id, &info.key).is_none() {
            return then(info);
        }
        let upload = info.clone();
        let unmark = move |authority: &mut Self| {
            if !authority.is_swept(storage_id, &upload) {
                authority.stage_sweeps(storage_id, &upload, 0);
            }
        };
        self.chore(unmark, |_, _| then(info));
    }

    pub(super) fn refuse_swept(&self, intent: &Intent) -> Option<Box<Diagnostic>> {
        let target = intent
            .storage
            .as_ref()
            .filter(|target| matches!(target.operation, StorageOperation::Commit))?;
        let refusal =
            || Diagnostic::error(DENIED, "The upload was swept before this action claimed it.");
        self.mark_of(target.storage_id, &target.key)
            .map(|_| Box::new(refusal().with("storageId", target.storage_id)))
    }
}
