//! The things that a graph declares.

use axiom_analysis::index::List;
use axiom_schema::graph::{Def, Node, Type};
use axiom_schema::{Id, Role, with_stack};
use axiom_syntax::graph::StoredNode;

use crate::site::{Site, Written};
use crate::{Buffer, Sort, Span};

/// A node, a field, a parameter or a scope.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Symbol {
    pub id: Id,
    pub sort: Sort,
    /// Its kind and type, on one line.
    pub detail: String,
    /// The node that declares it, unless it is one.
    pub container: Option<Id>,
    pub span: Span,
    /// Its id, inside `span`.
    pub name_span: Span,
    /// Filled in by [`Buffer::outline`] alone.
    pub children: Vec<Symbol>,
}

/// The type that a node declares for its value.
pub(crate) fn declared_type(node: &Node) -> Option<&Type> {
    match &node.def {
        Def::State(state) => Some(&state.value_type),
        Def::Expression(definition) => definition.value_type.as_ref(),
        Def::Event(event) => Some(&event.payload_type),
        Def::IntegrationOperation(operation) => Some(&operation.result_type),
        _ => None,
    }
}

pub(crate) fn with_type(what: impl std::fmt::Display, found: Option<&Type>) -> String {
    found.map_or_else(|| what.to_string(), |found| format!("{what}: {found}"))
}

pub(crate) fn node_detail(node: &Node) -> String {
    with_type(node.kind(), declared_type(node))
}

/// A field or parameter of a node.
pub(crate) struct Declared<'a> {
    pub id: Id,
    pub sort: Sort,
    pub name: Option<&'a str>,
    pub value_type: Option<&'a Type>,
    pub is_required: bool,
}

pub(crate) fn declared_in(node: &Node) -> impl Iterator<Item = Declared<'_>> {
    let fields =
        node.as_entity().into_iter().flat_map(|entity| &entity.fields).map(|field| Declared {
            id: field.id.0,
            sort: Sort::Field,
            name: field.name.as_deref(),
            value_type: Some(&field.value_type),
            is_required: field.required,
        });
    fields.chain(node.parameters().iter().map(|parameter| Declared {
        id: parameter.id,
        sort: Sort::Parameter,
        name: parameter.name.as_deref(),
        value_type: parameter.value_type.as_ref(),
        is_required: parameter.required,
    }))
}

/// Whether `text` holds `lowercase`, whatever its case.
pub(crate) fn matches(text: &str, lowercase: &str) -> bool {
    match text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        true => text.contains(lowercase),
        false => text.to_lowercase().contains(lowercase),
    }
}

impl Site<'_> {
    /// `written` is a declaration or a binder in this node, and not its id.
    pub(crate) fn inner_symbol(&self, written: &Written) -> Option<Symbol> {
        let node = self.node()?;
        let declared = declared_in(node)
            .find(|it| it.id == written.id)
            .filter(|_| written.role != Role::Binder);
        let (sort, span) = declared
            .as_ref()
            .map_or((Sort::Scope, &written.span), |it| (it.sort, &written.container));
        Some(Symbol {
            id: written.id,
            sort,
            detail: declared.and_then(|it| it.value_type).map(Type::to_string).unwrap_or_default(),
            container: Some(node.key()),
            span: span.clone(),
            name_span: written.span.clone(),
            children: Vec::new(),
        })
    }
}

impl Buffer {
    /// Every node in the order of the text, with its fields or parameters.
    pub fn outline(&self) -> Vec<Symbol> {
        let nodes = self
            .graph()
            .nodes()
            .filter_map(|(_, node)| Some((node, self.node_symbol(node.key())?)));
        with_stack(|| {
            nodes.map(|(node, symbol)| Symbol { children: self.children(node), ..symbol }).collect()
        })
    }

    fn children(&self, node: &StoredNode) -> Vec<Symbol> {
        let Some(site) = declared_in(node).next().and_then(|_| self.site_of(node.key())) else {
            return Vec::new();
        };
        let declarations = site.written(|mention| {
            mention.role == Role::Declaration && mention.id != node.id && !mention.is_key
        });
        declarations.iter().filter_map(|written| site.inner_symbol(written)).collect()
    }

    /// The nodes, fields and parameters whose id or name holds `query`. One with that very id comes
    /// first.
    pub fn find_symbols(&self, query: &str, limit: usize) -> Vec<Symbol> {
        let lowercase = query.to_lowercase();
        let is_found = |id: Id, name: Option<&str>| {
            id.as_str() != query
                && name.into_iter().chain([id.as_str()]).any(|text| matches(text, &lowercase))
        };
        let found = self.graph().nodes().flat_map(|(_, node)| {
            let own = is_found(node.key(), node.name.as_deref())
                .then(|| self.node_symbol(node.key()))
                .flatten();
            let inner = declared_in(node).filter(|it| is_found(it.id, it.name));
            own.into_iter().chain(inner.filter_map(|it| self.symbol_in(node.key(), it.id)))
        });
        with_stack(|| self.symbol(query).into_iter().chain(found).take(limit).collect())
    }

    /// The node with this id, or else the first field, parameter or scope.
    pub fn symbol(&self, id: &str) -> Option<Symbol> {
        let id = Id::existing(id)?;
        self.node_symbol(id).or_else(|| {
            with_stack(|| self.symbol_in(self.index().list(List::Declaring(id)).next()?, id))
        })
    }

    pub(crate) fn node_symbol(&self, id: Id) -> Option<Symbol> {
        let (at, position) = *self.places.get(&id)?;
        let (piece, held) = (&self.pieces[at], &self.pieces[at].nodes[position]);
        let key = piece.in_text(&held.key);
        let name = self.text[key.clone()].trim_matches('"');
        let start = axiom_syntax::graph::offset_in(&self.text, name);
        Some(Symbol {
            id,
            sort: Sort::Node(held.node.kind()),
            detail: node_detail(&held.node),
            container: None,
            span: key.start..piece.start + held.value.end,
            name_span: start..start + name.len(),
            children: Vec::new(),
        })
    }

    /// What the node `owner` declares under this id.
    pub(crate) fn symbol_in(&self, owner: Id, id: Id) -> Option<Symbol> {
        self.index().list(List::Declaring(id)).find(|declarer| *declarer == owner)?;
        let site = self.site_of(owner)?;
        let declarations =
            site.written(|mention| mention.id == id && mention.role.is_declaration());
        site.inner_symbol(declarations.iter().min_by_key(|written| written.role == Role::Binder)?)
    }
}
