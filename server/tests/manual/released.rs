//! A program that follows the released manual keeps working: its examples run on this binary, with
//! the fixtures that were released with them, apart from those that the changelog names.

use std::process::Command;

use crate::page::{Page, users_pages};
use crate::support::{Folder, repository};
use crate::{commands, examples};

/// The commit of the last release.
const RELEASE: &str = "da66555";

#[test]
#[ignore = "needs PostgreSQL, Mosquitto, curl, jq, openssl and the repository's history"]
fn the_released_examples_run_unless_the_changelog_names_them() {
    let folder = Folder::empty();
    let unpack = format!("git archive {RELEASE} README.md docs fixtures | tar -x -C \"$0\"");
    let mut git = Command::new("bash");
    git.args(["-o", "pipefail", "-c", &unpack]).arg(folder.path("")).current_dir(repository(""));
    assert!(
        git.status().unwrap().success(),
        "a shallow clone lacks {RELEASE}; run `git fetch --unshallow`"
    );

    // The changelog names an example as `RELEASE:PAGE:LINE`.
    let changelog = Page::read(&repository(""), "CHANGELOG.md".into());
    let prefix = format!("{RELEASE}:");
    let mut named: Vec<_> =
        changelog.spans.iter().filter_map(|span| span.strip_prefix(&prefix)).collect();
    let mut pages = users_pages(&folder.path(""));
    for page in &mut pages {
        let mut is_left_out = false;
        page.blocks.retain(|block| {
            let position = named.iter().position(|place| *place == block.place);
            // The output of a command goes with it. A `json message` is held against sources, and
            // runs nothing.
            is_left_out = position.map(|position| named.remove(position)).is_some()
                || (is_left_out && block.info == "text");
            !is_left_out && !block.info.starts_with("json message")
        });
    }
    assert!(named.is_empty(), "the changelog names examples that {RELEASE} lacks: {named:?}");
    examples::check_all(&pages);
    commands::run_all(&pages);
}
