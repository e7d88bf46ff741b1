//! A crate's modules, and the paths that each of them names.

use std::collections::BTreeMap;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

/// A path as its segments. That of a module starts below the crate's root.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// What each name that a `use` brings in stands for.
    imports: BTreeMap<String, Segments>,
    /// Every path in a `use`, and every other path of more than one segment.
    pub paths: Vec<Segments>,
}

/// The modules of a crate, without those that only tests compile.
#[derive(Default)]
pub struct Crate {
    pub modules: BTreeMap<Segments, Module>,
}

impl Crate {
    pub fn read(root: &Path) -> Self {
        let folder = root.parent().expect("a crate's root lies in `src`");
        Self::parse(&super::read(root), &|module| {
            let stem = folder.join(module.join("/"));
            let file = stem.with_extension("rs");
            super::read(&if file.exists() { file } else { stem.join("mod.rs") })
        })
    }

    /// `source_of` gives the text of a module that has a file of its own.
    pub fn parse(root: &str, source_of: &dyn Fn(&Segments) -> String) -> Self {
        let mut found = Self::default();
        let file = syn::parse_file(root).expect("the source is Rust");
        Collector { found: &mut found, current: Vec::new(), source_of }.visit_file(&file);
        found
    }

    /// The module that defines what `path` names in the module `from`, through any re-exports.
    /// `None` if that lies in another crate, or in `from` itself under a plain name.
    pub fn owner(&self, from: &Segments, path: &[String]) -> Option<Segments> {
        let mut at = from.clone();
        for (position, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if self.modules.contains_key(&child) => at = child,
                _ => {
                    let import = self.modules.get(&at)?.imports.get(segment);
                    // In `use serde_json::{self}` the name stands for itself.
                    return match import.filter(|import| import[0] != *segment) {
                        Some(import) => self.owner(&at, &[import, &path[position + 1..]].concat()),
                        None => (position > 0).then_some(at),
                    };
                }
            }
        }
        Some(at)
    }
}

struct Collector<'a> {
    found: &'a mut Crate,
    current: Segments,
    source_of: &'a dyn Fn(&Segments) -> String,
}

impl Collector<'_> {
    fn module(&mut self) -> &mut Module {
        self.found.modules.entry(self.current.clone()).or_default()
    }

    fn import(&mut self, mut path: Segments, tree: &UseTree) {
        let (original, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.import(path.clone(), item));
            }
            UseTree::Glob(_) => return self.module().paths.push(path),
            UseTree::Name(item) => (&item.ident, None),
            UseTree::Rename(item) => (&item.ident, Some(item.rename.to_string())),
        };
        if original != "self" {
            path.push(original.to_string());
        }
        let name = name.or(path.last().cloned()).unwrap_or_default();
        self.module().imports.insert(name, path.clone());
        self.module().paths.push(path);
    }

    /// The arguments of a macro are not parsed, so its paths are picked out of the tokens.
    fn paths_in(&mut self, tokens: TokenStream) {
        let mut path = Vec::new();
        let mut colons = 0;
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
                TokenTree::Ident(name) => {
                    self.note(std::mem::replace(&mut path, vec![name.to_string()]));
                }
                TokenTree::Group(group) => self.paths_in(group.stream()),
                _ => self.note(std::mem::take(&mut path)),
            }
            colons = 0;
        }
        self.note(path);
    }

    fn note(&mut self, path: Segments) {
        if path.len() > 1 {
            self.module().paths.push(path);
        }
    }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Visit<'_> for Collector<'_> {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if is_for_tests(&item.attrs) {
            return;
        }
        self.module();
        self.current.push(item.ident.to_string());
        self.module();
        if item.content.is_some() {
            visit::visit_item_mod(self, item);
        } else {
            let source = (self.source_of)(&self.current);
            self.visit_file(&syn::parse_file(&source).expect("the source is Rust"));
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.import(Vec::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// `pub(in crate::db)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.paths_in(call.tokens.clone());
    }
}
