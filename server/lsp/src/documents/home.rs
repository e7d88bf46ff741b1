//! Which application a graph, a file of nodes or a policies file is a part of.

use std::cmp::Reverse;
use std::path::Path;

use axiom_schema::{FileId, Finding, Severity};
use axiom_session::store::{Includers, policies};
use tower_lsp::lsp_types::Url;

use super::{Documents, Root};
use crate::document::FileType;
use crate::paths::{file_path, folder_as_in, real_path};
use crate::project::{Files, Project};

/// A file's project, which is up to date, and which of the project's files it is.
pub(crate) struct Home {
    pub root: Root,
    pub file: FileId,
    /// If the project only stands in for a real one, this says why.
    pub lone: Option<Finding>,
}

impl Documents {
    /// `None` for a scenario, a script, and a document that is not open.
    pub(crate) fn home(&mut self, uri: &Url) -> Option<Home> {
        let file_type = self.open.get(uri)?.file_type;
        let found = match file_type {
            FileType::Graph => Ok(self.load_open(uri)),
            FileType::Nodes => self.includer(uri).ok_or_else(not_included),
            FileType::Policies => self.graph_with_policies(uri),
            FileType::Scenario | FileType::Script => return None,
        };
        let own_root = Root::Open(uri.clone());
        let (root, lone) = match found {
            Ok(root) => {
                if root != own_root {
                    self.projects.shift_remove(&own_root);
                }
                (root, None)
            }
            Err(finding) => {
                let stand_in = || Project::of_lone_file(uri, &self.open);
                self.projects.entry(own_root.clone()).or_insert_with(stand_in);
                (own_root, Some(*finding))
            }
        };
        Some(Home { file: self.projects[&root].file_open_as(uri)?, root, lone })
    }

    /// As [`Self::home`], for asking about the file.
    pub(crate) fn member(&mut self, uri: &Url) -> Option<(Files<'_>, FileId)> {
        let Home { root, file, .. } = self.home(uri)?;
        Some((self.files(&root), file))
    }

    /// The project of a graph or a file of nodes, which need not be open.
    pub(crate) fn project_of(&mut self, uri: &Url) -> Option<Root> {
        if let Some(home) = self.home(uri) {
            return Some(home.root);
        }
        let path = file_path(uri)?;
        if FileType::of(uri) != FileType::Nodes {
            return self.load(&path).ok();
        }
        let real = real_path(&path);
        let has_it =
            |project: &Project| project.disk_files().values().any(|it| it.real_path == real);
        self.loaded_with(&has_it).or_else(|| self.search_above(&path, &has_it))
    }

    fn includer(&mut self, uri: &Url) -> Option<Root> {
        let has_it =
            |project: &Project| project.path.is_some() && project.file_open_as(uri).is_some();
        if let Some(root) = self.loaded_with(&has_it) {
            return Some(root);
        }
        let document = &mut self.open[uri];
        if document.searched_in.replace(self.epoch) == Some(self.epoch) {
            return None;
        }
        let path = document.path.clone()?;
        self.search_above(&path, &has_it)
    }

    /// The first loaded project that `has_it`, and still does once it is up to date.
    fn loaded_with(&mut self, has_it: &dyn Fn(&Project) -> bool) -> Option<Root> {
        while let Some((root, _)) = self.projects.iter().find(|(_, project)| has_it(project)) {
            let root = root.clone();
            if self.refresh(&root).is_ok() && has_it(&self.projects[&root]) {
                return Some(root);
            }
        }
        None
    }

    /// Loads the graphs that may include `file`, nearest first, until one `has_it`.
    fn search_above(&mut self, file: &Path, has_it: &dyn Fn(&Project) -> bool) -> Option<Root> {
        let mut graphs = Includers::default().of(file);
        // What an open graph includes may not be saved yet.
        let real = real_path(file);
        for document in self.open.values().filter(|it| it.file_type == FileType::Graph) {
            if let Some(graph) = &document.real_path
                && graph.parent().is_some_and(|folder| real.starts_with(folder))
            {
                graphs.push(graph.clone());
            }
        }
        graphs.sort_by_key(|graph| Reverse(graph.components().count()));
        for graph in graphs {
            let as_named = folder_as_in(graph.parent()?, file).join(graph.file_name()?);
            if let Ok(root) = self.load(&as_named)
                && has_it(&self.projects[&root])
            {
                return Some(root);
            }
        }
        None
    }

    fn graph_with_policies(&mut self, uri: &Url) -> Result<Root, Box<Finding>> {
        let unchecked = |cause: &str| no_graph(format!("the policies are not checked: {cause}"));
        let path = self.open[uri].path.clone().unwrap_or_default();
        match policies::graph_beside(&path).map(|graph| self.load(&graph)) {
            Some(Ok(root)) if self.projects[&root].file_open_as(uri).is_some() => Ok(root),
            Some(Err(_)) if policies::lack_graph(&path) => {
                Err(policies::without_graph(&path).into())
            }
            Some(Err(unreadable)) => Err(unchecked(&unreadable)),
            _ => Err(unchecked("no graph has them beside it")),
        }
    }
}

fn no_graph(message: String) -> Box<Finding> {
    Box::new(Finding::new("NO_GRAPH", Severity::Warning, message, String::new()))
}

fn not_included() -> Box<Finding> {
    let mut finding = no_graph("no graph includes this file, so only its syntax is checked".into());
    let help = "Add it to the `include` of a *.axiom.json in this folder or above it.";
    finding.help = Some(help.to_owned());
    finding
}
