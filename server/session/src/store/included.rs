//! Finding the files that a document includes, and the documents that include a file.
//!
//! Ignore files have no say here: what an application holds must not depend on git.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_agent_api::{Includes, Loader, MAX_INCLUDED_FILES, SkippedFile};
use axiom_schema::{Id, NODES_EXTENSION};

use super::fence;
use super::paths::{folder_of, follow_links, in_real_folder};
use super::policies::is_named_as_graph;
use super::text::read_file;
use super::version::{Identity, Stamp};

const LEADS_OUTSIDE: &str = "leads out of the document's folder through a link";

/// What the globs of a document match on disk.
#[derive(Default, PartialEq)]
pub struct IncludedFiles {
    /// The folder that the paths start from, without links. If the document is a link, this is the
    /// folder of the file that it leads to.
    pub folder: PathBuf,
    /// The files to read, by path. Past the limit of included files, the search stops.
    pub paths: Vec<Id>,
    /// Those that match and must not be read.
    pub skipped: Vec<SkippedFile>,
    /// One for each of `paths`.
    pub(super) stamps: Vec<Stamp>,
    /// Each folder that was searched, as the start of its files' paths: empty, or ending in `/`.
    pub(super) searched: Vec<String>,
    /// Whether the result depends on a symbolic link.
    pub(super) has_links: bool,
}

/// Lists the files that the document at this path includes. It opens none of them. The document
/// itself need not exist.
pub fn included_files(document: &Path, includes: &Includes) -> io::Result<IncludedFiles> {
    if includes.is_empty() {
        return Ok(IncludedFiles::default());
    }
    fence::check(document)?;
    let target = follow_links(document)?;
    let mut search = Search {
        includes,
        found: IncludedFiles { folder: folder_of(&target).into(), ..IncludedFiles::default() },
        matches: Vec::new(),
        waiting: VecDeque::new(),
        followed: HashSet::new(),
    };
    search.waiting.push_back(Folder { prefix: String::new(), real: search.found.folder.clone() });
    while let Some(folder) = search.waiting.pop_front()
        && search.matches.len() <= MAX_INCLUDED_FILES
    {
        search.list(&folder).map_err(|error| {
            let message = format!("cannot list the folder {}: {error}", folder.real.display());
            io::Error::new(error.kind(), message)
        })?;
    }
    Ok(search.without_second_names(&target))
}

struct Search<'a> {
    includes: &'a Includes,
    found: IncludedFiles,
    matches: Vec<Match>,
    waiting: VecDeque<Folder>,
    /// Each link to a folder is followed once, so that links which lead to one another end.
    followed: HashSet<PathBuf>,
}

struct Folder {
    prefix: String,
    real: PathBuf,
}

struct Match {
    path: Id,
    stamp: Stamp,
    is_through_link: bool,
}

impl Search<'_> {
    fn list(&mut self, folder: &Folder) -> io::Result<()> {
        let mut entries = match fs::read_dir(&folder.real) {
            Err(error) if is_gone(&error) => return Ok(()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        entries.sort_by_cached_key(DirEntry::file_name);
        self.found.searched.push(folder.prefix.clone());
        for entry in entries {
            match self.visit(folder, &entry) {
                Err(error) if is_gone(&error) => {}
                visited => visited?,
            }
        }
        Ok(())
    }

    fn visit(&mut self, folder: &Folder, entry: &DirEntry) -> io::Result<()> {
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let path = format!("{}{}", folder.prefix, name.to_string_lossy());
        let is_outside = !folder.real.starts_with(&self.found.folder);
        if self.includes.matches(&path) {
            if is_outside {
                self.skip(&path, LEADS_OUTSIDE);
            } else if self.found.folder.join(&path).symlink_metadata().is_err() {
                // The path was spelt with a stand-in for bytes that are not text.
                entry.metadata()?;
                self.skip(&path, "has a path that is not UTF-8");
            } else {
                self.add_file(&path, entry)?;
            }
        } else if !kind.is_file() && !is_outside && self.includes.may_lie_below(&path) {
            let real = if kind.is_dir() { Some(entry.path()) } else { self.follow(folder, entry) };
            if let Some(real) = real {
                self.waiting.push_back(Folder { prefix: format!("{path}/"), real });
            }
        }
        Ok(())
    }

    /// The folder that a link leads to, if it is to be searched. One that lies outside is listed
    /// only so that findings can name its files, and not at all if it is beyond the fence.
    fn follow(&mut self, folder: &Folder, link: &DirEntry) -> Option<PathBuf> {
        self.found.has_links = true;
        let real = link.path().canonicalize().ok()?;
        let is_new = !folder.real.starts_with(&real) && self.followed.insert(link.path());
        (is_new && real.is_dir() && fence::check(&real).is_ok()).then_some(real)
    }

    fn add_file(&mut self, path: &str, entry: &DirEntry) -> io::Result<()> {
        let mut real = entry.path();
        if entry.file_type()?.is_symlink() {
            self.found.has_links = true;
            // A link that leads nowhere gets the same words, so that they tell nothing of what
            // exists outside.
            match real.canonicalize() {
                Ok(target) if target.starts_with(&self.found.folder) => real = target,
                _ => {
                    self.skip(
                        path,
                        "is a link that leads out of the document's folder, or nowhere",
                    );
                    return Ok(());
                }
            }
        }
        let metadata = fs::metadata(&real)?;
        if metadata.is_file() {
            let is_through_link = real != self.found.folder.join(path);
            let stamp = Stamp::of(&metadata);
            self.matches.push(Match { path: Id::new(path), stamp, is_through_link });
        } else {
            self.skip(path, "is not a regular file");
        }
        Ok(())
    }

    fn skip(&mut self, path: &str, cause: &str) {
        self.found.skipped.push(SkippedFile { path: Id::new(path), cause: cause.to_owned() });
    }

    /// A file with two names would be saved twice, and one of the saves lost.
    fn without_second_names(mut self, document: &Path) -> IncludedFiles {
        let mut names = HashMap::new();
        if let Ok(metadata) = fs::metadata(document) {
            names.insert(Stamp::of(&metadata).identity, "the document");
        }
        let mut matches = std::mem::take(&mut self.matches);
        let is_past_limit = matches.len() > MAX_INCLUDED_FILES;
        matches.sort_by_key(|it| (it.is_through_link, it.path.as_str()));
        for Match { path, stamp, .. } in matches {
            let first = *names.entry(stamp.identity).or_insert(path.as_str());
            if first == path.as_str() || is_past_limit {
                self.found.paths.push(path);
                self.found.stamps.push(stamp);
            } else {
                self.skip(path.as_str(), &format!("is another name for {first}"));
            }
        }
        self.found
    }
}

/// Whether something was deleted or replaced during the search.
fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Whether `path` is named as a file that a document can include.
pub fn is_named_as_included(path: &Path) -> bool {
    path.to_string_lossy().ends_with(NODES_EXTENSION)
}

/// The `include` of a document with this text. `None` if it is no graph.
pub(super) fn includes_of(text: String) -> Option<Arc<Includes>> {
    Loader::default().includes("", &Arc::new(text)).ok()
}

/// Finds the documents that include a file. It reads each folder's documents once.
#[derive(Default)]
pub struct Includers {
    by_folder: HashMap<PathBuf, Vec<Includer>>,
}

struct Includer {
    path: PathBuf,
    /// `None` if the document is too broken to tell, so that it may include any file below it.
    includes: Option<Arc<Includes>>,
    /// Of its files, some of which it may know by another name.
    identities: HashSet<Identity>,
}

impl Includers {
    /// The `*.axiom.json` files in the folder of `file` and above it that include it, nearest
    /// first. Their paths are absolute.
    pub fn of(&mut self, file: &Path) -> Vec<PathBuf> {
        let Some(file) = in_real_folder(file) else { return Vec::new() };
        let identity = fs::metadata(&file).ok().map(|metadata| Stamp::of(&metadata).identity);
        let mut documents = Vec::new();
        for folder in folder_of(&file).ancestors() {
            let path = file.strip_prefix(folder).unwrap_or(&file).to_string_lossy();
            let includers =
                self.by_folder.entry(folder.into()).or_insert_with(|| includers_in(folder));
            for includer in includers {
                if includer.includes.as_ref().is_none_or(|it| it.matches(&path))
                    || identity.is_some_and(|it| includer.identities.contains(&it))
                {
                    documents.push(includer.path.clone());
                }
            }
        }
        documents
    }
}

fn includers_in(folder: &Path) -> Vec<Includer> {
    let mut includers = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if !is_named_as_graph(&path) || entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        }
        let is_at_home = follow_links(&path).is_ok_and(|target| folder_of(&target) == folder);
        let text = read_file(&path).ok();
        let Some(text) = text.filter(|text| is_at_home && text.contains("\"include\"")) else {
            continue;
        };
        let includes = includes_of(text);
        let files = includes.as_ref().and_then(|includes| included_files(&path, includes).ok());
        let identities = files.unwrap_or_default().stamps.iter().map(|it| it.identity).collect();
        includers.push(Includer { path, includes, identities });
    }
    includers.sort_by(|one, other| one.path.cmp(&other.path));
    includers
}
