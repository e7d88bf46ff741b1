//! The rules for the source that neither rustfmt nor clippy holds.

mod cycles;
mod modules;

use std::fs;
use std::path::{Path, PathBuf};

use modules::Crate;

const MAX_WIDTH: usize = 100;

/// One line for each place that breaks a rule.
pub fn complaints(repository: &Path) -> Vec<String> {
    let mut complaints = Vec::new();
    for path in rust_files(repository) {
        let shown = path.strip_prefix(repository).unwrap_or(&path).display();
        for line in wide_comments(&read(&path)) {
            complaints.push(format!("{shown}:{line}: this comment passes column {MAX_WIDTH}"));
        }
        if path.ends_with("src/lib.rs") || path.ends_with("src/main.rs") {
            for cycle in cycles::find(&Crate::read(&path)) {
                complaints.push(format!("{shown}: {cycle}"));
            }
        }
    }
    complaints
}

fn rust_files(repository: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(repository).require_git(false).build() {
        let path = entry.expect("the repository can be listed").into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// The numbers of the comment lines that are too wide. rustfmt wraps only code.
fn wide_comments(source: &str) -> Vec<usize> {
    let mut numbers = Vec::new();
    for (index, line) in source.lines().enumerate() {
        if line.trim_start().starts_with("//") && line.chars().count() > MAX_WIDTH {
            numbers.push(index + 1);
        }
    }
    numbers
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_repository_is_tidy() {
        let complaints = super::complaints(crate::repository());
        assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
    }

    #[test]
    fn only_comments_are_held_to_the_width() {
        let (fits, long) = ("x".repeat(97), "x".repeat(98));
        let source = format!("// {fits}\n// {long}\nconst TEXT: &str = \"{long}\";");
        assert_eq!(super::wide_comments(&source), [2]);
    }
}
