//! Makes a tab of each worktree that an agent asks for, and ends it again.

use std::path::{Path, PathBuf};

use crate::cleanup::WithWork;
use crate::os::files;
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::{EnterOptions, Tab, owner};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;
use crate::{cleanup, setup};

/// Starts a tab with a name like this one, and returns its folder.
pub fn create(project: &Project, name: &str) -> Result<PathBuf> {
    let stem = name
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|part| !part.is_empty())
        .collect::<Vec<&str>>()
        .join("-");
    let stem: TabId =
        stem[..stem.floor_char_boundary(80)].parse().or_else(|_| "agent".parse()).map_err(Error::usage)?;
    let other = || format!("{stem}-{}", &text::nonce()[..4]).parse().map_err(Error::usage);
    // The name must not lead to the tab of the session that asks, which would then end with the worktree.
    let is_session = Tab::get(project, &stem).is_ok_and(|tab| tab.is_unnamed);
    let mut id = if is_session { other()? } else { stem.clone() };
    loop {
        match setup::enter(
            project,
            &EnterOptions { id: Some(id.clone()), owner: owner::find(), ..EnterOptions::default() },
        ) {
            // The name belongs to another agent's tab.
            Err(error) if id == stem && matches!(error.kind, Kind::Refused | Kind::Undecided | Kind::Usage) => {
                id = other()?;
            }
            entered => return Ok(entered?.tab.folder(project)),
        }
    }
}

/// Ends the tab that has this worktree, unless work would be lost.
pub fn remove(project: &Project, path: &Path) -> Result<()> {
    match Tab::at_worktree(project, &files::resolve(path))? {
        Some(tab) => cleanup::leave(project, &tab.id, WithWork::Refuse).map(drop),
        None if path.exists() => {
            Err(Error::new(Kind::NoTab, format!("{} is no tab's worktree, so it was left alone", path.display())))
        }
        None => Ok(()),
    }
}
