//! Keeps Python from importing another tree's code.
//!
//! A virtualenv holds absolute paths: its own in its scripts, and a project's in the files of an editable install.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::git::{RepoPath, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::util::error::Result;

/// The file at the top of every virtualenv.
const CONFIG: &str = "pyvenv.cfg";

/// A larger file is no script.
const MAX_BYTES: u64 = 1 << 20;

fn names_a_project(name: &str) -> bool {
    name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || name.starts_with("__editable__") && name.ends_with(".py")
        || name == "direct_url.json"
}

/// Returns what a copy in `root` must hold in place of the shared tree's file, if that is a virtualenv's and names the
/// shared tree.
pub(super) fn relocated(project: &Project, root: &Path, path: &RepoPath) -> Result<Option<String>> {
    let (shared, file) = (&project.shared.root, path.on_disk(&project.shared.root));
    let is_script = file.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with("Scripts"));
    if !(is_script || names_a_project(&files::name_of(&file)))
        || !path.parents().any(|folder| folder.on_disk(shared).join(CONFIG).exists())
        || !files::stat(&file)?.is_some_and(|found| found.is_file() && found.len() <= MAX_BYTES)
    {
        return Ok(None);
    }
    let text = files::read(&file)?.and_then(|bytes| String::from_utf8(bytes).ok()).filter(|text| !text.contains('\0'));
    let (Some(text), Some(from), Some(to)) = (text, shared.to_str(), root.to_str()) else { return Ok(None) };
    let (mut moved, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(from) {
        let (before, after) = (&text[..start], &text[start + from.len()..]);
        let below = after.split(['"', '\'', '\r', '\n']).next().unwrap_or_default();
        // The path of a neighbour, such as `repo.tabs`, starts in the same way, and a longer one may hold this one.
        let is_whole = (below.is_empty() || below.starts_with(['/', '\\'])) && !before.ends_with(char::is_alphanumeric);
        // An ignored folder that is not copied is to be had only in the shared tree.
        let exists = |top: &str| Path::new(&format!("{top}{below}")).symlink_metadata().is_ok();
        if is_whole && (exists(to) || !exists(from)) {
            moved.extend([&text[done..start], to]);
            done = start + from.len();
        }
    }
    moved.push_str(&text[done..]);
    Ok((moved != text).then_some(moved))
}

/// Finds the virtualenv or conda environment whose `python` this process would run.
fn active() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut above = std::env::split_paths(&path).filter_map(|folder| folder.parent().map(Path::to_owned));
    above.find(|folder| folder.join(CONFIG).exists() || folder.join("conda-meta").is_dir())
}

/// Lists the folders that editable installs have added to an environment's module path.
fn editable_folders(environment: &Path) -> Vec<PathBuf> {
    let versions = files::list(&environment.join("lib")).unwrap_or_default().into_iter();
    let sites = versions.chain([environment.join("Lib")]).map(|folder| folder.join("site-packages"));
    let mut folders = Vec::new();
    for file in sites.flat_map(|site| files::list(&site).unwrap_or_default()) {
        let text = names_a_project(&files::name_of(&file)).then(|| files::read_text(&file).ok()?).flatten();
        for line in text.iter().flat_map(|text| text.lines()) {
            let named: Vec<&Path> = match line.strip_prefix("MAPPING") {
                // Setuptools maps the name of each package to its place.
                Some(mapping) => mapping.split(['\'', '"']).filter_map(|it| Path::new(it).parent()).collect(),
                None => vec![Path::new(line.trim_end())],
            };
            folders.extend(named.into_iter().filter(|folder| folder.is_absolute()).map(Path::to_owned));
        }
    }
    folders
}

/// Lists the folders of `tree` whose code the active environment would import from another worktree instead.
pub fn imported_from_elsewhere(project: &Project, tree: &Worktree) -> Result<BTreeSet<PathBuf>> {
    let folders = active().map(|environment| editable_folders(&environment)).unwrap_or_default();
    if folders.is_empty() {
        return Ok(BTreeSet::new());
    }
    let trees: Vec<Worktree> = project.repo.linked_worktrees()?.into_iter().chain([project.shared.clone()]).collect();
    let counterpart = |folder: &PathBuf| {
        let folder = files::resolve(folder);
        let (home, below) = trees
            .iter()
            .filter_map(|home| Some((home, folder.strip_prefix(&home.root).ok()?)))
            .min_by_key(|(_, below)| below.as_os_str().len())?;
        Some(tree.root.join(below).components().collect::<PathBuf>()).filter(|own| home != tree && own.is_dir())
    };
    Ok(folders.iter().filter_map(counterpart).collect())
}

/// Returns a `PYTHONPATH` that has these folders first. Python looks there before it looks at editable installs.
pub fn python_path(folders: &BTreeSet<PathBuf>) -> Option<String> {
    let inherited = std::env::var_os("PYTHONPATH").filter(|value| !value.is_empty());
    let all = folders.iter().cloned().chain(inherited.iter().flat_map(std::env::split_paths));
    std::env::join_paths(all).ok().filter(|_| !folders.is_empty())?.into_string().ok()
}
