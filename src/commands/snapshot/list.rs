//! `tabs snapshot list`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shown;
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::os::files;
use crate::snapshot;
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("list", "List this tree's snapshots, newest first", Impact::ReadOnly, &Run(run))
        .preparation(Preparation::AnyConfig)
        .examples(&["tabs snapshot list --all"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// List every tree's, ended tabs' too
    #[arg(long)]
    #[serde(default)]
    all: bool,
}

#[derive(Serialize)]
struct Response {
    snapshots: Vec<Shown>,
    #[serde(skip)]
    of_all_trees: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let snapshots = snapshot::list(project, Some(project.repo.here.root.as_path()).filter(|_| !request.all))?;
    Ok(Response { snapshots: snapshots.into_iter().map(Shown).collect(), of_all_trees: request.all })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let cells = |Shown(snapshot): &Shown| {
            [
                snapshot.id.clone(),
                snapshot.time.age().rough(),
                if self.of_all_trees { files::name_of(&snapshot.tree) } else { String::new() },
                snapshot.files.to_string(),
                snapshot.note.clone(),
                text::some_of(snapshot.losses().map(|skipped| &skipped.path)),
            ]
        };
        page.table(["ID", "AGE", "TREE", "FILES", "TAKEN", "#[serde(skip)]PED"], self.snapshots.iter().map(cells));
    }
}
