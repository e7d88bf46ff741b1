//! `axiom diff`, which is also git's external diff driver.

mod formats;

use std::path::{Path, PathBuf};

use axiom_agent_api::{Diff, Graph};
use clap::ValueEnum;

use super::terminal::{inert, print, print_json};
use super::{Status, Stop};
use crate::store::{Compared, Texts, parse_graph, policies, read_text};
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

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    // Each side is a file, and the name to call it by.
    let (old, new, is_from_git) = match &arguments.files[..] {
        [old, new] => ((old, old), (new, new), false),
        [name, old, _, _, new, _, _] => ((old, name), (new, name), true),
        [name, old, _, _, new, _, _, new_name, _] => ((old, name), (new, new_name), true),
        [name] if std::env::var_os("GIT_DIFF_PATH_TOTAL").is_some() => {
            return print(&format!("* Unmerged path {}\n", inert(&name.to_string_lossy())));
        }
        _ => return Err(Stop::not_done("give two graphs: axiom diff OLD NEW")),
    };
    let names = [old.1, new.1].map(|name| name.to_string_lossy());
    if is_from_git && arguments.format == Format::Human {
        print(&format!("diff --axiom a/{} b/{}\n", inert(&names[0]), inert(&names[1])))?;
    }
    let are_policies = names.iter().any(|name| name.ends_with(policies::EXTENSION));
    let read = |path: &Path, name: &str, relative: Option<&Graph>| {
        let version = match path == Path::new("/dev/null") {
            true => Ok(Compared::whole(Graph::blank())),
            false if are_policies => {
                read_text(path).and_then(|text| Compared::policies_alone(&text))
            }
            // Git asks about the policies file by itself.
            false if is_from_git => {
                read_text(path).and_then(|text| parse_graph(&text, relative)).map(Compared::whole)
            }
            false => {
                Texts::read(path).and_then(|it| it.parse(relative)).map(|it| Compared::at(path, it))
            }
        };
        version.map_err(|error| error.refusal("GRAPH_UNREADABLE", name))
    };
    let compared = read(old.0, &names[0], None).and_then(|old| {
        let new = read(new.0, &names[1], Some(&old.graph))?;
        let [old, new] = Compared::alike([old, new]);
        Ok(Diff::between(&old, &new))
    });
    let diff = match compared {
        // A failing driver would end all of `git log -p` at one broken version.
        Err(failure)
            if is_from_git && arguments.format == Format::Human && !arguments.deny_risks =>
        {
            return print(&format!(
                "Not compared; --no-ext-diff shows the text. {}\n",
                inert(&failure.message)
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
