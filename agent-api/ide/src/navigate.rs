//! Definitions, references and renames.

use axiom_analysis::index::List;
use axiom_analysis::references::Name;
use axiom_edit::transaction::{check_free, check_renamable, check_unreserved, query_totalling};
use axiom_schema::graph::NodeKind;
use axiom_schema::reserved::{WORKFLOW_EVENT, WORKFLOW_PRINCIPAL};
use axiom_schema::{FieldId, FileId, FileSpan, Id, Role, reserved, with_stack};
use axiom_syntax::tree::escaped;

use crate::excerpt::{Excerpt, WrittenId, callee};
use crate::policies::parameters_owner;
use crate::{Application, Edit, FileEdit, Sort, Span, Symbol};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Link {
    /// The id that was asked about, in the file that was asked about.
    pub origin: Span,
    pub target: Symbol,
}

/// An id in a file, without its quotes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occurrence {
    pub place: FileSpan,
    pub is_declaration: bool,
}

/// Which files a search covers.
#[derive(Clone, Copy)]
enum Search {
    Everywhere,
    In(FileId),
}

impl Search {
    fn covers(self, file: FileId) -> bool {
        match self {
            Self::Everywhere => true,
            Self::In(only) => only == file,
        }
    }
}

impl Application {
    pub fn definition(&self, file: FileId, offset: usize) -> Option<Link> {
        with_stack(|| {
            let (excerpt, written) = self.id_at(file, offset)?;
            Some(Link { target: self.resolve(&excerpt, &written)?, origin: written.span })
        })
    }

    pub(crate) fn resolve(&self, excerpt: &Excerpt, written: &WrittenId) -> Option<Symbol> {
        let (index, id) = (self.index(), written.id);
        let first_on = |list| self.symbol_in(index.list(list).next()?, id);
        let same_id = excerpt.ids(|mention| mention.id == id);
        if let Some(binder) = excerpt.binder(&same_id, written) {
            return excerpt.inner_symbol(binder);
        }
        // A field or a parameter of the node that the id stands in.
        let own = same_id
            .iter()
            .find(|it| it.role == Role::Declaration)
            .filter(|_| excerpt.node().is_some_and(|it| it.key() != id));
        let is_in_workflow = excerpt.node().is_some_and(|it| it.as_workflow().is_some());
        let is_given = |name| is_in_workflow && id.as_str() == name;
        match written.role {
            Role::Declaration if own.is_some() => excerpt.inner_symbol(written),
            Role::Field | Role::RecordKey => {
                first_on(List::EntitiesDeclaring(FieldId(id))).or_else(|| self.total_symbol(id))
            }
            Role::Parameter => {
                let owner = if excerpt.file.is_policies() { parameters_owner } else { callee };
                self.symbol_in(owner(&excerpt.tree, &excerpt.trail(written.span.start))?, id)
            }
            Role::Value if id.as_str() == reserved::PRINCIPAL || is_given(WORKFLOW_PRINCIPAL) => {
                self.node_symbol(self.graph().header().principal_entity_id?)
            }
            Role::Value if is_given(WORKFLOW_EVENT) => {
                let step = excerpt.trail(written.span.start).get(2)?.value;
                self.node_symbol(Id::existing(&excerpt.tree.string_at(step, "event")?)?)
            }
            Role::Step => None,
            Role::Value => (own.and_then(|own| excerpt.inner_symbol(own)))
                .or_else(|| self.node_symbol(id))
                .or_else(|| first_on(List::RoutesDeclaring(id)))
                .or_else(|| first_on(List::ActionsDeclaring(id))),
            _ => self.node_symbol(id),
        }
    }

    /// The `as` of the first aggregate with this name.
    fn total_symbol(&self, id: Id) -> Option<Symbol> {
        let excerpt = self.excerpt_of(query_totalling(self.index(), id)?)?;
        let names = excerpt.ids(|it| it.id == id && it.role == Role::RecordKey && !it.is_key);
        Some(Symbol { sort: Sort::Field, ..excerpt.inner_symbol(names.first()?)? })
    }

    /// Every place where the id under the cursor is written, by file and then by offset. A scope
    /// has only those within its reach.
    pub fn occurrences(&self, file: FileId, offset: usize) -> Vec<Occurrence> {
        self.search(file, offset, Search::Everywhere)
    }

    /// The [`Self::occurrences`] that lie in `file`. No other file's text is looked at.
    pub fn occurrences_in_file(&self, file: FileId, offset: usize) -> Vec<Occurrence> {
        self.search(file, offset, Search::In(file))
    }

    fn search(&self, file: FileId, offset: usize, search: Search) -> Vec<Occurrence> {
        let found = with_stack(|| {
            let Some((excerpt, written)) = self.id_at(file, offset) else { return Vec::new() };
            scope(&excerpt, &written).unwrap_or_else(|| self.places_of(written.id, search))
        });
        let occurrence = |it: WrittenId| Occurrence {
            place: it.file.at(it.span),
            is_declaration: it.role.is_declaration(),
        };
        found.into_iter().map(occurrence).collect()
    }

    /// In the order of the files, and within each by offset.
    fn places_of(&self, id: Id, search: Search) -> Vec<WrittenId> {
        let (index, graph) = (self.index(), self.graph());
        let name = Name::new(index, id);
        let mut found = Vec::new();
        // A step is known only in its own workflow, and may share its id with an input.
        let mut add = |excerpt: Excerpt| {
            let all = excerpt.ids(|it| name.is_meant(it) && it.role != Role::Step);
            found.extend(all.into_iter().filter(|it| excerpt.step_position(it).is_none()));
        };

        // The text is searched because the graph drops derived edges, which Axiom 0.9 does read.
        let document = self.graph_file(self.document()).filter(|it| search.covers(it.id));
        if document.is_some_and(|it| it.outer_text().contains(&escaped(id.as_str()))) {
            add(self.outer_excerpt(self.document()));
        }
        for node in name.holders(index) {
            if search.covers(graph.file_of(node.key()))
                && let Some(excerpt) = self.excerpt_of(node.key())
            {
                add(excerpt);
            }
        }
        let may_be_in_policies = index.is_in_policies(id) || graph.unreadable_policies().is_some();
        if may_be_in_policies && search.covers(self.policies()) {
            add(self.outer_excerpt(self.policies()));
        }
        for in_one_file in found.chunk_by_mut(|one, next| one.file == next.file) {
            in_one_file.sort_by_key(|written| written.span.start);
        }
        found
    }

    /// The id under the cursor, or why it cannot be renamed.
    pub fn prepare_rename(&self, file: FileId, offset: usize) -> Result<Span, String> {
        with_stack(|| self.renamable(file, offset).map(|(_, written)| written.span))
    }

    fn renamable(&self, file: FileId, offset: usize) -> Result<(Excerpt<'_>, WrittenId), String> {
        let (excerpt, written) = self.id_at(file, offset).ok_or("there is no id here to rename")?;
        if self.is_stand_in() {
            return Err("this file belongs to no graph, so other mentions cannot be found".into());
        }
        let broken = self.graph_files().find(|it| !it.is_readable).map(|it| it.id);
        let broken = broken.or(self.graph().unreadable_policies().map(|_| self.policies()));
        if let Some(broken) = broken {
            let place = if broken == file { String::new() } else { format!(" in {broken}") };
            return Err(format!("mend the syntax error{place} first: it may hide a mention"));
        }
        check_renamable(Name::new(self.index(), written.id), self.index())
            .map_err(|error| error.to_string())?;
        Ok((excerpt, written))
    }

    /// The edits that `renameId` would make, in the order of [`Self::occurrences`]. Unlike that
    /// operation, this renames a scope only within its reach.
    pub fn rename(&self, file: FileId, offset: usize, to: &str) -> Result<Vec<FileEdit>, String> {
        with_stack(|| {
            let (excerpt, written) = self.renamable(file, offset)?;
            if written.id.as_str() == to {
                return Ok(Vec::new());
            }
            let local = scope(&excerpt, &written);
            let new_name = Name::new(self.index(), Id::new(to));
            let checked = if local.is_some() && !self.is_visible_in(&excerpt, new_name.id) {
                check_unreserved(to)
            } else {
                check_free(new_name, self.index())
            };
            checked.map_err(|error| error.to_string())?;
            let all = local.unwrap_or_else(|| self.places_of(written.id, Search::Everywhere));
            let edit = |it: WrittenId| Edit { span: it.span, text: escaped(to) }.in_file(it.file);
            Ok(all.into_iter().map(edit).collect())
        })
    }

    /// Whether `id` means anything in this excerpt. The scopes and parameters of other nodes do
    /// not, apart from those of routes.
    fn is_visible_in(&self, excerpt: &Excerpt, id: Id) -> bool {
        let mut declarers = self.index().nodes_on(List::Declaring(id));
        self.index().node(id).is_some()
            || declarers.any(|it| matches!(it.kind(), NodeKind::Entity | NodeKind::Route))
            || !excerpt.ids(|mention| mention.id == id).is_empty()
    }
}

/// If `written` names a scope or a step, its declaration and every mention that means it.
fn scope(excerpt: &Excerpt, written: &WrittenId) -> Option<Vec<WrittenId>> {
    let same_id = excerpt.ids(|mention| mention.id == written.id);
    let binder = excerpt.binder(&same_id, written)?;
    let is_bound =
        |it: &&WrittenId| excerpt.binder(&same_id, it).is_some_and(|own| own.span == binder.span);
    Some(same_id.iter().filter(is_bound).cloned().collect())
}
