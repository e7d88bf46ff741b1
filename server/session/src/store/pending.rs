//! `.NAME.pending`: the note by which a graph and its policies are replaced as one step.
//!
//! Both new texts are flushed to their temporary files, and then this note. The graph's rename is
//! the commit. From then on the note says that the policies are those in their temporary file,
//! until a holder of the lock has renamed that too. It holds no text and no path, so one that came
//! with a checkout can bring nothing into a file.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::access::Template;
use super::durable::{flush_folder_of, writable, write_new};
use super::paths::{beside, follow_links, temporary_of};
use super::policies::{self, Content, LastSeen};
use super::version::{digest_on_disk, hex};
use super::{ReadError, fence};

const FORMAT: &str = "axiom.pending.v1";

/// Digests of files. `None` stands for no file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    format: String,
    old_graph: Option<String>,
    old_policies: Option<String>,
    new_policies: Option<String>,
}

/// A change to a policies file. `None` stands for no file.
#[derive(Clone, Copy)]
pub(super) struct Rewrite<'a> {
    pub(super) path: &'a Path,
    pub(super) old: Option<&'a str>,
    pub(super) new: Option<&'a str>,
}

/// New policies that are ready to be put in place. Dropping this takes them back.
pub(super) struct Staged<'a> {
    rewrite: Rewrite<'a>,
    /// What to delete if the save fails, last first.
    made: Vec<PathBuf>,
}

impl<'a> Staged<'a> {
    /// Writes the new policies to their temporary file. If there were none before, they get the
    /// permissions of `graph`.
    pub(super) fn new(rewrite: Rewrite<'a>, graph: Template) -> io::Result<Self> {
        let mut staged = Self { rewrite, made: Vec::new() };
        let mut write = || {
            fence::check(rewrite.path)?;
            let target = follow_links(rewrite.path)?;
            let (old, temporary) =
                (writable(&target)?, staged.made.push_mut(temporary_of(&target)));
            let _ = fs::remove_file(&temporary);
            if let Some(text) = rewrite.new {
                let template =
                    old.as_ref().map_or(graph, |metadata| Template { path: &target, metadata });
                write_new(temporary, &text, Some(template))?;
                flush_folder_of(&target);
            }
            Ok(())
        };
        write().map_err(|error| named(rewrite.path, error))?;
        Ok(staged)
    }

    pub(super) fn old_digest(&self) -> Option<String> {
        digest(self.rewrite.old)
    }

    /// Writes the note, by which the new policies take effect when `graph` is renamed. The new text
    /// of `graph` must be in its temporary file.
    pub(super) fn tie_to(&mut self, graph: &Path, old_graph: Option<String>) -> io::Result<()> {
        let (old_policies, new_policies) = (self.old_digest(), digest(self.rewrite.new));
        let note = serde_json::to_string(&Note {
            format: FORMAT.to_owned(),
            old_graph,
            old_policies,
            new_policies,
        })?;
        // A power cut must not leave the note without that temporary file.
        flush_folder_of(graph);
        write_new(self.made.push_mut(path_of(graph)), &note, None)?;
        flush_folder_of(graph);
        Ok(())
    }

    /// Whether the policies file still holds what this change was made from.
    pub(super) fn is_current(&self) -> bool {
        digest_on_disk(self.rewrite.path) == self.old_digest()
    }

    /// For a save of the policies alone, this is the commit.
    pub(super) fn put_in_place(&mut self) -> io::Result<()> {
        let Rewrite { path, new, .. } = self.rewrite;
        put_in_place(path, new.is_some()).map_err(|error| named(path, error))?;
        self.made.clear();
        Ok(())
    }

    /// Puts the policies in place once `graph` has been replaced. The save stands even if this
    /// fails, since the note says how to finish it.
    pub(super) fn follow(mut self, graph: &Path) {
        self.made.clear();
        if let Err(error) = self.put_in_place().and_then(|()| remove_note(graph)) {
            tracing::warn!("saved, but left for the next save to finish: {error}");
        }
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        for path in self.made.iter().rev() {
            let _ = fs::remove_file(path);
        }
    }
}

fn put_in_place(policies: &Path, has_text: bool) -> io::Result<()> {
    fence::check(policies)?;
    let target = follow_links(policies)?;
    if has_text {
        fs::rename(temporary_of(&target), &target)?;
        flush_folder_of(&target);
    } else {
        // If `policies` is a link, the link is deleted and the file that it leads to stays.
        fs::remove_file(policies)?;
        flush_folder_of(&follow_links(policies)?);
    }
    Ok(())
}

fn remove_note(graph: &Path) -> io::Result<()> {
    fs::remove_file(path_of(graph)).map(|()| flush_folder_of(graph))
}

impl Note {
    /// `None` if there is no note, or a crash has cut it short. In that case its save had not got
    /// to the commit.
    fn read(graph: &Path) -> io::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
        }
        let path = path_of(graph);
        let text = match policies::read(&path) {
            Err(ReadError::Io(error)) => return Err(named(&path, error)),
            content => content.ok().and_then(|it| it.text).unwrap_or_default(),
        };
        match serde_json::from_str(&text) {
            Ok(Header { format }) if format != FORMAT => {
                let cause = format!(
                    "its format is {format:?}, and this version of axiom knows only {FORMAT:?}"
                );
                Err(named(&path, io::Error::other(cause)))
            }
            _ => Ok(serde_json::from_str(&text).ok()),
        }
    }

    /// The policies that the save has committed and not yet put in place. An edit made since then
    /// wins over them.
    fn unapplied(
        &self,
        graph: &Path,
        graph_digest: Option<String>,
        policies: &Path,
    ) -> Option<Content> {
        let is_committed = !temporary_of(graph).exists() && self.old_graph != graph_digest;
        if !is_committed || digest_on_disk(policies) != self.old_policies {
            return None;
        }
        let text = match self.new_policies {
            Some(_) => policies::read(&temporary_of(&follow_links(policies).ok()?)).ok()?.text,
            None => None,
        };
        (digest(text.as_deref()) == self.new_policies)
            .then_some(Content { text, seen: LastSeen::Unsure })
    }
}

/// The policies that go with the text of `graph` that has this digest. It takes no lock, and writes
/// nothing.
pub(super) fn policies_of(graph: &Path, graph_digest: u128) -> Result<Content, ReadError> {
    let (path, target) = (policies::path_beside(graph), follow_links(graph)?);
    let note = Note::read(&target).map_err(ReadError::from);
    let unapplied = note.map(|note| note?.unapplied(&target, Some(hex(graph_digest)), &path));
    let content =
        unapplied.and_then(|unapplied| unapplied.map_or_else(|| policies::read(&path), Ok));
    content.map_err(|error| ReadError::Policies(path, Box::new(error)))
}

pub(super) fn is_left_beside(graph: &Path) -> bool {
    follow_links(graph).is_ok_and(|target| path_of(&target).exists())
}

/// Under the lock: finishes or takes back what a killed process left. The graph's temporary file is
/// cleared only after.
pub(super) fn settle(graph: &Path, policies: &Path) -> io::Result<()> {
    if !path_of(graph).exists() {
        return Ok(());
    }
    match Note::read(graph)?.and_then(|note| note.unapplied(graph, digest_on_disk(graph), policies))
    {
        Some(unapplied) => put_in_place(policies, unapplied.text.is_some())
            .map_err(|error| named(policies, error))?,
        None => clear_temporary(policies),
    }
    remove_note(graph)
}

/// Deletes the temporary file beside `policies`. A link is not followed, so nothing is deleted
/// where it leads.
pub(super) fn clear_temporary(policies: &Path) {
    let _ = fs::remove_file(temporary_of(policies));
}

fn path_of(graph: &Path) -> PathBuf {
    beside(graph, "pending")
}

fn digest(text: Option<&str>) -> Option<String> {
    text.map(|text| hex(xxh3_128(text.as_bytes())))
}

fn named(path: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("{}: {error}", path.display()))
}
