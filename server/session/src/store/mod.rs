//! A graph's file and its policies, shared with other processes and with editors.

mod access;
mod compared;
mod durable;
pub mod fence;
mod history;
mod included;
mod lock;
mod open;
mod paths;
mod pending;
pub mod policies;
mod snapshot;
mod text;
mod version;
mod watch;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use axiom_agent_api::{Graph, Unsaved};

pub(crate) use compared::Compared;
pub(crate) use history::saved_changes;
pub use included::{IncludedFiles, Includers, included_files, is_named_as_included};
pub(crate) use lock::Lock;
use open::open_regular;
use pending::Rewrite;
use policies::LastSeen;
use snapshot::Snapshot;
pub(crate) use snapshot::Texts;
pub(crate) use text::parse_graph;
pub use text::{ReadError, read_text};
use version::{Version, digest_of, digest_of_text};
pub use watch::Watch;

pub(crate) struct GraphFile {
    /// As it was given. Links are followed anew at each use.
    path: PathBuf,
    /// What the file and its policies held when we last read or wrote them.
    graph: Graph,
    version: Version,
    policies: LastSeen,
}

/// The files' new content. It counts as seen only once it is given to [`GraphFile::accept`].
pub struct Update {
    pub graph: Graph,
    version: Version,
    policies: LastSeen,
}

/// What a save to a new path does about files that are there.
#[derive(Clone, Copy)]
pub(crate) enum Existing<'a> {
    Replaced,
    /// They make the save fail, apart from a policies file with this text, which is the graph's
    /// own.
    Refused {
        own_policies: Option<&'a str>,
    },
}

impl GraphFile {
    pub(crate) fn open(path: &Path) -> Result<Self, ReadError> {
        let Snapshot { text, version, policies } = Snapshot::take(path, None)?;
        let graph =
            Texts { graph: text.unwrap_or_default(), policies: policies.text }.parse(None)?;
        Ok(Self { path: path.to_owned(), graph, version, policies: policies.seen })
    }

    /// Writes the graph to `path` and its policies beside that. If it has none, any there are left.
    pub(crate) fn create(
        path: &Path,
        Unsaved { graph, changes }: Unsaved,
        existing: Existing,
    ) -> io::Result<Self> {
        fence::check_new_graph(path)?;
        let lock = Lock::acquire(path)?;
        lock.settle()?;
        if let Existing::Refused { own_policies } = existing
            && let Some(taken) = in_the_way(path, own_policies)
        {
            let message = format!(
                "{} exists already; give another `path`, or `overwrite: true`",
                taken.display()
            );
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, message));
        }
        let beside = policies::path_beside(path);
        let old = graph.policies_text().map(|_| policies::read(&beside)).transpose();
        let old = old.map_err(|error| {
            io::Error::other(error.into_call_error("SAVE_FAILED", beside.display()).message)
        })?;
        let rewrite = Rewrite {
            path: &beside,
            old: old.as_ref().and_then(|it| it.text.as_deref()),
            new: graph.policies_text(),
        };
        let present = open_regular(path)
            .and_then(|file| Ok(Version::new(&file.metadata()?, digest_of(&file)?)));
        let version = write(&lock, Unsaved { graph, changes }, present.ok(), rewrite, || {
            digest_of_text(graph)
        })?;
        Ok(Self {
            path: path.to_owned(),
            graph: graph.clone(),
            version,
            policies: LastSeen::Unsure,
        })
    }

    /// Writes `graph`, which has no policies, to `path`, unless something is there.
    pub(crate) fn write_new(path: &Path, graph: &Graph) -> io::Result<()> {
        fence::check_new_graph(path)?;
        let lock = Lock::acquire(path)?;
        if path.symlink_metadata().is_ok() {
            return Err(io::Error::other("it exists already; graph/open opens it"));
        }
        if let Some(policies) = in_the_way(path, None) {
            let message =
                format!("{} exists already, and would apply to the new graph", policies.display());
            return Err(io::Error::other(message));
        }
        lock.replace(graph, None, &[], None).map(drop)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    pub(crate) fn is_at(&self, path: &Path) -> bool {
        match (paths::follow_links(&self.path), paths::follow_links(path)) {
            (Ok(ours), Ok(other)) => ours == other,
            _ => false,
        }
    }

    pub(crate) fn lock(&self) -> io::Result<Lock> {
        Lock::acquire(&self.path)
    }

    /// Looks for an outside change, usually by `stat` alone.
    pub(crate) fn poll(&mut self) -> Result<Option<Update>, ReadError> {
        let is_same = self.version.is_unchanged(&fs::metadata(&self.path)?)
            && self.policies.is_unchanged(&policies::path_beside(&self.path));
        if is_same { Ok(None) } else { self.compare() }
    }

    /// Looks for an outside change by content alone. A save must follow this under one lock.
    pub(crate) fn compare(&mut self) -> Result<Option<Update>, ReadError> {
        let Snapshot { text, version, policies } = Snapshot::take(&self.path, Some(self.version))?;
        if text.is_none() && policies.text.as_deref() == self.graph.policies_text() {
            (self.version, self.policies) = (version, policies.seen);
            return Ok(None);
        }
        let graph = text
            .map_or_else(|| Ok(self.graph.clone()), |text| parse_graph(&text, Some(&self.graph)))?;
        Ok(Some(Update {
            graph: graph.with_policies(policies.text.as_deref()),
            version,
            policies: policies.seen,
        }))
    }

    pub(crate) fn accept(&mut self, update: Update) {
        (self.graph, self.version, self.policies) = (update.graph, update.version, update.policies);
    }

    pub(crate) fn save(&mut self, lock: &Lock, unsaved: Unsaved) -> io::Result<()> {
        let (graph, beside) = (unsaved.graph, policies::path_beside(&self.path));
        let rewrite =
            Rewrite { path: &beside, old: self.graph.policies_text(), new: graph.policies_text() };
        let digest = || {
            if graph.files_changed_since(&self.graph).iter().all(|file| file.is_policies()) {
                Ok(self.version.digest)
            } else {
                digest_of_text(graph)
            }
        };
        self.version = write(lock, unsaved, Some(self.version), rewrite, digest)?;
        if rewrite.old != rewrite.new {
            self.policies = LastSeen::Unsure;
        }
        self.graph = graph.clone();
        Ok(())
    }
}

/// The file that a new graph at `path` would replace, or the policies that it would replace or take
/// for its own.
fn in_the_way(path: &Path, own_policies: Option<&str>) -> Option<PathBuf> {
    // A link that leads nowhere holds nothing to lose.
    if path.exists() {
        return Some(path.to_owned());
    }
    let beside = policies::path_beside(path);
    let is_free = policies::read(&beside)
        .is_ok_and(|found| found.text.is_none() || found.text.as_deref() == own_policies);
    (!is_free).then_some(beside)
}

/// One save of a graph, its policies and its history. `digest` gives that of the graph's new text.
fn write(
    lock: &Lock,
    Unsaved { graph, changes }: Unsaved,
    present: Option<Version>,
    policies: Rewrite,
    digest: impl FnOnce() -> io::Result<u128>,
) -> io::Result<Version> {
    match (present, Some(policies).filter(|it| it.old != it.new)) {
        (Some(kept), Some(policies)) if kept.digest == digest()? => {
            lock.replace_policies(kept, changes, policies).map(|()| kept)
        }
        (_, policies) => lock.replace(graph, present, changes, policies),
    }
}

/// Replaces or creates a file that is no graph, as safely as a save.
pub fn write_text(path: &Path, text: &str) -> io::Result<()> {
    Lock::acquire(path)?.replace(&text, None, &[], None).map(drop)
}
