//! From the texts of an application's files to a graph. Salsa lowers only the files that changed.
//!
//! These queries have storage of their own: a file's text follows the disk or an editor, while the
//! [`crate::database::Database`] is switched between any snapshots, staged ones too.

use std::sync::Arc;

use axiom_schema::{FileId, Id};
use axiom_syntax::graph::{
    Frame, Graph, NodeTexts, NodesFile, Outline, SharedText, Shell, SkippedFile, StoredNode,
    Unreadable,
};
use axiom_syntax::include::{Includes, MAX_INCLUDED_FILES};
use axiom_syntax::parallel;
use rustc_hash::FxHashMap;
use salsa::Setter;

/// The texts of one version of an application, BOMs included.
#[derive(Clone)]
pub struct Sources {
    /// What findings call the document.
    pub document_name: String,
    pub document: SharedText,
    /// By path from the document's folder, in any order. Those that no glob matches are left out.
    pub included: Vec<(Id, SharedText)>,
    pub skipped: Vec<SkippedFile>,
    pub policies_name: String,
    pub policies: Option<String>,
}

impl Sources {
    /// A document that came from no file.
    pub fn of_document(text: String) -> Self {
        Self {
            document_name: FileId::unnamed_document().to_string(),
            document: Arc::new(text),
            included: Vec::new(),
            skipped: Vec::new(),
            policies_name: FileId::unnamed_policies().to_string(),
            policies: None,
        }
    }
}

#[salsa::input]
struct SourceFile {
    #[returns(copy)]
    is_document: bool,
    #[returns(ref)]
    text: SharedText,
}

#[salsa::db]
trait Db: salsa::Database {
    /// A graph whose nodes can be used again. It is no input, since it changes only which
    /// allocation a result has, and never its value.
    fn relative(&self) -> Option<&Graph>;
}

#[salsa::db]
#[derive(Clone, Default)]
struct Storage {
    storage: salsa::Storage<Self>,
    relative: Option<Graph>,
}

#[salsa::db]
impl salsa::Database for Storage {}

#[salsa::db]
impl Db for Storage {
    fn relative(&self) -> Option<&Graph> {
        self.relative.as_ref()
    }
}

type Lowered<T> = Result<T, Unreadable>;

#[salsa::tracked(returns(ref), no_eq)]
fn document_outline(db: &dyn Db, file: SourceFile) -> Lowered<Outline<Frame>> {
    Outline::of_document(file.text(db))
}

#[salsa::tracked(returns(ref), no_eq)]
fn included_outline(db: &dyn Db, file: SourceFile) -> Lowered<Outline<Arc<Shell>>> {
    Outline::of_included(file.text(db))
}

fn node_texts(db: &dyn Db, file: SourceFile) -> Result<&NodeTexts, &Unreadable> {
    if file.is_document(db) {
        document_outline(db, file).as_ref().map(|outline| &outline.nodes)
    } else {
        included_outline(db, file).as_ref().map(|outline| &outline.nodes)
    }
}

/// A query for each run, so that one large file can be decoded on every core.
#[salsa::tracked(returns(ref), no_eq)]
fn decoded_run(db: &dyn Db, file: SourceFile, run: usize) -> Lowered<Vec<Arc<StoredNode>>> {
    node_texts(db, file).map_err(Clone::clone)?.decode_run(run, db.relative())
}

#[salsa::tracked(returns(ref), no_eq)]
fn decoded_nodes(db: &dyn Db, file: SourceFile) -> Lowered<Arc<[Arc<StoredNode>]>> {
    let mut nodes = Vec::new();
    for run in 0..node_texts(db, file).map_err(Clone::clone)?.run_count() {
        nodes.extend_from_slice(decoded_run(db, file, run).as_ref().map_err(Clone::clone)?);
    }
    Ok(nodes.into())
}

/// Reads one application, as often as its files change.
#[derive(Default)]
pub struct Loader {
    storage: Storage,
    /// By included path. The document has none.
    files: FxHashMap<Option<Id>, SourceFile>,
}

impl Loader {
    /// What a document includes, and so which other texts [`Self::load`] needs.
    pub fn includes(&mut self, name: &str, document: &SharedText) -> Lowered<Arc<Includes>> {
        Ok(self.frame(name, document)?.includes.clone())
    }

    /// Nodes that `relative` has with the same text are shared with it, so they are neither decoded
    /// nor checked again. A graph with mistakes is read all the same, unless one of its files holds
    /// no nodes that could be told apart.
    pub fn load(&mut self, sources: &Sources, relative: Option<&Graph>) -> Lowered<Graph> {
        let mut frame = self.frame(&sources.document_name, &sources.document)?.clone();
        frame.document_file = FileId::Document(Id::new(&sources.document_name));
        frame.policies_file = FileId::Policies(Id::new(&sources.policies_name));
        frame.skipped = sources.skipped.clone();

        let mut included = Vec::new();
        for (path, text) in &sources.included {
            if frame.includes.sort_key(path.as_str()).is_some() {
                included.push((*path, self.set_text(Some(*path), text)));
            }
        }
        if included.len() > MAX_INCLUDED_FILES {
            return Err(Unreadable::too_many_files().in_file(frame.document_file));
        }
        let document = self.files[&None];
        let all: Vec<_> = included.iter().map(|(_, file)| *file).chain([document]).collect();
        self.forget_others(&all);
        self.decode_on_every_core(&all, relative);

        let db = &self.storage;
        let own_nodes = decoded_nodes(db, document).clone();
        let own_nodes = own_nodes.map_err(|error| error.in_file(frame.document_file))?;
        let mut files = Vec::new();
        // By path, so that of several broken files it is always the same that is named.
        included.sort_by_key(|(path, _)| *path);
        for (path, file) in included {
            let in_file = |error: &Unreadable| error.clone().in_file(FileId::Nodes(path));
            let shell = included_outline(db, file).as_ref().map_err(in_file)?.around.clone();
            let nodes = decoded_nodes(db, file).as_ref().map_err(in_file)?.clone();
            files.push(NodesFile { path, shell, nodes });
        }
        let graph = Graph::assemble(frame, &own_nodes, files, relative);
        Ok(graph.with_policies(sources.policies.as_deref()))
    }

    fn frame(&mut self, name: &str, document: &SharedText) -> Lowered<&Frame> {
        let file = self.set_text(None, document);
        match document_outline(&self.storage, file) {
            Ok(outline) => Ok(&outline.around),
            Err(error) => Err(error.clone().in_file(FileId::Document(Id::new(name)))),
        }
    }

    fn set_text(&mut self, path: Option<Id>, text: &SharedText) -> SourceFile {
        let new = || SourceFile::new(&self.storage, path.is_none(), text.clone());
        let file = *self.files.entry(path).or_insert_with(new);
        let known = file.text(&self.storage);
        if !Arc::ptr_eq(known, text) && known != text {
            file.set_text(&mut self.storage).to(text.clone());
        }
        file
    }

    /// Salsa never frees an input, so a file that is gone is emptied, which frees its text.
    fn forget_others(&mut self, kept: &[SourceFile]) {
        if self.files.len() == kept.len() {
            return;
        }
        let kept: rustc_hash::FxHashSet<_> = kept.iter().collect();
        for (_, gone) in self.files.extract_if(|_, file| !kept.contains(file)) {
            gone.set_text(&mut self.storage).to(SharedText::default());
            included_outline(&self.storage, gone);
        }
    }

    fn decode_on_every_core(&mut self, files: &[SourceFile], relative: Option<&Graph>) {
        self.storage.relative = relative.cloned();
        let counts = parallel::map_with(0..files.len(), self.storage.clone(), |db, at| {
            node_texts(db, files[at]).map_or(0, NodeTexts::run_count)
        });
        let mut runs = Vec::new();
        for (file, count) in files.iter().zip(counts) {
            runs.extend((0..count).map(|run| (*file, run)));
        }
        parallel::map_with(0..runs.len(), self.storage.clone(), |db, at| {
            decoded_run(db, runs[at].0, runs[at].1);
        });
        self.storage.relative = None;
    }
}
