//! The parts of the language that Axiom does not have.

use std::fmt;

use super::{Action, Change, Expr, Field, Function, Op, Origin, State, When};
use crate::shape::{Path, Shape};

/// A use of something that no other runtime knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addition {
    Key(&'static str),
    /// A kind of operation, of trigger or of step of a migration.
    Kind(&'static str),
    Function(Function),
}

impl fmt::Display for Addition {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Key(key) => write!(formatter, "`{key}`"),
            Self::Kind(kind) => write!(formatter, "the kind `{kind}`"),
            Self::Function(function) => write!(formatter, "the function `{}`", function.as_str()),
        }
    }
}

/// Visits each addition that is used within `part`, with its place.
pub fn for_each_addition(part: &impl Shape, mut visit: impl FnMut(Addition, &Path)) {
    part.for_each_part(|part, at| {
        let mut key = |key, is_used| {
            if is_used {
                visit(Addition::Key(key), &at.key(key));
            }
        };
        if let Some(Expr::Call { function, .. }) = part.downcast_ref() {
            if function.origin() == Origin::Addition {
                visit(Addition::Function(*function), &at.key("function"));
            }
        } else if let Some(Field { unique, .. }) = part.downcast_ref() {
            key("unique", *unique);
        } else if let Some(State { table, .. }) = part.downcast_ref() {
            key("table", *table);
        } else if let Some(Action { result, bypass_read_policy, .. }) = part.downcast_ref() {
            key("result", result.is_some());
            key("bypassReadPolicy", *bypass_read_policy);
        } else if let Some(Op::StartWorkflow { .. }) = part.downcast_ref() {
            visit(Addition::Kind("start-workflow"), &at.key("kind"));
        } else if let Some(When::Schedule { .. }) = part.downcast_ref() {
            visit(Addition::Kind("schedule"), &at.key("kind"));
        } else if let Some(change) = part.downcast_ref::<Change>().filter(|it| it.is_addition()) {
            visit(Addition::Kind(change.kind()), &at.key("kind"));
        }
        // A seed or a literal holds no addition, and may be large.
        !part.is::<serde_json::Value>()
    });
}
