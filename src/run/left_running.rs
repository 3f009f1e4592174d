//! Notes what an agent's command has left running, where nothing in a process's environment names the session.
//!
//! That must be done as the command returns. Later, nothing would tell whose the process is.

use crate::agents::RanCommand;
use crate::os::{self, Process};
use crate::project::Project;
use crate::tab::{Tab, owner};
use crate::util::error::Result;

fn is_in_group(process: &Process, command: RanCommand) -> bool {
    os::group_of(process.pid) == Some(command.shell)
}

/// Lists the processes that have begun since the command did, and are in its group or come from a shell of its kind.
pub fn candidates(command: RanCommand) -> Vec<Process> {
    let mut found = Process::since(command.shell);
    found.retain(|process| {
        (is_in_group(process, command) || process.variable(command.variable).is_some()) && !process.id().is_ancestor()
    });
    found
}

/// Puts on the tab's record what a command of the calling agent has left running.
pub fn note(project: &Project, tab: &Tab, command: RanCommand) -> Result<()> {
    let Some(agent) = owner::find() else { return Ok(()) };
    // One that has left the group, as with `setsid`, could also come from another session's command. Then it would stand
    // elsewhere, or still be under that agent.
    let has_left_group = |process: &Process| {
        process.folder().is_some_and(|folder| tab.holds(project, &folder))
            && Process::lineage(process.pid)
                .find_map(|above| owner::as_agent(&above))
                .is_none_or(|above| above.id().is_ancestor())
    };
    let mut left = candidates(command);
    left.retain(|process| process.start >= agent.start && (is_in_group(process, command) || has_left_group(process)));
    if left.is_empty() {
        return Ok(());
    }
    Tab::edit(project, &tab.id, |tab| {
        tab.left_running.retain(|process| !process.liveness().is_dead());
        tab.left_running.extend(left.iter().map(Process::id));
        Ok(())
    })
    .map(drop)
}
