//! Links, anchors, and the files that the text names.

use std::path::PathBuf;

use crate::page::{Page, manual};
use crate::support::repository;

/// The file that a link leads to, if there is one, and its anchor.
fn follow<'a>(page: &Page, link: &'a str) -> (Option<PathBuf>, &'a str) {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.path() } else { page.path().with_file_name(path) };
    (target.canonicalize().ok(), anchor)
}

#[test]
fn every_link_and_anchor_leads_somewhere() {
    let (pages, mut faults) = (manual(), Vec::new());
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (target, anchor) = follow(page, link);
            let has_anchor =
                |it: &Page| Some(it.path()) == target && it.anchors.iter().any(|it| it == anchor);
            if target.is_none() || !(anchor.is_empty() || pages.iter().any(has_anchor)) {
                faults.push(format!("{}: the link {link} leads nowhere", page.name));
            }
        }
        for (index, anchor) in page.anchors.iter().enumerate() {
            if page.anchors[..index].contains(anchor) {
                faults.push(format!("{}: two headings have the anchor #{anchor}", page.name));
            }
        }
        if page.text.contains("\n<<<<<<< ") {
            faults.push(format!("{}: a merge conflict is left in it", page.name));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_named_file_exists() {
    const FOLDERS: [&str; 9] = [
        ".ci/",
        "agent-api/",
        "docs/",
        "editors/",
        "examples/",
        "fixtures/",
        "runtime/",
        "schema/",
        "server/",
    ];
    let mut faults = Vec::new();
    for page in manual() {
        // Capitals and `*` stand for a name, and a `.vsix` is built.
        let is_exact = |path: &&str| {
            !path.contains(|it: char| it.is_uppercase() || it == '*') && !path.ends_with(".vsix")
        };
        let paths = page.spans.iter().flat_map(|span| span.split(' '));
        let paths = paths
            .filter(|path| FOLDERS.iter().any(|folder| path.starts_with(folder)))
            .filter(is_exact);
        faults.extend(
            paths
                .filter(|path| !repository(path).exists())
                .map(|path| format!("{}: no {path}", page.name)),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let pages = manual();
    let (readme, others) = pages.split_first().unwrap();
    let linked: Vec<_> = readme.links.iter().filter_map(|link| follow(readme, link).0).collect();
    let missing: Vec<_> = others
        .iter()
        .filter(|page| !linked.contains(&page.path()))
        .map(|page| &page.name)
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
