//! A diff for people. No line starts with a user's text, so none can pass for a command to a CI
//! runner.

use axiom_agent_api::{Change, ChangeKind, Diff};
use axiom_schema::{FileId, Id};
use axiom_session::diff::{Comparison, LayoutChange};
use axiom_session::wording::{counted, inert};
use serde_json::Value;

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 60_000;
const MAX_SHORT_CHARACTERS: usize = 300;

pub(super) fn human(comparison: &Comparison) -> String {
    let Comparison { diff, layout, .. } = comparison;
    let mut lines = Vec::new();
    for LayoutChange { what, before, after } in layout {
        lines.push(format!("~ ({what}) {before} -> {after}"));
    }
    for changes in by_node(diff) {
        if let Some((sign, id, node)) = whole_node(&changes[0]) {
            let kind = node["kind"].as_str().unwrap_or("node");
            lines.push(format!("{sign} {kind} {id}{}", in_file(changes[0].file)));
            lines.extend(
                parts(node)
                    .into_iter()
                    .map(|(pointer, value)| format!("    {sign} {pointer}: {value}")),
            );
            continue;
        }
        lines.push(format!(
            "~ {}{}",
            changes[0].node_id.map_or_else(|| place(&changes[0]).0, Id::as_str),
            in_file(changes[changes.len() - 1].file)
        ));
        for change in changes {
            let values: Vec<_> =
                change.before.iter().chain(&change.after).map(Change::show).collect();
            lines.push(format!(
                "    {} {}: {}",
                sign(change.kind),
                place(change).1,
                values.join(" -> ")
            ));
        }
    }
    lines.extend(diff.reordered.iter().map(|id| format!("~ {id} moved past others of its kind")));
    if !lines.is_empty() {
        lines.push(String::new());
    }
    lines.extend(diff.risks.iter().map(|risk| {
        format!("risk[{}] {}{}: {}", risk.code, risk.node_id, in_file(risk.file), risk.message)
    }));
    lines.push(summary(comparison));
    lines.iter().map(|line| inert(line) + "\n").collect()
}

pub(super) fn markdown(comparison: &Comparison, name: &str) -> String {
    let Comparison { diff, layout, .. } = comparison;
    let files = layout.iter().map(|LayoutChange { what, before, after }| {
        let [before, after] = [before, after].map(|value| code(&value.to_string()));
        format!("| ({what}) | changed | | {before} | {after} |\n")
    });
    let risks = diff.risks.iter().map(|risk| {
        format!(
            "| **{}** | {} | {} |\n",
            risk.code,
            node_cell(risk.node_id, risk.file),
            prose(&risk.message)
        )
    });
    let changes = diff.changes.iter().map(|change| {
        let value = |value: &Option<Value>| {
            value.as_ref().map(|it| code(&Change::show(it))).unwrap_or_default()
        };
        let kind = match change.kind {
            ChangeKind::Added => "added",
            ChangeKind::Removed => "removed",
            ChangeKind::Changed => "changed",
        };
        let node = change
            .node_id
            .map_or_else(|| place(change).0.to_owned(), |id| node_cell(id, change.file));
        let (pointer, before, after) =
            (code(place(change).1), value(&change.before), value(&change.after));
        format!("| {node} | {kind} | {pointer} | {before} | {after} |\n")
    });
    let moves =
        diff.reordered.iter().map(|id| format!("| {} | moved | | | |\n", code(id.as_str())));
    let mut page = format!("### {}\n\n{}\n", code(name), summary(comparison));
    table(&mut page, "| Risk | Node | Why |\n|---|---|---|", diff.risks.len(), risks);
    let head = "| Node | Change | Where | Before | After |\n|---|---|---|---|---|";
    table(&mut page, head, change_count(comparison), files.chain(changes).chain(moves));
    page
}

fn table(page: &mut String, head: &str, count: usize, rows: impl Iterator<Item = String>) {
    if count > 0 {
        *page += &format!("\n{head}\n");
    }
    for (shown, row) in rows.enumerate() {
        if page.len() + row.len() > MAX_MARKDOWN_BYTES {
            return *page += &format!(
                "\n{} left out; `axiom diff` prints all.\n",
                counted(count - shown, "row")
            );
        }
        *page += &row;
    }
}

fn change_count(Comparison { diff, layout, .. }: &Comparison) -> usize {
    layout.len() + diff.changes.len() + diff.reordered.len()
}

fn summary(comparison: &Comparison) -> String {
    match (change_count(comparison), comparison.diff.risks.len()) {
        (0, _) => "No changes.".to_owned(),
        (changes, risks) => format!("{}, {}.", counted(changes, "change"), counted(risks, "risk")),
    }
}

fn by_node(diff: &Diff) -> impl Iterator<Item = &[Change]> {
    diff.changes
        .chunk_by(|one, other| one.node_id == other.node_id && place(one).0 == place(other).0)
}

/// What to call the file of a change, and the pointer without that.
fn place(change: &Change) -> (&'static str, &str) {
    (if change.file.is_policies() { "(policies)" } else { "(document)" }, &change.pointer)
}

/// What follows the id of a node that lies in an included file.
fn in_file(file: FileId) -> String {
    file.included().map(|path| format!(" in {path}")).unwrap_or_default()
}

fn node_cell(id: Id, file: FileId) -> String {
    match file.included() {
        Some(path) => format!("{} in {}", code(id.as_str()), code(path.as_str())),
        None => code(id.as_str()),
    }
}

fn sign(kind: ChangeKind) -> char {
    match kind {
        ChangeKind::Added => '+',
        ChangeKind::Removed => '-',
        ChangeKind::Changed => '~',
    }
}

/// The sign, id and value of a node that was added or removed.
fn whole_node(change: &Change) -> Option<(char, Id, &Value)> {
    let node =
        change.before.as_ref().xor(change.after.as_ref()).filter(|_| change.pointer.is_empty())?;
    Some((sign(change.kind), change.node_id?, node))
}

/// One for each key of a node, and for each item of a list of objects.
fn parts(node: &Value) -> Vec<(String, String)> {
    let members = node
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !matches!(key.as_str(), "id" | "kind"));
    let parts = members.flat_map(|(key, value)| {
        let pointer = axiom_schema::json::pointer_step(key);
        match value.as_array().filter(|items| items.iter().any(Value::is_object)) {
            Some(items) => items
                .iter()
                .enumerate()
                .map(|(at, item)| (format!("{pointer}/{at}"), item))
                .collect(),
            None => vec![(pointer, value)],
        }
    });
    parts.map(|(pointer, value)| (pointer, Change::show(value))).collect()
}

pub(in crate::cli) fn shortened(text: &str) -> String {
    axiom_schema::shortened(text, MAX_SHORT_CHARACTERS)
}

/// A user's text in a table's cell. Only as code is it safe from becoming a link or a mention.
fn code(text: &str) -> String {
    let text = inert(&shortened(text));
    if text.is_empty() {
        return text;
    }
    // Renderers disagree about these inside a code span in a table.
    if !text.contains(['`', '|', '\\', '<']) {
        return format!("`{text}`");
    }
    let escaped = text.chars().map(|character| match character {
        '"' | '\'' | '(' | ')' | ',' | '/' | '=' | '?' | '-' | '+' | '{' | '}' => {
            character.to_string()
        }
        _ if character.is_ascii_punctuation() => format!("&#{};", u32::from(character)),
        _ => character.to_string(),
    });
    format!("<code>{}</code>", escaped.collect::<String>())
}

/// A message, which has users' words in backticks. Those words may hold backticks too, so the rest
/// is not trusted.
fn prose(message: &str) -> String {
    let parts: Vec<_> = message.split('`').collect();
    let is_plain =
        |part: &&str| part.chars().all(|it| it.is_ascii_alphanumeric() || " ,:;".contains(it));
    // Two code spans that touch would read as one longer fence.
    if message.contains("``") || !parts.iter().step_by(2).all(is_plain) {
        return code(message);
    }
    parts
        .iter()
        .enumerate()
        .map(|(at, part)| if at % 2 == 0 { (*part).to_owned() } else { code(part) })
        .collect()
}
