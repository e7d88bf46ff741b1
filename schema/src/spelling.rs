//! Users' words in messages: "did you mean", and cutting them short.

/// Comparing is quadratic in length, and nobody mistypes a word this long.
const LONGEST_WORD: usize = 200;

/// The candidate that `word` is most likely a misspelling of, if any is close. A tie goes to the
/// first in text order.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let folded = word.to_lowercase();
    let length = folded.chars().count();
    let mut tolerance = (length / 3).max(1);
    let (letters, mut best) = (letter_counts(word), None);
    for candidate in candidates {
        if candidate == word || candidate.chars().count().abs_diff(length) > tolerance {
            continue;
        }
        // One edit changes at most two counts, and counting is far cheaper than comparing.
        let counted = letters.zip(letter_counts(candidate));
        if counted.is_some_and(|(one, other)| difference(&one, &other) > 2 * tolerance) {
            continue;
        }
        let distance = strsim::osa_distance(&folded, &candidate.to_lowercase());
        if distance < tolerance
            || (distance == tolerance && best.is_none_or(|best| candidate < best))
        {
            (tolerance, best) = (distance, Some(candidate));
        }
    }
    best
}

/// How often each letter occurs in a word of ASCII, whatever its case. Other characters share the
/// letters' counts.
fn letter_counts(word: &str) -> Option<[u8; 32]> {
    let mut counts = [0_u8; 32];
    for count in word.bytes().map(|byte| usize::from(byte % 32)) {
        counts[count] = counts[count].saturating_add(1);
    }
    word.is_ascii().then_some(counts)
}

fn difference(one: &[u8; 32], other: &[u8; 32]) -> usize {
    one.iter().zip(other).map(|(one, other)| usize::from(one.abs_diff(*other))).sum()
}

/// The first `most` characters, and an ellipsis if there were more.
pub fn shortened(text: &str, most: usize) -> String {
    text.char_indices()
        .nth(most)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
