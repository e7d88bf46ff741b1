//! The incremental database.
//!
//! Salsa cannot fork, so one database is switched between snapshots by setting the inputs that
//! differ. Asking salsa about every node would cost the size of the graph, so a reverse index from
//! inputs to their readers picks the nodes to ask about again.

mod audience;
mod flow;
mod index;
mod inputs;
mod key;
mod members;
mod reader;
mod signature;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::Arc;

use axiom_schema::{Id, Report, with_stack};
use axiom_syntax::graph::{DeclarationId, Graph, in_chunks};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edges::Link;
use crate::rule::RawFinding;
use audience::Audience;
use inputs::{Inputs, SlotNumber};
use key::Key;

pub use index::{Index, List};
pub use reader::Reader;
pub(crate) use signature::Signature;
pub use verdict::Target;
pub use verdict::{Base, Verdict};

/// What is checked as one piece.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    /// All of the graph but its nodes.
    Document,
    Node(Id),
    /// All of the policies file but its declarations.
    PoliciesFile,
    TransportPolicy(DeclarationId),
}

impl From<Option<Id>> for Subject {
    fn from(node: Option<Id>) -> Self {
        node.map_or(Self::Document, Self::Node)
    }
}

impl Subject {
    fn all_of(graph: &Graph) -> Vec<Self> {
        let nodes = graph.nodes().map(|(_, node)| Self::Node(node.key())).chain([Self::Document]);
        let policies = graph.declarations().map(|(id, _)| Self::TransportPolicy(id));
        nodes.chain(graph.policy_file().map(|_| Self::PoliciesFile)).chain(policies).collect()
    }

    fn key(self) -> Key {
        match self {
            Self::Document => Key::Frame,
            Self::Node(id) => Key::Node(id),
            Self::PoliciesFile => Key::PoliciesFile,
            Self::TransportPolicy(id) => Key::TransportPolicy(id),
        }
    }

    /// A declaration's findings point from the declaration, whose place in its list is no input of
    /// theirs.
    fn place(self, graph: &Graph, findings: Arc<[RawFinding]>) -> Arc<[RawFinding]> {
        let Self::TransportPolicy(id) = self else { return findings };
        let pointer = graph.declaration(id).map(|listed| listed.pointer()).unwrap_or_default();
        let mut findings = findings.to_vec();
        findings.iter_mut().for_each(|raw| raw.finding.pointer.insert_str(0, &pointer));
        findings.into()
    }
}

/// Every finding about a graph that will not be edited. It memoises nothing, and uses every core.
pub fn validate(graph: &Graph, target: Option<Target>) -> Report {
    let index = Arc::new(with_stack(|| Index::new(graph)));
    let found = in_chunks(&Subject::all_of(graph), |subjects| {
        let inputs = Inputs::new(index.clone());
        let read = Reader::unrecorded(&inputs);
        let check = |subject: &Subject| {
            Some((*subject, inputs::findings_of(&read, &subject.key().fact(&index))?))
        };
        subjects.iter().filter_map(check).collect()
    });
    let mut verdict = Verdict::default();
    found
        .into_iter()
        .for_each(|(subject, findings)| verdict.set(subject, Some(subject.place(graph, findings))));
    verdict.report(&index, target)
}

pub struct Database {
    inputs: Inputs,
    /// For each input, the subjects whose last analysis read it.
    readers: Vec<Audience>,
    reads: FxHashMap<Subject, Arc<[SlotNumber]>>,
    /// How many inputs have a reader.
    live_inputs: usize,
    /// The subjects to ask about again; `None` until all have been asked about once.
    stale: Option<FxHashSet<Subject>>,
    verdict: Verdict,
    /// Set while the parts above disagree. A panic leaves it set, and the next switch starts
    /// afresh.
    is_torn: bool,
}

impl Database {
    pub fn new(graph: &Graph) -> Self {
        Self {
            inputs: Inputs::new(Arc::new(with_stack(|| Index::new(graph)))),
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
            let index = Arc::get_mut(&mut self.inputs.index)
                .expect("a database shares its index with nobody");
            let mut touched = index.update(graph, &changes);
            index.update_policies(&policy_changes, &mut touched);
            let file_changed = !current.shares_policies_with(graph);
            touched.extend(file_changed.then_some(Key::PoliciesFile));
            let changed: Vec<_> =
                touched.into_iter().filter_map(|key| self.inputs.refresh(key)).collect();
            if let Some(stale) = &mut self.stale {
                stale.extend(changes.iter().map(|change| Subject::Node(change.id)));
                stale.extend(
                    policy_changes.iter().map(|change| Subject::TransportPolicy(change.id)),
                );
                stale.extend(frame_changed.then_some(Subject::Document));
                stale.extend(file_changed.then_some(Subject::PoliciesFile));
                let audiences =
                    changed.into_iter().filter_map(|number| self.readers.get(number as usize));
                audiences.for_each(|readers| readers.add_to(stale));
            }
        });
        self.is_torn = false;
    }

    /// Salsa never frees an input. Queries other than checks keep a few alive for each node.
    fn is_mostly_dead(&self) -> bool {
        let graph = self.index().graph();
        let subjects =
            graph.node_count() + graph.policy_file().map_or(0, |file| file.declarations.len());
        self.inputs.slot_count() > 2 * (self.live_inputs + 4 * subjects) + 4096
    }

    pub fn index(&self) -> &Index {
        &self.inputs.index
    }

    /// For code that checks and queries share.
    pub fn reader(&self) -> Reader<'_> {
        Reader::unrecorded(&self.inputs)
    }

    /// The edges that follow from a node, if they are memoised.
    pub(crate) fn links(&self, id: Id) -> Option<&[Link]> {
        inputs::links(&self.inputs, self.inputs.subject(Subject::Node(id))).as_deref()
    }

    /// All findings about the current graph. The result is cheap to keep, and to compare with a
    /// later one.
    pub fn verdict(&mut self) -> Verdict {
        self.is_torn = true;
        let subjects: Vec<_> = match self.stale.replace(FxHashSet::default()) {
            Some(stale) => stale.into_iter().collect(),
            None => Subject::all_of(self.index().graph()),
        };
        self.reads.reserve(subjects.len().saturating_sub(self.reads.len()));
        with_stack(|| subjects.into_iter().for_each(|subject| self.ask_about(subject)));
        self.is_torn = false;
        self.verdict.clone()
    }

    fn ask_about(&mut self, subject: Subject) {
        let analysis = inputs::analyse(&self.inputs, self.inputs.subject(subject)).clone();
        self.verdict.set(
            subject,
            analysis.findings.map(|findings| subject.place(self.index().graph(), findings)),
        );
        let new = analysis.reads;
        let old = if new.is_empty() {
            self.reads.remove(&subject)
        } else {
            self.reads.insert(subject, new.clone())
        };
        let old = old.as_deref().unwrap_or_default();
        self.readers.resize_with(self.inputs.slot_count(), Audience::default);
        for dropped in old.iter().filter(|number| new.binary_search(number).is_err()) {
            let readers = &mut self.readers[*dropped as usize];
            readers.remove(subject);
            self.live_inputs -= usize::from(readers.is_empty());
        }
        for added in new.iter().filter(|number| old.binary_search(number).is_err()) {
            let readers = &mut self.readers[*added as usize];
            self.live_inputs += usize::from(readers.is_empty());
            readers.add(subject);
        }
    }
}
