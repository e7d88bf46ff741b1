//! `axiom diff`, which is also git's external diff driver.

mod formats;

use std::path::PathBuf;

use axiom_session::diff::{self, Version};
use axiom_session::wording::inert;
use clap::ValueEnum;

use super::terminal::{print, print_json};
use super::{CommandError, Status};
pub(super) use formats::shortened;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// OLD and NEW: graph files or policies files, - for stdin or /dev/null for none. Git's 7 or 9
    /// arguments work too
    #[arg(required = true, value_name = "OLD NEW")]
    files: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
    /// Exit 1 if there is any risk
    #[arg(long)]
    deny_risks: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Human,
    Json,
    /// For a pull request's comment or a job's summary
    Markdown,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    // Each side is a file, and the name to call it by.
    let (old, new, is_from_git) = match &arguments.files[..] {
        [old, new] => ((old, old), (new, new), false),
        [name, old, _, _, new, _, _] => ((old, name), (new, name), true),
        [name, old, _, _, new, _, _, new_name, _] => ((old, name), (new, new_name), true),
        [name] if std::env::var_os("GIT_DIFF_PATH_TOTAL").is_some() => {
            return print(&format!("* Unmerged path {}\n", inert(&name.to_string_lossy())));
        }
        _ => return Err(CommandError::not_done("give two graphs: axiom diff OLD NEW")),
    };
    let names = [old.1, new.1].map(|name| name.to_string_lossy());
    if is_from_git && arguments.format == Format::Human {
        print(&format!("diff --axiom a/{} b/{}\n", inert(&names[0]), inert(&names[1])))?;
    }
    let old = Version { path: old.0, name: &names[0] };
    let new = Version { path: new.0, name: &names[1] };
    // Git calls its driver once more for the policies file.
    let diff = match diff::between(old, new, !is_from_git) {
        // A failing driver would end all of `git log -p` at one broken version.
        Err(error) if is_from_git && arguments.format == Format::Human && !arguments.deny_risks => {
            return print(&format!(
                "Not compared; --no-ext-diff shows the text. {}\n",
                inert(&error.message)
            ));
        }
        compared => compared?,
    };
    match arguments.format {
        Format::Human => print(&formats::human(&diff))?,
        Format::Json => print_json(&diff)?,
        Format::Markdown => print(&formats::markdown(&diff, &names[1]))?,
    };
    Ok(if arguments.deny_risks && !diff.risks.is_empty() { Status::Wrong } else { Status::Success })
}
