//! Who has read one fact.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::verdict::Subject;

/// Nearly every fact has fewer readers than this, and a list is smaller than a set.
const MAX_LISTED: usize = 32;

/// A set of subjects. Adding or removing one costs the same however many there are.
pub(super) enum Audience {
    Few(SmallVec<[Subject; 2]>),
    Many(FxHashSet<Subject>),
}

impl Default for Audience {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

impl Audience {
    pub(super) fn add(&mut self, reader: Subject) {
        match self {
            Self::Few(list) if list.len() < MAX_LISTED => list.push(reader),
            Self::Few(list) => *self = Self::Many(list.iter().copied().chain([reader]).collect()),
            Self::Many(set) => _ = set.insert(reader),
        }
    }

    pub(super) fn remove(&mut self, reader: Subject) {
        match self {
            Self::Few(list) => list.retain(|other| *other != reader),
            Self::Many(set) => _ = set.remove(&reader),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Few(list) => list.is_empty(),
            Self::Many(set) => set.is_empty(),
        }
    }

    pub(super) fn add_to(&self, subjects: &mut FxHashSet<Subject>) {
        match self {
            Self::Few(list) => subjects.extend(list),
            Self::Many(set) => subjects.extend(set),
        }
    }
}
