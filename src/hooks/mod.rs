//! Puts `tabs` into git's hooks beside the user's own, and takes it out again.
//!
//! Where it can, it adds a block to the scripts in `.git/hooks` and changes no config, so that hook
//! managers keep working. Where `core.hooksPath` is set, or a hook there is no shell script, it points
//! git at a folder of its own whose scripts call the user's hooks under their original paths.

mod check;
mod monitor;
mod redirect;
mod reftable;
pub mod standby;
mod worktrees;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::os::{self, Process, files};
use crate::project::Project;
use crate::util::error::{AtPath, Result};
use crate::util::{block, notice, text};

pub use check::{are_outdated, has_tripwire, is_configured, turned_off, turned_off_by_worktrees};
pub use monitor::todays_tripwire;

/// The version of the installed hooks.
///
/// Raise it with each release that changes the scripts or what the guard stops, so that it takes over from older ones.
pub const PROTOCOL: u32 = 2;

const REFS: &str = include_str!("../../hooks/reference-transaction.sh");
const PRE_PUSH: &str = include_str!("../../hooks/pre-push.sh");
const FIND: &str = include_str!("../../hooks/binary.sh");
const PASSED: &str = include_str!("../../hooks/passed.sh");
const COMMIT_MSG: &str = concat!(include_str!("../../hooks/commit-msg.sh"), include_str!("../../hooks/ask.sh"));
const PRE_COMMIT: &str = concat!(include_str!("../../hooks/pre-commit.sh"), include_str!("../../hooks/ask.sh"));

/// The hooks that `tabs` answers, with their blocks.
const OURS: [(&str, &str); 4] =
    [("commit-msg", COMMIT_MSG), ("pre-commit", PRE_COMMIT), ("pre-push", PRE_PUSH), ("reference-transaction", REFS)];

fn default_folder(project: &Project) -> PathBuf {
    project.repo.common_dir.join("hooks")
}

fn script(path: &Path) -> Option<String> {
    std::fs::read_to_string(path).ok()
}

fn is_runnable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| os::is_runnable(&metadata))
}

/// Returns the name to which `pre-commit install` renames the hook that it finds. It goes on running that hook.
fn legacy(path: &Path) -> PathBuf {
    path.with_extension("legacy")
}

/// Returns the file that holds, or should hold, the block for this hook.
fn host(folder: &Path, name: &str) -> PathBuf {
    let path = folder.join(name);
    let chained = script(&legacy(&path)).is_some_and(|old| block::is_in(&old))
        && script(&path).is_some_and(|new| new.contains("hook-impl"));
    if chained { legacy(&path) } else { path }
}

fn takes_blocks(folder: &Path) -> bool {
    let takes = |path: PathBuf| match path.symlink_metadata() {
        Ok(metadata) => os::is_runnable(&metadata) && script(&path).is_some_and(|script| block::fits(&script)),
        Err(_) => true,
    };
    // A linked folder is usually tracked, and so not ours to change.
    !folder.is_symlink() && OURS.iter().all(|(name, _)| takes(host(folder, name)))
}

fn fill(template: &str, name: &str, binary: &Path) -> String {
    text::fill(template, &[("@PASSED@", PASSED), ("@HOOK@", name), ("@FIND@", &finder(binary))])
}

fn finder(binary: &Path) -> String {
    text::fill(FIND, &[("@TABS@", &os::quote_path(binary))])
}

/// Installs the tripwire and the hooks, which call `binary`. It changes nothing that is already right.
pub fn install(project: &Project, binary: &Path) -> Result<()> {
    // A worktree's own settings must not pass for the repository's.
    if project.repo.here != project.shared && worktrees::with_own_settings(project).contains(&project.repo.here) {
        return install(&Project::at_shared(&project.shared)?, binary);
    }
    standby::restore(project)?;
    monitor::install(project, binary)?;
    install_scripts(project, binary)?;
    standby::install(project)?;
    reftable::install(project)?;
    worktrees::install(project)
}

/// Puts back a block that a hook manager has written over. It starts no process and changes no config.
pub fn repair(project: &Project) -> Result<()> {
    let folder = project.repo.config("core.hooksPath").map_or_else(|| default_folder(project), PathBuf::from);
    let ours = [default_folder(project), redirect::folder(project)].contains(&folder) && takes_blocks(&folder);
    let settings = project.settings()?.filter(|it| ours && it.hook_protocol <= PROTOCOL && it.binary.is_absolute());
    let Some(settings) = settings else { return Ok(()) };
    let mut due = OURS.into_iter().filter(|(name, _)| *name != standby::HOOK || !standby::aside(project).exists());
    due.try_for_each(|(name, template)| add_block(&folder, name, template, &settings.binary))
}

/// Lets this `git commit` past `pre-commit` and the tripwire's second call without starting `tabs` again.
///
/// Not where the user has a `pre-commit` too: a hook manager may rewrite the scripts, and that call repairs them.
pub fn pass_commit(project: &Project, git: &Process) -> Result<()> {
    if project.repo.runs_only_our_hook("pre-commit") { give_pass(project, git) } else { Ok(()) }
}

/// Tells the scripts that this git command has been judged, so that they need not start `tabs` for it again.
pub fn give_pass(project: &Project, git: &Process) -> Result<()> {
    // In place and of one length, which is much cheaper than a rename. A torn pass fits nobody.
    let path = project.state.commit_pass();
    let line = format!("{:<31}\n", format!("{} {}", git.pid, git.start));
    files::open(&path, File::options().write(true).create(true).truncate(false))?
        .write_all(line.as_bytes())
        .at("write", &path)
}

/// Lets this `git pack-refs` delete its loose refs unchecked, for as long as the pack that it is about to put in place
/// stays there. That pack has them all. The script compares it with a hard link, since git replaces a pack by a rename.
pub fn pass_packing(project: &Project, git: &Process) -> Result<()> {
    let link = project.state.passed_pack().join(git.pid.to_string());
    files::remove(&project.state.passed_pack()).and_then(|()| files::make_parent(&link))?;
    std::fs::hard_link(project.repo.common_dir.join("packed-refs.new"), &link).at("write", &link)
}

/// Tells whether this shell keeps git from running the repository's hooks, as Gemini CLI's does.
///
/// That protects the user from the repository, so `tabs` does not turn them on again for its own git commands.
pub fn are_off_in_this_shell(project: &Project) -> Result<bool> {
    project.shared.is_config_overridden("core.hooksPath")
}

/// Warns that `which` of the user's hooks will not run in this shell.
pub fn warn_of_skipped(which: &str) {
    notice::warn(format!("this shell turns git's hooks off by setting core.hooksPath, so {which}"));
}

/// Tells whether the repository keeps files in Git LFS, whose hook has to send them along with each push.
pub fn has_lfs_objects(project: &Project) -> bool {
    let repo = &project.repo;
    let has_objects = repo.common_dir.join("lfs/objects").exists() || repo.config("lfs.storage").is_some();
    has_objects && repo.config("filter.lfs.clean").is_some()
}

/// Says how `core.hooksPath` has changed since the hooks were installed, if it has.
pub fn displaced(project: &Project) -> Result<Option<String>> {
    let Some(theirs) = redirect::users_folder(project)? else { return Ok(None) };
    let in_force = project.repo.config("core.hooksPath").map(PathBuf::from) == Some(redirect::folder(project));
    let followed = in_force && redirect::forwards_to(project, &theirs);
    let missed = if in_force { "the hooks there do not run" } else { "the hooks of tabs do not run" };
    Ok((!followed).then(|| format!("core.hooksPath was changed to {}, and {missed}", theirs.display())))
}

fn install_scripts(project: &Project, binary: &Path) -> Result<()> {
    let plain = default_folder(project);
    let theirs = redirect::users_folder(project)?
        .or_else(|| (!takes_blocks(&plain) || worktrees::any_has_own_hooks(project)).then(|| plain.clone()));
    let Some(theirs) = theirs else {
        add_blocks(&plain, binary)?;
        return redirect::remove(project);
    };
    let folder = redirect::write_scripts(project, &theirs)?;
    add_blocks(&folder, binary)?;
    redirect::activate(project)?;
    remove_blocks(&plain)
}

fn add_blocks(folder: &Path, binary: &Path) -> Result<()> {
    OURS.into_iter().try_for_each(|(name, template)| add_block(folder, name, template, binary))
}

fn add_block(folder: &Path, name: &str, template: &str, binary: &Path) -> Result<()> {
    let (path, body) = (host(folder, name), fill(template, name, binary));
    match script(&path) {
        Some(old) if block::with(&old, &body) == old => Ok(()),
        Some(old) => files::rewrite(&path, block::with(&old, &body)),
        None => files::write_executable(&path, block::with(block::EMPTY, &body)),
    }
}

/// Removes our block from every file, since hook managers rename the hooks that they replace.
fn remove_blocks(folder: &Path) -> Result<()> {
    for path in files::list(folder)?.into_iter().filter(|path| !path.is_symlink() && !folder.is_symlink()) {
        match script(&path).filter(|script| block::is_in(script)).map(|script| block::without(&script)) {
            Some(rest) if rest == block::EMPTY => files::remove(&path)?,
            Some(rest) => files::rewrite(&path, rest.replacen(block::EMPTY, "#!/bin/sh\n", 1))?,
            None => {}
        }
    }
    Ok(())
}

/// Takes the tripwire and the hooks out, and puts git's config back as it was.
pub fn uninstall(project: &Project) -> Result<()> {
    standby::restore(project)?;
    standby::uninstall(project)?;
    reftable::uninstall(project)?;
    worktrees::uninstall(project)?;
    monitor::uninstall(project)?;
    redirect::remove(project)?;
    remove_blocks(&default_folder(project))?;
    // Our block has pushed the large files, where it kept Git LFS from adding its own hook.
    if has_lfs_objects(project) {
        let updated = project.shared.install_lfs_hooks();
        notice::or_warn("a push may leave the files of Git LFS behind", updated);
    }
    Ok(())
}

fn is_users(path: &Path) -> bool {
    is_runnable(path) && script(path).is_none_or(|script| !block::is_alone_in(&script))
}

/// Tells whether git may run any hook but ours. It starts no process.
pub fn user_has_hooks(project: &Project) -> Result<bool> {
    let is_hook = |path: &PathBuf| path.extension().is_none_or(|extension| extension != "sample") && is_users(path);
    Ok(project.repo.config("core.hooksPath").is_some()
        || project.state.hooks().exists()
        || files::list(&default_folder(project))?.iter().any(is_hook)
        || !project.repo.subsections("hook").is_empty())
}

/// Tells whether `git commit` would run any hook but ours.
pub fn user_has_commit_hooks(project: &Project) -> Result<bool> {
    let scripts = user_has_script(project, &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"])?;
    Ok(scripts || worktrees::any_has_own_hooks(project) || !project.repo.subsections("hook").is_empty())
}

/// Tells whether the user has a script for any of these hooks.
pub fn user_has_script(project: &Project, names: &[&str]) -> Result<bool> {
    let folder = redirect::users_folder(project)?
        .map_or_else(|| default_folder(project), |folder| project.shared.root.join(folder));
    Ok(names.iter().any(|name| is_users(&folder.join(name))))
}
