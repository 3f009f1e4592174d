//! Works out the limits of one run, and where each came from.

use serde::{Deserialize, Serialize};

use crate::config::{Profile, RunConfig};
use crate::util::error::{Error, Result};
use crate::util::time::Span;

const DEFAULT_GRACE: Span = Span::seconds(3);

/// Where a limit was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LimitSource {
    Flag,
    Profile,
    Config,
    Default,
}

/// One time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    /// The length in milliseconds, or `None` for no limit.
    pub ms: Option<u64>,
    pub source: LimitSource,
}

/// How long a job may run, how long it may be silent, and how long it has to end before it is killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub timeout: Limit,
    pub stall: Limit,
    pub grace: Limit,
}

impl Limit {
    /// Takes the flag, or else the config, or else the default.
    pub fn choose(flag: Option<Span>, config: Option<Span>, default: Option<Span>) -> Self {
        let (span, source) = match (flag, config) {
            (Some(_), _) => (flag, LimitSource::Flag),
            (None, Some(_)) => (config, LimitSource::Config),
            (None, None) => (default, LimitSource::Default),
        };
        Self { ms: span.map(|span| span.0.as_millis() as u64), source }
    }

    /// Returns the length, or `None` for no limit.
    pub fn duration(self) -> Option<std::time::Duration> {
        self.ms.map(std::time::Duration::from_millis)
    }
}

/// A limit is shown as `5m (flag)`.
impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", Span(self.duration().unwrap_or_default()), format!("{:?}", self.source).to_lowercase())
    }
}

impl Limits {
    /// Chooses the limits for `tabs run`. It fails if the stall limit could never be reached.
    pub fn resolve(flags: &Profile, profile: &Profile, config: &RunConfig) -> Result<Self> {
        let choose = |of: fn(&Profile) -> Option<Span>, config: Option<Span>, default: Option<Span>| match of(profile)
            .filter(|_| of(flags).is_none())
        {
            Some(span) => Limit { source: LimitSource::Profile, ..Limit::choose(Some(span), None, None) },
            None => Limit::choose(of(flags), config, default),
        };
        let limits = Self {
            timeout: choose(|it| it.timeout, config.timeout, None),
            stall: choose(|it| it.stall, config.stall, None),
            grace: choose(|it| it.grace, config.grace, Some(DEFAULT_GRACE)),
        };
        if limits.stall.ms.zip(limits.timeout.ms).is_some_and(|(stall, timeout)| stall >= timeout) {
            let message = format!(
                "the stall limit of {} could never fire within the time-out of {}",
                limits.stall, limits.timeout
            );
            return Err(Error::usage(message).hint("make --stall shorter than --timeout"));
        }
        Ok(limits)
    }

    /// Returns the limits for what `tabs` runs of its own accord, where those for `tabs run` do not apply.
    pub fn only_timeout(timeout: Limit, config: &RunConfig) -> Self {
        Self {
            timeout,
            stall: Limit::choose(None, None, None),
            grace: Limit::choose(None, config.grace, Some(DEFAULT_GRACE)),
        }
    }

    /// Returns limits that never end a job.
    pub fn none(config: &RunConfig) -> Self {
        Self::only_timeout(Limit::choose(None, None, None), config)
    }

    /// Returns how long processes have to end before they are killed.
    pub fn grace(&self) -> std::time::Duration {
        self.grace.duration().unwrap_or_default()
    }
}
