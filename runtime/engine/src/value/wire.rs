//! Writes a value as serde_json does, at a third of the cost. Most of the time of a page of rows
//! goes into its JSON, where serde_json tests each byte of each key and text by itself.

use super::Value;

impl Value {
    /// Appends the very bytes that serialising it would give.
    pub fn append_json(&self, json: &mut Vec<u8>) {
        match self {
            Self::Text(text) if is_plain(text) => {
                json.push(b'"');
                json.extend_from_slice(text.as_bytes());
                json.push(b'"');
            }
            Self::Record(record) if record.has_plain_keys() && !record.is_empty() => {
                let mut opening = b"{\"";
                for (key, value) in record.iter() {
                    json.extend_from_slice(opening);
                    json.extend_from_slice(key.as_bytes());
                    json.extend_from_slice(b"\":");
                    value.append_json(json);
                    opening = b",\"";
                }
                json.push(b'}');
            }
            _ => serde_json::to_writer(json, self).expect("a value has only text keys"),
        }
    }
}

/// Whether JSON needs no escape for the text. It is tested eight bytes at a time.
pub(super) fn is_plain(text: &str) -> bool {
    const ONES: u64 = u64::MAX / 255;
    let has_less =
        |word: u64, than: u8| word.wrapping_sub(ONES * u64::from(than)) & !word & (ONES << 7);
    let has = |word: u64, byte: u8| has_less(word ^ (ONES * u64::from(byte)), 1);
    let is_plain_word = |bytes: &[u8; 8]| {
        let word = u64::from_le_bytes(*bytes);
        has_less(word, b' ') | has(word, b'"') | has(word, b'\\') == 0
    };
    let bytes = text.as_bytes();
    match bytes.last_chunk() {
        Some(last) => bytes.as_chunks().0.iter().all(is_plain_word) && is_plain_word(last),
        None => bytes.iter().all(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')),
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn text(random: &mut Rng) -> String {
        let rare = ['"', '\\', '\n', '\0', '\u{1f}', ' ', '\u{7f}', '\u{a0}', 'Ü', '😀'];
        let letter = |random: &mut Rng| match random.u8(..12) {
            0 => rare[random.usize(..rare.len())],
            _ => random.alphanumeric(),
        };
        (0..random.usize(..30)).map(|_| letter(random)).collect()
    }

    fn value(random: &mut Rng, depth: u8) -> Value {
        let members = 0..random.usize(..4);
        match random.u8(..if depth == 0 { 3 } else { 6 }) {
            0 => random.choice([f64::NAN, -0.0, 1e21, 0.1, 7.0]).unwrap().into(),
            1 | 2 => text(random).into(),
            3 => members.map(|_| value(random, depth - 1)).collect::<Vec<_>>().into(),
            _ => Value::Record(members.map(|_| (text(random), value(random, depth - 1))).collect()),
        }
    }

    #[test]
    fn it_writes_what_serde_json_does() {
        let mut random = Rng::with_seed(0);
        for _ in 0..5000 {
            let (value, mut json) = (value(&mut random, 2), Vec::new());
            value.append_json(&mut json);
            assert_eq!(String::from_utf8(json).unwrap(), serde_json::to_string(&value).unwrap());
        }
    }
}
