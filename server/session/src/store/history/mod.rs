//! `.NAME.history`: a header line, then a line of JSON for each save.
//!
//! A save's line is flushed before its first file is replaced, and gets its line break after. So
//! only the last line can be in doubt, and [`took_effect`] decides it. Writers hold the graph's
//! lock; readers need none.

mod lines;
mod write;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use axiom_agent_api::StoredChange;
use serde::{Deserialize, Serialize};

use super::parts::{Part, Parts};
use super::paths::beside;
use crate::locate::without_bom;
use lines::Backwards;
pub(super) use write::Journal;

const FORMAT: &str = "axiom.history.v3";

/// The first knew no included files, and the second no files that follow a change. Their lines
/// mean the same in the present format.
const EARLIER_FORMATS: [&str; 2] = ["axiom.history.v1", "axiom.history.v2"];

const MAX_HEADER_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
}

/// One line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// The file whose replacing was this save's commit. The first format does not have this.
    file: Option<Part>,
    /// The digest that this file had before, if it existed.
    replaces: Option<String>,
    /// Whether the file was deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    deletes: bool,
    /// How the first format said that the file was the policies, and not the document.
    #[serde(default, skip_serializing)]
    policies_only: bool,
    /// Oldest first.
    changes: Vec<StoredChange>,
}

struct HistoryFile {
    file: File,
    /// The length of the header.
    start: u64,
    end: u64,
    is_earlier_format: bool,
}

impl HistoryFile {
    /// `None` if there is none yet. Reads only the header.
    fn open(graph: &Path) -> io::Result<Option<Self>> {
        let path = path_of(graph);
        let file = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(found) if !found.is_file() => {
                return Err(io::Error::other("it is not a regular file"));
            }
            _ => File::open(&path)?,
        };
        let mut header = Vec::new();
        let start =
            BufReader::new((&file).take(MAX_HEADER_BYTES)).read_until(b'\n', &mut header)? as u64;
        let refuse = |cause: String| {
            Err(io::Error::other(format!("{cause}; move it away to start a new history")))
        };
        match serde_json::from_str(without_bom(&String::from_utf8_lossy(&header))) {
            Ok(Header { format }) if format != FORMAT && !EARLIER_FORMATS.contains(&&*format) => {
                refuse(format!(
                    "its format is {format:?}, and this version of axiom knows none after \
                     {FORMAT:?}"
                ))
            }
            _ if start == 0 => Ok(None),
            Ok(_) if !header.ends_with(b"\n") => Ok(None),
            Ok(Header { format }) => {
                let end = file.metadata()?.len().max(start);
                Ok(Some(Self { file, start, end, is_earlier_format: format != FORMAT }))
            }
            Err(_) => refuse("its first line is not the header of a history".to_owned()),
        }
    }

    /// The lines, last first. The first item is what follows the last line break, and is usually
    /// empty.
    fn into_lines(self) -> Backwards {
        Backwards::new(self.file, self.start..self.end)
    }
}

/// Whether the save that wrote `line`, which has no line break yet, got as far as replacing its
/// first file.
fn took_effect(parts: &Parts, line: &[u8]) -> bool {
    let Ok(entry) = serde_json::from_slice::<Entry>(line) else { return false };
    let unnamed = if entry.policies_only { Part::Policies } else { Part::Document };
    let Ok(location) = parts.locate(entry.file.unwrap_or(unnamed)) else { return false };
    if entry.deletes {
        location.is_absent()
    } else {
        location.was_replaced(entry.replaces.as_deref())
    }
}

fn path_of(graph: &Path) -> PathBuf {
    beside(graph, "history")
}

fn named(graph: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("cannot use the history {}: {error}", path_of(graph).display()))
}

/// The saved changes of the graph file at `path`, newest first. Only as much is read as is taken.
pub(crate) fn saved_changes(
    path: &Path,
) -> io::Result<impl Iterator<Item = io::Result<StoredChange>> + use<>> {
    super::fence::check(path).map_err(|error| named(path, error))?;
    let parts = match Parts::of(path) {
        // Its folder is gone, and the history with it.
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Parts { document: path.to_owned(), policies: PathBuf::new() }
        }
        parts => parts?,
    };
    let graph = parts.document.clone();
    let file = HistoryFile::open(&graph).map_err(|error| named(&graph, error))?;
    let lines = file.into_iter().flat_map(HistoryFile::into_lines).enumerate();
    Ok(lines.flat_map(move |(number, line)| match line {
        Err(error) => vec![Err(named(&graph, error))],
        Ok(line) if line.trim_ascii().is_empty() || number == 0 && !took_effect(&parts, &line) => {
            vec![]
        }
        Ok(line) => match serde_json::from_slice::<Entry>(&line) {
            Ok(entry) => entry.changes.into_iter().rev().map(Ok).collect(),
            Err(error) => {
                tracing::warn!("passing over a damaged line of {:?}: {error}", path_of(&graph));
                vec![]
            }
        },
    }))
}
