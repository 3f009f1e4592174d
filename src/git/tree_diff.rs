//! Has git show the difference between two trees.

use std::process::Command;

use super::{Git, Objects, Oid, RepoPath, Worktree};
use crate::os;
use crate::util::error::Result;

/// This is one `git diff`, which uses the attributes of a working tree.
pub struct TreeDiff {
    pub objects: Objects,
    pub tree: Worktree,
    pub sides: [Oid; 2],
    /// These count from the top. With none, the whole trees are compared.
    pub pathspecs: Vec<RepoPath>,
    /// The way to this repository, where several are shown together.
    pub prefix: Option<String>,
}

impl TreeDiff {
    fn diff(&self, git: Git, options: &[&str]) -> Git {
        // A diff within a submodule would obey that one's config, which a sandboxed command can write.
        let git = self.objects.storing(git).args(["diff", "--submodule=short"]).args(options);
        let prefixes =
            self.prefix.iter().flat_map(|way| [format!("--src-prefix=a/{way}/"), format!("--dst-prefix=b/{way}/")]);
        let git = git.args(prefixes).args(self.sides.map(|side| side.to_string())).arg("--");
        git.args(self.pathspecs.iter().map(|path| os::path_from_bytes(path.as_ref())))
    }

    /// Lists the paths that differ.
    pub fn paths(&self) -> Result<Vec<RepoPath>> {
        let listing = self.diff(self.tree.git(), &["--name-only", "--no-renames", "-z"]).run()?;
        Ok(super::command::split_items(&listing).map(RepoPath::from_bytes).collect())
    }

    /// Returns the patch, or with `stat` its summary, with no colour and through none of the user's programs.
    pub fn plain(&self, stat: bool) -> Result<Vec<u8>> {
        let form = if stat { "--stat" } else { "--patch" };
        self.diff(self.tree.git(), &["--no-color", "--no-ext-diff", "--no-textconv", form]).run()
    }

    /// Returns the command that shows it through the user's pager, and as their config says.
    pub fn for_user(&self, stat: bool) -> Result<Command> {
        // The cache of converted text is a ref, which would be left pointing into the temporary store.
        let query = ["config", "--name-only", "--get-regexp", r"^diff\..*\.cachetextconv$"];
        let caches = self.tree.git().args(query).text_if_yes()?.unwrap_or_default();
        let git = caches.lines().fold(self.tree.git(), |git, key| git.config(key, "false"));
        self.diff(git, if stat { &["--stat"] } else { &[] }).into_command()
    }
}
