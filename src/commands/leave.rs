//! `tabs leave`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Door, Impact, Page, Render, Run, ShellChange, arguments};
use crate::cleanup::{self, Ended, WithWork};
use crate::linked::InRepo;
use crate::util::error::Result;
use crate::util::notice;
use crate::{clones, os, tab};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("leave", "End this tab, unless work would be lost", Impact::Destructive, &Run(run))
        .leaves_folder()
        .for_whole_tab()
        .examples(&["tabs leave", "tabs --tab amber leave --force", "tabs --tab amber leave --discard"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Leave despite unlanded work: files go into a snapshot, and commits onto a tabs-kept/ branch
    #[arg(long)]
    #[serde(default)]
    force: bool,
    /// Drop the unlanded work: files and commits stay only in a snapshot, from which `undo` brings the tab back
    #[arg(long)]
    #[serde(default)]
    discard: bool,
}

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    ended: Ended,
    #[serde(skip)]
    forced: bool,
    /// Where to go, if the caller stood in a folder that is now gone.
    #[serde(skip)]
    way_back: Option<PathBuf>,
    /// The shell function goes there by itself.
    #[serde(skip)]
    from_shell_function: bool,
    /// The tab's variables, if the calling shell has them.
    #[serde(skip)]
    stale_variables: Vec<&'static str>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, tab) = (&context.project, context.tab()?);
    let way_back = (tab.holds(project, &project.folder) && !tab.keeps_worktree).then(|| project.shared.root.clone());
    arguments::require(
        !(request.force && request.discard),
        "--force keeps the commits on a branch, and --discard does not; give one",
    )?;
    let with_work = match (request.force, request.discard) {
        (_, true) => WithWork::Discard,
        (true, _) => WithWork::Keep,
        _ => WithWork::Refuse,
    };
    let ended = cleanup::leave(project, &tab.id, with_work)?;
    clones::try_announce(project);
    for action in ended.actions.iter().filter(|action| !action.removed) {
        notice::warn(format!("{}: {}", action.what, action.reason));
    }
    ended.warnings().iter().for_each(notice::warn);
    let is_this_shells = std::env::var(tab::VARIABLE).is_ok_and(|id| id == tab.id.as_str());
    Ok(Response {
        ended,
        forced: with_work.is_forced(),
        way_back,
        from_shell_function: matches!(context.call.door, Door::Cli { from_shell_function: true, .. }),
        stale_variables: tab
            .environment(project)
            .into_iter()
            .filter(|_| is_this_shells)
            .map(|(name, _)| name)
            .collect(),
    })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let ended = &self.ended;
        for action in ended.actions.iter().filter(|action| action.removed) {
            page.remark(format!("ended {}", action.what));
        }
        page.remark(format!("ended tab {}", ended.id));
        if self.forced || !ended.edited_copies.is_empty() {
            page.remark(format!("to get its files back, run: tabs snapshot restore {} --to DIR", ended.snapshot));
            page.remark(format!("to get the whole tab back, run: tabs --tab {} undo", ended.id));
        }
        for branch in &ended.kept_branches {
            page.remark(format!("its unlanded commits are on branch {branch}"));
        }
        for InRepo { path, result } in &ended.repos {
            result
                .kept_branches
                .iter()
                .for_each(|branch| page.remark(format!("in {path}, its unlanded commits are on branch {branch}")));
            result.pending.iter().for_each(|pending| page.remark(format!("in {path}, it had {pending}")));
        }
        ended.pending.iter().for_each(|pending| page.remark(format!("it had {pending}")));
        let own = ended.own_worktree.iter().map(|root| root.display().to_string());
        own.chain(ended.own_branch.iter().map(|branch| format!("branch {branch}")))
            .for_each(|what| page.remark(format!("{what} is yours, and stays")));
        if let Some(path) = &ended.kept_submodules {
            page.remark(format!("its submodules' repositories are in {}", path.display()));
        }
        if let Some(folder) = self.way_back.as_ref().filter(|_| !self.from_shell_function) {
            page.remark(format!("this folder is gone; go back with: cd {}", os::quote_path(folder)));
        }
        let variables = self.stale_variables.iter().map(|name| (*name, None)).collect();
        page.shell = Some(ShellChange { folder: self.way_back.clone(), variables });
    }
}
