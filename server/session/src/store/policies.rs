//! A graph's policies file: `NAME.policies.json` beside `NAME.axiom.json`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use axiom_schema::{FileId, Finding, Id, Severity};

use super::paths::follow_links;
use super::version::{Stamp, Version};
use super::{ReadError, open_regular, text};

pub const EXTENSION: &str = ".policies.json";

pub(crate) const WITHOUT_GRAPH: &str = "POLICIES_WITHOUT_GRAPH";

/// The policies file of `graph`. If `graph` is a link, that is the one beside the file that it
/// leads to, unless there is one beside the link itself.
pub fn path_beside(graph: &Path) -> PathBuf {
    let near = named_after(graph);
    if graph.is_symlink()
        && near.symlink_metadata().is_err()
        && let Ok(target) = follow_links(graph)
    {
        return named_after(&target);
    }
    near
}

/// Replaces `.axiom.json` in the name. A name with another ending is kept whole, so that no two
/// graphs share a policies file.
pub(super) fn named_after(graph: &Path) -> PathBuf {
    let mut name = if is_named_as_graph(graph) {
        graph.with_extension("").with_extension("")
    } else {
        graph.into()
    };
    name.as_mut_os_string().push(EXTENSION);
    name
}

pub(super) fn is_named_as_graph(path: &Path) -> bool {
    path.extension().is_some_and(|last| last == "json")
        && path.with_extension("").extension().is_some_and(|before| before == "axiom")
}

/// The graph that the file at `path` belongs to, if its name is that of a policies file.
pub fn graph_beside(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
    let (usual, other) =
        (path.with_file_name(format!("{name}.axiom.json")), path.with_file_name(name));
    Some(if !usual.exists() && other.is_file() { other } else { usual })
}

/// Whether `path` is named as a policies file, and no graph would read it.
pub fn lack_graph(path: &Path) -> bool {
    graph_beside(path)
        .is_some_and(|graph| graph.symlink_metadata().is_err() || named_after(&graph) != path)
}

/// The finding for policies that [`lack_graph`].
pub fn without_graph(path: &Path) -> Finding {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let graph = format!("{}.axiom.json", name.strip_suffix(EXTENSION).unwrap_or(&name));
    let message = format!("{name} applies to nothing, because there is no {graph} beside it");
    let mut finding = Finding::new(WITHOUT_GRAPH, Severity::Error, message, String::new());
    finding.file = FileId::Policies(Id::new(&name));
    finding.help = Some(
        "if the graph was renamed or moved, do the same to this file; otherwise delete it"
            .to_owned(),
    );
    finding
}

/// What a policies file held.
#[derive(Default)]
pub(super) struct Content {
    /// With its BOM. `None` if there is no such file.
    pub(super) text: Option<String>,
    pub(super) seen: LastSeen,
}

/// What is known of a policies file from the last time that it was read.
#[derive(Clone, Copy, Default)]
pub(super) enum LastSeen {
    /// Only its text can tell whether it has changed.
    #[default]
    Unsure,
    Absent,
    As(Version),
}

impl LastSeen {
    /// Whether the file at `path` can be taken for unchanged without reading it.
    pub(super) fn is_unchanged(self, path: &Path) -> bool {
        match (self, fs::metadata(path)) {
            (Self::As(version), Ok(file)) => version.is_unchanged(Stamp::of(&file)),
            (Self::Absent, Err(error)) => is_absent(path, &error),
            _ => false,
        }
    }

    /// Whether nothing shows that the file at `path` was replaced since it was read.
    pub(super) fn has_same_stamp(self, path: &Path) -> bool {
        match (self, fs::metadata(path)) {
            (Self::As(version), Ok(file)) => version.stamp == Stamp::of(&file),
            (Self::Absent, Err(_)) | (Self::Unsure, _) => true,
            _ => false,
        }
    }
}

/// Whether `error` means that there is no file. A link that leads nowhere must not pass for "no
/// policies", since they may restrict who can listen to a stream.
fn is_absent(path: &Path, error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) && !path.is_symlink()
}

pub(super) fn read(path: &Path) -> Result<Content, ReadError> {
    let file = match open_regular(path) {
        Err(error) if is_absent(path, &error) => {
            return Ok(Content { text: None, seen: LastSeen::Absent });
        }
        file => file?,
    };
    let (text, version) = text::read_stamped(&file)?;
    Ok(Content { text: Some(text), seen: LastSeen::As(version) })
}
