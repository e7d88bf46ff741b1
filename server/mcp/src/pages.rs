//! Cutting any JSON answer into pages that are JSON themselves, and the reference into pages of
//! whole lines.
//!
//! A page holds parts, each with the pointer `at` which it belongs. A `value` is some members of an
//! object, or the items of a list `from` an index. A `text` is a stretch of the JSON text of what
//! cannot be cut that way.

use std::collections::VecDeque;
use std::mem::take;

use axiom_schema::json::{self, pointer_step};
use axiom_session::CallError;
use axiom_session::wording::quoted;
use serde_json::json;
use serde_json::value::RawValue;

/// What a message holds beside the parts of its page: the JSON-RPC envelope, the page's numbers and
/// a note.
const ENVELOPE_BYTES: usize = 500;
/// Escaping twice makes a text four times as long at worst, and it must fit the smallest page with
/// its pointer.
const TEXT_BYTES: usize = 1_500;
const MAX_KEY_BYTES: usize = 200;
/// How deep an answer is cut into parts. It is bounded because each level reads its text again.
const MAX_DEPTH: usize = 6;

const FIRST_PAGE_NOTE: &str =
    "Ask for less, or call next_page. Each part belongs `at` a pointer in the answer.";

const MAX_KEPT_ANSWERS: usize = 16;
const MAX_KEPT_BYTES: usize = 256 << 20;

/// The most bytes of the message that carries a page, in which the page is escaped once more.
#[derive(Clone, Copy)]
pub(super) struct PageSize(usize);

impl PageSize {
    pub(super) const ARGUMENT: &str = "pageBytes";
    pub(super) const DEFAULT: Self = Self(10_000);
    const LARGEST: Self = Self(1_000_000);

    pub(super) fn nearest_to(bytes: usize) -> Self {
        Self(bytes.clamp(Self::DEFAULT.0, Self::LARGEST.0))
    }

    fn for_parts(self) -> usize {
        self.0 - ENVELOPE_BYTES
    }
}

/// The latest long answers. They are kept because a call may not be repeatable, and the graph may
/// move on.
#[derive(Default)]
pub(super) struct KeptAnswers {
    answers: VecDeque<Vec<String>>,
    dropped: usize,
}

impl KeptAnswers {
    /// The whole answer, if it fits.
    pub(super) fn first_page(&mut self, answer: &str, page_size: PageSize) -> String {
        let answer = minified(answer);
        if size(&answer) <= page_size.for_parts() {
            return answer;
        }
        let mut cutter = Cutter { capacity: page_size.for_parts(), ..Cutter::default() };
        cutter.cut("", &answer, 0);
        cutter.turn_page();
        let (number, count) = (self.next_number(), cutter.pages.len());
        let mut pages = Vec::new();
        for (parts, page) in cutter.pages.into_iter().zip(1..) {
            let mut head = format!(r#""page":{page},"pages":{count},"#);
            if page < count {
                head += &format!(r#""nextPage":"{number}.{}","#, page + 1);
            }
            if page == 1 {
                head += &format!(r#""note":"{FIRST_PAGE_NOTE}","#);
            }
            pages.push(format!(r#"{{{head}"parts":[{parts}]}}"#));
        }
        self.keep(pages)
    }

    /// The whole text, if it fits. Each page but the last ends by saying how to go on.
    pub(super) fn first_page_of_prose(&mut self, text: String, page_size: PageSize) -> String {
        let mut pages = cut_prose(&text, page_size.for_parts());
        let (number, count) = (self.next_number(), pages.len());
        if count == 1 {
            return text;
        }
        for (page, text) in (1..count).zip(&mut pages) {
            let next = page + 1;
            *text += &format!(
                "\n[Page {page} of {count}. Call next_page with page \"{number}.{next}\" for \
                 more.]"
            );
        }
        self.keep(pages)
    }

    fn next_number(&self) -> usize {
        self.dropped + self.answers.len() + 1
    }

    /// Keeps the pages of an answer, dropping the oldest answers if need be. Returns the first
    /// page.
    fn keep(&mut self, pages: Vec<String>) -> String {
        let first = pages[0].clone();
        self.answers.push_back(pages);
        while self.answers.len() > 1
            && (self.answers.len() > MAX_KEPT_ANSWERS || self.bytes() > MAX_KEPT_BYTES)
        {
            self.answers.pop_front();
            self.dropped += 1;
        }
        first
    }

    pub(super) fn page(&self, name: &str) -> Result<String, CallError> {
        let page = name.split_once('.').and_then(|(answer, page)| {
            let pages =
                self.answers.get(answer.parse::<usize>().ok()?.checked_sub(self.dropped + 1)?)?;
            pages.get(page.parse::<usize>().ok()?.checked_sub(1)?).cloned()
        });
        page.ok_or_else(|| {
            CallError::refused(
                "UNKNOWN_PAGE",
                format!("there is no page {}; only recent answers are kept", quoted(name)),
            )
            .with("next", "Ask again, and pass on that answer's `nextPage`.")
        })
    }

    fn bytes(&self) -> usize {
        self.answers.iter().flatten().map(String::len).sum()
    }
}

fn cut_prose(text: &str, capacity: usize) -> Vec<String> {
    let (mut pages, mut page, mut used) = (Vec::new(), String::new(), 0);
    for stretch in text.split_inclusive('\n').flat_map(stretches) {
        let bytes = json!(stretch).to_string().len() - r#""""#.len();
        if used + bytes > capacity {
            pages.push(take(&mut page));
            used = 0;
        }
        page += stretch;
        used += bytes;
    }
    pages.push(page);
    pages
}

/// The text in pieces that each fit any page.
fn stretches(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let stretch;
        (stretch, rest) = rest.split_at(rest.floor_char_boundary(TEXT_BYTES));
        Some(stretch).filter(|stretch| !stretch.is_empty())
    })
}

#[derive(Default)]
struct Cutter {
    /// How many bytes the parts of one page may take.
    capacity: usize,
    pages: Vec<String>,
    parts: Vec<String>,
    used: usize,
}

impl Cutter {
    fn cut(&mut self, at: &str, text: &str, depth: usize) {
        let is_shallow = depth < MAX_DEPTH;
        // A larger member is cut up. A smaller one always fits an empty page, with its key and
        // pointer.
        let whole_bytes = self.capacity / 2;
        let is_whole = |text: &str| text.len() <= whole_bytes && size(text) <= whole_bytes;
        if is_shallow && let Ok(items) = json::parse_shallow::<Vec<&RawValue>>(text) {
            let mut from = 0;
            for run in items.chunk_by(|one, next| is_whole(one.get()) && is_whole(next.get())) {
                if is_whole(run[0].get()) {
                    self.fill(at, Some(from), run.iter().map(|item| item.get().to_owned()));
                } else {
                    self.cut(&format!("{at}/{from}"), run[0].get(), depth + 1);
                }
                from += run.len();
            }
        } else if is_shallow
            && let Ok(members) = json::members(text)
            && members.iter().all(|(key, _)| size(&json!(key).to_string()) <= MAX_KEY_BYTES)
        {
            // The small members come first, since they tell how the call went.
            let (small, mut large): (Vec<_>, Vec<_>) =
                members.into_iter().partition(|(_, value)| is_whole(value));
            large.sort_by_key(|(_, value)| value.len());
            self.fill(
                at,
                None,
                small.into_iter().map(|(key, value)| format!("{}:{value}", json!(key))),
            );
            for (key, value) in large {
                self.cut(&format!("{at}{}", pointer_step(&key)), value, depth + 1);
            }
        } else {
            for stretch in stretches(text) {
                self.add(json!({"at": at, "text": stretch}).to_string());
            }
        }
    }

    /// Adds a list's items, starting at the index `from`, or an object's members, with as many as
    /// fit in each part.
    fn fill(&mut self, at: &str, mut from: Option<usize>, members: impl Iterator<Item = String>) {
        let at = json!(at).to_string();
        let mut members = members.peekable();
        while let Some(first) = members.next() {
            let mut part = match from {
                Some(from) => format!(r#"{{"at":{at},"from":{from},"value":[{first}"#),
                None => format!(r#"{{"at":{at},"value":{{{first}"#),
            };
            let (mut bytes, mut count) = (size(&part) + "]},".len(), 1);
            self.turn_page_unless_fits(bytes);
            while let Some(member) =
                members.next_if(|member| self.used + bytes + size(member) < self.capacity)
            {
                (bytes, count) = (bytes + size(&member) + 1, count + 1);
                part.extend([",", &member]);
            }
            self.add(part + if from.is_some() { "]}" } else { "}}" });
            from = from.map(|from| from + count);
        }
    }

    fn add(&mut self, part: String) {
        let bytes = size(&part) + 1;
        self.turn_page_unless_fits(bytes);
        self.used += bytes;
        self.parts.push(part);
    }

    fn turn_page_unless_fits(&mut self, bytes: usize) {
        if self.used + bytes > self.capacity && !self.parts.is_empty() {
            self.turn_page();
        }
    }

    fn turn_page(&mut self) {
        self.pages.push(take(&mut self.parts).join(","));
        self.used = 0;
    }
}

/// The length of minified JSON inside a JSON string.
fn size(text: &str) -> usize {
    text.len() + memchr::memchr2_iter(b'"', b'\\', text.as_bytes()).count()
}

/// Drops the white space between tokens. An answer may hold slices of the graph's file, with their
/// indentation.
fn minified(text: &str) -> String {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let mut text = text.to_owned();
    text.retain(|character| {
        is_in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_in_string || !character.is_ascii_whitespace()
    });
    text
}
