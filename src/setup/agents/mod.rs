//! Merges our hooks into coding agents' settings, in the shared tree and every tab's worktree.

mod json;
mod toml;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agents::{Agent, FolderList, TomlList};
use crate::git::{RepoPath, Worktree};
use crate::os::{self, files};
use crate::project::{Project, SIDECARS};
use crate::store::Versioned;
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::{block, notice};

/// A file that `tabs` edits in each tree.
#[derive(Clone, Copy)]
enum SettingsFile {
    /// The JSON file with this agent's hooks.
    Hooks(Agent),
    /// The TOML file of an agent that keeps its list of folders apart from its hooks.
    Folders(&'static TomlList),
}

impl SettingsFile {
    fn name(self) -> &'static str {
        match self {
            Self::Hooks(agent) => agent.hooks.settings_file,
            Self::Folders(list) => list.file,
        }
    }
}

/// What has been put into agents' settings, so that it can be taken out again.
#[derive(Default, Serialize, Deserialize)]
struct Installed {
    /// The names of the agents. One that only a later release knows is kept, and left alone.
    agents: Vec<String>,
    /// Each settings file as it was before, or `None` if it did not exist.
    originals: BTreeMap<PathBuf, Option<String>>,
    /// Each folder of worktrees that agents were told of. By the time of uninstall the config may be changed or broken.
    #[serde(default)]
    roots: BTreeSet<PathBuf>,
    /// Folders that agents were told of before the repository was moved or copied, and must lose access to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    former: BTreeSet<PathBuf>,
}

impl Versioned for Installed {}

impl Installed {
    /// Reads the record, with its paths as they are now if the repository has been moved or copied.
    fn read(project: &Project) -> Result<Option<Self>> {
        let Some(mut installed) = project.state.read_protected::<Self>(&project.state.agents())? else {
            return Ok(None);
        };
        // Each settings file lies one folder below the top of its tree.
        let shared_file =
            installed.originals.keys().find(|path| !installed.roots.iter().any(|root| path.starts_with(root)));
        let old = shared_file.and_then(|path| path.ancestors().nth(2)).map(Path::to_owned);
        let is_home = |path: &PathBuf| path.ancestors().nth(2) == Some(&project.shared.root);
        let Some(old) = old.filter(|_| !installed.originals.keys().any(is_home)) else { return Ok(Some(installed)) };
        let (roots, root) = (std::mem::take(&mut installed.roots), project.worktrees()?);
        let moved = |path: &Path| {
            let in_worktree = roots.iter().find_map(|old| Some(root.join(path.strip_prefix(old).ok()?)));
            in_worktree.or_else(|| Some(project.shared.root.join(path.strip_prefix(&old).ok()?)))
        };
        let originals = std::mem::take(&mut installed.originals).into_iter();
        installed.originals = originals.filter_map(|(path, text)| Some((moved(&path)?, text))).collect();
        let sidecars = Tab::all(project)?.into_iter().map(|tab| old.join(SIDECARS).join(tab.id.as_str()));
        installed.former.extend(sidecars.chain([old.join(".git")]).chain(roots));
        installed.roots.insert(root);
        Ok(Some(installed))
    }

    fn former(&self) -> Vec<String> {
        as_text(&self.former)
    }

    fn agents(&self) -> impl Iterator<Item = Agent> {
        Agent::all().iter().copied().filter(|agent| self.agents.iter().any(|name| name == agent.name))
    }

    /// Lists the files that we edit in each tree.
    fn files(&self) -> Vec<SettingsFile> {
        let lists = self.agents().filter_map(|agent| match &agent.hooks.folders {
            FolderList::InToml(list) => Some(SettingsFile::Folders(list)),
            _ => None,
        });
        self.agents().map(SettingsFile::Hooks).chain(lists).collect()
    }
}

fn as_text<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    folders.into_iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

fn seen_path(project: &Project, agent: Agent) -> PathBuf {
    project.state.agents_seen().join(agent.to_string())
}

/// Notes that an agent has called a hook, for `doctor` to show.
pub fn note_seen(project: &Project, agent: Agent) {
    if !seen_path(project, agent).exists() {
        // A sandbox may not let a hook write here, and the hook must still answer.
        let _ = files::write(&seen_path(project, agent), "");
    }
}

/// Tells whether this agent was set up.
pub fn is_set_up(project: &Project, agent: Agent) -> Result<bool> {
    Ok(Installed::read(project)?.is_some_and(|installed| installed.agents().any(|known| known.name == agent.name)))
}

/// Lists each agent that was set up, with whether its hooks are still configured and whether one has ever fired.
pub fn survey(project: &Project) -> Result<Vec<(Agent, bool, bool)>> {
    let installed: Installed = project.state.read_protected(&project.state.agents())?.unwrap_or_default();
    let configured = |agent: Agent| {
        std::fs::read_to_string(project.shared.root.join(agent.hooks.settings_file))
            .is_ok_and(|text| text.contains(&format!(" hook {agent}\"")))
    };
    Ok(installed.agents().map(|agent| (agent, configured(agent), seen_path(project, agent).exists())).collect())
}

/// Lists the shared tree and the tabs' worktrees, each with the folders that an agent started there needs.
fn places(project: &Project, roots: &[PathBuf], only: Option<&Tab>) -> Result<Vec<(Worktree, Vec<String>)>> {
    let with_git = |folders: &[PathBuf]| as_text(folders.iter().chain([&project.repo.common_dir]));
    let tabs = only.map_or_else(|| Tab::all(project), |tab| Ok(vec![tab.clone()]))?;
    let of_tabs = tabs.iter().filter_map(|tab| Some((tab.tree(project)?, with_git(&[tab.sidecar(project).root]))));
    Ok(std::iter::once((project.shared.clone(), with_git(roots))).chain(of_tabs).collect())
}

fn parse(path: &Path, text: Option<&str>) -> Result<Value> {
    let text =
        text.map(|text| text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    serde_json::from_str(text).map_err(|cause| unusable(path, &format!("is not plain JSON: {cause}")))
}

fn unusable(path: &Path, why: &str) -> Error {
    Error::new(Kind::Config, format!("{} {why}", path.display()))
        .hint("correct it, removing any comments, and run this command again")
}

fn unusable_toml(path: &Path, cause: toml::TomlError) -> Error {
    unusable(path, cause.to_string().trim_end()).hint("correct it, and run this command again")
}

fn read(path: &Path) -> Result<Option<String>> {
    files::read(path)?.map(|bytes| String::from_utf8(bytes).map_err(|_| unusable(path, "is not UTF-8"))).transpose()
}

/// Adds `more` agents, and brings every tree, or the shared one and `only`'s, up to date.
///
/// The caller holds the set-up lock.
pub fn install(project: &Project, binary: &Path, more: &[Agent], only: Option<&Tab>) -> Result<()> {
    let mut installed = Installed::read(project)?.unwrap_or_default();
    for agent in more {
        if !installed.agents.iter().any(|name| name == agent.name) {
            installed.agents.push(agent.name.to_owned());
        }
    }
    if installed.agents.is_empty() {
        return Ok(());
    }
    // Everything is worked out before anything is written, so that one bad file changes nothing.
    let mut writes: Vec<(PathBuf, String)> = Vec::new();
    installed.originals.retain(|path, _| path.exists());
    let root = project.worktrees()?;
    installed.roots.insert(root.clone());
    // A copy of the shared tree's file lists every tab's worktree.
    let unwanted = [installed.former(), as_text([&root])].concat();
    for (tree, folders) in places(project, std::slice::from_ref(&root), only)? {
        for file in installed.files() {
            let path = tree.root.join(file.name());
            let old = read(&path)?;
            // After the record was lost, a file may hold our hooks with no note of what it was before.
            if let SettingsFile::Hooks(agent) = file
                && !installed.originals.contains_key(&path)
                && old.as_ref().is_some_and(|old| {
                    old.contains(&json!(format!("{} hook {agent}", program(binary, agent))).to_string())
                })
            {
                let mut rest = parse(&path, old.as_deref())?;
                json::strip(agent, &mut rest, &[&folders[..], &unwanted].concat());
                installed
                    .originals
                    .insert(path.clone(), (tree == project.shared && rest != json!({})).then(|| format!("{rest:#}\n")));
            }
            if let Some(new) = revised(project, &tree, file, binary, &folders, &unwanted, !more.is_empty())?
                .filter(|new| Some(new) != old.as_ref())
            {
                // A copy made by `.worktreeinclude` has our hooks in it already.
                let original = old.filter(|old| tree == project.shared || !old.contains("tabs"));
                installed.originals.entry(path.clone()).or_insert(original);
                writes.push((path, new));
            }
        }
    }
    project.state.write_protected(&project.state.agents(), &installed)?;
    // Agents reject a listed folder that does not exist, and the last tab to leave would remove it.
    files::write(&root.join("_keep"), "")?;
    let excluded: String = installed.files().iter().map(|file| format!("/{}\n", file.name())).collect();
    set_excluded(project, Some(&excluded))?;
    writes.into_iter().try_for_each(|(path, new)| files::rewrite(&files::resolve(&path), new))
}

/// Returns what a settings file should hold, or `None` to leave it as it is.
///
/// `asked` says that the user has just named an agent, which allows a change to a tracked file.
fn revised(
    project: &Project,
    tree: &Worktree,
    file: SettingsFile,
    binary: &Path,
    folders: &[String],
    unwanted: &[String],
    asked: bool,
) -> Result<Option<String>> {
    let name = file.name();
    let (inside, path) = (RepoPath::from(name), tree.root.join(name));
    // Its folder may be a tracked link.
    let tracked = tree.tracked(&inside.parents().next().unwrap_or_default())?.iter().any(|file| inside.is_under(file));
    let old = read(&path)?;
    let agent = match file {
        SettingsFile::Hooks(agent) => agent,
        SettingsFile::Folders(list) if tracked => {
            if asked {
                notice::warn(format!("add these to {} in {} yourself: {}", list.key, path.display(), json!(folders)));
            }
            return Ok(None);
        }
        SettingsFile::Folders(list) => {
            let new = toml::merge(old.as_deref().unwrap_or_default(), list, folders, unwanted);
            return new.map(Some).map_err(|cause| unusable_toml(&path, cause));
        }
    };
    let mut settings = parse(&path, old.as_deref())?;
    let before = settings.clone();
    json::strip(agent, &mut settings, unwanted);
    // A tracked file reaches other clones, so it gets no path of this machine's.
    let (program, folders): (String, &[String]) =
        if tracked { ("git tabs".to_owned(), &[]) } else { (program(binary, agent), folders) };
    json::merge(agent, &mut settings, &program, folders)
        .ok_or_else(|| unusable(&path, "does not have the shape that the agent documents"))?;
    if settings != before && tracked {
        notice::warn(format!(
            "{name} is tracked, so its hooks reach a worktree only once that change to it is committed in the shared tree"
        ));
        if !asked || *tree != project.shared || !files::resolve(&path).starts_with(&tree.root) {
            return Ok(None);
        }
    }
    Ok((settings != before).then(|| format!("{settings:#}\n")))
}

/// Returns what goes before `hook NAME`. It falls back on `git tabs`, since the binary may be gone after an upgrade,
/// and an agent lets a call through if its hook is missing.
fn program(binary: &Path, agent: Agent) -> String {
    let binary = os::quote_path(binary);
    if os::AGENTS_USE_SH { format!("test -x {binary} || exec git tabs hook {agent}; exec {binary}") } else { binary }
}

fn set_excluded(project: &Project, lines: Option<&str>) -> Result<()> {
    let path = project.repo.common_dir.join("info/exclude");
    let old = read(&path)?.unwrap_or_default();
    let new = lines.map_or_else(|| block::without(&old), |lines| block::after(&old, lines));
    if new == old { Ok(()) } else { files::rewrite(&path, new) }
}

/// Takes our hooks and folders out of every agent's settings.
pub fn uninstall(project: &Project) -> Result<()> {
    let Some(installed) = Installed::read(project)? else { return Ok(()) };
    let roots =
        if installed.roots.is_empty() { vec![project.worktrees()?] } else { installed.roots.iter().cloned().collect() };
    for (tree, mut folders) in places(project, &roots, None)? {
        folders.extend(installed.former());
        for file in installed.files() {
            let path = tree.root.join(file.name());
            let (Some(now), Some(original)) = (read(&path)?, installed.originals.get(&path)) else { continue };
            // The original bytes come back unless the user has changed the rest since.
            let edited = match file {
                SettingsFile::Hooks(agent) => {
                    let [mut rest, mut before] = [parse(&path, Some(&now))?, parse(&path, original.as_deref())?];
                    json::merge(agent, &mut before, "tabs", &folders);
                    [&mut rest, &mut before].into_iter().for_each(|settings| json::strip(agent, settings, &folders));
                    (rest != before).then(|| format!("{rest:#}\n"))
                }
                SettingsFile::Folders(list) => {
                    let original = original.as_deref().unwrap_or_default();
                    // A copy of the shared tree's file may still list the folders of worktrees.
                    let ours = [folders.clone(), as_text(&roots)].concat();
                    let strip = |text: &str| toml::strip(text, list, &ours, original);
                    let rest = strip(&now).map_err(|cause| unusable_toml(&path, cause))?;
                    let before = toml::merge(original, list, &folders, &[]).and_then(|merged| strip(&merged));
                    Some(rest).filter(|rest| before.ok().is_none_or(|before| before.trim_end() != rest.trim_end()))
                }
            };
            match edited.or(original.clone()) {
                Some(text) => files::rewrite(&files::resolve(&path), text)?,
                None => {
                    files::remove(&path).map(|()| files::prune_empty(path.parent().unwrap_or(&path), &tree.root))?
                }
            }
        }
    }
    set_excluded(project, None)?;
    for root in roots {
        files::remove(&root.join("_keep"))?;
        let _ = std::fs::remove_dir(root);
    }
    files::remove(&project.state.agents_seen())?;
    files::remove(&project.state.agents())
}
