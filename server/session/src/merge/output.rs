//! Writing the result of a merge over our version.

use std::path::Path;

use axiom_agent_api::{Graph, Unsaved, markers};

use crate::error::CallError;
use crate::store::{GraphFile, Texts, policies, write_text};

const NO_POLICIES: &str = "{}\n";

pub(super) fn has_markers(texts: &Texts) -> bool {
    [&texts.graph].into_iter().chain(&texts.policies).any(|text| !markers::find(text).is_empty())
}

/// Each file in which the sides differ, as one conflict.
pub(super) fn both_whole(ours: &Texts, theirs: &Texts, marker_size: usize) -> Texts {
    let both = |ours: &str, theirs: &str| {
        if ours == theirs {
            ours.to_owned()
        } else {
            markers::around_files(ours, theirs, marker_size)
        }
    };
    let policies = match &theirs.policies {
        Some(their_policies) => {
            Some(both(ours.policies.as_deref().unwrap_or(NO_POLICIES), their_policies))
        }
        None => ours.policies.clone(),
    };
    Texts { graph: both(&ours.graph, &theirs.graph), policies }
}

/// Saves a clean merge. Without a `file`, `path` is a policies file.
pub(super) fn save(
    path: &Path,
    file: Option<&mut GraphFile>,
    graph: &Graph,
) -> Result<(), CallError> {
    let saved = match file {
        Some(file) => {
            file.lock().and_then(|lock| file.save(&lock, Unsaved { graph, changes: &[] }))
        }
        None => write_text(path, graph.policies_text().unwrap_or(NO_POLICIES)),
    };
    saved.map_err(|error| CallError::not_saved(path, error))
}

/// A file with markers is written first, so that a failure in between leaves nothing that looks
/// merged.
pub(super) fn write_marked(path: &Path, old: &Texts, new: &Texts) -> Result<(), CallError> {
    let beside = policies::path_beside(path);
    let mut files = Vec::new();
    if new.graph != old.graph {
        files.push((path, new.graph.as_str()));
    }
    if new.policies != old.policies {
        files.push((&beside, new.policies.as_deref().unwrap_or(NO_POLICIES)));
    }
    files.sort_by_key(|(_, text)| markers::find(text).is_empty());
    for (path, text) in files {
        write_text(path, text).map_err(|error| CallError::not_saved(path, error))?;
    }
    Ok(())
}
