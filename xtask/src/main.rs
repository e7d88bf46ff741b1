//! The project's chores.

mod notices;
mod release;
mod tidy;
mod trial;

use std::path::{Path, PathBuf, absolute};

use anyhow::{Result, ensure};
use clap::Parser;
use xshell::{Shell, cmd};

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Lists modules that import one another, and comments that are too wide.
    Tidy,
    /// Rewrites the generated files: the reference pages, the JSON Schemas and the README's
    /// picture.
    Codegen,
    /// Builds axiom-VERSION-TARGET.tar.gz and its checksum for this machine, and tries its binary.
    Release {
        /// Receives the two files. The default is target/dist.
        #[arg(long)]
        out: Option<PathBuf>,
        /// Packs this binary, in place of building one.
        #[arg(long)]
        binary: Option<PathBuf>,
    },
    /// Uses a binary as a newcomer would: init, check, apply, test and serve. It needs curl.
    Try { binary: PathBuf },
    /// Runs a fuzz target until its first finding. It needs cargo-fuzz.
    Fuzz {
        target: String,
        seconds: u32,
        /// Runs this input alone.
        input: Option<PathBuf>,
    },
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the repository")
}

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(repository());
    // A path that was given is relative to where the user stands, not to the repository.
    let given = |path: Option<PathBuf>| path.map(absolute).transpose();
    match Task::parse() {
        Task::Tidy => {
            let complaints = tidy::complaints(repository());
            ensure!(complaints.is_empty(), "the source is not tidy\n{}", complaints.join("\n"));
        }
        Task::Codegen => {
            // The test that holds the files fresh has the list of them.
            let test = cmd!(shell, "cargo test --workspace --test it generated_files_are_fresh");
            test.env("UPDATE_EXPECT", "1").run()?;
        }
        Task::Release { out, binary } => {
            let out = given(out)?.unwrap_or_else(|| repository().join("target/dist"));
            println!("{}", release::pack(&shell, &out, given(binary)?)?.display());
        }
        Task::Try { binary } => trial::run(&absolute(binary)?)?,
        Task::Fuzz { target, seconds, input } => fuzz(&shell, &target, seconds, given(input)?)?,
    }
    Ok(())
}

fn fuzz(shell: &Shell, target: &str, seconds: u32, input: Option<PathBuf>) -> Result<()> {
    // The targets get the versions that the binary is built with.
    shell.copy_file("Cargo.lock", "fuzz")?;
    // Our code has no `unsafe`, so a sanitizer would only slow it.
    let build = ["--dev", "--sanitizer=none", "--no-trace-compares", "--codegen-units=16"];
    // Ids are interned for good, so memory grows with the runs. With this many edges, the entropic
    // schedule costs more than the runs do.
    let limits = ["-rss_limit_mb=4096", "-entropic=0", "-timeout=60", "-print_final_stats=1"];
    let time = format!("-max_total_time={seconds}");
    let run = cmd!(shell, "cargo fuzz run --fuzz-dir fuzz {build...} {target} {input...}");
    Ok(run.args(["--", &time]).args(limits).run()?)
}
