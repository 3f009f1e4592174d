//! Proves that the hooks are installed, and that each layer of the guard fires.

use std::path::Path;

use super::{Finding, finding, require};
use crate::git::{Head, HookProbe, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::setup::agents::survey::{self, AgentHooks};
use crate::store::LockName;
use crate::util::error::{AtPath, Result};
use crate::util::text;
use crate::{guard, hooks, setup};

/// Checks that each layer of the guard is installed and works.
pub(super) fn examine(project: &Project) -> Result<Vec<Finding>> {
    let installed = project.settings().and_then(|settings| match settings {
        Some(settings) => {
            require(settings.binary.exists(), || format!("the hooks call {}, which is gone", settings.binary.display()))
        }
        None => require(false, || "tabs is not set up in this clone".to_owned()),
    });
    let mut findings = vec![
        finding("setup", installed),
        finding(
            "hooks-path",
            hooks::displaced(project).and_then(|problem| require(problem.is_none(), || problem.unwrap_or_default())),
        ),
    ];
    // The probes below show what is wrong in the repository's own config, but not in a worktree's.
    let elsewhere = hooks::turned_off_by_worktrees(project);
    if !elsewhere.is_empty() {
        findings.push(finding("worktree-config", require(false, || elsewhere.join("; "))));
    }
    if let Some(command) = project.shared.unfinished().filter(|_| !project.is_away()) {
        let detail = format!("a {command} is under way in the shared tree, and nothing lands until it ends");
        findings.push(Finding { name: "shared-tree".to_owned(), ok: true, detail: Some(detail) });
    }
    findings.extend(survey::all(project)?.iter().map(examine_agent));
    if hooks::are_off_in_this_shell(project)? || project.shared.is_config_overridden("core.fsmonitor")? {
        let problems = hooks::turned_off(project);
        let untried = "installed, but not tried, as this shell turns git's hooks or monitor off; here an agent's hook does \
                       their work";
        let detail = if problems.is_empty() { untried.to_owned() } else { problems.join("; ") };
        findings.push(Finding { name: "layers".to_owned(), ok: problems.is_empty(), detail: Some(detail) });
        return Ok(findings);
    }
    match probe_layers(project) {
        Ok(layers) => findings.extend(layers),
        Err(error) => findings.push(finding("layers", Err(error))),
    }
    Ok(findings)
}

/// A session in which no hook has fired fails no check, since some agents call none before their first prompt.
fn examine_agent(hooks: &AgentHooks) -> Finding {
    let sessions = |fired: bool| text::some_of(hooks.sessions.iter().filter(|it| it.1 == fired).map(|it| &it.0));
    let (seen, unseen) = (sessions(true), sessions(false));
    let mut detail = match (hooks.is_configured, seen.is_empty(), unseen.is_empty()) {
        (false, ..) => "its hooks are gone from its settings".to_owned(),
        (_, true, true) if hooks.has_fired => "configured, and seen firing, but no session is running".to_owned(),
        (_, true, true) => "configured, but not yet seen firing".to_owned(),
        (_, false, true) => format!("configured, and seen firing in {seen}"),
        (_, true, false) => format!("configured, but not yet seen firing in {unseen}"),
        (_, false, false) => format!("configured, but not yet seen firing in {unseen}; they have fired in {seen}"),
    };
    if !hooks.missing.is_empty() {
        let (trees, file) =
            (text::some_of(hooks.missing.iter().map(|(root, _)| root.display())), hooks.agent.hooks.settings[0].path);
        detail +=
            &format!("; there are no hooks in {trees} (if {file} is tracked, commit it and sync; else copy it there)");
    }
    let ok = hooks.is_configured && hooks.missing.iter().all(|(_, is_tab)| !is_tab);
    Finding { name: hooks.agent.to_string(), ok, detail: Some(detail) }
}

/// Installs every layer again.
pub(super) fn fix(project: &Project) -> Result<()> {
    setup::reinstall(project)
}

/// Runs real git commands in an empty scratch worktree, with each layer told to refuse.
fn probe_layers(project: &Project) -> Result<Vec<Finding>> {
    let (repo, lock) = (&project.repo, project.lock(LockName::Worktrees)?);
    let commit = repo.head_commit(&project.shared)?.map_or_else(|| project.shared_tip(), Ok)?;
    let root = project.state.doctor_worktree();
    repo.linked_worktree(&root)?.map_or_else(|| files::remove(&root), |stale| repo.delete_worktree(&stale))?;
    let tree = repo.register_worktree(&lock, &project.shared, &root, &Head::Detached(commit), "tabs doctor")?;
    let findings = probe(project, &tree);
    repo.delete_worktree(&tree)?;
    findings
}

fn probe(project: &Project, tree: &Worktree) -> Result<Vec<Finding>> {
    let marks = tempfile::tempdir_in(&tree.git_dir).at("write", &tree.git_dir)?;
    let canary = tree.root.join(HookProbe::CANARY);
    files::write(&canary, "probe\n")?;
    tree.empty_index()?;
    let fires = |layer: &'static str, probe: HookProbe, harm: &Path| {
        let succeeded = probe.succeeds(tree, guard::PROBE, marks.path());
        let stopped = succeeded.map(|succeeded| !succeeded && marks.path().join(layer).exists() && harm.exists());
        finding(layer, stopped.and_then(|stopped| require(stopped, || format!("it did not stop `{probe}`"))))
    };
    let mut findings = vec![
        fires("pre-commit", HookProbe::PreCommit, &tree.root),
        fires("commit-msg", HookProbe::CommitMsg, &tree.root),
        fires("pre-push", HookProbe::PrePush, &tree.root),
        fires("reference-transaction", HookProbe::ReferenceTransaction, &tree.root),
    ];
    let mut tripwire = fires("tripwire", HookProbe::Tripwire, &canary);
    let monitor = project.repo.config("core.fsmonitor").unwrap_or_else(|| "unset".to_owned());
    tripwire.detail = tripwire.detail.map(|detail| format!("{detail}; core.fsmonitor is {monitor}"));
    findings.push(tripwire);
    Ok(findings)
}
