//! Comparing two versions of an application, or of one of its files.

mod one_file;

use std::path::Path;

use axiom_agent_api::{Diff, Graph};
use serde::Serialize;
use serde_json::Value;

use crate::error::CallError;
use crate::store::{
    Compared, ReadError, Texts, is_alone, is_named_as_included, policies, read_text, unknown_nodes,
};

/// One side of a comparison.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    /// A file, a pipe or git's `REVISION:PATH`. `/dev/null` stands for a file that does not exist
    /// on this side.
    pub path: &'a Path,
    /// What messages call it. Git gives a temporary file, and the real name beside it.
    pub name: &'a str,
    /// If git calls us as its driver, the id that it gives for the content. It then calls us for
    /// each other file too, so none of those is compared.
    pub object: Option<&'a str>,
}

impl Version<'_> {
    fn is_revision(self) -> bool {
        self.name.contains(':') && self.path.symlink_metadata().is_err()
    }
}

/// A change to which files an application has, or to their order. Only git's driver reports these,
/// because a comparison of whole applications shows their effect in the nodes.
#[derive(Serialize)]
pub struct LayoutChange {
    /// `include` for a document's globs, or `path` for a file that was renamed.
    pub what: &'static str,
    pub before: Value,
    pub after: Value,
}

#[derive(Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub diff: Diff,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub layout: Vec<LayoutChange>,
    /// Why there may be risks that the diff lacks.
    #[serde(skip)]
    pub caveat: Option<String>,
}

const TO_SEE_ALL: &str = "`axiom diff REVISION:GRAPH GRAPH` compares the whole application";

pub fn between(old: Version, new: Version) -> Result<Comparison, CallError> {
    let are_policies = [old, new].iter().any(|side| side.name.ends_with(policies::EXTENSION));
    let are_included = [old, new].iter().any(|side| is_named_as_included(side.name.as_ref()));
    let read = |side: Version, relative| {
        read(side, are_policies, relative)
            .map_err(|error| error.into_call_error("GRAPH_UNREADABLE", side.name))
    };
    let before = read(old, None)?;
    let after = read(new, Some(&before.graph))?;
    let has_no_folder =
        [&before, &after].iter().any(|it| !it.knows_policies && is_alone(&it.graph));
    let [before, after] = Compared::with_aligned_policies([before, after]);

    if are_included || new.object.is_some() && (is_alone(&before) || is_alone(&after)) {
        return Ok(one_file::compare(&before, &after, old, new));
    }
    let is_whole_revision = !has_no_folder && (old.is_revision() || new.is_revision());
    let advice = if is_whole_revision { String::new() } else { format!("; {TO_SEE_ALL}") };
    let mut caveat = None;
    for (side, graph) in [(new, &after), (old, &before)] {
        if let Some(cause) = unknown_nodes(graph) {
            caveat = Some(format!("{} {cause}{advice}", side.name));
        }
    }
    if has_no_folder {
        let [before, after] = [before, after].map(|graph| graph.with_nodes_files(Vec::new()));
        return Ok(Comparison { caveat, ..one_file::compare(&before, &after, old, new) });
    }
    Ok(Comparison { diff: Diff::between(&before, &after), layout: Vec::new(), caveat })
}

fn read(side: Version, is_policies: bool, relative: Option<&Graph>) -> Result<Compared, ReadError> {
    if side.path == Path::new("/dev/null") {
        return Ok(Compared::whole(Graph::blank()));
    }
    let mut texts = match side.object {
        Some(_) => {
            let mut texts = Texts::of_document(read_text(side.path)?);
            texts.sources.document_name = side.name.to_owned();
            texts
        }
        None => Texts::read_version(side.path)?,
    };
    if is_policies {
        Compared::policies_alone(&texts.sources.document_name, &texts.sources.document)
    } else if side.object.is_some() {
        Ok(Compared::whole(texts.parse(relative)?))
    } else {
        Ok(Compared::at(side.path, texts.parse(relative)?))
    }
}
