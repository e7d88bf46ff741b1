//! Definitions, references, symbols and calls.

use std::collections::HashSet;

use axiom_agent_api::editor::{Call, Symbol};
use axiom_session::files;
use indexmap::IndexSet;
use tower_lsp::lsp_types::*;

use super::documents::Reader;
use super::look::symbol_kind;
use super::project::Files;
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
                Reader::Member(application, file) => application.definition(file, offset),
                Reader::Companion(companion) => companion.definition(offset),
            }?;
            let (files, target) = (reading.files?, link.target);
            let name = files.location(target.file, &target.name_span);
            Some(if self.client.definition_links {
                GotoDefinitionResponse::Link(vec![LocationLink {
                    origin_selection_range: Some(reading.text.range(&link.origin)),
                    target_uri: name.uri,
                    target_range: files.text(target.file).range(&target.span),
                    target_selection_range: name.range,
                }])
            } else {
                GotoDefinitionResponse::Array(vec![name])
            })
        })
    }

    pub(super) fn references(
        &mut self,
        at: TextDocumentPositionParams,
        with_declarations: bool,
    ) -> Option<Vec<Location>> {
        let (files, file) = self.documents.member(&at.text_document.uri)?;
        let mut found = files.application.occurrences(file, files.text(file).offset(at.position));
        found.retain(|it| with_declarations || !it.is_declaration);
        Some(found.iter().map(|it| files.location(it.place.file, &it.place.span)).collect())
    }

    pub(super) fn highlights(
        &mut self,
        at: TextDocumentPositionParams,
    ) -> Option<Vec<DocumentHighlight>> {
        let (files, file) = self.documents.member(&at.text_document.uri)?;
        let text = files.text(file);
        let mut highlights = Vec::new();
        for occurrence in files.application.occurrences_in_file(file, text.offset(at.position)) {
            let kind = if occurrence.is_declaration {
                DocumentHighlightKind::WRITE
            } else {
                DocumentHighlightKind::READ
            };
            let range = text.range(&occurrence.place.span);
            highlights.push(DocumentHighlight { range, kind: Some(kind) });
        }
        Some(highlights)
    }

    pub(super) fn outline(&mut self, uri: &Url) -> Option<DocumentSymbolResponse> {
        let (files, file) = self.documents.member(uri)?;
        let (symbols, kinds) =
            (files.application.outline(file), &self.client.document_symbol_kinds);
        if self.client.nested_symbols {
            let nested = symbols.iter().map(|it| nested(it, files.text(file), kinds));
            return Some(DocumentSymbolResponse::Nested(nested.collect()));
        }
        let mut listed = Vec::new();
        for node in &symbols {
            for symbol in std::iter::once(node).chain(&node.children) {
                listed.push(flat(symbol, files.location(file, &symbol.span), kinds));
            }
        }
        Some(DocumentSymbolResponse::Flat(listed))
    }

    /// Searches the applications that are open and those in the workspace's folders. The best match
    /// of each comes first, then the second best of each, and so on.
    pub(super) fn find_symbols(&mut self, query: &str) -> Vec<SymbolInformation> {
        let (documents, kinds) = (&mut self.documents, &self.client.workspace_symbol_kinds);
        let mut roots = IndexSet::new();
        for uri in documents.open.keys().cloned().collect::<Vec<_>>() {
            roots.extend(documents.home(&uri).map(|home| home.root));
        }
        for folder in documents.folders.clone() {
            for graph in files::found_below(&folder, files::is_graph) {
                roots.extend(documents.load_afresh(&graph).ok());
            }
        }
        let (mut ranked, mut seen) = (Vec::new(), HashSet::new());
        for root in &roots {
            let files = documents.files(root);
            let found = files.application.find_symbols(query, MAX_WORKSPACE_SYMBOLS);
            for (rank, symbol) in found.iter().enumerate() {
                // Two graphs may include the same file.
                if seen.insert((files.uri(symbol.file), symbol.name_span.start)) {
                    let location = files.location(symbol.file, &symbol.name_span);
                    ranked.push((rank, flat(symbol, location, kinds)));
                }
            }
        }
        ranked.sort_by_key(|(rank, symbol)| (symbol.name != query, *rank));
        ranked.into_iter().take(MAX_WORKSPACE_SYMBOLS).map(|(_, symbol)| symbol).collect()
    }

    pub(super) fn callable(
        &mut self,
        at: TextDocumentPositionParams,
    ) -> Option<Vec<CallHierarchyItem>> {
        let (files, file) = self.documents.member(&at.text_document.uri)?;
        let symbol = files.application.callable_at(file, files.text(file).offset(at.position))?;
        Some(vec![call_item(&symbol, files, &self.client.document_symbol_kinds)])
    }

    pub(super) fn callers(
        &mut self,
        of: &CallHierarchyItem,
    ) -> Option<Vec<CallHierarchyIncomingCall>> {
        let root = self.documents.project_of(&of.uri)?;
        let files = self.documents.files(&root);
        let incoming = |call: &Call| CallHierarchyIncomingCall {
            from: call_item(&call.other, files, &self.client.document_symbol_kinds),
            from_ranges: ranges_in(&call.other, call, files),
        };
        Some(files.application.callers(&of.name).iter().map(incoming).collect())
    }

    /// The application is read from disk if need be, since an editor's tree of calls leads into
    /// unopened files, and stays on show after a document is closed.
    pub(super) fn callees(
        &mut self,
        of: &CallHierarchyItem,
    ) -> Option<Vec<CallHierarchyOutgoingCall>> {
        let root = self.documents.project_of(&of.uri)?;
        let files = self.documents.files(&root);
        let Some(caller) = files.application.symbol(&of.name) else { return Some(Vec::new()) };
        let outgoing = |call: &Call| CallHierarchyOutgoingCall {
            to: call_item(&call.other, files, &self.client.document_symbol_kinds),
            from_ranges: ranges_in(&caller, call, files),
        };
        Some(files.application.callees(&of.name).iter().map(outgoing).collect())
    }
}

/// The protocol wants the places of a call in the caller's file. If the call is written only in
/// another, the caller's name stands for them.
fn ranges_in(caller: &Symbol, call: &Call, files: Files) -> Vec<Range> {
    let text = files.text(caller.file);
    let here = call.mentions.iter().filter(|mention| mention.file == caller.file);
    let ranges: Vec<_> = here.map(|mention| text.range(&mention.span)).collect();
    if ranges.is_empty() { vec![text.range(&caller.name_span)] } else { ranges }
}

/// VS Code drops a whole outline over one symbol without a name.
fn name(symbol: &Symbol) -> String {
    let id = symbol.id.as_str();
    if id.trim().is_empty() { format!("{id:?}") } else { id.to_owned() }
}

#[expect(deprecated, reason = "the field has to be given")]
fn nested(symbol: &Symbol, text: Text, kinds: &[SymbolKind]) -> DocumentSymbol {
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

fn call_item(symbol: &Symbol, files: Files, kinds: &[SymbolKind]) -> CallHierarchyItem {
    let text = files.text(symbol.file);
    CallHierarchyItem {
        name: name(symbol),
        kind: symbol_kind(symbol.sort, kinds),
        tags: None,
        detail: Some(symbol.detail.clone()),
        uri: files.uri(symbol.file).clone(),
        range: text.range(&symbol.span),
        selection_range: text.range(&symbol.name_span),
        data: None,
    }
}
