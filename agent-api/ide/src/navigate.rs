//! Definitions, references and renames.

use axiom_analysis::index::List;
use axiom_analysis::references::Name;
use axiom_edit::transaction::check_unreserved;
use axiom_schema::graph::NodeKind;
use axiom_schema::{FieldId, Id, Role, reserved, with_stack};
use axiom_syntax::tree::escaped;

use crate::site::{Site, Written, callee};
use crate::{Buffer, Edit, Span, Symbol};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Link {
    /// The id that was asked about.
    pub origin: Span,
    pub target: Symbol,
}

/// An id in the text, without its quotes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occurrence {
    pub span: Span,
    pub is_declaration: bool,
}

impl Buffer {
    pub fn definition(&self, offset: usize) -> Option<Link> {
        with_stack(|| {
            let (site, written) = self.written_at(offset)?;
            Some(Link { target: self.resolve(&site, &written)?, origin: written.span })
        })
    }

    pub(crate) fn resolve(&self, site: &Site, written: &Written) -> Option<Symbol> {
        let (index, id) = (self.index(), written.id);
        let declarer = |list| self.symbol_in(index.list(list).next()?, id);
        let same_id = site.written(|mention| mention.id == id);
        if let Some(binder) = site.binder(&same_id, written) {
            return site.inner_symbol(binder);
        }
        let own = same_id
            .iter()
            .find(|it| it.role == Role::Declaration)
            .filter(|_| site.node().is_some_and(|it| it.key() != id));
        match written.role {
            Role::Declaration if own.is_some() => site.inner_symbol(written),
            Role::Field | Role::RecordKey => declarer(List::EntitiesDeclaring(FieldId(id))),
            Role::Parameter => {
                self.symbol_in(callee(&site.tree, &site.trail(written.span.start))?, id)
            }
            Role::Value if id.as_str() == reserved::PRINCIPAL => {
                self.node_symbol(self.graph().header().principal_entity_id?)
            }
            Role::Value => (own.and_then(|own| site.inner_symbol(own)))
                .or_else(|| self.node_symbol(id))
                .or_else(|| declarer(List::RoutesDeclaring(id)))
                .or_else(|| declarer(List::ActionsDeclaring(id))),
            _ => self.node_symbol(id),
        }
    }

    /// Every place where the id under the cursor is written. A scope has only those within its
    /// reach.
    pub fn occurrences(&self, offset: usize) -> Vec<Occurrence> {
        let all = with_stack(|| {
            let (site, written) = self.written_at(offset)?;
            Some(scope(&site, &written).unwrap_or_else(|| self.everywhere(written.id)))
        });
        let occurrence =
            |it: Written| Occurrence { span: it.span, is_declaration: it.role.is_declaration() };
        all.into_iter().flatten().map(occurrence).collect()
    }

    /// The id under the cursor, unless it is a scope, which nothing outside its node can mention.
    pub(crate) fn shared_id_at(&self, offset: usize) -> Option<Id> {
        let (site, written) = self.written_at(offset)?;
        scope(&site, &written).is_none().then_some(written.id)
    }

    /// Derived edges count too: Axiom 0.9 reads those that a file holds.
    fn everywhere(&self, id: Id) -> Vec<Written> {
        let name = Name::new(self.index(), id);
        let sites =
            name.holders(self.index()).into_iter().filter_map(|node| self.site_of(node.key()));
        let shell = self.shell_text().contains(&escaped(id.as_str())).then(|| self.shell_site());
        let mut all: Vec<_> = sites
            .chain(shell)
            .flat_map(|site| site.written(|mention| name.is_meant(mention)))
            .collect();
        all.sort_by_key(|written| written.span.start);
        all
    }

    /// The id under the cursor, or why it cannot be renamed.
    pub fn prepare_rename(&self, offset: usize) -> Result<Span, String> {
        with_stack(|| self.renamable(offset).map(|(_, written)| written.span))
    }

    fn renamable(&self, offset: usize) -> Result<(Site<'_>, Written), String> {
        let (site, written) = self.written_at(offset).ok_or("there is no id here to rename")?;
        if !self.is_json() {
            return Err("mend the syntax error first: it may hide a mention".to_owned());
        }
        if self.graph().unreadable_policies().is_some() {
            return Err(
                "mend the syntax error in the policies first: it may hide a mention".to_owned()
            );
        }
        axiom_edit::transaction::check_renamable(Name::new(self.index(), written.id), self.index())
            .map_err(|error| error.to_string())?;
        Ok((site, written))
    }

    /// The edits that `renameId` would make in this text, but that a scope is renamed within its
    /// reach alone.
    pub fn rename(&self, offset: usize, to: &str) -> Result<Vec<Edit>, String> {
        with_stack(|| {
            let (site, written) = self.renamable(offset)?;
            if written.id.as_str() == to {
                return Ok(Vec::new());
            }
            let (index, local) = (self.index(), scope(&site, &written));
            let name = Name::new(index, Id::new(to));
            // Scopes and parameters of other nodes are out of a scope's sight, but for those of
            // routes.
            let is_unseen = local.is_some()
                && index.node(name.id).is_none()
                && index
                    .nodes_on(List::Declaring(name.id))
                    .all(|it| !matches!(it.kind(), NodeKind::Entity | NodeKind::Route))
                && site.written(|mention| mention.id == name.id).is_empty();
            if is_unseen {
                check_unreserved(to)
            } else {
                axiom_edit::transaction::check_free(name, index)
            }
            .map_err(|it| it.to_string())?;
            let all = local.unwrap_or_else(|| self.everywhere(written.id));
            Ok(all
                .into_iter()
                .map(|written| Edit { span: written.span, text: escaped(to) })
                .collect())
        })
    }
}

/// If `written` names a scope, its binder and every `ref` that it binds.
fn scope(site: &Site, written: &Written) -> Option<Vec<Written>> {
    let same_id = site.written(|mention| mention.id == written.id);
    let binder = site.binder(&same_id, written)?;
    Some(
        same_id
            .iter()
            .filter(|it| site.binder(&same_id, it).is_some_and(|own| own.span == binder.span))
            .cloned()
            .collect(),
    )
}
