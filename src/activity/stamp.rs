//! When an activity was published.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use time::{Duration, OffsetDateTime, UtcDateTime, format_description::well_known::Rfc3339};

/// An instant. It displays in UTC with nine fractional digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(UtcDateTime);

impl Stamp {
    pub fn parse(text: &str) -> Option<Self> {
        // An offset can take it past the years that four digits can spell.
        let utc = OffsetDateTime::parse(text, &Rfc3339).ok()?.checked_to_utc()?;
        (utc.year() >= 0).then_some(Self(utc))
    }

    /// A date means its midnight in UTC.
    pub fn parse_date_or_time(text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| Self::parse(&format!("{text}T00:00:00Z")))
    }

    /// This instant, or the first one after `floor` if the clock has stepped back.
    pub fn after(self, floor: Option<Self>) -> Self {
        floor.map_or(self, |floor| self.max(Self(floor.0.saturating_add(Duration::NANOSECOND))))
    }

    pub fn days_earlier(self, days: u16) -> Self {
        Self(self.0.saturating_sub(Duration::days(days.into())))
    }

    pub fn seconds_since(self, earlier: Self) -> i64 {
        (self.0 - earlier.0).whole_seconds()
    }

    /// In whole seconds, as actor documents have it.
    pub fn coarse(self) -> String {
        self.format(0)
    }

    /// In UTC, with this many fractional digits.
    pub fn format(self, digits: u8) -> String {
        let text = self.to_string();
        let (seconds, fraction) = text.split_once('.').unwrap_or_default();
        let point = if digits == 0 { "" } else { "." };
        [seconds, point, &fraction[..usize::from(digits.min(9))], "Z"].concat()
    }
}

impl From<UtcDateTime> for Stamp {
    fn from(instant: UtcDateTime) -> Self {
        Self(instant)
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.0.to_calendar_date();
        let month = u8::from(month);
        let (hour, minute, second, nano) = self.0.as_hms_nano();
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{nano:09}Z")
    }
}

/// An instant with its own spelling, which is what the signature covers.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Published {
    text: String,
    stamp: Stamp,
}

impl Published {
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// How many fractional digits it is spelled with, up to nine.
    pub fn digits(&self) -> u8 {
        let fraction = self.text.bytes().skip_while(|byte| *byte != b'.').skip(1);
        fraction.take_while(u8::is_ascii_digit).take(9).count() as u8
    }
}

impl From<Stamp> for Published {
    fn from(stamp: Stamp) -> Self {
        Self { text: stamp.to_string(), stamp }
    }
}

impl TryFrom<String> for Published {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { stamp: Stamp::parse(&text).ok_or("not an RFC 3339 time")?, text })
    }
}

impl Serialize for Published {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
