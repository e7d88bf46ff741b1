//! Definitions, references, symbols and calls.

use axiom_agent_api::editor::{Buffer, Call, Symbol};
use axiom_session::files;
use tower_lsp::lsp_types::*;

use super::documents::Reader;
use super::documents::{FileType, Source, file_path};
use super::look::symbol_kind;
use super::state::State;
use super::text::Text;

const MAX_WORKSPACE_SYMBOLS: usize = 256;

impl State {
    pub(super) fn definition(
        &mut self,
        at: TextDocumentPositionParams,
    ) -> Option<GotoDefinitionResponse> {
        self.documents.read(&at.text_document.uri, |reading| {
            let offset = reading.text.offset(at.position);
            let link = match reading.reader {
                Reader::Graph(buffer) => buffer.definition(offset),
                Reader::Companion(companion) => companion.definition(offset),
            }?;
            let (uri, graph) = reading.graph?;
            let name = graph.range(&link.target.name_span);
            Some(if self.client.definition_links {
                GotoDefinitionResponse::Link(vec![LocationLink {
                    origin_selection_range: Some(reading.text.range(&link.origin)),
                    target_uri: uri.clone(),
                    target_range: graph.range(&link.target.span),
                    target_selection_range: name,
                }])
            } else {
                GotoDefinitionResponse::Array(vec![Location::new(uri.clone(), name)])
            })
        })
    }

    pub(super) fn references(
        &mut self,
        at: TextDocumentPositionParams,
        declarations: bool,
    ) -> Option<Vec<Location>> {
        let wanted = self
            .occurrences(&at)?
            .into_iter()
            .filter(|(_, is_declaration)| declarations || !is_declaration);
        Some(wanted.map(|(location, _)| location).collect())
    }

    pub(super) fn highlights(
        &mut self,
        at: TextDocumentPositionParams,
    ) -> Option<Vec<DocumentHighlight>> {
        let highlight = |(Location { range, .. }, is_declaration)| {
            let kind = if is_declaration {
                DocumentHighlightKind::WRITE
            } else {
                DocumentHighlightKind::READ
            };
            DocumentHighlight { range, kind: Some(kind) }
        };
        let here = self
            .occurrences(&at)?
            .into_iter()
            .filter(|(location, _)| location.uri == at.text_document.uri);
        Some(here.map(highlight).collect())
    }

    /// In the graph and then in its policies, each with whether it is a declaration.
    fn occurrences(&mut self, at: &TextDocumentPositionParams) -> Option<Vec<(Location, bool)>> {
        let (graph, offset) = self.documents.in_graph(&at.text_document.uri, at.position)?;
        let policies = self.documents.policies_of(&graph).and_then(Result::ok);
        let buffer = self.documents.text(&graph).1.buffer()?;
        let located = |source, span| {
            let (uri, text) = self.documents.text(source);
            Location::new(uri.clone(), text.range(&span))
        };
        let own = buffer
            .occurrences(offset)
            .into_iter()
            .map(|it| (located(&graph, it.span), it.is_declaration));
        let beside = policies.iter().flat_map(|source| {
            buffer
                .occurrences_in_policies(offset)
                .into_iter()
                .map(move |span| (located(source, span), false))
        });
        Some(own.chain(beside).collect())
    }

    pub(super) fn outline(&mut self, uri: &Url) -> Option<DocumentSymbolResponse> {
        let text = &*self.documents.open_graph(uri)?;
        let (mut symbols, kinds) = (text.buffer()?.outline(), &self.client.document_symbol_kinds);
        if self.client.nested_symbols {
            return Some(DocumentSymbolResponse::Nested(
                symbols.iter().map(|it| nested(it, text, kinds)).collect(),
            ));
        }
        let mut listed = Vec::new();
        symbols.reverse();
        while let Some(symbol) = symbols.pop() {
            listed.push(flat(&symbol, Location::new(uri.clone(), text.range(&symbol.span)), kinds));
            symbols.extend(symbol.children.into_iter().rev());
        }
        Some(DocumentSymbolResponse::Flat(listed))
    }

    /// Searches the open graphs and those in the workspace's folders. The best match of each graph
    /// comes first, then the second best of each, and so on.
    pub(super) fn find_symbols(&mut self, query: &str) -> Vec<SymbolInformation> {
        let (documents, kinds) = (&mut self.documents, &self.client.workspace_symbol_kinds);
        let open =
            documents.open.iter().filter(|(_, document)| document.file_type == FileType::Graph);
        let mut sources: Vec<_> = open.map(|(uri, _)| Source::Open(uri.clone())).collect();
        let paths: Vec<_> = documents
            .folders
            .iter()
            .flat_map(|it| files::found_below(it, files::is_graph))
            .collect();
        for source in paths.iter().filter_map(|path| documents.load(path).ok()) {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        let mut ranked = Vec::new();
        for source in &sources {
            let found =
                documents.text_mut(source).analyse().find_symbols(query, MAX_WORKSPACE_SYMBOLS);
            let (uri, text) = documents.text(source);
            let located = found
                .iter()
                .map(|it| flat(it, Location::new(uri.clone(), text.range(&it.name_span)), kinds));
            ranked.extend(located.enumerate());
        }
        ranked.sort_by_key(|(rank, symbol)| (symbol.name != query, *rank));
        ranked.into_iter().take(MAX_WORKSPACE_SYMBOLS).map(|(_, symbol)| symbol).collect()
    }

    pub(super) fn callable(
        &mut self,
        at: TextDocumentPositionParams,
    ) -> Option<Vec<CallHierarchyItem>> {
        let text = &*self.documents.open_graph(&at.text_document.uri)?;
        let symbol = text.buffer()?.callable_at(text.offset(at.position))?;
        Some(vec![call_item(
            &symbol,
            &at.text_document.uri,
            text,
            &self.client.document_symbol_kinds,
        )])
    }

    pub(super) fn callers(
        &mut self,
        of: &CallHierarchyItem,
    ) -> Option<Vec<CallHierarchyIncomingCall>> {
        let calls = self.calls(of, Buffer::callers)?.into_iter();
        Some(
            calls
                .map(|(from, from_ranges)| CallHierarchyIncomingCall { from, from_ranges })
                .collect(),
        )
    }

    pub(super) fn callees(
        &mut self,
        of: &CallHierarchyItem,
    ) -> Option<Vec<CallHierarchyOutgoingCall>> {
        let calls = self.calls(of, Buffer::callees)?.into_iter();
        Some(calls.map(|(to, from_ranges)| CallHierarchyOutgoingCall { to, from_ranges }).collect())
    }

    /// The calls that `ask` finds. The graph is read from disk if need be, since an editor's tree
    /// of calls stays on show after its document is closed.
    fn calls(
        &mut self,
        of: &CallHierarchyItem,
        ask: fn(&Buffer, &str) -> Vec<Call>,
    ) -> Option<Vec<(CallHierarchyItem, Vec<Range>)>> {
        let source = match self.documents.open_graph(&of.uri) {
            Some(_) => Source::Open(of.uri.clone()),
            None => self.documents.load(&file_path(&of.uri)?).ok()?,
        };
        let text = self.documents.text_mut(&source);
        let calls = ask(text.analyse(), &of.name);
        let ranges = |call: &Call| call.spans.iter().map(|span| text.range(span)).collect();
        let kinds = &self.client.document_symbol_kinds;
        Some(
            calls
                .iter()
                .map(|call| (call_item(&call.other, &of.uri, text, kinds), ranges(call)))
                .collect(),
        )
    }
}

/// VS Code drops a whole outline over one symbol without a name.
fn name(symbol: &Symbol) -> String {
    let id = symbol.id.as_str();
    if id.trim().is_empty() { format!("{id:?}") } else { id.to_owned() }
}

#[expect(deprecated, reason = "the field has to be given")]
fn nested(symbol: &Symbol, text: &Text, kinds: &[SymbolKind]) -> DocumentSymbol {
    let children: Vec<_> = symbol.children.iter().map(|child| nested(child, text, kinds)).collect();
    DocumentSymbol {
        name: name(symbol),
        detail: Some(symbol.detail.clone()),
        kind: symbol_kind(symbol.sort, kinds),
        tags: None,
        deprecated: None,
        range: text.range(&symbol.span),
        selection_range: text.range(&symbol.name_span),
        children: Some(children).filter(|children| !children.is_empty()),
    }
}

#[expect(deprecated, reason = "the field has to be given")]
fn flat(symbol: &Symbol, location: Location, kinds: &[SymbolKind]) -> SymbolInformation {
    let (kind, container_name) =
        (symbol_kind(symbol.sort, kinds), symbol.container.map(|id| id.as_str().to_owned()));
    SymbolInformation {
        name: name(symbol),
        kind,
        tags: None,
        deprecated: None,
        location,
        container_name,
    }
}

fn call_item(symbol: &Symbol, uri: &Url, text: &Text, kinds: &[SymbolKind]) -> CallHierarchyItem {
    CallHierarchyItem {
        name: name(symbol),
        kind: symbol_kind(symbol.sort, kinds),
        tags: None,
        detail: Some(symbol.detail.clone()),
        uri: uri.clone(),
        range: text.range(&symbol.span),
        selection_range: text.range(&symbol.name_span),
        data: None,
    }
}
