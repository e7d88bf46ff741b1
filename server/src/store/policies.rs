//! Where a graph's policies are: `NAME.policies.json` beside `NAME.axiom.json`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::lock::follow_links;
use super::{ReadError, open_regular, text};

pub(crate) const EXTENSION: &str = ".policies.json";

/// For a link, they are beside the file that it leads to, unless there are some beside the link itself.
pub(crate) fn path_beside(graph: &Path) -> PathBuf {
    let near = named_after(graph);
    match follow_links(graph) {
        Ok(target) if graph.is_symlink() && near.symlink_metadata().is_err() => named_after(&target),
        _ => near,
    }
}

fn named_after(graph: &Path) -> PathBuf {
    let mut name = graph.to_owned();
    for extension in ["json", "axiom"] {
        if name.extension().is_some_and(|last| last == extension) {
            name.set_extension("");
        }
    }
    name.as_mut_os_string().push(EXTENSION);
    name
}

/// The text of a policies file, BOM included, if there is one.
pub(crate) fn read(path: &Path) -> Result<Option<String>, ReadError> {
    match open_regular(path) {
        // A link that leads nowhere is not "no policies": they may hold who can listen to a stream.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        file => text::decode(text::read_all(&file?)?).map(Some),
    }
}
