//! Runs the checks on exactly the tree that would land.
//!
//! An earlier result stands in for a run only if its own report bears it out. Any doubt means running again.

mod report;
mod stored;

use serde_json::Value;

pub use stored::show;

use self::report::{CheckResult, Execution, Report};
use super::check_worktree::CheckWorktree;
use crate::config::Check;
use crate::git::{Oid, RepoPath};
use crate::linked::{self, LinkedRepo};
use crate::project::Project;
use crate::run::trust::{self};
use crate::run::{Limit, Reason};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Span;
use crate::util::{notice, text};

const DEFAULT_BUDGET: Span = Span::seconds(30 * 60);

/// A report as it is stored and printed.
pub type Rendered = serde_json::Map<String, Value>;

/// Runs the checks on `new`, skipping those whose paths do not differ from `old`, unless another repository changes too.
/// A failure is an error that carries the report.
pub fn run(project: &Project, old: Option<Oid>, new: Oid, rerun: bool) -> Result<Rendered> {
    let objects = &project.repo.objects;
    let commands = trust::require(project)?;
    let tree = objects.tree_of(new)?;
    let tree_in = |repo: &LinkedRepo| repo.project.repo.objects.tree_of(repo.commit_to_check()?);
    let trees_beside: Vec<Oid> = LinkedRepo::all(project).iter().map(tree_in).collect::<Result<_>>()?;
    let changed =
        old.filter(|_| !linked::has_candidates(project)).map(|old| objects.changed_paths(old, new)).transpose()?;
    let applies = |check: &Check| {
        let touched =
            |paths: &Vec<RepoPath>| paths.iter().any(|path| check.paths.iter().any(|glob| glob.matches(path)));
        check.paths.is_empty() || changed.as_ref().is_none_or(touched)
    };
    let digest = |value: Value| objects.hash(value.to_string().as_bytes());
    let mut report = Report::new(tree, digest(serde_json::json!(commands.checks))?);

    for (index, check) in commands.checks.iter().enumerate().filter(|(_, check)| applies(check)) {
        let mut subject = vec![
            serde_json::json!(tree),
            check.run.clone().into(),
            [&commands.prepare[..], &commands.setup].concat().into(),
        ];
        subject.extend(trees_beside.iter().map(|tree| serde_json::json!(tree)));
        // A check may fail only for being in a sandbox, so that result is not reused outside.
        subject.extend(project.state.is_sandboxed().then(|| "sandboxed".into()));
        let key = digest(subject.into())?;
        let budget = Limit::choose(None, check.timeout, Some(DEFAULT_BUDGET));
        let mut result = CheckResult::new(check, index, key, budget);
        let twin = report
            .checks
            .iter()
            .find(|earlier| earlier.key == key && earlier.budget_ms == result.budget_ms && earlier.verified);
        let earlier = match twin {
            Some(twin) => Ok(Some((twin.source_run.clone().unwrap_or(report.run.clone()), twin.reason))),
            None if rerun => Ok(None),
            None => stored::earlier_result(project, key, result.budget_ms),
        };
        if let Ok(Some((run, reason))) = earlier {
            notice::progress(format!("check {}: {reason}, reused from run {run}", result.name));
            result =
                CheckResult { reason, execution: Execution::Reused, source_run: Some(run), verified: true, ..result };
        } else {
            notice::progress(format!("running check {}", result.name));
            // The tree is checked out anew each time, as the last check may have changed files.
            let (purpose, worktree) = (format!("check {}", result.name), CheckWorktree::ready(project, new)?);
            let ran = worktree.run(project, (&purpose, &check.run), budget, check.slot.as_ref())?;
            result.record(&ran, earlier.err());
            if result.reason != Reason::Ok {
                notice::warn(
                    format!(
                        "check {} ended as {}: {}\n{}",
                        result.name,
                        result.reason,
                        ran.outcome.detail,
                        ran.last_lines(30)
                    )
                    .trim_end(),
                );
            }
        }
        report.checks.push(result);
    }

    let rendered = report.render();
    notice::or_warn("the report was not kept", stored::keep(project, &report, &rendered));
    let failed: Vec<&CheckResult> = report.checks.iter().filter(|result| result.reason != Reason::Ok).collect();
    if failed.is_empty() {
        return Ok(rendered);
    }
    let names = text::some_of(failed.iter().map(|result| format!("{} ({})", result.name, result.reason)));
    let hint = "run `tabs sync` to get the tree that was checked, fix it, and promote again\nif the check is flaky, --rerun does not reuse this result";
    Err(Error {
        facts: Box::new(rendered),
        ..Error::new(Kind::Check, format!("checks did not pass: {names}")).hint(hint)
    })
}
