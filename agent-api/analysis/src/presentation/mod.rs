//! How UI nodes look, once the theme, their parents and their behaviour are taken in.

pub(crate) mod layers;
mod resolve;
pub(crate) mod tree;

pub(crate) use resolve::{Resolved, Resolver};
pub(crate) use tree::{Children, NESTED_REGIONS, Tree};
