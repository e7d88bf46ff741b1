//! Merging two versions of an application, or one of its files as git's merge driver.

pub mod derived;
mod inputs;
mod migrations;
mod order;
mod output;
mod surroundings;

use std::path::Path;

use axiom_agent_api::{Branches, Clash, Side, validate};
use axiom_schema::{FileId, Finding};

use crate::error::CallError;
use crate::store::{is_alone, unknown_nodes};
use crate::wording::counted;
use inputs::{Inputs, Sides, Subject};
use output::{has_markers, save, write_both_whole, write_marked};
use surroundings::Surroundings;

pub struct Request<'a> {
    /// The common ancestor. An empty file means that there is none.
    pub base: &'a Path,
    /// Our version, which the result replaces.
    pub ours: &'a Path,
    pub theirs: &'a Path,
    /// The length of a conflict marker.
    pub marker_size: usize,
    /// The side that wins where both changed one value.
    pub prefer: Option<Side>,
    /// Whether errors that neither side has alone may stay in the result.
    pub allows_errors: bool,
}

impl Request<'_> {
    /// Whether our file is not one of git's temporary ones, whose names end in random letters.
    fn is_named_by_hand(&self) -> bool {
        self.ours.extension().is_some_and(|extension| extension == "json")
    }
}

/// What the user should hear of, whether or not the merge succeeds.
pub enum Notice<'a> {
    Warning(String),
    /// Both sides changed one value.
    Clash(&'a Clash),
    /// An error that the merged graph has, and neither side has alone.
    NewError(&'a Finding),
}

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// Our file holds the merge, with conflict markers around what is in dispute.
    #[error(
        "{0}. All else is merged: settle what the conflict markers hold, then run `axiom check`"
    )]
    Conflicts(String),
    /// Our file holds the merge without markers, since what is wrong lies in other files.
    #[error("{0}. This file is merged: mend the others, then run `axiom check`")]
    Elsewhere(String),
    /// Our file holds the merge without markers, and this many of its nodes are out of order.
    #[error(
        "the merge may change the order of {}. This file is merged: move what the warnings name, or \
         merge whole revisions with `axiom merge BASE:GRAPH GRAPH THEIRS:GRAPH`",
        counted(*.0, "added node")
    )]
    Order(usize),
    #[error("nothing was merged: {0}")]
    NothingMerged(String),
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] CallError),
}

/// Merges their changes into our file.
pub fn merge(request: &Request, notify: &dyn Fn(Notice)) -> Result<(), MergeError> {
    let sides = Sides::read(request, notify)?;
    let merged = merge_sides(request, &sides, notify);
    // Git keeps whatever its temporary file holds after a failure, so that must not be left looking
    // merged. A JSON file that was named by hand is left alone, as the cause may be a mistyped
    // argument.
    if matches!(merged, Err(MergeError::NothingMerged(_))) && !request.is_named_by_hand() {
        write_both_whole(request.ours, &sides, request.marker_size)?;
    }
    merged
}

fn merge_sides(
    request: &Request,
    sides: &Sides,
    notify: &dyn Fn(Notice),
) -> Result<(), MergeError> {
    let inputs = match Inputs::parse(request, sides, notify) {
        Err(error) if error.judges_input() => return Err(MergeError::NothingMerged(error.message)),
        inputs => inputs?,
    };
    let is_one_of_many = match inputs.subject {
        Subject::Application(_) => {
            if let Some(cause) = inputs.all().find_map(unknown_nodes) {
                return Err(MergeError::NothingMerged(format!("one of the versions {cause}")));
            }
            false
        }
        Subject::Document => inputs.all().any(is_alone),
        Subject::Included => true,
        Subject::Policies => false,
    };
    let Inputs { subject, ancestors, ours, theirs } = inputs;
    let branches =
        Branches { ancestors: &ancestors, ours: &ours, theirs: &theirs, prefer: request.prefer };
    let mut merge =
        branches.merge().map_err(|cause| MergeError::NothingMerged(cause.to_string()))?;
    if let Subject::Policies = subject {
        // Policies without their graph name only unknown ids, so only a new kind of error counts.
        for side in [branches.ours, branches.theirs] {
            let known = validate(side, None).errors;
            merge.errors.retain(|error| known.iter().all(|known| known.code != error.code));
        }
    }
    let has_open_clashes = request.prefer.is_none() && !merge.clashes.is_empty();
    if has_open_clashes || is_one_of_many {
        // Which errors remain depends on how the clashes are settled, and on the other files.
        merge.errors.clear();
    }
    report_clashes(&merge.clashes, is_one_of_many, notify);
    for advice in migrations::rivals(branches) {
        notify(Notice::Warning(advice));
    }
    let (mut surroundings, mut displaced) = (None, Vec::new());
    if is_one_of_many {
        surroundings = Surroundings::of(request.ours, sides, request.prefer);
        let is_document = matches!(subject, Subject::Document);
        displaced = order::displaced(branches, is_document, surroundings.as_ref());
    }
    for sentence in &displaced {
        notify(Notice::Warning(sentence.clone()));
    }
    let mut elsewhere = Elsewhere::default();
    if is_one_of_many && !has_open_clashes {
        (merge.errors, elsewhere) = report_surroundings(surroundings, notify);
    }
    for error in merge.errors.iter().chain(&elsewhere.errors) {
        notify(Notice::NewError(error));
    }

    let error_count = merge.errors.len() + elsewhere.errors.len();
    let summary = if has_open_clashes {
        counted(merge.clashes.len(), "conflict")
    } else if !request.allows_errors && error_count > 0 {
        format!("together the sides have {} that neither has", counted(error_count, "error"))
    } else if elsewhere.misplaced > 0 {
        merge.errors.clear();
        format!("the sides disagree on the file of {}", counted(elsewhere.misplaced, "node"))
    } else {
        save(request.ours, subject, &merge.graph)?;
        return if displaced.is_empty() { Ok(()) } else { Err(MergeError::Order(displaced.len())) };
    };
    let marked = branches
        .marked(&merge, request.marker_size)
        .map_err(|cause| MergeError::NothingMerged(cause.to_string()))?;
    if has_markers(&marked) {
        write_marked(request.ours, subject, marked)?;
        Err(MergeError::Conflicts(summary))
    } else if is_one_of_many {
        save(request.ours, subject, &merge.graph)?;
        Err(MergeError::Elsewhere(summary))
    } else {
        // An error about a file as a whole has no part to mark.
        Err(MergeError::NothingMerged(summary))
    }
}

fn report_clashes(clashes: &[Clash], is_one_of_many: bool, notify: &dyn Fn(Notice)) {
    for clash in clashes {
        let mut clash = clash.clone();
        if is_one_of_many {
            // The file's real name is not known here. Git prints it.
            clash.file = FileId::unnamed_document();
        }
        notify(Notice::Clash(&clash));
        let is_removal = clash.pointer.is_empty() && clash.ours.is_some() != clash.theirs.is_some();
        if let Some(id) = clash.node_id.filter(|_| is_one_of_many && is_removal) {
            notify(Notice::Warning(format!(
                "`{id}` may have moved to another file, where the edit is missing; `axiom merge \
                 BASE:GRAPH GRAPH THEIRS:GRAPH` merges whole revisions, and follows a move"
            )));
        }
    }
}

/// What is wrong with a merge outside the file that the driver was given.
#[derive(Default)]
struct Elsewhere {
    errors: Vec<Finding>,
    /// How many nodes git leaves in two files, or in one though they were removed.
    misplaced: usize,
}

/// The new errors in our file, and what is wrong in the others.
fn report_surroundings(
    surroundings: Option<Surroundings>,
    notify: &dyn Fn(Notice),
) -> (Vec<Finding>, Elsewhere) {
    let Some(Surroundings { file, errors, misplaced, .. }) = surroundings else {
        let message = "this file was merged without the others of its application; run `axiom \
                       check` afterwards";
        notify(Notice::Warning(message.to_owned()));
        return Default::default();
    };
    for sentence in &misplaced {
        notify(Notice::Warning(sentence.clone()));
    }
    let (own, errors) = errors.into_iter().partition(|error| error.file == file);
    (own, Elsewhere { errors, misplaced: misplaced.len() })
}
