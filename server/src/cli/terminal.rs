//! Printing.

use std::io::{self, ErrorKind, Write};

use serde::Serialize;

use super::{Status, Stop, progress};
use crate::failure::Failure;

/// A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(text: &str) -> Result<Status, Stop> {
    match progress::aside(|| {
        io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
    }) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Stop::not_done(format!("cannot print: {error}")))
        }
        _ => Ok(Status::Success),
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Result<Status, Stop> {
    print_json_text(&serde_json::to_string_pretty(value).map_err(Failure::from)?)
}

pub(super) fn print_json_text(text: &str) -> Result<Status, Stop> {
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

/// Users' text as one line that cannot steer a terminal or a CI runner, or reorder what it shows.
pub(super) fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => shown.push(character),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(character.escape_unicode())
            }
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    without_runner_commands(&shown, r"\u{23}")
}

/// GitHub Actions and Azure Pipelines obey these anywhere in a line. `hash` is another way to write
/// `#`.
fn without_runner_commands(text: &str, hash: &str) -> String {
    text.replace("##[", &format!("#{hash}[")).replace("##vso[", &format!("#{hash}vso["))
}

/// Users' text at the start of a line, where GitHub Actions takes `::` for a command however far it
/// is indented.
pub(super) fn opening(text: &str) -> String {
    let text = inert(text);
    if text.trim_start().starts_with("::") { text.replacen(':', r"\u{3a}", 1) } else { text }
}

/// "1 error", "2 errors".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
