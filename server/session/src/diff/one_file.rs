//! Comparing two versions of one file of an application that has many.
//!
//! The changes are those of the file. Its risks depend on the other files: a node that left it may
//! have moved, and a rule elsewhere may use what changed. So they are those of undoing this file's
//! changes in the whole new application, if it can be told which that is.
//!
//! A rename or an edit of `include` can drop or reorder whole files. Its risks are those between
//! the whole old application and the whole new one.

use std::path::Path;

use axiom_agent_api::{ChangeKind, Diff, Graph};

use super::{Comparison, LayoutChange, TO_SEE_ALL, Version};
use crate::store::{Includers, Texts, git, is_named_as_included};

/// Git starts a process for each file, and each would read the whole application. For a diff of
/// more files than this, they do without.
const MAX_FILES_WITH_APPLICATION: usize = 50;

/// What git gives as the id of a file that does not exist.
const NO_OBJECT: &str = ".";

/// `before` and `after` hold the file alone.
pub(super) fn compare(before: &Graph, after: &Graph, old: Version, new: Version) -> Comparison {
    let mut diff = Diff::between(before, after);
    let layout = layout_changes(before, after, old, new);
    // Globs that are added at the end neither drop a file nor move one.
    let may_displace_files = !layout.is_empty()
        && (old.name != new.name || !after.header().include.starts_with(&before.header().include));
    let only_adds_nodes = diff.changes.iter().all(|change| {
        change.kind == ChangeKind::Added && change.node_id.is_some() && change.pointer.is_empty()
    });
    if only_adds_nodes && diff.risks.is_empty() && !may_displace_files {
        return Comparison { diff, layout, caveat: None };
    }
    let source = Source::of_new(old, new);
    if may_displace_files
        && let Some([old, new]) = source.as_ref().and_then(|it| both_applications(it, old, new))
    {
        let whole = Diff::between(&old, &new);
        (diff.risks, diff.reordered) = (whole.risks, whole.reordered);
        return Comparison { diff, layout, caveat: None };
    }
    let application =
        source.filter(|_| !may_displace_files).and_then(|it| it.application_of(new.name));
    let caveat = application.is_none().then(|| {
        format!(
            "only this file was read, so a node that left it counts as moved, and risks to other \
             files are not seen; {TO_SEE_ALL}"
        )
    });
    let with_change = application.unwrap_or_else(|| {
        let mut graph = after.clone();
        for (_, node) in before.nodes().filter(|(_, node)| after.node(node.key()).is_none()) {
            graph.put_node(node.clone());
        }
        graph
    });
    let mut without_change = if is_named_as_included(new.name.as_ref()) {
        with_change.clone()
    } else {
        with_change.with_nodes_in(None, &with_change.nodes_in(None), before.frame())
    };
    for (_, node) in before.nodes() {
        without_change.put_node(node.clone());
    }
    diff.risks = Diff::between(&without_change, &with_change).risks;
    Comparison { diff, layout, caveat }
}

fn layout_changes(before: &Graph, after: &Graph, old: Version, new: Version) -> Vec<LayoutChange> {
    let mut changes = Vec::new();
    if [old, new].iter().any(|side| side.object.is_none_or(|object| object == NO_OBJECT)) {
        return changes;
    }
    if old.name != new.name {
        changes.push(LayoutChange {
            what: "path",
            before: old.name.into(),
            after: new.name.into(),
        });
    }
    let [before, after] = [before, after].map(|graph| graph.header().include.to_vec());
    if before != after {
        changes.push(LayoutChange { what: "include", before: before.into(), after: after.into() });
    }
    changes
}

/// The old application and the new. The old one is that of the commit before `source`, if that has
/// the old version of the file.
fn both_applications(source: &Source, old: Version, new: Version) -> Option<[Graph; 2]> {
    let parent = match source {
        Source::WorkTree => "HEAD".to_owned(),
        Source::Commit(commit) => format!("{commit}^"),
    };
    if object_at(&parent, old.name) != old.object? {
        return None;
    }
    let parent = Source::Commit(parent);
    let [old_document, new_document] = if is_named_as_included(old.name.as_ref()) {
        // The file may have left its application, or joined one.
        let document = parent.document_of(old.name).or_else(|| source.document_of(new.name))?;
        [document.clone(), document]
    } else {
        [old.name, new.name].map(str::to_owned)
    };
    let both = [parent.load(&old_document)?, source.load(&new_document)?];
    both.iter().all(|graph| graph.frame().skipped.is_empty()).then_some(both)
}

/// Where the files of an application are read. Git runs a driver at the top of the work tree.
enum Source {
    WorkTree,
    Commit(String),
}

impl Source {
    /// Where the new version of the file lies: in the work tree, or in the commit which made
    /// exactly this change.
    fn of_new(old: Version, new: Version) -> Option<Self> {
        let (old_object, new_object) = old.object.zip(new.object)?;
        let file_count = std::env::var("GIT_DIFF_PATH_TOTAL").ok()?.parse::<usize>().ok()?;
        if file_count > MAX_FILES_WITH_APPLICATION {
            return None;
        }
        if new_object.bytes().all(|digit| digit == b'0') {
            return Some(Self::WorkTree);
        }
        let object = [new_object, old_object].into_iter().find(|object| *object != NO_OBJECT)?;
        let (search, name) = (format!("--find-object={object}"), format!(":(literal){}", new.name));
        let commits =
            git::run(&["log", "--all", "--format=%H", "-s", &search, "--", &name]).ok()?;
        let commit = commits.lines().find(|commit| {
            object_at(commit, new.name) == new_object
                && object_at(&format!("{commit}^"), old.name) == old_object
        })?;
        Some(Self::Commit(commit.to_owned()))
    }

    /// The document that is the file at `path`, or that includes it.
    fn document_of(&self, path: &str) -> Option<String> {
        if !is_named_as_included(path.as_ref()) {
            return Some(path.to_owned());
        }
        match self {
            Self::WorkTree => {
                let document = Includers::default().of(path.as_ref()).into_iter().next()?;
                Some(document.to_str()?.to_owned())
            }
            Self::Commit(commit) => {
                let files = git::files_in(commit).ok()?;
                Some(Texts::including(commit, &files, path)?.0.to_owned())
            }
        }
    }

    fn application_of(&self, path: &str) -> Option<Graph> {
        match self {
            // Finding the document in a commit reads all its texts, so those are used.
            Self::Commit(commit) if is_named_as_included(path.as_ref()) => {
                Texts::including(commit, &git::files_in(commit).ok()?, path)?.1.load(None).ok()
            }
            _ => self.load(&self.document_of(path)?),
        }
    }

    fn load(&self, document: &str) -> Option<Graph> {
        let texts = match self {
            Self::WorkTree => Texts::of_file(Path::new(document)),
            Self::Commit(commit) => Texts::at_revision(commit, document),
        };
        texts.ok()?.load(None).ok()
    }
}

fn object_at(revision: &str, path: &str) -> String {
    git::run(&["rev-parse", "--verify", &format!("{revision}:{path}")]).unwrap_or(NO_OBJECT.into())
}
