//! What a tool gives back, before it is cut into pages.

pub(super) enum Answer {
    /// A result as JSON, of any length.
    Json(String),
    /// JSON that is marked as an error. The call was carried out, but the model did not get what it
    /// wanted: a gate refused its change, or a scenario failed.
    Unsuccessful(String),
    /// Markdown, of any length.
    Prose(String),
    /// A page of an earlier answer.
    Page(String),
}
