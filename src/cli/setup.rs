//! `tabs init` and `tabs uninstall`.

use serde_json::json;

use super::{Context, Exit};
use crate::error::Result;
use crate::name::TabId;
use crate::project::Settings;
use crate::{setup, text};

pub fn init(context: &Context) -> Result<Exit> {
    let settings: Settings = setup::init(&context.project)?;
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
