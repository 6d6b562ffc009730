//! Amounts, counts, durations and times, as the owner writes them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::ZonedDateTime;
use jiff::civil::{DateTime, Time};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use takeover_core::{Limit, Timestamp, Usd};

/// A value with the words that it was read from, so that it is saved as it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Spelled<T> {
    /// The value.
    pub value: T,
    text: String,
}

pub trait Spelling: Sized {
    fn read(text: &str) -> Result<Self, String>;
}

impl<T: Spelling> Spelling for Limit<T> {
    fn read(text: &str) -> Result<Self, String> {
        match text.eq_ignore_ascii_case("none") {
            true => Ok(Self::Unlimited),
            false => T::read(text).map(Self::At).map_err(|problem| format!("{problem}, or `none` for no limit")),
        }
    }
}

impl Spelling for Usd {
    fn read(text: &str) -> Result<Self, String> {
        text.parse()
            .ok()
            .filter(|usd| *usd > Self::ZERO)
            .ok_or_else(|| "write dollars above zero, such as 20 or 2.50".into())
    }
}

impl Spelling for u32 {
    fn read(text: &str) -> Result<Self, String> {
        text.parse().ok().filter(|count| *count > 0).ok_or_else(|| "write a whole number above zero".into())
    }
}

impl Spelling for u64 {
    fn read(text: &str) -> Result<Self, String> {
        let scaled =
            |suffixes: [char; 2], factor: f64| Some(text.strip_suffix(suffixes)?.parse::<f64>().ok()? * factor);
        let count = scaled(['k', 'K'], 1e3)
            .or(scaled(['m', 'M'], 1e6))
            .filter(|count| count.is_finite())
            .map(|count| count as u64);
        let count = count.or(text.parse().ok()).filter(|count| *count > 0);
        count.ok_or_else(|| "write a number above zero, such as 200000, 200k or 5M".into())
    }
}

impl Spelling for Duration {
    fn read(text: &str) -> Result<Self, String> {
        takeover_core::parse_duration(text)
    }
}

impl Spelling for Timestamp {
    fn read(text: &str) -> Result<Self, String> {
        next_occurrence(text, &ZonedDateTime::now())
            .and_then(|instant| Self::from_unix(instant.as_second()))
            .ok_or_else(|| {
                "write a local time such as 07:00 or 7am, or a date and time such as 2027-01-31T07:00".into()
            })
    }
}

/// A time of day means the next time that the clock shows it.
fn next_occurrence(text: &str, now: &ZonedDateTime) -> Option<jiff::Timestamp> {
    let local =
        |moment: DateTime| moment.to_zoned_datetime(now.time_zone().clone()).ok().map(|zoned| zoned.timestamp());
    let compact = text.replace(' ', "").to_uppercase();
    let Some(time) =
        ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"].iter().find_map(|form| Time::strptime(form, &compact).ok())
    else {
        return text.parse().ok().or_else(|| local(text.parse().ok()?));
    };
    let today = now.date().to_datetime(time);
    local(today).filter(|instant| *instant > now.timestamp()).or_else(|| local(today.tomorrow().ok()?))
}

impl<T: Spelling> FromStr for Spelled<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        T::read(text.trim()).map(|value| Self { value, text: text.trim().into() })
    }
}

impl<T: fmt::Display + Copy> From<Limit<T>> for Spelled<Limit<T>> {
    fn from(value: Limit<T>) -> Self {
        Self { value, text: value.get().map_or("none".into(), |most| format!("{most:#}")) }
    }
}

impl<T> Serialize for Spelled<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.text.parse(), self.text.parse()) {
            (Ok(whole), _) => serializer.serialize_i64(whole),
            (_, Ok(decimal)) => serializer.serialize_f64(decimal),
            _ => serializer.serialize_str(&self.text),
        }
    }
}

impl<'de, T: Spelling> Deserialize<'de> for Spelled<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            Value::Number(number) => number.to_string().trim_end_matches(".0").parse(),
            _ => Err("write a number, or words in quotes".into()),
        }
        .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_next_one_even_across_a_change_of_clocks() {
        let evening: ZonedDateTime = "2027-03-27T23:00+00:00[Europe/London]".parse().unwrap();
        let read = |text| next_occurrence(text, &evening).map(|instant| instant.to_string());
        for morning in ["07:00", "7:00", "7am", "7:00 AM", "2027-03-28 07:00", "2027-03-28T06:00Z"] {
            assert_eq!(read(morning).as_deref(), Some("2027-03-28T06:00:00Z"), "{morning}");
        }
        assert_eq!(read("23:30").as_deref(), Some("2027-03-27T23:30:00Z"));
        assert_eq!((read("7"), read("25:00")), (None, None));
    }

    #[test]
    fn a_duration_needs_its_unit() {
        assert_eq!(Duration::read("1H30M"), Ok(Duration::from_secs(5400)));
        assert_eq!(Duration::read("2d"), Ok(Duration::from_secs(172_800)));
        assert!(["90", "0s", "-5m"].iter().all(|text| Duration::read(text).is_err()));
    }

    #[test]
    fn zero_is_never_taken_for_no_limit() {
        assert_eq!(Limit::<u32>::read("None"), Ok(Limit::Unlimited));
        assert!(Limit::<u32>::read("0").is_err());
        assert!(Limit::<Usd>::read("0").is_err());
    }
}
