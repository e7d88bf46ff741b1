//! The files beside a graph that name its ids. A save replaces them together with the graph.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use axiom_agent_api::ChangeSet;
use indexmap::IndexMap;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CompanionKind {
    Scenario,
    Script,
    Deployment,
}

impl CompanionKind {
    /// A save writes to no file of any other name.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let stem = name.strip_suffix(".json").filter(|_| !name.starts_with('.'))?;
        match stem.rsplit_once('.') {
            Some((_, "axiom-test")) => Some(Self::Scenario),
            Some((_, "axiom-tx")) => Some(Self::Script),
            Some((_, "axiom" | "axiom-nodes" | "policies")) => None,
            _ => stem.split('.').any(|word| word == "deployment").then_some(Self::Deployment),
        }
    }
}

/// For each file that the commits edit, its text before the first and after the last.
pub(crate) fn edited_by(changes: &[ChangeSet]) -> IndexMap<&str, [&str; 2]> {
    let mut texts = IndexMap::<_, [&str; 2]>::new();
    for edit in changes.iter().flat_map(|change| change.companions.iter()) {
        texts.entry(edit.path.as_str()).or_insert([&edit.before; 2].map(String::as_str))[1] =
            &edit.after;
    }
    texts
}

/// By real path, the files beside `document` as the commits leave them.
pub(crate) fn unsaved_texts(document: &Path, changes: &[ChangeSet]) -> HashMap<PathBuf, String> {
    let real = document.canonicalize().unwrap_or_else(|_| document.to_owned());
    let edits = edited_by(changes).into_iter();
    edits.map(|(path, [_, text])| (real.with_file_name(path), text.into())).collect()
}
