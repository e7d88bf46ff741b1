//! How a scenario names a cursor. Cursors are sealed anew in each run, so a step cannot spell one
//! out, and says instead which earlier step got it.

use std::collections::HashMap;

use axiom_schema::json;
use serde::Deserialize;

use crate::error::CallError;

pub(crate) const QUERY: &str = "authority/query";
pub(crate) const OPEN_LIVE_QUERY: &str = "authority/openLiveQuery";
pub(crate) const READ_LIVE_QUERY: &str = "authority/readLiveQuery";

const PREVIOUS: &str = "$prev";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum CursorKind {
    /// It leads to the next page of a query.
    Page,
    /// It resumes a live query.
    Live,
}

impl CursorKind {
    /// The kind of a method's `cursor` parameter.
    pub(crate) fn taken_by(method: &str) -> Option<Self> {
        match method {
            QUERY => Some(Self::Page),
            OPEN_LIVE_QUERY => Some(Self::Live),
            _ => None,
        }
    }
}

/// The cursors in one answer, oldest first.
#[derive(Clone)]
pub(crate) struct GivenCursors {
    pub kind: CursorKind,
    pub cursors: Vec<String>,
}

impl GivenCursors {
    /// `answer` is JSON text. Gives `None` for a method whose answers hold no cursors.
    pub(crate) fn in_answer(method: &str, answer: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Answer {
            page: Option<Holder>,
            #[serde(default)]
            messages: Vec<Holder>,
        }

        #[derive(Deserialize)]
        struct Holder {
            #[serde(alias = "nextCursor")]
            cursor: Option<String>,
        }

        let kind = match method {
            QUERY => CursorKind::Page,
            READ_LIVE_QUERY => CursorKind::Live,
            _ => return None,
        };
        let Answer { page, messages } = json::parse_shallow(answer).ok()?;
        let cursors = page.into_iter().chain(messages).filter_map(|it| it.cursor).collect();
        Some(Self { kind, cursors })
    }
}

/// The cursors that the steps so far were given.
#[derive(Default)]
pub(crate) struct Cursors {
    last_of_step: HashMap<usize, String>,
    step_of: HashMap<String, usize>,
    previous: HashMap<CursorKind, String>,
}

impl Cursors {
    pub(crate) fn note(&mut self, step: usize, GivenCursors { kind, cursors }: GivenCursors) {
        match (cursors.last(), kind) {
            (Some(last), _) => {
                self.last_of_step.insert(step, last.clone());
                self.previous.insert(kind, last.clone());
            }
            (None, CursorKind::Page) => _ = self.previous.remove(&kind),
            // A live query that has nothing new to say is still resumed by its last cursor.
            (None, CursorKind::Live) => {}
        }
        self.step_of.extend(cursors.into_iter().map(|cursor| (cursor, step)));
    }

    /// The cursor that a step means by `written`. After a last page, `$prev` is no cursor.
    pub(crate) fn resolve(
        &self,
        kind: CursorKind,
        written: &str,
    ) -> Result<Option<String>, CallError> {
        let Some(name) = written.strip_prefix('$') else { return Ok(Some(written.to_owned())) };
        let found = match (written, kind) {
            (PREVIOUS, CursorKind::Page) => return Ok(self.previous.get(&kind).cloned()),
            (PREVIOUS, CursorKind::Live) => self.previous.get(&kind),
            _ => name.parse().ok().and_then(|step| self.last_of_step.get(&step)),
        };
        found.cloned().map(Some).ok_or_else(|| {
            CallError::invalid_params(format!(
                "the cursor `{written:.40}` names no earlier step that got one; write \
                 `{PREVIOUS}`, or `$` and the step's number, counted from 0"
            ))
        })
    }

    /// What a step writes to mean `cursor`. The cursors of one step all resume the same live query
    /// in the same way, so its last stands for any of them.
    pub(crate) fn name(&self, kind: CursorKind, cursor: &str) -> String {
        match self.step_of.get(cursor) {
            Some(_) if self.previous.get(&kind).is_some_and(|it| it == cursor) => PREVIOUS.into(),
            Some(step) => format!("${step}"),
            // It was refused as a cursor, and must not be taken for a name.
            None if cursor.starts_with('$') => format!("not {cursor}"),
            None => cursor.to_owned(),
        }
    }
}
