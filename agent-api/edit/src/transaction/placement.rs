//! Where a node stands: `moveNode`, and the file that a new node goes to.
//!
//! A move is logged as a removal and an insertion, which is all that undoing it needs.

use std::sync::Arc;

use axiom_analysis::index::List;
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{Kind, NodeKind};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{StoredNode, restyled};
use axiom_syntax::include::{self, Includes};
use indexmap::IndexMap;
use serde_json::json;

use super::edit::{Edited, Editor};
use super::record::Place;

/// The path of an included file. `None` is the document.
type File = Option<Id>;

impl Editor<'_> {
    /// `node` is written in the document's style.
    pub(super) fn place_new_node(
        &mut self,
        node: Arc<StoredNode>,
        file: Option<&str>,
    ) -> Edited<()> {
        let file = match file {
            Some(written) => self.file_at(written)?,
            None if self.draft.graph().frame().included.is_empty() => None,
            None => {
                let beside = self.file_beside_mentions(&node);
                self.file_after_rivals(&node, beside)
            }
        };
        let graph = self.draft.graph();
        let node = restyled(&node, graph.style(), graph.style_of(file));
        self.draft.add_node(node, Place::end_of(file));
        Ok(())
    }

    pub(super) fn move_node(
        &mut self,
        id: Id,
        before: Option<Id>,
        file: Option<&str>,
    ) -> Edited<()> {
        let node = self.target(id, Wanted::Node)?;
        if let Some(next) = before {
            self.target(next, Wanted::Node)?;
        }
        let asked = file.map(|written| self.file_at(written)).transpose()?;
        let graph = self.draft.graph();
        let file = match (before, asked) {
            (Some(next), Some(asked)) if graph.file_of(next).included() != asked => {
                let (actual, asked) = (graph.file_of(next), graph.frame().file(asked));
                return Err(format!("`{next}` is in {actual}, not in {asked}").into());
            }
            (Some(next), _) => graph.file_of(next).included(),
            (None, Some(asked)) => asked,
            (None, None) => graph.last_node().and_then(|last| graph.file_of(last).included()),
        };
        let is_there = graph.file_of(id).included() == file && before == graph.node_after(id);
        if before != Some(id) && !is_there {
            self.draft.move_node(node, file, before);
        }
        Ok(())
    }

    /// The file that has most of what the node mentions; of several, the one mentioned first. For a
    /// node that mentions nothing, it is that of the first node that mentions it.
    fn file_beside_mentions(&mut self, node: &StoredNode) -> File {
        let index = self.index();
        let mut counts = IndexMap::<File, usize>::new();
        node.for_each_mention(|mention| {
            let declaring = || index.list(List::EntitiesDeclaring(FieldId(mention.id))).next();
            let holder = index.node(mention.id).map(|node| node.key()).or_else(declaring);
            if let Some(holder) = holder.filter(|_| !mention.role.is_declaration()) {
                *counts.entry(index.graph().file_of(holder).included()).or_default() += 1;
            }
        });
        // Of equal counts, `max_by_key` gives the last.
        match counts.into_iter().rev().max_by_key(|(_, count)| *count) {
            Some((file, _)) => file,
            None => {
                index.graph().file_of(index.list(List::Mentioning(node.key())).next()?).included()
            }
        }
    }

    /// In one file, a new trigger fires after the others and a new route is tried after the others.
    /// So that it does in many files too, it goes no earlier than the last node that it competes
    /// with.
    fn file_after_rivals(&mut self, node: &StoredNode, wanted: File) -> File {
        let rivals = match node.facts().listens_to {
            Some(event) => List::TriggersOn(event),
            None if matches!(node.kind(), NodeKind::Trigger | NodeKind::Route) => {
                List::Kind(node.kind())
            }
            None => return wanted,
        };
        let index = self.index();
        let Some(last) = index.list(rivals).next_back() else { return wanted };
        let graph = index.graph();
        let position =
            |file: &File| graph.frame().included.iter().position(|it| Some(it.path) == *file);
        std::cmp::max_by_key(graph.file_of(last).included(), wanted, position)
    }

    /// The file that a `file` parameter names. A new one is added, and included if no glob does.
    fn file_at(&mut self, written: &str) -> Edited<File> {
        let frame = self.draft.graph().frame().clone();
        if written.trim_start_matches("./") == frame.document_file.path() {
            return Ok(None);
        }
        let refuse = |cause: &str| format!("the file `{written}` {cause}");
        let path = Id::new(&include::plain_path(written).map_err(|cause| refuse(&cause))?);
        if frame.included_file(path).is_some() {
            return Ok(Some(path));
        }
        if let Some(skipped) = frame.skipped.iter().find(|file| file.path == path) {
            return Err(refuse(&skipped.cause).into());
        }
        let differs_in_case = |other: Id| other.as_str().eq_ignore_ascii_case(path.as_str());
        if let Some(twin) = frame.included.iter().find(|file| differs_in_case(file.path)) {
            let cause = format!("would be the same as {} on macOS and Windows", twin.path);
            return Err(refuse(&cause).into());
        }
        if !frame.includes.matches(path.as_str()) {
            if frame.header_errors.iter().any(|error| error.pointer.starts_with("/include")) {
                return Err("`include` is not a list of globs; mend that first".to_owned().into());
            }
            let mut globs = frame.header.include.clone();
            globs.push(include::glob_for(path.as_str()));
            if !Includes::new(&globs).matches(path.as_str()) {
                return Err(refuse("has a path that no glob can match").into());
            }
            self.set_property("include", Some(json!(globs)))?;
        }
        self.draft.add_file(path).map_err(|error| error.to_string())?;
        Ok(Some(path))
    }
}
