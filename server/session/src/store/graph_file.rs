//! An application on disk that stays open: it follows outside changes, and saves its own.

use std::fmt::Display;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_agent_api::{Graph, Loader, Unsaved};
use axiom_schema::{FileId, Id};
use xxhash_rust::xxh3::xxh3_128;

use super::companions::edited_by;
use super::included::is_named_as_included;
use super::lock::Lock;
use super::monitor::Monitor;
use super::parts::{Part, path_of};
use super::policies::{self, Content, LastSeen};
use super::save::{self, Written};
use super::snapshot::{Seen, SeenFile, Snapshot};
use super::staged::{Expected, Rewrite};
use super::texts::placed;
use super::version::{Stamp, Version, digest_of};
use super::{ReadError, fence, open_regular, paths, pending};

const NOT_A_DOCUMENT: &str = "it is named as an included file; give the graph that includes it";

pub(crate) struct GraphFile {
    /// As it was given. Links are followed anew at each use.
    path: PathBuf,
    /// What the files held when we last read or wrote them.
    graph: Graph,
    seen: Seen,
    loader: Loader,
    monitor: Monitor,
}

/// The files' new content. It counts as seen only once it is given to [`GraphFile::accept`].
pub(crate) struct Update {
    pub graph: Graph,
    seen: Seen,
}

/// What a save to a new path does about a document and policies that are there.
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
        check_named_as_document(path)?;
        let mut loader = Loader::default();
        let Snapshot { sources, seen } = Snapshot::take(path, &mut loader, &Seen::default())?;
        let graph = loader.load(&sources, None).map_err(|cause| placed(cause, &sources, path))?;
        Ok(Self { path: path.to_owned(), graph, seen, loader, monitor: Monitor::default() })
    }

    /// Writes the graph's document to `path`, and its other files beside that. If it has no
    /// policies, any there are left. `earlier` is this same application, if only its document is
    /// gone; no other included file is ever replaced.
    pub(crate) fn create(
        path: &Path,
        Unsaved { graph, changes }: Unsaved,
        existing: Existing,
        earlier: Option<&Self>,
    ) -> io::Result<Self> {
        fence::check_new_graph(path)?;
        check_named_as_document(path)?;
        let lock = Lock::acquire(path)?;
        save::recover(&lock, &[])?;
        if let Existing::Refused { own_policies } = existing
            && let Some(taken) = in_the_way(path, own_policies)
        {
            let message = format!(
                "{} exists already; give another `path`, or `overwrite: true`",
                taken.display()
            );
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, message));
        }
        let mut created = Self {
            path: path.to_owned(),
            graph: earlier.map_or_else(Graph::blank, |earlier| earlier.graph.clone()),
            seen: Seen::default(),
            loader: Loader::default(),
            monitor: Monitor::default(),
        };
        let mut files = graph.files_changed_since(&created.graph);
        files.retain(|file| file.included().is_some());
        for file in created.graph.files() {
            let Some((earlier, included)) = earlier.zip(file.included()) else { continue };
            let part = Part::Included(included);
            if path_of(path, file).exists() {
                created.seen.files.insert(part, earlier.seen.files[&part].clone());
            } else if !files.contains(&file) {
                files.push(file);
            }
        }
        if let Ok(present) =
            open_regular(path).and_then(|it| Ok(Version::new(&it.metadata()?, digest_of(&it)?)))
        {
            created.seen.files.insert(Part::Document, SeenFile::written(present));
        }
        files.push(graph.frame().document_file);

        let beside = policies::path_beside(path);
        let old = graph.policies_text().map(|_| policies::read(&beside)).transpose();
        let old = old.map_err(|error| {
            io::Error::other(error.into_call_error("SAVE_FAILED", beside.display()).message)
        })?;
        created.graph = created.graph.with_policies(old.and_then(|it| it.text).as_deref());
        if created.graph.policies_text() != graph.policies_text() {
            files.push(graph.frame().policies_file);
        }
        created.write(&lock, Unsaved { graph, changes }, files)?;
        Ok(created)
    }

    /// Writes `graph`, which has no other files, to `path`, unless something is there.
    pub(crate) fn write_new(path: &Path, graph: &Graph) -> io::Result<()> {
        fence::check_new_graph(path)?;
        check_named_as_document(path)?;
        let lock = Lock::acquire(path)?;
        if path.symlink_metadata().is_ok() {
            return Err(io::Error::other("it exists already; graph/open opens it"));
        }
        if let Some(policies) = in_the_way(path, None) {
            let message =
                format!("{} exists already, and would apply to the new graph", policies.display());
            return Err(io::Error::other(message));
        }
        let rewrite =
            Rewrite { part: Part::Document, old: Expected::Absent, new: Some(Box::new(graph)) };
        save::replace(&lock, vec![rewrite], &[]).map(drop)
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

    /// Also finishes a save that a killed process left, so that what is read under the lock is what
    /// lies on disk.
    pub(crate) fn lock(&self) -> io::Result<Lock> {
        let lock = Lock::acquire(&self.path)?;
        if pending::exists(lock.parts()) {
            save::recover(&lock, &[])?;
        }
        Ok(lock)
    }

    /// Looks for an outside change, usually without reading any file.
    pub(crate) fn poll(&mut self) -> Result<Option<Update>, ReadError> {
        self.refresh(false)
    }

    /// As [`Self::poll`], but the document and the policies are compared by content. A save must
    /// follow this under one lock, and it compares the content of each included file that it
    /// writes.
    pub(crate) fn compare(&mut self) -> Result<Option<Update>, ReadError> {
        self.refresh(true)
    }

    fn refresh(&mut self, by_content: bool) -> Result<Option<Update>, ReadError> {
        // An error is met again below, where it gets the name of its file. A save replaces the
        // policies last, so they are read first: new ones then never go with old nodes.
        if let Ok(new_policies) = self.new_policies(by_content)
            && self.has_same_nodes(by_content).unwrap_or(false)
        {
            return Ok(new_policies.map(|Content { text, seen }| Update {
                graph: self.graph.with_policies(text.as_deref()),
                seen: Seen { policies: seen, ..self.seen.clone() },
            }));
        }
        self.monitor.reset();
        let Snapshot { sources, seen } = Snapshot::take(&self.path, &mut self.loader, &self.seen)?;
        if seen.has_same_content(&self.seen)
            && sources.policies.as_deref() == self.graph.policies_text()
            && sources.skipped == self.graph.frame().skipped
        {
            self.seen = seen;
            return Ok(None);
        }
        let graph = self.loader.load(&sources, Some(&self.graph));
        Ok(Some(Update { graph: graph.map_err(|it| placed(it, &sources, &self.path))?, seen }))
    }

    /// The policies, if they are not those of the graph.
    fn new_policies(&mut self, by_content: bool) -> Result<Option<Content>, ReadError> {
        let beside = policies::path_beside(&self.path);
        if !by_content && self.seen.policies.is_unchanged(&beside) {
            return Ok(None);
        }
        let found = policies::read(&beside)?;
        if found.text.as_deref() != self.graph.policies_text() {
            return Ok(Some(found));
        }
        self.seen.policies = found.seen;
        Ok(None)
    }

    /// Whether the document and the included files are as they were seen.
    fn has_same_nodes(&mut self, by_content: bool) -> io::Result<bool> {
        let document = self.seen.files.get_mut(&Part::Document).expect("a document was seen");
        let stamp = Stamp::of(&fs::metadata(&self.path)?);
        if stamp != document.version.stamp {
            // The path may lead to another folder than the one that is watched.
            self.monitor.reset();
        }
        let must_read = by_content || !document.version.is_unchanged(stamp);
        if self.seen.is_provisional || must_read && !document.confirm(&self.path)? {
            return Ok(false);
        }
        self.monitor.is_current(&self.path, &self.graph, &mut self.seen)
    }

    pub(crate) fn accept(&mut self, update: Update) {
        (self.graph, self.seen) = (update.graph, update.seen);
    }

    /// Writes the files whose text has changed.
    pub(crate) fn save(&mut self, lock: &Lock, unsaved: Unsaved) -> io::Result<()> {
        let mut files = unsaved.graph.files_changed_since(&self.graph);
        // A line of the history needs a file whose replacing is its commit.
        if files.is_empty() {
            files.push(self.graph.frame().document_file);
        }
        self.write(lock, unsaved, files)
    }

    /// Replaces files as one step with texts that need not be JSON. `None` deletes a file.
    pub(crate) fn replace_texts(
        self,
        lock: &Lock,
        texts: Vec<(FileId, Option<String>)>,
    ) -> io::Result<()> {
        let rewrites = texts.into_iter().filter_map(|(file, text)| self.rewrite(file, text));
        save::replace(lock, rewrites.collect(), &[]).map(drop)
    }

    fn write(&mut self, lock: &Lock, unsaved: Unsaved, files: Vec<FileId>) -> io::Result<()> {
        let Unsaved { graph, changes } = unsaved;
        let mut created: Vec<_> = files.iter().filter_map(|file| file.included()).collect();
        created.retain(|path| {
            !self.seen.files.contains_key(&Part::Included(*path))
                && graph.text_of(FileId::Nodes(*path)).is_some()
        });
        super::new_files::check(lock.parts(), &graph.frame().includes, &created)?;
        let rewrites = files.into_iter().filter_map(|file| self.rewrite(file, graph.text_of(file)));
        let companions = edited_by(changes).into_iter().map(|(path, [before, after])| Rewrite {
            part: Part::Companion(Id::new(path)),
            old: Expected::Digest(xxh3_128(before.as_bytes())),
            new: Some(Box::new(after)),
        });
        let written = save::replace(lock, rewrites.chain(companions).collect(), changes);
        let (old, new) = (self.graph.frame(), graph.frame());
        let has_same_files =
            Arc::ptr_eq(&old.includes, &new.includes) && Arc::ptr_eq(&old.included, &new.included);
        if written.is_err() || !has_same_files {
            self.monitor.reset();
        }
        self.note(written?);
        self.graph = graph.clone();
        Ok(())
    }

    /// `None` if there is neither an old file nor a new one.
    fn rewrite<'a>(&self, file: FileId, text: Option<impl Display + 'a>) -> Option<Rewrite<'a>> {
        let part = Part::from(file);
        let old = match (part, self.seen.files.get(&part), self.graph.policies_text()) {
            (Part::Document, Some(seen), _) => Expected::Confirmed(seen.version),
            (Part::Document, None, _) => Expected::Anything,
            (Part::Included(_), Some(seen), _) => Expected::Digest(seen.version.digest),
            (Part::Policies, _, Some(text)) => Expected::Digest(xxh3_128(text.as_bytes())),
            _ if text.is_none() => return None,
            _ => Expected::Absent,
        };
        Some(Rewrite { part, old, new: text.map(|text| Box::new(text) as _) })
    }

    fn note(&mut self, written: Written) {
        for (part, version) in written {
            match (part, version) {
                (Part::Companion(_), _) => {}
                (Part::Policies, _) => self.seen.policies = LastSeen::Unsure,
                (_, Some(version)) => _ = self.seen.files.insert(part, SeenFile::written(version)),
                (_, None) => _ = self.seen.files.remove(&part),
            }
        }
    }
}

/// An included file would pass for a document without a header, and a save would give it `edges`.
fn check_named_as_document(path: &Path) -> io::Result<()> {
    if is_named_as_included(path) { Err(io::Error::other(NOT_A_DOCUMENT)) } else { Ok(()) }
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

/// Replaces or creates a file that is no graph, as safely as a save.
pub fn write_text(path: &Path, text: &str) -> io::Result<()> {
    let rewrite =
        Rewrite { part: Part::Document, old: Expected::Anything, new: Some(Box::new(text)) };
    save::replace(&Lock::acquire(path)?, vec![rewrite], &[]).map(drop)
}
