//! The rest of the application, while git has its driver merge one file of it.
//!
//! One file cannot show which errors a merge has, since what it lacks may be in another. Only `git
//! merge` says which commit it is merging. A rebase and a cherry-pick do not.

use std::path::Path;

use axiom_agent_api::{Graph, Merge, Side};
use axiom_schema::{FileId, Finding, Id};

use super::inputs::Sides;
use crate::store::{Texts, git};

/// What merging the whole application shows.
pub(super) struct Surroundings {
    /// The file that the driver was given.
    pub file: FileId,
    /// Those that neither side has alone, in any file.
    pub errors: Vec<Finding>,
    /// A sentence for each node that git's merge of one file at a time gets wrong.
    pub misplaced: Vec<String>,
    /// The whole application, as each side has it.
    pub ours: Graph,
    pub theirs: Graph,
}

impl Surroundings {
    /// `None` unless the two commits and their one ancestor have exactly the texts of `sides`.
    pub(super) fn of(ours: &Path, sides: &Sides, prefer: Option<Side>) -> Option<Self> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let heads: Vec<_> =
            names.filter_map(|name| Some(name.strip_prefix("GITHEAD_")?.to_owned())).collect();
        let [their_commit] = &heads[..] else { return None };
        let base_commit = git::run(&["merge-base", "--all", "--", "HEAD", their_commit]).ok()?;
        if base_commit.lines().count() != 1 {
            return None;
        }
        let object = git::run(&["hash-object", "--no-filters", "--", ours.to_str()?]).ok()?;
        let files = git::files_in("HEAD").ok()?;
        let [entry] = files.iter().filter(|it| it.object == object).collect::<Vec<_>>()[..] else {
            return None;
        };
        let (document, mut texts) = Texts::including("HEAD", &files, &entry.path)?;
        let ours = texts.load(None).ok()?;
        let path = entry.path.strip_prefix(git::folder_and_name(document).0)?;
        let file = ours.frame().file((entry.path != document).then(|| Id::new(path)));

        let load = |commit: &str, expected: &str| {
            let mut texts = Texts::at_revision(commit, document).ok()?;
            let included = texts.sources.included.iter().find(|it| Some(it.0) == file.included());
            let text = match included {
                Some((_, text)) => text.as_str(),
                None if file.is_document() => texts.sources.document.as_str(),
                None => "",
            };
            if text != expected || !texts.sources.skipped.is_empty() {
                return None;
            }
            texts.load(Some(&ours)).ok()
        };
        let base = load(&base_commit, &sides.base.document)?;
        let theirs = load(their_commit, &sides.theirs.document)?;
        let merge = Merge::of(&base, &ours, &theirs, prefer).ok()?;
        let misplaced = misplaced(&base, &ours, &theirs);
        // Which errors remain depends on how the clashes are settled, and git stops at those.
        let is_settled = prefer.is_some() || merge.clashes.is_empty();
        let errors = if is_settled { merge.errors } else { Vec::new() };
        Some(Self { file, errors, misplaced, ours, theirs })
    }
}

/// Git keeps a file that only one side changed as it is. So a node that a side put there stays,
/// though the other side removed that node, or put it into yet another file.
fn misplaced(base: &Graph, ours: &Graph, theirs: &Graph) -> Vec<String> {
    let mut sentences = Vec::new();
    for change in ours.changes_to(theirs) {
        let id = change.id;
        let file_in = |graph: &Graph| graph.node(id).map(|_| graph.file_of(id));
        match (file_in(base), file_in(ours), file_in(theirs)) {
            (old, Some(one), Some(other))
                if one != other && old != Some(one) && old != Some(other) =>
            {
                sentences
                    .push(format!("one side put `{id}` into {one}, and the other into {other}"));
            }
            // If the old file is gone, git sees a rename or a conflict, and deals with that.
            (Some(old), Some(new), None) | (Some(old), None, Some(new))
                if old != new && [ours, theirs].iter().all(|side| side.text_of(old).is_some()) =>
            {
                sentences.push(format!("one side removed `{id}`, and the other moved it to {new}"));
            }
            _ => {}
        }
    }
    sentences.sort_unstable();
    sentences
}
