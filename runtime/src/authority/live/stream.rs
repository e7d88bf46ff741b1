//! One open live query, and what its listener has been told.

use std::sync::Arc;

use axiom_engine::{LiveQueries, QueryAnswer, WatchId};
use axiom_schema::Diagnostic;

use super::bodies::{Bodies, Difference, Shape};
use super::mailbox::Mailbox;
use super::news::{Content, LiveNews};
use super::usage::{Charge, Permit};
use crate::Value;

const EVALUATION_FAILED: &str = "LIVE_QUERY_EVALUATION_FAILED";

pub(super) struct Stream {
    pub subscription: u64,
    pub shape: Shape,
    pub arguments: Value,
    pub credential: Option<String>,
    pub is_resumed: bool,
    pub view: View,
    pub told: Told,
    pub checks: CheckState,
    pub mailbox: Mailbox,
    pub permit: Permit,
}

/// The part of a stream that depends on its caller's claims.
pub(super) struct View {
    pub principal: Value,
    pub watch: WatchId,
    pub cursor: Arc<str>,
    /// The revision at which it was taken. A shared result may be older, and then will not do.
    pub since_revision: u64,
}

/// What the listener has once it has read all its messages.
#[derive(Default)]
pub(super) struct Told {
    pub revision: u64,
    answer: Option<Arc<QueryAnswer>>,
    _charge: Option<Charge>,
    has_failed: bool,
}

#[derive(Default)]
pub(super) struct CheckState {
    pub is_due_for_news: bool,
    pub is_due_by_time: bool,
    pub is_under_way: bool,
}

/// A result that a stream has not been told.
pub(super) struct Untold {
    answer: Result<Arc<QueryAnswer>, Diagnostic>,
    revision: u64,
}

impl Stream {
    /// Whether its watch has a result, but one from before the stream took its view.
    pub(super) fn is_ahead_of_result(&self, queries: &LiveQueries) -> bool {
        let View { watch, since_revision, .. } = self.view;
        !queries.is_current(watch)
            && queries.result(watch).is_some_and(|result| result.revision < since_revision)
    }

    /// `current_revision` is the last that `queries` was given.
    pub(super) fn untold(&self, queries: &LiveQueries, current_revision: u64) -> Option<Untold> {
        let result = queries.result(self.view.watch)?;
        let is_told = match (&result.answer, &self.told.answer) {
            (Ok(answer), Some(told)) => Arc::ptr_eq(answer, told) && !self.told.has_failed,
            (Ok(_), None) => false,
            (Err(_), _) => self.told.has_failed,
        };
        if is_told || self.is_ahead_of_result(queries) {
            return None;
        }
        let is_current = queries.is_current(self.view.watch);
        let revision = if is_current { current_revision } else { result.revision };
        Some(Untold { answer: result.answer.clone(), revision })
    }

    /// Puts the result in the mailbox, unless the listener would see no difference. An error says
    /// why the stream must end.
    pub(super) fn tell(&mut self, untold: Untold, bodies: &mut Bodies) -> Result<(), Diagnostic> {
        let answer = match untold.answer {
            Ok(answer) => answer,
            Err(why) if self.told.answer.is_none() => return Err(why),
            Err(why) => {
                self.told.has_failed = true;
                self.tell_failure(&why.message);
                return Ok(());
            }
        };
        let (account, cursor) = (&self.permit.account, Arc::clone(&self.view.cursor));
        let Told { revision: from_revision, answer: old, .. } = std::mem::take(&mut self.told);
        let (difference, revision) = match &old {
            // A changed claim can change the result without a commit, and revisions must rise.
            Some(old) => {
                let difference = bodies.difference(old, &answer, &self.shape);
                (difference, untold.revision.max(from_revision + 1))
            }
            None => (Difference::Whole, untold.revision),
        };
        let kept = account.charge(self.shape.bytes_to_keep(&answer))?;
        let news = match difference {
            Difference::None => None,
            Difference::Changes(body) if self.mailbox.has_room_for(body.list.len()) => Some((
                body.bytes,
                Content::Update { from_revision, to_revision: revision, body, cursor },
            )),
            Difference::Changes(_) | Difference::Whole => {
                self.mailbox.clear_backlog();
                let body = bodies.whole(&answer, &self.shape);
                let is_initial = old.is_none() && !self.is_resumed;
                Some((body.bytes, Content::Whole { is_initial, revision, body, cursor }))
            }
        };
        self.told = Told {
            revision: if news.is_some() { revision } else { from_revision },
            answer: Some(answer),
            _charge: Some(kept),
            has_failed: false,
        };
        if let Some((bytes, content)) = news {
            self.mailbox.put(LiveNews { content, _charge: Some(account.charge(bytes)?) });
        }
        Ok(())
    }

    /// Says that the last result stands although it may be out of date.
    pub(super) fn tell_failure(&self, cause: &str) {
        if self.told.answer.is_some() {
            let message = format!("The live query cannot be kept up for now. {cause}");
            self.mailbox.put_error(Diagnostic::error(EVALUATION_FAILED, message));
        }
    }
}
