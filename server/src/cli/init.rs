//! `axiom init`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::terminal::{inert, print};
use super::{Status, Stop};

const FILES: [(&str, &str); 3] = [
    ("app.axiom.json", include_str!("../../starter/app.axiom.json")),
    ("tasks.axiom-test.json", include_str!("../../starter/tasks.axiom-test.json")),
    ("add-notes.axiom-tx.json", include_str!("../../starter/add-notes.axiom-tx.json")),
];

/// Matches a history, and what a killed save may leave.
const IGNORED: &str = ".*.axiom.json.*";

pub(super) fn run(folder: &Path) -> Result<Status, Stop> {
    let paths = FILES
        .map(|(name, _)| if folder == Path::new(".") { name.into() } else { folder.join(name) });
    // Policies that are left from another application would apply to this one.
    let beside = crate::store::policies::path_beside(&paths[0]);
    if let Some(taken) = paths.iter().chain([&beside]).find(|path| path.symlink_metadata().is_ok())
    {
        return Err(Stop::not_done(format!(
            "{} already exists, so nothing was written",
            taken.display()
        )));
    }
    let cannot_create =
        |path: &Path, error| Stop::not_done(format!("cannot create {}: {error}", path.display()));
    let whole = crate::interrupt::postpone();
    fs::create_dir_all(folder).map_err(|error| cannot_create(folder, error))?;
    let mut created = Vec::new();
    for (path, (_, text)) in paths.iter().zip(FILES) {
        let written = File::create_new(path).and_then(|mut file| {
            created.push(path);
            file.write_all(text.as_bytes())
        });
        if let Err(error) = written {
            // Half a set would make the next attempt refuse.
            created.iter().for_each(|path| drop(fs::remove_file(path)));
            return Err(cannot_create(path, error));
        }
    }
    let ignored = File::create_new(folder.join(".gitignore"))
        .and_then(|mut file| writeln!(file, "{IGNORED}\n.axiom-data/"));
    drop(whole);
    let git = match ignored {
        Ok(()) => "a new .gitignore keeps it out of git".to_owned(),
        Err(_) => format!("the line `{IGNORED}` in .gitignore keeps it out of git"),
    };
    let [graph, scenario, script] = paths.map(|path| shell_word(&inert(&path.to_string_lossy())));
    print(&format!(
        "Wrote {graph}, a shared task list; {scenario}, a test of it; and {script}, a change to it.\n\
         Changes leave a history in a hidden file beside the graph; {git}.\n\n\
         Next:\n  \
         axiom check {graph}\n  \
         axiom test {scenario}\n  \
         axiom query {graph} getWriters '{{\"stateId\": \"state_tasks\", \"detail\": \"summary\"}}'\n  \
         axiom apply {graph} {script} --test {scenario}\n  \
         axiom mcp {graph}    # for agents; editors run `axiom lsp`\n"
    ))
}

/// The suggested commands can be pasted.
pub(super) fn shell_word(word: &str) -> String {
    let is_plain =
        word.chars().all(|character| character.is_alphanumeric() || "/._-:".contains(character));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
