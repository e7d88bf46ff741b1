//! What an editor shows beside the text: hovers, hints, colours and folds.

use axiom_agent_api::editor::Sort;
use axiom_schema::graph::NodeKind;
use tower_lsp::lsp_types::*;

use super::companion::Reader;
use super::state::State;

/// Editors ask for all tokens after every edit. Past this size they get those of the range that
/// they show.
const MAX_FULLY_COLOURED_BYTES: usize = 4 << 20;

/// VS Code's own limit, for clients that state none.
const MAX_FOLDS: u32 = 5000;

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
        Sort::Node(N::State) | Sort::Scope => (S::VARIABLE, C::VARIABLE, T::VARIABLE),
        Sort::Node(N::Action | N::Expression) => (S::FUNCTION, C::FUNCTION, T::FUNCTION),
        Sort::Node(N::IntegrationOperation) => (S::METHOD, C::METHOD, T::METHOD),
        Sort::Node(N::Event | N::Trigger | N::Subscription) => (S::EVENT, C::EVENT, T::EVENT),
        Sort::Node(N::Constraint | N::TransitionConstraint) => {
            (S::INTERFACE, C::INTERFACE, T::INTERFACE)
        }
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

/// A kind that the protocol's first version lacks goes only to a client that has `declared` it.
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

impl State {
    pub(super) fn hover(&mut self, at: TextDocumentPositionParams) -> Option<Hover> {
        self.documents.read(&at.text_document.uri, |reading| {
            let offset = reading.text.offset(at.position);
            let hover = match reading.reader {
                Reader::Graph(buffer) => buffer.hover(offset),
                Reader::Companion(companion) => companion.hover(offset),
            }?;
            let contents =
                HoverContents::Markup(markup(hover.markdown, self.client.markdown_hover));
            Some(Hover { contents, range: Some(reading.text.range(&hover.span)) })
        })
    }

    pub(super) fn hints(&mut self, uri: &Url, range: Range) -> Option<Vec<InlayHint>> {
        let text = &*self.documents.open_graph(uri)?;
        let hints = text.buffer()?.hints(text.span(range)).into_iter().map(|hint| InlayHint {
            position: text.position(hint.offset),
            label: hint.label.into(),
            kind: hint.is_type.then_some(InlayHintKind::TYPE),
            text_edits: None,
            tooltip: None,
            padding_left: Some(true),
            padding_right: None,
            data: None,
        });
        Some(hints.collect())
    }

    pub(super) fn tokens(&mut self, uri: &Url, range: Option<Range>) -> Option<SemanticTokens> {
        let text = &*self.documents.open_graph(uri)?;
        let whole =
            Some(0..text.as_str().len()).filter(|whole| whole.end <= MAX_FULLY_COLOURED_BYTES);
        let (mut data, mut previous) = (Vec::new(), Range::default());
        for token in text.buffer()?.tokens(range.map(|range| text.span(range)).or(whole)?) {
            let (range @ Range { start, end }, token_type) =
                (text.range(&token.span), look(token.sort).token);
            // The encoding has no way to say these.
            if start.line != end.line || start == end || start < previous.end {
                continue;
            }
            let delta_line = start.line - previous.start.line;
            data.push(SemanticToken {
                delta_line,
                delta_start: start.character
                    - if delta_line == 0 { previous.start.character } else { 0 },
                length: end.character - start.character,
                token_type: TOKEN_TYPES.iter().position(|known| *known == token_type)? as u32,
                token_modifiers_bitset: token.is_declaration.into(),
            });
            previous = range;
        }
        Some(SemanticTokens { result_id: None, data })
    }

    pub(super) fn folds(&mut self, uri: &Url) -> Option<Vec<FoldingRange>> {
        let limit = self.client.fold_limit.unwrap_or(MAX_FOLDS) as usize;
        self.documents.read(uri, |reading| {
            let spans = match reading.reader {
                Reader::Graph(buffer) => buffer.folds(limit),
                Reader::Companion(companion) => companion.folds(limit),
            };
            // The brackets stay in sight.
            let inside = spans
                .iter()
                .map(|span| reading.text.range(&(span.start + 1..span.end.saturating_sub(1))));
            let folds = inside.map(|Range { start, end }| match self.client.folds_whole_lines {
                true => FoldingRange {
                    start_line: start.line,
                    end_line: end.line.saturating_sub(1),
                    ..Default::default()
                },
                false => FoldingRange {
                    start_line: start.line,
                    start_character: Some(start.character),
                    end_line: end.line,
                    end_character: Some(end.character),
                    ..Default::default()
                },
            });
            Some(folds.filter(|fold| fold.start_line < fold.end_line).collect())
        })
    }
}
