//! The new texts of a save, in their temporary files.
//!
//! Those of included files may lie in any folder. So a save first lists these files in
//! `.NAME.staged`, by which the next holder of the lock clears what a killed one left.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::PathBuf;

use axiom_schema::Id;

use super::access::Template;
use super::durable::{flush_folder_of, writable, write_unflushed};
use super::open_regular;
use super::parts::{Location, Part, Parts};
use super::paths::{beside, folder_of, temporary_of};
use super::pending::Replacement;
use super::text::read_file;
use super::version::{Stamp, Version, digest_of};

/// A change to one file.
pub(super) struct Rewrite<'a> {
    pub(super) part: Part,
    pub(super) old: Expected,
    /// `None` deletes the file.
    pub(super) new: Option<Box<dyn Display + 'a>>,
}

/// What a file must hold for a save to replace it.
#[derive(Clone, Copy)]
pub(super) enum Expected {
    Anything,
    Absent,
    Digest(u128),
    /// A version that was compared by content under this lock, so that its stamp is enough.
    Confirmed(Version),
}

/// One file that is ready to be put in place.
pub(super) struct Staged {
    pub(super) replacement: Replacement,
    pub(super) location: Location,
    expected: Expected,
    /// The temporary file's metadata and digest. `None` for a file that is to be deleted.
    pub(super) written: Option<(Metadata, u128)>,
}

impl Staged {
    /// Also gives the temporary file, which is not flushed. A file that is new gets the permissions
    /// of `document`.
    pub(super) fn new(
        parts: &Parts,
        Rewrite { part, old: expected, new }: Rewrite,
        document: Option<Template>,
    ) -> io::Result<(Self, Option<File>)> {
        let location = parts.locate(part)?;
        if matches!((part, expected), (Part::Included(_), Expected::Absent))
            && !location.is_absent()
        {
            return Err(io::Error::other("it exists already, and is no part of the application"));
        }
        let present = writable(&location.target)?;
        let old = match expected {
            Expected::Anything => open_regular(&location.name).and_then(|it| digest_of(&it)).ok(),
            Expected::Absent => None,
            Expected::Digest(digest) | Expected::Confirmed(Version { digest, .. }) => Some(digest),
        };
        let _ = fs::remove_file(&location.temporary);
        let (mut file, mut written) = (None, None);
        if let Some(text) = new {
            if present.is_none() {
                make_folders(&location)?;
            }
            let own =
                present.as_ref().map(|metadata| Template { path: &location.target, metadata });
            let (temporary, digest) =
                write_unflushed(&location.temporary, &text, own.or(document))?;
            written = Some((temporary.metadata()?, digest));
            file = Some(temporary);
        }
        let replacement = Replacement::new(part, old, written.as_ref().map(|(_, digest)| *digest));
        Ok((Self { replacement, location, expected, written }, file))
    }

    pub(super) fn changes_nothing(&self) -> bool {
        self.replacement.old == self.replacement.new
    }

    /// Refuses if another program has written the file since it was read. Editors take no lock, so
    /// this is asked just before the commit.
    pub(super) fn check_untouched(&self) -> io::Result<()> {
        let is_untouched = match self.expected {
            Expected::Anything => true,
            Expected::Confirmed(version) => {
                version.stamp == Stamp::of(&fs::metadata(&self.location.target)?)
            }
            Expected::Absent | Expected::Digest(_) => self.replacement.finds_old(&self.location),
        };
        if is_untouched {
            Ok(())
        } else {
            Err(io::Error::other("another program wrote it during the save; try again"))
        }
    }

    /// The version that was put in place. If the file there is another one by now, its stamp will
    /// not match this, and so it is read.
    pub(super) fn version(&self) -> Option<Version> {
        let (written, digest) = self.written.as_ref()?;
        let renamed = fs::metadata(&self.location.target).ok();
        let ours = renamed.filter(|it| Stamp::of(it).is_renamed(Stamp::of(written)));
        Some(Version::new(ours.as_ref().unwrap_or(written), *digest))
    }
}

fn make_folders(location: &Location) -> io::Result<()> {
    let folders = folder_of(&location.target).ancestors();
    let missing: Vec<_> = folders.take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        flush_folder_of(folder);
    }
    Ok(())
}

/// Lists the files below the folder that a save will stage. The list is not flushed: without it, a
/// temporary file only stays until the next save of its own file.
pub(super) fn announce(parts: &Parts, rewrites: &[Rewrite]) -> io::Result<()> {
    let mut paths = Vec::new();
    for rewrite in rewrites {
        if let Part::Included(path) | Part::Companion(path) = rewrite.part {
            paths.push(path);
        }
    }
    if paths.is_empty() {
        return Ok(());
    }
    File::create_new(list_path(parts))?.write_all(&serde_json::to_vec(&paths)?)
}

/// Under the lock, and once there is no note: deletes every temporary file, and the folders that a
/// save has made in vain or emptied.
pub(super) fn clear(parts: &Parts) {
    let _ = fs::remove_file(temporary_of(&parts.document));
    // A link is not followed, so nothing is deleted where it leads.
    let _ = fs::remove_file(temporary_of(&parts.policies));
    let list = list_path(parts);
    if list.symlink_metadata().is_err() {
        return;
    }
    let text = read_file(&list).unwrap_or_default();
    for path in serde_json::from_str::<Vec<Id>>(&text).unwrap_or_default() {
        let found =
            parts.locate(Part::Included(path)).or_else(|_| parts.locate(Part::Companion(path)));
        let Ok(location) = found else { continue };
        let _ = fs::remove_file(&location.temporary);
        if !location.is_absent() {
            continue;
        }
        let folders = folder_of(&location.target).ancestors();
        for folder in folders.take_while(|folder| *folder != parts.folder()) {
            // This fails for a folder that holds anything.
            let _ = fs::remove_dir(folder);
        }
    }
    let _ = fs::remove_file(list);
}

fn list_path(parts: &Parts) -> PathBuf {
    beside(&parts.document, "staged")
}
