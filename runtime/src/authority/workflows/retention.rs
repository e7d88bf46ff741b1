//! Removes the instances that ended long ago, and the definitions that none follows any more.

use crate::adapter::{EntryKey, Timer};
use crate::authority::Authority;
use crate::authority::core::{Core, RECHECK_MS};
use crate::authority::instances::{self, Index};

const REMOVALS_PER_TURN: usize = 256;
/// Instances are kept this much longer than they must be, so that one commit removes many.
const GRACE_MS: i64 = 1000;

#[derive(Default)]
pub(super) struct Retention {
    is_removing: bool,
    /// The wait after a removal that the store did not take.
    _pause: Option<Timer>,
}

/// When an instance that ended at this time may go.
fn expiry(core: &Core, index: &Index, ended_at: i64) -> Option<i64> {
    if index.ended_bytes() > core.settings.max_ended_instance_bytes {
        return Some(i64::MIN);
    }
    Some(ended_at.saturating_add(core.settings.keep_ended_instances_ms? as i64))
}

impl Retention {
    pub(super) fn next_due(&self, core: &Core, index: &Index) -> Option<i64> {
        let (ended_at, _) = index.ended().next().filter(|_| !self.is_removing)?;
        Some(expiry(core, index, ended_at)?.saturating_add(GRACE_MS))
    }

    pub(super) fn queue_removal(&mut self, core: &mut Core) {
        self.is_removing = true;
        core.queue.request("workflow", remove_expired, |authority, outcome| match outcome {
            Ok(()) => go_on(authority),
            Err(_) if authority.core.admission.is_stopped() => {}
            Err(_) => {
                authority.workflows.retention._pause =
                    Some(authority.core.after(RECHECK_MS, go_on));
            }
        });
    }
}

fn go_on(authority: &mut Authority) {
    authority.workflows.retention = Retention::default();
    authority.workflows.must_look = true;
}

fn remove_expired(Authority { core, instances, .. }: &mut Authority) {
    let (now, index) = (instances::now(core), instances.index(core));
    let is_expired = |&(at, _): &(i64, _)| expiry(core, index, at).is_some_and(|it| it <= now);
    let expired = index.ended().take_while(is_expired).take(REMOVALS_PER_TURN);
    for id in expired.map(|(_, id)| id.clone()).collect::<Vec<_>>() {
        instances::stage_removal(core, &id);
    }
}

/// A definition is small, and only a deployment leaves one behind, so this is done at a start.
pub(super) fn unpin_unused(authority: &mut Authority) {
    let any = EntryKey::of_definition(Default::default());
    if authority.core.ledger.scope_of(&any).len() > 0 {
        let unpin = |it: &mut Authority| it.instances.stage_unpinning(&mut it.core);
        authority.core.queue.chore("workflow", unpin, |_, _| {});
    }
}
