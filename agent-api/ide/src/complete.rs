//! Completion. The token being typed is swapped for a marker, and the text is read as if it were
//! finished.

use axiom_analysis::checker::Notes;
use axiom_schema::graph::{NodeKind, Type};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Role, with_stack};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::{CURSOR, Kind, Step, Token, Tree, escaped, quoted, tokens};
use rustc_hash::FxHashSet;
use serde_json::Value;

use crate::candidates::{Slot, slot_by_key};
use crate::guide::{GRAPH_SCHEMA, Guide};
use crate::piece::repaired_node;
use crate::site::callee;
use crate::symbols::matches;
use crate::{Buffer, Edit, Sort, Span};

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
pub(crate) struct Typing {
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

impl Typing {
    /// Puts the marker among `tokens`.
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

    /// That of the token, with its closing quote.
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
            for key in container
                .keys(tree, step.container)
                .iter()
                .filter(|key| tree.member(step.container, key.name).is_none())
            {
                let value =
                    if key.guide.tag_key().is_none() && container.tag_key() == Some(key.name) {
                        "\"$1\"".to_owned()
                    } else {
                        key.guide.blank(&mut 0)
                    };
                match is_bare {
                    true => self.add_snippet(
                        key.name,
                        Sort::Key,
                        &format!("{}: {value}", quoted(key.name).replace('$', "\\$")),
                        key.guide.description(),
                    ),
                    false => _ = self.add_string(key.name, Sort::Key, key.guide.description()),
                }
            }
        } else if container
            .tag_key()
            .is_some_and(|tag| tree.key(step).is_some_and(|key| key == tag))
        {
            container
                .forms()
                .into_iter()
                .for_each(|(form, about)| _ = self.add_string(form, Sort::Word, about));
        } else {
            let value = container.along(tree, std::slice::from_ref(step));
            self.add_words(value.words());
            for (form, about) in
                value.forms().into_iter().filter(|_| !self.quotes[0]).collect::<Vec<_>>()
            {
                self.add_snippet(form, Sort::Snippet, &object(&value.snippet(form, &mut 0)), about);
            }
        }
    }

    fn add_words(&mut self, words: Vec<Value>) {
        for word in words {
            match word {
                Value::String(word) => _ = self.add_string(&word, Sort::Word, None),
                _ if self.quotes[0] => {}
                word => {
                    _ = self.add(
                        &word.to_string(),
                        Sort::Word,
                        Edit { span: self.span.clone(), text: word.to_string() },
                        None,
                    )
                }
            }
        }
    }

    /// `step` holds the marker. A key that its object has already is not offered again.
    pub(crate) fn add_ids(&mut self, graph: &Buffer, slot: &Slot, tree: &Tree, step: &Step) {
        let keys = step
            .container
            .entries()
            .iter()
            .filter(|_| step.is_on_key(self.at))
            .map(|entry| tree.string(&entry.key));
        let mut seen: FxHashSet<_> = keys.collect();
        let typed = self.typed.clone();
        let mut fitting = graph
            .candidates(slot)
            .filter(|it| matches(it.id().as_str(), &typed) && seen.insert(it.id().as_str().into()));
        for candidate in fitting.by_ref().take(MOST_IDS) {
            let (sort, detail, name) = candidate.description();
            self.add_string(candidate.id().as_str(), sort, name).detail = detail;
        }
        // What was typed has narrowed the list, so deleting it must widen it again.
        self.found.is_incomplete = !typed.is_empty() || fitting.next().is_some();
    }

    fn add_whole_nodes(&mut self, tree: &Tree, trail: &[Step], is_last: bool) {
        let node = Guide::nodes().along(tree, trail);
        for (kind, about) in node.forms() {
            let (id, body) = (
                format!("${{1:{}_name}}", kind.replace('-', "_")),
                object(&node.snippet(kind, &mut 1)),
            );
            self.add_snippet(
                kind,
                Sort::Snippet,
                &format!("\"{id}\": {body}{}", if is_last { "" } else { "," }),
                about,
            );
        }
    }
}

fn object(members: &[String]) -> String {
    format!("{{\n\t{}\n}}", members.join(",\n\t"))
}

impl Buffer {
    pub fn complete(&self, offset: usize) -> Completions {
        let offset = self.text.floor_char_boundary(offset);
        with_stack(|| {
            match self.pieces.is_empty() || !(self.nodes.start..=self.nodes.end).contains(&offset) {
                true => self.complete_in_shell(offset),
                false => self.complete_in_nodes(offset),
            }
        })
    }

    fn complete_in_shell(&self, offset: usize) -> Completions {
        let mut all = self.shell_tokens();
        let mut typing = Typing::start(&self.text, &mut all, offset);
        let tree = Tree::value(&self.text, &all);
        let trail = tree.root.trail(typing.at);
        typing.add_from_schema(Guide::new(&GRAPH_SCHEMA), &tree, &trail);
        let is_own_id = trail.last().and_then(|step| tree.key(step)).is_some_and(|key| key == "id");
        if let Some((slot, step)) =
            slot_by_key(&tree, &trail, typing.at).zip(trail.last()).filter(|_| !is_own_id)
        {
            typing.add_ids(self, &slot, &tree, step);
        }
        typing.found
    }

    fn complete_in_nodes(&self, offset: usize) -> Completions {
        let range = self.piece_span(self.piece_at(offset));
        let mut all: Vec<_> = tokens(&self.text, range.clone()).collect();
        let mut typing = Typing::start(&self.text, &mut all, offset);
        let tree = Tree::members(&self.text, &all, range);
        let trail = tree.root.trail(typing.at);
        match &trail[..] {
            [only] if only.is_on_key(typing.at) && only.value.span.is_empty() => {
                let next =
                    tokens(&self.text, typing.end().min(self.nodes.end)..self.nodes.end).next();
                typing.add_whole_nodes(
                    &tree,
                    &trail,
                    next.is_none_or(|token| token.kind == Kind::Comma),
                );
            }
            [first, .., last] => {
                typing.add_from_schema(Guide::nodes(), &tree, &trail);
                let entry = tree
                    .root
                    .entries()
                    .iter()
                    .find(|entry| std::ptr::eq(&entry.value, first.value));
                if let Some(node) =
                    entry.and_then(|entry| repaired_node(&tree, entry, self.graph()))
                {
                    self.slot(&node, &tree, &trail)
                        .iter()
                        .for_each(|slot| typing.add_ids(self, slot, &tree, last));
                    let value_type =
                        self.seed_type(&node, &tree, &trail).filter(|_| !last.is_on_key(typing.at));
                    if let Some(Type::Enum { values }) = value_type.as_ref().map(Type::bare) {
                        typing.add_words(
                            values.iter().map(|word| Value::from(word.as_str())).collect(),
                        );
                    }
                }
            }
            _ => {}
        }
        typing.found
    }

    /// What the marker in `node` stands for, if that is an id.
    fn slot(&self, node: &StoredNode, tree: &Tree, trail: &[Step]) -> Option<Slot> {
        let mut role = None;
        node.for_each_mention(|mention| {
            role = role.or((mention.id.as_str() == CURSOR).then_some(mention.role))
        });
        let notes = || Notes::of(&self.database.reader(), node);
        let key = tree.key(trail.last()?).unwrap_or_default();
        Some(match role? {
            Role::Value => Slot::Value(notes().locals_at_cursor, Some(node.key())),
            Role::Parameter => Slot::ParameterOf(callee(tree, trail)?),
            Role::RecordKey => Slot::Field(self.seed_type(node, tree, &trail[..trail.len() - 1])),
            Role::Field => Slot::Field(match node.kind() {
                NodeKind::Entity => Some(Type::Entity { entity_id: node.key() }),
                _ if key == "deduplicateBy" => Some(
                    self.index()
                        .node(node.as_subscription()?.event_id)?
                        .as_event()?
                        .payload_type
                        .clone(),
                ),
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
        let part =
            inner.iter().try_fold(&declared.value_type, |outer, step| match tree.key(step) {
                Some(key) => {
                    let entity = self.index().node(outer.bare().entity()?)?.as_entity()?;
                    Some(&entity.field(FieldId(axiom_schema::Id::existing(&key)?))?.value_type)
                }
                None => outer.item(),
            });
        part.cloned()
    }
}
