//! What the client can take, and what we offer.

use tower_lsp::lsp_types::*;

use super::lines::Encoding;
use super::look;

/// The command whose one argument is the edit of a quick fix.
pub(super) const APPLY_FIX: &str = "axiom.applyFix";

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
    pub prepares_rename: bool,
    pub code_action_literals: bool,
    pub applies_edits: bool,
    pub related_information: bool,
    pub diagnostic_tags: Vec<DiagnosticTag>,
    pub document_symbol_kinds: Vec<SymbolKind>,
    pub workspace_symbol_kinds: Vec<SymbolKind>,
    pub completion_kinds: Vec<CompletionItemKind>,
}

impl Client {
    pub(super) fn new(capabilities: ClientCapabilities) -> Self {
        let encodings =
            capabilities.general.and_then(|general| general.position_encodings).unwrap_or_default();
        let workspace = capabilities.workspace.unwrap_or_default();
        let document = capabilities.text_document.unwrap_or_default();
        let completion = document.completion.unwrap_or_default();
        let item = completion.completion_item.unwrap_or_default();
        let outline = document.document_symbol.unwrap_or_default();
        let diagnostics = document.publish_diagnostics.unwrap_or_default();
        let symbol_kinds = |kinds: Option<SymbolKindCapability>| {
            kinds.and_then(|it| it.value_set).unwrap_or_default()
        };
        let folding = document.folding_range.unwrap_or_default();
        let has_markdown = |kinds: Option<Vec<_>>| {
            kinds.is_some_and(|kinds| kinds.contains(&MarkupKind::Markdown))
        };
        Self {
            encoding: if encodings.contains(&PositionEncodingKind::UTF8) {
                Encoding::Utf8
            } else {
                Encoding::Utf16
            },
            pulls_diagnostics: document.diagnostic.is_some(),
            refreshes_diagnostics: workspace.diagnostic.and_then(|it| it.refresh_support)
                == Some(true),
            watches_files: workspace
                .did_change_watched_files
                .and_then(|it| it.dynamic_registration)
                == Some(true),
            snippets: item.snippet_support == Some(true),
            markdown_hover: has_markdown(document.hover.and_then(|it| it.content_format)),
            markdown_completion: has_markdown(item.documentation_format),
            definition_links: document.definition.and_then(|it| it.link_support) == Some(true),
            nested_symbols: outline.hierarchical_document_symbol_support == Some(true),
            versioned_edits: workspace.workspace_edit.and_then(|it| it.document_changes)
                == Some(true),
            fold_limit: folding.range_limit,
            folds_whole_lines: folding.line_folding_only == Some(true),
            prepares_rename: document.rename.and_then(|it| it.prepare_support) == Some(true),
            code_action_literals: document
                .code_action
                .is_some_and(|it| it.code_action_literal_support.is_some()),
            applies_edits: workspace.apply_edit == Some(true),
            related_information: diagnostics.related_information == Some(true),
            diagnostic_tags: diagnostics.tag_support.map(|it| it.value_set).unwrap_or_default(),
            document_symbol_kinds: symbol_kinds(outline.symbol_kind),
            workspace_symbol_kinds: symbol_kinds(workspace.symbol.and_then(|it| it.symbol_kind)),
            completion_kinds: completion
                .completion_item_kind
                .and_then(|it| it.value_set)
                .unwrap_or_default(),
        }
    }

    /// Drops the parts that the client has not declared that it takes.
    pub(super) fn fitted(&self, mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
        for diagnostic in &mut diagnostics {
            diagnostic.related_information.take_if(|_| !self.related_information);
            diagnostic
                .tags
                .take_if(|tags| !tags.iter().all(|tag| self.diagnostic_tags.contains(tag)));
        }
        diagnostics
    }

    /// Without code action literals, a fix is a command that has us ask the client for the edit.
    pub(super) fn takes_fixes_as_commands(&self) -> bool {
        !self.code_action_literals && self.applies_edits
    }
}

pub(super) fn offered(client: &Client) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    let diagnostics = DiagnosticOptions {
        identifier: Some("axiom".into()),
        inter_file_dependencies: true,
        ..Default::default()
    };
    let tokens = SemanticTokensOptions {
        legend: look::legend(),
        range: Some(true),
        full: Some(SemanticTokensFullOptions::Bool(true)),
        ..Default::default()
    };
    let fixes = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::QUICKFIX]),
        ..Default::default()
    };
    let rename = RenameOptions {
        prepare_provider: Some(true),
        work_done_progress_options: Default::default(),
    };
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    ServerCapabilities {
        position_encoding: Some(match client.encoding {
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
        rename_provider: Some(if client.prepares_rename {
            OneOf::Right(rename)
        } else {
            OneOf::Left(true)
        }),
        code_action_provider: Some(if client.code_action_literals {
            fixes.into()
        } else {
            client.applies_edits.into()
        }),
        execute_command_provider: client.takes_fixes_as_commands().then(|| ExecuteCommandOptions {
            commands: vec![APPLY_FIX.into()],
            ..Default::default()
        }),
        inlay_hint_provider: Some(OneOf::Left(true)),
        semantic_tokens_provider: Some(tokens.into()),
        folding_range_provider: Some(true.into()),
        document_formatting_provider: Some(OneOf::Left(true)),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        ..Default::default()
    }
}
