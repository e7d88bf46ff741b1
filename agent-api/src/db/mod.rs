//! The incremental database.
//!
//! Salsa cannot fork, so one database is switched between snapshots by setting the inputs that differ. Asking salsa
//! about every node would cost the size of the graph, so a reverse index from inputs to their readers picks the nodes
//! to ask about again.

mod flow;
mod index;
mod inputs;
mod key;
mod reader;
mod signature;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::Arc;

use axiom_schema::{Id, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(crate) use index::{Index, List};
use inputs::{Inputs, SlotNumber};
pub(crate) use reader::Reader;
pub(crate) use signature::Signature;
pub use verdict::Target;
pub(crate) use verdict::{Base, Verdict};

use crate::edges::Link;
use crate::graph::{Graph, PolicyId};
use crate::rule::Flaw;

/// What is checked as one piece.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Subject {
    /// All of the graph but its nodes.
    Document,
    Node(Id),
    /// All of the policies file but its declarations.
    PolicyFile,
    Policy(PolicyId),
}

impl From<Option<Id>> for Subject {
    fn from(node: Option<Id>) -> Self {
        node.map_or(Self::Document, Self::Node)
    }
}

pub(crate) struct Database {
    inputs: Inputs,
    /// For each input, the subjects whose last analysis read it.
    readers: Vec<SmallVec<[Subject; 2]>>,
    reads: FxHashMap<Subject, Arc<[SlotNumber]>>,
    /// How many inputs have a reader.
    live_inputs: usize,
    /// The subjects to ask about again; `None` until all have been asked about once.
    stale: Option<FxHashSet<Subject>>,
    verdict: Verdict,
    /// Set while the parts above disagree. A panic leaves it set, and the next switch starts afresh.
    is_torn: bool,
}

impl Database {
    pub fn new(graph: &Graph) -> Self {
        Self {
            inputs: Inputs::new(with_stack(|| Index::new(graph))),
            readers: Vec::new(),
            reads: FxHashMap::default(),
            live_inputs: 0,
            stale: None,
            verdict: Verdict::default(),
            is_torn: false,
        }
    }

    /// Makes every later answer one about `graph`. Nothing is checked until a verdict is asked for.
    pub fn switch_to(&mut self, graph: &Graph) {
        if self.is_torn || self.is_mostly_dead() {
            *self = Self::new(graph);
            return;
        }
        let current = self.index().graph().clone();
        let changes: Vec<_> = current.changes_to(graph).collect();
        self.is_torn = true;
        with_stack(|| {
            let frame_changed = !Arc::ptr_eq(current.frame(), graph.frame());
            let policy_changes = current.policy_changes_to(graph);
            let mut touched = self.inputs.index.update(graph, &changes);
            self.inputs.index.update_policies(&policy_changes, &mut touched);
            let file_changed = !current.shares_policies_with(graph);
            touched.extend(file_changed.then_some(key::Key::PolicyFile));
            let changed: Vec<_> = touched.into_iter().filter_map(|key| self.inputs.refresh(key)).collect();
            if let Some(stale) = &mut self.stale {
                stale.extend(changes.iter().map(|change| Subject::Node(change.id)));
                stale.extend(policy_changes.iter().map(|change| Subject::Policy(change.id)));
                stale.extend(frame_changed.then_some(Subject::Document));
                stale.extend(file_changed.then_some(Subject::PolicyFile));
                stale.extend(changed.into_iter().filter_map(|number| self.readers.get(number as usize)).flatten());
            }
        });
        self.is_torn = false;
    }

    /// Salsa never frees an input. Queries other than checks keep a few alive for each node.
    fn is_mostly_dead(&self) -> bool {
        let graph = self.index().graph();
        let subjects = graph.node_count() + graph.policy_file().map_or(0, |file| file.declarations.len());
        self.inputs.slot_count() > 2 * (self.live_inputs + 4 * subjects) + 4096
    }

    pub fn index(&self) -> &Index {
        &self.inputs.index
    }

    /// For code that checks and queries share.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.inputs)
    }

    /// The edges that follow from a node, if they are memoised.
    pub fn links(&self, id: Id) -> Option<&[Link]> {
        inputs::links(&self.inputs, self.inputs.subject(Subject::Node(id))).as_deref()
    }

    /// All findings about the current graph. The result is cheap to keep, and to compare with a later one.
    pub fn verdict(&mut self) -> Verdict {
        self.is_torn = true;
        let subjects: Vec<_> = match self.stale.replace(FxHashSet::default()) {
            Some(stale) => stale.into_iter().collect(),
            None => {
                let graph = self.index().graph();
                let nodes = graph.nodes().map(|(_, node)| Subject::Node(node.key())).chain([Subject::Document]);
                let policies = graph.declarations().map(|(id, _)| Subject::Policy(id));
                nodes.chain(graph.policy_file().map(|_| Subject::PolicyFile)).chain(policies).collect()
            }
        };
        self.reads.reserve(subjects.len().saturating_sub(self.reads.len()));
        with_stack(|| subjects.into_iter().for_each(|subject| self.ask_about(subject)));
        self.is_torn = false;
        self.verdict.clone()
    }

    /// A declaration's findings point from the declaration, whose place in its list is no input of theirs.
    fn placed(&self, subject: Subject, flaws: Arc<[Flaw]>) -> Arc<[Flaw]> {
        let Subject::Policy(id) = subject else { return flaws };
        let pointer = self.index().graph().declaration(id).map(|listed| listed.pointer()).unwrap_or_default();
        let mut flaws = flaws.to_vec();
        flaws.iter_mut().for_each(|flaw| flaw.finding.pointer.insert_str(0, &pointer));
        flaws.into()
    }

    fn ask_about(&mut self, subject: Subject) {
        let analysis = inputs::analyse(&self.inputs, self.inputs.subject(subject)).clone();
        self.verdict.set(subject, analysis.flaws.map(|flaws| self.placed(subject, flaws)));
        let new = analysis.reads;
        let old = if new.is_empty() { self.reads.remove(&subject) } else { self.reads.insert(subject, new.clone()) };
        let old = old.as_deref().unwrap_or_default();
        self.readers.resize_with(self.inputs.slot_count(), SmallVec::new);
        for dropped in old.iter().filter(|number| new.binary_search(number).is_err()) {
            let readers = &mut self.readers[*dropped as usize];
            if let Some(position) = readers.iter().rposition(|reader| *reader == subject) {
                readers.swap_remove(position);
            }
            self.live_inputs -= usize::from(readers.is_empty());
        }
        for added in new.iter().filter(|number| old.binary_search(number).is_err()) {
            let readers = &mut self.readers[*added as usize];
            self.live_inputs += usize::from(readers.is_empty());
            readers.push(subject);
        }
    }
}
