//! Any parts of a node, in a form that tells whether two versions differ by more than renames.

use axiom_schema::shape::{Encoder, Shape};
use axiom_schema::{Id, Role};
use axiom_syntax::graph::respelled;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Wording {
    /// The JSON of the parts, with every id left blank.
    pub skeleton: String,
    /// What stood in the blanks.
    names: Vec<Name>,
    /// The place in `names` of each binder so far.
    binders: FxHashMap<Id, usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Name {
    /// A local name goes by the place of its binder.
    Bound(usize),
    Free(Id),
}

impl Wording {
    pub(super) fn of(part: &impl Shape) -> Self {
        let mut wording = Self::default();
        wording.add(part);
        wording
    }

    pub(super) fn add(&mut self, part: &impl Shape) {
        let json = Encoder::default().encode(part).to_string();
        let blank = respelled(&json, |_| true, Id::new(""), |visit| part.for_each_mention(visit));
        self.skeleton += &blank.unwrap_or(json);
        part.for_each_mention(|mention| self.add_name(mention.id, mention.role));
    }

    pub(super) fn add_name(&mut self, id: Id, role: Role) {
        if role == Role::Binder {
            self.binders.insert(id, self.names.len());
        }
        let may_be_local = matches!(role, Role::Binder | Role::Value | Role::Step);
        let binder = self.binders.get(&id).filter(|_| may_be_local);
        self.names.push(binder.map_or(Name::Free(id), |place| Name::Bound(*place)));
    }

    /// The ids that it does not bind itself.
    pub(super) fn free_names(&self) -> impl Iterator<Item = Id> {
        self.names.iter().filter_map(|it| if let Name::Free(id) = it { Some(*id) } else { None })
    }

    /// `is_kept` says whether an id of `self` and one of `new` stand for the same thing.
    pub(super) fn is_like(&self, new: &Self, is_kept: impl Fn(Id, Id) -> bool) -> bool {
        self.skeleton == new.skeleton
            && self.names.len() == new.names.len()
            && self.names.iter().zip(&new.names).all(|pair| match pair {
                (Name::Free(old), Name::Free(new)) => is_kept(*old, *new),
                (old, new) => old == new,
            })
    }
}
