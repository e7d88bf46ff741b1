use std::fmt;

use serde_json::Value;

use crate::json::pointer_step;

/// A place in a JSON value, kept on the stack of whoever walks it. Displays as a JSON pointer.
#[derive(Clone, Copy, Debug)]
pub enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    /// How many steps it has.
    pub fn depth(&self) -> usize {
        match self {
            Self::Root => 0,
            Self::Key(parent, _) | Self::Index(parent, _) => parent.depth() + 1,
        }
    }

    /// The value at this place in `root`.
    pub fn find<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        match self {
            Self::Root => Some(root),
            Self::Key(parent, key) => parent.find(root)?.get(key),
            Self::Index(parent, index) => parent.find(root)?.get(index),
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Key(parent, key) => write!(formatter, "{parent}{}", pointer_step(key)),
            Self::Index(parent, index) => write!(formatter, "{parent}/{index}"),
        }
    }
}
