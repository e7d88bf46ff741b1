//! The files of one application over one database. What they read as depends on their texts alone,
//! never on the edits that led there.

use std::sync::Arc;

use axiom_analysis::database::Database;
use axiom_analysis::index::Index;
use axiom_schema::{FileId, Id, NODES_EXTENSION, with_stack};
use axiom_syntax::graph::{
    Frame, Graph, NodesFile, SharedText, SkippedFile, StoredNode, UnreadableError,
};
use axiom_syntax::include::MAX_INCLUDED_FILES;
use axiom_syntax::parallel;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph_file::{Change, GraphFile, Outer};
use crate::{Edit, Span, clamped};

/// Nodes are added to the graph one by one, unless an edit brings more new keys than this.
const MOST_INSERTIONS: usize = 64;

/// A document, the files that it includes and its policies, valid or not, with all that is known
/// about them. Offsets are in bytes.
pub struct Application {
    document: GraphFile,
    /// By path. A file that `include` does not match is kept here, but is no part of the graph.
    included: FxHashMap<Id, GraphFile>,
    policies: Option<SharedText>,
    /// Whether this stands in for the application of a file that has none.
    is_stand_in: bool,
    /// Counts the changes.
    revision: u64,
    /// The revision at which each file's text last changed.
    changed_at: FxHashMap<FileId, u64>,
    pub(crate) database: Database,
}

/// What a file holds.
pub enum Content {
    /// Text that is being typed in. It is made ready for cheap edits.
    Open(SharedText),
    /// Text that is seldom edited. Its nodes are slices of it, and take no room for a copy.
    Saved(SharedText),
    /// There is no such file. For the document that is the same as an empty text.
    Absent,
}

impl Application {
    /// An application without nodes, whose document and policies will have these names.
    pub fn new(document_name: &str, policies_name: &str) -> Self {
        let graph = Graph::blank().named(document_name, policies_name);
        let text = Arc::new(graph.to_string());
        let document = GraphFile::whole(graph.frame().document_file, &text, None);
        Self {
            document: document.expect("a blank graph is valid"),
            included: FxHashMap::default(),
            policies: None,
            is_stand_in: false,
            revision: 0,
            changed_at: FxHashMap::default(),
            database: Database::new(&graph),
        }
    }

    /// An open document that has no name, and so no other files.
    pub fn of_document(text: String) -> Self {
        let [document, policies] = [FileId::unnamed_document(), FileId::unnamed_policies()];
        let mut application = Self::new(document.path(), policies.path());
        application.set_files(vec![(document, Content::Open(Arc::new(text)))]);
        application
    }

    /// Stands in for the application of a file of nodes that no document includes. Only syntax is
    /// checked, since any id may be declared in a file that is not known.
    pub fn of_lone_nodes(text: SharedText) -> (Self, FileId) {
        Self::stand_in(FileId::Nodes(Id::new(&format!("nodes{NODES_EXTENSION}"))), text)
    }

    /// As [`Self::of_lone_nodes`], for policies without a graph.
    pub fn of_lone_policies(text: SharedText) -> (Self, FileId) {
        Self::stand_in(FileId::unnamed_policies(), text)
    }

    fn stand_in(file: FileId, text: SharedText) -> (Self, FileId) {
        let mut application = Self::of_document(r#"{"include": ["*"], "nodes": {}}"#.to_owned());
        application.is_stand_in = true;
        application.set_files(vec![(file, Content::Open(text))]);
        (application, file)
    }

    /// With its broken nodes repaired. It is for asking about and for trying changes on, not for
    /// saving.
    pub fn graph(&self) -> &Graph {
        self.index().graph()
    }

    pub(crate) fn index(&self) -> &Index {
        self.database.index()
    }

    pub fn document(&self) -> FileId {
        self.document.id
    }

    /// What the policies are called, whether or not there are any.
    pub fn policies(&self) -> FileId {
        self.graph().frame().policies_file
    }

    /// The path of each file of nodes that it was given, whether or not `include` matches it.
    pub fn included_paths(&self) -> Vec<Id> {
        self.included.keys().copied().collect()
    }

    /// Empty if the application has no such file.
    pub fn text(&self, file: FileId) -> &str {
        self.shared_text(file).map_or("", |text| text)
    }

    /// While a clone of this is kept, the file's next edit has to copy the text.
    pub fn shared_text(&self, file: FileId) -> Option<&SharedText> {
        match self.graph_file(file) {
            Some(file) => Some(&file.text),
            None => self.policies.as_ref().filter(|_| file.is_policies()),
        }
    }

    /// A number that changes whenever anything about the application does.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn changed_at(&self, file: FileId) -> u64 {
        self.changed_at.get(&file).copied().unwrap_or_default()
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.is_stand_in
    }

    /// `None` for the policies, and for a file that the application lacks.
    pub(crate) fn graph_file(&self, file: FileId) -> Option<&GraphFile> {
        match file {
            FileId::Document(_) => Some(&self.document),
            FileId::Nodes(path) => self.included.get(&path),
            FileId::Policies(_) => None,
        }
    }

    /// The file that holds a node. For an id that is no node's it is the document.
    pub(crate) fn file_holding(&self, node: Id) -> &GraphFile {
        self.graph_file(self.graph().file_of(node)).expect("the graph is made of these files")
    }

    /// The document and the files that it includes, in the order of their nodes.
    pub(crate) fn graph_files(&self) -> impl Iterator<Item = &GraphFile> {
        let included = self.graph().frame().included.iter();
        std::iter::once(&self.document).chain(included.map(|file| &self.included[&file.path]))
    }

    /// Why `axiom check` could not read the graph, if it could not.
    pub fn unreadable(&self) -> Option<UnreadableError> {
        self.graph_files().find_map(|file| file.strict_error(self.graph()))
    }

    /// Replaces `span`, which is first clamped to the text and its characters. The text changes
    /// before anything that could panic.
    pub fn edit(&mut self, file: FileId, span: Span, text: &str) {
        let Some(old) = self.text_mut(file) else { return };
        let span = clamped(old, span);
        Arc::make_mut(old).replace_range(span.clone(), text);
        let mut graph = self.graph().clone();
        with_stack(|| self.follow_edit(file, &span, text.len(), &mut graph));
        self.switch_to(&graph, [file]);
    }

    /// Adds, replaces and removes files, at the cost of one change to the graph.
    pub fn set_files(&mut self, files: Vec<(FileId, Content)>) {
        let mut graph = self.graph().clone();
        let (mut changed, mut to_read, mut has_lost_file) = (Vec::new(), Vec::new(), false);
        for (file, content) in files {
            let (text, is_open) = match content {
                Content::Open(text) => (text, true),
                Content::Saved(text) => (text, false),
                Content::Absent if file.is_document() => (SharedText::default(), false),
                Content::Absent => {
                    match file.included() {
                        Some(path) => has_lost_file |= self.included.remove(&path).is_some(),
                        None => (self.policies, graph) = (None, graph.with_policies(None)),
                    }
                    changed.push(file);
                    continue;
                }
            };
            let is_in_segments = self.graph_file(file).is_some_and(GraphFile::is_in_segments);
            let is_same = self.shared_text(file) == Some(&text);
            if file.is_policies() {
                graph = graph.with_policies(Some(&text));
                self.policies = Some(text);
            } else if is_in_segments {
                with_stack(|| self.replace_text(file, text, &mut graph));
            } else if is_open || !is_same {
                to_read.push((file, text, is_open));
            }
            if !is_same {
                changed.push(file);
            }
        }

        if has_lost_file || !to_read.is_empty() {
            for file in self.read_files(&to_read, &graph) {
                match file.id.included() {
                    Some(path) => _ = self.included.insert(path, file),
                    None => self.document = file,
                }
            }
            graph = self.assemble(&graph);
        }
        self.switch_to(&graph, changed);
    }

    /// Says which of the files that `include` matches are left unread, and why.
    pub fn set_skipped(&mut self, skipped: Vec<SkippedFile>) {
        if self.graph().frame().skipped != skipped {
            let mut graph = self.graph().clone();
            graph.frame_mut().skipped = skipped;
            self.switch_to(&graph, []);
        }
    }

    fn switch_to(&mut self, graph: &Graph, changed: impl IntoIterator<Item = FileId>) {
        self.revision += 1;
        for file in changed {
            self.changed_at.insert(file, self.revision);
        }
        // An index is built on every core, but updated on one.
        if graph.node_count() > 2 * self.graph().node_count() + 1024 {
            self.database = Database::new(graph);
        } else {
            self.database.switch_to(graph);
        }
    }

    fn text_mut(&mut self, file: FileId) -> Option<&mut SharedText> {
        match file {
            FileId::Document(_) => Some(&mut self.document.text),
            FileId::Nodes(path) => Some(&mut self.included.get_mut(&path)?.text),
            FileId::Policies(_) => self.policies.as_mut(),
        }
    }

    /// Reads each text, which comes with whether it is open, on every core.
    fn read_files(&self, texts: &[(FileId, SharedText, bool)], graph: &Graph) -> Vec<GraphFile> {
        // Sharing nodes with the graph makes the others copy their text, which pays only for a file
        // that has nodes there.
        let has_nodes = |file| self.graph_file(file).is_some_and(|old| old.key_count() > 0);
        let relatives: Vec<_> =
            texts.iter().map(|(file, ..)| has_nodes(*file).then_some(graph)).collect();
        parallel::map(0..texts.len(), |at| {
            let (file, text, is_open) = &texts[at];
            with_stack(|| {
                let whole =
                    if *is_open { None } else { GraphFile::whole(*file, text, relatives[at]) };
                whole.unwrap_or_else(|| GraphFile::in_segments(*file, text.clone(), graph))
            })
        })
    }

    /// Replaces all of a file's text, at the cost of what differs.
    fn replace_text(&mut self, file: FileId, text: SharedText, graph: &mut Graph) {
        let Some(old) = self.text_mut(file) else { return };
        let Edit { span, text: inserted } = Edit::between(old, &text, 0);
        *old = text;
        if !(span.is_empty() && inserted.is_empty()) {
            self.follow_edit(file, &span, inserted.len(), graph);
        }
    }

    /// Brings `graph` up to date with a text in which `length` bytes have taken the place of
    /// `replaced`.
    fn follow_edit(&mut self, file: FileId, replaced: &Span, length: usize, graph: &mut Graph) {
        let edited = match file {
            FileId::Document(_) => &mut self.document,
            FileId::Nodes(path) => self.included.get_mut(&path).expect("its text was just edited"),
            FileId::Policies(_) => {
                *graph = graph.with_policies(Some(self.text(file)));
                return;
            }
        };
        let change = edited.follow_edit(replaced, length, graph);
        let is_left_out = |path| graph.frame().included_file(path).is_none();
        if file.included().is_some_and(is_left_out) {
            return;
        }
        if let Change::Nodes { old_keys, segments } = &change
            && replace_nodes(graph, edited, old_keys, segments.clone())
        {
            return;
        }
        let nodes: Vec<_> = edited.nodes().cloned().collect();
        match &edited.outer {
            Outer::Document(frame) if frame.header.include != graph.header().include => {
                *graph = self.assemble(graph);
            }
            Outer::Document(frame) => *graph = graph.with_nodes_in(None, &nodes, frame),
            Outer::Included(shell) => {
                *graph = graph.with_nodes_in(file.included(), &nodes, graph.frame());
                for included in Arc::make_mut(&mut graph.frame_mut().included) {
                    if FileId::Nodes(included.path) == file {
                        included.shell = shell.clone();
                    }
                }
            }
        }
    }

    /// The graph that all the files make, sharing what it can with `old`.
    fn assemble(&self, old: &Graph) -> Graph {
        let Outer::Document(frame) = &self.document.outer else {
            unreachable!("the document is read as one")
        };
        let mut frame = Frame::clone(frame);
        frame.document_file = old.frame().document_file;
        frame.policies_file = old.frame().policies_file;
        frame.skipped = old.frame().skipped.clone();

        let mut files = Vec::new();
        for (&path, file) in &self.included {
            if let Outer::Included(shell) = &file.outer
                && frame.includes.matches(path.as_str())
            {
                files.push(NodesFile {
                    path,
                    shell: shell.clone(),
                    nodes: file.nodes().cloned().collect(),
                });
            }
        }
        files.sort_unstable_by_key(|file| file.path);
        files.truncate(MAX_INCLUDED_FILES);
        let own_nodes: Vec<_> = self.document.nodes().cloned().collect();
        Graph::assemble(frame, &own_nodes, files, Some(old))
    }
}

/// Puts the nodes of some segments of `file` in the place of those with `old_keys`, at a cost that
/// does not depend on the rest of the graph. Returns false, having changed nothing, if a key is
/// repeated or many are new.
fn replace_nodes(graph: &mut Graph, file: &GraphFile, old_keys: &[Id], segments: Span) -> bool {
    let nodes_from = |first: usize| file.segments[first..].iter().flat_map(|it| &it.nodes);
    let count = file.segments[segments.clone()].iter().map(|it| it.nodes.len()).sum();
    let new: Vec<&Arc<StoredNode>> =
        nodes_from(segments.start).take(count).map(|it| &it.node).collect();

    // The nodes at either end that have kept their keys keep their places too.
    let is_kept = |(key, node): &(&Id, &&Arc<StoredNode>)| **key == node.key();
    let head = old_keys.iter().zip(&new).take_while(is_kept).count();
    let backwards = old_keys[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = backwards.take_while(is_kept).count();
    let (removed, added) = (&old_keys[head..old_keys.len() - tail], &new[head..count - tail]);
    let follower = nodes_from(segments.start).nth(count - tail).map(|it| it.node.key());

    let is_repeated = |key: &Id| graph.frame().is_repeated(*key);
    if added.len() > MOST_INSERTIONS || old_keys.iter().chain(&follower).any(is_repeated) {
        return false;
    }
    let mut seen = FxHashSet::default();
    for key in added.iter().map(|node| node.key()) {
        if !seen.insert(key) || (graph.node(key).is_some() && !removed.contains(&key)) {
            return false;
        }
    }

    for key in removed {
        graph.remove_node(*key);
    }
    for node in new[..head].iter().chain(&new[count - tail..]) {
        graph.put_node(Arc::clone(node));
    }
    for node in added {
        graph.insert_node(Arc::clone(node), file.id.included(), 0, follower);
    }
    true
}
