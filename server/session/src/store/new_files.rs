//! Whether the files that a save creates would be read back, each under its own name alone.
//!
//! Links to folders can give a file several names, or one that the search does not follow.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use axiom_agent_api::Includes;
use axiom_schema::Id;

use super::included::included_files;
use super::parts::{Part, Parts};

/// `includes` are those of the document as it will be saved.
pub(super) fn check(parts: &Parts, includes: &Includes, paths: &[Id]) -> io::Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let mut prefixes = HashMap::<PathBuf, Vec<String>>::new();
    for prefix in included_files(&parts.document, includes)?.searched {
        if let Ok(real) = parts.folder().join(&prefix).canonicalize() {
            prefixes.entry(real).or_default().push(prefix);
        }
    }
    for &path in paths {
        let part = Part::Included(path);
        let location = parts.locate(part).map_err(|error| parts.named(part, error))?;
        // Staging refuses a file that is in the way.
        if !location.is_absent() {
            continue;
        }
        let names = names_of(&location.target, &prefixes, includes);
        let cause = match names.iter().find(|name| *name != path.as_str()) {
            Some(other) => format!("it would also be included as {other}, through a link"),
            None if names.is_empty() => "`include` would not find it in that folder".to_owned(),
            None => continue,
        };
        return Err(parts.named(part, io::Error::other(format!("{cause}; choose another path"))));
    }
    Ok(())
}

/// The names under which a search will find `target` once it exists. `prefixes` has the names of
/// each folder that is searched, by its path without links.
fn names_of(
    target: &Path,
    prefixes: &HashMap<PathBuf, Vec<String>>,
    includes: &Includes,
) -> Vec<String> {
    let Some(folder) = target.ancestors().find(|folder| folder.is_dir()) else { return Vec::new() };
    let rest = target.strip_prefix(folder).unwrap_or(target).to_string_lossy();
    let mut names = Vec::new();
    for prefix in prefixes.get(folder).into_iter().flatten() {
        let name = format!("{prefix}{rest}");
        // A folder that a glob matches is skipped as no regular file, and not searched.
        let is_in_skipped_folder =
            name.match_indices('/').any(|(end, _)| includes.matches(&name[..end]));
        if includes.matches(&name) && !is_in_skipped_folder {
            names.push(name);
        }
    }
    names
}
