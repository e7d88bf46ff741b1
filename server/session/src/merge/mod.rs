//! Merging two versions of a graph file or a policies file, as git's merge driver.

pub mod derived;
mod inputs;
mod output;

use std::path::Path;

use axiom_agent_api::{Branches, Clash, Marked, Side, validate};
use axiom_schema::Finding;

use crate::error::CallError;
use crate::store::Texts;
use crate::wording::counted;
use inputs::{Inputs, Sides};
use output::{both_whole, has_markers, save, write_marked};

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
    let is_named_by_hand = request.ours.extension().is_some_and(|extension| extension == "json");
    if matches!(merged, Err(MergeError::NothingMerged(_))) && !is_named_by_hand {
        let marked = both_whole(&sides.ours, &sides.theirs, request.marker_size);
        write_marked(request.ours, &sides.ours, &marked)?;
    }
    merged
}

fn merge_sides(
    request: &Request,
    sides: &Sides,
    notify: &dyn Fn(Notice),
) -> Result<(), MergeError> {
    let mut inputs = match Inputs::parse(request, sides, notify) {
        Err(error) if error.judges_input() => return Err(MergeError::NothingMerged(error.message)),
        inputs => inputs?,
    };
    let branches = Branches {
        ancestors: &inputs.ancestors,
        ours: &inputs.ours,
        theirs: &inputs.theirs,
        prefer: request.prefer,
    };
    let mut merge =
        branches.merge().map_err(|cause| MergeError::NothingMerged(cause.to_string()))?;
    if inputs.file.is_none() {
        // Policies without their graph name only unknown ids, so only a new kind of error counts.
        for side in [branches.ours, branches.theirs] {
            let known = validate(side, None).errors;
            merge.errors.retain(|error| known.iter().all(|known| known.code != error.code));
        }
    }
    let has_open_clashes = request.prefer.is_none() && !merge.clashes.is_empty();
    if has_open_clashes {
        // Which errors remain depends on how the clashes are settled.
        merge.errors.clear();
    }
    for clash in &merge.clashes {
        notify(Notice::Clash(clash));
    }
    for error in &merge.errors {
        notify(Notice::NewError(error));
    }
    let summary = if has_open_clashes {
        counted(merge.clashes.len(), "conflict")
    } else if !request.allows_errors && !merge.errors.is_empty() {
        format!("together the sides have {} that neither has", counted(merge.errors.len(), "error"))
    } else {
        return Ok(save(request.ours, inputs.file.as_mut(), &merge.graph)?);
    };

    let marked = match branches.marked(&merge, request.marker_size) {
        Ok(Marked { graph, policies, .. }) if inputs.file.is_some() => Texts { graph, policies },
        Ok(Marked { policies, .. }) => {
            Texts { graph: policies.unwrap_or_default(), policies: sides.ours.policies.clone() }
        }
        Err(cause) => return Err(MergeError::NothingMerged(cause.to_string())),
    };
    // An error about a file as a whole has no part to mark.
    if !has_markers(&marked) {
        return Err(MergeError::NothingMerged(summary));
    }
    write_marked(request.ours, &sides.ours, &marked)?;
    Err(MergeError::Conflicts(summary))
}
