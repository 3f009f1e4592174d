//! What a line is found to do, whichever language it is written in.

use std::path::PathBuf;
use std::sync::Arc;

use super::super::effect::{self, Effect};
use super::super::invocation::Invocation;

/// Something that a line does.
pub enum Action {
    Git(Box<GitCommand>),
    /// A file or folder is written or deleted by the command `line`.
    File {
        path: PathBuf,
        change: FileChange,
        line: Arc<str>,
    },
    /// Some files are removed, but which ones is known only once the line runs.
    RemoveSome,
    /// Files may go in this folder, as they do if a `cd` fails.
    RemoveSomeIn(PathBuf),
    KillByName {
        line: String,
    },
    /// `tabs step claim` runs, after which a commit may use a number that would be refused now.
    ClaimStep,
    Unparsed(String),
}

impl Action {
    /// Tells whether this needs no judging, in any tab and any repository.
    pub fn is_harmless(&self) -> bool {
        match self {
            Self::Git(git) => git.is_harmless(),
            Self::ClaimStep => true,
            _ => false,
        }
    }
}

/// Says what a command does to a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileChange {
    /// It is created or added to, and nothing is lost.
    Add,
    /// Its content is changed in place, as by `sed -i`.
    Edit,
    /// Its content is replaced. For a link, that is the content of its target.
    Overwrite,
    /// Another file takes its name.
    Replace,
    Delete,
    /// It is deleted with all that it holds.
    DeleteAll,
    /// It is moved elsewhere with all that it holds.
    MoveAway,
}

impl FileChange {
    /// Tells whether the path is written or moved, rather than deleted.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Delete | Self::DeleteAll)
    }

    /// Tells whether a folder goes with all that it holds.
    pub fn takes_all(self) -> bool {
        matches!(self, Self::DeleteAll | Self::MoveAway)
    }

    /// Tells whether the old content is gone afterwards, and not only moved or edited.
    pub fn destroys(self) -> bool {
        matches!(self, Self::Overwrite | Self::Replace | Self::Delete | Self::DeleteAll)
    }
}

/// A git command in a line, with what the shell around it adds.
pub struct GitCommand {
    pub folder: PathBuf,
    pub invocation: Invocation,
    /// What it reads from the file of `-F`, or else from its input, as far as that is known.
    pub input: String,
    /// Git will not call the tripwire for this command.
    pub monitor_off: bool,
    /// Git will run no hook for this command.
    pub hooks_off: bool,
}

impl GitCommand {
    /// Tells whether this command needs no judging, in any tab and any repository.
    pub fn is_harmless(&self) -> bool {
        let git = &self.invocation;
        // The command line alone does not show what these do, so they are usually left to the tripwire and the hooks.
        let is_left_to_git = match git.verb.as_str() {
            "pull" => self.monitor_off,
            "push" => self.hooks_off,
            "branch" | "fetch" => self.hooks_off && !git.options().positional().is_empty(),
            _ => false,
        };
        !is_left_to_git && effect::of(git, &self.folder) == Effect::Harmless
    }
}
