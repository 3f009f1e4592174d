//! Proves that each layer of the guard fires, and that the records can be read.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::claim::reservation::Reservations;
use crate::claim::role::Role;
use crate::claim::step::Steps;
use crate::error::{AtPath, Error, Kind, Result};
use crate::git::{self, Git, Head, Worktree};
use crate::name::TabId;
use crate::os::Lock;
use crate::project::Project;
use crate::run::spare;
use crate::snapshot::{self, Cause, Reach, Subject};
use crate::store::{Record, Store};
use crate::tab::{self, Request, Tab};
use crate::{events, files, guard, hooks, notice, text};

#[derive(Serialize)]
pub struct Finding {
    pub name: String,
    pub ok: bool,
    /// What is wrong, or what is weaker than it could be.
    pub detail: Option<String>,
}

fn finding(name: &str, result: Result<()>) -> Finding {
    Finding { name: name.to_owned(), ok: result.is_ok(), detail: result.err().map(|error| error.message) }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(Kind::Config, problem())) }
}

pub fn examine(project: &Project) -> Result<Vec<Finding>> {
    let installed = project.settings().and_then(|settings| match settings {
        Some(settings) => {
            require(settings.binary.exists(), || format!("the hooks call {}, which is gone", settings.binary.display()))
        }
        None => require(false, || "tabs is not set up in this clone".to_owned()),
    });
    let records = || {
        let damaged: Vec<Error> = [
            damaged::<Tab>(project)?,
            damaged::<Steps>(project)?,
            damaged::<Role>(project)?,
            damaged::<Reservations>(project)?,
        ]
        .concat()
        .into_iter()
        .map(|(_, error)| error)
        .collect();
        require(damaged.is_empty(), || text::some_of(&damaged))
    };
    let mut findings: Vec<Finding> = vec![
        finding("config", project.config().and_then(|_| project.shared_tip()).map(drop)),
        finding("setup", installed),
        finding(
            "hooks-path",
            hooks::displaced(project).and_then(|problem| require(problem.is_none(), || problem.unwrap_or_default())),
        ),
        finding("records", records()),
        finding("landings", crate::promote::landing::settle_abandoned(project)),
        finding(
            "snapshots",
            Subject::tree(project, &project.shared)
                .and_then(|shared| snapshot::save(project, &shared, Cause::Routine, Reach::Usual, "by doctor"))
                .map(drop),
        ),
    ];
    let spares: Vec<spare::Spare> = spare::all(project).unwrap_or_default();
    if !spares.is_empty() {
        let untouched = |spare: &spare::Spare| {
            let folder: Option<PathBuf> = spare.is_written_in(project)?;
            require(folder.is_none(), || format!("someone wrote in {}", folder.unwrap_or_default().display()))
        };
        findings.push(finding("spares", spares.iter().try_for_each(untouched)));
    }
    for (agent, configured, seen) in super::agents::survey(project)? {
        let detail: &str = match (configured, seen) {
            (false, _) => "its hooks are gone from its settings",
            (true, false) => "configured, but not yet seen firing",
            (true, true) => "configured, and seen firing",
        };
        findings.push(Finding { name: agent.to_string(), ok: configured, detail: Some(detail.to_owned()) });
    }
    match probe_layers(project) {
        Ok(layers) => findings.extend(layers),
        Err(error) => findings.push(finding("layers", Err(error))),
    }
    Ok(findings)
}

fn damaged<T: Record>(project: &Project) -> Result<Vec<(String, Error)>> {
    Store::<T>::of(project).unreadable()
}

/// Runs real git commands in an empty scratch worktree, with each layer told to refuse.
fn probe_layers(project: &Project) -> Result<Vec<Finding>> {
    let (repo, turn): (_, Lock) = (&project.repo, project.lock("worktrees")?);
    let commit = repo.head_commit(&project.shared)?.map_or_else(|| project.shared_tip(), Ok)?;
    let root: PathBuf = project.state("_doctor");
    repo.linked_worktree(&root)?.map_or_else(|| files::remove(&root), |stale| repo.delete_worktree(&stale))?;
    let tree: Worktree =
        repo.register_worktree(&turn, &project.shared, &root, &Head::Detached(commit), "tabs doctor")?;
    let findings: Result<Vec<Finding>> = probe(project, &tree);
    repo.delete_worktree(&tree)?;
    findings
}

fn probe(project: &Project, tree: &Worktree) -> Result<Vec<Finding>> {
    let marks: tempfile::TempDir = tempfile::tempdir_in(&tree.git_dir).at("write", &tree.git_dir)?;
    let canary: PathBuf = tree.root.join("canary");
    files::write(&canary, "probe\n")?;
    tree.git().args(["read-tree", "--empty"]).run()?;
    let fires = |layer: &'static str, arguments: &[&str], harm: &Path| {
        let mut git: Git =
            Git::as_user(&tree.root).env(guard::PROBE, marks.path()).env(git::UNGUARDED, "").args(arguments);
        let stopped: Result<bool> =
            git.output().map(|output| !output.status.success() && marks.path().join(layer).exists() && harm.exists());
        finding(
            layer,
            stopped.and_then(|stopped| require(stopped, || format!("it did not stop `git {}`", arguments.join(" ")))),
        )
    };
    let mut findings: Vec<Finding> = vec![
        fires("pre-commit", &["hook", "run", "pre-commit"], &tree.root),
        fires("commit-msg", &["hook", "run", "commit-msg", "--", "canary"], &tree.root),
        fires("reference-transaction", &["update-ref", "--no-deref", "HEAD", "HEAD"], &tree.root),
    ];
    findings.push(match hooks::yields_to_builtin(project) {
        true => Finding { name: "tripwire".to_owned(), ok: true, detail: Some(hooks::WEAKER_GUARD.to_owned()) },
        false => {
            let mut found: Finding = fires("tripwire", &["clean", "-fx"], &canary);
            let monitor: String = project.repo.config("core.fsmonitor").unwrap_or_else(|| "unset".to_owned());
            found.detail = found.detail.map(|detail| format!("{detail}; core.fsmonitor is {monitor}"));
            found
        }
    });
    Ok(findings)
}

pub fn fix(project: &Project) -> Result<()> {
    if project.settings().is_err() {
        project.set_settings(None)?;
    }
    // Tabs first: rebuilding a sequence reads them.
    for (key, _) in set_aside::<Tab>(project)? {
        let sidecar = files::list(&project.sidecars())?
            .into_iter()
            .map(|root| files::name_of(&root))
            .find(|name| name.to_lowercase() == key);
        if let Some(id) = sidecar.and_then(|name| name.parse::<TabId>().ok()) {
            // Its owner is not known, so it reads as unknown and not as dead.
            let sidecar_only: bool = !project.worktrees()?.join(id.as_str()).exists();
            tab::enter(project, &Request { id: Some(id), sidecar_only, ..Request::default() })?;
        }
    }
    set_aside::<Steps>(project)?;
    set_aside::<Reservations>(project)?;
    for (key, _) in set_aside::<Role>(project)? {
        Store::<Role>::of(project).update(&key, |slot| {
            *slot = Some(Role::after_damage());
            Ok(())
        })?;
    }
    super::ensure(project, None)?;
    spare::trim_in_passing(project, spare::wanted(project));
    Ok(())
}

fn set_aside<T: Record>(project: &Project) -> Result<Vec<(String, Error)>> {
    let mut damaged: Vec<(String, Error)> = damaged::<T>(project)?;
    // A record from a newer release is whole, and not ours to replace.
    damaged.retain(|(_, error)| !error.facts.contains_key("newer_version"));
    for (key, error) in &damaged {
        Store::<T>::of(project).turn()?.discard(key)?;
        events::record(project, None, "repair", format!("rebuilt a record: {error}"));
        notice::progress(format!("rebuilt {}", Store::<T>::of(project).name(key)));
    }
    Ok(damaged)
}
