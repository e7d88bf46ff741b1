//! Turns and commits: the part of the authority that every component builds on.
//!
//! All that reads or changes state is a [`Work`], and goes through two phases. First it is
//! *decided*: it runs on the state in memory and *stages* its changes for the next commit. Once
//! that commit is durable it is *concluded*, and only then may it answer or reach the outside. If
//! the commit is not stored, the changes are undone, and the work is decided again or aborted.

mod admission;
mod commits;
mod inbox;
mod leases;
mod ledger;
mod order;
mod queue;
mod reports;
mod turns;

use std::sync::Arc;

use axiom_engine::{Caller, PageLimit, State};

use self::admission::Admission;
pub(super) use self::admission::{admit, admit_trusted, authenticate, close, open};
use self::commits::Commits;
pub(super) use self::commits::{FollowUp, RECHECK_MS, preload, recheck};
pub(super) use self::inbox::Deadline;
pub use self::inbox::Handle;
use self::inbox::Inbox;
use self::leases::Instance;
use self::ledger::Ledger;
pub(super) use self::ledger::{BYTES_PER_WEIGHT, Group, InstanceChange};
pub use self::order::{Deferrable, TurnOrder};
use self::queue::Queue;
pub(super) use self::queue::Work;
pub(super) use self::turns::take_turn;
use super::Settings;
use crate::adapter::Adapters;
use crate::clock::{Clock, ClockDraws};
use crate::{Program, Value};

pub(super) struct Core {
    pub program: Arc<Program>,
    pub adapters: Adapters,
    pub settings: Settings,
    /// The state and the ledger are ahead of the store by what is staged and not yet durable.
    pub state: State,
    pub ledger: Ledger,
    pub draws: ClockDraws,
    pub instance: Instance,
    pub admission: Admission,
    pub queue: Queue,
    pub commits: Commits,
    inbox: Inbox,
}

impl Core {
    pub(super) fn new(program: Arc<Program>, adapters: Adapters, settings: Settings) -> Self {
        let (clock, is_shared) = (adapters.timers.clock(), adapters.persistence.is_shared());
        Self {
            state: State::new(Arc::clone(&program)),
            ledger: Ledger::default(),
            draws: ClockDraws::new(Arc::clone(clock)),
            instance: Instance::new(Arc::clone(clock), is_shared, settings.lease_ms),
            admission: Admission::default(),
            queue: Queue::default(),
            commits: Commits::new(is_shared),
            inbox: Inbox::new(adapters.waker.clone()),
            program,
            adapters,
            settings,
        }
    }

    pub(super) fn clock(&self) -> &dyn Clock {
        &**self.adapters.timers.clock()
    }

    /// How much work is queued, or waits for the store, another adapter or the start.
    pub(super) fn pending(&self) -> usize {
        self.queue.len() + self.commits.len() + self.inbox.open_calls() + self.admission.waiting()
    }

    /// `None` if there is no such state, or its derivation fails.
    pub(super) fn value_of(&mut self, state_id: &str) -> Option<Value> {
        self.state.read(state_id, &mut self.draws)?.ok()
    }

    /// A client with this principal, under this authority's settings.
    pub(super) fn client(&self, principal: Value) -> Caller {
        let anonymous_needs_rule = self.settings.anonymous_needs_rule;
        let page_limit = PageLimit(self.settings.page_limit);
        Caller { principal, anonymous_needs_rule, page_limit, ..Caller::default() }
    }

    /// Whether this caller may see the observable states.
    pub(super) fn may_observe(&self, principal: &Value) -> bool {
        !self.settings.requires_principal || !principal.is_null()
    }
}
