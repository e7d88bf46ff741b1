//! Which remembered result depends on which data. A watch fires once: its subject is then computed
//! again, and watches whatever it reads that time.

use smallvec::SmallVec;

use super::shared_map::SharedSet;
use crate::RowId;

/// What a result can depend on. Positions are 32 bits because there may be a watch for every row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Source {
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Subject {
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

#[derive(Clone, Default)]
pub(crate) struct Watches {
    by_source: SharedSet<(Source, Subject)>,
    by_subject: SharedSet<(Subject, Source)>,
}

impl Watches {
    pub(crate) fn add(&mut self, source: Source, subject: Subject) {
        if self.by_subject.insert((subject, source), ()).is_none() {
            self.by_source.insert((source, subject), ());
        }
    }

    pub(crate) fn forget(&mut self, subject: Subject) {
        let mut sources = SmallVec::<[Source; 4]>::new();
        for (&(watcher, source), ()) in self.by_subject.range((subject, FIRST_SOURCE)..) {
            if watcher != subject {
                break;
            }
            sources.push(source);
        }
        for source in sources {
            self.by_subject.remove(&(subject, source));
            self.by_source.remove(&(source, subject));
        }
    }

    /// Takes one subject that watches `source`, and drops all of that subject's watches.
    pub(crate) fn take_one(&mut self, source: Source) -> Option<Subject> {
        let (&(watched, subject), ()) = self.by_source.range((source, FIRST_SUBJECT)..).next()?;
        if watched != source {
            return None;
        }
        self.forget(subject);
        Some(subject)
    }

    #[cfg(test)]
    pub(crate) fn len(&self) -> usize {
        self.by_source.range(..).count()
    }
}
