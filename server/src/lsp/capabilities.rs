//! What the client can take, and what we offer.

use tower_lsp::lsp_types::*;

use super::lines::Encoding;
use super::view;

/// The default is a client that declares nothing.
#[derive(Default)]
pub(super) struct Client {
    pub encoding: Encoding,
    pub pulls_diagnostics: bool,
    pub refreshes_diagnostics: bool,
    pub watches_files: bool,
    pub snippets: bool,
    pub markdown_hover: bool,
    pub markdown_completion: bool,
    pub definition_links: bool,
    pub nested_symbols: bool,
    pub versioned_edits: bool,
    pub fold_limit: Option<u32>,
    pub folds_whole_lines: bool,
}

impl Client {
    pub(super) fn new(capabilities: ClientCapabilities) -> Self {
        let encodings = capabilities.general.and_then(|general| general.position_encodings).unwrap_or_default();
        let workspace = capabilities.workspace.unwrap_or_default();
        let document = capabilities.text_document.unwrap_or_default();
        let item = document.completion.and_then(|it| it.completion_item).unwrap_or_default();
        let folding = document.folding_range.unwrap_or_default();
        let has_markdown = |kinds: Option<Vec<_>>| kinds.is_some_and(|kinds| kinds.contains(&MarkupKind::Markdown));
        Self {
            encoding: if encodings.contains(&PositionEncodingKind::UTF8) { Encoding::Utf8 } else { Encoding::Utf16 },
            pulls_diagnostics: document.diagnostic.is_some(),
            refreshes_diagnostics: workspace.diagnostic.and_then(|it| it.refresh_support) == Some(true),
            watches_files: workspace.did_change_watched_files.and_then(|it| it.dynamic_registration) == Some(true),
            snippets: item.snippet_support == Some(true),
            markdown_hover: has_markdown(document.hover.and_then(|it| it.content_format)),
            markdown_completion: has_markdown(item.documentation_format),
            definition_links: document.definition.and_then(|it| it.link_support) == Some(true),
            nested_symbols: document.document_symbol.and_then(|it| it.hierarchical_document_symbol_support)
                == Some(true),
            versioned_edits: workspace.workspace_edit.and_then(|it| it.document_changes) == Some(true),
            fold_limit: folding.range_limit,
            folds_whole_lines: folding.line_folding_only == Some(true),
        }
    }
}

pub(super) fn offered(encoding: Encoding) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    let diagnostics =
        DiagnosticOptions { identifier: Some("axiom".into()), inter_file_dependencies: true, ..Default::default() };
    let tokens = SemanticTokensOptions {
        legend: view::legend(),
        range: Some(true),
        full: Some(SemanticTokensFullOptions::Bool(true)),
        ..Default::default()
    };
    let fixes = CodeActionOptions { code_action_kinds: Some(vec![CodeActionKind::QUICKFIX]), ..Default::default() };
    let rename = RenameOptions { prepare_provider: Some(true), work_done_progress_options: Default::default() };
    let folders =
        WorkspaceFoldersServerCapabilities { supported: Some(true), change_notifications: Some(OneOf::Left(true)) };
    ServerCapabilities {
        position_encoding: Some(match encoding {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
        }),
        text_document_sync: Some(sync.into()),
        diagnostic_provider: Some(DiagnosticServerCapabilities::Options(diagnostics)),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        call_hierarchy_provider: Some(true.into()),
        hover_provider: Some(true.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec!["\"".into()]),
            ..Default::default()
        }),
        rename_provider: Some(OneOf::Right(rename)),
        code_action_provider: Some(fixes.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        semantic_tokens_provider: Some(tokens.into()),
        folding_range_provider: Some(true.into()),
        document_formatting_provider: Some(OneOf::Left(true)),
        workspace: Some(WorkspaceServerCapabilities { workspace_folders: Some(folders), file_operations: None }),
        ..Default::default()
    }
}
