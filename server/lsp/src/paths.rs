//! Between URIs and the paths of files.

use std::path::{Path, PathBuf};

use tower_lsp::lsp_types::Url;

/// How many of the folders above an unsaved file may be missing too.
const MOST_MISSING_FOLDERS: usize = 16;

pub(super) fn file_path(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().filter(|_| uri.scheme() == "file")
}

/// Without links and `..`. The file itself need not exist yet.
pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| in_real_folder(path))
}

/// As [`real_path`], except that the file itself may be a link.
pub(super) fn in_real_folder(path: &Path) -> PathBuf {
    for folder in path.ancestors().skip(1).take(MOST_MISSING_FOLDERS + 1) {
        if let (Ok(real), Ok(rest)) = (folder.canonicalize(), path.strip_prefix(folder)) {
            return real.join(rest);
        }
    }
    path.to_owned()
}

/// The URI of a file. It is made from `path` if possible, since an editor takes the real path of a
/// file in a linked folder for another file.
pub(super) fn file_uri(path: &Path, real: &Path) -> Option<Url> {
    let without_dots = Url::from_file_path(path).ok().and_then(|uri| Url::parse(uri.as_str()).ok());
    let leads_there = |uri: &Url| file_path(uri).is_some_and(|path| real_path(&path) == real);
    without_dots.filter(leads_there).or_else(|| Url::from_file_path(real).ok())
}

/// The real folder `real` as `file` spells it, if `file` lies in or below it.
pub(super) fn folder_as_in<'a>(real: &'a Path, file: &'a Path) -> &'a Path {
    file.ancestors().skip(1).find(|folder| real_path(folder) == real).unwrap_or(real)
}
