//! Runs the commands that make a worktree ready, and those that take it down.

use super::launch::InternalJob;
use super::{Limit, Reason};
use crate::git::{self, Upstream, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::run::trust;
use crate::util::error::{Error, Kind, Result};
use crate::util::notice;
use crate::util::time::Span;

const SETUP_TIME: Span = Span::seconds(30 * 60);

/// Runs the trusted set-up commands once. They run again when they or `basis` change, and after a failure.
pub fn set_up(project: &Project, tree: &Worktree, basis: &str, environment: &[(&'static str, String)]) -> Result<()> {
    let lines = trust::trusted(project)?.setup;
    let (mark, done) = (tree.git_dir.join("tabs-set-up"), format!("{basis}\n{}", lines.join("\n")));
    if lines.is_empty() || files::read_text(&mark)?.as_ref() == Some(&done) {
        return Ok(());
    }
    files::remove(&mark)?;
    lines.iter().try_for_each(|line| run(project, tree, "setting up", line, environment))?;
    files::write(&mark, done)
}

/// Runs the trusted teardown commands.
pub fn tear_down(project: &Project, tree: &Worktree, environment: &[(&'static str, String)]) -> Result<()> {
    trust::trusted(project)?.teardown.iter().try_for_each(|line| run(project, tree, "tearing down", line, environment))
}

/// Checks out a worktree's submodules, without any prompt.
pub fn fill_submodules(project: &Project, tree: &Worktree) -> Result<()> {
    if project.repo.subsections("submodule").is_empty() {
        return Ok(());
    }
    run(
        project,
        tree,
        "filling submodules",
        git::FILL_SUBMODULES,
        &Upstream::NO_PROMPTS.map(|(name, value)| (name, value.to_owned())),
    )
}

fn run(
    project: &Project,
    tree: &Worktree,
    doing: &str,
    line: &str,
    environment: &[(&'static str, String)],
) -> Result<()> {
    notice::progress(format!("{doing}: {line}"));
    let timeout = Limit::choose(None, None, Some(SETUP_TIME));
    let result =
        InternalJob { line, purpose: doing, slot: None, folder: &tree.root, timeout, environment }.run(project)?;
    if result.outcome.reason == Reason::Ok {
        return Ok(());
    }
    let message = format!("`{line}` failed: {}\n{}", result.outcome.detail, result.last_lines(10));
    Err(Error::new(Kind::Check, message.trim_end()).hint("fix it, and run this command again"))
}
