//! Keeps an agent's edits inside its own worktree and sidecar. Other files are not our business, but for those
//! of a `[[folder]]`.

use std::path::{Path, PathBuf};

use crate::git::RepoPath;
use crate::os::{self, files};
use crate::project::Project;
use crate::promote::folder::Folder;
use crate::tab::Tab;
use crate::util::error::{Error, Result};

/// Returns where a write to `path` would land, even through a link whose target does not exist yet.
pub fn destination(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |path: &PathBuf| Some(files::resolve(&path.parent()?.join(path.read_link().ok()?)));
    std::iter::successors(Some(files::resolve(path)), follow).take(MAX_LINKS).last().unwrap_or_default()
}

/// Returns the top of the shared tree or of the tab's worktree that holds `file`, and a name for it.
pub fn guarded_place(project: &Project, file: &Path) -> Result<Option<(PathBuf, String)>> {
    if let Some(tab) = Tab::all(project)?.into_iter().find(|tab| tab.holds(project, file)) {
        let root =
            tab.worktree.clone().filter(|root| file.starts_with(root)).unwrap_or_else(|| tab.sidecar(project).drafts());
        return Ok(Some((root, format!("the folders of {}", tab.describe()))));
    }
    // An agent's own kind of worktree may lie inside the shared tree.
    let in_other_tree = project.repo.linked_worktrees()?.iter().any(|tree| file.starts_with(&tree.root));
    Ok((file.starts_with(&project.shared.root) && !in_other_tree)
        .then(|| (project.shared.root.clone(), "the shared tree".to_owned())))
}

/// Tells whether `file` is the config and is broken. A tab may then edit it in the shared tree, as no promote can fix it.
pub fn is_broken_config(project: &Project, file: &Path) -> bool {
    project.config().is_err() && file == project.shared.root.join(crate::config::FILE)
}

/// Describes a write by a tab to a place that is not its own.
pub struct Trespass {
    /// The top of the tree that holds the file.
    pub root: PathBuf,
    /// The name of that tree.
    pub place: String,
    pub why: String,
    /// The hint that names the file to edit instead.
    pub instead: String,
}

/// Fails if `file` lies in the shared tree or in another tab's folders, and names the file to edit instead. It also
/// fails outside the paths that the tab is confined to.
pub fn require_own(project: &Project, tab: &Tab, file: &Path) -> Result<()> {
    tab.require_confined_file(project, file).map_err(|error| error.context("tabs stopped this edit"))?;
    trespass(project, tab, file)?.map_or(Ok(()), |trespass| {
        Err(Error::refused(format!("tabs stopped this edit: {}", trespass.why)).hint(trespass.instead))
    })
}

/// Says what is wrong with a tab's write to `file`, if that lies in the shared tree or in another tab's folders.
pub fn trespass(project: &Project, tab: &Tab, file: &Path) -> Result<Option<Trespass>> {
    // An agent that has entered a second tab may edit there from any folder.
    let is_second = |other: &Tab| other.holds(project, file) && tab.also_runs(other);
    if tab.holds(project, file) || Tab::all(project)?.iter().any(is_second) {
        return Ok(None);
    }
    let Some((root, place)) = guarded_place(project, file)? else { return in_folder(project, tab, file) };
    let path = RepoPath::within(&root, file).filter(|path| path.is_trackable() && !file.is_dir());
    let instead = match (&tab.worktree, path) {
        (Some(own), Some(path)) => {
            format!("edit {} instead, commit it there, and run `tabs promote`", path.on_disk(own).display())
        }
        (None, Some(path)) => {
            let draft = path.on_disk(&tab.sidecar(project).drafts());
            format!(
                "edit {} instead (`tabs draft` copies an existing file there), and land it with `tabs promote -m MSG PATH`",
                draft.display()
            )
        }
        (_, None) => format!("work in {}", tab.folder(project).display()),
    };
    let why = format!("{} is in {place}, and you are tab {}", file.display(), tab.id);
    Ok(Some(Trespass { root, place, why, instead }))
}

fn in_folder(project: &Project, tab: &Tab, file: &Path) -> Result<Option<Trespass>> {
    let found =
        Folder::holding(project, file)?.filter(|(folder, _)| folder.require_trusted().is_ok() && !file.is_dir());
    Ok(found.map(|(folder, _)| {
        let (place, name) = (format!("the shared folder {}", folder.path()), os::quote_path(file));
        let why = format!("{} is in {place}, and you are tab {}", file.display(), tab.id);
        let instead = format!(
            "run `tabs draft {name}`, edit the draft that it names, and land that with `tabs promote -m MSG {name}`"
        );
        Trespass { root: folder.root, place, why, instead }
    }))
}
