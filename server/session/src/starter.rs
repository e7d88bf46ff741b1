//! The small application that a new project starts from.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::interrupt;
use crate::store::policies;

const FILES: [(&str, &str); 3] = [
    ("app.axiom.json", include_str!("../../starter/app.axiom.json")),
    ("tasks.axiom-test.json", include_str!("../../starter/tasks.axiom-test.json")),
    ("add-notes.axiom-tx.json", include_str!("../../starter/add-notes.axiom-tx.json")),
];

/// The pattern for `.gitignore` that matches a graph's history, and what a killed save may leave.
pub const IGNORED: &str = ".*.axiom.json.*";

/// What makes git use axiom's drivers, once a clone has been told their commands.
const ATTRIBUTES: &str = "*.axiom.json diff=axiom merge=axiom
*.axiom-nodes.json diff=axiom merge=axiom
*.policies.json diff=axiom merge=axiom
";

/// What was written.
pub struct Starter {
    /// The graph, its scenario and its script.
    pub paths: [PathBuf; 3],
    /// A `.gitignore` that was there already is left as it is.
    pub has_new_gitignore: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum StarterError {
    #[error("{} already exists, so nothing was written", .0.display())]
    Exists(PathBuf),
    #[error("cannot create {}: {}", .0.display(), .1)]
    NotCreated(PathBuf, io::Error),
}

/// Writes all of the files into `folder`, or none.
pub fn write(folder: &Path) -> Result<Starter, StarterError> {
    let paths = FILES
        .map(|(name, _)| if folder == Path::new(".") { name.into() } else { folder.join(name) });
    // Policies that are left from another application would apply to this one.
    let beside = policies::path_beside(&paths[0]);
    if let Some(taken) = paths.iter().chain([&beside]).find(|path| path.symlink_metadata().is_ok())
    {
        return Err(StarterError::Exists(taken.clone()));
    }
    let _uninterrupted = interrupt::postpone();
    fs::create_dir_all(folder).map_err(|cause| StarterError::NotCreated(folder.into(), cause))?;
    let mut created = Vec::new();
    for (path, (_, text)) in paths.iter().zip(FILES) {
        let written = File::create_new(path).and_then(|mut file| {
            created.push(path);
            file.write_all(text.as_bytes())
        });
        if let Err(cause) = written {
            // The files that were written would be in the way of the next attempt.
            for path in created {
                _ = fs::remove_file(path);
            }
            return Err(StarterError::NotCreated(path.clone(), cause));
        }
    }
    let gitignore = File::create_new(folder.join(".gitignore"))
        .and_then(|mut file| writeln!(file, "{IGNORED}\n.axiom-data/"));
    // Like `.gitignore`, one that is there is left as it is.
    let _ = File::create_new(folder.join(".gitattributes"))
        .and_then(|mut file| file.write_all(ATTRIBUTES.as_bytes()));
    Ok(Starter { paths, has_new_gitignore: gitignore.is_ok() })
}
