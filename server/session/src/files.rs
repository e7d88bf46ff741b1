//! Finding the files that a user means by a list of files and folders.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, Walk, WalkBuilder};

use crate::store::is_named_as_included;

pub const GRAPH_EXTENSION: &str = ".axiom.json";

/// Why a path leads to no file that can be used.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0}")]
    Unlistable(ignore::Error),
    #[error("the folder {} holds no {kind}", folder.display())]
    NoneInFolder { folder: PathBuf, kind: String },
    #[error("cannot read {}: {cause}", path.display())]
    UnreadableError { path: PathBuf, cause: io::Error },
}

impl FileError {
    pub fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self::UnreadableError { path: path.to_owned(), cause }
    }
}

/// Whether `path` is named as a graph.
pub fn is_graph(path: &Path) -> bool {
    path.to_string_lossy().ends_with(GRAPH_EXTENSION)
}

/// The files among `paths`, and the wanted files below the folders among them. Each comes once, in
/// the order given, and those of a folder by name. A folder that holds no wanted file gives an
/// error, which calls such a file a `kind`.
pub fn find(
    paths: &[PathBuf],
    kind: &str,
    is_wanted: fn(&Path) -> bool,
) -> Vec<Result<PathBuf, FileError>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(Ok(path.clone()));
            continue;
        }
        let found = search(path, None, is_wanted);
        if found.is_empty() {
            files.push(Err(FileError::NoneInFolder { folder: path.clone(), kind: kind.into() }));
        }
        files.extend(found);
    }
    keep_first_names(&mut files);
    files
}

/// Drops each path that leads to the same file as an earlier one. A link to a file of nodes stays,
/// since another graph may include it.
pub(crate) fn keep_first_names(files: &mut Vec<Result<PathBuf, FileError>>) {
    let mut seen = HashSet::new();
    files.retain(|file| {
        let Ok(path) = file else { return true };
        let is_link_to_nodes = is_named_as_included(path) && path.is_symlink();
        is_link_to_nodes || path.canonicalize().map_or(true, |real_path| seen.insert(real_path))
    });
}

/// The wanted files below `folder`, passing over what cannot be read.
pub fn found_below(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
) -> impl Iterator<Item = PathBuf> + use<> {
    search(folder, None, is_wanted).into_iter().flatten()
}

/// As [`found_below`], but not in its subfolders. The empty path is the current folder.
pub(crate) fn found_in(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
) -> impl Iterator<Item = PathBuf> + use<> {
    search(&Path::new(".").join(folder), Some(1), is_wanted).into_iter().flatten()
}

/// All that lies directly in `folder`, whatever git ignores.
pub fn listed_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkBuilder::new(folder).max_depth(Some(1)).standard_filters(false).build();
    walk.flatten().filter(|entry| entry.depth() == 1).map(DirEntry::into_path)
}

fn search(
    folder: &Path,
    depth: Option<usize>,
    is_wanted: fn(&Path) -> bool,
) -> Vec<Result<PathBuf, FileError>> {
    let mut files = Vec::new();
    for entry in walk(folder, depth, IgnoreFiles::for_folder(folder, depth)) {
        match entry {
            Ok(entry) => {
                let path = entry.path();
                if entry.file_type().is_some_and(|kind| !kind.is_dir()) && is_wanted(path) {
                    files.push(Ok(path.strip_prefix(".").unwrap_or(path).into()));
                }
            }
            Err(error) if error.is_io() => files.push(Err(FileError::Unlistable(error))),
            // Git too passes over a pattern that it cannot read.
            Err(_) => {}
        }
    }
    files
}

/// Which `.gitignore` files count.
#[derive(Clone, Copy, PartialEq)]
enum IgnoreFiles {
    /// Those in and below the folder.
    Within,
    /// Also those above it, and `.git/info/exclude`.
    OfRepository,
}

impl IgnoreFiles {
    fn for_folder(folder: &Path, depth: Option<usize>) -> Self {
        // Git stops at the top of a repository. Outside one, nothing says how far up the ignore
        // files belong to this project.
        let is_in_repository = folder
            .canonicalize()
            .is_ok_and(|real| real.ancestors().any(|above| above.join(".git").exists()));
        if !is_in_repository {
            return Self::Within;
        }
        // A folder that the user names is searched even if a rule above it hides all that it holds.
        let mut visible = walk(folder, depth, Self::OfRepository).flatten();
        if visible.any(|entry| entry.depth() > 0) { Self::OfRepository } else { Self::Within }
    }
}

/// A user's global ignore file does not count, so that a laptop and CI check the same files.
fn walk(folder: &Path, depth: Option<usize>, ignore_files: IgnoreFiles) -> Walk {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_generated = name == "node_modules" || entry.path().join("CACHEDIR.TAG").exists();
        entry.depth() == 0 || !(name.starts_with('.') || is_generated)
    };
    let of_repository = ignore_files == IgnoreFiles::OfRepository;
    let mut builder = WalkBuilder::new(folder);
    builder.max_depth(depth).standard_filters(false).git_ignore(true);
    builder.parents(of_repository).git_exclude(of_repository).require_git(of_repository);
    builder.filter_entry(is_searched).sort_by_file_name(Ord::cmp).build()
}
