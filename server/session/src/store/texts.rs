//! One version of an application that is read once: from disk, a pipe or a revision of git.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_agent_api::{Graph, Loader, Sources, UnreadableError};
use axiom_schema::{FileId, Id};

use super::parts::path_of;
use super::snapshot::{Seen, Snapshot};
use super::{ReadError, git, read_text};

pub(crate) struct Texts {
    pub sources: Sources,
    /// The document's, for messages about the other files.
    path: PathBuf,
    /// It has outlined the document already, to learn what that includes.
    loader: Loader,
}

impl Texts {
    /// A pipe, or `-` for standard input, has neither policies nor included files.
    pub(crate) fn read(path: &Path) -> Result<Self, ReadError> {
        let is_descriptor = path == Path::new("-")
            || path.starts_with("/dev/fd")
            || path == Path::new("/dev/stdin");
        if is_descriptor || !path.is_file() {
            return Ok(Self::of_document(read_text(path)?));
        }
        Self::of_file(path)
    }

    /// As [`Self::read`]. A path at which nothing lies may also be git's `REVISION:PATH`.
    pub(crate) fn read_version(path: &Path) -> Result<Self, ReadError> {
        let in_git = path.to_str().and_then(|text| text.split_once(':'));
        match in_git.filter(|_| path.symlink_metadata().is_err()) {
            Some((revision, document)) => Self::at_revision(revision, document),
            None => Self::read(path),
        }
    }

    pub(crate) fn at_revision(revision: &str, document: &str) -> Result<Self, ReadError> {
        let mut loader = Loader::default();
        let sources = git::sources(revision, document, &mut loader)?;
        Ok(Self { sources, path: document.into(), loader })
    }

    /// The application of this revision that the file at `path` belongs to, and the path of its
    /// document. `files` are those of the revision.
    pub(crate) fn including<'a>(
        revision: &str,
        files: &'a [git::Entry],
        path: &str,
    ) -> Option<(&'a str, Self)> {
        let is_included = super::included::is_named_as_included(Path::new(path));
        for document in git::documents_above(files, path) {
            if !is_included && document != path {
                continue;
            }
            let Ok(mut texts) = Self::at_revision(revision, document) else { continue };
            let includes = texts.loader.includes("", &texts.sources.document).unwrap_or_default();
            let from_document = &path[git::folder_and_name(document).0.len()..];
            if !is_included || includes.matches(from_document) {
                return Some((document, texts));
            }
        }
        None
    }

    pub(crate) fn of_file(path: &Path) -> Result<Self, ReadError> {
        let mut loader = Loader::default();
        let Snapshot { sources, .. } = Snapshot::take(path, &mut loader, &Seen::default())?;
        Ok(Self { sources, path: path.to_owned(), loader })
    }

    pub(crate) fn of_document(text: String) -> Self {
        Self::of(Sources::of_document(text))
    }

    pub(crate) fn of(sources: Sources) -> Self {
        Self { sources, path: PathBuf::new(), loader: Loader::default() }
    }

    /// If `relative` is given, the new graph shares the nodes whose text is the same, which makes
    /// the two cheap to compare.
    pub(crate) fn load(&mut self, relative: Option<&Graph>) -> Result<Graph, UnreadableError> {
        std::mem::take(&mut self.loader).load(&self.sources, relative)
    }

    /// As [`Self::load`], with the file, line and column of an error.
    pub(crate) fn parse(&mut self, relative: Option<&Graph>) -> Result<Graph, ReadError> {
        self.load(relative).map_err(|cause| placed(cause, &self.sources, &self.path))
    }
}

/// `cause` is about one of the `sources`, whose document is at `document`.
pub(super) fn placed(cause: UnreadableError, sources: &Sources, document: &Path) -> ReadError {
    let file = cause.finding.file;
    let is_it = |(path, _): &&(Id, Arc<String>)| file == FileId::Nodes(*path);
    match sources.included.iter().find(is_it) {
        Some((_, text)) => {
            ReadError::at(text, cause.offset, *cause.finding).in_file(path_of(document, file), file)
        }
        None => ReadError::at(&sources.document, cause.offset, *cause.finding),
    }
}
