//! `tabs snapshot`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Context, Exit, table};
use crate::os::files;
use crate::snapshot::{self, Cause, Reach, Saved, Snapshot, Subject};
use crate::util::error::Result;
use crate::util::{notice, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save this tree's uncommitted work, if it has changed
    Save {
        /// In passing, as for an agent's hook
        #[arg(long, hide = true, value_name = "NOTE", num_args = 0..=1, default_missing_value = "while an agent worked")]
        routine: Option<String>,
    },
    /// List this tree's snapshots, newest first
    List {
        /// List every tree's, ended tabs' too
        #[arg(long)]
        all: bool,
    },
    /// Put a snapshot's files back, first saving what they replace
    Restore {
        /// The snapshot; by default this tree's newest
        id: Option<String>,
        /// Write the files into this folder instead
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
}

fn describe(snapshot: &Snapshot) -> Value {
    let Snapshot { id, time, tree, tab, cause, note, head, files, skipped, content: _ } = snapshot;
    json!({ "id": id, "time": time, "tree": tree, "tab": tab, "cause": cause, "note": note, "head": head, "files": files, "skipped": skipped })
}

pub fn run(context: &Context, command: Command) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    match command {
        Command::Save { routine: Some(note) } => {
            snapshot::routine(project, &project.repo.here, &note);
            Ok(Exit::DONE)
        }
        Command::Save { routine: None } => {
            let subject = Subject::tree(project, &project.repo.here)?;
            let Saved { snapshot, new } = snapshot::save(project, &subject, Cause::Manual, Reach::Usual, "by hand")?;
            ui.say(if new {
                format!("saved {}", text::count(snapshot.files, "uncommitted file"))
            } else {
                "nothing has changed since the last snapshot".to_owned()
            });
            if !snapshot.skipped.is_empty() {
                notice::warn(format!("not saved: {}", text::some_of(&snapshot.skipped)));
            }
            ui.print(&snapshot.id);
            ui.finish(describe(&snapshot))
        }
        Command::List { all } => {
            let snapshots = snapshot::list(project, Some(project.repo.here.root.as_path()).filter(|_| !all))?;
            let cells = |snapshot: &Snapshot| {
                let tree = if all { files::name_of(&snapshot.tree) } else { String::new() };
                let skipped = text::some_of(snapshot.losses().map(|skipped| &skipped.path));
                [
                    snapshot.id.clone(),
                    snapshot.time.age().rough(),
                    tree,
                    snapshot.files.to_string(),
                    snapshot.note.clone(),
                    skipped,
                ]
            };
            table::print(ui, ["ID", "AGE", "TREE", "FILES", "TAKEN", "SKIPPED"], snapshots.iter().map(cells));
            ui.finish(json!({ "snapshots": snapshots.iter().map(describe).collect::<Vec<Value>>() }))
        }
        Command::Restore { id, to } => {
            let caller = context.caller().ok().and_then(|caller| caller.tab).map(|tab| tab.id);
            let restored = snapshot::restore(project, caller.as_ref(), id.as_deref(), to.as_deref())?;
            ui.say(format!("restored {} from snapshot {}", text::count(restored.paths.len(), "file"), restored.id));
            restored.undo.iter().for_each(|undo| ui.say(format!("what they replaced is in snapshot {undo}")));
            if !restored.kept.is_empty() {
                notice::warn(format!(
                    "sidecar files that have changed since were left alone (--to gets the old ones): {}",
                    text::some_of(&restored.kept)
                ));
            }
            ui.finish(restored)
        }
    }
}
