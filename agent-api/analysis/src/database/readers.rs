//! The reverse index: who read what, so that a change names the subjects to ask about again.

use std::ops::Range;
use std::sync::Arc;

use axiom_syntax::parallel;
use rustc_hash::{FxHashMap, FxHashSet};

use super::audience::Audience;
use crate::index::Fingerprint;
use crate::verdict::Subject;

/// The reads of the first check are dealt into this many lists, which are quick to sort and to
/// search.
const BUCKETS: usize = 256;

/// That a subject read something. Reads sort by their fingerprints.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Read(u64);

impl Read {
    /// `position` is the subject's in [`FirstReads`].
    pub(super) fn new(fingerprint: Fingerprint, position: usize) -> Self {
        Self(u64::from(fingerprint) << u32::BITS | position as u64)
    }

    fn fingerprint(self) -> Fingerprint {
        (self.0 >> u32::BITS) as Fingerprint
    }

    fn position(self) -> usize {
        self.0 as u32 as usize
    }
}

/// What each subject read when all were checked. Most are never checked again, so this is kept
/// small rather than able to change.
pub(super) struct FirstReads {
    subjects: Vec<Subject>,
    buckets: Vec<Vec<Read>>,
}

impl FirstReads {
    /// `read_in` gives the reads of the subjects at some positions.
    pub(super) fn new(
        subjects: Vec<Subject>,
        mut read_in: impl FnMut(&[Subject], Range<usize>) -> Vec<Vec<Read>>,
    ) -> Self {
        let mut buckets = vec![Vec::new(); BUCKETS];
        for batch in parallel::batches(subjects.len()) {
            for read in read_in(&subjects, batch).into_iter().flatten() {
                buckets[read.fingerprint() as usize % BUCKETS].push(read);
            }
        }
        parallel::for_each_share(&mut buckets, subjects.len(), |_, bucket| {
            bucket.sort_unstable();
            bucket.shrink_to_fit();
        });
        Self { subjects, buckets }
    }

    fn readers_of(&self, fingerprint: Fingerprint) -> impl Iterator<Item = Subject> {
        let bucket = &self.buckets[fingerprint as usize % BUCKETS];
        let start = bucket.partition_point(|read| read.fingerprint() < fingerprint);
        let reads = bucket[start..].iter().take_while(move |it| it.fingerprint() == fingerprint);
        reads.map(|read| self.subjects[read.position()])
    }
}

pub(super) struct Readers {
    first: FirstReads,
    /// Of the subjects that have been checked since. These replace their first reads.
    later_reads: FxHashMap<Subject, Arc<[Fingerprint]>>,
    later_readers: FxHashMap<Fingerprint, Audience>,
}

impl Readers {
    pub(super) fn new(first: FirstReads) -> Self {
        Self { first, later_reads: FxHashMap::default(), later_readers: FxHashMap::default() }
    }

    pub(super) fn add_readers_of(&self, read: Fingerprint, subjects: &mut FxHashSet<Subject>) {
        for subject in self.first.readers_of(read) {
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
