//! Completion. The token being typed is swapped for a marker, and the text is read as if it were
//! finished.

use axiom_analysis::checker::Notes;
use axiom_schema::graph::{NodeKind, Type};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, FileId, Id, Role, with_stack};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::{CURSOR, Kind, Step, Token, Tree, escaped, quoted, tokens};
use rustc_hash::FxHashSet;
use serde_json::Value;

use crate::candidates::{Slot, slot_by_key};
use crate::excerpt::callee;
use crate::graph_file::GraphFile;
use crate::guide::Guide;
use crate::segment::repaired_node;
use crate::symbols::{matches, steps_in};
use crate::{Application, Edit, Sort, Span, meet};

/// How many ids are offered at once. The editor asks again as more is typed.
const MOST_IDS: usize = 100;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Completion {
    pub label: String,
    pub sort: Sort,
    pub detail: Option<String>,
    /// Plain text.
    pub documentation: Option<String>,
    pub edit: Edit,
    /// Whether the edit's text has tab stops, in the snippet syntax of LSP.
    pub is_snippet: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Completions {
    /// Best first.
    pub items: Vec<Completion>,
    pub is_incomplete: bool,
}

/// The token being typed, and the completions for it so far.
pub(crate) struct Completer {
    /// Where the marker stands in the tree.
    pub at: usize,
    /// What a completion replaces: all but the quotes.
    span: Span,
    /// Whether it has its opening quote, and its closing one.
    quotes: [bool; 2],
    /// What stands before the cursor, in lower case.
    typed: String,
    pub found: Completions,
}

impl Completer {
    /// Puts the marker among `tokens`, in the place of the one at `offset` if there is one.
    pub(crate) fn start(text: &str, tokens: &mut Vec<Token>, offset: usize) -> Self {
        let position = tokens.partition_point(|token| match token.kind {
            Kind::Word | Kind::Text { is_closed: false } => token.span.end < offset,
            _ => token.span.end <= offset,
        });
        let (token, span, quotes) =
            match tokens.get(position).map(|token| (token.kind, token.span.clone())) {
                Some((Kind::Text { is_closed }, token)) if token.start < offset => (
                    Some(token.clone()),
                    token.start + 1..if is_closed { token.end - 1 } else { offset },
                    [true, is_closed],
                ),
                Some((Kind::Word, token)) if token.start <= offset => {
                    (Some(token.clone()), token, [false; 2])
                }
                _ => (None, offset..offset, [false; 2]),
            };
        let at = token.as_ref().map_or(offset, |token| token.start);
        match token {
            Some(_) => tokens[position].kind = Kind::Cursor,
            None => {
                let gap =
                    &text[position.checked_sub(1).map_or(0, |last| tokens[last].span.end)..offset];
                let gap = &gap[gap.trim_ascii_end().len()..];
                // A line that is still empty says nothing by its indentation.
                let (indent, starts_line) = (usize::MAX, gap.contains('\n'));
                tokens.insert(
                    position,
                    Token { kind: Kind::Cursor, span: at..at + 1, indent, starts_line },
                );
            }
        }
        Self {
            at,
            typed: text[span.start..offset].to_lowercase(),
            span,
            quotes,
            found: Completions::default(),
        }
    }

    /// Where the token ends, after its closing quote.
    fn end(&self) -> usize {
        self.span.end + usize::from(self.quotes[1])
    }

    fn add(
        &mut self,
        label: &str,
        sort: Sort,
        edit: Edit,
        documentation: Option<&str>,
    ) -> &mut Completion {
        let (label, documentation) = (label.to_owned(), documentation.map(str::to_owned));
        self.found.items.push_mut(Completion {
            label,
            sort,
            detail: None,
            documentation,
            edit,
            is_snippet: false,
        })
    }

    fn add_string(
        &mut self,
        word: &str,
        sort: Sort,
        documentation: Option<&str>,
    ) -> &mut Completion {
        let [open, close] = self.quotes.map(|is_there| if is_there { "" } else { "\"" });
        let edit = Edit { span: self.span.clone(), text: [open, &escaped(word), close].concat() };
        self.add(word, sort, edit, documentation)
    }

    /// `text` starts with a quote if the token does.
    fn add_snippet(&mut self, label: &str, sort: Sort, text: &str, documentation: Option<&str>) {
        let span = self.span.start..self.end();
        let edit = Edit { span, text: text[usize::from(self.quotes[0])..].to_owned() };
        self.add(label, sort, edit, documentation).is_snippet = true;
    }

    /// What the schema has for the marker, which `trail` leads to from where `guide` applies.
    pub(crate) fn add_from_schema(&mut self, guide: Guide, tree: &Tree, trail: &[Step]) {
        let Some((step, outer)) = trail.split_last() else { return };
        let container = guide.along(tree, outer);
        if step.is_on_key(self.at) {
            let is_bare = !self.quotes[1] && step.value.span.is_empty();
            for key in container.keys(tree, step.container) {
                if tree.member(step.container, key.name).is_some() {
                    continue;
                }
                let about = key.guide.description();
                if !is_bare {
                    self.add_string(key.name, Sort::Key, about);
                    continue;
                }
                let is_tag = key.guide.tag_key().is_none() && container.tag_key() == Some(key.name);
                let value = if is_tag { "\"$1\"".to_owned() } else { key.guide.blank(&mut 0) };
                let member = format!("{}: {value}", quoted(key.name).replace('$', "\\$"));
                self.add_snippet(key.name, Sort::Key, &member, about);
            }
        } else if container.is_tag(tree, step) {
            for (form, about) in container.forms() {
                self.add_string(form, Sort::Word, about);
            }
        } else {
            let value = container.along(tree, std::slice::from_ref(step));
            self.add_words(value.words());
            if !self.quotes[0] {
                for (form, about) in value.forms() {
                    let text = object(&value.snippet(form, &mut 0));
                    self.add_snippet(form, Sort::Snippet, &text, about);
                }
            }
        }
    }

    fn add_words(&mut self, words: Vec<Value>) {
        for word in words {
            if let Value::String(word) = &word {
                self.add_string(word, Sort::Word, None);
            } else if !self.quotes[0] {
                let edit = Edit { span: self.span.clone(), text: word.to_string() };
                self.add(&word.to_string(), Sort::Word, edit, None);
            }
        }
    }

    /// `step` holds the marker. A key that its object has already is not offered again.
    pub(crate) fn add_ids(
        &mut self,
        application: &Application,
        slot: &Slot,
        tree: &Tree,
        step: &Step,
    ) {
        let mut seen = FxHashSet::default();
        if step.is_on_key(self.at) {
            seen.extend(step.container.entries().iter().map(|entry| tree.string(&entry.key)));
        }
        let (mut count, mut is_cut) = (0, false);
        for candidate in application.candidates(slot) {
            let id = candidate.id().as_str();
            if !matches(id, &self.typed) || !seen.insert(id.into()) {
                continue;
            }
            if count == MOST_IDS {
                is_cut = true;
                break;
            }
            let (sort, detail, name) = candidate.description();
            self.add_string(id, sort, name).detail = detail;
            count += 1;
        }
        // What was typed has narrowed the list, so deleting it must widen it again.
        self.found.is_incomplete = is_cut || !self.typed.is_empty();
    }

    fn add_whole_nodes(&mut self, tree: &Tree, trail: &[Step], is_last: bool) {
        let node = Guide::nodes().along(tree, trail);
        for (kind, about) in node.forms() {
            let id = format!("${{1:{}_name}}", kind.replace('-', "_"));
            let body = object(&node.snippet(kind, &mut 1));
            let comma = if is_last { "" } else { "," };
            self.add_snippet(kind, Sort::Snippet, &format!("\"{id}\": {body}{comma}"), about);
        }
    }
}

fn object(members: &[String]) -> String {
    format!("{{\n\t{}\n}}", members.join(",\n\t"))
}

impl Application {
    pub fn complete(&self, file: FileId, offset: usize) -> Completions {
        let offset = self.text(file).floor_char_boundary(offset);
        let is_among_nodes = |file: &&GraphFile| {
            !file.segments.is_empty() && meet(&file.nodes_span, &(offset..offset))
        };
        with_stack(|| match self.graph_file(file).filter(is_among_nodes) {
            Some(file) => self.complete_in_nodes(file, offset),
            None => self.complete_outside_nodes(file, offset),
        })
    }

    fn complete_outside_nodes(&self, file: FileId, offset: usize) -> Completions {
        let text = self.text(file);
        let mut all = match self.graph_file(file) {
            Some(file) => file.outer_tokens(),
            None => tokens(text, 0..text.len()).collect(),
        };
        let mut completer = Completer::start(text, &mut all, offset);
        let tree = Tree::value(text, &all);
        let trail = tree.root.trail(completer.at);
        completer.add_from_schema(Guide::of_file(file), &tree, &trail);
        let Some(step) = trail.last() else { return completer.found };
        let slot = match file {
            FileId::Document(_) if tree.key(step).is_some_and(|key| key == "id") => None,
            FileId::Document(_) => slot_by_key(&tree, &trail, completer.at),
            FileId::Nodes(_) => None,
            FileId::Policies(_) => self.slot_in_policies(&tree, &trail),
        };
        if let Some(slot) = slot {
            completer.add_ids(self, &slot, &tree, step);
        }
        completer.found
    }

    fn complete_in_nodes(&self, file: &GraphFile, offset: usize) -> Completions {
        let span = file.segment_span(file.segment_at(offset));
        let mut all: Vec<_> = tokens(&file.text, span.clone()).collect();
        let mut completer = Completer::start(&file.text, &mut all, offset);
        let tree = Tree::members(&file.text, &all, span);
        let trail = tree.root.trail(completer.at);
        match &trail[..] {
            [only] if only.is_on_key(completer.at) && only.value.span.is_empty() => {
                let end = file.nodes_span.end;
                let next = tokens(&file.text, completer.end().min(end)..end).next();
                let is_last = next.is_none_or(|token| token.kind == Kind::Comma);
                completer.add_whole_nodes(&tree, &trail, is_last);
            }
            [_, _, ..] => {
                completer.add_from_schema(Guide::nodes(), &tree, &trail);
                self.add_from_graph(&mut completer, &tree, &trail);
            }
            _ => {}
        }
        completer.found
    }

    /// Adds the ids, or the words of an enum, that fit at the end of `trail`, inside a node.
    fn add_from_graph(&self, completer: &mut Completer, tree: &Tree, trail: &[Step]) {
        let [first, .., last] = trail else { return };
        let entry = tree.root.entries().iter().find(|it| std::ptr::eq(&it.value, first.value));
        let Some(node) = entry.and_then(|entry| repaired_node(tree, entry, self.graph())) else {
            return;
        };
        if let Some(slot) = self.slot_in_node(&node, tree, trail) {
            completer.add_ids(self, &slot, tree, last);
        }
        if !last.is_on_key(completer.at)
            && let Some(value_type) = self.seed_type(&node, tree, trail)
            && let Type::Enum { values } = value_type.bare()
        {
            completer.add_words(values.iter().map(|word| Value::from(word.as_str())).collect());
        }
    }

    /// What the marker in `node` stands for, if that is an id.
    fn slot_in_node(&self, node: &StoredNode, tree: &Tree, trail: &[Step]) -> Option<Slot> {
        let mut role = None;
        node.for_each_mention(|mention| {
            if mention.id.as_str() == CURSOR {
                role.get_or_insert(mention.role);
            }
        });
        let notes = || Notes::of(&self.database.reader(), node);
        let key = tree.key(trail.last()?).unwrap_or_default();
        let outer_key = trail.iter().nth_back(1).and_then(|outer| tree.key(outer));
        if role.is_none() && node.as_migration().is_some() {
            // The ids in a migration are no mentions, so its keys say what they stand for.
            return match &*key {
                "targetId" => Some(Slot::Value(notes().locals_at_cursor, Some(node.key()))),
                "fieldId" => {
                    let entity_id = tree.string_at(trail.get(2)?.value, "entityId");
                    let entity_id = entity_id.and_then(|id| Id::existing(&id));
                    Some(Slot::Field(entity_id.map(|entity_id| Type::Entity { entity_id })))
                }
                "entityId" => Some(Slot::Kind(NodeKind::Entity)),
                "stateId" => Some(Slot::Kind(NodeKind::State)),
                _ => None,
            };
        }
        Some(match role? {
            Role::Step => Slot::Step(steps_in(node).iter().map(|step| step.id).collect()),
            Role::Parameter if outer_key.is_some_and(|key| key == "bind") => {
                Slot::BindingOf(node.key())
            }
            Role::Value => Slot::Value(notes().locals_at_cursor, Some(node.key())),
            Role::Parameter => Slot::ParameterOf(callee(tree, trail)?),
            // An aggregate's `as` makes up a name.
            Role::RecordKey if key == "as" && node.as_query().is_some() => return None,
            Role::RecordKey => Slot::Field(self.seed_type(node, tree, &trail[..trail.len() - 1])),
            Role::Field if is_cursor_on_resource(node) => Slot::FieldOfResource(node.key()),
            Role::Node if node.as_authorization_policy().is_some() => Slot::Resource,
            Role::Field => Slot::Field(match node.kind() {
                NodeKind::Entity => Some(Type::Entity { entity_id: node.key() }),
                _ if key == "deduplicateBy" => {
                    let event = self.index().node(node.as_subscription()?.event_id)?;
                    Some(event.as_event()?.payload_type.clone())
                }
                _ => notes().holder_at_cursor,
            }),
            Role::Node if key == "submitButtonId" => Slot::Kind(NodeKind::Button),
            Role::Node if node.kind().is_ui() => Slot::Ui,
            role => Slot::of(role)?,
        })
    }

    /// The type of the part of a state's seed that `trail` leads to.
    fn seed_type(&self, node: &StoredNode, tree: &Tree, trail: &[Step]) -> Option<Type> {
        let [_, seed, inner @ ..] = trail else { return None };
        let declared =
            node.as_state().filter(|_| tree.key(seed).is_some_and(|key| key == "initialValue"))?;
        let mut part = &declared.value_type;
        for step in inner {
            part = match tree.key(step) {
                Some(key) => {
                    let entity = self.index().node(part.bare().entity()?)?.as_entity()?;
                    &entity.field(FieldId(Id::existing(&key)?))?.value_type
                }
                None => part.item()?,
            };
        }
        Some(part.clone())
    }
}

/// Whether the marker stands for a field of `axiom_resource`.
fn is_cursor_on_resource(node: &StoredNode) -> bool {
    let mut is_found = false;
    if let Some(allow) = node.as_authorization_policy().and_then(|policy| policy.allow.as_ref()) {
        allow.for_each(&mut |expr| {
            is_found |= expr.field_of_resource().is_some_and(|field| field.as_str() == CURSOR);
        });
    }
    is_found
}
