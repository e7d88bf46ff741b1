//! The stored instances of workflows: making and changing them, and offering them events. Their
//! actions and timers, and what callers ask about them, are the `workflows` component's.

mod definitions;
mod events;
mod index;

use std::sync::Arc;

use axiom_engine::Caller;
use axiom_engine::workflow::{Definition, HistoryEntry, Status, WorkflowStart};
use axiom_schema::Diagnostic;
use smol_str::SmolStr;

use self::definitions::Definitions;
pub(super) use self::events::{Arrival, OFFERED};
pub(super) use self::index::{Index, Lane, Listing};
use super::codes::BUSY;
use super::core::{Core, InstanceChange};
use crate::Program;
use crate::adapter::{EntryKey, Fact, Report, ReportKind, StoredInstance};

/// An instance is written whole at each transition, with at most this much of its history.
const MAX_RECENT_HISTORY: usize = 16;

pub(super) struct Instances {
    definitions: Definitions,
    index: Index,
    arrivals: events::Arrivals,
    /// Whether the index has changed since the `workflows` component last asked.
    has_changed: bool,
}

pub(super) fn now(core: &Core) -> i64 {
    core.clock().unix_ms() as i64
}

pub(super) fn find<'a>(core: &'a Core, id: &str) -> Option<&'a Arc<StoredInstance>> {
    let Fact::Instance(stored) = core.ledger.get(&EntryKey::of_instance(id.into()))? else {
        return None;
    };
    Some(stored)
}

/// The parts of an instance's history that are stored apart from it, oldest first.
fn earlier_history<'a>(
    core: &'a Core,
    id: &SmolStr,
) -> impl Iterator<Item = (EntryKey, &'a [HistoryEntry])> {
    let mut first = 0;
    std::iter::from_fn(move || {
        let key = EntryKey::of_earlier_history(id.clone(), first);
        let Fact::History(entries) = core.ledger.get(&key)? else { return None };
        first += entries.len().max(1) as u32;
        Some((key, &entries[..]))
    })
}

pub(super) fn history<'a>(
    core: &'a Core,
    id: &SmolStr,
    stored: &'a StoredInstance,
) -> impl Iterator<Item = &'a HistoryEntry> {
    earlier_history(core, id).flat_map(|(_, entries)| entries).chain(&stored.instance.history)
}

/// Stages an instance as it is after some transitions. `busy_ms` is how long the next may take.
pub(super) fn stage(core: &mut Core, id: &SmolStr, mut stored: StoredInstance, busy_ms: f64) {
    let instance = &mut stored.instance;
    if instance.history.len() > MAX_RECENT_HISTORY {
        let key = EntryKey::of_earlier_history(id.clone(), instance.earlier_entries);
        let earlier: Arc<[_]> = instance.history.drain(..instance.history.len() - 1).collect();
        instance.earlier_entries += earlier.len() as u32;
        core.stage_fact(key, Some(Fact::History(earlier)));
    }
    instance.history.shrink_to_fit();
    stored.tick = events::next_tick();
    let is_leased = instance.status == Status::Running && core.commits.is_shared();
    stored.lease = is_leased.then(|| Box::new(core.instance.lease(busy_ms)));
    if instance.status.has_ended() {
        // Only a repeat of its start still looks at these.
        if stored.start_key.is_none() {
            instance.values = Default::default();
        }
        let has_failed = instance.status == Status::Failed;
        core.stage_report(|_| Report {
            kind: if has_failed { ReportKind::WorkflowFailed } else { ReportKind::WorkflowEnded },
            workflow_id: Some(instance.workflow_id),
            instance_id: Some(id.clone()),
            step_id: Some(instance.step),
            ..Report::default()
        });
    }
    core.stage_fact(EntryKey::of_instance(id.clone()), Some(Fact::Instance(Arc::new(stored))));
}

/// Stages the removal of an instance, with its history.
pub(super) fn stage_removal(core: &mut Core, id: &SmolStr) {
    let mut keys: Vec<_> = earlier_history(core, id).map(|(key, _)| key).collect();
    keys.push(EntryKey::of_instance(id.clone()));
    for key in keys {
        core.stage_fact(key, None);
    }
}

impl Instances {
    pub(super) fn new(program: &Arc<Program>) -> Self {
        Self {
            definitions: Definitions::new(program),
            index: Index::default(),
            arrivals: Default::default(),
            has_changed: false,
        }
    }

    /// The ledger has been read anew, and reports each of its instances as a new one.
    pub(super) fn note_load(&mut self) {
        self.index.clear();
    }

    /// The index, once it has taken in what has changed in the ledger.
    pub(super) fn index(&mut self, core: &mut Core) -> &mut Index {
        for InstanceChange { id, before, after } in core.ledger.take_instance_changes() {
            self.has_changed = true;
            for (version, is_added) in [(before, false), (after, true)] {
                if let Some((serial, stored)) = version {
                    self.definitions.compile_for(core, &stored);
                    let definition = self.definitions.of(&stored);
                    let entry = index::Entry { id: &id, serial, stored: &stored, definition };
                    self.index.update(core, &entry, is_added);
                }
            }
        }
        &mut self.index
    }

    /// Whether any instance has changed since this was last asked.
    pub(super) fn take_change(&mut self, core: &mut Core) -> bool {
        self.index(core);
        std::mem::take(&mut self.has_changed)
    }

    /// The index as [`index`](Self::index) last gave it.
    pub(super) fn last_index(&self) -> &Index {
        &self.index
    }

    /// The steps that an unfinished instance of the index follows, unless this graph cannot carry
    /// them out.
    pub(super) fn definition_of(&self, stored: &StoredInstance) -> Option<&Arc<Definition>> {
        self.definitions.of(stored)
    }

    /// Makes an instance that has been [taken](Index::take_due) due again, if it still is.
    pub(super) fn give_back(&mut self, core: &mut Core, id: &SmolStr) {
        self.index(core).forget_taken(id);
        let key = EntryKey::of_instance(id.clone());
        if let Some((serial, stored)) = core.ledger.serial_of(&key).zip(find(core, id)) {
            let definition = self.definitions.of(stored);
            self.index.update_due(core, &index::Entry { id, serial, stored, definition }, true);
        }
        self.has_changed = true;
    }

    /// Whether there is room for these new instances.
    pub(super) fn check_room(
        &mut self,
        core: &mut Core,
        starts: &[WorkflowStart],
    ) -> Result<(), Diagnostic> {
        if starts.is_empty() {
            return Ok(());
        }
        let limit = core.settings.max_unfinished_instance_bytes;
        let needed: usize = starts.iter().map(|start| index::bytes_of_new(&start.inputs)).sum();
        if self.index(core).unfinished_bytes() + needed > limit {
            let message =
                format!("Unfinished workflow instances may take no more than {} MiB.", limit >> 20);
            return Err(Diagnostic::error(BUSY, message));
        }
        Ok(())
    }

    /// Stages a new instance of one of the program's workflows, and gives its id and its status.
    pub(super) fn stage_start(
        &mut self,
        core: &mut Core,
        start: WorkflowStart,
        starter: &Caller,
        start_key: Option<&str>,
    ) -> (SmolStr, Status) {
        let (name, definition) = self.definitions.pin(core, start.workflow_id);
        let instance = definition.start(start, starter.principal.clone(), now(core));
        let (id, status) = (core.clock().instance_id(), instance.status);
        let stored = StoredInstance {
            instance,
            definition: name,
            start_key: start_key.map(Box::from),
            is_of_system: !starter.is_guarded(),
            lease: None,
            tick: 0,
        };
        stage(core, &id, stored, 0.0);
        (id, status)
    }

    /// Stages the removal of the definitions that no unfinished instance follows.
    pub(super) fn stage_unpinning(&mut self, core: &mut Core) {
        self.index(core);
        let any = EntryKey::of_definition(SmolStr::default());
        let is_unused = |key: &EntryKey| {
            !self.index.is_followed(&key.key) && !self.definitions.is_current(&key.key)
        };
        for key in core.ledger.scope_of(&any).filter(is_unused).collect::<Vec<_>>() {
            core.stage_fact(key, None);
        }
    }
}
