//! What a merge does with the values that the two sides changed in different ways.

use axiom_schema::{FileId, Id};
use axiom_syntax::exact;
use axiom_syntax::markers::Side;
use serde_json::Value;

/// A value that the two sides changed in different ways. `None` is absent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clash {
    /// None in the header, the stored edges and the policies.
    pub node_id: Option<Id>,
    /// Our file, or for a node that we lack theirs.
    pub file: FileId,
    /// From the node, or without one from the root of the file.
    pub pointer: String,
    pub base: Option<Value>,
    pub ours: Option<Value>,
    pub theirs: Option<Value>,
}

/// What one place holds if our side is chosen, and if theirs is. `None` is absent.
pub(super) type Choice = [Option<Value>; 2];

pub(super) struct Disputes {
    winner: Option<Side>,
    pub clashes: Vec<Clash>,
    /// The result holds a numbered stand-in for each of these.
    pub open: Vec<Choice>,
}

impl Disputes {
    pub(super) fn decided_for(side: Side) -> Self {
        Self { winner: Some(side), ..Self::left_open() }
    }

    pub(super) fn left_open() -> Self {
        Self { winner: None, clashes: Vec::new(), open: Vec::new() }
    }

    /// Gives what the result holds at the place of the clash.
    pub(super) fn settle(&mut self, clash: Clash, [ours, theirs]: Choice) -> Option<Value> {
        self.clashes.push(clash);
        match self.winner {
            Some(Side::Ours) => ours,
            Some(Side::Theirs) => theirs,
            None => Some(self.leave_open([ours, theirs])),
        }
    }

    pub(super) fn leave_open(&mut self, choice: Choice) -> Value {
        self.open.push(choice);
        exact::stand_in(&format!("#{}", self.open.len() - 1))
    }
}

/// The choice that the string `text` stands for, if it came from [`Disputes::leave_open`].
pub(super) fn choice_at<'a>(text: &str, open: &'a [Choice]) -> Option<&'a Choice> {
    open.get(exact::content_of(text)?.strip_prefix('#')?.parse::<usize>().ok()?)
}
