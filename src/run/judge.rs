//! Gives a finished run its reason.

use std::path::Path;

use super::Reason;
use super::manifest::Job;
use super::outcome::EXITED;
use crate::config::OutputPatterns;
use crate::os::{Stamp, files};
use crate::util::text;

const USAGE_LIMIT: &[&str] = &[
    r"usage.limit|(hit|reached) your .{0,20}limit|\b(hour|weekly|session) limit reached",
    r"rate.?limit(.{0,3}(exceeded|reached|error)|ed\b)|too many requests",
    r"(insufficient|exceeded your .{0,20}|exhausted your .{0,20})quota|quota exceeded|resource_exhausted|credit balance is too low",
];
const CLI_TIMEOUT: &[&str] = &[
    r"(request|stream|response|operation) timed out|(stream )?idle timeout|deadline.exceeded|APITimeoutError|\bETIMEDOUT\b",
];
const EARLY_ERROR: &[&str] = &[
    r"invalid.(x-)?api.key|api key not valid|not logged in|please run /login|authentication(_error| required| failed)|401 unauthorized",
    r"set an auth method|model.not.found|not inside a trusted directory|error: (unknown option|unexpected argument)",
];

/// Returns a stamp that changes whenever the result file is written, or `None` while it is missing or empty.
pub fn result_stamp(path: Option<&Path>) -> Option<Stamp> {
    path?
        .metadata()
        .ok()
        .filter(|metadata| metadata.is_file() && metadata.len() > 0)
        .map(|metadata| Stamp::of(&metadata))
}

/// Finds the last line of output that says why an agent gave up.
fn diagnose(patterns: &OutputPatterns, output: &str) -> Option<(Reason, String)> {
    [
        (Reason::UsageLimit, &patterns.usage_limit, USAGE_LIMIT),
        (Reason::CliTimeout, &patterns.cli_timeout, CLI_TIMEOUT),
        (Reason::EarlyError, &patterns.early_error, EARLY_ERROR),
    ]
    .into_iter()
    .find_map(|(reason, configured, defaults)| {
        let defaults = || defaults.iter().filter_map(|pattern| (*pattern).to_owned().try_into().ok()).collect();
        let patterns = configured.clone().unwrap_or_else(defaults);
        let line = output.lines().rev().find(|line| patterns.iter().any(|pattern| pattern.0.is_match(line)))?;
        Some((reason, text::one_line(&line.trim().chars().take(300).collect::<String>())))
    })
}

/// Returns the reason for which a run ended, and a sentence about it. Patterns never make a success a failure.
///
/// `stopped_for` is why the supervisor ended it, if it did.
pub fn judge(
    job: &Job,
    stopped_for: Option<(Reason, String)>,
    code: u8,
    has_result: bool,
    patterns: &OutputPatterns,
    output: &str,
) -> (Reason, String) {
    let plain = match (&stopped_for, job.result_file.as_ref().filter(|_| !has_result)) {
        (Some(cause), _) => cause.clone(),
        (None, _) if code != 0 => (Reason::Failed, format!("{EXITED} {code}")),
        (None, Some(path)) => {
            (Reason::Missing, format!("it exited with 0 but wrote nothing to {}", files::name_of(path)))
        }
        (None, None) => return (Reason::Ok, "it exited with 0".to_owned()),
    };
    match diagnose(patterns, output) {
        Some((_, line)) if stopped_for.is_some() => (plain.0, format!("{}; it had said: {line}", plain.1)),
        other => other.unwrap_or(plain),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::OutputPattern;

    #[test]
    fn the_default_patterns_tell_the_causes_apart() {
        for pattern in [USAGE_LIMIT, CLI_TIMEOUT, EARLY_ERROR].concat() {
            OutputPattern::try_from(pattern.to_owned()).unwrap();
        }
        for (line, expected) in [
            ("Claude AI usage limit reached|1760000000", Some(Reason::UsageLimit)),
            ("You've hit your limit · resets 3pm", Some(Reason::UsageLimit)),
            ("[API Error: status RESOURCE_EXHAUSTED]", Some(Reason::UsageLimit)),
            ("API Error: Request timed out.", Some(Reason::CliTimeout)),
            ("Invalid API key · Please run /login", Some(Reason::EarlyError)),
            ("test rate_limiter::refills ... FAILED", None),
            ("assertion failed: timeout > 0", None),
        ] {
            assert_eq!(diagnose(&OutputPatterns::default(), line).map(|(reason, _)| reason), expected, "{line}");
        }
    }
}
