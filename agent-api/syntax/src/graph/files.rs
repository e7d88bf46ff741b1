//! An application as the files that hold it.

use std::fmt::{self, Display};
use std::sync::Arc;

use axiom_schema::{FileId, Id, NODES_EXTENSION};
use indexmap::IndexSet;
use serde_json::json;

use super::assemble::NodesFile;
use super::frame::Frame;
use super::layout::Style;
use super::node::StoredNode;
use super::shell::Shell;
use super::{Graph, order};
use crate::include::{self, Includes, MAX_INCLUDED_FILES};

#[derive(Debug, thiserror::Error)]
#[error("an application may include at most {MAX_INCLUDED_FILES} files")]
pub struct TooManyFiles;

impl Graph {
    /// This graph with the names that findings give to its document and to its policies.
    pub fn named(&self, document: &str, policies: &str) -> Self {
        let names = (FileId::Document(Id::new(document)), FileId::Policies(Id::new(policies)));
        let mut graph = self.clone();
        if names != (self.frame.document_file, self.frame.policies_file) {
            let frame = graph.frame_mut();
            (frame.document_file, frame.policies_file) = names;
            for repeat in &mut frame.repeats {
                for file in [&mut repeat.file, &mut repeat.first_file] {
                    *file = if file.is_document() { names.0 } else { *file };
                }
            }
        }
        graph
    }

    /// The document, the included files in order, and the policies if there are any.
    pub fn files(&self) -> Vec<FileId> {
        let mut files = vec![self.frame.document_file];
        files.extend(self.frame.included.iter().map(|file| FileId::Nodes(file.path)));
        files.extend(self.policies.as_ref().map(|_| self.frame.policies_file));
        files
    }

    /// The file that holds a node. For an id that is no node's it is the document.
    pub fn file_of(&self, id: Id) -> FileId {
        self.frame.file(self.placed(id).and_then(|placed| placed.file))
    }

    /// The text of one file, or `None` if the application has no such file.
    pub fn text_of(&self, file: FileId) -> Option<impl Display + Send + '_> {
        let exists = match file {
            FileId::Document(_) => true,
            FileId::Nodes(path) => self.frame.included_file(path).is_some(),
            FileId::Policies(_) => self.policies.is_some(),
        };
        exists.then_some(fmt::from_fn(move |out| match file {
            FileId::Policies(_) => out.write_str(self.policies_text().unwrap_or_default()),
            _ => self.write_file(file.included(), out),
        }))
    }

    pub(super) fn write_file(&self, included: Option<Id>, out: &mut fmt::Formatter) -> fmt::Result {
        let nodes = self.nodes_at(self.rank(included)).map(|(_, node)| node.member());
        self.shell(included).write(out, nodes, |out| self.frame.write_edges(out))
    }

    /// The files whose text may differ from that in `old`, those that only one of the two has too.
    /// Between relatives, this costs what differs.
    pub fn files_changed_since(&self, old: &Self) -> Vec<FileId> {
        let mut changed = IndexSet::new();
        if !self.frame.shares_document_with(&old.frame) {
            changed.insert(None);
        }
        for change in old.changes_to(self) {
            changed.extend(change.before.iter().chain(&change.after).map(|placed| placed.file));
        }
        // Only the first node with an id is among those changes, so a file with a repeat is
        // compared.
        let repeats = self.frame.repeats.iter().chain(&old.frame.repeats);
        for path in repeats.map(|it| it.file.included()).collect::<IndexSet<_>>() {
            let [before, after] = [old, self].map(|graph| graph.nodes_in(path));
            if !before.iter().map(Arc::as_ptr).eq(after.iter().map(Arc::as_ptr)) {
                changed.insert(path);
            }
        }
        if !Arc::ptr_eq(&self.frame.included, &old.frame.included) {
            let [before, after] = [old, self].map(|graph| {
                let files = graph.frame.included.iter();
                files.map(|file| (file.path, Arc::as_ptr(&file.shell))).collect::<IndexSet<_>>()
            });
            changed.extend(before.symmetric_difference(&after).map(|(path, _)| Some(*path)));
        }
        let mut files: Vec<_> = changed.into_iter().map(|path| self.frame.file(path)).collect();
        if self.policies_text() != old.policies_text() {
            files.push(self.frame.policies_file);
        }
        files
    }

    /// Adds an included file without nodes. `include` must match its path.
    pub fn add_file(&mut self, path: Id, shell: Arc<Shell>) -> Result<(), TooManyFiles> {
        if self.frame.included.len() == MAX_INCLUDED_FILES {
            return Err(TooManyFiles);
        }
        let mut files = self.nodes_files();
        files.push(NodesFile { path, shell, nodes: Arc::default() });
        *self = self.with_nodes_files(files);
        Ok(())
    }

    /// Takes away an included file, which must have no nodes.
    pub fn remove_file(&mut self, path: Id) {
        let frame = self.frame_mut();
        frame.included = frame.included.iter().filter(|file| file.path != path).cloned().collect();
    }

    /// The one document that holds every node and includes nothing.
    pub fn joined(&self) -> Self {
        let mut frame = Frame::clone(&self.frame);
        frame.put_property(Id::new("include"), None, 0).expect("the rest was decoded before");
        frame.skipped.clear();
        let in_place = |(order, node): (&_, &Arc<StoredNode>)| {
            let from = self.style_of(self.frame.path_at(order::rank_of(*order)));
            restyled(node, from, self.style())
        };
        let nodes: Vec<_> = self.in_order.iter().map(in_place).collect();
        Self::assemble(frame, &nodes, Vec::new(), Some(self))
    }

    /// The same nodes in the same order, with at most `max_nodes` in any file. The document's nodes
    /// go to a new folder whose name starts with `stem`; the first nodes of an included file stay
    /// there. No file or folder gets a path that `is_taken`.
    pub fn split(
        &self,
        max_nodes: usize,
        stem: &str,
        is_taken: impl Fn(&str) -> bool,
    ) -> Result<Self, TooManyFiles> {
        let is_taken = |path: &str| {
            is_taken(path)
                || self.frame.included.iter().any(|it| it.path.as_str().starts_with(path))
        };
        let free = |name: &dyn Fn(&str) -> String| {
            let suffixes = (1..).map(|n| if n == 1 { String::new() } else { format!("-{n}") });
            let mut names = suffixes.map(|suffix| name(&suffix));
            names.find(|path| !is_taken(path)).expect("there are names without end")
        };
        let (mut own_nodes, mut files) = (self.nodes_in(None), Vec::new());
        let mut with_folder = self.header().include.clone();
        if own_nodes.len() > max_nodes {
            let folder = free(&|suffix| format!("{stem}.nodes{suffix}"));
            let shell = Arc::new(Shell::for_nodes(self.style()));
            for (number, run) in numbered_runs(&own_nodes, max_nodes) {
                let path = format!("{folder}/{number}-{}{NODES_EXTENSION}", label(&run[0]));
                files.push(NodesFile {
                    path: Id::new(&path),
                    shell: shell.clone(),
                    nodes: run.into(),
                });
            }
            with_folder.insert(0, format!("{}/*{NODES_EXTENSION}", include::glob_for(&folder)));
            own_nodes.clear();
        }
        for file in self.nodes_files() {
            let name = file.path.as_str().trim_end_matches(NODES_EXTENSION);
            let kept = file.nodes.len().min(max_nodes);
            files.push(NodesFile { nodes: file.nodes[..kept].into(), ..file.clone() });
            for (number, run) in numbered_runs(&file.nodes, max_nodes).skip(1) {
                // `_` sorts after the dot of the first file's extension.
                let path = free(&|suffix| format!("{name}_{number}{suffix}{NODES_EXTENSION}"));
                let shell = Arc::new(Shell::for_nodes(&file.shell.style));
                files.push(NodesFile { path: Id::new(&path), shell, nodes: run.into() });
            }
        }
        if files.len() > MAX_INCLUDED_FILES {
            return Err(TooManyFiles);
        }

        let mut frame = Frame::clone(&self.frame);
        let mut globs = [self.header().include.clone(), with_folder].into_iter();
        let globs = globs.find(|globs| includes_in_order(globs, &files)).unwrap_or_else(|| {
            files.iter().map(|file| include::glob_for(file.path.as_str())).collect()
        });
        if globs != self.header().include {
            let key = Id::new("include");
            let member = self.style().member(key, &json!(globs), 1);
            let is_next = |it: &super::Member| it.key == key || it.key.as_str() == "nodes";
            let position = frame.members().iter().position(is_next).unwrap_or_default();
            frame.put_property(key, Some(member), position).expect("a list of globs is shallow");
        }
        Ok(Self::assemble(frame, &own_nodes, files, Some(self)))
    }
}

/// `node`, which was written in one style, for a file with another.
pub fn restyled(node: &Arc<StoredNode>, from: &Style, to: &Style) -> Arc<StoredNode> {
    // Printing a node with a repeated key would drop one of the values.
    if from == to || node.has_repeated_key() {
        return node.clone();
    }
    let member = to.member(node.key(), &node.member().to_exact_value(), 2);
    StoredNode::new(member).map_or_else(|_| node.clone(), Arc::new)
}

/// Runs of at most `max_nodes`, each with a number that sorts as text.
fn numbered_runs(
    nodes: &[Arc<StoredNode>],
    max_nodes: usize,
) -> impl Iterator<Item = (String, &[Arc<StoredNode>])> {
    let digits = nodes.len().div_ceil(max_nodes).to_string().len().max(2);
    let runs = nodes.chunks(max_nodes).enumerate();
    runs.map(move |(index, run)| (format!("{:0digits$}", index + 1), run))
}

/// The node's id, as far as it is safe in a file's name on any system.
fn label(node: &StoredNode) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    node.key().as_str().chars().take(40).map(safe).collect()
}

/// Whether the globs match each of the files once, and in this order.
fn includes_in_order(globs: &[String], files: &[NodesFile]) -> bool {
    let includes = Includes::new(globs);
    let paths = || files.iter().map(|file| file.path.as_str());
    paths().all(|path| includes.matching(path).len() == 1)
        && paths().is_sorted_by_key(|path| includes.sort_key(path))
}
