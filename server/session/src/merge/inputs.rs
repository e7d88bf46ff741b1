//! Reading the three versions that are merged.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use axiom_agent_api::{Graph, PolicyKey, Side, Sources, markers};
use axiom_schema::{FileId, Id, json};

use super::{Notice, Request};
use crate::error::CallError;
use crate::locate::without_bom;
use crate::store::{
    Compared, GraphFile, ReadError, Texts, is_named_as_included, policies, read_file, read_text,
};

/// What an included file is called while it is merged alone.
const PART: &str = "part.axiom-nodes.json";

/// The texts of each version.
pub(super) struct Sides {
    pub base: Sources,
    pub ours: Sources,
    pub theirs: Sources,
}

impl Sides {
    pub(super) fn read(request: &Request, notify: &dyn Fn(Notice)) -> Result<Self, CallError> {
        let is_whole = has_files_beside(request);
        let base = read("base", request.base, is_whole, notify)?;
        let theirs = read("theirs", request.theirs, is_whole, notify)?;
        let ours = if is_whole {
            Texts::of_file(request.ours).map(|texts| texts.sources)
        } else {
            read_file(request.ours).map(Sources::of_document)
        };
        Ok(Self { base, ours: ours.map_err(|it| unreadable("ours", request.ours, it))?, theirs })
    }
}

/// Git's temporary files lie at the top of the work tree. What their globs match there is not part
/// of their version.
fn has_files_beside(request: &Request) -> bool {
    request.is_named_by_hand() || policies::path_beside(request.ours).exists()
}

/// What our file is.
pub(super) enum Subject {
    /// A document, with all the files that belong to it.
    Application(Box<GraphFile>),
    /// A document that git has handed over by itself.
    Document,
    Included,
    Policies,
}

impl Subject {
    /// Which file of the merged graph is the result.
    pub(super) fn file_in(&self, graph: &Graph) -> FileId {
        match self {
            Self::Application(_) | Self::Document => graph.frame().document_file,
            Self::Included => FileId::Nodes(Id::new(PART)),
            Self::Policies => graph.frame().policies_file,
        }
    }

    fn parse(
        &self,
        path: &Path,
        sources: &Sources,
        ours: Option<&Graph>,
    ) -> Result<Compared, ReadError> {
        match self {
            Self::Application(_) => Ok(Compared::at(path, Texts::of(sources.clone()).parse(ours)?)),
            Self::Document => Ok(Compared::whole(Texts::of(sources.clone()).parse(ours)?)),
            Self::Policies => {
                Compared::policies_alone(FileId::unnamed_policies().path(), &sources.document)
            }
            Self::Included => {
                let document = format!(r#"{{"include": ["{PART}"], "nodes": {{}}}}"#);
                let included = vec![(Id::new(PART), sources.document.clone())];
                let graph =
                    Texts::of(Sources { included, ..Sources::of_document(document) }).load(ours);
                let placed = |cause: axiom_agent_api::UnreadableError| {
                    ReadError::at(&sources.document, cause.offset, *cause.finding)
                };
                graph.map(Compared::whole).map_err(placed)
            }
        }
    }
}

/// The versions to merge. A policies file or an included file stands in a graph with nothing else.
pub(super) struct Inputs {
    pub subject: Subject,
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
        let subject = subject_of(request, &ours.document).map_err(of_ours)?;
        let ours = match &subject {
            Subject::Application(file) => Compared::at(request.ours, file.graph().clone()),
            _ => subject.parse(request.ours, ours, None).map_err(of_ours)?,
        };
        let parse =
            |path: &Path, sources: &Sources| subject.parse(path, sources, Some(&ours.graph));
        let theirs = parse(request.theirs, theirs)
            .map_err(|error| unreadable("theirs", request.theirs, error))?;
        let mut all = match ancestors(base, |sources| parse(request.base, sources)) {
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
        Ok(Self { subject, ancestors, ours, theirs })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Graph> {
        self.ancestors.iter().chain([&self.ours, &self.theirs])
    }
}

/// Only its keys can tell what one of git's temporary files is, since their names are random.
fn subject_of(request: &Request, text: &str) -> Result<Subject, ReadError> {
    let members = json::members(without_bom(text));
    let keys: Vec<_> = members.iter().flatten().map(|(key, _)| key.as_ref()).collect();
    let has = |key: &str| keys.contains(&key);
    let is_policy = |key: &&str| serde_json::from_value::<PolicyKey>((*key).into()).is_ok();
    let holds_policies = members.is_ok()
        && !has("nodes")
        && (keys.iter().all(|key| *key == "$schema") || keys.iter().any(is_policy));
    let lacks_header = has("nodes") && !["id", "version", "include"].into_iter().any(has);
    Ok(if is_named_as_included(request.ours) || lacks_header && !request.is_named_by_hand() {
        Subject::Included
    } else if holds_policies {
        Subject::Policies
    } else if has_files_beside(request) {
        Subject::Application(Box::new(GraphFile::open(request.ours)?))
    } else {
        Subject::Document
    })
}

/// In a criss-cross merge git first merges the ancestors, and hands over the result with its
/// conflict markers.
fn ancestors(
    base: &Sources,
    parse: impl Fn(&Sources) -> Result<Compared, ReadError>,
) -> Result<Vec<Compared>, ReadError> {
    if base.document.is_empty() {
        return Ok(vec![Compared::whole(Graph::blank())]);
    }
    if markers::find(&base.document).is_empty() {
        return Ok(vec![parse(base)?]);
    }
    let resolved = |side| Sources {
        document: Arc::new(markers::resolved(&base.document, side)),
        ..base.clone()
    };
    Ok(vec![parse(&resolved(Side::Ours))?, parse(&resolved(Side::Theirs))?])
}

/// A version that is not UTF-8 is read as far as can be, behind a line that keeps it from being
/// taken for JSON.
fn read(
    side: &str,
    path: &Path,
    is_whole: bool,
    notify: &dyn Fn(Notice),
) -> Result<Sources, CallError> {
    let sources = if is_whole {
        Texts::read_version(path).map(|texts| texts.sources)
    } else {
        read_text(path).map(Sources::of_document)
    };
    match sources {
        Err(ReadError::Content(finding, _)) if path.is_file() => {
            let bytes = fs::read(path).map_err(|error| unreadable(side, path, error.into()))?;
            notify(Notice::Warning(format!("({side}) {}: {}", path.display(), finding.message)));
            let text = format!("({})\n{}", finding.message, String::from_utf8_lossy(&bytes));
            Ok(Sources::of_document(text))
        }
        sources => sources.map_err(|error| unreadable(side, path, error)),
    }
}

/// Git's temporary files have names that tell nothing, so the side is named too.
fn unreadable(side: &str, path: &Path, error: ReadError) -> CallError {
    match error {
        ReadError::InFile(path, error) => unreadable(side, &path, *error),
        _ => error.into_call_error("GRAPH_UNREADABLE", format_args!("({side}) {}", path.display())),
    }
}
