//! `.NAME.pending`: the note by which several files of an application are replaced as one step.
//!
//! Each new text is flushed to its temporary file, and then this note. Replacing the first file
//! that it lists is the commit. From then on the note says that the others are as in their
//! temporary files, until a holder of the lock has put those in place too.
//!
//! A note may have come with a checkout. So it holds no text, and it counts for an included file
//! only if that lies in the document's folder and the document includes it. Included files are
//! listed ahead of the document, so that the document which they belonged to is still there to ask.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use axiom_schema::json;
use serde::{Deserialize, Serialize};

use super::ReadError;
use super::durable::{flush_folder, flush_folder_of, write_new};
use super::included::includes_of;
use super::parts::{Location, Part, Parts};
use super::paths::{beside, folder_of, temporary_of};
use super::text::read_file;
use super::version::{digest_on_disk, hex, hex_digest_of};
use crate::locate::without_bom;

const FORMAT: &str = "axiom.pending.v3";
/// It knew no scenarios, scripts or deployments, and is otherwise the present format.
const SECOND_FORMAT: &str = "axiom.pending.v2";
const FIRST_FORMAT: &str = "axiom.pending.v1";

#[derive(Serialize, Deserialize)]
struct Note {
    format: String,
    /// In the order in which they are put in place.
    files: Vec<Replacement>,
}

/// The digests of a file before a save and after it. `None` stands for no file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Replacement {
    pub(super) file: Part,
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
}

/// The first format, which was only for a document and its policies.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FirstNote {
    old_graph: Option<String>,
    old_policies: Option<String>,
    new_policies: Option<String>,
}

impl Replacement {
    pub(super) fn new(file: Part, old: Option<u128>, new: Option<u128>) -> Self {
        Self { file, old: old.map(hex), new: new.map(hex) }
    }

    /// Whether the file is still as the save found it.
    pub(super) fn finds_old(&self, location: &Location) -> bool {
        match self.old {
            Some(_) => digest_on_disk(&location.name) == self.old,
            None => location.is_absent(),
        }
    }

    /// Renames the temporary file, or deletes the file. The caller flushes its folder.
    pub(super) fn put_in_place(&self, location: &Location) -> io::Result<()> {
        if self.new.is_some() {
            fs::rename(&location.temporary, &location.target)
        } else {
            // If it is a link, the link is deleted and the file that it leads to stays.
            fs::remove_file(&location.name)
        }
    }

    pub(super) fn flush(&self, location: &Location) {
        flush_folder_of(self.changed_entry(location));
    }

    fn changed_entry<'a>(&self, location: &'a Location) -> &'a Path {
        if self.new.is_some() { &location.target } else { &location.name }
    }
}

/// Writes the note. Every temporary file must have reached the disk.
pub(super) fn write(parts: &Parts, files: Vec<Replacement>) -> io::Result<()> {
    let note = serde_json::to_string(&Note { format: FORMAT.to_owned(), files })?;
    write_new(&path_of(parts), &note, None)?;
    flush_folder_of(&parts.document);
    Ok(())
}

pub(super) fn remove(parts: &Parts) -> io::Result<()> {
    fs::remove_file(path_of(parts)).map(|()| flush_folder_of(&parts.document))
}

pub(super) fn exists(parts: &Parts) -> bool {
    path_of(parts).exists()
}

/// Puts in place the files that follow a commit. One that has been edited since keeps that edit.
pub(super) fn follow<'a>(
    parts: &Parts,
    files: impl IntoIterator<Item = (&'a Replacement, &'a Location)>,
) -> io::Result<()> {
    let mut unflushed = Folders::default();
    for (replacement, location) in files {
        if replacement.file == Part::Document {
            // After a power cut, the new document must not be there without its files.
            unflushed.flush();
        }
        if replacement.finds_old(location) {
            replacement
                .put_in_place(location)
                .map_err(|error| parts.named(replacement.file, error))?;
            unflushed.add(replacement.changed_entry(location));
        }
    }
    unflushed.flush();
    Ok(())
}

/// Folders to flush, each once however many of its files changed.
#[derive(Default)]
pub(super) struct Folders(BTreeSet<PathBuf>);

impl Folders {
    pub(super) fn add(&mut self, file: &Path) {
        self.0.insert(Path::new(".").join(folder_of(file)));
    }

    pub(super) fn flush(&mut self) {
        for folder in std::mem::take(&mut self.0) {
            flush_folder(&folder);
        }
    }
}

/// A file that a save has committed and not yet put in place.
pub(super) struct Unapplied {
    pub(super) replacement: Replacement,
    location: Location,
    /// `None` if the file is to be deleted.
    pub(super) text: Option<String>,
}

/// What a reader must take in place of the files on disk. It takes no lock, and writes nothing.
pub(super) fn unapplied(parts: &Parts) -> io::Result<Vec<Unapplied>> {
    let files = read(parts)?;
    let Some((first, rest)) = files.split_first() else { return Ok(Vec::new()) };
    let is_committed = parts.locate(first.file).is_ok_and(|location| match first.new {
        Some(_) => location.was_replaced(first.old.as_deref()),
        None => location.is_absent(),
    });
    let mut found = Vec::new();
    for replacement in rest.iter().filter(|_| is_committed) {
        let Ok(location) = parts.locate(replacement.file) else { continue };
        // A save neither makes nor deletes a file that only follows the graph.
        let is_edit = replacement.old.is_some() && replacement.new.is_some();
        if matches!(replacement.file, Part::Companion(_)) && !is_edit {
            continue;
        }
        let has_text = replacement.new.is_some() && !location.temporary.is_symlink();
        let text = has_text.then(|| read_file(&location.temporary).ok()).flatten();
        if text.as_deref().map(hex_digest_of) == replacement.new && replacement.finds_old(&location)
        {
            found.push(Unapplied { replacement: replacement.clone(), location, text });
        }
    }
    keep_to_the_application(parts, &mut found)?;
    Ok(found)
}

/// Leaves out the included files that are not this document's.
fn keep_to_the_application(parts: &Parts, files: &mut Vec<Unapplied>) -> io::Result<()> {
    if !files.iter().any(|it| matches!(it.replacement.file, Part::Included(_))) {
        return Ok(());
    }
    let new_document = files.iter().find(|it| it.replacement.file == Part::Document);
    let new = new_document.and_then(|document| includes_of(document.text.clone()?));
    let old = if parts.document.exists() {
        read_file(&parts.document).ok().and_then(includes_of)
    } else {
        new.clone()
    };
    let Some(old) = old else {
        let cause = "an interrupted save cannot be finished until the document is a graph again";
        return Err(named(parts, io::Error::other(cause)));
    };
    // If the document was edited after the crash, its new text is dropped. The files that it was to
    // include are still made, since they may hold nodes that have left other files.
    let new = new.or_else(|| includes_of(read_file(&temporary_of(&parts.document)).ok()?));
    files.retain(|Unapplied { replacement, location, .. }| {
        let Part::Included(path) = replacement.file else { return true };
        let was_included = old.matches(path.as_str());
        match replacement.old {
            None => was_included || new.as_ref().is_some_and(|it| it.matches(path.as_str())),
            Some(_) => was_included && (!location.name.is_symlink() || holds_nodes(&location.name)),
        }
    });
    Ok(())
}

/// A link may lead to any file of the project, and a save replaces only one that it could read.
fn holds_nodes(path: &Path) -> bool {
    let text = read_file(path).unwrap_or_default();
    json::members(without_bom(&text)).is_ok_and(|all| all.iter().any(|(key, _)| key == "nodes"))
}

/// Under the lock: finishes the save that a killed process left, if it got to its commit, and takes
/// the note away. The temporary files are cleared only after.
pub(super) fn settle(parts: &Parts) -> io::Result<()> {
    if !exists(parts) {
        return Ok(());
    }
    let files = unapplied(parts)?;
    follow(parts, files.iter().map(|file| (&file.replacement, &file.location)))?;
    remove(parts)
}

/// Nothing if there is no note, or a crash has cut it short. In that case its save had not got to
/// the commit.
fn read(parts: &Parts) -> io::Result<Vec<Replacement>> {
    #[derive(Deserialize)]
    struct Header {
        format: String,
    }
    let text = match super::policies::read(&path_of(parts)) {
        Err(ReadError::Io(error)) => return Err(named(parts, error)),
        content => content.ok().and_then(|it| it.text).unwrap_or_default(),
    };
    let Ok(Header { format }) = serde_json::from_str(&text) else { return Ok(Vec::new()) };
    match format.as_str() {
        FORMAT | SECOND_FORMAT => {
            Ok(serde_json::from_str::<Note>(&text).map(|it| it.files).unwrap_or_default())
        }
        FIRST_FORMAT => Ok(serde_json::from_str(&text).map(FirstNote::files).unwrap_or_default()),
        _ => {
            let cause = format!(
                "its format is {format:?}, and this version of axiom knows none after {FORMAT:?}"
            );
            Err(named(parts, io::Error::other(cause)))
        }
    }
}

impl FirstNote {
    fn files(self) -> Vec<Replacement> {
        vec![
            // The new digest of the first file is never compared, so any will do.
            Replacement { file: Part::Document, old: self.old_graph, new: Some(String::new()) },
            Replacement { file: Part::Policies, old: self.old_policies, new: self.new_policies },
        ]
    }
}

fn path_of(parts: &Parts) -> PathBuf {
    beside(&parts.document, "pending")
}

fn named(parts: &Parts, error: io::Error) -> io::Error {
    io::Error::other(format!("{}: {error}", path_of(parts).display()))
}
