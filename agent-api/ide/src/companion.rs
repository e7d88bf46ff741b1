//! Files that speak of a graph without being one. But for policies they have no typed view, so a
//! key's name tells what its value is.

use axiom_analysis::rule::{self, did_you_mean};
use axiom_schema::{Finding, Id, Severity, nearest, with_stack};
use axiom_syntax::tree::{Form, Step, Tree, tokens};
use serde_json::Value;

use crate::candidates::{Slot, slot_by_key};
use crate::complete::Typing;
use crate::decorate::add_folds;
use crate::guide::{Guide, POLICIES_SCHEMA};
use crate::hover::{documentation, joined};
use crate::{Buffer, Completions, Diagnostic, Hover, Link, Span};

/// A file whose unknown ids are past this many is of another graph altogether.
const MOST_UNKNOWN_IDS: usize = 50;

/// The values of these hold users' data, whatever their keys are called.
const DATA: [&str; 8] = [
    "arguments",
    "payload",
    "payloads",
    "principals",
    "expectedState",
    "initialValue",
    "result",
    "metadata",
];

/// A scenario, a transaction script or the like, valid or not.
pub struct Companion<'a> {
    tree: Tree<'a>,
    schema: &'a Value,
    graph: Option<&'a Buffer>,
    is_policies: bool,
}

fn is_in_data(tree: &Tree, trail: &[Step]) -> bool {
    trail.iter().filter_map(|step| tree.key(step)).any(|key| DATA.contains(&&*key))
}

impl<'a> Companion<'a> {
    /// `schema` is the JSON Schema of such a file.
    pub fn new(text: &'a str, schema: &'a Value, graph: Option<&'a Buffer>) -> Self {
        Self { tree: with_stack(|| Tree::parse(text)), schema, graph, is_policies: false }
    }

    pub fn of_policies(text: &'a str, graph: Option<&'a Buffer>) -> Self {
        Self { is_policies: true, ..Self::new(text, &POLICIES_SCHEMA, graph) }
    }

    pub fn complete(&self, offset: usize) -> Completions {
        let text = self.tree.text;
        let mut all: Vec<_> = tokens(text, 0..text.len()).collect();
        let mut typing = Typing::start(text, &mut all, text.floor_char_boundary(offset));
        with_stack(|| {
            let tree = Tree::value(text, &all);
            let trail = tree.root.trail(typing.at);
            typing.add_from_schema(Guide::new(self.schema), &tree, &trail);
            if let Some((graph, step)) = self.graph.zip(trail.last()) {
                let is_record_key = step.is_on_key(typing.at) && typing.found.items.is_empty();
                let slot = match self.is_policies {
                    true => graph.policy_slot(&tree, &trail, typing.at),
                    false => slot_by_key(&tree, &trail, typing.at)
                        .or(is_record_key.then_some(Slot::Field(None))),
                };
                slot.iter().for_each(|slot| typing.add_ids(graph, slot, &tree, step));
            }
        });
        typing.found
    }

    /// The target lies in the text of the graph.
    pub fn definition(&self, offset: usize) -> Option<Link> {
        let (graph, trail) = (self.graph?, self.tree.root.trail(offset));
        let part = trail.last().map(|step| step.part(step.is_on_key(offset)))?;
        let id = self.tree.string(part);
        let target = match slot_by_key(&self.tree, &trail, offset) {
            _ if self.is_policies => with_stack(|| graph.policy_target(&self.tree, &trail, offset)),
            Some(Slot::ParameterOf(callee)) => {
                with_stack(|| graph.symbol_in(callee, Id::existing(&id)?))
            }
            _ => graph.symbol(&id),
        };
        Some(Link { origin: part.inside(), target: target? })
    }

    pub fn hover(&self, offset: usize) -> Option<Hover> {
        let trail = self.tree.root.trail(offset);
        let span = trail.last().map(|step| step.part(step.is_on_key(offset)))?.inside();
        let about_id = self
            .definition(offset)
            .zip(self.graph)
            .map(|(link, graph)| with_stack(|| graph.about(&link.target)));
        joined(
            span,
            [about_id
                .or_else(|| documentation(Guide::new(self.schema), &self.tree, &trail, offset))],
        )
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
            let is_checked = |is_key| {
                let key = self.tree.key(step).unwrap_or_default();
                !is_in_data(&self.tree, &outer[..outer.len().saturating_sub(usize::from(is_key))])
                    && (is_key || key != "id")
            };
            for part in [true, false]
                .into_iter()
                .filter(|is_key| is_checked(*is_key))
                .map(|is_key| step.part(is_key))
            {
                let is_id = matches!(part.form, Form::Text { is_closed: true })
                    && found.len() < MOST_UNKNOWN_IDS;
                let slot = is_id.then(|| slot_by_key(&self.tree, trail, part.span.start)).flatten();
                found.extend(slot.and_then(|slot| {
                    self.unknown(&self.tree.string(part), &slot, part.span.clone())
                }));
            }
        };
        with_stack(|| self.tree.root.walk(&mut Vec::new(), &mut check));
        found.dedup_by(|one, other| one.span == other.span);
        found
    }

    fn unknown(&self, id: &str, slot: &Slot, span: Span) -> Option<Diagnostic> {
        let graph = self.graph?;
        let node = |id| graph.index().node(id);
        let message = match *slot {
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
            nearest(id, graph.candidates(slot).map(|it| it.id().as_str())).map(did_you_mean);
        Some(Diagnostic { finding, span, related: Vec::new() })
    }
}
