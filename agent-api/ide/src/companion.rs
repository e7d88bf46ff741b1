//! Files that speak of an application without being a part of it. They have no typed view, so a
//! key's name tells what its value is.

use axiom_analysis::rule::{self, did_you_mean};
use axiom_schema::graph::NodeKind;
use axiom_schema::{Finding, Id, Severity, nearest, with_stack};
use axiom_syntax::tree::{Form, Step, Tree, tokens};
use serde_json::Value;

use crate::candidates::{Slot, slot_by_key};
use crate::complete::Completer;
use crate::decorate::add_folds;
use crate::guide::Guide;
use crate::hover::{documentation, joined};
use crate::{Application, Completions, Diagnostic, Hover, Link, Span};

/// A file with more unknown ids than this is likely about another graph, so no more are listed.
const MOST_UNKNOWN_IDS: usize = 50;

/// The values of these hold users' data, whatever their keys are called.
const DATA: [&str; 12] = [
    "arguments",
    "payload",
    "payloads",
    "principals",
    "expectedState",
    "initialValue",
    "result",
    "dataset",
    "messages",
    "items",
    "aggregateRows",
    "metadata",
];

/// A scenario, a transaction script or the like, valid or not.
pub struct Companion<'a> {
    tree: Tree<'a>,
    schema: &'a Value,
    application: Option<&'a Application>,
}

fn is_in_data(tree: &Tree, trail: &[Step]) -> bool {
    trail.iter().filter_map(|step| tree.key(step)).any(|key| DATA.contains(&&*key))
}

impl<'a> Companion<'a> {
    /// `schema` is the JSON Schema of such a file.
    pub fn new(text: &'a str, schema: &'a Value, application: Option<&'a Application>) -> Self {
        Self { tree: with_stack(|| Tree::parse(text)), schema, application }
    }

    pub fn complete(&self, offset: usize) -> Completions {
        let text = self.tree.text;
        let mut all: Vec<_> = tokens(text, 0..text.len()).collect();
        let mut completer = Completer::start(text, &mut all, text.floor_char_boundary(offset));
        with_stack(|| {
            let tree = Tree::value(text, &all);
            let trail = tree.root.trail(completer.at);
            completer.add_from_schema(Guide::new(self.schema), &tree, &trail);
            let Some((application, step)) = self.application.zip(trail.last()) else { return };
            // An object for which the schema has no keys is taken for a record.
            let is_record_key = step.is_on_key(completer.at) && completer.found.items.is_empty();
            let slot = slot_by_key(&tree, &trail, completer.at);
            if let Some(slot) = slot.or(is_record_key.then_some(Slot::Field(None))) {
                completer.add_ids(application, &slot, &tree, step);
            }
        });
        completer.found
    }

    /// The target lies in a file of the application.
    pub fn definition(&self, offset: usize) -> Option<Link> {
        let (application, trail) = (self.application?, self.tree.root.trail(offset));
        let part = trail.last().map(|step| step.part(step.is_on_key(offset)))?;
        let id = self.tree.string(part);
        let target = match slot_by_key(&self.tree, &trail, offset) {
            Some(Slot::ParameterOf(callee)) => {
                with_stack(|| application.symbol_in(callee, Id::existing(&id)?))
            }
            _ => application.symbol(&id),
        };
        Some(Link { origin: part.inside(), target: target? })
    }

    pub fn hover(&self, offset: usize) -> Option<Hover> {
        let trail = self.tree.root.trail(offset);
        let span = trail.last().map(|step| step.part(step.is_on_key(offset)))?.inside();
        let section = match self.definition(offset).zip(self.application) {
            Some((link, application)) => Some(with_stack(|| application.about(&link.target))),
            None => documentation(Guide::new(self.schema), &self.tree, &trail, offset),
        };
        joined(span, [section])
    }

    pub fn folds(&self, limit: usize) -> Vec<Span> {
        let mut folds = Vec::new();
        with_stack(|| add_folds(&self.tree, &self.tree.root, &mut folds));
        folds.truncate(limit);
        folds
    }

    /// The ids that the graph lacks. They are warnings, since a scenario may ask for something
    /// unknown on purpose.
    pub fn unknown_ids(&self) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        let mut check = |trail: &[Step]| {
            let (step, outer) = trail.split_last().expect("a walk visits members");
            let mut parts = Vec::new();
            // The keys of `arguments` and the like are ids, although their values are data.
            if !is_in_data(&self.tree, &outer[..outer.len().saturating_sub(1)]) {
                parts.push(step.part(true));
            }
            if !is_in_data(&self.tree, outer) && self.tree.key(step).is_none_or(|key| key != "id") {
                parts.push(step.value);
            }
            for part in parts {
                if part.form == (Form::Text { is_closed: true })
                    && found.len() < MOST_UNKNOWN_IDS
                    && let Some(slot) = slot_by_key(&self.tree, trail, part.span.start)
                {
                    found.extend(self.unknown(&self.tree.string(part), &slot, part.span.clone()));
                }
            }
        };
        with_stack(|| self.tree.root.walk(&mut Vec::new(), &mut check));
        found.dedup_by(|one, other| one.span == other.span);
        found
    }

    fn unknown(&self, id: &str, slot: &Slot, span: Span) -> Option<Diagnostic> {
        let application = self.application?;
        let node = |id| application.index().node(id);
        let is_entity =
            || Id::existing(id).and_then(node).is_some_and(|it| it.as_entity().is_some());
        let message = match *slot {
            // Where a scenario reads a state, an entity stands for its table.
            Slot::Kind(NodeKind::State) if is_entity() => return None,
            // An authority numbers its live queries, so the graph does not know them.
            Slot::Kind(NodeKind::Subscription) if id.starts_with("live_") => return None,
            Slot::Kind(kind)
                if Id::existing(id).and_then(node).is_none_or(|node| node.kind() != kind) =>
            {
                format!("the graph has no {kind} `{id}`")
            }
            Slot::ParameterOf(callee)
                if node(callee)?.parameters().iter().all(|it| it.id.as_str() != id) =>
            {
                format!("`{callee}` has no parameter `{id}`")
            }
            _ => return None,
        };
        let mut finding =
            Finding::new(rule::DANGLING_NODE_REF.code(), Severity::Warning, message, String::new());
        finding.help =
            nearest(id, application.candidates(slot).map(|it| it.id().as_str())).map(did_you_mean);
        Some(Diagnostic { finding, span, related: Vec::new() })
    }
}
