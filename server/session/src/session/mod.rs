//! One client's open graph, kept in step with its file. Every front end works through this.

mod history;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_agent_api::{Graph, TransactionId, Unsaved, Workspace, WorkspaceError};
use serde_json::json;

use crate::authorities::Authorities;
use crate::compiled::Compiled;
use crate::error::CallError;
use crate::follow::Beside;
use crate::store::{Existing, GraphFile, ReadError, include_errors, names_of};

/// The function that a commit calls to save, once its gate has passed.
pub(crate) type Save<'a> = &'a mut dyn FnMut(Unsaved) -> Result<(), String>;

#[derive(Default)]
pub struct Session {
    open: Option<OpenGraph>,
    pub(crate) authorities: Authorities,
}

impl Session {
    /// Makes `graph` the open one. The previous graph is dropped, with its transactions and
    /// authorities.
    pub fn open(&mut self, graph: OpenGraph) -> &mut OpenGraph {
        self.authorities.clear();
        self.open.insert(graph)
    }

    /// Drops the authorities, and hands the graph back.
    pub fn close(self) -> Option<OpenGraph> {
        self.open
    }

    pub fn graph(&mut self) -> Result<&mut OpenGraph, CallError> {
        self.open.as_mut().ok_or_else(|| {
            CallError::refused("NO_GRAPH_OPEN", "no graph is open; call graph/open first")
        })
    }
}

pub struct OpenGraph {
    /// Its history holds the commits that are not in the file yet. While there are any, an outside
    /// change to the file is not simply adopted, since that would lose them.
    workspace: Workspace,
    file: Option<GraphFile>,
    autosave: bool,
    /// The committed graph as it was last compiled, with its revision then.
    compiled: Option<(u64, Arc<Compiled>)>,
}

impl OpenGraph {
    pub fn from_file(path: &Path, autosave: bool) -> Result<Self, CallError> {
        let file = GraphFile::open(path).map_err(|error| unreadable(error, path.display()))?;
        let mut workspace = Workspace::new(file.graph().clone());
        workspace.set_companions(Beside(path.to_owned()));
        Ok(Self { workspace, file: Some(file), autosave, compiled: None })
    }

    pub(crate) fn from_document(
        text: &str,
        policies: Option<&str>,
        autosave: bool,
    ) -> Result<Self, CallError> {
        let graph = Graph::parse(text).map_err(|cause| {
            unreadable(ReadError::at(text, cause.offset, *cause.finding), "document")
        })?;
        Ok(Self::in_memory(graph.reformatted().with_policies(policies), autosave))
    }

    pub(crate) fn in_memory(graph: Graph, autosave: bool) -> Self {
        Self { workspace: Workspace::new(graph), file: None, autosave, compiled: None }
    }

    /// The file, if it holds every commit.
    pub fn saved_at(&self) -> Option<&Path> {
        self.file.as_ref().filter(|_| self.workspace.history().is_empty()).map(GraphFile::path)
    }

    /// A graph without nodes, in a new file if there is a `path`.
    pub(crate) fn empty(id: &str, name: &str, path: Option<&Path>) -> Result<Self, CallError> {
        let document =
            json!({"id": id, "name": name, "version": "0.1.0", "nodes": {}, "edges": {}});
        let unsaved = Self::from_document(&document.to_string(), None, true)?;
        let Some(path) = path else { return Ok(unsaved) };
        GraphFile::write_new(path, unsaved.workspace.graph(None)?)
            .map_err(|error| CallError::not_saved(path, error))?;
        Self::from_file(path, true)
    }

    /// The workspace as it is, without checking whether the file has changed.
    pub fn workspace(&mut self) -> &mut Workspace {
        &mut self.workspace
    }

    /// The workspace, with any outside change to the file taken in. Commits go through
    /// [`Self::commit`].
    pub(crate) fn current(&mut self) -> Result<&mut Workspace, CallError> {
        if let Some(file) = self.file.as_mut().filter(|_| self.workspace.history().is_empty()) {
            match file.poll() {
                Ok(Some(update)) => {
                    self.workspace.adopt(update.graph.clone());
                    file.accept(update);
                }
                Ok(None) => {}
                // With the file gone, ours is the only copy left, so it stays readable.
                Err(ReadError::Io(error)) => {
                    tracing::info!("cannot read {:?}: {error}", file.path())
                }
                Err(error) => return Err(unreadable(error, file.path().display())),
            }
        }
        Ok(&mut self.workspace)
    }

    /// Compiles the newest graph, or the staged graph of a transaction, for an authority. The
    /// authorities of one revision share the result.
    pub fn compile(
        &mut self,
        transaction: Option<&TransactionId>,
    ) -> Result<Arc<Compiled>, CallError> {
        let revision = self.current()?.revision();
        if transaction.is_some() {
            return Compiled::of(&mut self.workspace, transaction).map(Arc::new);
        }
        let compiled = match self.compiled.take() {
            Some((compiled_at, compiled)) if compiled_at == revision => compiled,
            _ => Arc::new(Compiled::of(&mut self.workspace, None)?),
        };
        self.compiled = Some((revision, Arc::clone(&compiled)));
        Ok(compiled)
    }

    /// Runs `work` on the newest graph. With autosave, no other process saves between that reading
    /// and `work`'s save.
    pub fn commit<T>(
        &mut self,
        work: impl FnOnce(&mut Workspace, Save) -> Result<T, WorkspaceError>,
    ) -> Result<T, CallError> {
        let Some(file) = self.file.as_mut().filter(|_| self.autosave) else {
            self.current()?;
            return Ok(work(&mut self.workspace, &mut |_| Ok(()))?);
        };
        // An error from locking is kept until there is something to save, so that a gate can still
        // give its findings in a read-only folder.
        let mut lock = file.lock().map_err(|error| error.to_string());
        match file.compare() {
            Ok(Some(update)) => {
                self.workspace.adopt(update.graph.clone());
                file.accept(update);
            }
            Ok(None) => {}
            Err(ReadError::Io(error)) => lock = Err(lost(&error)),
            Err(error) => return Err(unreadable(error, file.path().display())),
        }
        let mut is_saved = false;
        let done = work(&mut self.workspace, &mut |unsaved| {
            let saved = match &lock {
                Ok(lock) => file.save(lock, unsaved).map_err(|error| error.to_string()),
                Err(cause) => Err(cause.clone()),
            };
            is_saved = saved.is_ok();
            saved.map_err(|cause| format!("{}: {cause}", file.path().display()))
        });
        if is_saved {
            self.workspace.clear_history();
        }
        Ok(done?)
    }

    /// Saves to the graph's own files, or writes a copy in one document at `path`. A graph that has
    /// no file yet takes `path` as its own.
    pub fn save(&mut self, path: Option<PathBuf>, overwrite: bool) -> Result<PathBuf, CallError> {
        let Some(path) = path else { return self.save_in_place() };
        let is_own = self.file.as_ref().is_none_or(|file| file.is_at(&path));
        if is_own && self.file.is_some() && path.exists() {
            return self.save_in_place().map(|_| path);
        }
        // This goes on even if the file has become unreadable, since saving a copy is how work is
        // rescued from it.
        if let Err(error) = self.current() {
            tracing::info!("saving the last readable graph: {:?}", error.message);
        }
        let unsaved = self.workspace.unsaved();
        // If the graph's own file was deleted, its policies may still lie there. They are not in
        // the way if they are as they were last read.
        let last_saved =
            self.file.as_ref().filter(|_| is_own).map_or(unsaved.graph, GraphFile::graph);
        let existing = if overwrite {
            Existing::Replaced
        } else {
            Existing::Refused { own_policies: last_saved.policies_text() }
        };
        let not_saved = |error| CallError::not_saved(&path, error);
        if !is_own {
            let graph = &whole_copy(unsaved.graph).map_err(|it| CallError::not_saved(&path, it))?;
            GraphFile::create(&path, Unsaved { graph, changes: &[] }, existing, None)
                .map_err(not_saved)?;
            return Ok(path);
        }
        let [document, policies] = names_of(&path);
        let graph = &unsaved.graph.named(&document, &policies);
        let file =
            GraphFile::create(&path, Unsaved { graph, ..unsaved }, existing, self.file.as_ref());
        self.file = Some(file.map_err(not_saved)?);
        self.workspace.name_files(&document, &policies);
        self.workspace.set_companions(Beside(path.clone()));
        self.workspace.clear_history();
        Ok(path)
    }

    fn save_in_place(&mut self) -> Result<PathBuf, CallError> {
        let Some(file) = &mut self.file else {
            return Err(CallError::refused(
                "SAVE_FAILED",
                "the graph was opened from a document, so give a `path`",
            ));
        };
        let path = file.path().to_owned();
        let lock = file.lock().map_err(|error| CallError::not_saved(&path, error))?;
        match file.compare() {
            Ok(Some(update)) => {
                self.workspace
                    .adopt_beneath(update.graph.clone(), self.workspace.history().len())?;
                file.accept(update);
            }
            Ok(None) => {}
            Err(ReadError::Io(error)) => return Err(CallError::not_saved(&path, lost(&error))),
            Err(error) => return Err(unreadable(error, path.display())),
        }
        self.workspace.follow_again();
        file.save(&lock, self.workspace.unsaved())
            .map_err(|error| CallError::not_saved(&path, error))?;
        self.workspace.clear_history();
        Ok(path)
    }
}

/// A copy is one document. One with `include` would share its nodes with the original, or in
/// another folder have none.
fn whole_copy(graph: &Graph) -> Result<Graph, String> {
    match include_errors(graph).first() {
        Some(error) => Err(format!("a copy may lack nodes, because {}", error.message)),
        None if graph.frame().includes.is_empty() => Ok(graph.clone()),
        None => Ok(graph.joined()),
    }
}

fn unreadable(error: ReadError, name: impl Display) -> CallError {
    error.into_call_error("GRAPH_UNREADABLE", name)
}

/// Why the graph's own file cannot be saved to, given the error from reading it.
fn lost(error: &std::io::Error) -> String {
    match error.kind() {
        std::io::ErrorKind::NotFound => {
            "it was deleted or moved; graph/save with a `path` writes it anew".to_owned()
        }
        _ => error.to_string(),
    }
}
