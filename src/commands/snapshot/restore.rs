//! `tabs snapshot restore`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::snapshot::{self, Restored};
use crate::util::error::Result;
use crate::util::{notice, text};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "restore",
    "Put a snapshot's files back, first saving what they replace",
    Impact::Destructive,
    &Run(run),
)
.preparation(Preparation::AnyConfig)
.examples(&["tabs snapshot restore", "tabs snapshot restore --to ../recovered"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The snapshot; by default this tree's newest
    id: Option<String>,
    /// Write the files into this folder instead
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

fn run(context: &Context, request: Request) -> Result<Restored> {
    let project = &context.project;
    if request.to.is_none() {
        context.require_chosen_tree()?;
    }
    let to = request.to.map(|to| project.folder.join(to));
    let restored = snapshot::restore(project, context.actor().as_ref(), request.id.as_deref(), to.as_deref())?;
    if !restored.kept.is_empty() {
        notice::warn(format!(
            "sidecar files that have changed since were left alone (--to gets the old ones): {}",
            text::some_of(&restored.kept)
        ));
    }
    Ok(restored)
}

impl Render for Restored {
    fn render(&self, page: &mut Page) {
        page.remark(format!("restored {} from snapshot {}", text::count(self.paths.len(), "file"), self.id));
        self.undo.iter().for_each(|undo| page.remark(format!("what they replaced is in snapshot {undo}")));
    }
}
