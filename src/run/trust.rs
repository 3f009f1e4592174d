//! Commands from `.tabs.toml` run only once a user has trusted them, so a clone runs no code by itself.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{Check, Config, Generated, OtherPlace, OuterPath};
use crate::operation;
use crate::project::Project;
use crate::store::Versioned;
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// The hint for a command that only a person may run, outside any sandbox.
pub const ASK_A_PERSON: &str = "ask the user to run this command in a terminal of their own";

/// The commands in `.tabs.toml`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Commands {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prepare: Vec<String>,
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    pub checks: Vec<Check>,
    pub generated: Vec<Generated>,
    /// The other repositories and the folders that `tabs` may write in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<OuterPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<OuterPath>,
}

impl Versioned for Commands {}

impl Commands {
    fn of(config: &Config) -> Self {
        Self {
            prepare: config.worktree.prepare.clone(),
            setup: config.worktree.setup.clone(),
            teardown: config.worktree.teardown.clone(),
            checks: config.check.clone(),
            generated: config.generated.clone(),
            repos: config.repo.iter().map(|repo| repo.path.clone()).collect(),
            folders: config.folder.iter().map(|folder| folder.path.clone()).collect(),
        }
    }

    /// Lists the paths outside the repository among them.
    pub fn places(&self) -> impl Iterator<Item = &OuterPath> {
        self.repos.iter().chain(&self.folders)
    }

    /// Lists every shell line among them.
    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.prepare
            .iter()
            .chain(&self.setup)
            .chain(&self.teardown)
            .chain(self.checks.iter().map(|check| &check.run))
            .chain(self.generated.iter().map(|rule| &rule.run))
    }
}

fn path(project: &Project) -> PathBuf {
    project.state.trusted()
}

/// Trusts the commands as they are now.
pub fn grant(project: &Project) -> Result<Commands> {
    let commands = Commands::of(project.config()?);
    project.state.require_unsandboxed("trusting commands").map_err(|error| error.hint(ASK_A_PERSON))?;
    project.state.write_protected(&path(project), &commands)?;
    operation::record(project, None, "trust", format!("trusted {}", text::count(commands.lines().count(), "command")));
    Ok(commands)
}

/// Returns the commands as they were last trusted.
pub fn trusted(project: &Project) -> Result<Commands> {
    let stored = project.state.read_protected(&path(project));
    Ok(stored.map_err(|error| error.hint("`tabs trust` writes it anew"))?.unwrap_or_default())
}

/// Refuses an entry of `[[repo]]` or `[[folder]]` that is not among the trusted ones of its kind.
pub fn require_place(place: &OtherPlace, trusted: &[OuterPath]) -> Result<()> {
    if trusted.contains(&place.path) {
        return Ok(());
    }
    Err(Error::refused(format!(
        ".tabs.toml names {}, which was never trusted",
        text::one_line(&place.path.to_string())
    ))
    .hint("if tabs may write there, run: tabs trust"))
}

/// Warns if the commands in the config are not the ones last trusted.
pub fn warn_if_changed(project: &Project) -> Result<()> {
    if trusted(project)? != Commands::of(project.config()?) {
        notice::warn(
            "the commands in .tabs.toml are not the ones last trusted, and only those run; read them, then run `tabs trust`",
        );
    }
    Ok(())
}

/// Returns the trusted commands for a landing, and fails if the config has a check or generator that was never trusted.
///
/// Skipping such a check would let through what it is there to stop.
pub fn require(project: &Project) -> Result<Commands> {
    let (trusted, config) = (trusted(project)?, project.config()?);
    let times = |checks: &[Check], check: &Check| checks.iter().filter(|other| other.name == check.name).count();
    let checks = config.check.iter().filter(|check| times(&config.check, check) > times(&trusted.checks, check));
    let generators =
        config.generated.iter().filter(|rule| trusted.generated.iter().all(|known| known.paths != rule.paths));
    let new = text::some_of(
        checks
            .map(|check| format!("check {}", check.name.0))
            .chain(generators.map(|rule| format!("the generator of {}", text::some_of(&rule.paths)))),
    );
    if new.is_empty() {
        return Ok(trusted);
    }
    Err(Error::refused(format!(".tabs.toml has commands that were never trusted: {new}"))
        .hint("read them, then run: tabs trust"))
}
