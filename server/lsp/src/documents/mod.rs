//! The documents that are open in the editor, and the applications that they belong to.

mod companion;
mod diagnostics;
mod home;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_agent_api::editor::{Application, Content};
use axiom_schema::FileId;
use indexmap::IndexMap;
use tower_lsp::lsp_types::{TextDocumentContentChangeEvent, TextDocumentItem, Url};

use super::document::{Document, FileType, OpenDocuments, open_at};
use super::lines::{Encoding, Lines};
use super::paths::real_path;
use super::project::{Files, Project};
pub(super) use companion::Reader;
pub(super) use diagnostics::UnopenedFiles;

/// What a project is known by: its document, or the lone file that it stands in for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Open(Url),
    /// By its real path.
    Disk(PathBuf),
}

#[derive(Default)]
pub(super) struct Documents {
    pub encoding: Encoding,
    pub folders: Vec<PathBuf>,
    pub open: OpenDocuments,
    projects: IndexMap<Root, Project>,
    /// Looking at every included file is too slow for each message, so a project does it once in an
    /// epoch. A new one starts whenever files may have come, gone or changed.
    epoch: u64,
}

impl Documents {
    /// Has each project look at its included files again before it is next used.
    pub(super) fn start_epoch(&mut self) {
        self.epoch += 1;
    }

    /// Whether any answer depends on which files of nodes exist.
    pub(super) fn depends_on_included_files(&self) -> bool {
        self.open.values().any(|document| document.file_type == FileType::Nodes)
            || self.projects.values().any(|it| !it.globs().is_empty() && self.is_in_use(it))
    }

    fn is_in_use(&self, project: &Project) -> bool {
        let id = project.generation().project;
        let is_basis = |it: &Document| matches!(it.basis, Some(Ok(basis)) if basis.project == id);
        project.has_open_file() || self.open.values().any(is_basis)
    }

    pub(super) fn add(&mut self, item: TextDocumentItem) {
        let uri = item.uri.clone();
        let document = Document::new(item, self.encoding);
        self.release(&uri, document.file_type);
        if document.file_type == FileType::Graph
            && let Some(real) = document.real_path.clone()
            && let Some(project) = self.projects.shift_remove(&Root::Disk(real))
            && project.path == document.path
        {
            self.projects.insert(Root::Open(uri.clone()), project);
        }
        self.open.insert(uri, document);
    }

    /// Also lets go of the projects that no open document needs.
    pub(super) fn remove(&mut self, uri: &Url) -> Option<Document> {
        let closed = self.open.shift_remove(uri)?;
        self.release(uri, closed.file_type);
        if let Some(project) = self.projects.shift_remove(&Root::Open(uri.clone()))
            && let Some(real) = &closed.real_path
            && open_at(&self.open, FileType::Graph, real).is_none()
        {
            self.projects.insert(Root::Disk(real.clone()), project);
        }
        let mut projects = std::mem::take(&mut self.projects);
        projects.retain(|root, project| matches!(root, Root::Open(_)) || self.is_in_use(project));
        self.projects = projects;
        Some(closed)
    }

    /// Makes every project stop following the buffer at `uri`.
    fn release(&mut self, uri: &Url, file_type: FileType) {
        self.start_epoch();
        for project in self.projects.values_mut() {
            project.release(uri);
        }
        if file_type != FileType::Graph {
            self.projects.shift_remove(&Root::Open(uri.clone()));
        }
    }

    /// Changes an open document, and each application that has it.
    pub(super) fn change(&mut self, uri: &Url, change: TextDocumentContentChangeEvent) {
        let new = change.text;
        let Some(range) = change.range else {
            let document = &mut self.open[uri];
            (document.lines, document.content) = (Lines::new(&new, self.encoding), Arc::new(new));
            let content = document.content.clone();
            return self.pass_on(uri, |application, file| {
                application.set_files(vec![(file, Content::Open(content.clone()))]);
            });
        };
        let document = &mut self.open[uri];
        let span = document.text().span(range);
        if self.projects.values().all(|project| project.file_open_as(uri).is_none()) {
            Arc::make_mut(&mut document.content).replace_range(span.clone(), &new);
        } else {
            // The document lets go of the text, so that the application can edit it in place.
            document.content = Arc::default();
            let mut edited = None;
            self.pass_on(uri, |application, file| {
                let result =
                    catch_unwind(AssertUnwindSafe(|| application.edit(file, span.clone(), &new)));
                // The text has changed even after a panic, and the client's next edit builds on it.
                edited = application.shared_text(file).cloned();
                result.unwrap_or_else(|panic| resume_unwind(panic));
            });
            self.open[uri].content = edited.expect("an application has each of its open files");
        }
        let document = &mut self.open[uri];
        document.lines.edited(&document.content, span, new.len());
    }

    /// Changes each application that has the open document. One that panics is dropped, to be read
    /// anew when it is next needed.
    fn pass_on(&mut self, uri: &Url, mut change: impl FnMut(&mut Application, FileId)) {
        let mut may_move_files = false;
        self.projects.retain(|_, project| {
            let Some(file) = project.file_open_as(uri) else { return true };
            let old = project.application.graph().frame().header.clone();
            let result = catch_unwind(AssertUnwindSafe(|| change(&mut project.application, file)));
            may_move_files |= result.is_err() || old.include != project.globs();
            result.is_ok()
        });
        if may_move_files {
            self.start_epoch();
        }
    }

    /// The project whose document is at `path`, up to date.
    pub(super) fn load(&mut self, path: &Path) -> Result<Root, String> {
        let real = real_path(path);
        if let Some(uri) = open_at(&self.open, FileType::Graph, &real).cloned() {
            return Ok(self.load_open(&uri));
        }
        let root = Root::Disk(real);
        self.projects.entry(root.clone()).or_insert_with(|| Project::new(Some(path.to_owned())));
        self.refresh(&root)?;
        Ok(root)
    }

    /// As [`Self::load`]. No clock starts new epochs for a project that no open document uses, so
    /// the included files of such a one are looked at in any case.
    pub(super) fn load_afresh(&mut self, path: &Path) -> Result<Root, String> {
        let root = Root::Disk(real_path(path));
        if self.projects.get(&root).is_some_and(|project| !self.is_in_use(project)) {
            self.projects[&root].expire_listing();
        }
        self.load(path)
    }

    /// The project of an open graph, up to date.
    fn load_open(&mut self, uri: &Url) -> Root {
        let root = Root::Open(uri.clone());
        self.projects
            .entry(root.clone())
            .or_insert_with(|| Project::new(self.open[uri].path.clone()));
        self.refresh(&root).expect("an open document needs no reading");
        root
    }

    /// Brings a project up to date, or drops it if its document cannot be read.
    fn refresh(&mut self, root: &Root) -> Result<(), String> {
        let buffer = match root {
            Root::Open(uri) if self.open[uri].file_type != FileType::Graph => return Ok(()),
            Root::Open(uri) => Some(uri),
            Root::Disk(_) => None,
        };
        let result = self.projects[root].refresh(buffer, &self.open, self.epoch);
        if result.is_err() {
            self.projects.shift_remove(root);
        }
        result
    }

    /// `root` must have been loaded while the current message is handled.
    pub(super) fn project(&mut self, root: &Root) -> &mut Project {
        &mut self.projects[root]
    }

    /// As [`Self::project`].
    pub(super) fn files(&self, root: &Root) -> Files<'_> {
        Files::new(&self.projects[root], &self.open, self.encoding)
    }

    /// After a panic, only the texts of the open documents are trusted.
    pub(super) fn forget_analyses(&mut self) {
        self.projects.clear();
        self.start_epoch();
    }
}
