//! Spreading the nodes of an application over files, and joining them into one document again.

use std::num::NonZeroUsize;
use std::path::Path;

use axiom_agent_api::{Graph, Unsaved};
use axiom_schema::{FileId, Id};

use crate::compile::{Blocked, CompileError};
use crate::error::CallError;
use crate::files::GRAPH_EXTENSION;
use crate::locate::FileTexts;
use crate::store::{self, GraphFile, ReadError, Texts, include_errors};

/// What a split did.
pub struct Split {
    /// The new files, each with the number of nodes that were moved into it.
    pub files: Vec<(FileId, usize)>,
    /// The document's `include`, if that changed.
    pub include: Option<Vec<String>>,
}

/// Moves nodes into new files, all or nothing, until no file has more than `max_nodes`.
pub fn split(path: &Path, max_nodes: NonZeroUsize) -> Result<Split, CompileError> {
    let unreadable = |error: ReadError| error.into_call_error("GRAPH_UNREADABLE", path.display());
    let not_saved = |error| CallError::not_saved(path, error);
    let mut file = GraphFile::open(path).map_err(unreadable)?;
    let lock = file.lock().map_err(not_saved)?;
    // The folder that a killed split left must not count as taken.
    store::recover(&lock, &[]).map_err(not_saved)?;
    if let Some(update) = file.compare().map_err(unreadable)? {
        file.accept(update);
    }
    let old = file.graph().clone();
    if !include_errors(&old).is_empty() {
        // This reads the texts again, to show the errors in them.
        joined(path)?;
    }

    let name = old.frame().document_file.path();
    let stem = name.strip_suffix(GRAPH_EXTENSION).unwrap_or(name);
    let is_taken = |included: &str| {
        store::path_of(path, FileId::Nodes(Id::new(included))).symlink_metadata().is_ok()
    };
    let new = old.split(max_nodes.get(), stem, is_taken).map_err(|cause| {
        CallError::refused("LIMIT_EXCEEDED", format!("{cause}; give a larger --max-nodes"))
    })?;
    let mut files = Vec::new();
    for added in new.nodes_files() {
        if old.frame().included_file(added.path).is_none() {
            files.push((FileId::Nodes(added.path), added.nodes.len()));
        }
    }
    if files.is_empty() {
        return Ok(Split { files, include: None });
    }
    file.save(&lock, Unsaved { graph: &new, changes: &[] }).map_err(not_saved)?;
    let include = &new.header().include;
    Ok(Split { files, include: (*include != old.header().include).then(|| include.clone()) })
}

/// The application at `path` as one document. It need not be valid, but no file may be missing from
/// it, since the one document would not show that.
pub fn joined(path: &Path) -> Result<Graph, CompileError> {
    let unreadable = |error: ReadError| error.into_call_error("GRAPH_UNREADABLE", path.display());
    let mut texts = Texts::read(path).map_err(unreadable)?;
    let graph = texts.parse(None).map_err(unreadable)?;
    let findings = include_errors(&graph);
    if findings.is_empty() {
        return Ok(graph.joined());
    }
    let texts = FileTexts::of_sources(&texts.sources);
    Err(CompileError::Blocked(Box::new(Blocked { graph, texts, findings, allowable: Vec::new() })))
}
