//! Keeps a whole process inside one folder.
//!
//! The check is made where files are opened, so it also covers a path that a file names, and a link
//! that changes later.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use super::paths::follow_links;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Confines this process to `folder`, which is canonical, for the rest of its life.
pub fn confine_to(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

pub(super) fn is_confined() -> bool {
    FOLDER.get().is_some()
}

/// Refuses a path that leads outside, in the same words whether or not something is there.
pub fn check(path: &Path) -> io::Result<()> {
    let Some(folder) = FOLDER.get() else { return Ok(()) };
    let path = std::path::absolute(path)?;
    let is_inside = path.ancestors().find_map(|known| {
        let place = known.canonicalize().or_else(|_| follow_links(known)).ok()?;
        // The rest of the path does not exist yet. If it has a `..`, it could lead outside once its
        // folders are created.
        let climbs =
            path.strip_prefix(known).ok()?.components().any(|step| step == Component::ParentDir);
        Some(place.starts_with(folder) && !climbs)
    });
    if is_inside == Some(true) {
        return Ok(());
    }
    let message =
        format!("it leads outside {}, the only folder that this server may use", folder.display());
    Err(io::Error::new(ErrorKind::PermissionDenied, message))
}

/// As [`check`], for a new graph file, which must also be named as one. Under any other name it
/// could replace a file of the project, or pass for the settings of a tool.
pub(super) fn check_new_graph(path: &Path) -> io::Result<()> {
    check(path)?;
    if is_confined() && !follow_links(path)?.to_string_lossy().ends_with(".axiom.json") {
        let message = "this server writes a graph only to a file whose name ends in .axiom.json";
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    Ok(())
}
