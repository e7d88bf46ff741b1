//! From the texts of an application's files to a graph. Salsa lowers only the files that changed.
//!
//! These queries have storage of their own: a file's text follows the disk or an editor, while the
//! [`crate::database::Database`] is switched between any snapshots, staged ones too.

use std::sync::Arc;

use axiom_schema::{FileId, Id};
use axiom_syntax::graph::{
    Around, Frame, Graph, NodeTexts, Nodes, NodesFile, Outline, SharedText, Shell, SkippedFile,
    StoredNode, UnreadableError,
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

    fn document_file(&self) -> FileId {
        FileId::Document(Id::new(&self.document_name))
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

type Lowered<T> = Result<T, UnreadableError>;

#[salsa::tracked(returns(ref), no_eq)]
fn document_outline(db: &dyn Db, file: SourceFile) -> Lowered<Outline<Frame>> {
    Outline::of(file.text(db))
}

#[salsa::tracked(returns(ref), no_eq)]
fn included_outline(db: &dyn Db, file: SourceFile) -> Lowered<Outline<Arc<Shell>>> {
    Outline::of(file.text(db))
}

fn node_texts(db: &dyn Db, file: SourceFile) -> Result<&NodeTexts, &UnreadableError> {
    if file.is_document(db) {
        document_outline(db, file).as_ref().map(|outline| &outline.nodes)
    } else {
        included_outline(db, file).as_ref().map(|outline| &outline.nodes)
    }
}

/// A query for each run, so that one large file can be decoded on every core.
#[salsa::tracked(returns(ref), no_eq)]
fn decoded_run(db: &dyn Db, file: SourceFile, run: usize) -> Lowered<Nodes> {
    node_texts(db, file).map_err(Clone::clone)?.decode_run(run, db.relative())
}

type LoweredFile<T> = Lowered<(T, Arc<[Arc<StoredNode>]>)>;

#[salsa::tracked(returns(ref), no_eq)]
fn lowered_document(db: &dyn Db, file: SourceFile) -> LoweredFile<Frame> {
    lower(db, file, document_outline(db, file))
}

#[salsa::tracked(returns(ref), no_eq)]
fn lowered_included(db: &dyn Db, file: SourceFile) -> LoweredFile<Arc<Shell>> {
    lower(db, file, included_outline(db, file))
}

fn lower<T: Around>(
    db: &dyn Db,
    file: SourceFile,
    outline: &Lowered<Outline<T>>,
) -> LoweredFile<T> {
    let outline = outline.as_ref().map_err(Clone::clone)?;
    let runs = (0..outline.nodes.run_count()).map(|run| decoded_run(db, file, run));
    let (around, nodes) = outline.finish(runs, db.relative())?;
    Ok((around, nodes.into()))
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
        let file = self.set_text(None, document);
        match document_outline(&self.storage, file) {
            Ok(outline) => Ok(outline.around.includes.clone()),
            Err(error) => Err(error.clone().in_file(FileId::Document(Id::new(name)))),
        }
    }

    /// Nodes that `relative` has with the same text are shared with it, so they are neither decoded
    /// nor checked again. A graph with mistakes is read all the same, unless one of its files holds
    /// no nodes that could be told apart.
    pub fn load(&mut self, sources: &Sources, relative: Option<&Graph>) -> Lowered<Graph> {
        let includes = self.includes(&sources.document_name, &sources.document)?;
        let mut included = Vec::new();
        for (path, text) in &sources.included {
            if includes.matches(path.as_str()) {
                included.push((*path, self.set_text(Some(*path), text)));
            }
        }
        if included.len() > MAX_INCLUDED_FILES {
            return Err(UnreadableError::too_many_files().in_file(sources.document_file()));
        }
        // By path, so that of several broken files it is always the same that is named.
        included.sort_by_key(|(path, _)| *path);
        let mut all: Vec<_> = included.iter().map(|(_, file)| *file).collect();
        all.push(self.files[&None]);
        self.forget_others(&all);

        self.storage.relative = relative.cloned();
        self.decode_on_every_core(&all);
        let graph = self.assemble(sources, &included);
        self.storage.relative = None;
        graph
    }

    fn assemble(&self, sources: &Sources, included: &[(Id, SourceFile)]) -> Lowered<Graph> {
        let (db, document_file) = (&self.storage, sources.document_file());
        let document = lowered_document(db, self.files[&None]).clone();
        let (mut frame, own_nodes) = document.map_err(|error| error.in_file(document_file))?;
        frame.document_file = document_file;
        frame.policies_file = FileId::Policies(Id::new(&sources.policies_name));
        frame.skipped = sources.skipped.clone();
        let mut files = Vec::new();
        for &(path, file) in included {
            let lowered = lowered_included(db, file).clone();
            let (shell, nodes) = lowered.map_err(|error| error.in_file(FileId::Nodes(path)))?;
            files.push(NodesFile { path, shell, nodes });
        }
        let graph = Graph::assemble(frame, &own_nodes, files, db.relative());
        Ok(graph.with_policies(sources.policies.as_deref()))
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

    /// Salsa never frees an input, so a file that is gone is emptied and lowered once more.
    fn forget_others(&mut self, kept: &[SourceFile]) {
        if self.files.len() == kept.len() {
            return;
        }
        let kept: rustc_hash::FxHashSet<_> = kept.iter().collect();
        for (_, gone) in self.files.extract_if(|_, file| !kept.contains(file)) {
            gone.set_text(&mut self.storage).to(SharedText::default());
            lowered_included(&self.storage, gone);
        }
    }

    fn decode_on_every_core(&self, files: &[SourceFile]) {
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
    }
}
