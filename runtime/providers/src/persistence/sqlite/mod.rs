//! The embedded store. It writes on a thread of its own, so the authority forms the next commit
//! meanwhile. A commit that nothing waits behind is written on the caller's thread.

mod file;
mod tables;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use axiom_runtime::adapter::{
    Commit, CommitOutcome, Completion, EntryKey, Persistence, Stored, Version,
};
use parking_lot::Mutex;

use crate::SetupError;
pub(super) use file::IfLost;

const FILE_NAME: &str = "state.sqlite";

type Job = Box<dyn FnOnce(&mut file::Writer) + Send>;

pub(super) struct Sqlite {
    writer: Arc<Mutex<file::Writer>>,
    /// `None` ends the thread.
    jobs: mpsc::Sender<Option<Job>>,
    thread: Option<JoinHandle<()>>,
    /// Tells this opening of the file from every other.
    presence: String,
}

fn cannot_open(folder: &Path, why: impl Display) -> SetupError {
    SetupError(format!("cannot open {}: {why}", folder.join(FILE_NAME).display()))
}

pub(super) fn exists(folder: &Path) -> bool {
    folder.join(FILE_NAME).metadata().is_ok_and(|file| file.len() > 0)
}

fn open_reader(folder: &Path) -> Result<rusqlite::Connection, SetupError> {
    file::open_reader(&folder.join(FILE_NAME)).map_err(|why| cannot_open(folder, why))
}

pub(super) fn check_present(folder: &Path) -> Result<(), SetupError> {
    open_reader(folder).map(drop)
}

/// Reads the store without taking its lock, so a server may be running on it.
pub(super) fn read(folder: &Path) -> Result<Stored, SetupError> {
    tables::load(&mut open_reader(folder)?).map_err(|error| cannot_open(folder, error.0.message))
}

impl Sqlite {
    pub(super) fn open(folder: &Path, if_lost: IfLost) -> Result<Self, SetupError> {
        let writer = Arc::new(Mutex::new(
            file::open_writer(folder, FILE_NAME, if_lost)
                .map_err(|why| cannot_open(folder, why))?,
        ));
        let (shared, (jobs, queue)) = (Arc::clone(&writer), mpsc::channel::<Option<Job>>());
        let work = move || {
            while let Ok(Some(job)) = queue.recv() {
                // A panic rolls its transaction back, and fails that one call.
                let _ = catch_unwind(AssertUnwindSafe(|| job(&mut shared.lock())));
            }
        };
        let thread =
            thread::Builder::new().name("sqlite".into()).spawn(|| axiom_schema::with_stack(work));
        let thread = Some(thread.map_err(|why| cannot_open(folder, why))?);
        Ok(Self { writer, jobs, thread, presence: uuid::Uuid::new_v4().simple().to_string() })
    }

    fn run<T: 'static>(
        &self,
        done: Completion<T>,
        job: impl FnOnce(&mut file::Writer) -> Result<T, tables::Error> + Send + 'static,
    ) {
        let job = |writer: &mut file::Writer| done.complete(job(writer).map_err(|error| error.0));
        // A job that cannot be sent is dropped, which fails its call.
        let _ = self.jobs.send(Some(Box::new(job)));
    }
}

fn write(writer: &mut file::Writer, commit: &Commit) -> Result<CommitOutcome, tables::Error> {
    let outcome = tables::commit(writer.for_commit()?, commit)?;
    if outcome == CommitOutcome::Durable {
        writer.mark_folder();
    }
    Ok(outcome)
}

impl Persistence for Sqlite {
    fn load(&self, done: Completion<Stored>) {
        self.run(done, |writer| tables::load(&mut writer.database));
    }

    fn load_entries(&self, keys: Vec<EntryKey>, done: Completion<Stored>) {
        self.run(done, move |writer| tables::load_entries(&mut writer.database, &keys));
    }

    fn presence(&self, done: Completion<Option<String>>) {
        done.succeed(Some(self.presence.clone()));
    }

    /// Only one process has the file open at a time, so any other has left.
    fn has_left(&self, presence: &str, done: Completion<bool>) {
        done.succeed(presence != self.presence);
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        self.run(done, move |writer| write(writer, &commit));
    }

    fn commit_in_place(&self, commit: Commit, done: Completion<CommitOutcome>) {
        let outcome = write(&mut self.writer.lock(), &commit);
        done.complete(outcome.map_err(|error| error.0));
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        self.run(done, move |writer| tables::changes_since(&mut writer.database, version));
    }

    fn checkpoint(&self, done: Completion<()>) {
        self.run(done, |writer| tables::checkpoint(&mut writer.database));
    }

    fn changes_after_revision(&self, revision: u64, done: Completion<Option<Vec<Commit>>>) {
        self.run(done, move |writer| {
            tables::changes_after_revision(&mut writer.database, revision)
        });
    }
}

/// Waits until the file is closed, so that it can be opened again at once.
impl Drop for Sqlite {
    fn drop(&mut self) {
        let _ = self.jobs.send(None);
        if let Some(thread) =
            self.thread.take().filter(|thread| thread.thread().id() != thread::current().id())
        {
            let _ = thread.join();
        }
    }
}
