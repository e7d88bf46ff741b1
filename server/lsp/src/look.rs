//! The icons, colours and markup in which a client is told about things.

use axiom_agent_api::editor::Sort;
use axiom_schema::graph::NodeKind;
use tower_lsp::lsp_types::*;

const TOKEN_TYPES: [SemanticTokenType; 11] = [
    SemanticTokenType::STRUCT,
    SemanticTokenType::VARIABLE,
    SemanticTokenType::FUNCTION,
    SemanticTokenType::METHOD,
    SemanticTokenType::EVENT,
    SemanticTokenType::INTERFACE,
    SemanticTokenType::NAMESPACE,
    SemanticTokenType::CLASS,
    SemanticTokenType::PROPERTY,
    SemanticTokenType::PARAMETER,
    SemanticTokenType::KEYWORD,
];

pub(super) fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend {
        token_types: TOKEN_TYPES.into(),
        token_modifiers: vec![SemanticTokenModifier::DECLARATION],
    }
}

/// The icons and the colour of a sort of thing.
struct Look {
    symbol: SymbolKind,
    completion: CompletionItemKind,
    token: SemanticTokenType,
}

fn look(sort: Sort) -> Look {
    use {CompletionItemKind as C, NodeKind as N, SemanticTokenType as T, SymbolKind as S};
    let (symbol, completion, token) = match sort {
        Sort::Node(N::Entity) => (S::STRUCT, C::STRUCT, T::STRUCT),
        Sort::Node(N::State) | Sort::Scope | Sort::Binding => {
            (S::VARIABLE, C::VARIABLE, T::VARIABLE)
        }
        Sort::Node(N::Action | N::Expression | N::Workflow) => {
            (S::FUNCTION, C::FUNCTION, T::FUNCTION)
        }
        Sort::Node(N::IntegrationOperation | N::Query) | Sort::Step => {
            (S::METHOD, C::METHOD, T::METHOD)
        }
        Sort::Node(N::Event | N::Trigger | N::Subscription) => (S::EVENT, C::EVENT, T::EVENT),
        Sort::Node(
            N::Constraint | N::TransitionConstraint | N::ReadPolicy | N::AuthorizationPolicy,
        ) => (S::INTERFACE, C::INTERFACE, T::INTERFACE),
        Sort::Node(N::Relationship) => (S::PROPERTY, C::REFERENCE, T::PROPERTY),
        Sort::Node(N::Route | N::Integration | N::Storage) => (S::MODULE, C::MODULE, T::NAMESPACE),
        Sort::Node(_) => (S::CLASS, C::CLASS, T::CLASS),
        Sort::Field => (S::FIELD, C::FIELD, T::PROPERTY),
        Sort::Parameter => (S::VARIABLE, C::VARIABLE, T::PARAMETER),
        Sort::Key => (S::PROPERTY, C::PROPERTY, T::PROPERTY),
        Sort::Snippet => (S::OBJECT, C::SNIPPET, T::KEYWORD),
        _ => (S::CONSTANT, C::ENUM_MEMBER, T::KEYWORD),
    };
    Look { symbol, completion, token }
}

/// The icon for a sort of thing. One that the protocol's first version lacks goes only to a client
/// that has `declared` it.
pub(super) fn symbol_kind(sort: Sort, declared: &[SymbolKind]) -> SymbolKind {
    match look(sort).symbol {
        kind if declared.contains(&kind) => kind,
        SymbolKind::STRUCT | SymbolKind::OBJECT => SymbolKind::CLASS,
        SymbolKind::EVENT => SymbolKind::FUNCTION,
        kind => kind,
    }
}

/// As [`symbol_kind`].
pub(super) fn completion_kind(sort: Sort, declared: &[CompletionItemKind]) -> CompletionItemKind {
    match look(sort).completion {
        kind if declared.contains(&kind) => kind,
        CompletionItemKind::STRUCT => CompletionItemKind::CLASS,
        CompletionItemKind::EVENT => CompletionItemKind::FUNCTION,
        CompletionItemKind::ENUM_MEMBER => CompletionItemKind::VALUE,
        kind => kind,
    }
}

/// Markdown reads well enough as plain text once its fences are gone.
pub(super) fn markup(markdown: String, is_understood: bool) -> MarkupContent {
    if is_understood {
        return MarkupContent { kind: MarkupKind::Markdown, value: markdown };
    }
    let lines: Vec<_> = markdown.lines().filter(|line| !line.starts_with("```")).collect();
    MarkupContent { kind: MarkupKind::PlainText, value: lines.join("\n") }
}

/// The position in the [`legend`] of the colour for a sort of thing.
pub(super) fn token_type(sort: Sort) -> Option<u32> {
    let token = look(sort).token;
    TOKEN_TYPES.iter().position(|known| *known == token).map(|position| position as u32)
}
