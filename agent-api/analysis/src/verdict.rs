//! The findings about one graph, in a form that shares structure with those about its relatives.

use std::sync::Arc;

use axiom_schema::{DeltaReport, Id, Report, Severity};
use axiom_syntax::graph::{DeclarationId, Graph, Listed, PolicyKey};
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::index::{Index, Key};
use crate::presenter::Presenter;
use crate::rule::RawFinding;

/// What is checked as one piece.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    /// All of the graph but its nodes.
    Document,
    Node(Id),
    /// All of the policies file but its declarations.
    PoliciesFile,
    Declaration(DeclarationId),
}

impl From<Option<Id>> for Subject {
    fn from(node: Option<Id>) -> Self {
        node.map_or(Self::Document, Self::Node)
    }
}

impl Subject {
    pub(crate) fn all_of(graph: &Graph) -> Vec<Self> {
        let mut subjects: Vec<_> = graph.nodes().map(|(_, node)| Self::Node(node.key())).collect();
        subjects.push(Self::Document);
        subjects.extend(graph.policy_file().map(|_| Self::PoliciesFile));
        subjects.extend(graph.declarations().map(|(id, _)| Self::Declaration(id)));
        subjects
    }

    /// The key of its own text.
    pub(crate) fn key(self) -> Key {
        match self {
            Self::Document => Key::Frame,
            Self::Node(id) => Key::Node(id),
            Self::PoliciesFile => Key::PoliciesFile,
            Self::Declaration(id) => Key::Declaration(id),
        }
    }

    /// The inverse of [`Self::key`].
    pub(crate) fn under(key: Key) -> Option<Self> {
        match key {
            Key::Frame => Some(Self::Document),
            Key::Node(id) => Some(Self::Node(id)),
            Key::PoliciesFile => Some(Self::PoliciesFile),
            Key::Declaration(id) => Some(Self::Declaration(id)),
            _ => None,
        }
    }

    /// Adds where the subject stands. Its check does not know that, so moving a node to another
    /// file or a declaration along its list checks nothing again.
    fn place(self, graph: &Graph, findings: &mut [RawFinding]) {
        let (file, pointer) = match self {
            Self::Document => return,
            Self::Node(id) => (graph.file_of(id), None),
            Self::PoliciesFile => (graph.frame().policies_file, None),
            Self::Declaration(id) => {
                (graph.frame().policies_file, graph.declaration(id).map(Listed::pointer))
            }
        };
        for RawFinding { finding, .. } in findings {
            finding.file = file;
            finding.pointer.insert_str(0, pointer.as_deref().unwrap_or_default());
        }
    }
}

/// A host whose limits validation should also apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// A browser, which runs no triggers.
    Browser,
}

#[derive(Clone, Copy)]
enum Class {
    Error,
    BrowserError,
    Warning,
    Lint,
}

impl RawFinding {
    fn class(&self) -> Class {
        match self.finding.severity {
            _ if self.rule.is_lint() => Class::Lint,
            _ if self.browser_only => Class::BrowserError,
            Severity::Error => Class::Error,
            Severity::Warning => Class::Warning,
        }
    }

    fn applies_to(&self, target: Option<Target>) -> bool {
        !self.browser_only || target == Some(Target::Browser)
    }
}

#[derive(Clone, Default)]
pub struct Verdict {
    /// A subject without findings has no entry.
    findings: OrdMap<Subject, Arc<[RawFinding]>>,
    /// How many findings there are of each `Class`.
    counts: [usize; 4],
}

/// What a change is compared with.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub verdict: &'a Verdict,
    /// The renames that the change made, in order, each as the old id and the new.
    pub renames: &'a [(Id, Id)],
}

/// The findings that one graph has and another lacks.
pub struct Delta<'a> {
    pub introduced: Vec<&'a RawFinding>,
    pub resolved: Vec<&'a RawFinding>,
}

impl Verdict {
    /// Takes what the check of `subject` in `graph` raised.
    pub(crate) fn set(&mut self, graph: &Graph, subject: Subject, mut findings: Vec<RawFinding>) {
        subject.place(graph, &mut findings);
        // An entry that is left alone stays shared with earlier verdicts, which keeps a delta
        // cheap.
        if self.findings_of(subject) == findings {
            return;
        }
        for raw in &findings {
            self.counts[raw.class() as usize] += 1;
        }
        let old = if findings.is_empty() {
            self.findings.remove(&subject)
        } else {
            self.findings.insert(subject, findings.into())
        };
        for raw in old.as_deref().unwrap_or_default() {
            self.counts[raw.class() as usize] -= 1;
        }
    }

    /// The subjects that have findings.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = Subject> {
        self.findings.keys().copied()
    }

    pub fn error_count(&self, target: Option<Target>) -> usize {
        self.counts[Class::Error as usize]
            + target.map_or(0, |_| self.counts[Class::BrowserError as usize])
    }

    pub(crate) fn warning_count(&self) -> usize {
        self.counts[Class::Warning as usize]
    }

    pub(crate) fn lint_count(&self) -> usize {
        self.counts[Class::Lint as usize]
    }

    /// The findings that checking one node raised, or with `None` the document around the nodes.
    pub fn findings_of(&self, subject: impl Into<Subject>) -> &[RawFinding] {
        self.findings.get(&subject.into()).map_or(&[], |findings| findings)
    }

    /// Every finding in document order, then the policies', and then validation's about migrations.
    /// `index` is that of the graph that this verdict is about.
    pub fn findings(
        &self,
        index: &Index,
        target: Option<Target>,
    ) -> impl Iterator<Item = &RawFinding> + use<'_> {
        let mut subjects: Vec<_> = self.findings.iter().collect();
        subjects.sort_by_cached_key(|(subject, _)| match **subject {
            Subject::Document => (false, None),
            Subject::Node(id) => (false, index.order(id)),
            Subject::PoliciesFile => (true, None),
            Subject::Declaration(id) => {
                (true, index.graph().declaration(id).map(|listed| listed.offset() as u64))
            }
        });
        let all = subjects.into_iter().flat_map(|(_, findings)| findings.iter());
        let mut findings: Vec<_> = all.filter(|raw| raw.applies_to(target)).collect();
        findings.sort_by_cached_key(|raw| raw.rule.pass());
        findings.into_iter()
    }

    pub fn report(&self, index: &Index, target: Option<Target>) -> Report {
        let mut report = Report { valid: self.error_count(target) == 0, ..Report::default() };
        let mut presenter = Presenter::new(index);
        for raw in self.findings(index, target) {
            let list = match raw.class() {
                Class::Error | Class::BrowserError => &mut report.errors,
                Class::Warning => &mut report.warnings,
                Class::Lint => &mut report.lints,
            };
            list.push(presenter.show(raw));
        }
        report
    }

    /// How this differs from `base`. Findings are matched as a multiset by code, severity, subject
    /// and field, so that one which merely moved, was reworded or follows a rename is neither
    /// introduced nor resolved.
    pub fn delta<'a>(&'a self, base: Base<'a>, target: Option<Target>) -> Delta<'a> {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for item in base.verdict.findings.diff(&self.findings) {
            let (before, after): (&[RawFinding], &[RawFinding]) = match item {
                DiffItem::Add(_, findings) => (&[], findings),
                DiffItem::Remove(_, findings) => (findings, &[]),
                DiffItem::Update { old, new } => (old.1, new.1),
            };
            old.extend(before.iter().filter(|raw| raw.applies_to(target)));
            new.extend(after.iter().filter(|raw| raw.applies_to(target)));
        }
        let identified = |findings: Vec<&'a RawFinding>, renames| -> Vec<_> {
            findings.into_iter().map(|raw| (identity(raw, renames), raw)).collect()
        };
        let (mut old, mut new) = (identified(old, base.renames), identified(new, &[]));
        // Closer matches cancel first, so that what remains is the finding that really is new.
        cancel(&mut old, &mut new, |(identity, raw)| {
            (identity, &raw.finding.message, &raw.finding.pointer)
        });
        cancel(&mut old, &mut new, |(identity, raw)| (identity, &raw.finding.message));
        cancel(&mut old, &mut new, |(identity, _)| identity);
        let [introduced, resolved] =
            [new, old].map(|findings| findings.into_iter().map(|(_, raw)| raw).collect());
        Delta { introduced, resolved }
    }

    pub fn delta_report(&self, base: Base, index: &Index, target: Option<Target>) -> DeltaReport {
        let Delta { introduced, resolved } = self.delta(base, target);
        let mut presenter = Presenter::new(index);
        DeltaReport {
            valid: self.error_count(target) == 0,
            error_count: self.error_count(target),
            warning_count: self.warning_count(),
            lint_count: self.lint_count(),
            introduced: introduced.into_iter().map(|raw| presenter.show(raw)).collect(),
            resolved: resolved.into_iter().map(|raw| raw.finding.clone()).collect(),
        }
    }
}

type Identity = (&'static str, Severity, Option<PolicyKey>, Option<Id>, Option<Id>);

fn identity(raw: &RawFinding, renames: &[(Id, Id)]) -> Identity {
    let renamed = |id| renames.iter().fold(id, |id, (from, to)| if id == *from { *to } else { id });
    let (finding, (key, target)) = (&raw.finding, raw.policy.unzip());
    (
        finding.code,
        finding.severity,
        key,
        finding.node_id.or(target).map(renamed),
        finding.field_id.map(|field| renamed(field.0)),
    )
}

/// Removes from both lists each pair with the same key.
fn cancel<T: Copy, K: Eq + std::hash::Hash>(
    old: &mut Vec<T>,
    new: &mut Vec<T>,
    key: impl Fn(T) -> K,
) {
    let tally = |findings: &[T]| {
        let mut counts = FxHashMap::<K, usize>::default();
        for raw in findings {
            *counts.entry(key(*raw)).or_default() += 1;
        }
        counts
    };
    let (in_old, in_new) = (tally(old), tally(new));
    for (findings, mut unmatched) in [(old, in_new), (new, in_old)] {
        findings.retain(|raw| match unmatched.get_mut(&key(*raw)) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        });
    }
}
