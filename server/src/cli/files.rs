//! From the paths on a command line to files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Stop;

/// Each file once, in the order given; a folder's by name. A folder that holds no wanted file, which the message
/// calls a `kind`, is an error.
pub(super) fn find(paths: &[PathBuf], kind: &str, is_wanted: fn(&Path) -> bool) -> Vec<Result<PathBuf, Stop>> {
    let mut files: Vec<_> = paths
        .iter()
        .flat_map(|path| if path.is_dir() { below(path, kind, is_wanted) } else { vec![Ok(path.clone())] })
        .collect();
    let mut seen = HashSet::new();
    files.retain(|file| {
        file.as_ref().ok().and_then(|path| path.canonicalize().ok()).is_none_or(|path| seen.insert(path))
    });
    files
}

/// The wanted files below `folder`, passing over what cannot be read.
pub(crate) fn found_below(folder: &Path, is_wanted: fn(&Path) -> bool) -> impl Iterator<Item = PathBuf> + use<> {
    below(folder, "", is_wanted).into_iter().flatten()
}

fn below(folder: &Path, kind: &str, is_wanted: fn(&Path) -> bool) -> Vec<Result<PathBuf, Stop>> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_generated = name == "node_modules" || entry.path().join("CACHEDIR.TAG").exists();
        entry.depth() == 0 || !(name.starts_with('.') || is_generated)
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_searched) {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && is_wanted(entry.path()) => {
                files.push(Ok(entry.path().strip_prefix(".").unwrap_or(entry.path()).into()))
            }
            Ok(_) => {}
            Err(error) => files.push(Err(Stop::not_done(error.to_string()))),
        }
    }
    if files.is_empty() {
        files.push(Err(Stop::not_done(format!("the folder {} holds no {kind}", folder.display()))));
    }
    files
}
