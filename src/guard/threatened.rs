//! Works out which files a command would overwrite or delete.

use std::path::{Path, PathBuf};

use super::effect::Effect;
use super::invocation::Invocation;
use crate::git::{Preview, RepoPath, Worktree};
use crate::os::files;
use crate::util::error::Result;

/// The files that a command would destroy. Every path is absolute.
#[derive(Default)]
pub struct ThreatenedFiles {
    /// Each goes with all that it holds, or gives way to a file.
    pub paths: Vec<PathBuf>,
    /// Like `paths`, but git spares what it does not ignore.
    pub if_ignored: Vec<PathBuf>,
    /// Like `paths`, but git spares what it ignores.
    pub unless_ignored: Vec<PathBuf>,
    /// Files in the index, which go back to a version that git has.
    pub tracked: Vec<PathBuf>,
}

/// Lists the files that a git command would overwrite or delete. `folder` is where in `tree` the command runs.
pub fn by(git: &Invocation, effect: &Effect, tree: &Worktree, folder: &Path) -> Result<ThreatenedFiles> {
    // In a submodule, git names files from that one's top.
    let mut inside = folder.ancestors().take_while(|near| near.starts_with(&tree.root));
    let top = inside.find(|near| near.join(".git").exists()).unwrap_or(&tree.root);
    let preview = Preview { top, folder };
    let options = git.options();
    let first = options.operands.first().copied();
    let surely = |paths: Vec<PathBuf>| Ok(ThreatenedFiles { paths, ..ThreatenedFiles::default() });
    let if_ignored = |if_ignored: Vec<PathBuf>| Ok(ThreatenedFiles { if_ignored, ..ThreatenedFiles::default() });
    match (effect, git.verb.as_str()) {
        (Effect::Clean { arguments, .. }, "clean") => {
            let removed = Preview::clean(folder, arguments)?;
            if options.has_any(&["x", "X"]) || options.count("force") > 1 {
                return surely(removed);
            }
            Ok(ThreatenedFiles { unless_ignored: removed, ..ThreatenedFiles::default() })
        }
        (Effect::Overwrite(target), _) => {
            Ok(ThreatenedFiles { unless_ignored: vec![target.clone()], ..ThreatenedFiles::default() })
        }
        (Effect::RemoveWorktree(_), "worktree") if git.subcommand() == "remove" => surely(vec![tree.root.clone()]),
        (Effect::Unstash { entry: Some(entry) }, _) if git.subcommand() != "drop" => {
            let entry = if entry.parse::<u32>().is_ok() { format!("stash@{{{entry}}}") } else { entry.clone() };
            if_ignored(preview.changed_by(&[&entry])?)
        }
        (Effect::Discard | Effect::Merge { .. }, verb) => match verb {
            "checkout" | "switch" => {
                let target = first.map(|word| preview.revision(word)).transpose()?.flatten();
                let pathspecs = &options.positional()[usize::from(target.is_some())..];
                if verb == "checkout" && (!pathspecs.is_empty() || options.has("pathspec-from-file")) {
                    replaced(&preview, target.as_deref(), pathspecs)
                } else if options.has_any(&["force", "discard-changes"]) {
                    replaced(&preview, target.as_deref().or(Some("HEAD")), &[])
                } else {
                    if_ignored(preview.incoming(target.as_deref(), &[])?)
                }
            }
            "restore" => replaced(
                &preview,
                options.value("source").or(options.has("staged").then_some("HEAD")),
                &options.positional(),
            ),
            "reset" if options.has("hard") => replaced(&preview, first.or(Some("HEAD")), &[]),
            "reset" if options.has_any(&["merge", "keep"]) => if_ignored(preview.incoming(first, &[])?),
            "read-tree" => replaced(&preview, options.operands.last().copied(), &[]),
            "rm" | "checkout-index" => replaced(&preview, None, &options.positional()),
            "mv" => {
                let words = options.positional();
                let Some((target, sources)) = words.split_last() else { return Ok(ThreatenedFiles::default()) };
                let target = files::resolve_parent(&folder.join(target));
                let inside = sources.iter().map(|source| target.join(files::name_of(source.as_ref())));
                surely(if target.is_dir() { inside.collect() } else { vec![target] })
            }
            "cherry-pick" | "revert" | "rebase" | "am" if options.has_any(&["abort", "skip"]) => {
                let goes_back = options.has("abort") && matches!(verb, "rebase" | "am");
                replaced(&preview, Some(if goes_back { "ORIG_HEAD" } else { "HEAD" }), &[])
            }
            "cherry-pick" | "revert" => if_ignored(preview.changed_by(&options.positional())?),
            "merge" => {
                let mut paths = Vec::new();
                for word in options.positional().into_iter().chain(first.is_none().then_some("@{upstream}")) {
                    paths.extend(preview.merged(word)?);
                }
                if_ignored(paths)
            }
            "rebase" => {
                let upstream = first.unwrap_or("@{upstream}");
                let branch = options.operands.get(1).copied().unwrap_or("HEAD");
                let mut paths = preview.incoming(options.value("onto").or(Some(upstream)), &[])?;
                // A commit that is replayed may add a file that a later one stops tracking.
                if let (Some(upstream), Some(branch)) = (preview.revision(upstream)?, preview.revision(branch)?) {
                    paths.extend(preview.changed_by(&[&format!("{upstream}..{branch}")])?);
                }
                if_ignored(paths)
            }
            _ => Ok(ThreatenedFiles::default()),
        },
        _ => Ok(ThreatenedFiles::default()),
    }
}

/// Judges a command that writes the files of a revision, or of the index, over whatever is there.
fn replaced(preview: &Preview, word: Option<&str>, pathspecs: &[&str]) -> Result<ThreatenedFiles> {
    Ok(ThreatenedFiles {
        tracked: preview.tracked(pathspecs)?,
        paths: preview.incoming(word, pathspecs)?,
        ..ThreatenedFiles::default()
    })
}

/// Lists the files that a command writes, if it is a `restore` or `checkout` that names each of them outright.
pub(super) fn named_files(git: &Invocation, tree: &Worktree, folder: &Path) -> Option<Vec<RepoPath>> {
    let options = git.options();
    let words = match git.verb.as_str() {
        "restore" => options.positional(),
        "checkout" => options.rest.iter().map(String::as_str).collect(),
        _ => return None,
    };
    let file = |word: &&str| {
        let path = files::resolve_parent(&folder.join(word));
        let is_literal = !word.starts_with(':') && !word.contains(['*', '?', '[', '\\']);
        RepoPath::within(&tree.root, &path)
            .filter(|_| is_literal && path.symlink_metadata().is_ok_and(|it| it.is_file()))
    };
    words.iter().map(file).collect::<Option<Vec<RepoPath>>>().filter(|files| !files.is_empty())
}
