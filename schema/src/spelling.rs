//! "Did you mean".

/// Comparing is quadratic in length, and nobody mistypes a word this long.
const LONGEST_WORD: usize = 200;

/// The candidate that `word` is most likely a slip for, if any is close. A tie goes to the first in text order.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let folded = word.to_lowercase();
    let length = folded.chars().count();
    let mut tolerance = (length / 3).max(1);
    let mut best = None;
    for candidate in candidates {
        if candidate == word || candidate.chars().count().abs_diff(length) > tolerance {
            continue;
        }
        let distance = strsim::osa_distance(&folded, &candidate.to_lowercase());
        if distance < tolerance || (distance == tolerance && best.is_none_or(|best| candidate < best)) {
            (tolerance, best) = (distance, Some(candidate));
        }
    }
    best
}
