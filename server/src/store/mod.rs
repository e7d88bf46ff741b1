//! A graph's file, shared with other processes and with editors.

pub(crate) mod fence;
mod history;
mod lock;
pub(crate) mod policies;
mod text;
mod version;
mod watch;

use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use axiom_agent_api::{Graph, Unreadable, Unsaved};
use xxhash_rust::xxh3::xxh3_128;

pub(crate) use history::saved_changes;
pub(crate) use lock::Lock;
pub(crate) use text::{ReadError, parse_graph, read_text, without_bom};
use version::{Version, digest_of};
pub(crate) use watch::Watch;

pub(crate) struct GraphFile {
    /// As it was given. Links are followed anew at each use.
    path: PathBuf,
    /// What the file held when we last read or wrote it.
    graph: Graph,
    version: Version,
}

/// The file's new content. It counts as seen only once it is given to [`GraphFile::accept`].
pub(crate) struct Update {
    pub(crate) graph: Graph,
    version: Version,
}

impl GraphFile {
    pub(crate) fn open(path: &Path) -> Result<Self, ReadError> {
        let Update { graph, version } = read(&open_regular(path)?, Graph::parse)?;
        Ok(Self { path: path.to_owned(), graph, version })
    }

    /// Just the graph at `path`. See [`parse_graph`] for `relative`.
    pub(crate) fn read(path: &Path, relative: Option<&Graph>) -> Result<Graph, ReadError> {
        parse_graph(&text::decode(text::read_all(&open_regular(path)?)?)?, relative)
    }

    /// Writes `graph` to `path`, whatever is there.
    pub(crate) fn create(path: &Path, graph: &Graph) -> io::Result<Self> {
        Self::create_with_history(path, Unsaved { graph, changes: &[] })
    }

    pub(crate) fn create_with_history(path: &Path, Unsaved { graph, changes }: Unsaved) -> io::Result<Self> {
        fence::check_new_graph(path)?;
        let version = Lock::acquire(path)?.replace(graph, None, changes)?;
        Ok(Self { path: path.to_owned(), graph: graph.clone(), version })
    }

    /// Writes `graph` to `path`, unless something is there.
    pub(crate) fn write_new(path: &Path, graph: &Graph) -> io::Result<()> {
        fence::check_new_graph(path)?;
        let lock = Lock::acquire(path)?;
        if path.symlink_metadata().is_ok() {
            return Err(io::Error::other("it exists already; graph/open opens it"));
        }
        lock.replace(graph, None, &[]).map(drop)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    pub(crate) fn is_at(&self, path: &Path) -> bool {
        matches!((lock::follow_links(&self.path), lock::follow_links(path)), (Ok(ours), Ok(other)) if ours == other)
    }

    pub(crate) fn lock(&self) -> io::Result<Lock> {
        Lock::acquire(&self.path)
    }

    /// Looks for an outside change, usually with one `stat`.
    pub(crate) fn poll(&mut self) -> Result<Option<Update>, ReadError> {
        if self.version.vouches_for(&fs::metadata(&self.path)?) { Ok(None) } else { self.compare() }
    }

    /// Looks for an outside change by content alone. A save must follow this under one lock.
    pub(crate) fn compare(&mut self) -> Result<Option<Update>, ReadError> {
        let mut file = open_regular(&self.path)?;
        let metadata = file.metadata()?;
        if metadata.len() == self.version.stamp.size {
            let version = Version::new(&metadata, self.version.digest);
            if digest_of(&file)? == version.digest {
                self.version = version;
                return Ok(None);
            }
            file.rewind()?;
        }
        read(&file, |text| self.graph.reparse(text)).map(Some)
    }

    pub(crate) fn accept(&mut self, update: Update) {
        (self.graph, self.version) = (update.graph, update.version);
    }

    pub(crate) fn save(&mut self, lock: &Lock, Unsaved { graph, changes }: Unsaved) -> io::Result<()> {
        self.version = lock.replace(graph, Some(self.version), changes)?;
        self.graph = graph.clone();
        Ok(())
    }
}

/// Replaces or creates a file that is no graph, as safely as a save.
pub(crate) fn write_text(path: &Path, text: &str) -> io::Result<()> {
    Lock::acquire(path)?.replace(&text, None, &[]).map(drop)
}

/// The text lives only as long as this call.
fn read(file: &File, parse: impl FnOnce(&str) -> Result<Graph, Unreadable>) -> Result<Update, ReadError> {
    // Stamped first, so a write during the read shows as a change.
    let mut version = Version::new(&file.metadata()?, 0);
    let text = text::decode(text::read_all(file)?)?;
    version.digest = xxh3_128(text.as_bytes());
    let graph = parse(&text).map_err(|cause| ReadError::at(&text, cause.offset, *cause.finding))?;
    Ok(Update { graph, version })
}

/// Opening a pipe could wait forever.
fn open_regular(path: &Path) -> io::Result<File> {
    fence::check(path)?;
    regular(fs::metadata(path)?)?;
    File::open(path)
}

fn regular(file: Metadata) -> io::Result<Metadata> {
    match file.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::other("it is a folder (directory), not a graph file")),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}
