//! When a loop is next due. Nothing here reads a clock.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use croner::parser::{CronParser, Seconds, Year};
use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Trigger;
use crate::base::{Error, Result, Timestamp, brief_duration, parse_duration};

/// What makes a loop fire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cadence {
    /// At once, and then an interval after each fire began.
    Every {
        /// The interval.
        interval: Duration,
        /// Each idle fire doubles the interval, up to this. Any other fire puts it back.
        backoff: Option<Duration>,
        /// Times of day that have an interval of their own. The first that applies is used.
        windows: Vec<Window>,
    },
    /// At once, and then after the delay that the worker names. Without one, it is the longest.
    SelfPaced {
        /// The shortest delay.
        least: Duration,
        /// The longest.
        most: Duration,
    },
    /// At these local times.
    Cron(Cron),
    /// When something comes about.
    On {
        /// What.
        trigger: Trigger,
        /// How often to look.
        poll: Duration,
    },
}

/// What the next time depends on, besides the cadence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LastFire {
    pub(super) began: Timestamp,
    pub(super) ended: Timestamp,
    pub(super) idle_in_a_row: u32,
    pub(super) asked_delay: Option<Duration>,
}

impl Cadence {
    /// A fixed interval.
    pub fn every(interval: Duration) -> Self {
        Self::Every { interval, backoff: None, windows: Vec::new() }
    }

    /// A trigger, looked at as often as suits its kind.
    pub fn on(trigger: Trigger) -> Self {
        Self::On { poll: trigger.usual_poll(), trigger }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (shortest, longest) = match self {
            Self::Every { interval, backoff, windows } => {
                let shortest = windows.iter().map(|window| window.interval).fold(*interval, Duration::min);
                (shortest, backoff.filter(|most| most < interval).map(|_| Duration::ZERO))
            }
            Self::SelfPaced { least, most } => (*least, Some(*most)),
            Self::On { poll, .. } => (*poll, None),
            Self::Cron(_) => return Ok(()),
        };
        if shortest < Duration::from_secs(1) {
            return Err(Error::usage("an interval cannot be under a second", "Write one such as 30s, 5m or 1h."));
        }
        match longest.is_some_and(|longest| longest < shortest) {
            true => {
                Err(Error::usage("the longest delay is less than the shortest", "Make it longer, as in 5m and 1h."))
            }
            false => Ok(()),
        }
    }

    /// When the fire after `last` is due. A time that has passed means once, now: missed fires merge.
    pub(super) fn after(&self, last: &LastFire, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Every { interval, backoff, windows } => {
                let due_by_the_interval_at = |moment: Timestamp| {
                    let time = moment.in_zone(zone).time();
                    let usual = windows.iter().find(|window| window.holds(time)).map_or(*interval, |it| it.interval);
                    let doubled = usual.saturating_mul(1 << last.idle_in_a_row.min(30));
                    moment.max(last.began + doubled.min(backoff.unwrap_or(usual).max(usual)))
                };
                // A slow night must not run on into a fast morning.
                let edges = windows.iter().flat_map(|window| [window.from, window.to]);
                let changes = edges.filter_map(|time| next_time_of_day(time, last.began, zone));
                changes.chain([last.began]).map(due_by_the_interval_at).min()
            }
            Self::SelfPaced { least, most } => {
                Some(last.ended + last.asked_delay.unwrap_or(*most).min(*most).max(*least))
            }
            Self::Cron(cron) => cron.after(last.began, zone),
            Self::On { .. } => None,
        }
    }

    /// When a loop that becomes active is due. Times of day that fell while it was paused are not made up.
    pub(super) fn on_starting(&self, last: Option<&LastFire>, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Cron(cron) => cron.after(now, zone),
            Self::On { .. } => None,
            _ => Some(last.and_then(|last| self.after(last, zone)).map_or(now, |due| due.max(now))),
        }
    }
}

fn next_time_of_day(time: Time, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let today = after.in_zone(zone).date();
    let instants = [today, today.tomorrow().ok()?]
        .into_iter()
        .flat_map(|day| day.to_datetime(time).to_zoned_datetime(zone.clone()));
    instants.map(|moment| Timestamp::of(&moment)).find(|instant| *instant > after)
}

impl fmt::Display for Cadence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every { interval, backoff, windows } => {
                write!(f, "every {}", brief_duration(*interval))?;
                windows.iter().try_for_each(|window| write!(f, ", {window}"))?;
                backoff.iter().try_for_each(|most| write!(f, ", backing off to {}", brief_duration(*most)))
            }
            Self::SelfPaced { least, most } => {
                write!(f, "self-paced, {} to {}", brief_duration(*least), brief_duration(*most))
            }
            Self::Cron(cron) => write!(f, "cron {cron}"),
            Self::On { trigger, .. } => write!(f, "on {trigger}"),
        }
    }
}

/// Local times of day with an interval of their own, written `09:00-18:00=5m`. It may run over midnight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    from: Time,
    to: Time,
    interval: Duration,
}

impl Window {
    fn holds(&self, time: Time) -> bool {
        if self.from < self.to { (self.from..self.to).contains(&time) } else { !(self.to..self.from).contains(&time) }
    }
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim().replace("24:00", "00:00")).ok();
        let read = || {
            let (times, interval) = text.split_once('=')?;
            let (from, to) = times.split_once('-')?;
            Some(Self { from: time(from)?, to: time(to)?, interval: parse_duration(interval).ok()? })
        };
        read().filter(|window| window.from != window.to).ok_or_else(|| "write a window as 09:00-18:00=5m".into())
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}={}", self.from.strftime("%H:%M"), self.to.strftime("%H:%M"), brief_duration(self.interval))
    }
}

/// A cron line of five fields, in local time.
///
/// A fixed time that the clocks skip fires when they have changed, and one that they repeat fires once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cron(String);

impl Cron {
    fn parsed(&self) -> Result<croner::Cron, croner::errors::CronError> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        parser.fixed_time_rule(croner::parser::FixedTimeRule::NoWildcard).build().parse(&self.0)
    }

    fn after(&self, instant: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let to_the_second = Timestamp::from_unix(instant.unix())?.in_zone(zone);
        Some(Timestamp::of(&self.parsed().ok()?.find_next_occurrence(&to_the_second, false).ok()?))
    }
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = r#"write minute, hour, day, month and weekday, such as "*/15 9-17 * * 1-5""#;
        let cron = Self(text.split_whitespace().collect::<Vec<_>>().join(" "));
        cron.parsed().map_err(|error| format!("{}; {FORM}", error.to_string().trim_end_matches('.')))?;
        cron.after(Timestamp::default(), &TimeZone::UTC)
            .map(|_| cron)
            .ok_or_else(|| format!("no date matches it; {FORM}"))
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::minutes;

    /// The times of the fires after one at `first`, as London's clocks show them.
    fn fires(cadence: &Cadence, first: &str, idle: &[u32]) -> Vec<String> {
        let first: jiff::ZonedDateTime = format!("{first}[Europe/London]").parse().unwrap();
        let (zone, mut began) = (first.time_zone(), Timestamp::of(&first));
        let next = |idle_in_a_row: &u32| {
            began = cadence
                .after(&LastFire { began, ended: began, idle_in_a_row: *idle_in_a_row, asked_delay: None }, zone)
                .unwrap();
            began.in_zone(zone).strftime("%d %H:%M %Z").to_string()
        };
        idle.iter().map(next).collect()
    }

    fn cron(line: &str) -> Cadence {
        Cadence::Cron(line.parse().unwrap())
    }

    #[test]
    fn a_daily_time_fires_once_on_the_days_when_the_clocks_change() {
        assert_eq!(fires(&cron("30 1 * * *"), "2027-03-27T01:30", &[0; 2]), ["28 02:00 BST", "29 01:30 BST"]);
        assert_eq!(fires(&cron("30 1 * * *"), "2027-10-30T01:30", &[0; 2]), ["31 01:30 BST", "01 01:30 GMT"]);
    }

    #[test]
    fn an_hourly_line_keeps_its_beat_through_the_repeated_hour() {
        assert_eq!(
            fires(&cron("0 * * * *"), "2027-10-31T00:00:00.4", &[0; 3]),
            ["31 01:00 BST", "31 01:00 GMT", "31 02:00 GMT"]
        );
    }

    #[test]
    fn idle_fires_back_off_to_the_limit_and_work_snaps_back() {
        let cadence = Cadence::Every { interval: minutes(5), backoff: Some(minutes(30)), windows: Vec::new() };
        let expected = ["04 09:10 GMT", "04 09:30 GMT", "04 10:00 GMT", "04 10:30 GMT", "04 10:35 GMT"];
        assert_eq!(fires(&cadence, "2027-01-04T09:00", &[1, 2, 3, 4000, 0]), expected);
    }

    #[test]
    fn a_slow_night_ends_when_the_window_opens() {
        let by_day =
            Cadence::Every { interval: minutes(240), backoff: None, windows: vec!["09:00-18:00=5m".parse().unwrap()] };
        assert_eq!(fires(&by_day, "2027-01-04T02:00", &[0; 3]), ["04 06:00 GMT", "04 09:00 GMT", "04 09:05 GMT"]);
        assert_eq!(fires(&by_day, "2027-01-04T17:55", &[0; 2]), ["04 18:00 GMT", "04 22:00 GMT"]);
        let by_night =
            Cadence::Every { interval: minutes(5), backoff: None, windows: vec!["22:00-7:00=6h".parse().unwrap()] };
        assert_eq!(fires(&by_night, "2027-01-04T22:00", &[0; 3]), ["05 04:00 GMT", "05 07:00 GMT", "05 07:05 GMT"]);
    }

    #[test]
    fn the_workers_delay_is_kept_within_the_owners_bounds() {
        let cadence = Cadence::SelfPaced { least: minutes(2), most: minutes(60) };
        let delay = |asked: Option<u64>| {
            let last = LastFire { asked_delay: asked.map(Duration::from_secs), ..LastFire::default() };
            cadence.after(&last, &TimeZone::UTC).unwrap().unix()
        };
        assert_eq!([Some(0), Some(600), Some(u64::MAX), None].map(delay), [120, 600, 3600, 3600]);
    }

    #[test]
    fn a_bad_line_is_refused_with_the_accepted_form() {
        for line in ["* * * *", "0 0 * * * *", "61 * * * *", "0 0 31 2 *", "*/0 * * * *", ""] {
            assert!(line.parse::<Cron>().is_err_and(|problem| problem.contains("*/15 9-17")), "{line}");
        }
    }
}
