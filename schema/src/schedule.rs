//! The times at which a `schedule` trigger fires.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A cron expression in a time zone.
#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    #[error(
        "`{text}` is not a cron expression of five fields (minute, hour, day of the month, month, \
         day of the week): {cause}"
    )]
    Malformed { text: String, cause: String },
    #[error("`{0}` names a day that never comes")]
    Never(String),
    #[error("`{0}` is not an IANA time zone, such as `Europe/Oslo`")]
    UnknownZone(String),
}

impl ScheduleError {
    /// The key of the trigger's `when` that is at fault.
    pub fn key(&self) -> &'static str {
        if let Self::UnknownZone(_) = self { "timeZone" } else { "cron" }
    }
}

impl Schedule {
    pub fn parse(cron: &str, zone: Option<&str>) -> Result<Self, ScheduleError> {
        // A schedule for every hour keeps its pace when the clocks change. One that names its hours
        // fires once for each, also if that hour is skipped or comes twice.
        let is_hourly = cron.split_whitespace().nth(1) == Some("*") || cron.trim() == "@hourly";
        let rule = if is_hourly { FixedTimeRule::SingleValue } else { FixedTimeRule::All };
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parsed = parser.fixed_time_rule(rule).build().parse(cron).map_err(|error| {
            ScheduleError::Malformed { text: crate::shortened(cron, 80), cause: error.to_string() }
        })?;
        let zone = match zone {
            Some(name) => TimeZone::get(name)
                .map_err(|_| ScheduleError::UnknownZone(crate::shortened(name, 80)))?,
            None => TimeZone::UTC,
        };
        let schedule = Self { cron: parsed, zone };
        match schedule.next_after(0.0) {
            Some(_) => Ok(schedule),
            None => Err(ScheduleError::Never(cron.to_owned())),
        }
    }

    /// Its first time after `unix_ms`.
    pub fn next_after(&self, unix_ms: f64) -> Option<f64> {
        let second = Timestamp::from_second((unix_ms / 1000.0).floor() as i64).ok()?;
        let next =
            self.cron.find_next_occurrence(&second.to_zoned_datetime(self.zone.clone()), false);
        Some(next.ok()?.timestamp().as_millisecond() as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times in Oslo from `start` on, as UTC.
    fn times(cron: &str, start: &str, count: usize) -> Vec<String> {
        let schedule = Schedule::parse(cron, Some("Europe/Oslo")).unwrap();
        let start = start.parse::<Timestamp>().unwrap().as_millisecond() as f64;
        let all = std::iter::successors(Some(start), |&time| schedule.next_after(time));
        let written = |time| Timestamp::from_millisecond(time as i64).unwrap().to_string();
        all.skip(1).take(count).map(|time| written(time)[5..16].to_owned()).collect()
    }

    #[test]
    fn an_hour_that_is_skipped_fires_once_when_the_gap_ends() {
        let found = times("30 2 * * *", "2026-03-28T00:00Z", 3);
        assert_eq!(found, ["03-28T01:30", "03-29T01:00", "03-30T00:30"]);
    }

    #[test]
    fn an_hour_that_comes_twice_fires_once() {
        let found = times("30 2 * * *", "2026-10-24T12:00Z", 2);
        assert_eq!(found, ["10-25T00:30", "10-26T01:30"]);
        let found = times("0 */2 * * *", "2026-10-24T23:00Z", 2);
        assert_eq!(found, ["10-25T00:00", "10-25T03:00"]);
    }

    #[test]
    fn a_schedule_for_every_hour_keeps_its_pace() {
        for start in ["2026-03-29T00:00Z", "2026-10-25T00:00Z"] {
            let found = times("30 * * * *", start, 3);
            let found: Vec<_> = found.iter().map(|time| &time[6..]).collect();
            assert_eq!(found, ["00:30", "01:30", "02:30"]);
        }
    }

    #[test]
    fn a_wrong_schedule_names_its_cause() {
        let error = |cron, zone| Schedule::parse(cron, zone).unwrap_err();
        assert!(matches!(error("0 0 30 2 *", None), ScheduleError::Never(_)));
        assert!(matches!(error("0 0 9 * * *", None), ScheduleError::Malformed { .. }));
        assert!(matches!(error("61 * * * *", None), ScheduleError::Malformed { .. }));
        assert_eq!(error("@daily", Some("Oslo")).key(), "timeZone");
    }
}
