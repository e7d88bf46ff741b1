//! The findings about one graph, in a form that shares structure with those about its relatives.

use std::sync::Arc;

use axiom_schema::{DeltaReport, Id, Report, Severity};
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Index, Subject};
use crate::graph::PolicyKey;
use crate::rule::{Flaw, Presenter};

/// A host whose limits validation should also apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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

impl Flaw {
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
pub(crate) struct Verdict {
    /// Only subjects that have findings.
    flaws: OrdMap<Subject, Arc<[Flaw]>>,
    /// By `Class`.
    counts: [usize; 4],
}

/// What a change is compared with.
#[derive(Clone, Copy)]
pub(crate) struct Base<'a> {
    pub verdict: &'a Verdict,
    /// Those that the change made, in order, each from an id to an id.
    pub renames: &'a [(Id, Id)],
}

/// The findings that one graph has and another lacks.
pub(crate) struct Delta<'a> {
    pub introduced: Vec<&'a Flaw>,
    pub resolved: Vec<&'a Flaw>,
}

impl Verdict {
    pub(super) fn set(&mut self, subject: Subject, flaws: Option<Arc<[Flaw]>>) {
        if self.flaws.get(&subject) == flaws.as_ref() {
            return;
        }
        flaws
            .iter()
            .flat_map(|flaws| flaws.iter())
            .for_each(|flaw| self.counts[flaw.class() as usize] += 1);
        let old = match flaws {
            Some(flaws) => self.flaws.insert(subject, flaws),
            None => self.flaws.remove(&subject),
        };
        old.iter()
            .flat_map(|flaws| flaws.iter())
            .for_each(|flaw| self.counts[flaw.class() as usize] -= 1);
    }

    pub(crate) fn error_count(&self, target: Option<Target>) -> usize {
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
    pub(crate) fn flaws_of(&self, subject: impl Into<Subject>) -> &[Flaw] {
        self.flaws.get(&subject.into()).map_or(&[], |flaws| flaws)
    }

    /// Every finding in document order, the policies' last. `index` is that of the graph that this
    /// verdict is about.
    pub(crate) fn flaws(
        &self,
        index: &Index,
        target: Option<Target>,
    ) -> impl Iterator<Item = &Flaw> + use<'_> {
        let mut subjects: Vec<_> = self.flaws.iter().collect();
        subjects.sort_by_cached_key(|(subject, _)| match **subject {
            Subject::Document => (false, None),
            Subject::Node(id) => (false, index.order(id)),
            Subject::PolicyFile => (true, None),
            Subject::Policy(id) => {
                (true, index.graph().declaration(id).map(|listed| listed.offset() as u64))
            }
        });
        subjects
            .into_iter()
            .flat_map(|(_, flaws)| flaws.iter())
            .filter(move |flaw| flaw.applies_to(target))
    }

    pub(crate) fn report(&self, index: &Index, target: Option<Target>) -> Report {
        let mut report = Report { valid: self.error_count(target) == 0, ..Report::default() };
        let mut presenter = Presenter::new(index);
        for flaw in self.flaws(index, target) {
            let list = match flaw.class() {
                Class::Error | Class::BrowserError => &mut report.errors,
                Class::Warning => &mut report.warnings,
                Class::Lint => &mut report.lints,
            };
            list.push(presenter.show(flaw));
        }
        report
    }

    /// How this differs from `base`. Findings are matched as a multiset by code, severity, subject
    /// and field, so that one which merely moved, was reworded or follows a rename is neither
    /// introduced nor resolved.
    pub(crate) fn delta<'a>(&'a self, base: Base<'a>, target: Option<Target>) -> Delta<'a> {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for item in base.verdict.flaws.diff(&self.flaws) {
            let (before, after): (&[Flaw], &[Flaw]) = match item {
                DiffItem::Add(_, flaws) => (&[], flaws),
                DiffItem::Remove(_, flaws) => (flaws, &[]),
                DiffItem::Update { old, new } => (old.1, new.1),
            };
            old.extend(before.iter().filter(|flaw| flaw.applies_to(target)));
            new.extend(after.iter().filter(|flaw| flaw.applies_to(target)));
        }
        let identified = |flaws: Vec<&'a Flaw>, renames| -> Vec<_> {
            flaws.into_iter().map(|flaw| (identity(flaw, renames), flaw)).collect()
        };
        let (mut old, mut new) = (identified(old, base.renames), identified(new, &[]));
        // Closer matches cancel first, so that what remains is the finding that really is new.
        cancel(&mut old, &mut new, |(identity, flaw)| {
            (identity, &flaw.finding.message, &flaw.finding.pointer)
        });
        cancel(&mut old, &mut new, |(identity, flaw)| (identity, &flaw.finding.message));
        cancel(&mut old, &mut new, |(identity, _)| identity);
        let [introduced, resolved] =
            [new, old].map(|flaws| flaws.into_iter().map(|(_, flaw)| flaw).collect());
        Delta { introduced, resolved }
    }

    pub(crate) fn delta_report(
        &self,
        base: Base,
        index: &Index,
        target: Option<Target>,
    ) -> DeltaReport {
        let Delta { introduced, resolved } = self.delta(base, target);
        let mut presenter = Presenter::new(index);
        DeltaReport {
            valid: self.error_count(target) == 0,
            error_count: self.error_count(target),
            warning_count: self.warning_count(),
            lint_count: self.lint_count(),
            introduced: introduced.into_iter().map(|flaw| presenter.show(flaw)).collect(),
            resolved: resolved.into_iter().map(|flaw| flaw.finding.clone()).collect(),
        }
    }
}

type Identity = (&'static str, Severity, Option<PolicyKey>, Option<Id>, Option<Id>);

fn identity(flaw: &Flaw, renames: &[(Id, Id)]) -> Identity {
    let renamed = |id| renames.iter().fold(id, |id, (from, to)| if id == *from { *to } else { id });
    let (finding, (key, target)) = (&flaw.finding, flaw.policy.unzip());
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
    let tally = |flaws: &[T]| {
        let mut counts = FxHashMap::<K, usize>::default();
        flaws.iter().for_each(|flaw| *counts.entry(key(*flaw)).or_default() += 1);
        counts
    };
    let (in_old, in_new) = (tally(old), tally(new));
    for (flaws, mut others) in [(old, in_new), (new, in_old)] {
        flaws.retain(|flaw| {
            others
                .get_mut(&key(*flaw))
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_none()
        });
    }
}
