//! Comparing two files that each hold a version of a graph, or of its policies.

use std::path::Path;

use axiom_agent_api::{Diff, Graph};

use crate::error::CallError;
use crate::store::{Compared, ReadError, Texts, parse_graph, policies, read_text};

/// One side of a comparison.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    /// `/dev/null` stands for a file that does not exist on this side.
    pub path: &'a Path,
    /// What messages call it. Git gives a temporary file, and the real name beside it.
    pub name: &'a str,
}

/// What differs between two versions. Unless `with_policies` is set, the policies file beside a
/// graph is not read.
pub fn between(old: Version, new: Version, with_policies: bool) -> Result<Diff, CallError> {
    let are_policies = [old, new].iter().any(|side| side.name.ends_with(policies::EXTENSION));
    let read = |path: &Path, relative: Option<&Graph>| -> Result<Compared, ReadError> {
        if path == Path::new("/dev/null") {
            Ok(Compared::whole(Graph::blank()))
        } else if are_policies {
            Compared::policies_alone(&read_text(path)?)
        } else if with_policies {
            Ok(Compared::at(path, Texts::read(path)?.parse(relative)?))
        } else {
            Ok(Compared::whole(parse_graph(&read_text(path)?, relative)?))
        }
    };
    let old = read(old.path, None)
        .map_err(|error| error.into_call_error("GRAPH_UNREADABLE", old.name))?;
    let new = read(new.path, Some(&old.graph))
        .map_err(|error| error.into_call_error("GRAPH_UNREADABLE", new.name))?;
    let [old, new] = Compared::with_aligned_policies([old, new]);
    Ok(Diff::between(&old, &new))
}
