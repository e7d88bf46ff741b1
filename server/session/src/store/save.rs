//! Replacing any of an application's files, and adding to its history, as one step.

use std::fs::{self, File};
use std::io;
use std::thread;

use axiom_agent_api::ChangeSet;

use super::access::Template;
use super::durable::while_flushing;
use super::history::Journal;
use super::lock::Lock;
use super::open_regular;
use super::parts::{Part, Parts};
use super::pending::{self, Folders};
use super::staged::{self, Rewrite, Staged};
use super::version::Version;
use crate::interrupt;

/// Each file that was written, with its new version. One that was deleted has none.
pub(super) type Written = Vec<(Part, Option<Version>)>;

/// Deals with all that a killed process left. A history that cannot be used stops only a save that
/// has `changes` to add to it.
pub(crate) fn recover(lock: &Lock, changes: &[ChangeSet]) -> io::Result<()> {
    let (_uninterrupted, parts) = (interrupt::postpone(), lock.parts());
    pending::settle(parts)?;
    if let Err(error) = Journal::recover(parts)
        && !changes.is_empty()
    {
        return Err(error);
    }
    staged::clear(parts);
    Ok(())
}

/// A crash leaves every file old or every file new, and an error leaves them old. `changes` enter
/// the history if and only if the files are replaced. There must be at least one rewrite.
pub(super) fn replace(
    lock: &Lock,
    mut rewrites: Vec<Rewrite>,
    changes: &[ChangeSet],
) -> io::Result<Written> {
    let (_uninterrupted, parts) = (interrupt::postpone(), lock.parts());
    recover(lock, changes)?;
    // The note needs the included files ahead of the document. Among them, deletions come last,
    // since a deletion leaves no temporary file to show that it was not yet made.
    rewrites.sort_by_key(|rewrite| match rewrite.part {
        Part::Included(_) if rewrite.new.is_some() => 0,
        Part::Included(_) => 1,
        Part::Document => 2,
        Part::Policies => 3,
        Part::Companion(_) => 4,
    });
    let saved = stage(parts, rewrites).and_then(|(files, unflushed)| {
        commit(parts, &files, unflushed, changes)?;
        Ok(files.iter().map(|file| (file.replacement.file, file.version())).collect())
    });
    // A note must go before the temporary files do, or it would look committed.
    if saved.is_err() && pending::exists(parts) {
        let _ = pending::remove(parts);
    }
    if !pending::exists(parts) {
        staged::clear(parts);
    }
    saved
}

/// Writes each new text to a temporary file, and returns the files whose content changes. If none
/// does, it returns the first, since a save commits by replacing a file.
///
/// With a single rewrite, it also returns the temporary file unflushed, so that the caller can
/// write the history while that is flushed.
fn stage(parts: &Parts, rewrites: Vec<Rewrite>) -> io::Result<(Vec<Staged>, Option<File>)> {
    staged::announce(parts, &rewrites)?;
    let document = fs::metadata(&parts.document).ok();
    let template = document.as_ref().map(|metadata| Template { path: &parts.document, metadata });
    let is_alone = rewrites.len() == 1;
    let mut files = Vec::new();
    for rewrite in rewrites {
        let part = rewrite.part;
        let named = |error| parts.named(part, error);
        let (file, temporary) = Staged::new(parts, rewrite, template).map_err(named)?;
        if is_alone {
            return Ok((vec![file], temporary));
        }
        if let Some(temporary) = temporary {
            temporary.sync_all().map_err(named)?;
        }
        files.push(file);
    }
    if files.iter().all(Staged::changes_nothing) {
        files.truncate(1);
    } else {
        // Recovery tells by the first file's content whether the commit was reached.
        files.retain(|file| !file.changes_nothing());
    }
    Ok((files, None))
}

fn commit(
    parts: &Parts,
    files: &[Staged],
    unflushed: Option<File>,
    changes: &[ChangeSet],
) -> io::Result<()> {
    let (first, rest) = files.split_first().expect("a save has a file");
    if !rest.is_empty() {
        // A power cut must not leave the note without the temporary files.
        let mut folders = Folders::default();
        for file in files {
            folders.add(&file.location.temporary);
        }
        folders.flush();
        pending::write(parts, files.iter().map(|file| file.replacement.clone()).collect())?;
    }
    let journal = match &unflushed {
        Some(file) => while_flushing(file, || begin_journal(parts, files, changes))?,
        None => begin_journal(parts, files, changes)?,
    };
    let old_file = open_regular(&first.location.target);
    for file in files {
        file.check_untouched().map_err(|error| parts.named(file.replacement.file, error))?;
    }
    let committed = first.replacement.put_in_place(&first.location);
    committed.map_err(|error| parts.named(first.replacement.file, error))?;

    // Nothing may fail from here on: others can already see the new content.
    first.replacement.flush(&first.location);
    if !rest.is_empty() {
        let followed =
            pending::follow(parts, rest.iter().map(|it| (&it.replacement, &it.location)));
        if let Err(error) = followed.and_then(|()| pending::remove(parts)) {
            tracing::warn!("saved, but left for the next save to finish: {error}");
        }
    }
    if let Some(journal) = journal {
        journal.confirm();
    }
    // The old file's blocks are freed when it is last closed, which can take as long as writing the
    // new one. So it was kept open, and another thread closes it.
    let _ = thread::Builder::new().spawn(move || drop(old_file));
    Ok(())
}

fn begin_journal(
    parts: &Parts,
    files: &[Staged],
    changes: &[ChangeSet],
) -> io::Result<Option<Journal>> {
    if changes.is_empty() {
        return Ok(None);
    }
    let new_document = files.iter().find(|file| file.replacement.file == Part::Document);
    let like = match new_document.and_then(|file| file.written.as_ref()) {
        Some((metadata, _)) => metadata.clone(),
        None => fs::metadata(&parts.document)?,
    };
    Journal::begin(&parts.document, &like, &files[0].replacement, changes).map(Some)
}
