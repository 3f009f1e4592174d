//! Runs `worktree.setup` in a worktree that has not had it yet.

use std::path::PathBuf;

use super::launch::{Errand, ErrandResult};
use super::{Limit, Reason};
use crate::error::{Error, Kind, Result};
use crate::git::Worktree;
use crate::project::Project;
use crate::time::Span;
use crate::{files, notice, trust};

const SETUP_TIME: Span = Span::seconds(30 * 60);

/// It runs again when the commands or `basis` change, and after a failure.
pub fn set_up(project: &Project, tree: &Worktree, basis: &str, environment: &[(&'static str, String)]) -> Result<()> {
    let lines: Vec<String> = trust::trusted(project)?.setup;
    let (mark, done): (PathBuf, String) = (tree.git_dir.join("tabs-set-up"), format!("{basis}\n{}", lines.join("\n")));
    if lines.is_empty() || files::read_text(&mark)?.as_ref() == Some(&done) {
        return Ok(());
    }
    files::remove(&mark)?;
    for line in &lines {
        notice::progress(format!("setting up: {line}"));
        let errand: Errand =
            Errand { line, folder: &tree.root, timeout: Limit::choose(None, None, Some(SETUP_TIME)), environment };
        let result: ErrandResult = errand.run(project)?;
        if result.outcome.reason != Reason::Ok {
            let message: String =
                format!("the setup command `{line}` failed: {}\n{}", result.outcome.detail, result.last_lines(10));
            return Err(Error::new(Kind::Check, message.trim_end()).hint("mend it, and run this command again"));
        }
    }
    files::write(&mark, done)
}
