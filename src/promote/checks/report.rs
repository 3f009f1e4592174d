//! The report of one run of the checks. It fits its limits as serialized, and never loses its verdict.

use serde::Serialize;
use serde_json::{Value, json};

use super::Rendered;
use crate::config::Check;
use crate::git::Oid;
use crate::run::launch::InternalJobResult;
use crate::run::{Limit, Reason};
use crate::util::text;
use crate::util::time::Timestamp;

/// A report may take 64 KiB, less room for the error that is printed in the same object.
const MAX_BYTES: usize = 56 << 10;
const MAX_TIMEOUTS: usize = 16;
const MAX_TIMEOUT_BYTES: usize = 16 << 10;

/// Whether a check was run, or an earlier result was reused.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Execution {
    Ran,
    Reused,
}

/// How one check ended.
#[derive(Clone, Serialize)]
pub struct CheckResult {
    pub name: String,
    /// Its place among all configured checks, counted from 0, whichever of them ran.
    pub index: usize,
    pub reason: Reason,
    pub key: Oid,
    pub budget_ms: u64,
    pub budget_source: Value,
    pub execution: Execution,
    /// The run that a reused result came from.
    pub source_run: Option<String>,
    /// The check was seen to its end under this very budget.
    pub verified: bool,
    /// Why an earlier result was passed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

/// The results of all checks that applied to one tree.
pub struct Report {
    pub run: String,
    tree: Oid,
    plan_digest: Oid,
    pub checks: Vec<CheckResult>,
}

/// Builds the JSON value that stands for a result that cannot be relied on.
pub fn unknown(reason: &str) -> Value {
    json!({ "state": "unknown", "reason": reason })
}

impl CheckResult {
    /// Starts the result of a check that has yet to run. It counts as lost until an outcome is recorded.
    pub fn new(check: &Check, index: usize, key: Oid, budget: Limit) -> Self {
        let name = text::one_line(&check.name.0);
        Self {
            name: name[..name.floor_char_boundary(256)].to_owned(),
            index,
            reason: Reason::Lost,
            key,
            budget_ms: budget.ms.unwrap_or_default(),
            budget_source: json!(budget.source),
            execution: Execution::Ran,
            source_run: None,
            verified: false,
            earlier_result: None,
            output: None,
        }
    }

    /// Fills in how the check ended. `doubt` says why an earlier result was not reused.
    pub fn record(&mut self, result: &InternalJobResult, doubt: Option<String>) {
        // This is the budget that the supervisor applied, which may not be the one that it was asked for.
        let applied = result.outcome.limits.timeout;
        (self.budget_ms, self.budget_source) = (applied.ms.unwrap_or_default(), json!(applied.source));
        // What an agent says on giving up means nothing in the output of a test suite.
        self.reason = match result.outcome.reason {
            Reason::UsageLimit | Reason::CliTimeout | Reason::EarlyError => Reason::Failed,
            reason => reason,
        };
        // A check that was killed from outside, as for lack of memory, said nothing about the tree.
        self.verified = self.reason == Reason::Timeout
            || matches!(self.reason, Reason::Ok | Reason::Failed) && result.outcome.exit_code < Some(126);
        self.earlier_result = doubt.as_deref().map(unknown);
        self.output = (self.reason == Reason::Failed).then(|| result.last_lines(20));
    }
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |bytes| bytes.len())
}

impl Report {
    /// Starts an empty report, with a new run name that sorts by time.
    pub fn new(tree: Oid, plan_digest: Oid) -> Self {
        let time: String = String::from(Timestamp::now()).chars().filter(char::is_ascii_digit).collect();
        Self { run: format!("{time}-{}", &text::nonce()[..4]), tree, plan_digest, checks: Vec::new() }
    }

    /// Turns the report into JSON within the size limit. To fit, it drops outputs first, then time-out entries, then
    /// passed checks, then failed ones.
    pub fn render(&self) -> Rendered {
        let mut checks = self.checks.clone();
        let mut entries = MAX_TIMEOUTS;
        while entries > 0 && size(&self.timeouts(entries)) > MAX_TIMEOUT_BYTES {
            entries -= 1;
        }
        loop {
            let rendered = self.with(&checks, entries);
            let excess = size(&rendered).saturating_sub(MAX_BYTES);
            if excess == 0 {
                return rendered;
            }
            if let Some(result) = checks.iter_mut().rfind(|result| result.output.is_some()) {
                result.output = None;
            } else if entries > 0 {
                entries -= 1;
            } else {
                // No result is as long as 1 KiB, so this never drops more than it must.
                for _ in 0..excess.div_ceil(1024) {
                    let last = checks
                        .iter()
                        .rposition(|result| result.reason == Reason::Ok)
                        .unwrap_or(checks.len().saturating_sub(1));
                    checks.drain(last..checks.len().min(last + 1));
                }
            }
        }
    }

    fn with(&self, checks: &[CheckResult], entries: usize) -> Rendered {
        let passed = self.checks.iter().all(|result| result.reason == Reason::Ok);
        let fields = [
            ("version", json!(1)),
            ("verdict", json!(if passed { "passed" } else { "failed" })),
            ("run", json!(self.run)),
            ("tree", json!(self.tree)),
            ("plan_digest", json!(self.plan_digest)),
            ("checks", json!(checks)),
            ("checks_dropped", json!(self.checks.len() - checks.len())),
        ];
        fields
            .into_iter()
            .chain(self.timeouts(entries).map(|timeouts| ("timeouts", timeouts)))
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    /// Lists the checks that timed out. The list holds no command, output or environment, so it can be passed around
    /// freely.
    fn timeouts(&self, limit: usize) -> Option<Value> {
        let all: Vec<&CheckResult> = self.checks.iter().filter(|result| result.reason == Reason::Timeout).collect();
        let entry = |result: &&CheckResult| {
            let CheckResult { name, index, key, budget_ms, budget_source, execution, source_run, verified, .. } =
                result;
            json!({
                "name": name, "index": index, "plan_digest": self.plan_digest, "key": key, "budget_ms": budget_ms,
                "budget_source": budget_source, "execution": execution, "source_run": source_run.as_ref().unwrap_or(&self.run), "verified": verified,
            })
        };
        let entries: Vec<Value> = all.iter().take(limit).map(entry).collect();
        (!all.is_empty())
            .then(|| json!({ "total": all.len(), "dropped": all.len() - entries.len(), "entries": entries }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(passed: usize, timed_out: usize, name: &str) -> Report {
        let id = "a".repeat(64).parse().unwrap();
        let check = Check {
            name: name.to_owned().try_into().unwrap(),
            run: "secret".into(),
            timeout: None,
            paths: Vec::new(),
            slot: None,
        };
        let result = |index: usize| CheckResult {
            reason: if index < passed { Reason::Ok } else { Reason::Timeout },
            ..CheckResult::new(&check, index, id, Limit::choose(None, None, None))
        };
        Report { checks: (0..passed + timed_out).map(result).collect(), ..Report::new(id, id) }
    }

    #[test]
    fn diagnostics_that_fit_their_own_limit_never_push_the_verdict_out() {
        let mut shrunk: usize = 0;
        // One check at a time across the limit, and then far past it.
        for passed in (0..120).chain([1_000]) {
            let rendered: Value = report(passed, 20, &"\"".repeat(200)).render().into();
            let (timeouts, kept) = (&rendered["timeouts"], rendered["timeouts"]["entries"].as_array().unwrap().len());
            assert!(size(&rendered) <= MAX_BYTES && size(timeouts) <= MAX_TIMEOUT_BYTES && kept <= 16, "{passed}");
            assert_eq!(
                (&rendered["verdict"], &timeouts["total"], &timeouts["dropped"]),
                (&json!("failed"), &json!(20), &json!(20 - kept))
            );
            assert_eq!(
                rendered["checks"].as_array().unwrap().iter().filter(|check| check["reason"] == "timeout").count(),
                20
            );
            shrunk += usize::from((1..16).contains(&kept));
        }
        assert!(shrunk > 5);
    }

    #[test]
    fn sixteen_time_outs_are_all_listed_and_the_seventeenth_is_counted() {
        for (count, dropped) in [(16, 0), (17, 1)] {
            assert_eq!(report(0, count, "slow").render()["timeouts"]["dropped"], dropped);
        }
    }
}
