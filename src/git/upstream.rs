//! Finds a branch's counterpart on a remote, and builds the git command lines that talk to it.

use gix::bstr::ByteSlice;

use super::{Branch, Git, Oid, Repo};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// This is a branch on a remote.
pub struct Upstream {
    pub remote: String,
    branch: Branch,
}

impl Repo {
    /// Returns the counterpart of a local branch. That is on `remote` if one is given, and otherwise it is the branch's
    /// own upstream, or its namesake on `origin`.
    pub fn upstream(&self, local: &Branch, remote: Option<&str>) -> Result<Upstream> {
        let tracked = self.config(&format!("branch.{local}.remote")).filter(|name| name != ".");
        let remote = remote.map(str::to_owned).or(tracked.clone()).unwrap_or_else(|| "origin".to_owned());
        self.require_remote(&remote)?;
        let merge = self.config(&format!("branch.{local}.merge")).filter(|_| tracked.as_ref() == Some(&remote));
        Ok(Upstream { remote, branch: merge.as_deref().and_then(Branch::from_ref).unwrap_or(local.clone()) })
    }

    /// Lists every value of a key that may have several, as a remote's URLs and refspecs may.
    pub fn config_values(&self, key: &str) -> Vec<String> {
        self.gix.config_snapshot().plumbing().strings(key).iter().flatten().map(ToString::to_string).collect()
    }

    /// Fails unless a remote has this name.
    pub(super) fn require_remote(&self, name: &str) -> Result<()> {
        if self.subsections("remote").iter().any(|known| known == name) {
            return Ok(());
        }
        let hint = format!("add it with: git remote add {} URL", text::quote(name));
        Err(Error::new(Kind::Config, format!("this repository has no remote called {name}")).hint(hint))
    }
}

impl Upstream {
    /// These variables keep git from asking for credentials. They also keep its messages in English, as some are read
    /// below.
    pub const NO_PROMPTS: [(&'static str, &'static str); 5] = [
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ASKPASS", ""),
        ("SSH_ASKPASS_REQUIRE", "never"),
        ("GCM_INTERACTIVE", "never"),
        ("LANGUAGE", "en"),
    ];

    /// Sets [`Self::NO_PROMPTS`] for a command.
    pub(super) fn without_prompts(git: Git) -> Git {
        Self::NO_PROMPTS.into_iter().fold(git, |git, (name, value)| git.env(name, value))
    }

    /// These arguments start a fetch that does nothing beyond its refspec.
    pub(super) const FETCH: [&'static str; 6] =
        ["fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules"];

    /// Returns the name of the local ref that follows the remote branch.
    pub fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}/{}", self.remote, self.branch)
    }

    /// Returns the shell line that fetches the branch into its tracking ref.
    pub fn fetch_line(&self) -> String {
        let refspec = format!("+{}:{}", self.branch.full(), self.tracking_ref());
        text::shell_line(&[&["git"], &Self::FETCH[..], &["--", &self.remote, &refspec]].concat())
    }

    /// Returns the shell line that pushes `commit` to the branch, without force. It first sends the files of Git LFS if
    /// `with_lfs`, which is for where no hook will.
    pub fn push_line(&self, commit: Oid, with_lfs: bool) -> String {
        let refspec = format!("{commit}:{}", self.branch.full());
        let push = text::shell_line(&["git", "push", "--no-follow-tags", "--", &self.remote, &refspec]);
        let lfs = text::shell_line(&["git", "lfs", "push", "--", &self.remote, &commit.to_string()]);
        if with_lfs { format!("{lfs} && {push}") } else { push }
    }

    /// Tells from the output of a fetch that the remote has no such branch.
    pub fn lacks_branch(output: &[u8]) -> bool {
        output.contains_str("couldn't find remote ref")
    }

    /// Tells from git's output that another command held a ref's lock.
    pub fn was_busy(output: &[u8]) -> bool {
        output.contains_str("cannot lock ref") || output.contains_str("failed to lock")
    }

    /// Tells from the output of a push that the remote did not take it.
    pub fn was_rejected(output: &[u8]) -> bool {
        output.contains_str("rejected]") || output.contains_str("failed to push some refs")
    }
}
