//! `tabs leave` and `tabs evict`.

use serde_json::json;

use super::{Context, Exit};
use crate::claim::RemoteTab;
use crate::cleanup::{self};
use crate::clones;
use crate::os::{self, Liveness};
use crate::store::name::TabId;
use crate::tab::{self};
use crate::util::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Leave despite unlanded work: files go into a snapshot, and commits onto a tabs-kept/ branch
    #[arg(long)]
    force: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let (ui, project, tab) = (context.ui, &context.project, context.tab()?);
    let was_inside = tab.holds(project, &project.folder);
    let ended = cleanup::leave(project, &tab.id, args.force)?;
    clones::try_announce(project);
    for action in &ended.actions {
        match action.removed {
            true => ui.say(format!("ended {}", action.what)),
            false => crate::util::notice::warn(format!("{}: {}", action.what, action.reason)),
        }
    }
    ui.say(format!("ended tab {}", ended.id));
    ended.warnings().iter().for_each(crate::util::notice::warn);
    if args.force || !ended.edited_copies.is_empty() {
        ui.say(format!("to get its files back, run: tabs snapshot restore {} --to DIR", ended.snapshot));
    }
    ended.kept_branches.iter().for_each(|branch| ui.say(format!("its unlanded commits are on branch {branch}")));
    ended
        .kept_submodules
        .iter()
        .for_each(|path| ui.say(format!("its submodules' repositories are in {}", path.display())));
    let is_this_shells = std::env::var(tab::VARIABLE).is_ok_and(|id| id == tab.id.as_str());
    let variables = tab.environment(project).into_iter().filter(|_| is_this_shells).map(|(name, _)| (name, None));
    context.shell.tell(was_inside.then_some(&project.shared.root), variables)?;
    if was_inside && !context.shell.is_wrapped() {
        ui.say(format!("this folder is gone; go back with: cd {}", os::quote_path(&project.shared.root)));
    }
    ui.finish(ended)
}

#[derive(clap::Args)]
pub struct EvictArgs {
    /// The tab to declare dead; TAB@CLONE for another clone's
    #[arg(add = super::shell::tab_ids(), value_parser = any_tab)]
    id: AnyTab,
    /// How you know, for the log
    #[arg(long, value_name = "TEXT", value_parser = super::some_text)]
    reason: String,
}

#[derive(Clone)]
enum AnyTab {
    Own(TabId),
    Far(RemoteTab),
}

fn any_tab(text: &str) -> Result<AnyTab, String> {
    text.parse().map(AnyTab::Far).or_else(|_| text.parse().map(AnyTab::Own))
}

pub fn evict(context: &Context, args: &EvictArgs) -> Result<Exit> {
    let id = match &args.id {
        AnyTab::Own(id) => id,
        AnyTab::Far(remote_tab) => {
            clones::evict(&context.project, context.caller()?.id(), remote_tab, &args.reason)?;
            context
                .ui
                .say(format!("tab {remote_tab} holds no steps or reservations now; its roles go with their leases"));
            return context
                .ui
                .finish(json!({ "id": remote_tab.tab, "clone": remote_tab.clone, "liveness": Liveness::Dead }));
        }
    };
    let tab = tab::evict(&context.project, context.caller()?.id(), id, &args.reason)?;
    clones::try_announce(&context.project);
    context.ui.say(format!("tab {0} now counts as dead; its files stay, and `tabs enter {0}` resumes it", tab.id));
    context.ui.finish(json!({ "id": tab.id, "liveness": tab.liveness() }))
}
