//! Time that passes while the machine sleeps, and that no setting of the wall clock moves.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::table;
use crate::util::error::{Error, Kind, Result};

/// A reading of one boot's clock. It means nothing on another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uptime {
    clock: String,
    ms: u64,
}

#[cfg(target_os = "linux")]
const TICK: Duration = Duration::from_millis(10);
#[cfg(not(target_os = "linux"))]
const TICK: Duration = Duration::from_secs(1);

/// Returns the time since boot, including time spent asleep.
#[cfg(target_os = "linux")]
pub(super) fn since_boot() -> Option<Duration> {
    let text = std::fs::read_to_string("/proc/uptime").ok()?;
    Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()
}

#[cfg(not(target_os = "linux"))]
fn since_boot() -> Option<Duration> {
    sysinfo::System::uptime().ok().map(Duration::from_secs)
}

#[cfg(not(windows))]
fn clock_name() -> Option<String> {
    let realm = Some(table::realm()).filter(|realm| !realm.boot.is_empty())?;
    Some(format!("{}{}", realm.boot, realm.time_namespace))
}

/// Names this boot's clock by its boot time, since the realm on Windows is the same for every boot.
#[cfg(windows)]
fn clock_name() -> Option<String> {
    Some(format!("{}/{}", table::realm().host, table::boot_time()?))
}

impl Uptime {
    /// Reads the clock. Returns `None` where this boot cannot be told from another.
    pub fn now() -> Option<Self> {
        Some(Self { clock: clock_name()?, ms: since_boot()?.as_millis() as u64 })
    }

    /// Reads the clock, and fails where [`Self::now`] has no answer.
    pub fn require() -> Result<Self> {
        Self::now().ok_or_else(|| {
            Error::new(Kind::Io, "the time since boot cannot be read, so no lease can be timed here")
                .hint("let this process see /proc")
        })
    }

    /// Returns the least and the most time that can have passed since, or `None` for a reading of another clock.
    pub fn elapsed(&self) -> Option<RangeInclusive<Duration>> {
        let now = Self::now().filter(|now| now.clock == self.clock)?;
        let passed = Duration::from_millis(now.ms.checked_sub(self.ms)?);
        Some(passed.saturating_sub(TICK)..=passed + TICK)
    }
}

/// Returns the host's name, with whatever else tells it from other hosts of that name.
pub fn this_host() -> &'static str {
    &table::realm().host
}
