//! Scenarios and scripts: which graph each belongs to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use axiom_agent_api::editor::{Application, Companion};
use axiom_schema::{FileId, json};
use axiom_session::files::{GRAPH_EXTENSION, is_graph, listed_in};
use axiom_session::locate::without_bom;
use axiom_session::{scenario, script};
use serde::Deserialize;
use serde_json::Value;
use tower_lsp::lsp_types::Url;

use super::{Documents, Root};
use crate::document::FileType;
use crate::project::Files;
use crate::text::Text;

static SCENARIO_SCHEMA: LazyLock<Value> = LazyLock::new(scenario::schema);
static SCRIPT_SCHEMA: LazyLock<Value> = LazyLock::new(script::schema);

/// What answers questions about a position in a document.
pub(crate) enum Reader<'a> {
    /// The document is this file of an application.
    Member(&'a Application, FileId),
    Companion(&'a Companion<'a>),
}

/// A document, ready to be asked.
pub(crate) struct Reading<'a> {
    pub reader: Reader<'a>,
    pub text: Text<'a>,
    /// Where its ids are declared.
    pub files: Option<Files<'a>>,
}

impl Documents {
    /// `None` if the document is not open.
    pub(crate) fn read<T>(
        &mut self,
        uri: &Url,
        ask: impl FnOnce(Reading) -> Option<T>,
    ) -> Option<T> {
        let schema: &Value = match self.open.get(uri)?.file_type {
            FileType::Scenario => &SCENARIO_SCHEMA,
            FileType::Script => &SCRIPT_SCHEMA,
            FileType::Graph | FileType::Nodes | FileType::Policies => {
                let (files, file) = self.member(uri)?;
                let reader = Reader::Member(files.application, file);
                return ask(Reading { reader, text: files.text(file), files: Some(files) });
            }
        };
        let root = self.graph_of(uri).and_then(Result::ok);
        let (text, files) = (self.open[uri].text(), root.map(|root| self.files(&root)));
        let companion = Companion::new(text.as_str(), schema, files.map(|it| it.application));
        ask(Reading { reader: Reader::Companion(&companion), text, files })
    }

    /// The project that a scenario or a script is about, or why it cannot be read. `None` if the
    /// document points to no graph.
    pub(crate) fn graph_of(&mut self, uri: &Url) -> Option<Result<Root, String>> {
        let document = self.open.get(uri)?;
        let path = document.path.clone()?;
        let graph = match document.file_type {
            FileType::Scenario => path.parent()?.join(named_graph(without_bom(&document.content))?),
            FileType::Script => self.graph_for_script(uri, &path)?,
            FileType::Graph | FileType::Nodes | FileType::Policies => return None,
        };
        Some(self.load(&graph))
    }

    /// Picks among the graphs in the nearest folder that has any: the one with the same name as the
    /// script, or else the one that declares most of the words in it.
    fn graph_for_script(&mut self, uri: &Url, script: &Path) -> Option<PathBuf> {
        let mut graphs = Vec::new();
        for folder in script.ancestors().skip(1) {
            graphs = self.graphs_in(folder);
            if !graphs.is_empty()
                || self.folders.iter().any(|root| root == folder)
                || folder.join(".git").exists()
            {
                break;
            }
        }
        let namesake =
            script.file_name()?.to_string_lossy().replace(script::EXTENSION, GRAPH_EXTENSION);
        if let Some(graph) =
            graphs.iter().find(|graph| graphs.len() == 1 || graph.ends_with(&namesake))
        {
            return Some(graph.clone());
        }
        let text = self.open[uri].content.clone();
        let words: HashSet<&str> = text.split('"').collect();
        let mut best = None;
        for graph in graphs {
            let declared = self.load(&graph).ok().map(|root| {
                let application = self.files(&root).application;
                words.iter().filter(|word| application.symbol(word).is_some()).count()
            });
            if best.as_ref().is_none_or(|(most, _)| declared > *most) {
                best = Some((declared, graph));
            }
        }
        best.map(|(_, graph)| graph)
    }

    /// The graphs in `folder`, sorted by name. One that is open in the editor counts even if it is
    /// not saved yet.
    fn graphs_in(&self, folder: &Path) -> Vec<PathBuf> {
        let saved = listed_in(folder);
        let open = self
            .open
            .values()
            .filter_map(|it| it.path.clone())
            .filter(|path| path.parent() == Some(folder));
        let is_hidden = |path: &Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let mut graphs: Vec<_> =
            saved.chain(open).filter(|path| is_graph(path) && !is_hidden(path)).collect();
        graphs.sort();
        graphs.dedup();
        graphs
    }
}

/// A scenario's `graph`. Completion needs it while the JSON is unfinished too.
fn named_graph(text: &str) -> Option<String> {
    let string_at =
        |rest: &str| String::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok();
    match json::members(text) {
        Ok(members) => string_at(members.iter().find(|(key, _)| key == "graph")?.1),
        Err(_) => text
            .split("\"graph\"")
            .skip(1)
            .find_map(|rest| string_at(rest.trim_start().strip_prefix(':')?)),
    }
}
