//! The event stream format of the HTML standard, in bounded memory. No input is an error, since a
//! server would send it again after every reconnect.

use crate::remote::without_bom;
use crate::source::pump::Body;

/// What a line may hold beside data: a byte order mark, a field's name, or a long id.
const LINE_ALLOWANCE: usize = 4096;

#[derive(Debug, PartialEq)]
pub(super) struct Event {
    pub kind: String,
    /// The event's own id, never one carried over from an earlier event.
    pub id: Option<String>,
    pub data: Body,
}

#[derive(Default)]
pub(super) struct Parser {
    limit: usize,
    /// Cut short once it is too long to be of use.
    line: Vec<u8>,
    is_past_first_line: bool,
    follows_return: bool,
    kind: Option<String>,
    id: Option<String>,
    /// Each line, and a line feed after it.
    data: Vec<u8>,
    is_too_large: bool,
}

impl Parser {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// The events that these bytes complete.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for &byte in bytes {
            let follows_return = std::mem::replace(&mut self.follows_return, byte == b'\r');
            match byte {
                b'\n' if follows_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ if self.line.len() < self.limit.saturating_add(LINE_ALLOWANCE) => {
                    self.line.push(byte)
                }
                _ => {}
            }
        }
        events
    }

    fn end_line(&mut self) -> Option<Event> {
        let whole = std::mem::take(&mut self.line);
        let line = if std::mem::replace(&mut self.is_past_first_line, true) {
            &whole
        } else {
            without_bom(&whole)
        };
        if line.is_empty() {
            return self.end_event();
        }
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" if self.data.len() + value.len() > self.limit => self.is_too_large = true,
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"event" => self.kind = Some(text()).filter(|kind| !kind.is_empty()),
            b"id" if !value.contains(&0) && whole.len() < LINE_ALLOWANCE => self.id = Some(text()),
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<Event> {
        let (kind, id, mut data) =
            (self.kind.take(), self.id.take(), std::mem::take(&mut self.data));
        data.pop();
        let data = if std::mem::take(&mut self.is_too_large) {
            Body::TooLarge
        } else if !data.is_empty() {
            Body::Bytes(data.into())
        } else if id.is_some() {
            // An event without data still moves the place to resume from.
            Body::Ignored
        } else {
            return None;
        };
        Some(Event { kind: kind.unwrap_or_else(|| "message".into()), id, data })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 24;

    fn event(kind: &str, id: Option<&str>, data: &[u8]) -> Event {
        let data = match data.len() {
            0 => Body::Ignored,
            1..=LIMIT => Body::Bytes(data.to_vec().into()),
            _ => Body::TooLarge,
        };
        Event { kind: kind.into(), id: id.map(Into::into), data }
    }

    #[test]
    fn fields_are_read_as_the_standard_says() {
        let text = b"\xef\xbb\xbfdata:a\ndata\ndata:  b:c\n\n: note\nretry: 5\n\n\
            event: lost\n\nid: 1\nid: 2\0\n\n\
            Data: no\nevent: tick\nevent:\ndata: \xff\nid\n\ndata: unfinished\n";
        let expected = [
            event("message", None, b"a\n\n b:c"),
            event("message", Some("1"), b""),
            event("message", Some(""), b"\xff"),
        ];
        assert_eq!(Parser::new(LIMIT).push(text), expected);
    }

    #[test]
    fn an_endless_event_takes_no_more_memory() {
        let mut parser = Parser::new(LIMIT);
        parser.push(&b"data: 0123456789\n".repeat(1000));
        parser.push(&b"data: 0123456789".repeat(1000));
        assert!(parser.data.len() <= LIMIT + 1 && parser.line.len() <= LIMIT + LINE_ALLOWANCE);
        let events = parser.push(b"\nid: 7\n\ndata: 1\n\n");
        assert_eq!(
            events,
            [event("message", Some("7"), &[0; LIMIT + 1]), event("message", None, b"1")]
        );
    }

    #[test]
    fn events_split_anywhere_parse_the_same() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let newline = random.choice(["\n", "\r", "\r\n"]).unwrap();
            let (mut text, mut expected) =
                (String::from(random.choice(["", "\u{feff}"]).unwrap()), Vec::new());
            for number in 0..random.usize(1..6) {
                let pieces = ["é", "温度", "🌡", "\n", " ", ":", "data", "\u{feff}", "{}"];
                let data: String =
                    (0..random.usize(1..12)).map(|_| random.choice(pieces).unwrap()).collect();
                let (kind, id) = (
                    random.choice(["message", "tick"]).unwrap(),
                    random.bool().then(|| number.to_string()),
                );
                let mut lines: Vec<_> =
                    data.split('\n').map(|line| format!("data: {line}")).collect();
                for line in [format!("event:{kind}"), ": beat".into()]
                    .into_iter()
                    .chain(id.iter().map(|id| format!("id: {id}")))
                {
                    lines.insert(random.usize(..=lines.len()), line);
                }
                text += &(lines.join(newline) + newline + newline);
                expected.push(event(kind, id.as_deref(), data.as_bytes()));
            }
            let (mut parser, mut rest, mut events) =
                (Parser::new(LIMIT), text.as_bytes(), Vec::new());
            let longest = random.choice([1, 3, 20, text.len()]).unwrap();
            while !rest.is_empty() {
                let chunk = rest.split_off(..random.usize(..=longest.min(rest.len()))).unwrap();
                events.extend(parser.push(chunk));
            }
            assert_eq!(events, expected, "seed {seed}: {text:?}");
        }
    }
}
