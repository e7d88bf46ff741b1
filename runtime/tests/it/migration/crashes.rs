//! Runs whose calls fail, take effect late or stop for good, and runs that race.

use std::sync::atomic::{AtomicUsize, Ordering};

use axiom_runtime::adapter::{AdapterError, CommitOutcome, Completion, EntryKey};
use axiom_runtime::migration::{Phase, Progress};
use fastrand::Rng;
use parking_lot::Mutex;

use super::*;

const ROWS: usize = 8;

/// A store that processes reach over a bad line.
struct World {
    store: MemoryPersistence,
    random: Mutex<Rng>,
    /// Commits whose callers were told that they failed, and that may still arrive.
    late: Mutex<Vec<Commit>>,
}

struct Process<'a> {
    world: &'a World,
    /// One call in this many fails.
    odds: u32,
    calls_left: AtomicUsize,
}

impl World {
    fn deliver_late(&self) {
        let mut random = self.random.lock();
        for commit in self.late.lock().extract_if(.., |_| random.bool()) {
            wait(|done| self.store.commit(commit, done)).unwrap();
        }
    }
}

impl Process<'_> {
    /// `None` if the process is dead, and else whether the call is to succeed.
    fn begin(&self) -> Option<bool> {
        self.world.deliver_late();
        let count_down = |left: usize| left.checked_sub(1);
        self.calls_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count_down).ok()?;
        Some(self.world.random.lock().u32(..self.odds) > 0)
    }

    fn read<T>(&self, done: Completion<T>, call: impl FnOnce(&MemoryPersistence, Completion<T>)) {
        if self.begin() == Some(true) { call(&self.world.store, done) } else { done.fail(broken()) }
    }
}

fn broken() -> AdapterError {
    AdapterError::new("BROKEN", "the line is broken")
}

impl Persistence for Process<'_> {
    fn load(&self, done: Completion<Stored>) {
        self.read(done, |store, done| store.load(done));
    }

    fn load_entries(&self, keys: Vec<EntryKey>, done: Completion<Stored>) {
        self.read(done, |store, done| store.load_entries(keys, done));
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        if self.world.random.lock().u8(..4) == 0 {
            return done.succeed(None);
        }
        self.read(done, |store, done| store.changes_since(version, done));
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        match self.begin() {
            Some(true) => return self.world.store.commit(commit, done),
            Some(false) => self.world.late.lock().push(commit),
            None => {}
        }
        done.fail(broken());
    }
}

#[test]
fn whatever_fails_the_store_holds_the_old_data_or_the_new_and_a_rerun_finishes() {
    let ir =
        shop().respelled("orders", "sales").migrated([doubling(), rename_id("orders", "sales")]);
    let (program, old) = (ir.program(), json!({"orders": orders(ROWS, 1), "title": "Shop"}));
    let new = json!({"sales": orders(ROWS, 2), "title": "Shop"});
    let mut seen = BTreeMap::<&str, usize>::new();
    for seed in 0..1000 {
        let random = Mutex::new(Rng::with_seed(seed));
        let world = World { store: store_with(old.clone()), random, late: Mutex::default() };
        let clock = Arc::new(VirtualClock::conformance());
        let mut claims = 0;
        for attempt in 0.. {
            assert!(attempt < 200, "seed {seed} never finished");
            let calls_left = world.random.lock().usize(..16).into();
            let process = Process { world: &world, odds: 4, calls_left };
            let outcome = migration::migrate(&process, &program, &Options::new(clock.clone()));
            let status = Status::of(&load(&world.store));
            let is_new = status.version() == 2;
            assert_eq!(states_of(&world.store), *if is_new { &new } else { &old }, "seed {seed}");
            let event = match &outcome {
                Ok(report) if report.already_at_target => "found it done",
                Ok(report) if report.resumed => "resumed",
                Ok(_) => "did it at once",
                Err(error) if error.code == "MIGRATION_IN_PROGRESS" => "met a lock",
                Err(_) if is_new => "lost its answer",
                Err(_) if status.checkpoint.is_some() => "left a checkpoint",
                Err(_) => "left nothing",
            };
            *seen.entry(event).or_default() += 1;
            if let Ok(report) = outcome {
                claims += usize::from(!report.already_at_target);
                assert!(is_new && status.phase(0) == Phase::Idle, "seed {seed}");
                break;
            }
            clock.move_to(f64::from(attempt + 1) * 20_000.0);
        }
        for commit in world.late.lock().drain(..) {
            assert_eq!(wait(|done| world.store.commit(commit, done)), Ok(CommitOutcome::Conflict));
        }
        assert!(claims <= 1 && states_of(&world.store) == new, "seed {seed}");
    }
    assert_eq!(seen.len(), 7, "the runs were too tame: {seen:?}");
}

#[test]
fn of_racing_runs_exactly_one_does_the_work() {
    let program = shop().migrated([doubling()]).program();
    for _ in 0..50 {
        let (store, start) =
            (store_with(json!({"orders": orders(200, 1)})), std::sync::Barrier::new(4));
        let race = || {
            start.wait();
            match migration::migrate(&store, &program, &options(&[])) {
                Ok(report) => usize::from(!report.already_at_target),
                Err(error) if error.code == "MIGRATION_IN_PROGRESS" => 0,
                Err(error) => panic!("{error}"),
            }
        };
        let workers: usize = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(race)).into_iter().map(|run| run.join().unwrap()).sum()
        });
        assert_eq!((workers, states_of(&store)["orders"].take()), (1, orders(200, 2)));
    }
}

#[test]
fn a_run_that_stalls_past_its_lease_writes_nothing_after_its_successor() {
    let (program, store) =
        (shop().migrated([doubling()]).program(), store_with(json!({"orders": orders(ROWS, 1)})));
    let clock = Arc::new(VirtualClock::conformance());
    let stall = |progress| {
        if progress == Progress::Writing {
            let successor = || migration::migrate(&store, &program, &Options::new(clock.clone()));
            assert_eq!(successor().unwrap_err().code, "MIGRATION_IN_PROGRESS");
            clock.move_to(30_000.0);
            assert!(successor().unwrap().resumed);
        }
    };
    let mut options = Options::new(clock.clone());
    options.on_progress = Some(&stall);
    assert!(migration::migrate(&store, &program, &options).unwrap().already_at_target);
    assert_eq!(states_of(&store)["orders"], orders(ROWS, 2));
}

#[test]
fn what_a_server_writes_during_the_first_pass_is_migrated_under_a_lock_that_is_renewed() {
    let (program, store) =
        (shop().migrated([doubling()]).program(), store_with(json!({"orders": orders(1, 1)})));
    let (clock, ticks) = (Arc::new(VirtualClock::conformance()), AtomicUsize::new(0));
    let meanwhile = |progress| {
        let lock = Status::of(&load(&store)).lock;
        match (progress, lock) {
            (Progress::Checking, None) => write(&store, &json!({"orders": orders(3000, 1)})),
            (Progress::Transforming { .. }, Some(lock)) => {
                clock.move_to((ticks.fetch_add(1, Ordering::Relaxed) + 1) as f64 * 20_000.0);
                assert!(lock.is_live(axiom_runtime::adapter::Clock::unix_ms(&*clock)));
            }
            _ => {}
        }
    };
    let mut options = Options::new(clock.clone());
    options.on_progress = Some(&meanwhile);
    assert_eq!(migration::migrate(&store, &program, &options).unwrap().rows_transformed, 3000);
    assert_eq!((ticks.into_inner(), states_of(&store)["orders"].take()), (6, orders(3000, 2)));
}

#[test]
fn a_checkpoint_bars_starts_and_other_plans_until_it_is_abandoned() {
    let (ir, random) = (shop().migrated([doubling()]), Mutex::new(Rng::with_seed(0)));
    let world = World {
        store: store_with(json!({"orders": orders(ROWS, 1)})),
        random,
        late: Mutex::default(),
    };
    // It reads the status and the data, takes the lock, and dies.
    let dying = Process { world: &world, odds: u32::MAX, calls_left: 3.into() };
    assert!(migration::migrate(&dying, &ir.program(), &options(&[])).unwrap_err().is_of_store);
    assert_eq!(
        migration::abandon(&world.store, &options(&[])).unwrap_err().code,
        "MIGRATION_IN_PROGRESS"
    );

    let clock = Arc::new(VirtualClock::conformance());
    clock.move_to(30_000.0);
    let (later, edited) =
        (Options::new(clock), shop().migrated([doubling(), doubling()]).program());
    let old_graph = || migration::gate_of(&shop().program(), &load(&world.store), u64::MAX).code;
    assert_eq!(old_graph(), Some("MIGRATION_IN_PROGRESS"));
    let error = migration::migrate(&world.store, &edited, &later).unwrap_err();
    assert_eq!(error.code, "MIGRATION_CHECKPOINT_INVALID");
    assert!(migration::abandon(&world.store, &later).unwrap());
    assert_eq!(old_graph(), None);
    migration::migrate(&world.store, &edited, &later).unwrap();
    assert_eq!(states_of(&world.store)["orders"], orders(ROWS, 4));
}
