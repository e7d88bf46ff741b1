//! The reverse index: who read what, so that a change names the subjects to ask about again.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::audience::Audience;
use crate::index::Fingerprint;
use crate::verdict::Subject;

/// A fingerprint in the upper half, so that entries sort by it, and a subject's position below.
pub(super) type Entry = u64;

pub(super) fn entry(read: Fingerprint, position: usize) -> Entry {
    Entry::from(read) << u32::BITS | position as Entry
}

/// Most subjects are checked once and never again, so their reads lie in one sorted list of eight
/// bytes each. Those that have been checked since are in maps, which can change.
pub(super) struct Readers {
    first_subjects: Vec<Subject>,
    first_reads: Vec<Entry>,
    later_reads: FxHashMap<Subject, Arc<[Fingerprint]>>,
    later_readers: FxHashMap<Fingerprint, Audience>,
}

impl Readers {
    /// `reads` are those of a check of all the `subjects`.
    pub(super) fn new(subjects: Vec<Subject>, mut reads: Vec<Entry>) -> Self {
        axiom_syntax::parallel::sort(&mut reads);
        Self {
            first_subjects: subjects,
            first_reads: reads,
            later_reads: FxHashMap::default(),
            later_readers: FxHashMap::default(),
        }
    }

    pub(super) fn add_readers_of(&self, read: Fingerprint, subjects: &mut FxHashSet<Subject>) {
        let start = self.first_reads.partition_point(|found| *found < entry(read, 0));
        for found in &self.first_reads[start..] {
            if found >> u32::BITS != Entry::from(read) {
                break;
            }
            let subject = self.first_subjects[*found as u32 as usize];
            if !self.later_reads.contains_key(&subject) {
                subjects.insert(subject);
            }
        }
        if let Some(audience) = self.later_readers.get(&read) {
            audience.add_to(subjects);
        }
    }

    /// `new` is sorted.
    pub(super) fn set_reads(&mut self, subject: Subject, new: &Arc<[Fingerprint]>) {
        // An id that is gone reads nothing, and an editor makes a new id with each keystroke.
        let old = if new.is_empty() {
            self.later_reads.remove(&subject)
        } else {
            self.later_reads.insert(subject, new.clone())
        };
        let old = old.as_deref().unwrap_or_default();
        for dropped in old.iter().filter(|read| new.binary_search(read).is_err()) {
            let Some(audience) = self.later_readers.get_mut(dropped) else { continue };
            audience.remove(subject);
            if audience.is_empty() {
                self.later_readers.remove(dropped);
            }
        }
        for added in new.iter().filter(|read| old.binary_search(read).is_err()) {
            self.later_readers.entry(*added).or_default().add(subject);
        }
    }
}
