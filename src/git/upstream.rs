//! Finds a branch's counterpart on a remote, and builds the git command lines that talk to it.

use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{Branch, Expect, Git, Oid, Repo};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// This is a branch on a remote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    pub remote: String,
    pub branch: Branch,
}

/// This says where a remote's URL leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The host's name, in lower case and without a port.
    pub host: String,
    /// The port, where the URL is a web address and gives one.
    pub web_port: Option<u16>,
    /// The repository's path on the host, as in `owner/name`.
    pub path: String,
    pub is_ssh: bool,
}

impl Location {
    fn of(url: &gix::Url) -> Option<Self> {
        let is_ssh = url.scheme == gix::url::Scheme::Ssh;
        let path = url.path.to_str_lossy().trim_matches('/').trim_end_matches(".git").to_owned();
        Some(Self { host: url.host()?.to_lowercase(), web_port: url.port.filter(|_| !is_ssh), path, is_ssh })
    }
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

    /// Lists where a remote is: as its URL is written, and as `insteadOf` rewrites that. A folder has no location.
    pub fn locations(&self, remote: &str) -> Vec<Location> {
        let written =
            self.config(&format!("remote.{remote}.url")).and_then(|url| gix::url::parse(url.as_bytes().as_bstr()).ok());
        let used = self.gix.find_remote(remote).ok().and_then(|it| it.url(gix::remote::Direction::Fetch).cloned());
        let mut locations: Vec<Location> = written.iter().chain(&used).filter_map(Location::of).collect();
        locations.dedup();
        locations
    }

    /// Has a plain `git pull` or `git push` on a local branch go to its counterpart.
    pub fn set_upstream(&self, local: &Branch, upstream: &Upstream) -> Result<()> {
        let config = self.here.local_config();
        config.set(&format!("branch.{local}.remote"), Some(&upstream.remote))?;
        config.set(&format!("branch.{local}.merge"), Some(&upstream.branch.full()))
    }

    /// Deletes the local ref that follows a remote branch.
    pub fn forget_tracking_ref(&self, upstream: &Upstream) -> Result<()> {
        self.git().no_hooks().args(["update-ref", "-d", &upstream.tracking_ref()]).run().map(drop)
    }

    /// Lists every value of a key that may have several, as a remote's URLs and refspecs may.
    pub fn config_values(&self, key: &str) -> Vec<String> {
        self.gix.config_snapshot().plumbing().strings(key).iter().flatten().map(ToString::to_string).collect()
    }

    /// Fails unless a remote has this name.
    pub fn require_remote(&self, name: &str) -> Result<()> {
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

    /// Returns the shell line that fetches the remote's ref `source` into the tracking ref.
    pub fn fetch_line(&self, source: &str) -> String {
        let refspec = format!("+{source}:{}", self.tracking_ref());
        text::shell_line(&[&["git"], &Self::FETCH[..], &["--", &self.remote, &refspec]].concat())
    }

    /// Returns the shell line that pushes `commit` to the branch, or deletes that. With a `lease` it replaces whatever
    /// the branch has, provided that the branch is as expected.
    pub fn push_line(&self, commit: Option<Oid>, lease: Option<Expect>) -> String {
        let refspec = format!("{}:{}", commit.map(String::from).unwrap_or_default(), self.branch.full());
        let lease = lease.map(|expected| match expected {
            Expect::Absent => format!("--force-with-lease={}:", self.branch.full()),
            Expect::At(id) => format!("--force-with-lease={}:{id}", self.branch.full()),
        });
        let words = ["git", "push", "--no-follow-tags"].into_iter().chain(lease.as_deref());
        text::shell_line(&words.chain(["--", &self.remote, &refspec]).collect::<Vec<&str>>())
    }

    /// Returns the shell line that sends a commit's files of Git LFS, which is for where no hook will.
    pub fn lfs_push_line(&self, commit: Oid) -> String {
        text::shell_line(&["git", "lfs", "push", "--", &self.remote, &commit.to_string()])
    }

    /// Tells from the output of a push that the branch takes changes only through pull requests. These are the words
    /// of GitHub, GitLab and Gitea.
    pub fn is_protected(output: &[u8]) -> bool {
        let said = output.to_lowercase();
        said.contains_str("protected branch") || said.contains_str("through a pull request")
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

impl std::fmt::Display for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.remote, self.branch)
    }
}
