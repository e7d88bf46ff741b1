//! The things that a graph declares.

use axiom_analysis::index::List;
use axiom_schema::graph::{Def, Kind as _, Node, Type, WorkflowStep};
use axiom_schema::{FileId, Id, Role, with_stack};
use axiom_syntax::graph::offset_in;

use crate::excerpt::{Excerpt, WrittenId};
use crate::graph_file::GraphFile;
use crate::segment::{Segment, SpannedNode};
use crate::{Application, Sort, Span};

/// A node, a field, a parameter, a binding, a step or a scope.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Symbol {
    pub id: Id,
    pub sort: Sort,
    /// Its kind and type, on one line.
    pub detail: String,
    /// The node that declares it, unless it is one.
    pub container: Option<Id>,
    /// The file that its spans lie in.
    pub file: FileId,
    pub span: Span,
    /// Its id, inside `span`.
    pub name_span: Span,
    /// Filled in by [`Application::outline`] alone.
    pub children: Vec<Symbol>,
}

pub(crate) fn with_type(what: impl std::fmt::Display, found: Option<&Type>) -> String {
    found.map_or_else(|| what.to_string(), |found| format!("{what}: {found}"))
}

pub(crate) fn node_detail(node: &Node) -> String {
    match &node.def {
        Def::Query(query) => format!("query of {}", query.source),
        Def::ReadPolicy(policy) => format!("read-policy of {}", policy.entity_id),
        Def::Relationship(link) => {
            format!("relationship from {} to {}", link.from.entity_id, link.to.entity_id)
        }
        Def::Migration(migration) => match migration.from_schema.zip(migration.to_schema) {
            Some((from, to)) => format!("migration from {from} to {to}"),
            None => node.kind().to_string(),
        },
        _ => with_type(node.kind(), node.facts().value_type),
    }
}

/// A field, parameter or binding of a node.
pub(crate) struct Declared<'a> {
    pub id: Id,
    pub sort: Sort,
    pub name: Option<&'a str>,
    pub value_type: Option<&'a Type>,
    pub is_required: bool,
    pub is_unique: bool,
}

pub(crate) fn declared_in(node: &Node) -> impl Iterator<Item = Declared<'_>> {
    let fields =
        node.as_entity().into_iter().flat_map(|entity| &entity.fields).map(|field| Declared {
            id: field.id.0,
            sort: Sort::Field,
            name: field.name.as_deref(),
            value_type: Some(&field.value_type),
            is_required: field.required,
            is_unique: field.unique,
        });
    let parameters = node.parameters().iter().map(|parameter| Declared {
        id: parameter.id,
        sort: Sort::Parameter,
        name: parameter.name.as_deref(),
        value_type: parameter.value_type.as_ref(),
        is_required: parameter.required,
        is_unique: false,
    });
    let bindings = node.as_workflow().into_iter().flat_map(|workflow| workflow.bindings.iter());
    fields.chain(parameters).chain(bindings.map(|binding| Declared {
        id: binding.id,
        sort: Sort::Binding,
        name: None,
        value_type: binding.value_type.as_ref(),
        is_required: false,
        is_unique: false,
    }))
}

pub(crate) fn steps_in(node: &Node) -> &[WorkflowStep] {
    node.as_workflow().map_or(&[], |workflow| &workflow.steps)
}

/// Its type, and the action or event that it names.
pub(crate) fn step_detail(step: &WorkflowStep) -> String {
    match step.action_id().or(step.event_id()) {
        Some(id) => format!("{} {id}", step.def.type_name()),
        None => step.def.type_name().to_owned(),
    }
}

/// Whether `text` holds `lowercase`, whatever its case.
pub(crate) fn matches(text: &str, lowercase: &str) -> bool {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        text.contains(lowercase)
    } else {
        text.to_lowercase().contains(lowercase)
    }
}

impl Symbol {
    fn of_node(file: &GraphFile, segment: &Segment, spanned: &SpannedNode) -> Self {
        let name = file.text[segment.in_file(&spanned.key)].trim_matches('"');
        let start = offset_in(&file.text, name);
        Self {
            id: spanned.node.key(),
            sort: Sort::Node(spanned.node.kind()),
            detail: node_detail(&spanned.node),
            container: None,
            file: file.id,
            span: segment.in_file(&spanned.span()),
            name_span: start..start + name.len(),
            children: Vec::new(),
        }
    }
}

impl Excerpt<'_> {
    /// The field, parameter, binding, step or scope that `written` declares in this node.
    pub(crate) fn inner_symbol(&self, written: &WrittenId) -> Option<Symbol> {
        let node = self.node()?;
        let find = || declared_in(node).find(|it| it.id == written.id);
        let declared = (written.role != Role::Binder).then(find).flatten();
        let step = self.step_position(written).and_then(|at| steps_in(node).get(at));
        let (sort, span, detail) = match (declared, step) {
            (Some(it), _) => (it.sort, &written.container, it.value_type.map(Type::to_string)),
            (_, Some(step)) => (Sort::Step, &written.container, Some(step_detail(step))),
            _ => (Sort::Scope, &written.span, None),
        };
        Some(Symbol {
            id: written.id,
            sort,
            detail: detail.unwrap_or_default(),
            container: Some(node.key()),
            file: self.file,
            span: span.clone(),
            name_span: written.span.clone(),
            children: Vec::new(),
        })
    }

    /// The fields, parameters, bindings and steps of the node with this id.
    fn members(&self, node: Id) -> Vec<Symbol> {
        let declarations = self
            .ids(|mention| mention.role.is_declaration() && mention.id != node && !mention.is_key);
        let symbols = declarations.iter().filter_map(|written| self.inner_symbol(written));
        symbols.filter(|symbol| symbol.sort != Sort::Scope).collect()
    }
}

impl Application {
    /// Every node of a file in the order of the text, with its fields, parameters or steps.
    pub fn outline(&self, file: FileId) -> Vec<Symbol> {
        let Some(file) = self.graph_file(file) else { return Vec::new() };
        let mut symbols = Vec::new();
        with_stack(|| {
            for (segment, spanned) in file.first_nodes() {
                let mut symbol = Symbol::of_node(file, segment, spanned);
                if declared_in(&spanned.node).next().is_some()
                    || !steps_in(&spanned.node).is_empty()
                {
                    symbol.children =
                        Excerpt::of_node(file, segment, spanned).members(spanned.node.id);
                }
                symbols.push(symbol);
            }
        });
        symbols
    }

    /// The nodes, fields, parameters and steps whose id or name holds `query`. One with that very
    /// id comes first.
    pub fn find_symbols(&self, query: &str, limit: usize) -> Vec<Symbol> {
        let lowercase = query.to_lowercase();
        let is_found = |id: Id, name: Option<&str>| {
            id.as_str() != query
                && name.into_iter().chain([id.as_str()]).any(|text| matches(text, &lowercase))
        };
        let mut found = Vec::from_iter(self.symbol(query));
        with_stack(|| {
            for (_, node) in self.graph().nodes() {
                if found.len() >= limit {
                    break;
                }
                if is_found(node.key(), node.name.as_deref()) {
                    found.extend(self.node_symbol(node.key()));
                }
                let members = declared_in(node).map(|it| (it.id, it.name));
                let members = members.chain(steps_in(node).iter().map(|step| (step.id, None)));
                for (id, _) in members.filter(|(id, name)| is_found(*id, *name)).take(limit) {
                    found.extend(self.symbol_in(node.key(), id));
                }
            }
        });
        found.truncate(limit);
        found
    }

    /// The node with this id, or else the first field, parameter or scope.
    pub fn symbol(&self, id: &str) -> Option<Symbol> {
        let id = Id::existing(id)?;
        self.node_symbol(id).or_else(|| {
            with_stack(|| self.symbol_in(self.index().list(List::Declaring(id)).next()?, id))
        })
    }

    pub(crate) fn node_symbol(&self, id: Id) -> Option<Symbol> {
        let file = self.file_holding(id);
        file.find(id).map(|(segment, spanned)| Symbol::of_node(file, segment, spanned))
    }

    /// What the node `owner` declares under this id.
    pub(crate) fn symbol_in(&self, owner: Id, id: Id) -> Option<Symbol> {
        self.index().list(List::Declaring(id)).find(|declarer| *declarer == owner)?;
        let excerpt = self.excerpt_of(owner)?;
        let declarations = excerpt.ids(|mention| mention.id == id && mention.role.is_declaration());
        // A field or a parameter goes before a scope with the same id.
        excerpt
            .inner_symbol(declarations.iter().min_by_key(|written| written.role == Role::Binder)?)
    }
}
