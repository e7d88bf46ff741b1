//! A finding as a check raises it.

use axiom_schema::graph::NodeKind;
use axiom_schema::shape::{Part, Shape, ShapeError, ShapeErrorKind};
use axiom_schema::{FieldId, FileId, Finding, Id, Severity};
use axiom_syntax::graph::PolicyKey;
use serde_json::{Value, json};

use super::Rule;

/// What an id that names nothing suitable should have named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wanted {
    Kind(NodeKind),
    Ui,
    Node,
    Field,
    /// Something that a `ref` in this node can name.
    Value(Id),
    /// A step of this workflow.
    Step(Id),
}

/// A finding that still lacks its help. Finding the nearest id reads every id, so it waits until
/// the finding is shown.
#[derive(Clone, Debug, PartialEq)]
pub struct RawFinding {
    pub rule: &'static Rule,
    pub finding: Finding,
    pub unknown: Option<(Id, Wanted)>,
    pub browser_only: bool,
    /// The key and the target of the declaration that it is about.
    pub policy: Option<(PolicyKey, Id)>,
}

impl RawFinding {
    /// For a place that has no typed value.
    pub(crate) fn at(rule: &'static Rule, file: FileId, pointer: String, message: String) -> Self {
        let mut raw = Self::new(rule, message);
        (raw.finding.file, raw.finding.pointer) = (file, pointer);
        raw
    }

    fn new(rule: &'static Rule, message: String) -> Self {
        let finding = Finding::new(rule.code, rule.severity, message, String::new());
        Self { rule, finding, unknown: None, browser_only: false, policy: None }
    }

    pub fn field(&mut self, id: FieldId) -> &mut Self {
        self.finding.field_id = Some(id);
        self
    }

    pub fn details(&mut self, details: Value) -> &mut Self {
        self.finding.details = Some(details);
        self
    }

    pub fn path(&mut self, path: impl ToString) -> &mut Self {
        self.finding.path = Some(path.to_string());
        self
    }

    /// Replaces the rule's general advice.
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.finding.help = Some(help.into());
        self
    }

    /// Offers the nearest of a few known words, if one is close.
    pub(crate) fn suggest<'a>(
        &mut self,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        self.finding.help =
            axiom_schema::nearest(word, known).map(did_you_mean).or(self.finding.help.take());
        self
    }

    /// Offers the nearest id of the graph, once the finding is shown.
    pub fn unknown(&mut self, id: Id, wanted: Wanted) -> &mut Self {
        self.unknown = Some((id, wanted));
        self
    }

    /// For the milder case of a rule that is usually an error.
    pub fn warning(&mut self) -> &mut Self {
        self.finding.severity = Severity::Warning;
        self
    }

    pub(crate) fn recast(&mut self, rule: &'static Rule) -> &mut Self {
        (self.rule, self.finding.code, self.finding.severity) = (rule, rule.code, rule.severity);
        self
    }

    /// Points further into the reported part. `pointer` starts with a slash.
    pub fn below(&mut self, pointer: &str) -> &mut Self {
        self.finding.pointer.push_str(pointer);
        self
    }
}

pub fn did_you_mean(word: &str) -> String {
    format!("Did you mean `{word}`?")
}

/// The word that a finding's help offers in place of the one written.
pub fn suggested(finding: &Finding) -> Option<&str> {
    finding.help.as_deref()?.strip_prefix("Did you mean `")?.strip_suffix("`?")
}

/// The findings about one node, one edge or the header.
#[derive(Default)]
pub(crate) struct RawFindings(Vec<(Part, RawFinding)>);

impl RawFindings {
    /// `part` must be a reference into the value being checked, not to a copy: its address gives
    /// the pointer.
    pub(crate) fn report(
        &mut self,
        rule: &'static Rule,
        part: &impl Shape,
        message: impl Into<String>,
    ) -> &mut RawFinding {
        &mut self.0.push_mut((Part::of(part), RawFinding::new(rule, message.into()))).1
    }

    /// Adds those of `others` that `keep` passes, as it leaves them.
    pub(crate) fn adopt(&mut self, mut others: Self, keep: impl Fn(&mut RawFinding) -> bool) {
        others.0.retain_mut(|(_, raw)| keep(raw));
        self.0.append(&mut others.0);
    }

    /// Reports what decoding `root` noticed.
    pub(crate) fn report_error(
        &mut self,
        rule: &'static Rule,
        root: &impl Shape,
        error: &ShapeError,
    ) -> &mut RawFinding {
        let raw = self.report(rule, root, &error.message);
        raw.finding.help = error.suggestion.map(did_you_mean);
        raw.below(&error.pointer).details(json!({"expected": error.expected}))
    }

    /// Reports the shape_errors of `root` that make a graph invalid.
    pub(crate) fn report_shape(&mut self, root: &impl Shape, shape_errors: &[ShapeError]) {
        for error in shape_errors {
            match error.kind {
                ShapeErrorKind::Malformed => self.report_error(&super::INVALID_SHAPE, root, error),
                ShapeErrorKind::DuplicateKey => {
                    self.report_error(&super::DUPLICATE_KEY, root, error)
                }
                _ => continue,
            };
        }
    }

    /// Gives each finding its pointer. `root` is the value that was checked, and `prefix` gives the
    /// pointer to it.
    pub(crate) fn locate(
        self,
        root: &impl Shape,
        prefix: impl FnOnce() -> String,
    ) -> Vec<RawFinding> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let (prefix, pointers) = (prefix(), root.pointers(self.0.iter().map(|(part, _)| *part)));
        let located = self.0.into_iter().map(|(part, mut raw)| {
            debug_assert!(
                pointers.contains_key(&part),
                "{} names a part outside its node",
                raw.rule.code
            );
            let within = pointers.get(&part).map_or("", String::as_str);
            raw.finding.pointer = format!("{prefix}{within}{}", raw.finding.pointer);
            raw
        });
        located.collect()
    }
}
