//! From one document to many files, and back.

use std::sync::Arc;

use axiom_schema::{Id, NODES_EXTENSION};
use serde_json::json;

use super::assemble::NodesFile;
use super::files::{FileLimitError, restyled};
use super::frame::Frame;
use super::node::StoredNode;
use super::shell::Shell;
use super::{Graph, order};
use crate::include::{self, Includes, MAX_INCLUDED_FILES};

impl Graph {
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
    ) -> Result<Self, FileLimitError> {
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
            return Err(FileLimitError);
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
