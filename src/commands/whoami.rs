//! `tabs whoami`.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::cleanup;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::{notice, text};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("whoami", "Show this tab", Impact::Additive, &Run(run))
    .leaves_folder()
    .for_whole_tab()
    .examples(&["tabs whoami --json"]);

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    json: Value,
    #[serde(skip)]
    tab: Tab,
    #[serde(skip)]
    sidecar: PathBuf,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    let (project, tab) = (&context.project, context.tab()?);
    notice::or_warn("dead tabs were not cleaned up", cleanup::gc::in_passing(project, &tab.id));
    Ok(Response { json: tab.to_json(project), sidecar: tab.sidecar(project).root, tab })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let (tab, liveness) = (&self.tab, self.tab.liveness());
        page.line(&tab.id);
        let doubt = liveness.doubt().map(|why| format!(": {why}")).unwrap_or_default();
        page.remark(format!("{} is {}{doubt}", tab.describe(), liveness.word()));
        tab.task.iter().for_each(|task| page.remark(format!("task:     {}", text::one_line(task))));
        tab.worktree.iter().for_each(|root| page.remark(format!("worktree: {}", root.display())));
        page.remark(format!("sidecar:  {}", self.sidecar.display()));
    }
}
