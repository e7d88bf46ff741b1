//! What an id, an expression or a key means.

use axiom_analysis::index::List;
use axiom_analysis::query;
use axiom_analysis::walk::Ids;
use axiom_schema::graph::{NodeKind, Type};
use axiom_schema::{FileId, Id, reserved, shortened, with_stack};
use axiom_syntax::compact;
use axiom_syntax::tree::{Step, Syntax, Tree};

use crate::excerpt::{Excerpt, WrittenId};
use crate::guide::Guide;
use crate::summary::{LONGEST_FORM, MOST_NAMED, authority, heading, member_line};
use crate::symbols::{declared_in, steps_in, with_type};
use crate::{Application, Sort, Span, Symbol};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hover {
    pub span: Span,
    /// Text from the graph stands only in code spans and blocks, so it cannot add markup.
    pub markdown: String,
}

/// At least `least` backticks, and more than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|it| it != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

fn code(text: &str) -> String {
    let (fence, line) = (fence(text, 1), text.replace(['\r', '\n'], " "));
    let pad = if fence.len() > 1 || line.is_empty() { " " } else { "" };
    format!("{fence}{pad}{line}{pad}{fence}")
}

fn block(text: &str) -> String {
    format!("{0}text\n{text}\n{0}", fence(text, 3))
}

/// An expression or a location as compact text.
pub(crate) fn one_line(tree: &Tree, part: &Syntax) -> Option<String> {
    let of_locations = ["stateId", "target", "selector", "sourceEntityId"];
    let is_location = of_locations.into_iter().any(|key| tree.member(part, key).is_some());
    (if is_location { compact::location } else { compact::expression })(&tree.to_value(part))
}

fn listed(label: &str, ids: impl ExactSizeIterator<Item = Id>) -> Option<String> {
    let count = ids.len();
    let named: Vec<_> = ids.take(MOST_NAMED).map(|id| code(id.as_str())).collect();
    let more = if count > MOST_NAMED {
        format!(" and {} more", count - MOST_NAMED)
    } else {
        String::new()
    };
    (count > 0).then(|| format!("{label}: {}{more}", named.join(", ")))
}

pub(crate) fn joined(
    span: Span,
    sections: impl IntoIterator<Item = Option<String>>,
) -> Option<Hover> {
    let markdown = sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n---\n\n");
    (!markdown.is_empty()).then_some(Hover { span, markdown })
}

/// What the schema says of the key at `offset`, or of the `kind` there.
pub(crate) fn documentation(
    guide: Guide,
    tree: &Tree,
    trail: &[Step],
    offset: usize,
) -> Option<String> {
    let (step, outer) = trail.split_last()?;
    let container = guide.along(tree, outer);
    if container.is_tag(tree, step) {
        let word = tree.string(step.value);
        let (_, about) = container.forms().into_iter().find(|(form, _)| word == *form)?;
        return about.map(str::to_owned);
    }
    let value = container.along(tree, std::slice::from_ref(step));
    let words: Vec<_> = value.words().iter().filter_map(|word| word.as_str().map(code)).collect();
    let words = (!words.is_empty()).then(|| format!("One of {}.", words.join(", ")));
    let parts: Vec<_> = value.description().map(str::to_owned).into_iter().chain(words).collect();
    (step.is_on_key(offset) && !parts.is_empty()).then(|| parts.join("\n\n"))
}

/// The names that an authorization policy, a step or a transform sees, and that nothing declares.
fn about_reserved(id: Id) -> Option<String> {
    let meaning = match id.as_str() {
        reserved::OPERATION => {
            "What the caller asks to do, such as `action.invoke` or `workflow.start`."
        }
        reserved::RESOURCE => {
            "What the caller asks for, as `{id, kind}`. An instance of a workflow also has \
             `workflowId`, `status` and `ownerFingerprint`."
        }
        reserved::WORKFLOW_PRINCIPAL => "The caller who started the instance, or null.",
        reserved::WORKFLOW_EVENT => "The payload of the event that this step waits for.",
        reserved::MIGRATION_OLD => {
            "The record, or the state's value, as the earlier operations have left it."
        }
        _ => return None,
    };
    Some(format!("{}\n{meaning}", block(&format!("scope {id}"))))
}

impl Application {
    pub fn hover(&self, file: FileId, offset: usize) -> Option<Hover> {
        with_stack(|| match self.id_at(file, offset) {
            Some((excerpt, written)) => self.hover_on_id(&excerpt, written, offset),
            None => self.hover_on_syntax(&self.excerpt_at(file, offset)?, offset),
        })
    }

    fn hover_on_id(&self, excerpt: &Excerpt, written: WrittenId, offset: usize) -> Option<Hover> {
        let symbol = self.resolve(excerpt, &written);
        let kind = excerpt.tree.string_at(excerpt.trail(offset).last()?.container, "kind");
        let shows_type = symbol.as_ref().is_some_and(|symbol| match symbol.sort {
            Sort::Node(kind) => kind == NodeKind::State,
            _ => true,
        });
        // The expression `ref` is its id and that id's type, which the first section has already.
        let is_repetition = shows_type && kind.is_some_and(|kind| kind == "ref");
        let expression = if is_repetition { None } else { self.about_expression(excerpt, offset) };
        let about = symbol.map(|symbol| self.about(&symbol));
        let is_in_workflow = excerpt.node().is_some_and(|node| node.as_workflow().is_some());
        let meaning = about_reserved(written.id).filter(|_| about.is_none() || is_in_workflow);
        joined(written.span, [meaning, about, expression])
    }

    fn hover_on_syntax(&self, excerpt: &Excerpt, offset: usize) -> Option<Hover> {
        let trail = excerpt.trail(offset);
        let step = trail.last()?;
        let part = step.part(step.is_on_key(offset));
        let guide =
            if excerpt.node().is_some() { Guide::nodes() } else { Guide::of_file(excerpt.file) };
        // On a key, the expression to show is the key's value.
        let inside = if step.is_on_key(offset) { step.value.span.start } else { offset };
        let span = if part.is_container() { offset..offset } else { part.inside() };
        let documentation = documentation(guide, &excerpt.tree, &trail, offset);
        // The ids in a migration are no mentions, so its old record is found by its spelling.
        let is_old = !part.is_container() && excerpt.tree.string(part) == reserved::MIGRATION_OLD;
        let meaning = about_reserved(Id::new(reserved::MIGRATION_OLD)).filter(|_| is_old);
        joined(span, [documentation, meaning, self.about_expression(excerpt, inside)])
    }

    /// The innermost expression or location at `offset`.
    fn about_expression(&self, excerpt: &Excerpt, offset: usize) -> Option<String> {
        let mut expressions = excerpt.typed_parts(self, |notes| notes.expressions);
        expressions.retain(|(part, _)| part.span.contains(&offset));
        let (part, found) = expressions.into_iter().min_by_key(|(part, _)| part.span.len())?;
        let mut text = block(&shortened(&one_line(&excerpt.tree, part)?, LONGEST_FORM));
        if let Some(found) = found {
            text += &format!("\nType: {}", code(&found.to_string()));
        }
        Some(text)
    }

    fn scope_type(&self, scope: &Symbol) -> Option<Type> {
        let excerpt = self.excerpt_of(scope.container?)?;
        let mut binders = excerpt.typed_parts(self, |notes| notes.binders);
        binders.retain(|(part, _)| part.inside() == scope.name_span);
        binders.into_iter().find_map(|(_, found)| found)
    }

    pub(crate) fn about(&self, symbol: &Symbol) -> String {
        let Some(node) = self.index().node(symbol.container.unwrap_or(symbol.id)) else {
            return code(symbol.id.as_str());
        };
        let member =
            declared_in(node).find(|it| it.id == symbol.id).filter(|it| it.sort == symbol.sort);
        let (heading, name) = match (symbol.sort, member) {
            (Sort::Node(_), _) => (heading(node), node.name.as_deref()),
            (Sort::Field, Some(member)) => (format!("field {}", member_line(&member)), member.name),
            (Sort::Binding, Some(member)) => (format!("binding {}", member_line(&member)), None),
            (Sort::Step, _) => (format!("step {}: {}", symbol.id, symbol.detail), None),
            (_, Some(member)) => (format!("parameter {}", member_line(&member)), member.name),
            (Sort::Field, None) => (format!("aggregate {}", symbol.id), None),
            (_, None) => {
                let found = self.scope_type(symbol);
                (with_type(format_args!("scope {}", symbol.id), found.as_ref()), None)
            }
        };
        let mut facts = vec![
            name.map(|name| format!("Name: {}", code(name))),
            listed("Declared by", symbol.container.into_iter()),
        ];
        if symbol.container.is_none() {
            facts.push(authority(self.index(), node));
            let source = node.as_query().map(|query| query.source);
            let own = node.as_entity().map(|_| node.key());
            if let Some(entity) = source.or(own) {
                facts.push(listed("Table", self.index().list(List::TablesOf(entity))));
            }
            if let Some(entity) = source.or(own).or_else(|| node.as_state()?.table_entity()) {
                facts.push(listed("Read policy", self.index().list(List::ReadPoliciesOf(entity))));
            }
        }
        match symbol.sort {
            Sort::Field | Sort::Node(NodeKind::State) => {
                let [readers, writers] = query::readers_and_writers(&self.database, symbol.id);
                facts.extend([
                    listed("Read by", readers.into_iter()),
                    listed("Written by", writers.into_iter()),
                ]);
            }
            Sort::Step => {
                let own = steps_in(node).iter().filter(|step| step.id == symbol.id);
                let later = Ids::from_iter(own.flat_map(|step| step.successors()).copied());
                let mut earlier = Vec::from_iter(steps_in(node));
                earlier.retain(|step| step.successors().any(|next| *next == symbol.id));
                facts.push(listed("Comes after", earlier.into_iter().map(|step| step.id)));
                facts.push(listed("Leads to", later.into_iter()));
            }
            Sort::Node(_) => {
                let mut written = Ids::default();
                for operation in node.as_action().iter().flat_map(|it| it.all_operations()) {
                    written.extend(operation.written_states());
                }
                facts.push(listed("Writes", written.into_iter()));
                facts.push(listed("Used by", self.index().list(List::Mentioning(symbol.id))));
            }
            _ => {}
        }
        let mut text = block(&heading);
        for fact in facts.into_iter().flatten() {
            text += &format!("\n- {fact}");
        }
        text
    }
}
