//! The answers that change text: completion, rename, quick fixes and formatting.

use axiom_agent_api::editor::{self, Completion, FileEdit, Fix};
use indexmap::IndexMap;
use serde_json::json;
use tower_lsp::jsonrpc::{Error, ErrorCode, Request, Result};
use tower_lsp::lsp_types::*;

use super::capabilities::{APPLY_FIX, Client};
use super::documents::{Reader, Root};
use super::look::{completion_kind, markup};
use super::project::Files;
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
                Reader::Member(application, file) => application.complete(file, offset),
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
        let (files, file) =
            self.documents.member(&at.text_document.uri).ok_or_else(not_renamable)?;
        let text = files.text(file);
        let span = files.application.prepare_rename(file, text.offset(at.position));
        Ok(Some(PrepareRenameResponse::Range(text.range(&span.map_err(request_failed)?))))
    }

    pub(super) fn rename(
        &mut self,
        at: TextDocumentPositionParams,
        to: &str,
    ) -> Result<Option<WorkspaceEdit>> {
        // The edits must fit what each unopened file holds at this moment.
        self.documents.start_epoch();
        let home = self.documents.home(&at.text_document.uri).ok_or_else(not_renamable)?;
        if let Some(cause) = self.documents.project(&home.root).read_error() {
            return Err(request_failed(cause.clone()));
        }
        let files = self.documents.files(&home.root);
        let offset = files.text(home.file).offset(at.position);
        let edits = files.application.rename(home.file, offset, to).map_err(request_failed)?;
        Ok(Some(workspace_edit(edits, files, &self.client)))
    }

    /// The fixes in `range`, and the project that their edits are for.
    fn fixes_in(&mut self, uri: &Url, range: Range) -> Option<(Root, Vec<Fix>)> {
        let home = self.documents.home(uri)?;
        let span = self.documents.open[uri].text().span(range);
        let fixes = self.documents.project(&home.root).application.fixes(home.file, span);
        Some((home.root, fixes))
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
        let (mut root, mut fixes) = self.fixes_in(uri, params.range)?;
        let is_unopened =
            |edit: &FileEdit| self.documents.files(&root).version(edit.file).is_none();
        if fixes.iter().flat_map(|fix| &fix.edits).any(is_unopened) {
            // The edits must fit what each unopened file holds at this moment.
            self.documents.start_epoch();
            (root, fixes) = self.fixes_in(uri, params.range)?;
        }
        let actions = fixes.into_iter().map(|fix| {
            let edit = workspace_edit(fix.edits, self.documents.files(&root), &self.client);
            if self.client.takes_fixes_as_commands() {
                return Command::new(fix.title, APPLY_FIX.into(), Some(vec![json!(edit)])).into();
            }
            let range = self.documents.open[uri].text().range(&fix.span);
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
        let text = self.documents.open.get(uri)?.text();
        let spaces = " ".repeat(options.tab_size.clamp(1, MAX_INDENT) as usize);
        let edit =
            editor::format(text.as_str(), if options.insert_spaces { &spaces } else { "\t" });
        Some(edit.into_iter().map(|edit| text.edit(edit)).collect())
    }
}

/// With the version of each open document if the client takes one, so that it refuses the edit once
/// the text has moved on.
fn workspace_edit(edits: Vec<FileEdit>, files: Files, client: &Client) -> WorkspaceEdit {
    let mut by_file = IndexMap::<_, Vec<TextEdit>>::new();
    for FileEdit { file, edit } in edits {
        by_file.entry(file).or_default().push(files.text(file).edit(edit));
    }
    if !client.versioned_edits {
        let by_uri = by_file.into_iter().map(|(file, edits)| (files.uri(file).clone(), edits));
        return WorkspaceEdit::new(by_uri.collect());
    }
    let mut changes = Vec::new();
    for (file, edits) in by_file {
        let (uri, version) = (files.uri(file).clone(), files.version(file));
        changes.push(TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier { uri, version },
            edits: edits.into_iter().map(OneOf::Left).collect(),
        });
    }
    WorkspaceEdit { document_changes: Some(DocumentChanges::Edits(changes)), ..Default::default() }
}

fn not_renamable() -> Error {
    request_failed("an id is renamed in its graph; open that".to_owned())
}

fn request_failed(message: String) -> Error {
    Error { code: ErrorCode::ServerError(REQUEST_FAILED), message: message.into(), data: None }
}

fn completion_item(
    mut completion: Completion,
    rank: usize,
    text: Text,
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
