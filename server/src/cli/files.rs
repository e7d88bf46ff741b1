//! From the paths on a command line to files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, Walk, WalkBuilder};

use super::Stop;

/// Each file once, in the order given; a folder's by name. A folder that holds no wanted file,
/// which the message calls a `kind`, is an error.
pub(super) fn find(
    paths: &[PathBuf],
    kind: &str,
    is_wanted: fn(&Path) -> bool,
) -> Vec<Result<PathBuf, Stop>> {
    let mut files: Vec<_> = paths
        .iter()
        .flat_map(|path| {
            if path.is_dir() { below(path, None, kind, is_wanted) } else { vec![Ok(path.clone())] }
        })
        .collect();
    let mut seen = HashSet::new();
    files.retain(|file| {
        file.as_ref()
            .ok()
            .and_then(|path| path.canonicalize().ok())
            .is_none_or(|path| seen.insert(path))
    });
    files
}

/// The wanted files below `folder`, passing over what cannot be read.
pub(crate) fn found_below(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
) -> impl Iterator<Item = PathBuf> + use<> {
    below(folder, None, "", is_wanted).into_iter().flatten()
}

/// As [`found_below`], but not in its subfolders. The empty path is the current folder.
pub(super) fn found_in(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
) -> impl Iterator<Item = PathBuf> + use<> {
    below(&Path::new(".").join(folder), Some(1), "", is_wanted).into_iter().flatten()
}

fn below(
    folder: &Path,
    depth: Option<usize>,
    kind: &str,
    is_wanted: fn(&Path) -> bool,
) -> Vec<Result<PathBuf, Stop>> {
    // Git stops at the top of a repository. Outside one, nothing says how far up the rules are this
    // project's.
    let is_in_repository =
        folder.canonicalize().is_ok_and(|real| real.ancestors().any(|it| it.join(".git").exists()));
    let rules = match is_in_repository {
        // A folder that is named outright is searched even if a rule above it hides all that it
        // holds.
        true if walk(folder, depth, Rules::OfRepository)
            .flatten()
            .any(|entry| entry.depth() > 0) =>
        {
            Rules::OfRepository
        }
        _ => Rules::Within,
    };
    let mut files = Vec::new();
    for entry in walk(folder, depth, rules) {
        match entry {
            Ok(entry)
                if entry.file_type().is_some_and(|kind| !kind.is_dir())
                    && is_wanted(entry.path()) =>
            {
                files.push(Ok(entry.path().strip_prefix(".").unwrap_or(entry.path()).into()))
            }
            Err(error) if error.is_io() => files.push(Err(Stop::not_done(error.to_string()))),
            // Git too passes over a pattern that it cannot read.
            _ => {}
        }
    }
    if files.is_empty() {
        files.push(Err(Stop::not_done(format!("the folder {} holds no {kind}", folder.display()))));
    }
    files
}

/// Which `.gitignore` files count.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    /// Those in and below the folder.
    Within,
    /// Also those above it, and `.git/info/exclude`.
    OfRepository,
}

/// A user's global ignore file does not count, so that a laptop and CI check the same files.
fn walk(folder: &Path, depth: Option<usize>, rules: Rules) -> Walk {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_generated = name == "node_modules" || entry.path().join("CACHEDIR.TAG").exists();
        entry.depth() == 0 || !(name.starts_with('.') || is_generated)
    };
    let of_repository = rules == Rules::OfRepository;
    let mut builder = WalkBuilder::new(folder);
    builder.max_depth(depth).standard_filters(false).git_ignore(true);
    builder.parents(of_repository).git_exclude(of_repository).require_git(of_repository);
    builder.filter_entry(is_searched).sort_by_file_name(Ord::cmp).build()
}
