//! Adding a save to the history, under the graph's lock.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use axiom_agent_api::{ChangeSet, StoredChange};

use super::{Entry, FORMAT, Header, HistoryFile, named, path_of, took_effect};
use crate::store::access::{Template, create_like};
use crate::store::durable::flush_folder_of;
use crate::store::parts::Parts;
use crate::store::paths::beside;
use crate::store::pending::Replacement;

/// A longer file is cut to its newest half. Cutting is then rare enough that its cost for each byte
/// that is written stays constant.
const MAX_BYTES: u64 = 16 << 20;

/// The line of a save that is under way. Dropping it takes the line back.
pub(in crate::store) struct Journal {
    file: File,
    /// Where the line starts, until it is confirmed.
    start: Option<u64>,
}

impl Journal {
    /// Finishes or takes back what a killed process left. This must come before its temporary file
    /// is cleared.
    pub(in crate::store) fn recover(parts: &Parts) -> io::Result<()> {
        recover(parts).map_err(|error| named(&parts.document, error))
    }

    /// Appends the line of a save, without its line break, and flushes it. The history gets the
    /// permissions of `new_graph`.
    pub(in crate::store) fn begin(
        graph: &Path,
        new_graph: &Metadata,
        first: &Replacement,
        changes: &[ChangeSet],
    ) -> io::Result<Self> {
        let line = serde_json::to_vec(&Entry {
            file: Some(first.file),
            replaces: first.old.clone(),
            deletes: first.new.is_none(),
            policies_only: false,
            changes: changes.iter().map(StoredChange::from).collect(),
        })?;
        let append = || {
            let file = ready_to_append(graph, new_graph)?;
            let mut journal = Self { start: Some(file.metadata()?.len()), file };
            journal.file.write_all(&line)?;
            journal.file.sync_data()?;
            Ok(journal)
        };
        append().map_err(|error| named(graph, error))
    }

    /// Ends the line, once the files have been replaced. The line break needs no flush: if it is
    /// lost, recovery finds that the save took effect and adds it.
    pub(in crate::store) fn confirm(mut self) {
        self.start = None;
        if let Err(error) = self.file.write_all(b"\n") {
            tracing::warn!("saved, but cannot end the line in the history: {error}");
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.start.map(|start| self.file.set_len(start)) {
            tracing::warn!("cannot take a failed save out of the history: {error}");
        }
    }
}

fn recover(parts: &Parts) -> io::Result<()> {
    let graph = &parts.document;
    let Some(history) = HistoryFile::open(graph)? else { return Ok(()) };
    let end = history.end;
    let tail = history.into_lines().next().transpose()?;
    let Some(tail) = tail.filter(|tail| !tail.is_empty()) else { return Ok(()) };
    let mut file = appending(graph)?;
    if took_effect(parts, &tail) {
        file.write_all(b"\n")?;
    } else {
        file.set_len(end - tail.len() as u64)?;
    }
    file.sync_data()
}

fn appending(graph: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).open(path_of(graph))
}

/// The history, open for appending: created, cut, or given the present format and the graph's
/// mode first, if need be.
fn ready_to_append(graph: &Path, like: &Metadata) -> io::Result<File> {
    let history = HistoryFile::open(graph)?;
    let mut kept = Vec::new();
    if let Some(HistoryFile { file, start, end, is_earlier_format }) = history {
        if !is_earlier_format && end <= MAX_BYTES && file.metadata()?.mode() == like.mode() {
            match appending(graph) {
                // The history belongs to another user. Whoever may replace the graph may replace it
                // too, so it is written anew below.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                opened => return opened,
            }
        }
        // What is kept starts at the header's line break or later, so everything up to its first
        // line break can be dropped.
        let from = if end <= MAX_BYTES { start - 1 } else { end - MAX_BYTES / 2 };
        kept.resize((end - from) as usize, 0);
        file.read_exact_at(&mut kept, from)?;
    }
    let lines = memchr::memchr(b'\n', &kept).map_or(&[][..], |at| &kept[at + 1..]);
    let temporary = beside(graph, "history.tmp");
    let _ = fs::remove_file(&temporary);
    let written = create_like(&temporary, Some(Template { path: graph, metadata: like })).and_then(
        |mut file| {
            writeln!(file, "{}", serde_json::to_string(&Header { format: FORMAT.to_owned() })?)?;
            file.write_all(lines)?;
            file.sync_all()?;
            fs::rename(&temporary, path_of(graph))?;
            flush_folder_of(graph);
            Ok(file)
        },
    );
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}
