//! `tabs init`, `tabs doctor` and `tabs uninstall`.

use serde_json::json;

use super::{Context, Exit};
use crate::clones;
use crate::setup::agents::Agent;
use crate::setup::doctor::{self, Finding};
use crate::setup::{self};
use crate::store::name::TabId;
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

#[derive(clap::Args)]
pub struct InitArgs {
    /// Also put hooks into this coding agent's settings
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',')]
    agent: Vec<Agent>,
}

pub fn init(context: &Context, args: &InitArgs) -> Result<Exit> {
    let settings = setup::init(&context.project, &args.agent)?;
    clones::try_announce(&context.project);
    if args.agent.contains(&Agent::Codex) {
        context.ui.say("Codex skips hooks until you trust them: run /hooks there");
    }
    context.ui.say(format!("hooks are in place, and tabs land on {}; `tabs enter` starts one", settings.shared_branch));
    context.ui.finish(json!({ "shared": settings.shared_root, "shared_branch": settings.shared_branch }))
}

pub fn uninstall(context: &Context) -> Result<Exit> {
    let remaining: Vec<TabId> = setup::uninstall(&context.project)?.into_iter().map(|tab| tab.id).collect();
    context.ui.say("the hooks and git config are as they were");
    if !remaining.is_empty() {
        context
            .ui
            .say(format!("these tabs keep their files until `tabs --tab ID leave`: {}", text::some_of(&remaining)));
    }
    context.ui.finish(json!({ "tabs": remaining }))
}

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Reinstall the hooks and rebuild damaged records first
    #[arg(long)]
    fix: bool,
}

pub fn doctor(context: &Context, args: &DoctorArgs) -> Result<Exit> {
    if args.fix {
        doctor::fix(&context.project)?;
    }
    // Opened again, so that it sees the config as it is now.
    let findings = doctor::examine(&context.project.in_shared_tree()?)?;
    for Finding { name, ok, detail } in &findings {
        let detail = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        context.ui.print(format!("{} {name}{detail}", if *ok { "ok  " } else { "FAIL" }));
    }
    let problems: Vec<String> = findings
        .iter()
        .filter(|found| !found.ok)
        .map(|found| format!("{} ({})", found.name, found.detail.as_deref().unwrap_or_default()))
        .collect();
    if problems.is_empty() {
        return context.ui.finish(json!({ "ok": true, "checks": findings }));
    }
    let hint = if args.fix { "this needs mending by hand" } else { "to repair it, run: tabs doctor --fix" };
    Err(Error::new(Kind::Config, format!("not in order: {}", problems.join(", ")))
        .hint(hint)
        .fact("ok", false)
        .fact("checks", findings))
}
