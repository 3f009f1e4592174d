//! Reads refs, and moves them only from a value that the caller has seen.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::command::GitError;
use super::ref_locks::STAGED;
use super::{Branch, Git, Oid, Repo, Worktree};
use crate::os::{Lock, access, files};
use crate::util::error::{Error, Kind, Result};
use crate::util::notice::Waiting;
use crate::util::text;

/// Another program's lock on a ref is waited for this long.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// This is the value that a ref must still have for a swap to happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Absent,
    At(Oid),
}

impl From<Option<Oid>> for Expect {
    fn from(seen: Option<Oid>) -> Self {
        seen.map_or(Self::Absent, Self::At)
    }
}

/// This says what a working tree has checked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    On(Branch),
    Detached(Oid),
}

impl Head {
    /// Returns the branch, or `None` if `HEAD` is detached.
    pub fn branch(&self) -> Option<&Branch> {
        match self {
            Self::On(branch) => Some(branch),
            Self::Detached(_) => None,
        }
    }
}

impl Repo {
    /// Returns the value of a ref under `refs/`. A ref that cannot be read is an error, never `None`.
    pub fn read_ref(&self, name: &str) -> Result<Option<Oid>> {
        if self.reftable {
            return Ok(self.ask_git_for_refs(&[name])?.remove(name));
        }
        // The loose file is read first, as `pack-refs` writes the pack before it drops that file.
        match self.gix.refs.try_find_loose(name)?.map(|loose| loose.target) {
            Some(gix::refs::Target::Object(id)) => Ok(Some(Oid(id))),
            Some(gix::refs::Target::Symbolic(_)) => {
                self.git().args(["rev-parse", "--verify", name]).object_id().map(Some)
            }
            None => self.packed_ref(name),
        }
    }

    /// Returns what `packed-refs` has for a ref, whether or not a loose file overrides that.
    pub fn packed_ref(&self, name: &str) -> Result<Option<Oid>> {
        let Some(packed) = self.gix.refs.open_packed_buffer()? else { return Ok(None) };
        Ok(packed.try_find(name)?.map(|found| Oid(found.target())))
    }

    /// Lists the direct refs under folders such as `refs/heads/`, by full name.
    pub fn list_refs(&self, folders: &[&str]) -> Result<BTreeMap<String, Oid>> {
        if self.reftable {
            return self.ask_git_for_refs(folders);
        }
        let mut refs: BTreeMap<String, Oid> = BTreeMap::new();
        for folder in folders {
            for path in files::walk(&self.common_dir.join(folder))? {
                let name = path.strip_prefix(&self.common_dir).unwrap_or(&path).to_string_lossy().into_owned();
                if name.ends_with(".lock") || name.contains("/.") {
                    continue;
                }
                // A loose ref that vanishes here is found in the pack, which is read afterwards.
                // gix's own iterator reads the pack first, and so can miss it.
                let Some(content) = files::read(&path)?.filter(|content| !content.starts_with(b"ref:")) else {
                    continue;
                };
                let damaged = |_| {
                    Error::new(Kind::Record, format!("the ref {name} is damaged"))
                        .hint("`tabs doctor --fix` rebuilds a record under refs/tabs/")
                };
                refs.insert(name.clone(), String::from_utf8_lossy(&content).parse().map_err(damaged)?);
            }
        }
        if let Some(packed) = self.gix.refs.open_packed_buffer()? {
            for folder in folders {
                for found in packed.iter_prefixed((*folder).into())? {
                    let found = found?;
                    refs.entry(found.name.as_bstr().to_string()).or_insert(Oid(found.target()));
                }
            }
        }
        Ok(refs)
    }

    fn ask_git_for_refs(&self, patterns: &[&str]) -> Result<BTreeMap<String, Oid>> {
        let listing = self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]).args(patterns).text()?;
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, name)| Ok((name.to_owned(), id.parse()?)))
            .collect()
    }

    /// Reads the `HEAD` of a working tree.
    pub fn head(&self, tree: &Worktree) -> Result<Head> {
        let text = if !self.reftable {
            files::read_text(&tree.git_dir.join("HEAD"))?.unwrap_or_default()
        } else if let Some(name) = tree.git_without_files().args(["symbolic-ref", "-q", "HEAD"]).text_if_yes()? {
            name
        } else {
            tree.git_without_files().args(["rev-parse", "--verify", "HEAD"]).text()?
        };
        let text = text.trim_start_matches("ref:").trim();
        Branch::from_ref(text).map_or_else(|| text.parse().map(Head::Detached), |branch| Ok(Head::On(branch)))
    }

    /// Returns the commit that a tree has checked out, or `None` on a branch that has no commit yet.
    pub fn head_commit(&self, tree: &Worktree) -> Result<Option<Oid>> {
        match self.head(tree)? {
            Head::On(branch) => self.read_ref(&branch.full()),
            Head::Detached(id) => Ok(Some(id)),
        }
    }

    /// Points a record's ref at `new`, or deletes it. It returns false if the ref no longer had the expected value.
    pub fn swap_record(&self, lock: &Lock, name: &str, expect: Expect, new: Option<Oid>) -> Result<bool> {
        let mut locks = self.ref_locks(name, new.is_none(), None);
        // Git passes over a name that ends like a lock's. It is noted with the locks, to be cleared with them.
        let staged = self.common_dir.join(format!("{STAGED}{}.lock", text::nonce()));
        locks.push(staged.clone());
        self.swap(lock, name, expect, new, &locks, || {
            self.swap_loose_ref(name, expect, new, &staged).unwrap_or_else(|| {
                self.update_ref(self.git().no_hooks().in_new_group(), lock, name, expect, new, "tabs")
            })
        })
    }

    /// Moves or deletes a branch from `tree`, with its reflog and the user's own hooks. It returns false if the branch
    /// no longer had the expected value.
    pub fn swap_branch(
        &self,
        lock: &Lock,
        tree: &Worktree,
        branch: &Branch,
        expect: Expect,
        new: Option<Oid>,
        why: &str,
    ) -> Result<bool> {
        let name = branch.full();
        self.swap(lock, &name, expect, new, &self.ref_locks(&name, new.is_none(), Some(tree)), || {
            self.update_ref(self.skipping_ref_hook(tree.git()), lock, &name, expect, new, why)
        })
    }

    /// Fails unless this process may write the ref of this full name.
    pub fn require_writable_ref(&self, name: &str) -> Result<()> {
        access::require_replaceable(self.ref_locks(name, false, None))
    }

    fn old_value(&self, expect: Expect) -> Oid {
        match expect {
            Expect::Absent => self.objects.null_id(),
            Expect::At(id) => id,
        }
    }

    fn update_ref(&self, git: Git, lock: &Lock, name: &str, expect: Expect, new: Option<Oid>, why: &str) -> Result<()> {
        let change = new.map_or(["-d".to_owned(), name.to_owned()], |new| [name.to_owned(), new.to_string()]);
        let git = git.args(["update-ref", "-m", why]).args(change).arg(self.old_value(expect).to_string());
        git.holding(lock)?.run().map(drop)
    }

    fn swap(
        &self,
        lock: &Lock,
        name: &str,
        expect: Expect,
        new: Option<Oid>,
        locks: &[PathBuf],
        attempt: impl Fn() -> Result<()>,
    ) -> Result<bool> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        let (mut unexplained, mut waiting): (u32, Waiting) = (0, Waiting::begin());
        loop {
            let Err(error) = self.with_lock_note(lock, locks, new, &attempt)? else { return Ok(true) };
            if Expect::from(self.read_ref(name)?) != expect {
                return Ok(false);
            }
            match locks.iter().find(|path| path.exists()) {
                Some(held) if Instant::now() > deadline => {
                    return Err(Error::new(
                        Kind::Git,
                        format!("cannot update {name}: {} is in the way", held.display()),
                    )
                    .hint("wait for the git command that holds it; if none is running, remove that file"));
                }
                Some(held) => {
                    tracing::debug!(target: "lock", "{} is held by a git command", held.display());
                    waiting.name(|| format!("the git command that holds {}", held.display()));
                    std::thread::sleep(Duration::from_millis(10));
                }
                // The rival's lock may have gone just now. A hook's veto will repeat.
                None if unexplained < 4 && error.find().is_some_and(GitError::met_a_lock) => unexplained += 1,
                None => return Err(error),
            }
        }
    }
}
