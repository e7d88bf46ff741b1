//! `axiom diff`, which is also git's external diff driver.

mod formats;

use std::path::PathBuf;

use axiom_session::diff::{self, Version};
use axiom_session::wording::inert;
use clap::ValueEnum;

use super::terminal::{complain, print, print_json};
use super::{CommandError, Status};
pub(super) use formats::shortened;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// OLD and NEW: graphs or policies, each a file, git's REVISION:PATH, - for stdin or /dev/null
    /// for none. Git's 7 or 9 arguments work too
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
    // Each side is a file, the name to call it by, and from git the id of its content.
    let (old, new) = match &arguments.files[..] {
        [old, new] => ((old, old, None), (new, new, None)),
        [name, old, old_id, _, new, new_id, _] => {
            ((old, name, old_id.to_str()), (new, name, new_id.to_str()))
        }
        [name, old, old_id, _, new, new_id, _, new_name, _] => {
            ((old, name, old_id.to_str()), (new, new_name, new_id.to_str()))
        }
        [name] if std::env::var_os("GIT_DIFF_PATH_TOTAL").is_some() => {
            return print(&format!("* Unmerged path {}\n", inert(&name.to_string_lossy())));
        }
        _ => return Err(CommandError::not_done("give two graphs: axiom diff OLD NEW")),
    };
    let is_from_git = new.2.is_some();
    let names = [old.1, new.1].map(|name| name.to_string_lossy());
    if is_from_git && arguments.format == Format::Human {
        print(&format!("diff --axiom a/{} b/{}\n", inert(&names[0]), inert(&names[1])))?;
    }
    let old = Version { path: old.0, name: &names[0], object: old.2 };
    let new = Version { path: new.0, name: &names[1], object: new.2 };
    let comparison = match diff::between(old, new) {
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
        Format::Human => print(&formats::human(&comparison))?,
        Format::Json => print_json(&comparison)?,
        Format::Markdown => print(&formats::markdown(&comparison, &names[1]))?,
    };
    let has_denied_risks = arguments.deny_risks && !comparison.diff.risks.is_empty();
    match comparison.caveat {
        Some(caveat) if arguments.deny_risks && !has_denied_risks => {
            return Err(CommandError::not_done(format!("risks cannot be ruled out: {caveat}")));
        }
        // Git's pager shows only what goes to stdout.
        Some(caveat) if is_from_git && arguments.format == Format::Human => {
            print(&format!("Note: {}.\n", inert(&caveat)))?;
        }
        Some(caveat) => complain("warning", &caveat),
        None => {}
    }
    Ok(if has_denied_risks { Status::Wrong } else { Status::Success })
}
