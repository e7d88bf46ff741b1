//! The project's chores.

mod tidy;

use std::path::Path;
use std::process::ExitCode;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the repository")
}

fn main() -> ExitCode {
    let complaints = tidy::complaints(repository());
    for complaint in &complaints {
        println!("{complaint}");
    }
    if complaints.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
