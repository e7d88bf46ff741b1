//! Dates and times, which are text to the language.

use std::borrow::Cow;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use smol_str::{SmolStr, format_smolstr};

pub const DATE_FORM: &str = "a real date as YYYY-MM-DD, such as 2026-01-31";
pub const DATETIME_FORM: &str = "an RFC 3339 time with its offset, such as 2026-01-31T09:30:00Z";

/// Whether the text has a digit wherever the pattern has a 0, and the pattern's own characters
/// elsewhere. jiff reads many more forms than RFC 3339 has, so the form is checked first.
pub fn has_form(text: &str, pattern: &str) -> bool {
    let fits = |(found, wanted): (u8, u8)| {
        if wanted == b'0' { found.is_ascii_digit() } else { found == wanted }
    };
    text.len() == pattern.len() && text.bytes().zip(pattern.bytes()).all(fits)
}

pub fn is_date(text: &str) -> bool {
    has_form(text, "0000-00-00") && text.parse::<Date>().is_ok()
}

/// The moment as `now()` spells it, in UTC and to the millisecond. `None` if the text is not RFC
/// 3339.
pub fn in_utc(text: &SmolStr) -> Option<SmolStr> {
    to_the_millisecond(text).map(|(spelled, _)| spelled)
}

/// Whether a valid time loses digits when it is put into UTC.
pub fn is_finer_than_kept(text: &SmolStr) -> bool {
    to_the_millisecond(text).is_some_and(|(_, finer_digits)| !finer_digits.is_empty())
}

/// What a text is compared by. For a valid time that is its moment, so the graph and stored data
/// may spell one freely.
#[inline]
pub fn comparable(text: &SmolStr) -> Cow<'_, SmolStr> {
    let bytes = text.as_bytes();
    let may_be_time = bytes.len() >= 20 && bytes[13] == b':' && bytes[4] == b'-';
    if !may_be_time || (bytes.len() == 24 && bytes[10] == b'T' && bytes[23] == b'Z') {
        return Cow::Borrowed(text);
    }
    match to_the_millisecond(text) {
        Some((spelled, finer_digits)) => Cow::Owned(format_smolstr!("{spelled}{finer_digits}")),
        None => Cow::Borrowed(text),
    }
}

/// With the digits that are left over, less trailing zeros.
fn to_the_millisecond(text: &SmolStr) -> Option<(SmolStr, &str)> {
    let (local, rest) = text.split_at_checked(19)?;
    if !["0000-00-00T00:00:00", "0000-00-00 00:00:00", "0000-00-00t00:00:00"]
        .iter()
        .any(|it| has_form(local, it))
    {
        return None;
    }
    let (fraction, offset) = rest.split_at(rest.find(['Z', 'z', '+', '-'])?);
    let digits = match fraction.strip_prefix('.') {
        Some(digits) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            digits
        }
        None if fraction.is_empty() => "",
        _ => return None,
    };
    let moment: DateTime = local.parse().ok()?;
    // jiff reads a leap second as the second before it, which is then the spelling.
    if offset == "Z" && digits.len() == 3 && local.as_bytes()[10] == b'T' && !local.ends_with("60")
    {
        return Some((text.clone(), ""));
    }
    // jiff's own timestamps end a day before the year 9999 does, and that last day often stands for
    // "never".
    let utc = moment
        .checked_sub(SignedDuration::from_mins(minutes_east(offset)?))
        .ok()
        .filter(|it| it.year() >= 0)?;
    let finer_digits = digits.get(3..).unwrap_or_default().trim_end_matches('0');
    Some((format_smolstr!("{}.{digits:0<3.3}Z", utc.strftime("%Y-%m-%dT%H:%M:%S")), finer_digits))
}

fn minutes_east(offset: &str) -> Option<i64> {
    if offset.eq_ignore_ascii_case("Z") {
        return Some(0);
    }
    let sign =
        [("+00:00", 1), ("-00:00", -1)].into_iter().find(|(form, _)| has_form(offset, form))?.1;
    let (hours, minutes): (i64, i64) = (offset[1..3].parse().ok()?, offset[4..].parse().ok()?);
    (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes))
}
