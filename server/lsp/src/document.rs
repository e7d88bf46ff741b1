//! A file that is open in the editor.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_agent_api::SharedText;
use axiom_schema::NODES_EXTENSION;
use axiom_session::{scenario, script, store};
use indexmap::IndexMap;
use tower_lsp::lsp_types::{Diagnostic, TextDocumentItem, Url};

use super::generation::Generation;
use super::lines::{Encoding, Lines};
use super::paths::{file_path, real_path};
use super::text::Text;

pub(super) type OpenDocuments = IndexMap<Url, Document>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FileType {
    Graph,
    /// A file that a graph may include.
    Nodes,
    Policies,
    Scenario,
    Script,
}

impl FileType {
    /// An editor sends only what it holds to be ours, so a buffer without a telling name is a
    /// graph.
    pub(super) fn of(uri: &Url) -> Self {
        match uri.path() {
            name if name.ends_with(NODES_EXTENSION) => Self::Nodes,
            name if name.ends_with(scenario::EXTENSION) => Self::Scenario,
            name if name.ends_with(script::EXTENSION) => Self::Script,
            name if name.ends_with(store::policies::EXTENSION) => Self::Policies,
            _ => Self::Graph,
        }
    }

    pub(super) fn holds_nodes(self) -> bool {
        matches!(self, Self::Graph | Self::Nodes)
    }
}

pub(super) struct Document {
    pub file_type: FileType,
    /// Shared with the application that the file is a part of.
    pub content: SharedText,
    pub lines: Lines,
    pub version: i32,
    /// As the editor names it. An untitled buffer has none.
    pub path: Option<PathBuf>,
    pub real_path: Option<PathBuf>,
    /// Whether its diagnostics may have changed since the client last got them.
    pub is_stale: bool,
    /// The diagnostics that the client last got, and the version that they were for.
    pub reported: Option<(i32, Vec<Diagnostic>)>,
    /// The application that it was last judged against, or why there was none.
    pub basis: Option<Result<Generation, String>>,
    /// For a file of nodes, the epoch in which a graph that includes it was last looked for.
    pub searched_in: Option<u64>,
}

impl Document {
    pub(super) fn new(item: TextDocumentItem, encoding: Encoding) -> Self {
        let path = file_path(&item.uri);
        Self {
            file_type: FileType::of(&item.uri),
            lines: Lines::new(&item.text, encoding),
            content: Arc::new(item.text),
            version: item.version,
            real_path: path.as_deref().map(real_path),
            path,
            is_stale: true,
            reported: None,
            basis: None,
            searched_in: None,
        }
    }

    pub(super) fn text(&self) -> Text<'_> {
        Text::new(&self.content, &self.lines)
    }
}

/// The open document of this type whose real path is `real`.
pub(super) fn open_at<'a>(
    open: &'a OpenDocuments,
    file_type: FileType,
    real: &Path,
) -> Option<&'a Url> {
    let is_it = |it: &Document| it.file_type == file_type && it.real_path.as_deref() == Some(real);
    open.iter().find(|(_, document)| is_it(document)).map(|(uri, _)| uri)
}
