//! Where each file of an application lies, and where its next text waits during a save.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use axiom_schema::{FileId, Id, NODES_EXTENSION};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::companions::CompanionKind;
use super::paths::{beside, folder_of, follow_links, temporary_of};
use super::version::digest_on_disk;
use super::{fence, policies};

/// A file of an application, whatever the application is called. Notes and histories store this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Part {
    Included(Id),
    Document,
    Policies,
    /// A scenario, a script or a deployment, by its path from the document's folder.
    Companion(Id),
}

impl From<FileId> for Part {
    fn from(file: FileId) -> Self {
        match file {
            FileId::Nodes(path) => Self::Included(path),
            FileId::Document(_) => Self::Document,
            FileId::Policies(_) => Self::Policies,
        }
    }
}

/// The path of one file of the application whose document is at `document`.
pub fn path_of(document: &Path, file: FileId) -> PathBuf {
    match file {
        FileId::Document(_) => document.to_owned(),
        FileId::Policies(_) => policies::path_beside(document),
        FileId::Nodes(path) => {
            let target = document.is_symlink().then(|| follow_links(document).ok()).flatten();
            folder_of(target.as_deref().unwrap_or(document)).join(path.as_str())
        }
    }
}

/// What findings call the document at this path, and its policies.
pub fn names_of(document: &Path) -> [String; 2] {
    [document, &policies::path_beside(document)]
        .map(|path| path.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

/// The files of one application.
pub(super) struct Parts {
    /// Never a symlink, so every name of a document leads to one lock, note and history.
    pub(super) document: PathBuf,
    pub(super) policies: PathBuf,
}

/// Where one file is written.
pub(super) struct Location {
    /// What is deleted. It may be a link.
    pub(super) name: PathBuf,
    /// What is replaced. Its folder may not exist yet.
    pub(super) target: PathBuf,
    pub(super) temporary: PathBuf,
}

impl Parts {
    pub(super) fn of(document: &Path) -> io::Result<Self> {
        Ok(Self { document: follow_links(document)?, policies: policies::path_beside(document) })
    }

    pub(super) fn folder(&self) -> &Path {
        folder_of(&self.document)
    }

    /// Refuses an included path that leads out of the document's folder.
    pub(super) fn locate(&self, part: Part) -> io::Result<Location> {
        let (name, target) = match part {
            Part::Document => (self.document.clone(), self.document.clone()),
            Part::Policies => {
                fence::check(&self.policies)?;
                (self.policies.clone(), follow_links(&self.policies)?)
            }
            Part::Included(path) => {
                return self.locate_below(path.as_str(), path.as_str().ends_with(NODES_EXTENSION));
            }
            Part::Companion(path) => {
                // A link could lead to a file of any other kind.
                let name = self.folder().join(path.as_str());
                let is_one = CompanionKind::of(&name).is_some() && !name.is_symlink();
                return self.locate_below(path.as_str(), is_one);
            }
        };
        Ok(Location { temporary: temporary_of(&target), name, target })
    }

    fn locate_below(&self, path: &str, has_right_name: bool) -> io::Result<Location> {
        let is_plain =
            has_right_name && path.split('/').all(|step| !matches!(step, "" | "." | ".."));
        let name = self.folder().join(path);
        let is_inside = |place: &Path| place.starts_with(self.folder());
        // The folder is asked about too, since a link that is deleted must itself lie inside.
        if is_plain && is_inside(&resolved(folder_of(&name))?) {
            let target = resolved(&name)?;
            if is_inside(&target) {
                // Two applications may include one file, and each has only its own lock. So the
                // temporary file is named after the document, as is all else that git should
                // ignore.
                let hidden =
                    beside(&self.document, &format!("{:016x}.tmp", xxh3_64(path.as_ref())));
                let temporary = target.with_file_name(hidden.file_name().unwrap_or_default());
                return Ok(Location { name, target, temporary });
            }
        }
        Err(io::Error::other("it leads out of the document's folder"))
    }

    /// Says which file `error` is about. The caller names the document.
    pub(super) fn named(&self, part: Part, error: io::Error) -> io::Error {
        match part {
            Part::Document => error,
            Part::Policies => io::Error::other(format!("{}: {error}", self.policies.display())),
            Part::Included(path) | Part::Companion(path) => {
                io::Error::other(format!("{path}: {error}"))
            }
        }
    }
}

/// `path` without links. Any number of its last steps need not exist.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize().or_else(|_| follow_links(path)), path.file_name()) {
        (Err(error), Some(name)) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
            Ok(resolved(folder_of(path))?.join(name))
        }
        (found, _) => found,
    }
}

impl Location {
    /// Whether a save has replaced this file, which had the digest `old`. Until it does, its
    /// temporary file exists, so this can be told even if the file has been edited since.
    pub(super) fn was_replaced(&self, old: Option<&str>) -> bool {
        !self.temporary.exists() && digest_on_disk(&self.name).as_deref() != old
    }

    pub(super) fn is_absent(&self) -> bool {
        self.name.symlink_metadata().is_err()
    }
}
