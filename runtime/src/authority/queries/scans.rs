//! The runs that one slice did not finish. They go on between turns.

use std::collections::VecDeque;

use axiom_schema::Diagnostic;
use axiom_schema::protocol::QueryResult;
use smol_str::SmolStr;

use super::run::QueryRun;
use crate::Value;
use crate::authority::callers::{caller_name, has_callers};
use crate::authority::codes::{BUSY, stopped};
use crate::authority::core::Core;

/// The scans of each caller. Callers take slices in turn, so one with many scans gets no more of
/// the time than one with a single scan.
#[derive(Default)]
pub(in crate::authority) struct Scans {
    by_caller: VecDeque<(SmolStr, VecDeque<Scan>)>,
    count: usize,
}

type Reply = Box<dyn FnOnce(QueryResult<Value>) + Send>;

struct Scan {
    run: QueryRun,
    reply: Reply,
}

impl Scans {
    pub(in crate::authority) fn len(&self) -> usize {
        self.count
    }

    /// Takes the run on, or refuses its request.
    pub(super) fn add(&mut self, core: &Core, run: QueryRun, reply: Reply) {
        let caller = caller_name(&core.program, &run.request.principal);
        let place = self.by_caller.iter().position(|(name, _)| *name == caller);
        let own_count = place.map_or(0, |place| self.by_caller[place].1.len());
        if let Err(why) = self.check_room(core, own_count) {
            return reply(run.refusal(why));
        }
        let scan = Scan { run, reply };
        match place {
            Some(place) => self.by_caller[place].1.push_back(scan),
            None => self.by_caller.push_back((caller, [scan].into())),
        }
        self.set_count(core, self.count + 1);
    }

    fn check_room(&self, core: &Core, own_count: usize) -> Result<(), Diagnostic> {
        let busy = |whose: &str, limit: usize| {
            let message = format!(
                "This query must read many rows, and {whose} has {limit} such queries under way. \
                 Try again later."
            );
            Err(Diagnostic::error(BUSY, message))
        };
        let settings = &core.settings;
        if core.admission.is_stopped() {
            Err(stopped())
        } else if own_count >= settings.max_scans_per_caller && has_callers(&core.program) {
            busy("this caller", settings.max_scans_per_caller)
        } else if self.count >= settings.max_scans {
            busy("the authority", settings.max_scans)
        } else {
            Ok(())
        }
    }

    /// Reads one slice of one scan.
    pub(in crate::authority) fn advance(&mut self, core: &Core) {
        let Some((caller, mut scans)) = self.by_caller.pop_front() else { return };
        if let Some(mut scan) = scans.pop_front() {
            match scan.run.advance() {
                Some(result) => {
                    self.set_count(core, self.count - 1);
                    (scan.reply)(result);
                }
                None => scans.push_back(scan),
            }
        }
        if !scans.is_empty() {
            self.by_caller.push_back((caller, scans));
        }
    }

    pub(in crate::authority) fn stop(&mut self, core: &Core) {
        for scan in std::mem::take(self).by_caller.into_iter().flat_map(|(_, scans)| scans) {
            (scan.reply)(scan.run.refusal(stopped()));
        }
        self.set_count(core, 0);
    }

    fn set_count(&mut self, core: &Core, count: usize) {
        self.count = count;
        core.adapters.telemetry.level("query.scans", "", count);
    }
}
