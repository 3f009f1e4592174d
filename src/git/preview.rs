//! Asks git which files a user's command would touch, without running that command.

use std::path::{Path, PathBuf};

use super::Git;
use super::command::split_items;
use crate::os::{self, files};
use crate::util::error::Result;

const NAMES: [&str; 4] = ["-z", "--name-only", "--no-renames", "--ignore-submodules=all"];

/// This reads revisions and pathspecs as a command in `folder` would. Every path that it returns is absolute.
pub struct Preview<'a> {
    /// Git names files from this folder, which is the top of the working tree or of a submodule.
    pub top: &'a Path,
    pub folder: &'a Path,
}

impl Preview<'_> {
    fn git(&self, verb: &str) -> Git {
        Git::at(self.folder).config("diff.relative", "false").config("log.showSignature", "false").arg(verb)
    }

    fn paths(&self, listing: &[u8]) -> Vec<PathBuf> {
        split_items(listing).map(|name| self.top.join(os::path_from_bytes(name))).collect()
    }

    /// Returns the object that a word names to `git checkout`, which also takes `-`, `A...B` and a remote's branch.
    pub fn revision(&self, word: &str) -> Result<Option<String>> {
        let first_line = |mut git: Git| -> Result<Option<String>> {
            let output = git.output()?;
            let line = String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned);
            Ok(line.filter(|_| output.status.success()))
        };
        if let Some((one, other)) = word.split_once("...") {
            let ends = [one, other].map(|end| if end.is_empty() { "HEAD" } else { end });
            return first_line(self.git("merge-base").arg("--end-of-options").args(ends));
        }
        let word = if word == "-" { "@{-1}" } else { word };
        match first_line(self.git("rev-parse").args(["-q", "--verify", "--end-of-options", word]))? {
            None if !word.contains(['*', '?', '[']) && self.folder.join(word).symlink_metadata().is_err() => {
                first_line(self.git("for-each-ref").arg("--format=%(objectname)").arg(format!("refs/remotes/*/{word}")))
            }
            found => Ok(found),
        }
    }

    /// Lists the files of a revision that the index lacks. Without pathspecs, it looks at the whole tree.
    pub fn incoming(&self, word: Option<&str>, pathspecs: &[&str]) -> Result<Vec<PathBuf>> {
        let Some(id) = word.map(|word| self.revision(word)).transpose()?.flatten() else { return Ok(Vec::new()) };
        let git = self.git("diff-index").args(NAMES).args(["--cached", "--diff-filter=D", &id, "--"]);
        Ok(self.paths(&git.args(pathspecs).run()?))
    }

    /// Lists the files in the index that the pathspecs name, or all of them if there are no pathspecs.
    pub fn tracked(&self, pathspecs: &[&str]) -> Result<Vec<PathBuf>> {
        let git = self.git("ls-files").args(["-z", "--full-name", "--"]).args(pathspecs);
        Ok(self.paths(&git.args(pathspecs.is_empty().then_some(":/")).run()?))
    }

    /// Lists what `git clean` would delete with these arguments in `folder`.
    pub fn clean(folder: &Path, arguments: &[String]) -> Result<Vec<PathBuf>> {
        let git = Git::at(folder).env("LC_ALL", "C").config("core.quotePath", "false");
        let listing = git.args(["clean", "--dry-run"]).args(arguments).text()?;
        let paths = listing.lines().filter_map(|line| line.strip_prefix("Would remove "));
        Ok(paths.map(|path| files::resolve_parent(&folder.join(path.trim_matches('"')))).collect())
    }

    /// Lists the files that a merge of the revision brings in.
    pub fn merged(&self, word: &str) -> Result<Vec<PathBuf>> {
        let Some(id) = self.revision(word)? else { return Ok(Vec::new()) };
        let Some(base) = self.revision(&format!("...{id}"))? else { return self.incoming(Some(&id), &[]) };
        Ok(self.paths(&self.git("diff-tree").args(NAMES).args(["-r", "--diff-filter=d", &base, &id]).run()?))
    }

    /// Lists the files that these commits or ranges change. It skips an unknown one, as the user's command fails on
    /// that.
    pub fn changed_by(&self, words: &[&str]) -> Result<Vec<PathBuf>> {
        let words = words.iter().map(|word| if *word == "-" { "@{-1}" } else { word });
        let git = self.git("show").args(NAMES).args(["--format=", "-m", "--ignore-missing", "--end-of-options"]);
        Ok(self.paths(&git.args(words).arg("--").output()?.stdout))
    }
}

/// Returns git's own list of the long options of a command, for tests to compare their tables with.
#[cfg(test)]
pub fn completion_options(verb: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let git = || Git::at(folder.path()).env("GIT_CONFIG_GLOBAL", os::NULL_DEVICE);
    git().arg("init").run().unwrap();
    git().arg(verb).args((verb == "stash").then_some("push")).arg("--git-completion-helper-all").text().unwrap()
}
