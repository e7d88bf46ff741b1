//! Comparing two versions of one file of an application that has many.
//!
//! The changes are those of the file. Its risks depend on the other files: a node that left it may
//! have moved, and a rule elsewhere may use what changed. So they are those of undoing this file's
//! changes in the whole new application, if it can be told which that is.

use std::path::Path;

use axiom_agent_api::{ChangeKind, Diff, Graph};

use super::{Comparison, TO_SEE_ALL, Version};
use crate::store::{Includers, Texts, git, is_named_as_included};

/// Git starts a process for each file, and each would read the whole application. For a diff of
/// more files than this, they do without.
const MAX_FILES_WITH_APPLICATION: usize = 50;

/// `before` and `after` hold the file alone.
pub(super) fn compare(before: &Graph, after: &Graph, old: Version, new: Version) -> Comparison {
    let mut diff = Diff::between(before, after);
    let only_adds_nodes = diff.changes.iter().all(|change| {
        change.kind == ChangeKind::Added && change.node_id.is_some() && change.pointer.is_empty()
    });
    if only_adds_nodes && diff.risks.is_empty() {
        return Comparison { diff, caveat: None };
    }
    let application = new_application(old, new);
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
    Comparison { diff, caveat }
}

/// The application that the new version of the file is part of: the work tree's, or that of the
/// commit which made exactly this change. Git runs a driver at the top of the work tree.
fn new_application(old: Version, new: Version) -> Option<Graph> {
    let (old_object, new_object) = old.object.zip(new.object)?;
    let file_count = std::env::var("GIT_DIFF_PATH_TOTAL").ok()?.parse::<usize>().ok()?;
    if file_count > MAX_FILES_WITH_APPLICATION {
        return None;
    }
    let path = Path::new(new.name);
    let is_included = is_named_as_included(path);
    if new_object.bytes().all(|digit| digit == b'0') {
        let document = if is_included {
            Includers::default().of(path).into_iter().next()?
        } else {
            path.into()
        };
        return Texts::of_file(&document).ok()?.load(None).ok();
    }

    // Git gives `.` for a file that does not exist.
    let object = [new_object, old_object].into_iter().find(|object| *object != ".")?;
    let (search, name) = (format!("--find-object={object}"), format!(":(literal){}", new.name));
    let commits = git::run(&["log", "--all", "--format=%H", "-s", &search, "--", &name]).ok()?;
    let object_at = |revision: String, name: &str| {
        git::run(&["rev-parse", "--verify", &format!("{revision}:{name}")]).unwrap_or(".".into())
    };
    let commit = commits.lines().find(|commit| {
        object_at(commit.to_string(), new.name) == new_object
            && object_at(format!("{commit}^"), old.name) == old_object
    })?;
    if !is_included {
        return Texts::at_revision(commit, new.name).ok()?.load(None).ok();
    }
    let (_, mut texts) = Texts::including(commit, &git::files_in(commit).ok()?, new.name)?;
    texts.load(None).ok()
}
