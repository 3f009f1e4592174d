//! Which files a command would overwrite or delete. It is asked only where a snapshot has left some out.

use std::path::{Path, PathBuf};

use super::effect::Effect;
use super::invocation::Invocation;
use super::policy;
use crate::git::{Git, Worktree};
use crate::os::{self, files};
use crate::util::error::Result;

/// Every path is absolute.
#[derive(Default)]
pub struct Doomed {
    /// Each goes with all that it holds, or gives way to a file.
    pub paths: Vec<PathBuf>,
    /// Like `paths`, but git spares what it does not ignore.
    pub if_ignored: Vec<PathBuf>,
    /// Like `paths`, but git spares what it ignores.
    pub unless_ignored: Vec<PathBuf>,
    /// Files in the index, which go back to a version that git has.
    pub tracked: Vec<PathBuf>,
}

const NAMES: [&str; 4] = ["-z", "--name-only", "--no-renames", "--ignore-submodules=all"];

/// `folder` is where in `tree` the command runs.
pub fn by(git: &Invocation, effect: &Effect, tree: &Worktree, folder: &Path) -> Result<Doomed> {
    // In a submodule, git names files from that one's top.
    let mut inside = folder.ancestors().take_while(|near| near.starts_with(&tree.root));
    let top = inside.find(|near| near.join(".git").exists()).unwrap_or(&tree.root);
    let (ask, options) = (GitQuery { top, folder }, git.options());
    let first = options.operands.first().copied();
    let surely = |paths: Vec<PathBuf>| Ok(Doomed { paths, ..Doomed::default() });
    let if_ignored = |if_ignored: Vec<PathBuf>| Ok(Doomed { if_ignored, ..Doomed::default() });
    match (effect, git.verb.as_str()) {
        (Effect::Clean { arguments, .. }, "clean") => {
            let removed = policy::doomed_by_clean(folder, arguments)?;
            if options.has_any(&["x", "X"]) || options.count("force") > 1 {
                return surely(removed);
            }
            Ok(Doomed { unless_ignored: removed, ..Doomed::default() })
        }
        (Effect::Overwrite(target), _) => Ok(Doomed { unless_ignored: vec![target.clone()], ..Doomed::default() }),
        (Effect::RemoveWorktree(_), "worktree") if git.subcommand() == "remove" => surely(vec![tree.root.clone()]),
        (Effect::Unstash { entry: Some(entry) }, _) if git.subcommand() != "drop" => {
            let entry = if entry.parse::<u32>().is_ok() { format!("stash@{{{entry}}}") } else { entry.clone() };
            if_ignored(ask.changed_by(&[&entry])?)
        }
        (Effect::Discard | Effect::Merge { .. }, verb) => match verb {
            "checkout" | "switch" => {
                let target = first.map(|word| ask.revision(word)).transpose()?.flatten();
                let pathspecs = &options.positional()[usize::from(target.is_some())..];
                if verb == "checkout" && (!pathspecs.is_empty() || options.has("pathspec-from-file")) {
                    ask.replaced(target.as_deref(), pathspecs)
                } else if options.has_any(&["force", "discard-changes"]) {
                    ask.replaced(target.as_deref().or(Some("HEAD")), &[])
                } else {
                    if_ignored(ask.incoming(target.as_deref(), &[])?)
                }
            }
            "restore" => {
                ask.replaced(options.value("source").or(options.has("staged").then_some("HEAD")), &options.positional())
            }
            "reset" if options.has("hard") => ask.replaced(first.or(Some("HEAD")), &[]),
            "reset" if options.has_any(&["merge", "keep"]) => if_ignored(ask.incoming(first, &[])?),
            "read-tree" => ask.replaced(options.operands.last().copied(), &[]),
            "rm" | "checkout-index" => ask.replaced(None, &options.positional()),
            "mv" => {
                let words = options.positional();
                let Some((target, sources)) = words.split_last() else { return Ok(Doomed::default()) };
                let target = files::resolve_parent(&folder.join(target));
                let inside = sources.iter().map(|source| target.join(files::name_of(source.as_ref())));
                surely(if target.is_dir() { inside.collect() } else { vec![target] })
            }
            "cherry-pick" | "revert" | "rebase" | "am" if options.has_any(&["abort", "skip"]) => {
                let goes_back = options.has("abort") && matches!(verb, "rebase" | "am");
                ask.replaced(Some(if goes_back { "ORIG_HEAD" } else { "HEAD" }), &[])
            }
            "cherry-pick" | "revert" => if_ignored(ask.changed_by(&options.positional())?),
            "merge" => {
                let mut paths: Vec<PathBuf> = Vec::new();
                for word in options.positional().into_iter().chain(first.is_none().then_some("@{upstream}")) {
                    paths.extend(ask.merged(word)?);
                }
                if_ignored(paths)
            }
            "rebase" => {
                let upstream = first.unwrap_or("@{upstream}");
                let branch = options.operands.get(1).copied().unwrap_or("HEAD");
                let mut paths = ask.incoming(options.value("onto").or(Some(upstream)), &[])?;
                // A commit that is replayed may add a file that a later one stops tracking.
                if let (Some(upstream), Some(branch)) = (ask.revision(upstream)?, ask.revision(branch)?) {
                    paths.extend(ask.changed_by(&[&format!("{upstream}..{branch}")])?);
                }
                if_ignored(paths)
            }
            _ => Ok(Doomed::default()),
        },
        _ => Ok(Doomed::default()),
    }
}

struct GitQuery<'a> {
    top: &'a Path,
    folder: &'a Path,
}

impl GitQuery<'_> {
    fn git(&self, verb: &str) -> Git {
        Git::at(self.folder).config("diff.relative", "false").config("log.showSignature", "false").arg(verb)
    }

    fn paths(&self, listing: &[u8]) -> Vec<PathBuf> {
        let names = listing.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        names.map(|name| self.top.join(os::path_from_bytes(name))).collect()
    }

    /// The object that a word names to `git checkout`, which also takes `-`, `A...B` and a remote's branch.
    fn revision(&self, word: &str) -> Result<Option<String>> {
        let said = |mut git: Git| -> Result<Option<String>> {
            let output = git.output()?;
            let line = String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned);
            Ok(line.filter(|_| output.status.success()))
        };
        if let Some((one, other)) = word.split_once("...") {
            let ends = [one, other].map(|end| if end.is_empty() { "HEAD" } else { end });
            return said(self.git("merge-base").arg("--end-of-options").args(ends));
        }
        let word = if word == "-" { "@{-1}" } else { word };
        match said(self.git("rev-parse").args(["-q", "--verify", "--end-of-options", word]))? {
            None if !word.contains(['*', '?', '[']) && self.folder.join(word).symlink_metadata().is_err() => {
                said(self.git("for-each-ref").arg("--format=%(objectname)").arg(format!("refs/remotes/*/{word}")))
            }
            found => Ok(found),
        }
    }

    /// The files of a revision that the index lacks. Without pathspecs, those of the whole tree.
    fn incoming(&self, word: Option<&str>, pathspecs: &[&str]) -> Result<Vec<PathBuf>> {
        let Some(id) = word.map(|word| self.revision(word)).transpose()?.flatten() else { return Ok(Vec::new()) };
        let git = self.git("diff-index").args(NAMES).args(["--cached", "--diff-filter=D", &id, "--"]);
        Ok(self.paths(&git.args(pathspecs).run()?))
    }

    /// For a command that writes the files of a revision, or of the index, over whatever is there.
    fn replaced(&self, word: Option<&str>, pathspecs: &[&str]) -> Result<Doomed> {
        let git = self.git("ls-files").args(["-z", "--full-name", "--"]).args(pathspecs);
        let tracked = self.paths(&git.args(pathspecs.is_empty().then_some(":/")).run()?);
        Ok(Doomed { paths: self.incoming(word, pathspecs)?, tracked, ..Doomed::default() })
    }

    /// What a merge of the revision brings in.
    fn merged(&self, word: &str) -> Result<Vec<PathBuf>> {
        let Some(id) = self.revision(word)? else { return Ok(Vec::new()) };
        let Some(base) = self.revision(&format!("...{id}"))? else { return self.incoming(Some(&id), &[]) };
        Ok(self.paths(&self.git("diff-tree").args(NAMES).args(["-r", "--diff-filter=d", &base, &id]).run()?))
    }

    /// The files that these commits or ranges change. One that git does not know makes the command itself fail.
    fn changed_by(&self, words: &[&str]) -> Result<Vec<PathBuf>> {
        let words = words.iter().map(|word| if *word == "-" { "@{-1}" } else { word });
        let git = self.git("show").args(NAMES).args(["--format=", "-m", "--ignore-missing", "--end-of-options"]);
        Ok(self.paths(&git.args(words).arg("--").output()?.stdout))
    }
}
