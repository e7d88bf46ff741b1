//! Reading all the files of an application as they were at one moment, without a lock.
//!
//! The files are read, then the note of any save that is under way, and then every file's stamp is
//! taken again. If none has changed, the files all held these texts when the note was read. The
//! note is there for as long as a save has replaced only some files, and it supplies the rest.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use axiom_agent_api::{Includes, Loader, MAX_INCLUDED_FILES, SharedText, Sources, UnreadableError};
use axiom_schema::{FileId, Id};
use rayon::prelude::*;

use super::included::{IncludedFiles, included_files};
use super::lock::Lock;
use super::parts::{Part, Parts, names_of, path_of};
use super::policies::{self, Content, LastSeen};
use super::version::{Stamp, Version, digest_of};
use super::{ReadError, fence, open_regular, pending, save, text};

/// How often the files are read before giving up. They are read again whenever one has changed
/// during the read.
const MAX_ATTEMPTS: usize = 1000;

/// From this attempt on, the lock is taken if it is free. The more files there are, the less likely
/// it is that a busy writer leaves all of them alone for long enough.
const LOCKING_FROM_ATTEMPT: usize = 3;

/// Fewer files than this are read sooner than another core would start on them.
const FILES_PER_JOB: usize = 8;

/// What a file held when it was last read or written.
#[derive(Clone)]
pub(super) struct SeenFile {
    pub(super) version: Version,
    /// Shared with the graph's nodes. A save prints straight to the file, and so leaves none.
    text: Option<SharedText>,
}

/// What the files of an application held, apart from the text of the policies.
#[derive(Clone, Default)]
pub(super) struct Seen {
    /// The document and the included files.
    pub(super) files: HashMap<Part, SeenFile>,
    pub(super) policies: LastSeen,
    /// Whether some of it was read from the temporary files of an unfinished save.
    pub(super) is_provisional: bool,
}

pub(super) struct Snapshot {
    pub(super) sources: Sources,
    pub(super) seen: Seen,
}

/// By file, the texts that a save has committed and not yet put in place. `None` is no file.
type Overlay = HashMap<Part, Option<SharedText>>;

impl SeenFile {
    pub(super) fn written(version: Version) -> Self {
        Self { version, text: None }
    }

    /// Whether the file at `path` still has this content, by reading it.
    pub(super) fn confirm(&mut self, path: &Path) -> io::Result<bool> {
        let file = open_regular(path)?;
        let version = Version::new(&file.metadata()?, self.version.digest);
        if version.stamp.size != self.version.stamp.size || digest_of(&file)? != version.digest {
            return Ok(false);
        }
        self.version = version;
        Ok(true)
    }

    /// Reads the file, unless `stamp` shows that it still holds the text that is `known`.
    fn read(path: &Path, stamp: Stamp, known: Option<&Self>) -> Result<Self, ReadError> {
        let known = known.filter(|known| known.text.is_some());
        if let Some(known) = known {
            let mut known = known.clone();
            if known.version.is_unchanged(stamp) || known.confirm(path)? {
                return Ok(known);
            }
        }
        let (text, version) = text::read_stamped(&open_regular(path)?)?;
        Ok(Self { version, text: Some(Arc::new(text)) })
    }

    fn text(&self) -> SharedText {
        self.text.clone().expect("a file that was just read has its text")
    }
}

impl Seen {
    pub(super) fn has_same_content(&self, other: &Self) -> bool {
        let digest = |seen: &Self, part| seen.files.get(part).map(|file| file.version.digest);
        self.files.len() == other.files.len()
            && self.files.keys().all(|part| digest(self, part) == digest(other, part))
    }
}

impl Snapshot {
    /// Files that are as `known` are not read again.
    pub(super) fn take(path: &Path, loader: &mut Loader, known: &Seen) -> Result<Self, ReadError> {
        fence::check(path)?;
        let parts = match Parts::of(path) {
            Ok(parts) => parts,
            // Opening it says best what is wrong with the path.
            Err(error) => return Err(open_regular(path).err().unwrap_or(error).into()),
        };
        if pending::exists(&parts) {
            // An interrupted save is finished now, because git and editors know nothing of its
            // note. What is read below is right even if that fails.
            let lock = Lock::acquire_if_free(path);
            if let Err(error) = lock.and_then(|it| it.map_or(Ok(()), |it| save::recover(&it, &[])))
            {
                tracing::info!("cannot finish an interrupted save of {path:?}: {error}");
            }
        }
        let mut reading = Reading { path, parts, loader, files: known.files.clone() };
        for attempt in 0..MAX_ATTEMPTS {
            let _lock = (attempt >= LOCKING_FROM_ATTEMPT).then(|| Lock::acquire_if_free(path));
            if let Some(snapshot) = reading.attempt()? {
                return Ok(snapshot);
            }
        }
        Err(io::Error::other("another program keeps writing it").into())
    }
}

struct Reading<'a> {
    path: &'a Path,
    parts: Parts,
    loader: &'a mut Loader,
    /// Kept from one attempt to the next, so that each reads only what has changed.
    files: HashMap<Part, SeenFile>,
}

impl Reading<'_> {
    /// `None` if a file changed meanwhile.
    fn attempt(&mut self) -> Result<Option<Snapshot>, ReadError> {
        let [document_name, policies_name] = names_of(self.path);
        let overlay = self.overlay()?;

        let stamp = Stamp::of(&fs::metadata(self.path)?);
        let on_disk = SeenFile::read(self.path, stamp, self.files.get(&Part::Document))?;
        let stamp = on_disk.version.stamp;
        let document = overlay.get(&Part::Document).cloned().flatten();
        let document = document.unwrap_or_else(|| on_disk.text());
        self.files.insert(Part::Document, on_disk);

        // A document that is no graph includes nothing. Loading it says what is wrong.
        let includes = self.loader.includes(&document_name, &document).unwrap_or_default();
        let listed = self.list(&includes, &document_name, &document)?;
        if !self.read_included(&listed)? {
            return Ok(None);
        }
        let policies = match overlay.get(&Part::Policies) {
            Some(text) => Content { text: text.as_deref().cloned(), seen: LastSeen::Unsure },
            None => policies::read(&self.parts.policies).map_err(|error| {
                error
                    .in_file(self.parts.policies.clone(), FileId::Policies(Id::new(&policies_name)))
            })?,
        };

        let is_one_moment = self.overlay()? == overlay
            && Stamp::of(&fs::metadata(self.path)?) == stamp
            && policies.seen.has_same_stamp(&self.parts.policies)
            && self.list(&includes, &document_name, &document)? == listed;
        if !is_one_moment {
            return Ok(None);
        }

        let mut files = HashMap::new();
        for part in listed.paths.iter().map(|path| Part::Included(*path)).chain([Part::Document]) {
            files.extend(self.files.remove_entry(&part));
        }
        let is_provisional = !overlay.is_empty();
        for (part, text) in overlay.into_iter().filter(|(part, _)| *part != Part::Policies) {
            match text {
                Some(text) => {
                    let version = Version::unsure(&text);
                    files.insert(part, SeenFile { version, text: Some(text) })
                }
                None => files.remove(&part),
            };
        }
        let mut included = Vec::new();
        for (part, file) in &files {
            if let Part::Included(path) = part {
                included.push((*path, file.text()));
            }
        }
        let sources = Sources {
            document_name,
            document,
            included,
            skipped: listed.skipped,
            policies_name,
            policies: policies.text,
        };
        Ok(Some(Snapshot {
            sources,
            seen: Seen { files, policies: policies.seen, is_provisional },
        }))
    }

    fn overlay(&self) -> Result<Overlay, ReadError> {
        let mut files = pending::unapplied(&self.parts).map_err(|it| self.of_other_files(it))?;
        files.retain(|file| !matches!(file.replacement.file, Part::Companion(_)));
        Ok(files.into_iter().map(|it| (it.replacement.file, it.text.map(Arc::new))).collect())
    }

    fn list(
        &self,
        includes: &Includes,
        name: &str,
        text: &str,
    ) -> Result<IncludedFiles, ReadError> {
        let listed = included_files(self.path, includes).map_err(|it| self.of_other_files(it))?;
        if listed.paths.len() > MAX_INCLUDED_FILES {
            let cause = UnreadableError::too_many_files().in_file(FileId::Document(Id::new(name)));
            return Err(ReadError::at(text, cause.offset, *cause.finding));
        }
        Ok(listed)
    }

    /// A bare [`ReadError::Io`] means that the document is gone, and an open graph then answers
    /// from memory. It must not do that while files which it cannot see may have changed.
    fn of_other_files(&self, error: io::Error) -> ReadError {
        ReadError::InFile(self.path.to_owned(), Box::new(error.into()))
    }

    /// False if a file is not the one that was listed.
    fn read_included(&mut self, listed: &IncludedFiles) -> Result<bool, ReadError> {
        let known = &self.files;
        let read = |(path, stamp): (&Id, &Stamp)| {
            let file = listed.folder.join(path.as_str());
            SeenFile::read(&file, *stamp, known.get(&Part::Included(*path)))
        };
        let results: Vec<_> = if listed.paths.len() <= FILES_PER_JOB {
            listed.paths.iter().zip(&listed.stamps).map(read).collect()
        } else {
            listed
                .paths
                .par_iter()
                .zip(&listed.stamps)
                .with_min_len(FILES_PER_JOB)
                .map(read)
                .collect()
        };
        let mut are_as_listed = true;
        for ((&path, stamp), result) in listed.paths.iter().zip(&listed.stamps).zip(results) {
            match result {
                Ok(file) => {
                    are_as_listed &= file.version.stamp == *stamp;
                    self.files.insert(Part::Included(path), file);
                }
                Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => {
                    are_as_listed = false;
                }
                Err(error) => {
                    let file = FileId::Nodes(path);
                    return Err(error.in_file(path_of(self.path, file), file));
                }
            }
        }
        Ok(are_as_listed)
    }
}
