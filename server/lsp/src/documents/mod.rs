//! The documents that are open in the editor, and the graphs on disk that stand in for those that
//! are not.

mod companion;
mod diagnostics;
mod policies;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use axiom_session::locate::without_bom;
use axiom_session::store::{self, Watch};
use axiom_session::{scenario, script};
use indexmap::IndexMap;
use tower_lsp::lsp_types::{Diagnostic, TextDocumentItem, Url};

use super::generation::Generation;
use super::lines::Encoding;
use super::text::Text;
pub(super) use companion::Reader;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FileType {
    Graph,
    Policies,
    Scenario,
    Script,
}

impl FileType {
    /// An editor sends only what it holds to be ours, so a buffer without a telling name is a
    /// graph.
    fn of(uri: &Url) -> Self {
        match uri.path() {
            name if name.ends_with(scenario::EXTENSION) => Self::Scenario,
            name if name.ends_with(script::EXTENSION) => Self::Script,
            name if name.ends_with(store::policies::EXTENSION) => Self::Policies,
            _ => Self::Graph,
        }
    }
}

pub(super) struct Document {
    pub file_type: FileType,
    pub text: Text,
    pub version: i32,
    /// As the editor names it. An untitled buffer has none.
    pub path: Option<PathBuf>,
    real_path: Option<PathBuf>,
    /// Whether its diagnostics may have changed since the client last got them.
    pub is_stale: bool,
    /// Whether a graph's policies have changed since it was last judged.
    pub has_new_policies: bool,
    pub pushed: Option<(i32, Vec<Diagnostic>)>,
    /// The graph that any other file was last judged against, or why there was none.
    pub basis: Option<Result<Generation, String>>,
}

/// Where the text of a graph or its policies is held.
#[derive(Clone, PartialEq)]
pub(super) enum Source {
    Open(Url),
    /// By its real path.
    Disk(PathBuf),
}

struct OnDisk {
    uri: Url,
    watch: Watch,
    text: Text,
}

#[derive(Default)]
pub(super) struct Documents {
    pub encoding: Encoding,
    pub folders: Vec<PathBuf>,
    pub open: IndexMap<Url, Document>,
    on_disk: HashMap<PathBuf, OnDisk>,
}

impl Documents {
    pub(super) fn add(&mut self, item: TextDocumentItem) {
        let path = file_path(&item.uri);
        let document = Document {
            file_type: FileType::of(&item.uri),
            text: Text::new(item.text, self.encoding),
            version: item.version,
            real_path: path.as_deref().map(real_path),
            path,
            is_stale: true,
            has_new_policies: false,
            pushed: None,
            basis: None,
        };
        self.on_disk.retain(|path, _| Some(path) != document.real_path.as_ref());
        self.open.insert(item.uri, document);
    }

    /// Also lets go of the graphs on disk that no open document is judged against.
    pub(super) fn remove(&mut self, uri: &Url) -> Option<Document> {
        let closed = self.open.shift_remove(uri);
        let is_basis =
            |text: &Text| self.open.values().any(|it| it.basis == Some(Ok(text.generation())));
        self.on_disk.retain(|_, graph| is_basis(&graph.text));
        closed
    }

    /// The graph at `path`, with its policies.
    pub(super) fn load(&mut self, path: &Path) -> Result<Source, String> {
        self.load_as(FileType::Graph, path).inspect(|graph| self.attach_policies(graph))
    }

    /// The open buffer for `path`, or else what the file holds now.
    pub(super) fn load_as(&mut self, file_type: FileType, path: &Path) -> Result<Source, String> {
        let real = real_path(path);
        let is_it =
            |it: &Document| it.file_type == file_type && it.real_path.as_ref() == Some(&real);
        if let Some((uri, _)) = self.open.iter().find(|(_, document)| is_it(document)) {
            return Ok(Source::Open(uri.clone()));
        }
        let mut graph = match self.on_disk.remove(&real) {
            Some(known) => known,
            None => OnDisk {
                uri: file_uri(path, &real)
                    .ok_or_else(|| format!("{} has no URI", path.display()))?,
                watch: Watch::default(),
                text: Text::new(String::new(), self.encoding),
            },
        };
        let news = graph
            .watch
            .poll(&real)
            .map_err(|error| error.into_call_error("GRAPH_UNREADABLE", path.display()).message)?;
        if let Some(text) = news {
            // An editor that opens the file will not count a BOM.
            graph.text.replace_all(without_bom(&text).to_owned());
        }
        self.on_disk.insert(real.clone(), graph);
        Ok(Source::Disk(real))
    }

    /// The URI and the text of `source`, which [`Self::load`] must have given while the current
    /// message is handled.
    pub(super) fn text<'a>(&'a self, source: &'a Source) -> (&'a Url, &'a Text) {
        match source {
            Source::Open(uri) => (uri, &self.open[uri].text),
            Source::Disk(path) => (&self.on_disk[path].uri, &self.on_disk[path].text),
        }
    }

    pub(super) fn text_mut(&mut self, source: &Source) -> &mut Text {
        match source {
            Source::Open(uri) => &mut self.open[uri].text,
            Source::Disk(path) => &mut self.on_disk.get_mut(path).expect("it was just loaded").text,
        }
    }

    /// The text of an open graph, analysed.
    pub(super) fn open_graph(&mut self, uri: &Url) -> Option<&mut Text> {
        self.open.get(uri).filter(|it| it.file_type == FileType::Graph)?;
        self.attach_policies(&Source::Open(uri.clone()));
        let text = &mut self.open[uri].text;
        text.analyse();
        Some(text)
    }

    pub(super) fn forget_analyses(&mut self) {
        self.on_disk.clear();
        for document in self.open.values_mut() {
            document.text.forget_analysis();
        }
    }
}

pub(super) fn file_path(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().filter(|_| uri.scheme() == "file")
}

/// Without links and `..`. The file itself need not exist yet.
fn real_path(path: &Path) -> PathBuf {
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}

/// The URI of a file. It is made from `path` if possible, since an editor takes the real path of a
/// file in a linked folder for another file.
fn file_uri(path: &Path, real: &Path) -> Option<Url> {
    let without_dots = Url::from_file_path(path).ok().and_then(|uri| Url::parse(uri.as_str()).ok());
    let leads_there = |uri: &Url| file_path(uri).is_some_and(|path| real_path(&path) == real);
    without_dots.filter(leads_there).or_else(|| Url::from_file_path(real).ok())
}
