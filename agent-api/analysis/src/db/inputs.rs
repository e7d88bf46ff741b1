//! The salsa side: one input for each key that was ever read, and the queries memoised over them.

use std::cell::RefCell;
use std::sync::Arc;

use axiom_syntax::graph::DeclarationId;
use rustc_hash::FxHashMap;
use salsa::Setter;

use super::Subject;
use super::index::Index;
use super::key::{Fact, Key};
use super::reader::Reader;
use crate::check;
use crate::edges::{self, Link};
use crate::rule::RawFinding;

/// The position of an input in `Inputs`.
pub(super) type SlotNumber = u32;

#[salsa::input]
pub(super) struct Input {
    #[returns(ref)]
    pub fact: Fact,
}

#[salsa::db]
pub(super) trait Db: salsa::Database {
    /// The input for a key, made on first use.
    fn slot(&self, key: Key) -> (SlotNumber, Input);
}

#[salsa::db]
pub(super) struct Inputs {
    storage: salsa::Storage<Self>,
    /// Shared only by the threads of a check that is made once.
    pub index: Arc<Index>,
    slots: RefCell<FxHashMap<Key, (SlotNumber, Input)>>,
}

#[salsa::db]
impl salsa::Database for Inputs {}

#[salsa::db]
impl Db for Inputs {
    fn slot(&self, key: Key) -> (SlotNumber, Input) {
        let mut slots = self.slots.borrow_mut();
        let number = slots.len() as SlotNumber;
        *slots.entry(key).or_insert_with(|| (number, Input::new(self, key.fact(&self.index))))
    }
}

impl Inputs {
    pub(super) fn new(index: Arc<Index>) -> Self {
        Self { storage: salsa::Storage::default(), index, slots: RefCell::default() }
    }

    pub(super) fn slot_count(&self) -> usize {
        self.slots.borrow().len()
    }

    /// Brings the input for `key` up to the index. Returns its number if there is one and it
    /// changed.
    pub(super) fn refresh(&mut self, key: Key) -> Option<SlotNumber> {
        let (number, input) = *self.slots.get_mut().get(&key)?;
        let fact = key.fact(&self.index);
        if key.is_same(input.fact(self), &fact) {
            return None;
        }
        input.set_fact(self).to(fact);
        Some(number)
    }

    /// The input that stands for a subject in queries about it.
    pub(super) fn subject(&self, subject: Subject) -> Input {
        self.slot(subject.key()).1
    }
}

/// What checking one subject found.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Analysis {
    pub findings: Option<Arc<[RawFinding]>>,
    /// Part of the memoised value, so that it is right even when salsa does not run the query
    /// again.
    pub reads: Arc<[SlotNumber]>,
}

#[salsa::tracked(returns(ref))]
pub(super) fn analyse(db: &dyn Db, subject: Input) -> Analysis {
    #[cfg(test)]
    super::tests::count_analysis();
    let read = Reader::new(db);
    Analysis { findings: findings_of(&read, subject.fact(db)), reads: read.into_reads() }
}

/// `subject` is the fact under a subject's key.
pub(super) fn findings_of(read: &Reader, subject: &Fact) -> Option<Arc<[RawFinding]>> {
    let findings = match subject {
        Fact::Node(Some(node)) => check::node(read, node),
        Fact::Frame(frame) => check::document(read, frame),
        Fact::PoliciesFile(Some(file)) => check::policy_file(file),
        Fact::TransportPolicy(Some((repeat, it))) => {
            check::policy(read, DeclarationId { repeat: *repeat, ..it.id() }, it)
        }
        _ => Vec::new(),
    };
    (!findings.is_empty()).then(|| findings.into())
}

#[salsa::tracked(returns(ref))]
pub(super) fn links(db: &dyn Db, subject: Input) -> Option<Box<[Link]>> {
    let Fact::Node(Some(node)) = subject.fact(db) else { return None };
    edges::memoisable_links(&Reader::new(db), node)
}
