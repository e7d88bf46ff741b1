//! Printing.

use std::io::{self, ErrorKind, Write};

use axiom_session::CallError;
use axiom_session::wording::{inert, without_runner_commands};
use serde::Serialize;

use super::{CommandError, Status, progress};

/// Writes to stdout. A closed pipe is not an error, since a reader such as `head` may have seen
/// enough.
pub(super) fn print(text: &str) -> Result<Status, CommandError> {
    match progress::aside(|| {
        io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
    }) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CommandError::not_done(format!("cannot print: {error}")))
        }
        _ => Ok(Status::Success),
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Result<Status, CommandError> {
    print_json_text(&serde_json::to_string_pretty(value).map_err(CallError::from)?)
}

pub(super) fn print_json_text(text: &str) -> Result<Status, CommandError> {
    // serde_json leaves these control codes raw, and some terminals obey them.
    let is_raw_control = |character| ('\u{7f}'..='\u{9f}').contains(&character);
    let mut escaped = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        if is_raw_control(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.push('\n');
    print(&without_runner_commands(&escaped, r"\u0023"))
}

pub(super) fn complain(level: &str, message: &str) {
    print_to_stderr(&format!("{level}: {}\n", inert(message)));
}

/// Colours are left out unless stderr takes them.
pub(super) fn print_to_stderr(text: &str) {
    // There is nowhere left to report a failure of this.
    let _ = progress::aside(|| anstream::stderr().write_all(text.as_bytes()));
}

/// Quotes `word` if a shell would need that, so that a suggested command can be pasted.
pub(super) fn shell_word(word: &str) -> String {
    let is_plain =
        word.chars().all(|character| character.is_alphanumeric() || "/._-:".contains(character));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
