//! The queries of one invocation that are put together, because their operation has a cache or
//! takes batches.

use axiom_schema::{Diagnostic, Id};
use rustc_hash::FxHashMap;

use super::Authority;
use super::call::Call;
use super::fetch::{Asker, Terms};
use super::inbox::Patience;
use crate::adapter::Completion;
use crate::policy::cache::{FillId, Lookup, MAX_FILL_MS};
use crate::program::{ActionCode, Code, QueryCode};
use crate::{Record, Value};

pub(super) type Answer = Result<Value, Box<Diagnostic>>;

/// One query of a round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Seat {
    round: u64,
    position: usize,
}

enum Progress {
    Fetching,
    Filling(FillId),
    Answered(Answer),
}

struct Round {
    operation_id: Id,
    /// In the order of the queries. It ends at the first failure, since that ends the invocation.
    seats: Vec<Progress>,
    done: Option<Completion<()>>,
}

#[derive(Default)]
pub(super) struct Rounds {
    open: FxHashMap<u64, Round>,
    last_id: u64,
}

impl Authority {
    /// The queries after the next that can share its batch, each with the local that it binds. They
    /// have its operation and its deadline, and need no answer that is yet to come.
    pub(super) fn companions(
        &mut self,
        action: &ActionCode,
        call: &Call,
        like: (Id, Option<f64>),
    ) -> Vec<(usize, Record)> {
        let (mut locals, mut companions) = (call.locals.clone(), Vec::new());
        let next = locals.len();
        let is_known = |local: usize| local < next || matches!(call.early.get(&local), Some(Ok(_)));
        for (local, query) in
            (action.parameters.len()..).zip(&action.queries).skip_while(|(local, _)| *local < next)
        {
            let is_unknown =
                |code: &Code| matches!(*code, Code::Local(read) if read < local && !is_known(read));
            let early = call.early.get(&local);
            match (query, early) {
                (_, Some(Err(_))) => break,
                (QueryCode::Integration { operation_id, arguments, timeout_ms }, None)
                    if local > next
                        && (*operation_id, *timeout_ms) == like
                        && !arguments.iter().any(|(_, code)| code.has(&is_unknown)) =>
                {
                    let caller = self.counters.caller(&call.invoker.principal);
                    // It will fail again in its turn, and no later answer will be needed.
                    let Ok(arguments) = self.engine.evaluate_arguments(arguments, &locals, caller)
                    else {
                        break;
                    };
                    companions.push((local, arguments));
                }
                _ => {}
            }
            // The scopes within an argument are counted from the query's own local.
            locals.push(early.and_then(|answer| answer.clone().ok()).unwrap_or_default());
        }
        companions
    }

    /// `then` gets the answers in order, up to the first failure or the first query that the cache
    /// has no room for.
    pub(super) fn put_round(
        &mut self,
        mut terms: Terms,
        principal: &Value,
        queries: impl Iterator<Item = Record>,
        then: impl FnOnce(&mut Self, Vec<Answer>) + Send + 'static,
    ) {
        self.rounds.last_id += 1;
        let (round, operation_id, mut done) = (self.rounds.last_id, terms.operation_id, None);
        self.ask(
            Patience::Operation { timeout_ms: terms.timeout_ms, is_declared: terms.is_declared },
            |completion| done = Some(completion),
            move |authority, ended| {
                let mut answers = authority.close_round(round);
                if let Err(failure) = ended {
                    answers.push(authority.check_answer(operation_id, Err(failure)));
                }
                then(authority, answers);
            },
        );
        if done.is_none() {
            return;
        }
        let namespace =
            self.reads.caches.get(&operation_id).map(|cache| cache.namespace(principal));
        let (mut seats, mut wanted, now_ms) =
            (Vec::new(), Vec::new(), self.counters.clock.elapsed_ms());
        for (position, arguments) in queries.enumerate() {
            let seat = Seat { round, position };
            let cache = self.reads.caches.get_mut(&operation_id).zip(namespace.as_deref());
            // A companion is asked again in its turn, so coming early must not make it fail.
            if position > 0 && cache.as_ref().is_some_and(|(cache, _)| cache.is_full()) {
                break;
            }
            let Some(lookup) =
                cache.map(|(cache, namespace)| cache.look_up(namespace, &arguments, seat, now_ms))
            else {
                seats.push(Progress::Fetching);
                wanted.push((Asker::Seat(seat), arguments));
                continue;
            };
            self.adapters.telemetry.count("cache.lookup", operation_id.as_str(), lookup.word());
            match lookup {
                Lookup::Hit(value) => seats.push(Progress::Answered(Ok(value))),
                Lookup::Shared(fill) => seats.push(Progress::Filling(fill)),
                Lookup::Miss(fill) => {
                    seats.push(Progress::Filling(fill));
                    wanted.push((Asker::Fill(fill), arguments));
                }
                Lookup::Refused(failure) => {
                    seats.push(Progress::Answered(self.check_answer(operation_id, Err(failure))));
                    break;
                }
            }
        }
        if namespace.is_some() {
            terms.timeout_ms = terms.timeout_ms.min(MAX_FILL_MS);
        }
        self.rounds
            .open
            .entry(round)
            .insert_entry(Round { operation_id, seats, done })
            .get_mut()
            .end_if_answered();
        self.fetch(terms, wanted);
    }

    pub(super) fn answer_seat(&mut self, seat: Seat, answer: Answer) {
        let Some(round) =
            self.rounds.open.get_mut(&seat.round).filter(|it| seat.position < it.seats.len())
        else {
            return;
        };
        let next = Seat { position: seat.position + 1, ..seat };
        let unneeded =
            if answer.is_err() { round.seats.split_off(next.position) } else { Vec::new() };
        round.seats[seat.position] = Progress::Answered(answer);
        round.end_if_answered();
        let operation_id = round.operation_id;
        self.vacate(operation_id, next, &unneeded);
    }

    /// The answers up to the first that is missing.
    fn close_round(&mut self, round: u64) -> Vec<Answer> {
        let Some(Round { operation_id, seats, .. }) = self.rounds.open.remove(&round) else {
            return Vec::new();
        };
        self.vacate(operation_id, Seat { round, position: 0 }, &seats);
        seats
            .into_iter()
            .map_while(|it| if let Progress::Answered(answer) = it { Some(answer) } else { None })
            .collect()
    }

    /// Gives up what the seats from `first` on are waiting for.
    fn vacate(&mut self, operation_id: Id, first: Seat, seats: &[Progress]) {
        for (position, progress) in (first.position..).zip(seats) {
            let seat = Seat { position, ..first };
            match *progress {
                Progress::Fetching => self.reads.cancel(operation_id, Asker::Seat(seat)),
                Progress::Filling(fill) => {
                    if self
                        .reads
                        .caches
                        .get_mut(&operation_id)
                        .is_some_and(|cache| cache.leave(fill, &seat))
                    {
                        self.reads.cancel(operation_id, Asker::Fill(fill));
                    }
                }
                Progress::Answered(_) => {}
            }
        }
    }
}

impl Round {
    fn end_if_answered(&mut self) {
        let is_answered =
            self.seats.iter().all(|progress| matches!(progress, Progress::Answered(_)));
        if let Some(done) = self.done.take_if(|_| is_answered) {
            done.succeed(());
        }
    }
}
