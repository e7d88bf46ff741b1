//! The unread messages of one stream: the authority puts them in, and a listener takes them out on
//! any thread.

use std::collections::VecDeque;
use std::sync::Arc;

use axiom_schema::Diagnostic;
use parking_lot::Mutex;

use super::news::{Content, LiveNews};
use crate::authority::codes::stopped;
use crate::authority::public::public_diagnostic;

/// Past this many unread changes and rows, one reset takes their place.
const MAX_BACKLOG: usize = 256;

type Unread = Arc<Mutex<VecDeque<LiveNews>>>;

/// A listener's end of a live query. Dropping it closes the stream.
pub struct LiveStream {
    subscription_id: String,
    unread: Unread,
    close: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl LiveStream {
    /// A resumed stream has the id of the one that it resumes.
    pub fn subscription_id(&self) -> &str {
        &self.subscription_id
    }

    /// The oldest unread message.
    pub fn take(&self) -> Option<LiveNews> {
        self.unread.lock().pop_front()
    }
}

impl Drop for LiveStream {
    fn drop(&mut self) {
        if let Some(close) = self.close.take() {
            close();
        }
    }
}

/// The authority's end. Dropping it ends the stream, so a listener also learns of a crash.
pub(super) struct Mailbox {
    unread: Unread,
    wake: Box<dyn Fn() + Send>,
    /// What the listener is told at the end.
    pub last_words: Option<Diagnostic>,
}

impl Mailbox {
    /// `wake` is called after each message.
    pub(super) fn new(
        subscription_id: String,
        wake: Box<dyn Fn() + Send>,
        close: impl FnOnce() + Send + Sync + 'static,
    ) -> (Self, LiveStream) {
        let unread = Unread::default();
        let close: Box<dyn FnOnce() + Send + Sync> = Box::new(close);
        let stream =
            LiveStream { subscription_id, unread: Arc::clone(&unread), close: Some(close) };
        (Self { unread, wake, last_words: None }, stream)
    }

    pub(super) fn len(&self) -> usize {
        self.unread.lock().len()
    }

    pub(super) fn has_room_for(&self, change_count: usize) -> bool {
        let backlog: usize = self.unread.lock().iter().map(LiveNews::backlog).sum();
        backlog + change_count <= MAX_BACKLOG
    }

    /// Drops what a reset makes needless. The first message of an opened stream stays, and so does
    /// an error.
    pub(super) fn clear_backlog(&self) {
        self.unread.lock().retain(|news| {
            matches!(news.content, Content::Whole { is_initial: true, .. } | Content::Error { .. })
        });
    }

    pub(super) fn put(&self, news: LiveNews) {
        self.unread.lock().push_back(news);
        (self.wake)();
    }

    /// An unread error with the same code makes way, or errors would pile up for a slow listener.
    pub(super) fn put_error(&self, why: Diagnostic) {
        let Diagnostic { code, message, .. } = public_diagnostic(why);
        self.unread.lock().retain(
            |news| !matches!(&news.content, Content::Error { code: other, .. } if *other == code),
        );
        let content = Content::Error { code: code.into_owned(), message };
        self.put(LiveNews { content, _charge: None });
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let why = self.last_words.take().unwrap_or_else(stopped);
        self.put_error(why);
        self.put(LiveNews { content: Content::Closed, _charge: None });
    }
}
