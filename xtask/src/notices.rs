//! The licences of the crates in the binary ask that their notices go with it.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

const INTRODUCTION: &str = "axiom is built from these crates, unchanged. The source of each is at \
                            https://crates.io/crates/NAME/VERSION.\n";

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    /// Our own crates have none.
    source: Option<String>,
    manifest_path: PathBuf,
}

pub fn text(shell: &Shell, target: &str) -> Result<String> {
    // The metadata also lists what only builds and tests use, which is not in the binary.
    let tree = cmd!(shell, "cargo tree --locked --package axiom --edges normal,no-proc-macro");
    let tree = tree.args(["--prefix", "none"]).read()?;
    let linked: HashSet<Vec<_>> = tree.lines().map(|it| it.split(' ').take(2).collect()).collect();
    let metadata = cmd!(shell, "cargo metadata --locked --format-version 1");
    let metadata = metadata.args(["--filter-platform", target]).read()?;

    let mut text = INTRODUCTION.to_owned();
    for package in serde_json::from_str::<Metadata>(&metadata)?.packages {
        let (name, version) = (&*package.name, &*format!("v{}", package.version));
        if package.source.is_none() || !linked.contains(&vec![name, version]) {
            continue;
        }
        writeln!(text, "\n\n======== {name} {version} ({})", package.license.unwrap_or_default())?;
        let folder = package.manifest_path.parent().context("a manifest lies in a folder")?;
        for file in notices_below(folder)? {
            let notice = String::from_utf8_lossy(&fs::read(&file)?).into_owned();
            let path = file.strip_prefix(folder)?.display();
            writeln!(text, "\n---- {path}\n\n{}", notice.trim_end())?;
        }
    }
    Ok(text)
}

/// At any depth, since a bundled C library keeps its own further down.
fn notices_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_notice =
            ["license", "licence", "copying", "notice"].iter().any(|it| name.starts_with(it));
        if is_notice && !name.ends_with(".rs") && entry.path().is_file() {
            files.push(entry.into_path());
        }
    }
    files.sort();
    Ok(files)
}
