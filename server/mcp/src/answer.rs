//! What a tool gives back, before it is cut into pages.

pub(super) enum Answer {
    /// Of any length.
    Json(String),
    /// JSON too: the call was carried out, but the model has not got what it wanted.
    Unsuccessful(String),
    /// Markdown, of any length.
    Prose(String),
    /// A page of an earlier answer.
    Page(String),
}
