//! The globs of `include`, matched against paths. Listing a folder is the caller's job.

use axiom_schema::NODES_EXTENSION;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// How many files one document may include, and how many globs it may have.
pub const MAX_INCLUDED_FILES: usize = 20_000;

const MAX_GLOB_BYTES: usize = 1024;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Paths are relative to the document's folder, and written with `/`.
#[derive(Default)]
pub struct Includes {
    /// By position in `include`: the glob without its `.` steps, or why it cannot be used.
    globs: Vec<Result<String, String>>,
    /// The usable globs, and the position of each.
    set: GlobSet,
    positions: Vec<usize>,
}

impl Includes {
    pub fn new(written: &[String]) -> Self {
        let mut includes = Self::default();
        let mut set = GlobSetBuilder::new();
        for (position, glob) in written.iter().enumerate() {
            let usable = plain(glob).and_then(|plain| {
                if position >= MAX_INCLUDED_FILES {
                    return Err(format!("is past the limit of {MAX_INCLUDED_FILES} globs"));
                }
                let built = GlobBuilder::new(&plain).literal_separator(true).build();
                set.add(built.map_err(|error| format!("is not a glob: {}", error.kind()))?);
                includes.positions.push(position);
                Ok(plain)
            });
            includes.globs.push(usable);
        }
        match set.build() {
            Ok(set) => includes.set = set,
            Err(_) => includes.globs.fill(Err("is one of too many globs to match".to_owned())),
        }
        includes
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    /// Why the glob at this position matches nothing, as the rest of a sentence about it.
    pub fn error(&self, position: usize) -> Option<&str> {
        self.globs.get(position)?.as_ref().err().map(String::as_str)
    }

    /// The position of each glob that includes this file, in order.
    pub fn matching(&self, path: &str) -> Vec<usize> {
        if !path.ends_with(NODES_EXTENSION) {
            return Vec::new();
        }
        let mut found: Vec<_> =
            self.set.matches(path).iter().map(|at| self.positions[*at]).collect();
        found
            .retain(|at| self.globs[*at].as_ref().is_ok_and(|glob| names_hidden_steps(glob, path)));
        found.sort_unstable();
        found
    }

    /// Whether some glob includes this file.
    pub fn matches(&self, path: &str) -> bool {
        !self.matching(path).is_empty()
    }

    /// What included files are sorted by. `None` if the file is not included.
    pub fn sort_key<'a>(&self, path: &'a str) -> Option<(usize, &'a str)> {
        Some((*self.matching(path).first()?, path))
    }

    /// Whether an included file could lie in or below this folder, so that a search must enter it.
    pub fn may_lie_below(&self, folder: &str) -> bool {
        let mut globs = self.globs.iter().flatten();
        globs.any(|glob| names_hidden_steps(glob, folder) && may_enter(glob, folder))
    }
}

/// A glob that matches this path alone.
pub fn glob_for(path: &str) -> String {
    globset::escape(path)
}

/// `path` without its `.` steps, or why no included file can have it, as the rest of a sentence.
pub fn plain_path(path: &str) -> Result<String, String> {
    let plain = plain(path)?;
    match plain.rsplit('/').next().and_then(|name| name.strip_suffix(NODES_EXTENSION)) {
        Some("") | None => Err(format!("is not named NAME{NODES_EXTENSION}")),
        Some(_) => Ok(plain),
    }
}

fn plain(glob: &str) -> Result<String, String> {
    let steps: Vec<_> = glob.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
    let has_drive = glob.as_bytes().get(1..3).is_some_and(|it| matches!(it, b":/" | b":\\"));
    let is_pattern = steps.last().is_some_and(|name| name.contains(WILDCARDS));
    let cause = if glob.len() > MAX_GLOB_BYTES {
        format!("is longer than the limit of {MAX_GLOB_BYTES} bytes")
    } else if glob.starts_with('/') || glob.starts_with("~/") || has_drive || steps.contains(&"..")
    {
        "leads out of the document's folder".to_owned()
    } else if glob.contains('\\') {
        "has a backslash; write `/` between folders, on every system".to_owned()
    } else if glob.contains(char::is_control) {
        "has a control character".to_owned()
    } else if !is_pattern && !glob.ends_with(NODES_EXTENSION) {
        format!("is not named NAME{NODES_EXTENSION}")
    } else {
        return Ok(steps.join("/"));
    };
    Err(cause)
}

/// As in a shell, a wildcard matches no name that starts with a dot. Editors and macOS leave such
/// files beside the real ones.
fn names_hidden_steps(glob: &str, path: &str) -> bool {
    let mut hidden = path.split('/').filter(|step| step.starts_with('.'));
    hidden.all(|step| glob.split('/').any(|written| written == step))
}

/// It may say yes where nothing can match, which only costs a look.
fn may_enter(glob: &str, folder: &str) -> bool {
    let mut written = glob.split('/').peekable();
    for step in folder.split('/') {
        let Some(wanted) = written.next() else { return false };
        if wanted.contains("**") || wanted.contains('{') {
            return true;
        }
        let is_file_name = written.peek().is_none();
        if is_file_name || (wanted != step && !wanted.contains(WILDCARDS)) {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(globs: &[&str]) -> Includes {
        Includes::new(&globs.iter().map(|glob| glob.to_string()).collect::<Vec<_>>())
    }

    #[test]
    fn a_glob_matches_files_of_nodes_that_are_not_hidden() {
        let includes = of(&["./a/*", "../x.axiom-nodes.json", "**/*.json", ".own/*"]);
        assert_eq!(includes.matching("a/b.axiom-nodes.json"), [0, 2]);
        assert_eq!(includes.matching("a/deep/b.axiom-nodes.json"), [2]);
        assert_eq!(includes.matching(".own/b.axiom-nodes.json"), [3]);
        for left in ["a/b.json", "a/._b.axiom-nodes.json", ".git/b.axiom-nodes.json"] {
            assert_eq!(includes.matching(left), [0; 0], "{left}");
        }
    }

    #[test]
    fn a_search_enters_only_the_folders_that_a_glob_can_reach() {
        let includes = of(&["*.json", "a/*/x/*", "b/**"]);
        let entered = ["a", "a/any", "a/any/x", "b", "b/c/d"];
        let left = ["node_modules", "a/any/y", "a/any/x/z", "b/.git"];
        assert!(entered.iter().all(|folder| includes.may_lie_below(folder)));
        assert!(!left.iter().any(|folder| includes.may_lie_below(folder)));
    }

    #[test]
    fn a_path_is_escaped_into_a_glob_for_itself() {
        let path = "a [1]/{b}*.axiom-nodes.json";
        assert_eq!(of(&[&glob_for(path)]).matching(path), [0]);
        assert!(of(&[&glob_for(path)]).may_lie_below("a [1]"));
    }
}
