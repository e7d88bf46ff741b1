//! Whether a version of an application has all of its files.

use axiom_agent_api::{Graph, validate};
use axiom_schema::Finding;

/// The errors that are about which files the application has.
pub(crate) fn include_errors(graph: &Graph) -> Vec<Finding> {
    if graph.frame().property("include").is_none() {
        return Vec::new();
    }
    let mut errors = validate(graph, None).errors;
    errors.retain(|error| {
        error.code.ends_with("_INCLUDE")
            || error.file.is_document() && error.pointer.starts_with("/include")
    });
    errors
}

/// Why nodes of this version are unknown, as the rest of a sentence about it. To compare or merge
/// it would take those nodes for removed.
pub(crate) fn unknown_nodes(graph: &Graph) -> Option<String> {
    let frame = graph.frame();
    if let Some(file) = frame.skipped.first() {
        return Some(format!("includes {}, which {}", file.path, file.cause));
    }
    if !is_alone(graph) {
        return None;
    }
    let globs = &graph.header().include;
    let others = if globs.len() > 1 { " or any other entry" } else { "" };
    Some(format!(
        "has `include`, but came without the files that it includes: nothing matches `{}`{others}",
        globs.first()?
    ))
}

/// Whether this is a document that was parted from its files.
pub(crate) fn is_alone(graph: &Graph) -> bool {
    !graph.frame().includes.is_empty() && graph.frame().included.is_empty()
}
