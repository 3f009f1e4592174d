//! `tabs snapshot save`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shown;
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::linked::{InRepo, LinkedTab};
use crate::project::Project;
use crate::run::background;
use crate::snapshot::{self, Cause, Reach, Saved, Subject};
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::{notice, text};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("save", "Save this tree's uncommitted work, if it has changed", Impact::Additive, &Run(run))
        .preparation(Preparation::AnyConfig)
        .examples(&["tabs snapshot save"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// In passing, as for an agent's hook
    #[arg(long, hide = true, value_name = "NOTE", num_args = 0..=1, default_missing_value = "while an agent worked")]
    #[serde(skip)]
    routine: Option<String>,
}

#[derive(Serialize)]
struct Response {
    /// A routine snapshot is not shown.
    #[serde(flatten)]
    snapshot: Option<Shown>,
    #[serde(skip)]
    new: bool,
    /// The snapshots of the tab's worktrees of other repositories.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    repos: Vec<InRepo<Shown>>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    if let Some(note) = request.routine {
        return background::logged(&project.state, "snapshot", || {
            snapshot::routine(project, &project.repo.here, &note);
            Ok(Response { snapshot: None, new: false, repos: Vec::new() })
        });
    }
    let tab = Tab::at_worktree(project, &project.repo.here.root).ok().flatten();
    let linked = tab.and_then(|tab| notice::or_warn("other repositories are not saved", LinkedTab::all(project, &tab)));
    let (snapshot, new) = save(project)?;
    let repos = linked.iter().flatten().map(|linked| linked.result(save(&linked.project).map(|(saved, _)| saved)));
    Ok(Response { snapshot: Some(snapshot), new, repos: repos.collect::<Result<_>>()? })
}

/// Saves the tree that the project was opened from, and tells whether that took a new snapshot.
fn save(project: &Project) -> Result<(Shown, bool)> {
    let subject = Subject::tree(project, &project.repo.here)?;
    let Saved { snapshot, new, .. } = snapshot::save(project, &subject, Cause::Manual, Reach::Usual, "by hand")?;
    if !snapshot.skipped.is_empty() {
        notice::warn(format!("not saved: {}", text::some_of(&snapshot.skipped)));
    }
    Ok((Shown(snapshot), new))
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let Some(Shown(snapshot)) = &self.snapshot else { return };
        match self.new {
            true => page.remark(format!("saved {}", text::count(snapshot.files, "uncommitted file"))),
            false => page.remark("nothing has changed since the last snapshot"),
        }
        self.repos
            .iter()
            .for_each(|repo| page.remark(format!("in {}, its work is in snapshot {}", repo.path, repo.result.0.id)));
        page.line(&snapshot.id);
    }
}
