//! Instants, the clock that gives them, and durations as people read them.

use std::fmt;
use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An instant on the wall clock. It is stored in RFC 3339 form and displayed in local time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(jiff::Timestamp);

impl Timestamp {
    /// The present, by the system's clock.
    pub fn now() -> Self {
        Self(jiff::Timestamp::now())
    }

    /// The instant that many seconds after 1970 began, if it is in range.
    pub fn from_unix(seconds: i64) -> Option<Self> {
        jiff::Timestamp::from_second(seconds).ok().map(Self)
    }

    /// Whole seconds since 1970 began.
    pub fn unix(self) -> i64 {
        self.0.as_second()
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }

    pub(crate) fn in_zone(self, zone: &jiff::tz::TimeZone) -> jiff::ZonedDateTime {
        self.0.to_zoned_datetime(zone.clone())
    }

    pub(crate) fn of(moment: &jiff::ZonedDateTime) -> Self {
        Self(moment.timestamp())
    }

    pub(crate) fn of_system(time: std::time::SystemTime) -> Option<Self> {
        time.try_into().ok().map(Self)
    }

    pub(crate) fn utc(self, pattern: &str) -> String {
        self.0.strftime(pattern).to_string()
    }

    /// In the local time zone, by a `strftime` pattern.
    pub fn local(self, pattern: &str) -> String {
        self.0.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(pattern).to_string()
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.checked_add(duration).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.local("%Y-%m-%d %H:%M:%S %Z"))
    }
}

/// Where the engine gets the time for records, deadlines and waits. Any `Fn() -> Timestamp` is one.
pub trait Clock: Send + Sync {
    /// The present.
    fn now(&self) -> Timestamp;
}

impl<F: Fn() -> Timestamp + Send + Sync> Clock for F {
    fn now(&self) -> Timestamp {
        self()
    }
}

/// Reads a duration above zero, such as `90s`, `1h30m` or `2d`. The error shows the accepted form.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let span = text.trim().to_lowercase().parse::<jiff::Span>();
    let span = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|span| Duration::try_from(span).ok()).filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| "write a duration with its unit, such as 90s, 45m, 1h30m or 2d".into())
}

/// Writes a duration as `1h30m` or `45s`, to the second.
pub fn brief_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let text: String = parts.iter().filter(|(count, _)| *count > 0).map(|(n, unit)| format!("{n}{unit}")).collect();
    if text.is_empty() { "under 1s".into() } else { text }
}

pub(crate) const fn minutes(count: u64) -> Duration {
    Duration::from_secs(count * 60)
}
