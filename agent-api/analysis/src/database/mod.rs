//! One database that follows a graph from version to version.
//!
//! Salsa cannot fork, so it is switched between snapshots by setting the inputs that differ. Asking
//! it about every node would cost the size of the graph, so a reverse index from facts to their
//! readers picks the nodes to ask about again.
//!
//! The first check of a graph runs the same rules outside salsa, on every core, and keeps only what
//! each read. Salsa then memoises the part of the graph that is being worked on.

mod audience;
mod readers;
#[cfg(test)]
mod tests;

use std::ops::Range;

use axiom_schema::{Report, with_stack};
use axiom_syntax::graph::Graph;
use axiom_syntax::parallel;
use rustc_hash::FxHashSet;

use crate::check;
use crate::db::{Db, Fact, Input, Inputs, Reader, Recorded};
use crate::index::Index;
use crate::rule::RawFinding;
use crate::verdict::{Subject, Target, Verdict};
use readers::{FirstReads, Read, Readers};

/// Every finding about a graph that will not be edited.
pub fn validate(graph: &Graph, target: Option<Target>) -> Report {
    let index = with_stack(|| Index::new(graph));
    let mut verdict = Verdict::default();
    let subjects = Subject::all_of(graph);
    check_many(&index, &subjects, 0..subjects.len(), Reader::direct, &mut verdict);
    verdict.report(&index, target)
}

/// Checks the subjects at some positions outside salsa, on every core, and adds what they raise to
/// `verdict`. Returns what they read, if the readers record that.
fn check_many<'a>(
    index: &'a Index,
    subjects: &[Subject],
    positions: Range<usize>,
    reader: fn(&'a Index) -> Reader<'a>,
    verdict: &mut Verdict,
) -> Vec<Vec<Read>> {
    let numbered: Vec<_> = positions.map(|position| (position, subjects[position])).collect();
    let runs = parallel::map_runs(&numbered, |run| {
        let (reader, mut found, mut reads) = (reader(index), Vec::new(), Vec::new());
        for &(position, subject) in run {
            let findings = check(&reader, subject, &Fact::under(subject.key(), index));
            if !findings.is_empty() {
                found.push((subject, findings));
            }
            reader.take_reads(|read| reads.extend(read.iter().map(|it| Read::new(*it, position))));
        }
        (found, reads)
    });
    let (found, reads): (Vec<_>, _) = runs.into_iter().unzip();
    for (subject, findings) in found.into_iter().flatten() {
        verdict.set(index.graph(), subject, findings);
    }
    reads
}

/// `text` is the fact under the subject's key.
fn check(read: &Reader, subject: Subject, text: &Fact) -> Vec<RawFinding> {
    #[cfg(test)]
    tests::count_check();
    match (subject, text) {
        (_, Fact::Node(Some(node))) => check::node(read, node),
        (_, Fact::Frame(frame)) => check::document(read, frame),
        (_, Fact::PoliciesFile(Some(file))) => check::policy_file(file),
        (Subject::Declaration(id), Fact::Declaration(Some(it))) => check::policy(read, id, it),
        _ => Vec::new(),
    }
}

#[salsa::tracked(returns(ref))]
fn findings(db: &dyn Db, text: Input) -> Recorded<Vec<RawFinding>> {
    let subject = Subject::under(text.key(db)).expect("only a subject is checked");
    Reader::recorded(db, |read| check(read, subject, text.fact(db)))
}

pub struct Database {
    inputs: Inputs,
    /// `None` until every subject has been checked once.
    readers: Option<Readers>,
    /// The subjects to ask about again.
    stale: FxHashSet<Subject>,
    verdict: Verdict,
    /// Set while the parts above disagree. A panic leaves it set, and the next switch starts
    /// afresh.
    is_torn: bool,
}

impl Database {
    pub fn new(graph: &Graph) -> Self {
        Self {
            inputs: Inputs::new(with_stack(|| Index::new(graph))),
            readers: None,
            stale: FxHashSet::default(),
            verdict: Verdict::default(),
            is_torn: false,
        }
    }

    /// Makes every later answer one about `graph`. Nothing is checked until a verdict is asked for.
    pub fn switch_to(&mut self, graph: &Graph) {
        if self.is_torn {
            *self = Self::new(graph);
            return;
        }
        self.is_torn = true;
        with_stack(|| {
            if self.has_too_many_inputs() {
                self.inputs.clear();
            }
            let names = |graph: &Graph| (graph.frame().document_file, graph.frame().policies_file);
            if names(self.index().graph()) != names(graph) {
                self.stale.extend(self.verdict.subjects());
            }
            let changed = self.inputs.switch_to(graph);
            let Some(readers) = &self.readers else { return };
            for key in changed {
                self.stale.extend(Subject::under(key));
                readers.add_readers_of(key.fingerprint(), &mut self.stale);
            }
        });
        self.is_torn = false;
    }

    /// Salsa never frees an input, and each id that is typed leaves some behind. The limit is above
    /// what asking every query about every subject makes.
    fn has_too_many_inputs(&self) -> bool {
        let graph = self.index().graph();
        let declarations = graph.policy_file().map_or(0, |file| file.declarations.len());
        self.inputs.count() > 16 * (graph.node_count() + declarations) + 4096
    }

    pub fn index(&self) -> &Index {
        self.inputs.index()
    }

    pub(crate) fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// For code that checks and queries share.
    pub fn reader(&self) -> Reader<'_> {
        Reader::direct(self.index())
    }

    /// All findings about the current graph. The result is cheap to keep, and to compare with a
    /// later one.
    pub fn verdict(&mut self) -> Verdict {
        self.is_torn = true;
        let stale = std::mem::take(&mut self.stale);
        let index = self.inputs.index();
        // Memoising costs several times what a check does, so a change to much of a large graph is
        // quicker as a first check.
        let is_sweeping = stale.len() > (index.graph().node_count() / 4).max(1024);
        match self.readers.as_mut().filter(|_| !is_sweeping) {
            Some(readers) => with_stack(|| {
                for subject in stale {
                    let checked = findings(&self.inputs, self.inputs.input(subject.key()));
                    self.verdict.set(index.graph(), subject, checked.value.clone());
                    readers.set_reads(subject, &checked.reads);
                }
            }),
            None => {
                self.verdict = Verdict::default();
                let first = FirstReads::new(Subject::all_of(index.graph()), |subjects, batch| {
                    check_many(index, subjects, batch, Reader::recording, &mut self.verdict)
                });
                self.readers = Some(Readers::new(first));
            }
        }
        self.is_torn = false;
        self.verdict.clone()
    }
}
