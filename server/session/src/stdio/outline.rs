//! The small outer part of a JSON text that is too large to hold.
//!
//! serde_json can skip a value in a stream, but it buffers every key and every open bracket on the
//! way.

/// Enough for an id, a method's name or a URI.
const MAX_STRING_BYTES: usize = 4 << 10;
const MAX_OUTLINE_BYTES: usize = 32 << 10;

/// Copies a text with `null` in place of each list, each long string and each object that lies too
/// deep.
#[derive(Default)]
pub(super) struct Outline {
    kept: Vec<u8>,
    /// How many more objects may open before they are left out.
    levels_left: usize,
    /// How many brackets are open in the part that is being left out.
    hidden: usize,
    /// The start of the string that is being read, without its opening quote.
    string: Option<Vec<u8>>,
    is_escaped: bool,
}

impl Outline {
    pub(super) fn new(depth: usize) -> Self {
        Self { levels_left: depth, ..Self::default() }
    }

    pub(super) fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && self.kept.len() <= MAX_OUTLINE_BYTES {
            if self.string.is_some() {
                bytes = self.push_in_string(bytes);
            } else {
                self.push_outside_string(bytes[0]);
                bytes = &bytes[1..];
            }
        }
    }

    fn push_outside_string(&mut self, byte: u8) {
        match byte {
            b'"' => self.string = Some(Vec::new()),
            b'{' if self.hidden == 0 && self.levels_left > 0 => {
                self.levels_left -= 1;
                self.kept.push(byte);
            }
            b'{' | b'[' => {
                if self.hidden == 0 {
                    self.kept.extend(b"null");
                }
                self.hidden += 1;
            }
            b'}' | b']' if self.hidden > 0 => self.hidden -= 1,
            _ if self.hidden > 0 || byte.is_ascii_whitespace() => {}
            _ => {
                self.levels_left += usize::from(byte == b'}');
                self.kept.push(byte);
            }
        }
    }

    /// Reads up to the next quote or backslash, and returns the rest.
    fn push_in_string<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let was_escaped = std::mem::take(&mut self.is_escaped);
        let last = if was_escaped {
            0
        } else {
            memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len() - 1)
        };
        let (read, rest) = bytes.split_at(last + 1);
        let string = self.string.get_or_insert_default();
        if self.hidden == 0 {
            string.extend(&read[..read.len().min(MAX_STRING_BYTES - string.len())]);
        }
        self.is_escaped = !was_escaped && read[last] == b'\\';
        if !was_escaped && read[last] == b'"' {
            match string.len() {
                _ if self.hidden > 0 => {}
                MAX_STRING_BYTES => self.kept.extend(b"null"),
                _ => self.kept.extend([b"\"", &string[..]].concat()),
            }
            self.string = None;
        }
        rest
    }

    pub(super) fn text(&self) -> String {
        if self.kept.len() > MAX_OUTLINE_BYTES {
            String::new()
        } else {
            String::from_utf8_lossy(&self.kept).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outer_members_survive_however_the_text_is_cut() {
        let long = "x".repeat(MAX_STRING_BYTES);
        let text = format!(
            r#"{{"a": {{"b": {{"id": "}}"}}, "c": [1, "]\\"], "d": "{long}"}}, "id": "q\"\\"}}"#
        );
        for size in [1, 2, 7, text.len()] {
            let mut outline = Outline::new(2);
            for chunk in text.as_bytes().chunks(size) {
                outline.push(chunk);
            }
            assert_eq!(outline.text(), r#"{"a":{"b":null,"c":null,"d":null},"id":"q\"\\"}"#);
        }
    }
}
