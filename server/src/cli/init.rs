//! `axiom init`.

use std::path::Path;

use axiom_session::starter::{self, IGNORED, Starter};
use axiom_session::wording::inert;

use super::terminal::{print, shell_word};
use super::{CommandError, Status};

pub(super) fn run(folder: &Path) -> Result<Status, CommandError> {
    let Starter { paths, has_new_gitignore } =
        starter::write(folder).map_err(|error| CommandError::not_done(error.to_string()))?;
    let git = if has_new_gitignore {
        "a new .gitignore keeps it out of git".to_owned()
    } else {
        format!("the line `{IGNORED}` in .gitignore keeps it out of git")
    };
    let [graph, scenario, script] = paths.map(|path| shell_word(&inert(&path.to_string_lossy())));
    print(&format!(
        "Wrote {graph}, task lists for many organisations; {scenario}, a test of it; and {script}, a change to \
         it.\nChanges leave a history in a hidden file beside the graph; {git}.\n\nNext:\n  axiom \
         check {graph}\n  axiom test {scenario}\n  axiom query {graph} getWriters '{{\"stateId\": \
         \"state_tasks\", \"detail\": \"summary\"}}'\n  axiom apply {graph} {script} --test \
         {scenario}\n  axiom mcp {graph}    # for agents; editors run `axiom lsp`\n"
    ))
}
