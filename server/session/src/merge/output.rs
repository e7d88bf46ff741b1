//! Writing the result of a merge over our version.

use std::path::Path;

use axiom_agent_api::{Graph, Marked, Unsaved, markers};
use axiom_schema::FileId;

use super::inputs::{Sides, Subject};
use crate::error::CallError;
use crate::store::{GraphFile, policies, write_text};

const NO_POLICIES: &str = "{}\n";

/// Writes each of our files in which the sides differ as one conflict.
pub(super) fn write_both_whole(
    path: &Path,
    sides: &Sides,
    marker_size: usize,
) -> Result<(), CallError> {
    let Sides { ours, theirs, .. } = sides;
    let write = |path: &Path, ours: &str, theirs: &str| {
        if ours == theirs {
            return Ok(());
        }
        write_text(path, &markers::around_files(ours, theirs, marker_size))
            .map_err(|error| CallError::not_saved(path, error))
    };
    write(path, &ours.document, &theirs.document)?;
    let Some(their_policies) = &theirs.policies else { return Ok(()) };
    let our_policies = ours.policies.as_deref().unwrap_or(NO_POLICIES);
    write(&policies::path_beside(path), our_policies, their_policies)
}

/// Saves a merge that has no markers.
pub(super) fn save(path: &Path, subject: Subject, graph: &Graph) -> Result<(), CallError> {
    let saved = match subject {
        Subject::Application(mut file) => {
            file.lock().and_then(|lock| file.save(&lock, Unsaved { graph, changes: &[] }))
        }
        _ => {
            let text = graph.text_of(subject.file_in(graph)).map(|text| text.to_string());
            write_text(path, text.as_deref().unwrap_or(NO_POLICIES))
        }
    };
    saved.map_err(|error| CallError::not_saved(path, error))
}

pub(super) fn has_markers(marked: &Marked) -> bool {
    let included = marked.included.iter().map(|(_, text)| text);
    let mut texts = included.chain([&marked.graph]).chain(&marked.policies);
    texts.any(|text| !markers::find(text).is_empty())
}

pub(super) fn write_marked(path: &Path, subject: Subject, marked: Marked) -> Result<(), CallError> {
    let written = match subject {
        Subject::Application(file) => write_application(*file, marked),
        Subject::Document => write_text(path, &marked.graph),
        Subject::Included => write_text(path, &marked.included[0].1),
        Subject::Policies => write_text(path, marked.policies.as_deref().unwrap_or(NO_POLICIES)),
    };
    written.map_err(|error| CallError::not_saved(path, error))
}

fn write_application(file: GraphFile, marked: Marked) -> std::io::Result<()> {
    let Marked { graph, included, policies, .. } = marked;
    let (ours, frame) = (file.graph(), file.graph().frame());
    let mut texts = vec![(frame.document_file, Some(graph)), (frame.policies_file, policies)];
    for old in frame.included.iter() {
        if included.iter().all(|(path, _)| *path != old.path) {
            texts.push((FileId::Nodes(old.path), None));
        }
    }
    texts.extend(included.into_iter().map(|(path, text)| (FileId::Nodes(path), Some(text))));
    texts.retain(|(file, text)| ours.text_of(*file).map(|old| old.to_string()) != *text);
    let lock = file.lock()?;
    file.replace_texts(&lock, texts)
}
