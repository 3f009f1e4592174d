//! `tabs undo`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Command, Context, Door, Impact, Page, Render, Run};
use crate::clones;
use crate::linked::InRepo;
use crate::undo::{self, Asker, UndoOptions, Undone};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "undo",
    "Reverse a promote, sync, leave, restore or destructive git command, and keep what came later",
    Impact::Destructive,
    &Run(run),
)
.leaves_folder()
.for_whole_tab()
.examples(&["tabs undo", "tabs undo --dry-run 3f9a1c"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The operation, as `tabs log` lists it; by default this tab's last, or for a person the last of anyone's
    id: Option<String>,
    /// Only say what would be done
    #[arg(long)]
    #[serde(default)]
    dry_run: bool,
    /// Refuse if a branch that the operation moved has moved again
    #[arg(long)]
    #[serde(default)]
    exact: bool,
}

fn run(context: &Context, request: Request) -> Result<Undone> {
    let (project, call) = (&context.project, &context.call);
    let asker = Asker::identify(project, call.tab.as_ref(), &call.folder, call.door == Door::Mcp)?;
    let options = UndoOptions { dry_run: request.dry_run, exact: request.exact };
    let undone = undo::undo(project, &asker, request.id.as_deref(), options)?;
    if undone.id.is_some() {
        clones::try_announce(project);
    }
    Ok(undone)
}

impl Render for Undone {
    fn render(&self, page: &mut Page) {
        let operation = &self.undone;
        let by = operation.tab.as_ref().map(|tab| format!(" of tab {tab}")).unwrap_or_default();
        let what = format!("{} {}{by}: {}", operation.kind, operation.id, text::one_line(&operation.text));
        match (self.actions.is_empty() && self.repos.is_empty(), self.dry_run) {
            (true, _) => {
                page.remark(format!("nothing is left to undo of {what}"));
                page.remark("`tabs snapshot list --all` shows the saved files of every tree");
            }
            (false, true) => page.remark(format!("would undo {what}")),
            (false, false) => page.remark(format!("undid {what}")),
        }
        self.actions.iter().for_each(|action| page.remark(format!("  {action}")));
        for InRepo { path, result } in &self.repos {
            result.actions.iter().for_each(|action| page.remark(format!("  in {path}: {action}")));
        }
        self.id.iter().for_each(|id| page.remark(format!("to redo it, run: tabs undo {id}")));
        if let Some(earlier) = self.earlier.as_ref().filter(|_| !self.dry_run) {
            page.remark(format!("to go further back, run: tabs undo {earlier}"));
        }
    }
}
