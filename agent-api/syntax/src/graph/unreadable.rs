//! Why a text cannot be read at all.

use axiom_schema::json::SyntaxError;
use axiom_schema::{FileId, Finding};

use super::layout::offset_in;
use crate::include::MAX_INCLUDED_FILES;

/// Text that holds no graph, not even a broken one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", finding.message)]
#[non_exhaustive]
pub struct UnreadableError {
    pub finding: Box<Finding>,
    /// Where in the text of the finding's file, in bytes.
    pub offset: usize,
    /// If the text is not JSON, the message without its line and column.
    pub cause: Option<String>,
}

/// A finding that reading raises. Its page in the manual has the same code and advice.
pub(super) struct Rule {
    code: &'static str,
    help: &'static str,
}

pub(super) mod rule {
    use super::Rule;

    pub(crate) const INVALID_JSON: Rule =
        Rule { code: "INVALID_JSON", help: "Correct the text at that place." };
    pub(crate) const DUPLICATE_KEY: Rule =
        Rule { code: "DUPLICATE_KEY", help: "Keep one of the two." };
    pub(crate) const INVALID_INCLUDE: Rule =
        Rule { code: "INVALID_INCLUDE", help: "Join some of the files, or narrow the globs." };
    pub(crate) const INVALID_SHAPE: Rule = Rule {
        code: "INVALID_SHAPE",
        help: "Write what is expected; `axiom schema graph` describes every member.",
    };
}

impl UnreadableError {
    pub fn too_many_files() -> Self {
        let message =
            format!("`include` matches more than the limit of {MAX_INCLUDED_FILES} files");
        Self::new(&rule::INVALID_INCLUDE, 0, "/include", &message)
    }

    pub fn in_file(mut self, file: FileId) -> Self {
        self.finding.file = file;
        self
    }

    pub(super) fn new(rule: &Rule, offset: usize, pointer: &str, message: &str) -> Self {
        let mut finding =
            Finding::new(rule.code, axiom_schema::Severity::Error, message.into(), pointer.into());
        finding.help = Some(rule.help.to_owned());
        Self { finding: Box::new(finding), offset, cause: None }
    }

    pub fn not_json(text: &str, offset: usize, pointer: &str, cause: &str) -> Self {
        let body = text.trim_start_matches('\u{feff}');
        let placed = SyntaxError::at(body, offset.saturating_sub(offset_in(text, body)), cause);
        let unreadable =
            Self::new(&rule::INVALID_JSON, offset, pointer, &format!("not JSON: {placed}"));
        Self { cause: Some(cause.to_owned()), ..unreadable }
    }
}
