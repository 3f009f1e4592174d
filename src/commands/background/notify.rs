//! `tabs notify`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Done;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::os::{Pid, Process};
use crate::project::Project;
use crate::run::background::{self, BackgroundJob, NOTIFY};
use crate::status::notify;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(NOTIFY, "Run tabs.notify for whatever is new", Impact::Destructive, &Run(run))
        .preparation(Preparation::Background);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// First wait until this process has ended
    #[arg(long)]
    after: Option<Pid>,
}

fn run(context: &Context, request: Request) -> Result<Done> {
    let (project, state) = (&context.project, &context.project.state);
    if let Some(process) = request.after.and_then(Process::find) {
        // A program that waits for all of its children would wait for ever, so this must not be one.
        if Process::find(std::process::id()).is_some_and(|this| this.parent == process.pid) {
            return BackgroundJob::NotifyAfter(process.pid).start(project).map(|_| Done {});
        }
        while process.still_runs() && state.root().exists() {
            std::thread::sleep(Duration::from_millis(500));
        }
    }
    // The config may have changed during the wait, and the repository may be gone.
    let look = || if state.root().exists() { notify::send_new(&Project::at_shared(&project.shared)?) } else { Ok(()) };
    background::logged(state, NOTIFY, look).map(|()| Done {})
}
