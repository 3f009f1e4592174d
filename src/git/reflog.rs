//! Reads where a branch or a tree's `HEAD` has been, and how commits reached a remote.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::{Branch, Oid, Repo, Worktree};
use crate::os::files;
use crate::util::error::{AtPath, Result};

/// Only the end of a long reflog is read: about 1,500 entries.
const TAIL_BYTES: u64 = 256 << 10;
const TAIL_ENTRIES: &str = "--max-count=1500";

/// This is one move of a ref.
pub struct ReflogEntry {
    /// The ref went to this commit. It came from where the entry before went.
    pub to: Oid,
    pub message: String,
}

/// Says whether a remote has some commits, and who had them first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnRemote {
    No,
    /// This clone had them first.
    Pushed,
    /// The remote had one of them first, or no reflog can say.
    Fetched,
}

impl Repo {
    /// Finds out from the remote-tracking branches and their reflogs how these commits came to be on a remote.
    pub fn on_remote(&self, commits: &[Oid]) -> Result<OnRemote> {
        let mut answer = OnRemote::No;
        for commit in commits {
            let mut arrivals = Vec::new();
            for name in self.refs_containing(&[*commit])?.iter().filter(|name| name.starts_with("refs/remotes/")) {
                let log = self.reflog(&self.here, &self.common_dir, name)?;
                let first = log.partition_point(|entry| !self.objects.is_ancestor(*commit, entry.to).unwrap_or(false));
                arrivals.push(log.get(first).is_some_and(|entry| entry.message == "update by push"));
            }
            match arrivals.contains(&true) {
                true => answer = OnRemote::Pushed,
                false if !arrivals.is_empty() => return Ok(OnRemote::Fetched),
                false => {}
            }
        }
        Ok(answer)
    }

    /// Reads the reflog of a branch, oldest first. It is empty where git keeps none.
    pub fn branch_reflog(&self, branch: &Branch) -> Result<Vec<ReflogEntry>> {
        self.reflog(&self.here, &self.common_dir, &branch.full())
    }

    /// Reads the reflog of a tree's `HEAD` in the same way.
    pub fn head_reflog(&self, tree: &Worktree) -> Result<Vec<ReflogEntry>> {
        self.reflog(tree, &tree.git_dir, "HEAD")
    }

    fn reflog(&self, tree: &Worktree, git_dir: &Path, name: &str) -> Result<Vec<ReflogEntry>> {
        let entry = |id: &str, message: &str| {
            Some(ReflogEntry { to: id.parse().ok().filter(|id: &Oid| !id.is_null())?, message: message.to_owned() })
        };
        if self.reftable {
            let walk = ["log", "-g", "--no-show-signature", "--ignore-missing", "--format=%H %gs", TAIL_ENTRIES];
            let listing = tree.git_without_files().args(walk).args([name, "--"]).text()?;
            let lines = listing.lines().rev().filter_map(|line| line.split_once(' '));
            return Ok(lines.filter_map(|(id, message)| entry(id, message)).collect());
        }
        let path = git_dir.join("logs").join(name);
        let Some(mut file) = files::optional(File::open(&path)).at("read", &path)? else { return Ok(Vec::new()) };
        let start = file.metadata().at("read", &path)?.len().saturating_sub(TAIL_BYTES);
        let mut bytes: Vec<u8> = Vec::new();
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes)).at("read", &path)?;
        // A line is "OLD NEW WHO WHEN", a tab, and the message. The first may have been cut.
        let parse =
            |line: &str| entry(line.split(' ').nth(1)?, line.split_once('\t').map_or("", |(_, message)| message));
        Ok(String::from_utf8_lossy(&bytes).lines().skip(usize::from(start > 0)).filter_map(parse).collect())
    }
}
