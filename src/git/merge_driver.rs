//! Runs the user's merge driver on a file that is in no tree, and has a rebase call a driver of ours.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::merge_file::merge_text;
use super::union::without_removed_lines;
use super::{Git, Repo, RepoPath, Worktree};
use crate::os::{self, files};
use crate::util::error::{AtPath, Result};
use crate::util::text;

/// The name under which a rebase knows our driver.
const OURS: &str = "tabs";

impl Repo {
    /// Merges the base, our text and their text as the file's `merge` attribute says. Returns `None` on a conflict,
    /// and if a driver fails or outlasts `limit`.
    pub fn merge_by_attribute(
        &self,
        tree: &Worktree,
        (path, attribute): (&RepoPath, &str),
        [base, ours, theirs]: [&[u8]; 3],
        limit: Duration,
    ) -> Result<Option<Vec<u8>>> {
        let texts = [ours, base, theirs].map(<[u8]>::to_vec);
        let (name, line) = self.driver_for(attribute);
        match (line, name.as_str()) {
            (Some(line), _) => run_driver(tree, &line, path, [base, ours, theirs], limit),
            (None, "unset" | "binary") => Ok(None),
            (None, "union") => Ok(merge_text(&texts, &[])
                .or_else(|| merge_text(&without_removed_lines(&texts).unwrap_or(texts), &["--union"]))),
            (None, _) => Ok(merge_text(&texts, &[])),
        }
    }

    /// Returns the name of the driver for a `merge` attribute, and its shell line if it is the user's.
    pub fn driver_for(&self, attribute: &str) -> (String, Option<String>) {
        let name = self.config("merge.default").filter(|_| attribute == "unspecified").unwrap_or(attribute.to_owned());
        let line = self.config(&format!("merge.{name}.driver"));
        (name, line)
    }

    /// Tells whether the config defines a merge driver.
    pub fn has_merge_drivers(&self) -> bool {
        !self.subsections("merge").is_empty()
    }

    /// Returns the user's own file of attributes for all repositories.
    fn global_attributes(&self) -> Option<PathBuf> {
        let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let usual = || Some(folder.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("git/attributes"));
        self.config_paths("core.attributesFile").pop().or_else(usual)
    }
}

/// Runs a driver's line as git does, but with its files outside the tree, which may be read-only or watched.
fn run_driver(
    tree: &Worktree,
    line: &str,
    path: &RepoPath,
    texts: [&[u8]; 3],
    limit: Duration,
) -> Result<Option<Vec<u8>>> {
    let folder = tempfile::tempdir().at("create", &std::env::temp_dir())?;
    let names = ["base", "ours", "theirs"].map(|name| folder.path().join(name));
    names.iter().zip(texts).try_for_each(|(name, content)| files::write(name, content))?;
    let ([base, ours, theirs], path) =
        (names.each_ref().map(|name| os::quote_path(name)), os::quote_path(path.as_path()));
    let values = [("%%", "%"), ("%O", &base), ("%A", &ours), ("%B", &theirs), ("%L", "7"), ("%P", &path)];
    let line = text::fill(line, &[&values[..], &[("%S", "base"), ("%X", "ours"), ("%Y", "theirs")]].concat());
    // As an alias it runs in git's own shell, at the top of the tree.
    let git = tree.git().config("alias.tabs-merge-driver", &format!("!{line}")).arg("tabs-merge-driver");
    let is_clean = git.output_within(limit)?.is_some_and(|output| output.status.success());
    if is_clean { files::read(&names[1]) } else { Ok(None) }
}

/// The settings by which one git command calls our driver for some paths. Nothing is installed.
pub struct OwnDriver {
    attributes: PathBuf,
    /// Each driver's name and its shell line.
    lines: BTreeMap<String, String>,
}

impl OwnDriver {
    /// Our driver exits with this to leave a file to the one that git would have used.
    pub const DECLINED: u8 = 77;

    /// Writes the attributes into `folder`. The driver is `words`, followed by the base, ours, theirs and the path.
    ///
    /// A `merge` attribute in the repository comes before ours, so the drivers that those name are redefined too.
    pub fn new(repo: &Repo, folder: &Path, words: &[String], paths: &BTreeSet<RepoPath>) -> Result<Self> {
        let users = repo.global_attributes().map(|file| files::read(&repo.here.root.join(file))).transpose()?;
        let mut content = users.flatten().unwrap_or_default();
        for path in paths {
            // The pattern is quoted as in C, and its wildcards are escaped inside that.
            let escape = |byte: &u8| format!("{}\\{byte:03o}", if b"*?[\\".contains(byte) { "\\\\" } else { "" });
            content.extend(
                format!("\n\"/{}\" merge={OURS}", path.as_ref().iter().map(escape).collect::<String>()).bytes(),
            );
        }
        let (ours, declined) = (text::shell_line(words).replace('%', "%%"), Self::DECLINED);
        let by_lines = |flag: &str| format!("git merge-file {flag} -L ours -L base -L theirs %A %O %B || exit 1");
        let built_in =
            [(OURS, ""), ("text", ""), ("union", "--union")].map(|(name, flag)| (name.into(), by_lines(flag)));
        let of_user = |name: String| Some((name.clone(), repo.config(&format!("merge.{name}.driver"))?));
        let others = built_in.into_iter().chain(repo.subsections("merge").into_iter().filter_map(of_user));
        let line = |other: String| format!("{ours} %O %A %B %P; s=$?; test $s = {declined} || exit $s; {other}");
        let (attributes, lines) =
            (folder.join("attributes"), others.map(|(name, other)| (name, line(other))).collect());
        files::write(&attributes, content).map(|()| Self { attributes, lines })
    }

    /// Adds the settings to a command. The git commands that it starts inherit them.
    pub(super) fn apply(&self, git: Git) -> Git {
        let git = git.config("core.attributesFile", &self.attributes.to_string_lossy());
        self.lines.iter().fold(git, |git, (name, line)| git.config(&format!("merge.{name}.driver"), line))
    }

    /// Tells whether git will call it for this path, which it does not for a file marked as binary.
    pub fn is_used_for(&self, tree: &Worktree, path: &RepoPath) -> Result<bool> {
        let answer = self.apply(tree.git()).args(["check-attr", "-z", "--stdin", "merge"]).items([path]).run()?;
        Ok(self.lines.keys().any(|name| answer.ends_with(format!("\0{name}\0").as_bytes())))
    }
}
