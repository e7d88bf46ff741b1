//! Who read what. A watch fires once: its subject is computed again, and then watches whatever it
//! reads that time.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::RowId;

/// What a result can depend on. Positions are 32 bits because there may be a watch for every row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// Anything about a stored or derived state.
    State(u32),
    /// The rows that an index lists under a fingerprint, and what they hold.
    Key(u32, u64),
    /// That the state under an index is a collection.
    Shape(u32),
    Tally(u32),
    Lookup(u32),
}

/// A result that is remembered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    /// That every record in a row of a state meets its rules.
    Row(u32, RowId),
    /// That a constraint without an entity holds.
    Rule(u32),
    Derived(u32),
    /// What one row adds to a tally.
    Share(u32, RowId),
    Lookup(u32),
}

const FIRST_SOURCE: Source = Source::State(0);
const FIRST_SUBJECT: Subject = Subject::Row(0, RowId::WHOLE);

#[derive(Default)]
pub(super) struct Watches {
    by_source: BTreeSet<(Source, Subject)>,
    by_subject: BTreeSet<(Subject, Source)>,
}

impl Watches {
    pub(super) fn add(&mut self, source: Source, subject: Subject) {
        if self.by_subject.insert((subject, source)) {
            self.by_source.insert((source, subject));
        }
    }

    pub(super) fn forget(&mut self, subject: Subject) {
        let watched =
            self.by_subject.range((subject, FIRST_SOURCE)..).take_while(|watch| watch.0 == subject);
        for source in watched.map(|watch| watch.1).collect::<SmallVec<[_; 4]>>() {
            self.by_subject.remove(&(subject, source));
            self.by_source.remove(&(source, subject));
        }
    }

    /// One subject that watches `source`, which from now on watches nothing.
    pub(super) fn take_one(&mut self, source: Source) -> Option<Subject> {
        let (_, subject) = *self
            .by_source
            .range((source, FIRST_SUBJECT)..)
            .next()
            .filter(|watch| watch.0 == source)?;
        self.forget(subject);
        Some(subject)
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.by_source.len()
    }
}
