//! Moments and durations as they are stored, typed and shown.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A wall-clock moment, stored as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timestamp(SystemTime);

impl Timestamp {
    /// Returns the present moment. A clock set before 1970 reads as 1970.
    pub fn now() -> Self {
        Self(SystemTime::now().max(UNIX_EPOCH))
    }

    /// Returns the moment that is `span` later.
    pub fn after(self, span: Span) -> Self {
        Self(self.0 + span.0)
    }

    /// Returns how long ago this moment was, or zero if it is in the future.
    pub fn age(self) -> Span {
        Span(self.0.elapsed().unwrap_or_default())
    }

    /// Returns how long it is until this moment, or zero if it is in the past.
    pub fn remaining(self) -> Span {
        Span(self.0.duration_since(SystemTime::now()).unwrap_or_default())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_seconds(self.0).fmt(f)
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(time.max(UNIX_EPOCH))
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        time.0
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        humantime::format_rfc3339_micros(time.0).to_string()
    }
}

impl TryFrom<String> for Timestamp {
    type Error = humantime::TimestampError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_rfc3339(&text).map(Self)
    }
}

/// A length of time: `90s`, `5m`, `1h30m`, or a bare number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "String")]
pub struct Span(pub Duration);

impl Span {
    /// The longest span allowed, which keeps every sum of a moment and a span printable.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

    /// Makes a span of this many seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// Makes a span of this many days.
    pub const fn days(days: u64) -> Self {
        Self::seconds(days * 86_400)
    }

    /// Parses a limit, for which zero would be a mistake.
    pub fn positive(text: &str) -> Result<Self, String> {
        text.parse().and_then(
            |span: Self| if span.0.is_zero() { Err("it must be longer than zero".to_owned()) } else { Ok(span) },
        )
    }

    /// Formats the span in a single unit, rounded down, for tables.
    pub fn rough(self) -> String {
        match self.0.as_secs() {
            seconds @ 0..120 => format!("{seconds}s"),
            seconds @ 120..7_200 => format!("{}m", seconds / 60),
            seconds @ 7_200..172_800 => format!("{}h", seconds / 3_600),
            seconds => format!("{}d", seconds / 86_400),
        }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The text is put in lower case, because humantime reads `5M` as five months.
        let plain = crate::util::text::fold(text.trim());
        let duration = match plain.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&plain).ok(),
        };
        duration
            .filter(|duration| *duration <= Self::LONGEST)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a duration of up to 100 years; write it like 90s, 5m or 1h30m"))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&humantime::format_duration(self.0).to_string().replace(' ', ""))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

/// Returns a random part of `window`, so that processes that wait after a collision do not collide again.
pub fn part_of(window: Duration) -> Duration {
    window.mul_f64(fastrand::f64())
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a duration such as \"90s\" or \"5m\"")]
enum Written {
    Seconds(f64),
    Text(String),
}

impl TryFrom<Written> for Span {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Seconds(seconds) => seconds.to_string().parse(),
            Written::Text(text) => text.parse(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_type_them() {
        for (text, millis) in
            [("90s", 90_000), ("5M", 300_000), ("1h30m", 5_400_000), (" 7 ", 7_000), ("0.5", 500), ("５ｍ", 300_000)]
        {
            let span: Span = text.parse().unwrap();
            assert_eq!(span.0.as_millis(), millis, "{text}");
            assert_eq!(span.to_string().parse(), Ok(span));
        }
        for text in ["", "-1", "soon", "inf", "nan", "1e30", "500years"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
