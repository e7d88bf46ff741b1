//! One editor's session: what it has open, and when it is told about diagnostics.

use axiom_schema::NODES_EXTENSION;
use axiom_session::files::GRAPH_EXTENSION;
use axiom_session::store::policies;
use serde_json::json;
use tower_lsp::jsonrpc::Request;
use tower_lsp::lsp_types::*;

use super::capabilities::{self, Client};
use super::document::{Document, FileType};
use super::documents::{Documents, UnopenedFiles};
use super::paths::file_path;

#[derive(Default)]
pub(super) struct State {
    pub client: Client,
    pub documents: Documents,
    /// Sent after the handler returns, and before its answer.
    pub outbox: Vec<Request>,
    pub is_shut_down: bool,
    unopened: UnopenedFiles,
    requests_sent: i64,
}

impl State {
    pub(super) fn initialize(&mut self, params: InitializeParams) -> InitializeResult {
        self.client = Client::new(params.capabilities);
        self.documents.encoding = self.client.encoding;
        let folders = params
            .workspace_folders
            .into_iter()
            .flatten()
            .map(|folder| folder.uri)
            .collect::<Vec<_>>();
        let root = params.root_uri.filter(|_| folders.is_empty());
        self.documents.folders = folders.iter().chain(&root).filter_map(file_path).collect();
        InitializeResult {
            capabilities: capabilities::offered(&self.client),
            server_info: Some(ServerInfo {
                name: "axiom".into(),
                version: Some(env!("CARGO_PKG_VERSION").into()),
            }),
        }
    }

    pub(super) fn watch_files(&mut self) {
        if self.client.watches_files {
            let watchers = [GRAPH_EXTENSION, NODES_EXTENSION, policies::EXTENSION]
                .map(|it| json!({"globPattern": format!("**/*{it}")}));
            let options = json!({"watchers": watchers});
            let method = "workspace/didChangeWatchedFiles";
            let watch = json!({"id": "graphs", "method": method, "registerOptions": options});
            let request = Request::build("client/registerCapability")
                .params(json!({"registrations": [watch]}));
            self.request(request);
        }
    }

    pub(super) fn change_folders(
        &mut self,
        WorkspaceFoldersChangeEvent { added, removed }: WorkspaceFoldersChangeEvent,
    ) {
        let folders = &mut self.documents.folders;
        folders.retain(|path| {
            !removed.iter().any(|folder| file_path(&folder.uri).as_ref() == Some(path))
        });
        folders.extend(added.iter().filter_map(|folder| file_path(&folder.uri)));
    }

    pub(super) fn open(&mut self, item: TextDocumentItem) {
        let uri = item.uri.clone();
        self.documents.add(item);
        let Document { real_path, file_type, .. } = &self.documents.open[&uri];
        // What was pushed while the file was closed stays on show, unless a push replaces it.
        if let Some(closed) = real_path.as_ref().and_then(|path| self.unopened.forget(path))
            && (closed != uri || !self.is_pushed(*file_type))
        {
            self.push(PublishDiagnosticsParams::new(closed, Vec::new(), None));
        }
    }

    pub(super) fn change(&mut self, params: DidChangeTextDocumentParams) {
        let Some(document) = self.documents.open.get_mut(&params.text_document.uri) else {
            return tracing::warn!("{} was changed, but is not open", params.text_document.uri);
        };
        (document.version, document.is_stale) = (params.text_document.version, true);
        for change in params.content_changes {
            self.documents.change(&params.text_document.uri, change);
        }
    }

    pub(super) fn close(&mut self, uri: Url) {
        if self.documents.remove(&uri).is_some_and(|document| self.is_pushed(document.file_type)) {
            self.push(PublishDiagnosticsParams::new(uri, Vec::new(), None));
        }
    }

    /// Closes a document whose change was too large to take. Our copy is out of step, so later
    /// changes would land on the wrong text, and so would our edits.
    pub(super) fn lose_track_of(&mut self, uri: Url, cause: &str) {
        let message = format!("{uri} is not checked until it is opened again: {cause}");
        let params = ShowMessageParams { typ: MessageType::ERROR, message };
        self.outbox.push(Request::build("window/showMessage").params(json!(params)).finish());
        self.close(uri);
    }

    /// Whether we push diagnostics for this type of file. A client shows pushed and pulled
    /// diagnostics side by side, so each document gets only one kind. If a client cannot be told to
    /// pull again, it would never learn that the graph behind a scenario, a script or policies has
    /// changed, so those are pushed.
    fn is_pushed(&self, file_type: FileType) -> bool {
        !self.client.pulls_diagnostics
            || (!file_type.holds_nodes() && !self.client.refreshes_diagnostics)
    }

    pub(super) fn pull(&mut self, uri: &Url) -> DocumentDiagnosticReportResult {
        let is_pushed =
            self.documents.open.get(uri).is_some_and(|document| self.is_pushed(document.file_type));
        let items = if is_pushed && self.client.pulls_diagnostics {
            Vec::new()
        } else {
            self.diagnostics(uri)
        };
        if let Some(document) = self.documents.open.get_mut(uri).filter(|_| !is_pushed) {
            document.is_stale = false;
            document.reported = Some((document.version, items.clone()));
        }
        DocumentDiagnosticReport::Full(RelatedFullDocumentDiagnosticReport {
            related_documents: None,
            full_document_diagnostic_report: FullDocumentDiagnosticReport {
                result_id: None,
                items,
            },
        })
        .into()
    }

    fn diagnostics(&mut self, uri: &Url) -> Vec<Diagnostic> {
        self.client.fitted(self.documents.diagnostics(uri))
    }

    /// Pushes the diagnostics of each stale document's latest version, unless the client has just
    /// those.
    pub(super) fn publish(&mut self) {
        let is_due = |(_, it): &(_, &Document)| it.is_stale && self.is_pushed(it.file_type);
        let due: Vec<Url> =
            self.documents.open.iter().filter(is_due).map(|(uri, _)| uri).cloned().collect();
        for uri in due {
            let diagnostics = self.diagnostics(&uri);
            let document = &mut self.documents.open[&uri];
            let (version, news) = (document.version, Some((document.version, diagnostics.clone())));
            document.is_stale = false;
            if document.reported != news {
                document.reported = news;
                self.push(PublishDiagnosticsParams::new(uri, diagnostics, Some(version)));
            }
        }
    }

    /// Renews the diagnostics of each file, open or not, that a change to another has affected.
    pub(super) fn catch_up(&mut self) {
        let mut is_pull_due = false;
        for uri in self.documents.open.keys().cloned().collect::<Vec<_>>() {
            let basis = self.documents.open[&uri].basis.clone();
            self.documents.rebase(&uri);
            let document = &self.documents.open[&uri];
            // A client that has yet to pull this version needs no reminder.
            if document.basis == basis || document.is_stale {
                continue;
            }
            if !self.is_pushed(document.file_type) {
                let (version, reported) = (document.version, document.reported.clone());
                if reported == Some((version, self.diagnostics(&uri))) {
                    continue;
                }
                is_pull_due = true;
            }
            self.documents.open[&uri].is_stale = true;
        }
        if is_pull_due && self.client.refreshes_diagnostics {
            self.request(Request::build("workspace/diagnostic/refresh"));
        }
        self.publish();
        // A client pulls only for open documents, so these are pushed to every client.
        for (uri, diagnostics) in self.documents.news_of_unopened(&mut self.unopened, &self.client)
        {
            self.push(PublishDiagnosticsParams::new(uri, diagnostics, None));
        }
    }

    /// As [`Self::catch_up`], after a look at the included files on disk.
    pub(super) fn rescan(&mut self) {
        self.documents.start_epoch();
        self.catch_up();
    }

    pub(super) fn shut_down(&mut self) {
        self.publish();
        self.is_shut_down = true;
    }

    fn push(&mut self, params: PublishDiagnosticsParams) {
        self.outbox
            .push(Request::build("textDocument/publishDiagnostics").params(json!(params)).finish());
    }

    pub(super) fn request(&mut self, request: tower_lsp::jsonrpc::RequestBuilder) {
        self.requests_sent += 1;
        self.outbox.push(request.id(self.requests_sent).finish());
    }
}
