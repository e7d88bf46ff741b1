//! Arithmetic on dates and times. It is done in UTC, where every day has 24 hours.

use axiom_schema::times;
use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span};

use super::{ArgumentError, Computed, Operands};
use crate::Value;

const DAY_MS: i64 = 86_400_000;

/// A date stands for its first moment.
struct Moment {
    utc: DateTime,
    is_date: bool,
}

fn moment(operands: Operands, position: usize) -> Computed<Moment> {
    let read = || {
        let Value::Text(text) = operands.get(position) else { return None };
        if times::is_date(text) {
            return Some(Moment { utc: text.parse::<Date>().ok()?.into(), is_date: true });
        }
        let utc = times::in_utc(text)?.strip_suffix('Z')?.parse().ok()?;
        Some(Moment { utc, is_date: false })
    };
    read().ok_or_else(|| operands.mismatch(position, "a date or a datetime"))
}

fn milliseconds_in(unit: &str) -> Option<i64> {
    Some(match unit {
        "ms" => 1,
        "s" => 1000,
        "min" => 60_000,
        "h" => 3_600_000,
        "d" => DAY_MS,
        _ => return None,
    })
}

fn out_of_range() -> ArgumentError {
    ArgumentError("would give a time outside the years 0 to 9999".into())
}

pub(super) fn add(operands: Operands) -> Computed {
    let Moment { utc, is_date } = moment(operands, 0)?;
    let unit = operands.text(2)?;
    let moved = match (unit, milliseconds_in(unit)) {
        (_, Some(length)) => {
            // The cast saturates, and the sum is then out of range.
            let milliseconds = (operands.number(1)? * length as f64).round() as i64;
            utc.checked_add(SignedDuration::from_millis(milliseconds))
        }
        ("month", _) => {
            Span::new().try_months(operands.integer(1)?).and_then(|it| utc.checked_add(it))
        }
        ("year", _) => {
            Span::new().try_years(operands.integer(1)?).and_then(|it| utc.checked_add(it))
        }
        _ => {
            let units = r#""ms", "s", "min", "h", "d", "month" and "year""#;
            return Err(ArgumentError(format!("knows only the units {units}")));
        }
    };
    let moved = moved.ok().filter(|moved| moved.year() >= 0).ok_or_else(out_of_range)?;
    Ok(if is_date {
        moved.date().to_string().into()
    } else {
        format!("{}.{:03}Z", moved.strftime("%Y-%m-%dT%H:%M:%S"), moved.millisecond()).into()
    })
}

pub(super) fn between(operands: Operands) -> Computed {
    let (from, to) = (moment(operands, 0)?.utc, moment(operands, 1)?.utc);
    let length = milliseconds_in(operands.text(2)?).ok_or_else(|| {
        ArgumentError(r#"knows only the units "ms", "s", "min", "h" and "d""#.into())
    })?;
    Ok(((from.duration_until(to).as_millis() / i128::from(length)) as f64).into())
}

/// The rules of the zones are built into the binary, so every instance agrees on them.
pub(super) fn date_of(operands: Operands) -> Computed {
    let Moment { utc, is_date } = moment(operands, 0)?;
    if !operands.has(1) {
        return Ok(utc.date().to_string().into());
    }
    let zone = TimeZone::get(operands.text(1)?).ok().filter(|zone| !zone.is_unknown());
    let zone = zone.ok_or_else(|| {
        ArgumentError(r#"needs an IANA time zone, such as "Europe/Oslo", as argument 2"#.into())
    })?;
    if is_date {
        return Ok(utc.date().to_string().into());
    }
    // jiff's timestamps end a day before the year 9999 does, and the offset is the same until then.
    let instant = Offset::UTC.to_timestamp(utc).unwrap_or(jiff::Timestamp::MAX);
    let local = utc.checked_add(zone.to_offset(instant).duration_since(Offset::UTC));
    Ok(local.ok().filter(|it| it.year() >= 0).ok_or_else(out_of_range)?.date().to_string().into())
}
