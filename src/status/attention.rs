//! Judges what state a tab is in, and whether it needs a person.

use serde::Serialize;

use super::Row;
use super::failed_check::FailedCheck;
use crate::forge::{CiResult, PullState};
use crate::os;
use crate::project::Project;
use crate::tab::{Activity, Tab};
use crate::util::error::Result;
use crate::util::text;

/// The state of a tab, from its agent's hooks and from its work. Where several apply, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// Its agent asks for a permission or an answer.
    Waiting,
    Conflicted,
    /// A check, a job or the forge's CI has failed.
    Failed,
    /// Its turn or its process has ended, it has made commits, and nothing is uncommitted.
    Done,
    Working,
    Idle,
    Unknown,
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Why a tab needs a person, and the command to run.
#[derive(Serialize)]
pub struct Need {
    pub reason: String,
    pub command: String,
}

impl Need {
    fn new(reason: impl Into<String>, command: String) -> Self {
        Self { reason: reason.into(), command }
    }

    /// Makes the command work from any folder.
    pub fn name_repository(&mut self, project: &Project) {
        if let Some(rest) = self.command.strip_prefix("tabs ") {
            self.command = format!("tabs -C {} {rest}", os::quote_path(&project.shared.root));
        }
    }
}

/// Lists a tab's row, and those of its linked tabs.
fn parts(row: &Row) -> impl Iterator<Item = &Row> {
    [row].into_iter().chain(row.repos.iter().map(|repo| &repo.result))
}

/// Fills in a row's activity, need and alert.
pub fn judge(project: &Project, tab: &Tab, row: &mut Row) -> Result<()> {
    row.failed_check = FailedCheck::of(project, tab);
    let (last, is_dead) = (tab.last_activity(&project.state), row.liveness.is_dead());
    let activity = if is_dead { Some(Activity::Idle) } else { last.as_ref().map(|last| last.activity) };
    let is_working = activity == Some(Activity::Working);
    let since = last.as_ref().map(|last| String::from(last.since)).unwrap_or_default();
    let cause: Option<String>;
    (row.activity, row.needs, cause) = if activity == Some(Activity::Waiting) {
        let need = Need::new("waits for your answer", format!("tabs attach {}", tab.id));
        (Condition::Waiting, Some(need), Some(since))
    } else if let Some(need) = conflict(row, is_working) {
        // An agent at work hears of a conflict itself.
        (Condition::Conflicted, Some(need), (!is_working).then_some(since))
    } else if let Some((need, cause)) = failure(row) {
        (Condition::Failed, Some(need), Some(cause))
    } else if activity == Some(Activity::Idle) {
        let is_done = is_done(project, tab, row)?;
        let has_finished = match &last {
            Some(last) => last.is_change || last.activity != Activity::Idle,
            None => is_done || tab.launched.is_some(),
        };
        let has_work = parts(row).any(|part| part.dirty != Some(0) || part.facts.has_unlanded_commits);
        // An agent that ends in the usual way calls its hook first.
        let need = match last.is_some_and(|last| last.activity != Activity::Idle) && has_work {
            true => Some(Need::new("its agent has ended in the middle of a turn", format!("tabs diff {}", tab.id))),
            false => is_done.then(|| landing(project, tab, row)).transpose()?.flatten(),
        };
        (if is_done { Condition::Done } else { Condition::Idle }, need, has_finished.then_some(since))
    } else {
        (if is_working { Condition::Working } else { Condition::Unknown }, None, None)
    };
    // A turn ends once, even if a person then commits what it has left.
    let kind = if row.activity == Condition::Idle { Condition::Done } else { row.activity };
    let alert = |cause: String| project.repo.objects.hash(format!("{kind} {:?} {cause}", tab.session).as_bytes());
    row.alert = cause.map(alert).transpose()?.map(|digest| digest.short());
    let (activity, unread) = (row.activity, row.unread);
    row.repos.iter_mut().for_each(|repo| (repo.result.activity, repo.result.unread) = (activity, unread));
    Ok(())
}

fn conflict(row: &Row, is_working: bool) -> Option<Need> {
    let (id, paths) = (&row.id, text::some_of(&row.conflicts));
    // An agent at work may be in the middle of a rebase that is going well, or of an edit.
    if is_working && !parts(row).any(|part| part.facts.has_certain_conflict) {
        return None;
    }
    let stopped = parts(row).find_map(|part| Some((part, part.unfinished.filter(|it| *it != "bisect")?)));
    match stopped {
        Some((part, command)) if part.conflicts.is_empty() => {
            let root = part.worktree.as_deref().map(os::quote_path).unwrap_or_default();
            let go_on = match command {
                "rebase" => format!("tabs --tab {id} sync --continue"),
                _ => format!("git -C {root} {command} --continue"),
            };
            Some(Need::new(format!("its {command} is unfinished"), go_on))
        }
        Some((_, command)) => Some(Need::new(format!("its {command} has stopped at {paths}"), format!("tabs cd {id}"))),
        None if row.conflicts.is_empty() => None,
        None => {
            let target = row.target.as_ref()?;
            Some(Need::new(format!("conflicts with {target} in {paths}"), format!("tabs --tab {id} sync")))
        }
    }
}

/// Returns the need, and a text that is different for each failure.
fn failure(row: &Row) -> Option<(Need, String)> {
    let id = &row.id;
    let check = row.failed_check.as_ref().map(|failed| {
        let command = failed.run.as_ref().map(|run| format!("tabs check --report {}", text::quote(run)));
        (Need::new(&failed.message, command.unwrap_or(format!("tabs --tab {id} check"))), String::from(failed.time))
    });
    let job = || {
        let job = row.processes.iter().rfind(|process| process.has_failed)?;
        let reason = format!("its {} {} has ended ({})", job.kind, job.name, job.summary());
        Some((Need::new(reason, format!("tabs --tab {id} logs {}", job.name)), String::from(job.since)))
    };
    let ci = || {
        let mut requests = parts(row).filter(|part| part.facts.is_pushed).filter_map(|part| part.pr.as_ref());
        let request = requests.find(|it| it.state == PullState::Open && it.ci == Some(CiResult::Failed))?;
        let reason = format!("CI has failed for {}", request.url);
        Some((Need::new(reason, format!("tabs diff {id}")), request.head.to_string()))
    };
    check.or_else(job).or_else(ci)
}

fn is_done(project: &Project, tab: &Tab, row: &Row) -> Result<bool> {
    let is_clean = parts(row).all(|part| part.dirty == Some(0) && !part.facts.has_edited_drafts);
    Ok(is_clean && (parts(row).any(|part| part.ahead > 0) || !tab.written_commits(project)?.is_empty()))
}

/// Says what is to be done with a finished tab's commits, unless they have landed.
fn landing(project: &Project, tab: &Tab, row: &Row) -> Result<Option<Need>> {
    let unlanded: Vec<&Row> = parts(row).filter(|part| part.facts.has_unlanded_commits).collect();
    if unlanded.is_empty() {
        return Ok(None);
    }
    let (id, commits) = (&row.id, text::count(unlanded.iter().map(|part| part.ahead).sum(), "commit"));
    let in_review = unlanded.iter().map(|part| part.pr.as_ref().filter(|_| part.facts.is_pushed));
    Ok(Some(match (in_review.collect::<Option<Vec<_>>>(), &row.parent) {
        (Some(requests), _) => Need::new(format!("has pull request {}", requests[0]), format!("tabs diff {id}")),
        _ if unlanded.iter().all(|part| part.facts.is_on_remote) => {
            Need::new(format!("has pushed {commits} for review"), format!("tabs diff {id}"))
        }
        _ if tab.is_for_review(project)? => {
            Need::new(format!("has {commits} to propose"), format!("tabs --tab {id} promote --pr"))
        }
        (_, Some(parent)) => Need::new(format!("has {commits} to land after {parent}"), format!("tabs diff {id}")),
        _ => Need::new(format!("has {commits} to land"), format!("tabs --tab {id} promote")),
    }))
}
