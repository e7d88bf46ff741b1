//! What an id, an expression or a key means.

use axiom_analysis::index::List;
use axiom_analysis::query;
use axiom_schema::graph::{Def, InvocationSource, NodeKind};
use axiom_schema::{Id, shortened, with_stack};
use axiom_syntax::compact;
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::{Step, Syntax, Tree};

use crate::guide::{GRAPH_SCHEMA, Guide};
use crate::site::Site;
use crate::symbols::{Declared, declared_in, declared_type, with_type};
use crate::{Buffer, Sort, Span, Symbol};

/// How many ids a list names, and how many fields an entity shows.
const MOST_NAMED: usize = 12;
const LONGEST_FORM: usize = 600;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hover {
    pub span: Span,
    /// All that users wrote stands in code spans or blocks that it cannot close.
    pub markdown: String,
}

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
    let is_location =
        ["stateId", "target", "selector"].into_iter().any(|key| tree.member(part, key).is_some());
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
    if container.tag_key().is_some_and(|tag| tree.key(step).is_some_and(|key| key == tag)) {
        return container
            .forms()
            .into_iter()
            .find(|(form, _)| tree.string(step.value) == *form)?
            .1
            .map(str::to_owned);
    }
    let value = container.along(tree, std::slice::from_ref(step));
    let words: Vec<_> = value.words().iter().filter_map(|word| word.as_str().map(code)).collect();
    let words = (!words.is_empty()).then(|| format!("One of {}.", words.join(", ")));
    let parts: Vec<_> = value.description().map(str::to_owned).into_iter().chain(words).collect();
    (step.is_on_key(offset) && !parts.is_empty()).then(|| parts.join("\n\n"))
}

fn member_line(member: &Declared) -> String {
    with_type(member.id, member.value_type) + if member.is_required { " (required)" } else { "" }
}

impl Buffer {
    pub fn hover(&self, offset: usize) -> Option<Hover> {
        with_stack(|| {
            if let Some((site, written)) = self.written_at(offset) {
                let symbol = self.resolve(&site, &written);
                let is_bare = site
                    .tree
                    .string_at(site.trail(offset).last()?.container, "kind")
                    .is_some_and(|kind| kind == "ref");
                let is_typed = symbol.as_ref().is_some_and(
                    |it| !matches!(it.sort, Sort::Node(kind) if kind != NodeKind::State),
                );
                let expression = (!(is_bare && is_typed))
                    .then(|| self.about_expression(&site, offset))
                    .flatten();
                return joined(
                    written.span,
                    [symbol.map(|symbol| self.about(&symbol)), expression],
                );
            }
            let site = self.site_at(offset)?;
            let trail = site.trail(offset);
            let part = trail.last().map(|step| step.part(step.is_on_key(offset)))?;
            let guide =
                if site.node().is_some() { Guide::nodes() } else { Guide::new(&GRAPH_SCHEMA) };
            // A key speaks for its value, if that is an expression.
            let inside = trail
                .last()
                .filter(|step| step.is_on_key(offset))
                .map_or(offset, |step| step.value.span.start);
            let span = if part.is_container() { offset..offset } else { part.inside() };
            joined(
                span,
                [
                    documentation(guide, &site.tree, &trail, offset),
                    self.about_expression(&site, inside),
                ],
            )
        })
    }

    /// The innermost expression or location at `offset`.
    fn about_expression(&self, site: &Site, offset: usize) -> Option<String> {
        let expressions = site.typed(self, |notes| notes.expressions).into_iter();
        let (part, found) = expressions
            .filter(|(part, _)| part.span.contains(&offset))
            .min_by_key(|(part, _)| part.span.len())?;
        let form = shortened(&one_line(&site.tree, part)?, LONGEST_FORM);
        Some(
            block(&form)
                + &found
                    .map(|found| format!("\nType: {}", code(&found.to_string())))
                    .unwrap_or_default(),
        )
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
            (_, Some(member)) => (format!("parameter {}", member_line(&member)), member.name),
            (_, None) => {
                let site = self.site_of(node.key());
                let binders = site.iter().flat_map(|site| site.typed(self, |notes| notes.binders));
                let found = binders
                    .filter(|(part, _)| part.inside() == symbol.name_span)
                    .find_map(|(_, found)| found);
                (with_type(format_args!("scope {}", symbol.id), found.as_ref()), None)
            }
        };
        let mut facts = vec![
            name.map(|name| format!("Name: {}", code(name))),
            listed("Declared by", symbol.container.into_iter()),
        ];
        facts.push(symbol.container.is_none().then(|| self.authority(node)).flatten());
        match symbol.sort {
            Sort::Field | Sort::Node(NodeKind::State) => {
                let [readers, writers] = query::readers_and_writers(&self.database, symbol.id);
                facts.extend([
                    listed("Read by", readers.into_iter()),
                    listed("Written by", writers.into_iter()),
                ]);
            }
            Sort::Node(_) => {
                let written = node
                    .as_action()
                    .into_iter()
                    .flat_map(|action| action.all_operations())
                    .flat_map(|op| op.written_states());
                facts.push(listed(
                    "Writes",
                    written.copied().collect::<axiom_analysis::walk::Ids>().into_iter(),
                ));
                facts.push(listed("Used by", self.index().list(List::Mentioning(symbol.id))));
            }
            _ => {}
        }
        facts.into_iter().flatten().fold(block(&heading), |text, fact| text + "\n- " + &fact)
    }

    fn authority(&self, node: &StoredNode) -> Option<String> {
        let (is_server, marks) = match &node.def {
            Def::State(state) => (
                state.is_server(),
                [
                    (state.server_only, "server-only"),
                    (state.derivation.is_some(), "derived"),
                    (state.draft, "draft"),
                    (state.ephemeral, "ephemeral"),
                ],
            ),
            Def::Action(action) => {
                let is_server = self.index().flow(node.key()).is_server_action;
                let is_system_only = !action.allows(InvocationSource::Client);
                let is_open = is_server && !is_system_only && action.authorization.is_none();
                (
                    is_server,
                    [
                        (is_system_only, "system-only"),
                        (is_open, "without authorization"),
                        (action.authorization.is_some(), "with authorization"),
                        (action.destructive, "destructive"),
                    ],
                )
            }
            _ => return None,
        };
        let side = format!("Authority: {}", if is_server { "server" } else { "client" });
        Some(
            marks
                .into_iter()
                .filter(|(is_so, _)| *is_so)
                .fold(side, |text, (_, mark)| text + ", " + mark),
        )
    }
}

/// The kind, the id and the type, then the fields or parameters, then what the node computes.
fn heading(node: &StoredNode) -> String {
    let mut lines =
        vec![with_type(format_args!("{} {}", node.kind(), node.key()), declared_type(node))];
    lines.extend(
        declared_in(node).take(MOST_NAMED).map(|member| format!("  {}", member_line(&member))),
    );
    lines.extend(declared_in(node).nth(MOST_NAMED).map(|_| "  …".to_owned()));
    let key = match &node.def {
        Def::State(state) if state.derivation.is_some() => "derivation",
        Def::Expression(_) | Def::Constraint(_) | Def::TransitionConstraint(_) => "expression",
        _ => return lines.join("\n"),
    };
    lines.extend(
        compact::expression(&node.to_value()[key])
            .map(|form| format!("= {}", shortened(&form, LONGEST_FORM))),
    );
    lines.join("\n")
}
