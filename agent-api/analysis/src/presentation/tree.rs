//! The UI tree as presentation sees it: parents, descendants, forms, and what each node is for.

use axiom_schema::Id;
use axiom_schema::graph::presentation::{Token, UxRole};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::db::Reader;
use crate::index::List;
use crate::signature::{Outline, Signature};

/// A region is a node that is judged by all that it contains. One with this many others nested in
/// it is not judged, so that a chain of them does not cost its square.
pub(crate) const NESTED_REGIONS: usize = 16;

/// Which children a walk follows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Children {
    All,
    /// Not a repeat's empty template, nor a conditional's second branch.
    Primary,
}

pub(crate) struct Tree<'a> {
    pub read: &'a Reader<'a>,
    /// For each node that was asked about, the submit action of the nearest form at or above it.
    submit_actions: FxHashMap<Id, Option<Id>>,
}

impl<'a> Tree<'a> {
    pub(crate) fn new(read: &'a Reader<'a>) -> Self {
        Self { read, submit_actions: FxHashMap::default() }
    }

    pub(crate) fn outline(&self, id: Id) -> Option<Outline> {
        outline(self.read, id)
    }

    /// The first node in document order that has this one as a child.
    pub(crate) fn parent(&self, id: Id) -> Option<Id> {
        self.read.first(List::Parents(id))
    }

    /// Depth first, each UI node once, without `id` itself, and with the number of regions between
    /// the two. It reads no further than it is asked to.
    fn walk(
        &self,
        id: Id,
        which: Children,
    ) -> impl Iterator<Item = (Id, Outline, usize)> + use<'a> {
        let read = self.read;
        let (mut seen, mut pending, mut branch) =
            (FxHashSet::from_iter([id]), Vec::new(), Some((id, 0)));
        std::iter::from_fn(move || {
            if let Some((id, regions)) = branch.take()
                && let Some((primary, alternative)) = read.children(id)
            {
                let children =
                    primary.iter().chain(alternative.iter().filter(|_| which == Children::All));
                pending.extend(children.rev().map(|child| (*child, regions)));
            }
            loop {
                let (id, regions) = pending.pop()?;
                if let Some(outline) = seen.insert(id).then(|| outline(read, id)).flatten() {
                    branch =
                        outline.is_branch.then_some((id, regions + usize::from(outline.is_region)));
                    return Some((id, outline, regions));
                }
            }
        })
    }

    pub(crate) fn descendants(
        &self,
        id: Id,
        which: Children,
    ) -> impl Iterator<Item = (Id, Outline)> + use<'a> {
        self.walk(id, which).map(|(id, outline, _)| (id, outline))
    }

    /// The descendants, for a question that is asked of every region. One that lies too deep is
    /// `None`: stop there.
    pub(crate) fn contents(
        &self,
        id: Id,
        which: Children,
    ) -> impl Iterator<Item = Option<(Id, Outline)>> + use<'a> {
        self.walk(id, which)
            .map(|(id, outline, regions)| (regions < NESTED_REGIONS).then_some((id, outline)))
    }

    /// `None` if the region is too deep to tell.
    pub(crate) fn contains(&self, region: Id, wanted: Id) -> Option<bool> {
        let mut ids = self.contents(region, Children::All).map(|found| Some(found?.0 == wanted));
        ids.find(|is_wanted| *is_wanted != Some(false)).unwrap_or(Some(false))
    }

    /// Nothing unless `id` is a UI node.
    pub(crate) fn with_descendants(&self, id: Id) -> impl Iterator<Item = (Id, Outline)> + use<'a> {
        self.outline(id)
            .map(|outline| (id, outline))
            .into_iter()
            .chain(self.descendants(id, Children::All))
    }

    /// Nothing for any node but a form.
    pub(crate) fn submit_action(&self, form: &Outline) -> Option<Id> {
        let (action_id, button_id) = form.submission?;
        action_id.or_else(|| self.outline(button_id?)?.action_id)
    }

    /// Whether this is a button that runs the submit action of its form.
    pub(crate) fn submits(&mut self, id: Id, button: &Outline) -> bool {
        if button.action_id.is_none() {
            return false;
        }
        let (mut chain, mut next) = (Vec::new(), self.parent(id));
        let action_id = loop {
            let Some(id) = next else { break None };
            // Meeting the placeholder that this very climb left means a cycle without a form.
            if let Some(known) = self.submit_actions.get(&id) {
                break *known;
            }
            self.submit_actions.insert(id, None);
            chain.push(id);
            if let Some(form) = self.outline(id).filter(|outline| outline.submission.is_some()) {
                break self.submit_action(&form);
            }
            next = self.parent(id);
        };
        self.submit_actions.extend(chain.into_iter().map(|id| (id, action_id)));
        action_id == button.action_id
    }

    pub(crate) fn is_destructive(&self, button: &Outline) -> bool {
        button.is_marked_destructive
            || button
                .action_id
                .and_then(|id| self.read.action(id))
                .is_some_and(|action| action.is_destructive)
    }

    /// The resolved `uxRole`.
    pub(crate) fn ux_role(&mut self, id: Id, outline: &Outline) -> Option<Token<UxRole>> {
        match &outline.ux_role {
            Some(role) => Some(role.clone()),
            None if self.is_destructive(outline) => Some(UxRole::DestructiveAction.into()),
            None => self.submits(id, outline).then(|| UxRole::PrimaryAction.into()),
        }
    }

    pub(crate) fn serves_as(&mut self, id: Id, outline: &Outline, role: UxRole) -> bool {
        self.ux_role(id, outline) == Some(role.into())
    }

    /// The distinct actions of `first`, then of those of `nodes` that are buttons with this
    /// purpose.
    pub(crate) fn actions(
        &mut self,
        first: Option<Id>,
        nodes: impl IntoIterator<Item = (Id, Outline)>,
        role: UxRole,
    ) -> indexmap::IndexSet<Id> {
        let buttons = nodes.into_iter();
        let found = buttons
            .filter_map(|(id, node)| node.action_id.filter(|_| self.serves_as(id, &node, role)));
        first.into_iter().chain(found).collect()
    }
}

fn outline(read: &Reader, id: Id) -> Option<Outline> {
    if let Signature::Ui(outline) = read.signature(id)? { Some(outline) } else { None }
}
