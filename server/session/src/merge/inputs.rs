//! Reading the three versions that are merged.

use std::fs;
use std::path::Path;

use axiom_agent_api::{Graph, PolicyKey, Side, markers};
use axiom_schema::json;

use super::{Notice, Request};
use crate::error::CallError;
use crate::locate::without_bom;
use crate::store::{Compared, GraphFile, ReadError, Texts};

/// The text of each version.
pub(super) struct Sides {
    base: Texts,
    pub ours: Texts,
    pub theirs: Texts,
}

impl Sides {
    pub(super) fn read(request: &Request, notify: &dyn Fn(Notice)) -> Result<Self, CallError> {
        let base = read("base", request.base, notify)?;
        let theirs = read("theirs", request.theirs, notify)?;
        let ours = Texts::of_file(request.ours)
            .map_err(|error| unreadable("ours", request.ours, error))?;
        Ok(Self { base, ours, theirs })
    }
}

/// The versions to merge. For a policies file, each is a graph without nodes.
pub(super) struct Inputs {
    /// Where our version is saved. `None` if a policies file is merged.
    pub file: Option<GraphFile>,
    pub ancestors: Vec<Graph>,
    pub ours: Graph,
    pub theirs: Graph,
}

impl Inputs {
    pub(super) fn parse(
        request: &Request,
        Sides { base, ours, theirs }: &Sides,
        notify: &dyn Fn(Notice),
    ) -> Result<Self, CallError> {
        let of_ours = |error| unreadable("ours", request.ours, error);
        let file = match GraphFile::open(request.ours) {
            Err(ReadError::Content(..)) if holds_policies(&ours.graph) => None,
            opened => Some(opened.map_err(of_ours)?),
        };
        let ours = match &file {
            Some(file) => Compared::at(request.ours, file.graph().clone()),
            None => Compared::policies_alone(&ours.graph).map_err(of_ours)?,
        };
        let parse = |path: &Path, texts: &Texts| match file {
            Some(_) => Ok(Compared::at(path, texts.parse(Some(&ours.graph))?)),
            None => Compared::policies_alone(&texts.graph),
        };
        let theirs = parse(request.theirs, theirs)
            .map_err(|error| unreadable("theirs", request.theirs, error))?;
        let mut all = match ancestors(base, |texts| parse(request.base, texts)) {
            Ok(ancestors) => ancestors,
            Err(error) => {
                let cause = unreadable("base", request.base, error);
                notify(Notice::Warning(format!(
                    "every difference counts as a conflict, for want of an ancestor: {cause}"
                )));
                Vec::new()
            }
        };
        all.extend([theirs, ours]);
        Compared::align_policies(&mut all);
        let mut ancestors: Vec<_> = all.into_iter().map(|version| version.graph).collect();
        let [theirs, ours] =
            ancestors.split_off(ancestors.len() - 2).try_into().expect("two were split off");
        Ok(Self { file, ancestors, ours, theirs })
    }
}

/// In a criss-cross merge git first merges the ancestors, and hands over the result with its
/// conflict markers.
fn ancestors(
    base: &Texts,
    parse: impl Fn(&Texts) -> Result<Compared, ReadError>,
) -> Result<Vec<Compared>, ReadError> {
    if base.graph.is_empty() {
        return Ok(vec![Compared::whole(Graph::blank())]);
    }
    if markers::find(&base.graph).is_empty() {
        return Ok(vec![parse(base)?]);
    }
    let resolved = |side| Texts {
        graph: markers::resolved(&base.graph, side),
        policies: base.policies.clone(),
    };
    Ok(vec![parse(&resolved(Side::Ours))?, parse(&resolved(Side::Theirs))?])
}

/// A version that is not UTF-8 is read as far as can be, behind a line that keeps it from being
/// taken for JSON.
fn read(side: &str, path: &Path, notify: &dyn Fn(Notice)) -> Result<Texts, CallError> {
    match Texts::read(path) {
        Err(ReadError::Content(finding, _)) if path.is_file() => {
            let bytes = fs::read(path).map_err(|error| unreadable(side, path, error.into()))?;
            notify(Notice::Warning(format!("({side}) {}: {}", path.display(), finding.message)));
            Ok(Texts {
                graph: format!("({})\n{}", finding.message, String::from_utf8_lossy(&bytes)),
                policies: None,
            })
        }
        texts => texts.map_err(|error| unreadable(side, path, error)),
    }
}

/// Git's temporary files have names that tell nothing, so the side is named too.
fn unreadable(side: &str, path: &Path, error: ReadError) -> CallError {
    error.into_call_error("GRAPH_UNREADABLE", format_args!("({side}) {}", path.display()))
}

/// Whether `text` is a policies file. Only its keys can tell, since git's temporary files have
/// random names.
fn holds_policies(text: &str) -> bool {
    json::members(without_bom(text)).is_ok_and(|members| {
        let mut keys =
            members.iter().map(|(key, _)| key).filter(|key| *key != "$schema").peekable();
        keys.peek().is_none()
            || keys.any(|key| serde_json::from_value::<PolicyKey>(key.as_ref().into()).is_ok())
    })
}
