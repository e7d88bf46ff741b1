//! No module imports one that imports it, apart from a parent and its own children.
//!
//! A folder counts as one module among its siblings: if any file of `a/` names something of `b/`,
//! no file of `b/` may name anything of `a/`.

use std::collections::BTreeMap;
use std::fmt::Write;

use petgraph::graph::DiGraph;

use super::modules::Crate;

/// A description of each group of modules that import one another.
pub fn find(source: &Crate) -> Vec<String> {
    let mut graph = DiGraph::<String, String>::new();
    let mut vertices = BTreeMap::new();
    for (from, module) in &source.modules {
        for path in &module.paths {
            let Some(to) = source.owner(from, path) else { continue };
            let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
            if shared == from.len() || shared == to.len() {
                continue;
            }
            let [importer, imported] = [from, &to].map(|module| {
                let sibling = module[..=shared].join("::");
                *vertices.entry(sibling.clone()).or_insert_with(|| graph.add_node(sibling))
            });
            if !graph.contains_edge(importer, imported) {
                let example = format!("{} names {}", from.join("::"), path.join("::"));
                graph.add_edge(importer, imported, example);
            }
        }
    }

    let mut cycles = Vec::new();
    for group in petgraph::algo::kosaraju_scc(&graph) {
        if group.len() == 1 {
            continue;
        }
        let mut text = "these modules import one another:".to_owned();
        for edge in graph.raw_edges() {
            if group.contains(&edge.source()) && group.contains(&edge.target()) {
                let (from, to) = (&graph[edge.source()], &graph[edge.target()]);
                _ = write!(text, "\n  {from} -> {to} ({})", edge.weight);
            }
        }
        cycles.push(text);
    }
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(source: &str) -> usize {
        find(&Crate::parse(source, &|_| unreachable!())).len()
    }

    #[test]
    fn siblings_may_not_import_each_other() {
        assert_eq!(count("mod a { use crate::b::B; } mod b { use super::a::A; }"), 1);
        assert_eq!(count("mod a { use crate::b::B; } mod b { use std::fmt::{self}; }"), 0);
    }

    #[test]
    fn a_longer_circle_is_found() {
        assert_eq!(
            count("mod a { use crate::b; } mod b { use crate::c; } mod c { use crate::a; }"),
            1
        );
    }

    #[test]
    fn a_re_export_a_macro_or_a_nested_file_hides_nothing() {
        assert_eq!(count("pub use a::A; mod a { use crate::b::B; } mod b { use crate::A; }"), 1);
        assert_eq!(count("mod a { use crate::b; } mod b { fn f() { vec![crate::a::f()]; } }"), 1);
        assert_eq!(count("mod a { mod x { use crate::b::B; } } mod b { use crate::a::A; }"), 1);
    }

    #[test]
    fn a_parent_its_children_and_tests_are_free() {
        assert_eq!(count("mod a { use x::X; mod x { use super::A; } }"), 0);
        assert_eq!(
            count("mod a { use crate::b; } mod b { #[cfg(test)] mod t { use crate::a; } }"),
            0
        );
    }
}
