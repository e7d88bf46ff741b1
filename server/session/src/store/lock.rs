//! The right to replace a file, held by one process at a time, and the replacing itself.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;

use axiom_agent_api::ChangeSet;

use super::access::Template;
use super::durable::{flush_folder_of, while_flushing, writable, write_unflushed};
use super::history::{Journal, Replaces};
use super::paths::{beside, follow_links, temporary_of};
use super::pending::{self, Rewrite, Staged};
use super::policies;
use super::version::{Stamp, Version, digest_on_disk, hex};
use crate::interrupt::{self, TransientFile};

/// The lock is on a file of its own, because each save puts a new file in the target's place.
pub(crate) struct Lock {
    /// Never a symlink, so every name of a file leads to one lock.
    target: PathBuf,
    policies: PathBuf,
    /// This field comes before `_held`, so that the lock file is deleted while it is still locked.
    _name: TransientFile,
    _held: File,
}

impl Lock {
    /// Waits for the lock. The system releases it if its holder dies.
    pub(super) fn acquire(path: &Path) -> io::Result<Self> {
        Self::take(path, File::lock)
    }

    pub(super) fn acquire_if_free(path: &Path) -> io::Result<Option<Self>> {
        match Self::take(path, |file| Ok(file.try_lock()?)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            taken => taken.map(Some),
        }
    }

    fn take(path: &Path, lock: impl Fn(&File) -> io::Result<()>) -> io::Result<Self> {
        super::fence::check(path)?;
        let target = follow_links(path)?;
        let lock_path = beside(&target, "lock");
        super::fence::check(&lock_path)?;
        loop {
            let held = match File::create_new(&lock_path) {
                // Reading is enough to lock, and the file may be another user's.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    match File::open(&lock_path) {
                        Err(error)
                            if error.kind() == ErrorKind::NotFound && !lock_path.is_symlink() =>
                        {
                            continue;
                        }
                        opened => opened?,
                    }
                }
                created => created?,
            };
            lock(&held)?;
            // A holder deletes the lock file before it lets go, and a lock on a deleted file
            // excludes nobody.
            let ours = held.metadata()?;
            if fs::metadata(&lock_path)
                .is_ok_and(|named| (named.dev(), named.ino()) == (ours.dev(), ours.ino()))
            {
                return Ok(Self {
                    target,
                    policies: policies::path_beside(path),
                    _name: TransientFile::new(&lock_path),
                    _held: held,
                });
            }
        }
    }

    /// Finishes or takes back a save of both graph and policies that a killed process left.
    pub(super) fn settle(&self) -> io::Result<()> {
        let _uninterrupted = interrupt::postpone();
        pending::settle(&self.target, &self.policies)
    }

    /// Deals with what a killed process left.
    fn recover(&self, changes: &[ChangeSet]) -> io::Result<()> {
        self.settle()?;
        match Journal::recover(&self.target, &self.policies) {
            // A history that cannot be used stops only a save that would add to it.
            Err(error) if !changes.is_empty() => return Err(error),
            _ => {}
        }
        // Every save uses the same name for its temporary file, so each clears what the last one
        // left.
        let _ = fs::remove_file(temporary_of(&self.target));
        pending::clear_temporary(&self.policies);
        Ok(())
    }

    fn template<'a>(&'a self, metadata: &'a Metadata) -> Template<'a> {
        Template { path: &self.target, metadata }
    }

    fn journal(
        &self,
        like: &Metadata,
        replaces: Replaces,
        changes: &[ChangeSet],
    ) -> io::Result<Option<Journal>> {
        (!changes.is_empty())
            .then(|| Journal::begin(&self.target, like, replaces, changes))
            .transpose()
    }

    /// Refuses if another program has written the files since they were read. Editors take no lock,
    /// so this is asked just before the rename.
    fn check_untouched(
        &self,
        expected: Option<Version>,
        policies: Option<&Staged>,
    ) -> io::Result<()> {
        if let Some(expected) = expected
            && expected.stamp != Stamp::of(&fs::metadata(&self.target)?)
        {
            return Err(io::Error::other("another program wrote it during the save; try again"));
        }
        if !policies.is_none_or(Staged::is_current) {
            let message = "another program wrote its policies during the save; try again";
            return Err(io::Error::other(message));
        }
        Ok(())
    }

    /// Replaces the target, or creates it. A crash leaves the old content or the new; an error
    /// leaves the old. With `expected`, the target must still be that file. `changes` enter its
    /// history, and `policies` take effect, if and only if it is replaced. With `policies`, the
    /// content must differ from the old, since that is how recovery tells.
    pub(super) fn replace(
        &self,
        content: &impl Display,
        expected: Option<Version>,
        changes: &[ChangeSet],
        policies: Option<Rewrite>,
    ) -> io::Result<Version> {
        let _uninterrupted = interrupt::postpone();
        let old = writable(&self.target)?;
        self.recover(changes)?;
        let temporary = temporary_of(&self.target);
        let template = old.as_ref().map(|metadata| self.template(metadata));
        let replaced = write_unflushed(&temporary, content, template).and_then(|(file, digest)| {
            let written = file.metadata()?;
            let replaces = expected
                .map(|version| hex(version.digest))
                .or_else(|| digest_on_disk(&self.target));
            let mut policies = policies
                .map(|rewrite| Staged::new(rewrite, self.template(&written)))
                .transpose()?;
            if let Some(staged) = &mut policies {
                file.sync_all()?;
                staged.tie_to(&self.target, replaces.clone())?;
            }
            let journal = while_flushing(&file, || {
                self.journal(&written, Replaces::Graph(replaces), changes)
            })?;
            let old_file = super::open_regular(&self.target);
            self.check_untouched(expected, policies.as_ref())?;
            fs::rename(&temporary, &self.target)?;
            // Nothing may fail from here on: others can already see the new content.
            let version = Version::new(&file.metadata().unwrap_or(written), digest);
            flush_folder_of(&self.target);
            if let Some(staged) = policies {
                staged.follow(&self.target);
            }
            if let Some(journal) = journal {
                journal.confirm();
            }
            // The old file's blocks are freed when it is last closed, which can take as long as
            // writing the new one. So it was kept open, and another thread closes it.
            let _ = thread::Builder::new().spawn(move || drop(old_file));
            Ok(version)
        });
        replaced.inspect_err(|_| drop(fs::remove_file(&temporary)))
    }

    /// As [`Self::replace`], for a save that changes only the policies and leaves the target as
    /// `expected`.
    pub(super) fn replace_policies(
        &self,
        expected: Version,
        changes: &[ChangeSet],
        policies: Rewrite,
    ) -> io::Result<()> {
        let _uninterrupted = interrupt::postpone();
        self.recover(changes)?;
        let graph = fs::metadata(&self.target)?;
        let mut staged = Staged::new(policies, self.template(&graph))?;
        let journal = self.journal(&graph, Replaces::Policies(staged.old_digest()), changes)?;
        self.check_untouched(Some(expected), Some(&staged))?;
        staged.put_in_place()?;
        if let Some(journal) = journal {
            journal.confirm();
        }
        Ok(())
    }
}
