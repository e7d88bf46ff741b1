//! Packs the binary with its manual, its shell completions and the notices of its crates.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::{notices, trial};

/// The manual, with what it links to.
const MANUAL: [&str; 9] = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "LICENSE",
    "docs",
    "agent-api/rules",
    "examples",
    "fixtures",
    "schema/json",
];

const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "axiom.bash"), ("zsh", "_axiom"), ("fish", "axiom.fish")];

/// Returns the archive. Nothing reaches `out` unless the binary in the archive passes its trial.
pub fn pack(shell: &Shell, out: &Path, binary: Option<PathBuf>) -> Result<PathBuf> {
    let binary = binary.map_or_else(|| build(shell), Ok)?;
    let target = cmd!(shell, "rustc --print host-tuple").read()?;
    let version = cmd!(shell, "{binary} --version").read()?;
    let name = format!("{}-{target}", version.replace(' ', "-"));

    let scratch = shell.create_temp_dir()?;
    let contents = shell.create_dir(scratch.path().join(&name))?;
    shell.copy_file(&binary, contents.join("axiom"))?;
    for (language, file) in COMPLETIONS {
        let script = cmd!(shell, "{binary} completions {language}").output()?.stdout;
        shell.write_file(contents.join("completions").join(file), script)?;
    }
    shell.write_file(contents.join("THIRD-PARTY-NOTICES"), notices::text(shell, &target)?)?;
    let manual = cmd!(shell, "git archive HEAD").args(MANUAL).output()?.stdout;
    cmd!(shell, "tar -x -C {contents}").stdin(manual).quiet().run()?;

    let _in_scratch = shell.push_dir(scratch.path());
    let (archive, checksum) = (format!("{name}.tar.gz"), format!("{name}.tar.gz.sha256"));
    cmd!(shell, "tar -czf {archive} {name}").quiet().run()?;
    let unpacked = shell.create_dir("unpacked")?;
    cmd!(shell, "tar -xzf {archive} -C {unpacked}").quiet().run()?;
    trial::run(&unpacked.join(&name).join("axiom"))?;

    let digest = cmd!(shell, "shasum --algorithm 256 {archive}").output()?.stdout;
    shell.write_file(out.join(checksum), digest)?;
    shell.copy_file(&archive, out)?;
    Ok(out.join(archive))
}

fn build(shell: &Shell) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Message {
        executable: Option<PathBuf>,
    }
    let build = cmd!(shell, "cargo build --locked --package axiom --profile dist");
    let messages = build.arg("--message-format=json-render-diagnostics").read()?;
    let mut executable = None;
    for line in messages.lines() {
        executable = serde_json::from_str::<Message>(line)?.executable.or(executable);
    }
    executable.context("cargo built no binary")
}
