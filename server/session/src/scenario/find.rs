//! Finding the scenarios and the conformance fixtures below a folder.

use std::path::{Path, PathBuf};

use axiom_schema::{NODES_EXTENSION, json};

use super::EXTENSION;
use crate::files::{self, FileError, GRAPH_EXTENSION};
use crate::locate::without_bom;
use crate::script;
use crate::store::read_text;

/// The file that describes a conformance suite.
const MANIFEST: &str = "manifest.json";

/// Why no scenario was run.
#[derive(Debug, thiserror::Error)]
pub enum SuiteError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot run scenarios: {0}")]
    NoRunner(std::io::Error),
    #[error("{MANIFEST} is not a scenario; give its folder")]
    OnlyManifest,
    #[error("--test takes files and folders, not stdin")]
    Stdin,
    #[error("no scenario under --test has {} as its `graph`", .0.display())]
    NoneAbout(PathBuf),
}

/// The scenarios that `paths` lead to. A path that leads to none gives an error in its place.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Result<PathBuf, FileError>>, SuiteError> {
    let kind = format!("*{EXTENSION} file or conformance fixture");
    let mut found = files::find(paths, &kind, is_scenario);
    // A shell pattern such as `suite/*.json` names the manifest too.
    found.retain(|path| !path.as_ref().is_ok_and(|path| path.ends_with(MANIFEST) && path.exists()));
    if found.is_empty() { Err(SuiteError::OnlyManifest) } else { Ok(found) }
}

/// A fixture has no extension of its own. It is known by its keys, or by lying beside a suite's
/// manifest.
fn is_scenario(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_another_kind = name == MANIFEST
        || [GRAPH_EXTENSION, NODES_EXTENSION, script::EXTENSION]
            .iter()
            .any(|it| name.ends_with(it));
    let may_be_fixture = name.ends_with(".json") && !is_another_kind;
    name.ends_with(EXTENSION)
        || may_be_fixture
            && (has_fixture_keys(&path.with_file_name(MANIFEST)) || has_fixture_keys(path))
}

fn has_fixture_keys(path: &Path) -> bool {
    const KEYS: [&str; 2] = ["conformance", "serverIR"];
    let Some(text) = path.is_file().then(|| read_text(path).ok()).flatten() else { return false };
    let text = without_bom(&text);
    match json::members(text) {
        Ok(members) => members.iter().any(|(key, _)| KEYS.contains(&key.as_ref())),
        // A broken fixture is to be reported, not passed over.
        Err(_) => {
            text.trim_start().starts_with('{')
                && KEYS.iter().any(|key| text.contains(&format!("\"{key}\"")))
        }
    }
}
