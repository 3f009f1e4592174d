//! What the git hooks check.

use std::path::Path;

use crate::claim::step::{self, Committing};
use crate::error::Result;
use crate::files;
use crate::git::Oid;
use crate::os::Process;
use crate::project::Project;
use crate::tab::Caller;

pub fn commit_msg(project: &Project, file: &Path) -> Result<()> {
    let message: String = String::from_utf8_lossy(&files::read(file)?.unwrap_or_default()).into_owned();
    let git: Option<Process> = Process::ancestors().find(|process| process.name == "git");
    let amends: bool = git
        .as_ref()
        .is_some_and(|git| git.arguments().iter().any(|word| word.len() > 3 && "--amend".starts_with(word.as_str())));
    let tree = &project.repo.here;
    let replaced: Option<Oid> = match tree.unfinished() {
        _ if amends => project.repo.head_commit(tree)?,
        Some("rebase") => tree.resolve("REBASE_HEAD")?,
        _ => None,
    };
    let caller: Caller = Caller::identify(project, None)?;
    step::admit_commit(
        project,
        &Committing {
            tab: caller.tab.as_ref(),
            subject: subject(project, &message),
            replaces: replaced.map(|id| project.repo.objects.commit(id)).transpose()?.map(|commit| commit.subject()),
            process: git.map(|git| git.id()),
        },
    )
}

/// The hook sees the message before git drops its comments.
fn subject<'a>(project: &Project, message: &'a str) -> &'a str {
    let configured: Option<String> =
        project.repo.config("core.commentString").or_else(|| project.repo.config("core.commentChar"));
    let comment: String = configured.filter(|mark| mark != "auto").unwrap_or_else(|| "#".to_owned());
    let lines =
        message.trim_start_matches('\u{feff}').lines().take_while(|line| !line.contains("-------- >8 --------"));
    lines.filter(|line| !line.starts_with(&comment)).map(str::trim).find(|line| !line.is_empty()).unwrap_or_default()
}
