//! An application, and where the text of each of its files comes from: the editor's buffer if the
//! file is open, and otherwise the disk.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_agent_api::editor::{Application, Content, DiagnosticsTracker, Span};
use axiom_agent_api::{MAX_INCLUDED_FILES, SkippedFile};
use axiom_schema::{FileId, Id};
use axiom_session::locate::without_bom;
use axiom_session::store::policies::path_beside;
use axiom_session::store::{IncludedFiles, ReadError, Watch, included_files, names_of};
use tower_lsp::lsp_types::{Location, Url};

use super::document::{FileType, OpenDocuments, open_at};
use super::dry_run::Sandbox;
use super::generation::{Generation, ProjectId};
use super::lines::{Encoding, Lines};
use super::paths::{file_uri, folder_as_in, in_real_folder, real_path};
use super::text::Text;

pub(super) struct Project {
    id: ProjectId,
    pub application: Application,
    pub tracker: DiagnosticsTracker,
    /// That of the document, as it was named. An untitled buffer has none, and nor has a project
    /// that stands in for a lone file's.
    pub path: Option<PathBuf>,
    /// Each file of the application is in one of these two.
    in_editor: HashMap<FileId, Url>,
    on_disk: HashMap<FileId, DiskFile>,
    /// The epoch in which the included files were last listed, and the globs that were used.
    listed: Option<(u64, Vec<String>)>,
    /// Why the policies, or an included file, could not be read.
    policies_error: Option<String>,
    include_error: Option<String>,
    sandbox: Sandbox,
}

pub(super) struct DiskFile {
    pub uri: Url,
    pub real_path: PathBuf,
    watch: Watch,
    /// Worked out when a place in the file is first reported.
    lines: OnceCell<Lines>,
}

/// New contents, which the application is given together.
type Changes = Vec<(FileId, Content)>;

impl Project {
    /// It has no files until [`Self::refresh`].
    pub(super) fn new(path: Option<PathBuf>) -> Self {
        let [document, policies] = match &path {
            Some(path) => names_of(path),
            None => {
                [FileId::unnamed_document(), FileId::unnamed_policies()].map(|it| it.to_string())
            }
        };
        Self::with(Application::new(&document, &policies), path)
    }

    /// For an open file of nodes, or policies, that no graph has.
    pub(super) fn of_lone_file(uri: &Url, open: &OpenDocuments) -> Self {
        let text = open[uri].content.clone();
        let (application, file) = match open[uri].file_type {
            FileType::Policies => Application::of_lone_policies(text),
            _ => Application::of_lone_nodes(text),
        };
        let mut project = Self::with(application, None);
        project.in_editor.insert(file, uri.clone());
        project
    }

    fn with(application: Application, path: Option<PathBuf>) -> Self {
        Self {
            id: ProjectId::next(),
            application,
            tracker: DiagnosticsTracker::default(),
            path,
            in_editor: HashMap::new(),
            on_disk: HashMap::new(),
            listed: None,
            policies_error: None,
            include_error: None,
            sandbox: Sandbox::default(),
        }
    }

    pub(super) fn generation(&self) -> Generation {
        Generation { project: self.id, revision: self.application.revision() }
    }

    /// Which of the application's files this open document is.
    pub(super) fn file_open_as(&self, uri: &Url) -> Option<FileId> {
        self.in_editor.iter().find(|(_, open)| *open == uri).map(|(file, _)| *file)
    }

    pub(super) fn has_open_file(&self) -> bool {
        !self.in_editor.is_empty()
    }

    pub(super) fn disk_files(&self) -> &HashMap<FileId, DiskFile> {
        &self.on_disk
    }

    /// The document's `include`.
    pub(super) fn globs(&self) -> &[String] {
        &self.application.graph().header().include
    }

    /// Why a file that may mention any id could not be read, if one could not.
    pub(super) fn read_error(&self) -> Option<&String> {
        self.include_error.as_ref().or(self.policies_error.as_ref())
    }

    /// Where scripts are tried on this application.
    pub(super) fn sandbox(&mut self) -> &mut Sandbox {
        self.sandbox.follow(&self.application);
        &mut self.sandbox
    }

    /// Has the next refresh look at the included files.
    pub(super) fn expire_listing(&mut self) {
        self.listed = None;
    }

    /// Stops following an open document. The next refresh must be in a new epoch.
    pub(super) fn release(&mut self, uri: &Url) {
        self.in_editor.retain(|_, open| open != uri);
    }

    /// Catches up with the editor and the disk. `buffer` is the document's, if it is open. The
    /// document and the policies are looked at each time, but the included files only in a new
    /// `epoch` or if the document has changed in a way that concerns them. Fails if the document
    /// cannot be read.
    pub(super) fn refresh(
        &mut self,
        buffer: Option<&Url>,
        open: &OpenDocuments,
        epoch: u64,
    ) -> Result<(), String> {
        let (document, mut changes) = (self.application.document(), Changes::new());
        if let Some(uri) = buffer {
            self.follow_buffer(document, uri, open, &mut changes);
        }
        let Some(path) = self.path.clone() else {
            self.apply(changes);
            return Ok(());
        };
        if buffer.is_none() {
            self.follow_disk(document, &path, &mut changes).map_err(|it| message(it, &path))?;
        }
        // Whatever rewrote the document may have rewritten the files that it includes.
        let is_rewritten = !changes.is_empty();
        self.follow_policies(&path_beside(&path), open, &mut changes);
        self.apply(changes);

        let is_listed = |(at, globs): &(u64, Vec<String>)| *at == epoch && globs == self.globs();
        if is_rewritten || !self.listed.as_ref().is_some_and(is_listed) {
            self.follow_included(&path, open);
            self.listed = Some((epoch, self.globs().to_vec()));
        }
        Ok(())
    }

    fn apply(&mut self, changes: Changes) {
        if !changes.is_empty() {
            self.application.set_files(changes);
        }
    }

    fn follow_policies(&mut self, path: &Path, open: &OpenDocuments, changes: &mut Changes) {
        let file = self.application.policies();
        self.policies_error = None;
        if let Some(uri) = open_at(open, FileType::Policies, &real_path(path)) {
            self.follow_buffer(file, uri, open, changes);
        } else if path.symlink_metadata().is_err() {
            self.forget(file, changes);
        } else if let Err(error) = self.follow_disk(file, path, changes) {
            self.policies_error = Some(message(error, path));
            self.forget(file, changes);
        }
    }

    fn follow_included(&mut self, document: &Path, open: &OpenDocuments) {
        let includes = self.application.graph().frame().includes.clone();
        self.include_error = None;
        let listing = included_files(document, &includes).unwrap_or_else(|error| {
            self.include_error = Some(error.to_string());
            IncludedFiles::default()
        });
        let (mut paths, mut skipped) = (listing.paths, listing.skipped);
        for path in paths.split_off(paths.len().min(MAX_INCLUDED_FILES)) {
            let cause = format!("is past the limit of {MAX_INCLUDED_FILES} included files");
            skipped.push(SkippedFile { path, cause });
        }
        let real_document = real_path(document);
        let real_folder = real_document.parent().unwrap_or(&real_document);
        let (mut changes, mut members) = (Changes::new(), HashSet::new());

        // An open file counts even if it is not on disk.
        for (uri, buffer) in open.iter().filter(|(_, it)| it.file_type == FileType::Nodes) {
            let names = [buffer.real_path.clone(), buffer.path.as_deref().map(in_real_folder)];
            for name in names.iter().flatten() {
                if let Some(path) = name.strip_prefix(real_folder).ok().and_then(Path::to_str)
                    && includes.matches(path)
                    && skipped.iter().all(|it| it.path.as_str() != path)
                {
                    let file = FileId::Nodes(Id::new(path));
                    if members.insert(file) {
                        self.follow_buffer(file, uri, open, &mut changes);
                    }
                    break;
                }
            }
        }

        let folder = folder_as_in(real_folder, document);
        for path in paths {
            let (file, full_path) = (FileId::Nodes(path), folder.join(path.as_str()));
            if members.contains(&file) {
                continue;
            }
            match self.follow_disk(file, &full_path, &mut changes) {
                Ok(()) => _ = members.insert(file),
                Err(error) => {
                    let message = message(error, Path::new(path.as_str()));
                    skipped.push(SkippedFile { path, cause: format!("is left out: {message}") });
                    self.include_error = Some(message);
                    self.on_disk.remove(&file);
                }
            }
        }

        for path in self.application.included_paths() {
            if !members.contains(&FileId::Nodes(path)) {
                self.forget(FileId::Nodes(path), &mut changes);
            }
        }
        self.apply(changes);
        self.application.set_skipped(skipped);
    }

    /// From here on, the document's edits are passed to the application as they come.
    fn follow_buffer(
        &mut self,
        file: FileId,
        uri: &Url,
        open: &OpenDocuments,
        changes: &mut Changes,
    ) {
        if self.in_editor.get(&file) != Some(uri) {
            self.in_editor.insert(file, uri.clone());
            self.on_disk.remove(&file);
            changes.push((file, Content::Open(open[uri].content.clone())));
        }
    }

    fn follow_disk(
        &mut self,
        file: FileId,
        path: &Path,
        changes: &mut Changes,
    ) -> Result<(), ReadError> {
        self.in_editor.remove(&file);
        let known = match self.on_disk.entry(file) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let real_path = real_path(path);
                let uri =
                    file_uri(path, &real_path).ok_or_else(|| io::Error::other("it has no URI"))?;
                let (watch, lines) = Default::default();
                new.insert(DiskFile { uri, real_path, watch, lines })
            }
        };
        if let Some(mut text) = known.watch.poll(path)? {
            // An editor that opens the file will not count a BOM.
            text.drain(..text.len() - without_bom(&text).len());
            known.lines.take();
            changes.push((file, Content::Saved(Arc::new(text))));
        }
        Ok(())
    }

    fn forget(&mut self, file: FileId, changes: &mut Changes) {
        self.in_editor.remove(&file);
        self.on_disk.remove(&file);
        if self.application.shared_text(file).is_some() {
            changes.push((file, Content::Absent));
        }
    }
}

fn message(error: ReadError, path: &Path) -> String {
    error.into_call_error("GRAPH_UNREADABLE", path.display()).message
}

/// A project that is up to date, with the URI and the positions of each of its files.
#[derive(Clone, Copy)]
pub(super) struct Files<'a> {
    pub application: &'a Application,
    project: &'a Project,
    open: &'a OpenDocuments,
    encoding: Encoding,
}

impl<'a> Files<'a> {
    pub(super) fn new(project: &'a Project, open: &'a OpenDocuments, encoding: Encoding) -> Self {
        Self { application: &project.application, project, open, encoding }
    }

    pub(super) fn uri(self, file: FileId) -> &'a Url {
        self.project.in_editor.get(&file).unwrap_or_else(|| &self.project.on_disk[&file].uri)
    }

    /// `None` if the file is not open.
    pub(super) fn version(self, file: FileId) -> Option<i32> {
        self.project.in_editor.get(&file).map(|uri| self.open[uri].version)
    }

    pub(super) fn text(self, file: FileId) -> Text<'a> {
        if let Some(uri) = self.project.in_editor.get(&file) {
            return self.open[uri].text();
        }
        let (text, lines) = (self.application.text(file), &self.project.on_disk[&file].lines);
        Text::new(text, lines.get_or_init(|| Lines::new(text, self.encoding)))
    }

    pub(super) fn location(self, file: FileId, span: &Span) -> Location {
        Location::new(self.uri(file).clone(), self.text(file).range(span))
    }
}
