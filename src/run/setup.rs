//! Runs the commands that make a worktree ready, and those that take it down.

use std::path::Path;
use std::process::Stdio;

use super::launch::InternalJob;
use super::{Limit, Reason};
use crate::git::{self, Upstream, Worktree};
use crate::os::{self, files};
use crate::project::Project;
use crate::run::trust;
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::notice;
use crate::util::time::Span;

const SETUP_TIME: Span = Span::seconds(30 * 60);

/// The file in a worktree's git folder that says which `worktree.prepare` commands have run there.
const PREPARED: &str = "tabs-prepared";

/// By default these tools make hard links into their caches, through which one tab's edit would reach all others. The
/// first word must be in the commands, since npm warns of the variable that an older pnpm reads.
const NO_HARD_LINKS: [(&str, &str, &str); 3] = [
    ("", "UV_LINK_MODE", "copy"),
    ("pnpm", "npm_config_package_import_method", "clone-or-copy"),
    ("", "pnpm_config_package_import_method", "clone-or-copy"),
];

/// Lists what `worktree.prepare` gets in place of the caller's variables. It may run before there is a tab.
fn variables_to_prepare(lines: &[String]) -> Vec<(&'static str, String)> {
    let unset = Tab::VARIABLES.into_iter().chain(["VIRTUAL_ENV"]).map(|name| (name, ""));
    let applies = |word: &str, name: &str| lines.iter().any(|it| it.contains(word)) && std::env::var_os(name).is_none();
    let chosen = NO_HARD_LINKS.into_iter().filter(|(word, name, _)| applies(word, name));
    unset.chain(chosen.map(|(_, name, value)| (name, value))).map(|(name, value)| (name, value.to_owned())).collect()
}

fn mark_for(basis: &str, lines: &[String]) -> String {
    format!("{basis}\n{}", lines.join("\n"))
}

/// Runs the trusted `prepare` and then the `setup` commands, once. They run again when they or `basis` change, and after
/// a failure.
pub fn set_up(project: &Project, tree: &Worktree, basis: &str, environment: &[(&'static str, String)]) -> Result<()> {
    let once = |mark: &str, doing: &str, lines: &[String], environment: &[(&'static str, String)]| {
        let (mark, done) = (tree.git_dir.join(mark), mark_for(basis, lines));
        if lines.is_empty() || files::read_text(&mark)?.as_ref() == Some(&done) {
            return Ok(());
        }
        files::remove(&mark)?;
        lines.iter().try_for_each(|line| run(project, tree, doing, line, environment))?;
        files::write(&mark, done)
    };
    let trusted = trust::trusted(project)?;
    once(PREPARED, "preparing", &trusted.prepare, &[environment, &variables_to_prepare(&trusted.prepare)].concat())?;
    once("tabs-set-up", "setting up", &trusted.setup, environment)
}

/// Runs `prepare` commands in a folder that is no worktree yet. They stay children of this process, and end with it.
pub fn prepare_ahead(folder: &Path, lines: &[String]) -> Result<()> {
    for line in lines {
        let mut command = os::command("sh");
        git::isolate(&mut command).args(["-c", line]).current_dir(folder).stdin(Stdio::null());
        // Git must not find a repository that happens to lie around the folder.
        command
            .envs(variables_to_prepare(lines))
            .env("PWD", folder)
            .envs(folder.parent().map(|it| ("GIT_CEILING_DIRECTORIES", it)));
        let why = match os::output_within(&mut command, SETUP_TIME.0).at("run", "sh".as_ref())? {
            Some(output) if output.status.success() => continue,
            Some(output) => format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim()),
            None => "it ran out of time".to_owned(),
        };
        return Err(Error::new(Kind::Check, format!("`{line}` failed: {why}")));
    }
    Ok(())
}

/// Notes that a tab's worktree has what these `prepare` commands make.
pub fn note_prepared(tree: &Worktree, lines: &[String]) -> Result<()> {
    files::write(&tree.git_dir.join(PREPARED), mark_for("", lines))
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
