//! What an editor asks about an application whose files are being typed in. A place is a file and
//! a byte offset; lines, columns, folders and the protocol are the server's business.

#![warn(unreachable_pub)]

mod anchors;
mod application;
mod calls;
mod candidates;
mod companion;
mod complete;
mod decorate;
mod diagnostics;
mod excerpt;
mod fixes;
mod format;
mod graph_file;
mod guide;
mod hover;
mod locate;
mod migration_fixes;
mod navigate;
mod outdated;
mod policies;
mod removal;
mod segment;
mod summary;
mod symbols;
mod table_fixes;
mod workflow_fixes;

use axiom_schema::FileId;
use axiom_schema::graph::NodeKind;

pub use application::{Application, Content};
pub use calls::Call;
pub use companion::Companion;
pub use complete::{Completion, Completions};
pub use decorate::{Hint, Token};
pub use diagnostics::{Diagnostic, Diagnostics, Related};
pub use fixes::Fix;
pub use format::format;
pub use hover::Hover;
pub use locate::spans;
pub use navigate::{Link, Occurrence};
pub use outdated::DiagnosticsTracker;
pub use symbols::Symbol;

pub use axiom_syntax::tree::Span;

/// What an id names, or what a completion inserts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Node(NodeKind),
    Field,
    Parameter,
    /// A value that a workflow takes from an event.
    Binding,
    Step,
    Scope,
    Key,
    Word,
    Snippet,
}

/// Text to put in the place of a span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

/// An edit to one file of an application.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEdit {
    pub file: FileId,
    pub edit: Edit,
}

impl Edit {
    fn in_file(self, file: FileId) -> FileEdit {
        FileEdit { file, edit: self }
    }

    /// The smallest edit that turns `old`, which stands at `start`, into `new`. It never parts a CR
    /// from its LF.
    fn between(old: &str, new: &str, start: usize) -> Self {
        let is_whole =
            |text: &str, at: usize| text.is_char_boundary(at) && !text[..at].ends_with('\r');
        let same = old.bytes().zip(new.bytes()).take_while(|(one, other)| one == other).count();
        let head = (0..=same).rfind(|at| is_whole(old, *at)).unwrap_or_default();
        let backwards = old[head..].bytes().rev().zip(new[head..].bytes().rev());
        let same = backwards.take_while(|(one, other)| one == other).count();
        let tail = (0..=same).rfind(|tail| is_whole(old, old.len() - tail)).unwrap_or_default();
        Self {
            span: start + head..start + old.len() - tail,
            text: new[head..new.len() - tail].to_owned(),
        }
    }
}

/// Whether two spans overlap or touch.
fn meet(one: &Span, other: &Span) -> bool {
    one.start <= other.end && other.start <= one.end
}

/// `span` cut down to the text, with each end moved back to the start of its character.
fn clamped(text: &str, span: Span) -> Span {
    let end = text.floor_char_boundary(span.end);
    text.floor_char_boundary(span.start).min(end)..end
}
