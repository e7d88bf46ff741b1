//! An application as the files that hold it.

use std::fmt::{self, Display};
use std::sync::Arc;

use axiom_schema::{FileId, Id};
use indexmap::IndexSet;

use super::Graph;
use super::assemble::NodesFile;
use super::layout::Style;
use super::node::StoredNode;
use super::shell::Shell;
use crate::include::MAX_INCLUDED_FILES;

#[derive(Debug, thiserror::Error)]
#[error("an application may include at most {MAX_INCLUDED_FILES} files")]
pub struct FileLimitError;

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

    /// The files whose text may differ from that in `old`, and those that were added or removed.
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
    pub fn add_file(&mut self, path: Id, shell: Arc<Shell>) -> Result<(), FileLimitError> {
        if self.frame.included.len() == MAX_INCLUDED_FILES {
            return Err(FileLimitError);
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
