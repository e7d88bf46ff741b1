//! The answers that change text: completion, rename, quick fixes and formatting.

use axiom_agent_api::editor::{self, Completion, Edit};
use serde_json::json;
use tower_lsp::jsonrpc::{Error, ErrorCode, Request, Result};
use tower_lsp::lsp_types::*;

use super::capabilities::{APPLY_FIX, Client};
use super::documents::Reader;
use super::documents::{FileType, Source};
use super::look::{completion_kind, markup};
use super::state::State;
use super::text::Text;

/// The protocol's code for a well-formed request that cannot be granted. Editors show its message.
const REQUEST_FAILED: i64 = -32803;

const MAX_INDENT: u32 = 16;

impl State {
    pub(super) fn complete(
        &mut self,
        at: TextDocumentPositionParams,
    ) -> Option<CompletionResponse> {
        self.documents.read(&at.text_document.uri, |reading| {
            let offset = reading.text.offset(at.position);
            let found = match reading.reader {
                Reader::Graph(buffer) => buffer.complete(offset),
                Reader::Companion(companion) => companion.complete(offset),
            };
            let ranked = found.items.into_iter().enumerate();
            let items = ranked
                .map(|(rank, it)| completion_item(it, rank, reading.text, &self.client))
                .collect();
            Some(CompletionList { is_incomplete: found.is_incomplete, items }.into())
        })
    }

    pub(super) fn prepare_rename(
        &mut self,
        at: TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenameResponse>> {
        let (graph, offset) = self.renamable(&at)?;
        let span = self
            .documents
            .text_mut(&graph)
            .analyse()
            .prepare_rename(offset)
            .map_err(request_failed)?;
        let range = self.documents.read(&at.text_document.uri, |reading| {
            Some(reading.text.range(&match reading.reader {
                Reader::Graph(_) => span,
                Reader::Companion(companion) => {
                    companion.definition(reading.text.offset(at.position))?.origin
                }
            }))
        });
        Ok(range.map(PrepareRenameResponse::Range))
    }

    pub(super) fn rename(
        &mut self,
        at: TextDocumentPositionParams,
        to: &str,
    ) -> Result<Option<WorkspaceEdit>> {
        let (graph, offset) = self.renamable(&at)?;
        let policies = self.documents.policies_of(&graph).transpose().map_err(request_failed)?;
        let buffer = self.documents.text_mut(&graph).analyse();
        let own = buffer.rename(offset, to).map_err(request_failed)?;
        let beside = Some(buffer.rename_in_policies(offset, to))
            .filter(|edits| !edits.is_empty() && !own.is_empty());
        Ok(Some(self.workspace_edit([(graph, own)].into_iter().chain(policies.zip(beside)))))
    }

    fn renamable(&mut self, at: &TextDocumentPositionParams) -> Result<(Source, usize)> {
        let uri = &at.text_document.uri;
        let cause = match self.documents.open.get(uri).map(|document| document.file_type) {
            Some(FileType::Policies) => "there is no id of the graph here to rename",
            _ => "an id is renamed in its graph; open that",
        };
        self.documents.in_graph(uri, at.position).ok_or_else(|| request_failed(cause.to_owned()))
    }

    pub(super) fn fixes(&mut self, params: CodeActionParams) -> Option<CodeActionResponse> {
        let (uri, CodeActionContext { diagnostics, only, .. }) =
            (&params.text_document.uri, params.context);
        let covers_fixes = |kind: &CodeActionKind| {
            [CodeActionKind::EMPTY, CodeActionKind::QUICKFIX].contains(kind)
        };
        let takes_fixes = self.client.code_action_literals || self.client.takes_fixes_as_commands();
        if !takes_fixes || only.is_some_and(|kinds| !kinds.iter().any(covers_fixes)) {
            return Some(Vec::new());
        }
        let document = self.documents.open.get(uri)?;
        let span = document.text.span(params.range);
        let fixes = if document.file_type == FileType::Policies {
            let graph = self.documents.graph_of(uri)?.ok()?;
            self.documents
                .policies_of(&graph)
                .filter(|own| *own == Ok(Source::Open(uri.clone())))?
                .ok()?;
            self.documents.text_mut(&graph).analyse().policy_fixes(span)
        } else {
            self.documents.open_graph(uri)?.analyse().fixes(span)
        };
        let actions = fixes.into_iter().map(|fix| {
            let edit = self.workspace_edit([(Source::Open(uri.clone()), fix.edits)]);
            if self.client.takes_fixes_as_commands() {
                return Command::new(fix.title, APPLY_FIX.into(), Some(vec![json!(edit)])).into();
            }
            let range = self.documents.open[uri].text.range(&fix.span);
            let code = Some(NumberOrString::String(fix.code.into()));
            let mended: Vec<_> = diagnostics
                .iter()
                .filter(|it| it.range == range && it.code == code)
                .cloned()
                .collect();
            CodeActionOrCommand::CodeAction(CodeAction {
                title: fix.title,
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(mended).filter(|mended| !mended.is_empty()),
                edit: Some(edit),
                ..Default::default()
            })
        });
        Some(actions.collect())
    }

    pub(super) fn apply_fix(&mut self, params: ExecuteCommandParams) -> Result<()> {
        match (params.command.as_str(), &params.arguments[..]) {
            (APPLY_FIX, [edit]) if self.client.applies_edits => {
                self.request(Request::build("workspace/applyEdit").params(json!({"edit": edit})));
                Ok(())
            }
            _ => Err(Error::invalid_params(format!(
                "the only command is `{APPLY_FIX}`, as a code action gives it"
            ))),
        }
    }

    pub(super) fn format(&self, uri: &Url, options: &FormattingOptions) -> Option<Vec<TextEdit>> {
        let text = &self.documents.open.get(uri)?.text;
        let spaces = " ".repeat(options.tab_size.clamp(1, MAX_INDENT) as usize);
        let edit =
            editor::format(text.as_str(), if options.insert_spaces { &spaces } else { "\t" });
        Some(edit.into_iter().map(|edit| text.edit(edit)).collect())
    }

    /// With the version of an open document if the client takes one, so that it refuses the edit
    /// once the text has moved on.
    fn workspace_edit(
        &self,
        files: impl IntoIterator<Item = (Source, Vec<Edit>)>,
    ) -> WorkspaceEdit {
        let files = files.into_iter().map(|(source, edits)| {
            let (uri, text) = self.documents.text(&source);
            (uri.clone(), edits.into_iter().map(|edit| text.edit(edit)).collect::<Vec<_>>())
        });
        if !self.client.versioned_edits {
            return WorkspaceEdit::new(files.collect());
        }
        let edits = files.map(|(uri, edits)| {
            let version = self.documents.open.get(&uri).map(|document| document.version);
            let text_document = OptionalVersionedTextDocumentIdentifier { uri, version };
            TextDocumentEdit { text_document, edits: edits.into_iter().map(OneOf::Left).collect() }
        });
        WorkspaceEdit {
            document_changes: Some(DocumentChanges::Edits(edits.collect())),
            ..Default::default()
        }
    }
}

fn request_failed(message: String) -> Error {
    Error { code: ErrorCode::ServerError(REQUEST_FAILED), message: message.into(), data: None }
}

fn completion_item(
    mut completion: Completion,
    rank: usize,
    text: &Text,
    client: &Client,
) -> CompletionItem {
    if completion.is_snippet && !client.snippets {
        completion.edit.text = without_placeholders(&completion.edit.text);
    }
    // An editor matches what the edit replaces against the item, opening quote and all.
    let is_quoted = text.as_str()[completion.edit.span.clone()].starts_with('"');
    CompletionItem {
        filter_text: is_quoted.then(|| format!("\"{}\"", completion.label)),
        label: completion.label,
        kind: Some(completion_kind(completion.sort, &client.completion_kinds)),
        detail: completion.detail,
        documentation: completion.documentation.map(|markdown| {
            match markup(markdown, client.markdown_completion) {
                MarkupContent { kind: MarkupKind::PlainText, value } => {
                    Documentation::String(value)
                }
                content => Documentation::MarkupContent(content),
            }
        }),
        sort_text: Some(format!("{rank:05}")),
        insert_text_format: (completion.is_snippet && client.snippets)
            .then_some(InsertTextFormat::SNIPPET),
        text_edit: Some(text.edit(completion.edit).into()),
        ..Default::default()
    }
}

/// What a snippet gives if every default is accepted.
fn without_placeholders(snippet: &str) -> String {
    let (mut plain, mut depth, mut characters) = (String::new(), 0, snippet.chars().peekable());
    while let Some(next) = characters.next() {
        match next {
            '\\' => {
                plain.push(characters.next_if(|it| matches!(it, '$' | '}' | '\\')).unwrap_or('\\'))
            }
            '$' => {
                let is_braced = characters.next_if_eq(&'{').is_some();
                while characters.next_if(char::is_ascii_digit).is_some() {}
                match is_braced.then(|| characters.next()).flatten() {
                    Some(':') => depth += 1,
                    Some('|') => {
                        let choices: String =
                            characters.by_ref().take_while(|it| *it != '}').collect();
                        plain.extend(choices.split([',', '|']).next());
                    }
                    _ => {}
                }
            }
            '}' if depth > 0 => depth -= 1,
            _ => plain.push(next),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_snippet_becomes_its_defaults() {
        let snippet = r#"{"\$a": "${1:x${2:y}}", "b": "${3|p,q|}", "c": [$4${5}]\}$0"#;
        assert_eq!(super::without_placeholders(snippet), r#"{"$a": "xy", "b": "p", "c": []}"#);
    }
}
