//! Manages drafts: copies of shared files in a sidecar, which remember the version that they started from.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::folder;
use crate::git::{self, Entry, Mode, Names, Oid, RepoPath};
use crate::merge::newest::Written;
use crate::merge::{self, Conflicts, Resolution};
use crate::os::{self, files};
use crate::project::Project;
use crate::snapshot::{self, Cause, Reach, Saved, Subject};
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// The hint for a draft that conflicts.
pub(super) const WAY_OUT_OF_CONFLICT: &str = "run `tabs sync` to mark the conflicts in your drafts, resolve them there, and promote again; --overwrite replaces their version instead";

/// Copies the present version of each file into the sidecar. Returns where the drafts are.
pub fn draft(project: &Project, tab: &Tab, names: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut names: Vec<PathBuf> = names.iter().map(|name| git::path_argument(name.as_os_str())).collect();
    let in_folders = folder::draft(project, tab, &mut names)?;
    Ok([if names.is_empty() { Vec::new() } else { draft_committed(project, tab, &names)? }, in_folders].concat())
}

fn draft_committed(project: &Project, tab: &Tab, names: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let objects = &project.repo.objects;
    let drafts = tab.sidecar(project).drafts();
    let tree = objects.tree_of(tab.target_tip(project)?)?;
    let mut wanted = BTreeMap::new();
    let spelling = project.repo.spelling();
    for name in names {
        let path = shared_path(project, tab, name)?;
        let path = Names::in_tree(spelling, objects, tree, [&path])?.respell(&path);
        let found = objects.files(tree, &path)?;
        if found.is_empty() {
            return Err(Error::new(Kind::NotFound, format!("{path} is not on {}", tab.target(project)?))
                .hint(format!("a new file needs no copy; write it as {}", path.on_disk(&drafts).display())));
        }
        wanted.extend(found.into_iter().filter(|(_, entry)| entry.mode != Mode::Submodule));
    }
    project.repo.require_trackable(wanted.iter().map(|(path, entry)| (path, entry.mode)))?;
    let names = Names::new(spelling, wanted.keys());
    let alike: Vec<&RepoPath> = wanted.keys().filter(|path| !names.collisions(path).is_empty()).collect();
    if !alike.is_empty() {
        return Err(Error::refused(format!("these would be one draft: {}", text::some_of(&alike)))
            .hint("draft only one of them")
            .fact("paths", alike));
    }
    // A draft under another spelling is the same file, and goes on under this one.
    let respelt: BTreeMap<RepoPath, Option<Entry>> =
        tab.drafted.iter().map(|(path, base)| (names.aliases(path).pop().unwrap_or(path).clone(), *base)).collect();
    let tab = &Tab { drafted: respelt, ..tab.clone() };
    let mut edited = Vec::new();
    for (path, entry) in &wanted {
        let now = current(project, tab, path)?;
        let unedited = now.is_none() || now == Some(*entry) || tab.drafted.get(path) == Some(&now);
        edited.extend(
            (!unedited || path.non_dir_ancestor(&drafts)?.is_some() || path.on_disk(&drafts).is_dir()).then_some(path),
        );
    }
    if !edited.is_empty() {
        return Err(is_edited(&edited));
    }
    if wanted.keys().any(|path| path.on_disk(&drafts).is_file()) && project.repo.has_own_filters() {
        // A draft that counts as unedited may hold what a clean filter strips.
        snapshot::save(project, &Subject::tab(project, tab), Cause::Guard, Reach::Usual, "before drafting again")?;
    }
    wanted.iter().try_for_each(|(path, entry)| write(project, tab, path, *entry))?;
    Tab::edit(project, &tab.id, |tab| {
        tab.drafted.retain(|path, _| names.aliases(path).is_empty());
        tab.drafted.extend(wanted.iter().map(|(path, entry)| (path.clone(), Some(*entry))));
        Ok(())
    })?;
    Ok(wanted.keys().map(|path| path.on_disk(&drafts)).collect())
}

/// Makes the refusal to replace drafts that have edits.
pub(super) fn is_edited(paths: &[impl Display + Serialize]) -> Error {
    Error::refused(format!("a draft with unlanded edits is there already: {}", text::some_of(paths)))
        .hint("promote it, merge newer changes into it with `tabs sync`, or move it away to start again")
        .fact("paths", paths)
}

/// Makes the refusal for files that cannot be merged, as nothing says what they started from.
pub(super) fn has_unknown_base(paths: &[&RepoPath]) -> Error {
    Error::refused(format!("this would replace a version that your file did not start from: {}", text::some_of(paths)))
        .hint("move your file aside and start from the current one with `tabs draft PATH`, or replace it with --overwrite")
        .fact("paths", paths)
}

/// Turns a name into a path in the repository. It counts from the current folder, or in the sidecar from the
/// repository's top.
fn shared_path(project: &Project, tab: &Tab, name: &Path) -> Result<RepoPath> {
    let sidecar = tab.sidecar(project);
    let in_sidecar = project.folder.starts_with(&sidecar.root) && !project.folder.starts_with(sidecar.drafts());
    let file = files::resolve_parent(&if in_sidecar { &project.shared.root } else { &project.folder }.join(name));
    let file = project.repo.spelling().on_disk(&file);
    [&sidecar.drafts(), &project.repo.here.root, &project.shared.root]
        .into_iter()
        .find_map(|root| RepoPath::within(root, &file))
        .ok_or_else(|| {
            Error::usage(format!("{} is outside the repository", file.display()))
                .hint("name a file of the shared tree, or of a [[folder]] in .tabs.toml")
        })
}

/// Reads the draft as git would store it.
fn current(project: &Project, tab: &Tab, path: &RepoPath) -> Result<Option<Entry>> {
    let file = path.on_disk(&tab.sidecar(project).drafts());
    project.repo.entry_for(&project.shared, &file, path, tab.drafted.get(path).copied().flatten())
}

fn write(project: &Project, tab: &Tab, path: &RepoPath, entry: Entry) -> Result<()> {
    let drafts = tab.sidecar(project).drafts();
    if let Some(non_dir_ancestor) = path.non_dir_ancestor(&drafts)? {
        return Err(Error::refused(format!("{} is not a folder", non_dir_ancestor.on_disk(&drafts).display()))
            .hint(format!("move it away, to make room for the draft of {path}")));
    }
    git::put_file(&path.on_disk(&drafts), entry.mode, &project.repo.checked_out(&project.shared, path, entry)?)
}

/// Returns the folder where a tab keeps copies of the versions that its drafts started from.
fn kept_bases(project: &Project, tab: &Tab) -> PathBuf {
    tab.sidecar(project).root.join(".draft-bases")
}

/// Keeps a copy of each version that a draft starts from and that the target does not have. A draft that was
/// merged as it landed starts from a version that is in no commit, which `git gc` would prune.
pub(super) fn keep_bases(project: &Project, id: &TabId) {
    let keep = || {
        let Some(tab) = Tab::find(project, id)?.filter(|tab| !tab.drafted.is_empty()) else { return Ok(()) };
        let objects = &project.repo.objects;
        let folder = kept_bases(project, &tab);
        let tree = objects.tree_of(tab.target_tip(project)?)?;
        let mut stale = files::list(&folder)?;
        for (path, base) in tab.drafted.iter().filter_map(|(path, base)| Some((path, (*base)?))) {
            let copy = folder.join(base.id.to_string());
            stale.retain(|file| *file != copy);
            if !copy.exists() && objects.entry(tree, path)? != Some(base) && objects.has(base.id) {
                files::write(&copy, objects.blob(base.id)?)?;
            }
        }
        stale.iter().try_for_each(|file| files::remove(file))
    };
    notice::or_warn("the versions that the drafts start from were not kept", keep());
}

/// Writes the drafts' starting versions back into the object store, where `git gc` has pruned them.
pub(super) fn revive_bases(project: &Project, tab: &Tab) -> Result<()> {
    let objects = &project.repo.objects;
    for base in tab.drafted.values().flatten().filter(|base| !objects.has(base.id)) {
        if let Some(content) = files::read(&kept_bases(project, tab).join(base.id.to_string()))? {
            objects.write_blob(&content)?;
        }
    }
    Ok(())
}

fn is_marked(project: &Project, entry: Option<Entry>) -> Result<bool> {
    let Some(entry) = entry.filter(|entry| entry.mode.is_regular() && project.repo.objects.has(entry.id)) else {
        return Ok(false);
    };
    Ok(has_markers(&project.repo.objects.blob(entry.id)?))
}

/// Tells whether a text has conflict markers.
pub(super) fn has_markers(content: &[u8]) -> bool {
    [b"<<<<<<< ", b">>>>>>> "]
        .iter()
        .all(|marker| content.split(|byte| *byte == b'\n').any(|line| line.starts_with(*marker)))
}

/// Makes the refusal for a draft with conflict markers.
pub(super) fn is_unresolved(file: &Path) -> Error {
    Error::new(Kind::Conflict, format!("{} still has conflict markers", file.display()))
        .hint("resolve them, and promote again")
}

/// Refuses a draft that has gained conflict markers. Nothing like git's index marks a draft as unmerged.
pub(super) fn require_resolved(project: &Project, file: &Path, new: Option<Entry>, base: Option<Entry>) -> Result<()> {
    if base.is_some() && is_marked(project, new)? && !is_marked(project, base)? {
        return Err(is_unresolved(file));
    }
    Ok(())
}

/// Merges what has landed since into each draft. Returns the drafts that changed.
/// `saved` gets the snapshot from before the first change, even if this fails later.
pub(super) fn refresh(
    project: &Project,
    tab: &Tab,
    tip: Oid,
    saved: &mut Option<Saved>,
    resolved: &mut Vec<Resolution>,
) -> Result<Vec<RepoPath>> {
    let objects = &project.repo.objects;
    let ours = objects.tree_of(tip)?;
    let (mut changed, mut conflicts): (Vec<RepoPath>, Conflicts) = Default::default();
    revive_bases(project, tab)?;
    for (path, base) in &tab.drafted {
        let landed = objects.entry(ours, path)?;
        let mine = current(project, tab, path)?;
        if landed == *base || mine.is_none() {
            continue;
        }
        if base.is_some_and(|base| !objects.has(base.id)) {
            notice::warn(format!("the draft of {path} cannot be merged, as the version that it started from is gone"));
            continue;
        }
        let with = |entry: Option<Entry>| objects.edit(ours, [(path, entry)]);
        if let Some(mine) = mine.filter(|_| mine != *base) {
            let written = Written::of_file(&path.on_disk(&tab.sidecar(project).drafts()), Some(&tab.id));
            merge::File::in_tree(project, path).note(mine.id, written)?;
        }
        let mut merged = merge::trees(project, [with(*base)?, ours, with(mine)?])?;
        conflicts.advice.append(&mut merged.conflicts.advice);
        let result = objects.entry(merged.tree, path)?.filter(|entry| entry.mode != Mode::Folder);
        let Some(result) =
            result.filter(|_| merged.conflicts.is_empty() || is_marked(project, result).unwrap_or(false))
        else {
            let draft = os::quote_path(&path.on_disk(&tab.sidecar(project).drafts()));
            notice::warn(format!(
                "the draft of {path} cannot be merged, as the file is binary or gone; keep yours with `tabs promote --overwrite -m MSG {draft}`, or delete the draft"
            ));
            conflicts.paths.extend((!merged.conflicts.is_empty()).then(|| path.clone()));
            continue;
        };
        if saved.is_none() {
            *saved = Some(snapshot::save(
                project,
                &Subject::tab(project, tab),
                Cause::Guard,
                Reach::Usual,
                "before merging into drafts",
            )?);
        }
        // The file is written first: a base that ran ahead of it would make the draft undo what has landed.
        if Some(result) != mine {
            write(project, tab, path, result)?;
        }
        merge::add_resolutions(resolved, merged.resolved);
        Tab::edit(project, &tab.id, |tab| {
            tab.drafted.insert(path.clone(), landed);
            Ok(())
        })?;
        changed.push(path.clone());
        conflicts.paths.extend((!merged.conflicts.is_empty()).then(|| path.clone()));
    }
    if conflicts.is_empty() {
        return Ok(changed);
    }
    let hint = format!("resolve the conflicts in {}, and promote again", tab.sidecar(project).drafts().display());
    Err(super::conflict(project, &conflicts, &hint))
}

/// Lists the drafts and scan outputs whose content is not on the target.
pub fn unlanded(project: &Project, tab: &Tab) -> Result<Vec<PathBuf>> {
    let objects = &project.repo.objects;
    let sidecar = tab.sidecar(project);
    let tree = objects.tree_of(tab.target_tip(project)?)?;
    let mut unlanded = folder::unlanded(project, tab)?;
    let names = Names::new(project.repo.spelling(), tab.drafted.keys());
    for folder in [sidecar.drafts(), sidecar.scan_outputs()] {
        for file in files::walk(&folder)? {
            let path = names.respell(&RepoPath::within(&folder, &file).unwrap_or_default());
            let base = tab.drafted.get(&path).copied().flatten();
            let Some(id) = project.repo.blob_for(&project.shared, &file, &path, base, false)? else { continue };
            let is = |entry: &Option<Entry>| entry.is_some_and(|entry| entry.id == id);
            let in_place = RepoPath::within(&project.shared.root, &file)
                .map(|own| objects.entry(tree, &own))
                .transpose()?
                .flatten();
            if !(tab.drafted.values().any(is) || is(&objects.entry(tree, &path)?) || is(&in_place)) {
                unlanded.push(file);
            }
        }
    }
    Ok(unlanded)
}
