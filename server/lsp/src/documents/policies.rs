//! A graph and its policies are judged together, whichever of them is open.

use axiom_session::store::policies::path_beside;
use tower_lsp::lsp_types::{Position, Url};

use super::companion::Reader;
use super::{Documents, FileType, Source, file_path};

impl Documents {
    /// The policies of a graph, or why they cannot be read. `None` if it has none.
    pub(crate) fn policies_of(&mut self, graph: &Source) -> Option<Result<Source, String>> {
        let path = path_beside(&file_path(self.text(graph).0)?);
        let found = self.load_as(FileType::Policies, &path);
        (found.is_ok() || path.symlink_metadata().is_ok()).then_some(found)
    }

    /// Gives a graph what its policies say now.
    pub(crate) fn attach_policies(&mut self, graph: &Source) {
        let policies = self.policies_of(graph).and_then(Result::ok);
        let text = policies.map(|source| self.text(&source).1.as_str().to_owned());
        if self.text_mut(graph).set_policies(text)
            && let Source::Open(uri) = graph
        {
            self.open[uri].has_new_policies = true;
        }
    }

    /// The graph, analysed, and the offset in it that stands for a position in an open document.
    /// For an id in the policies, that is its declaration.
    pub(crate) fn in_graph(&mut self, uri: &Url, position: Position) -> Option<(Source, usize)> {
        match self.open.get(uri)?.file_type {
            FileType::Graph => {
                Some((Source::Open(uri.clone()), self.open_graph(uri)?.offset(position)))
            }
            FileType::Policies => {
                let link = self.read(uri, |reading| match reading.reader {
                    Reader::Companion(companion) => {
                        companion.definition(reading.text.offset(position))
                    }
                    Reader::Graph(_) => None,
                })?;
                // The principal leads to its entity, which is another id.
                let is_same =
                    self.open[uri].text.as_str()[link.origin] != *axiom_schema::reserved::PRINCIPAL;
                Some((self.graph_of(uri).filter(|_| is_same)?.ok()?, link.target.name_span.start))
            }
            FileType::Scenario | FileType::Script => None,
        }
    }
}
