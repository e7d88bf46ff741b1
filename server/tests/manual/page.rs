//! Reads the manual's Markdown.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;

use crate::support::repository;

pub struct Page {
    /// The checkout that it is of, whose fixtures its examples use.
    pub root: PathBuf,
    /// From the root.
    pub name: String,
    pub text: String,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    /// The inline code.
    pub spans: Vec<String>,
}

pub struct Block {
    /// `PAGE:LINE`
    pub place: String,
    /// What follows the opening fence.
    pub info: String,
    pub text: String,
}

impl Block {
    pub fn words(&self) -> Vec<&str> {
        self.info.split_whitespace().collect()
    }
}

pub fn manual() -> Vec<Page> {
    let mut pages = users_pages(&repository(""));
    pages.extend(
        ["CONTRIBUTING.md", "CHANGELOG.md"].map(|name| Page::read(&repository(""), name.into())),
    );
    pages
}

/// The README and `docs/` of a checkout.
pub fn users_pages(root: &Path) -> Vec<Page> {
    let below = WalkDir::new(root.join("docs")).sort_by_file_name().into_iter();
    let paths = below.map(|entry| entry.unwrap().path().strip_prefix(root).unwrap().to_owned());
    let names =
        paths.map(|path| path.to_str().unwrap().to_owned()).filter(|name| name.ends_with(".md"));
    ["README.md".to_owned()].into_iter().chain(names).map(|name| Page::read(root, name)).collect()
}

impl Page {
    pub fn read(root: &Path, name: String) -> Self {
        let text = fs::read_to_string(root.join(&name)).unwrap();
        let (mut blocks, mut links, mut anchors, mut spans) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        // The text since the start of the last heading or block.
        let mut inner = String::new();
        let mut info = String::new();
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => inner.clear(),
                Event::End(TagEnd::Heading(_)) => anchors.push(anchor(&inner)),
                Event::Start(Tag::CodeBlock(kind)) => {
                    inner.clear();
                    info = if let CodeBlockKind::Fenced(info) = kind {
                        info.into_string()
                    } else {
                        String::new()
                    };
                }
                Event::End(TagEnd::CodeBlock) => {
                    let place = format!("{name}:{}", text[..range.start].matches('\n').count() + 1);
                    blocks.push(Block { place, info: info.clone(), text: inner.clone() });
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    links.push(dest_url.into_string());
                }
                Event::Text(part) => inner += &part,
                Event::Code(part) => {
                    inner += &part;
                    spans.push(part.into_string());
                }
                _ => {}
            }
        }
        Self { root: root.into(), name, text, blocks, links, anchors, spans }
    }

    pub fn path(&self) -> PathBuf {
        self.root.join(&self.name).canonicalize().unwrap()
    }
}

/// As GitHub makes them.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&it| it.is_alphanumeric() || " -_".contains(it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
