//! Putting users' text and counts into messages.

/// Puts a word that the caller wrote in backticks, cut short if it is long.
pub fn quoted(word: &str) -> String {
    format!("`{}`", axiom_schema::shortened(word, 100))
}

/// Escapes a user's text, so that it is one line that cannot steer a terminal or a CI runner, or
/// reorder what is shown.
pub fn inert(text: &str) -> String {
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

/// Breaks up the commands that GitHub Actions and Azure Pipelines obey anywhere in a line. `hash`
/// is how the format of `text` escapes a `#`.
pub fn without_runner_commands(text: &str, hash: &str) -> String {
    text.replace("##[", &format!("#{hash}[")).replace("##vso[", &format!("#{hash}vso["))
}

/// As [`inert`], for text that starts a line. GitHub Actions takes `::` there for a command,
/// however far it is indented.
pub fn inert_at_line_start(text: &str) -> String {
    let text = inert(text);
    if text.trim_start().starts_with("::") { text.replacen(':', r"\u{3a}", 1) } else { text }
}

/// "1 error", "2 errors".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
