//! Works out what one settings file should hold.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::file::SettingsText;
use super::installed::{Installed, tree_of};
use super::needs::{Grant, as_text};
use super::{PORTABLE, has_local_hooks, hook_line, merge, plugin};
use crate::agents::{Agent, Needs, SettingsFile};
use crate::git::{RepoPath, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::notice;

/// One settings file of one agent, in one place.
pub(super) struct Target<'a> {
    pub path: PathBuf,
    project: &'a Project,
    agent: Agent,
    file: &'static SettingsFile,
    /// The folder that the file's path counts from.
    top: PathBuf,
    /// The tree in which an agent that reads it starts, and the other folders that it works in.
    tree: Worktree,
    folders: Vec<PathBuf>,
}

impl<'a> Target<'a> {
    /// Lists the files of the shared tree and of every tab's worktree, or only of one tab's.
    pub fn all(
        project: &'a Project,
        installed: &Installed,
        roots: &[PathBuf],
        only: Option<&Tab>,
    ) -> Result<Vec<Self>> {
        let tabs = only.map_or_else(|| Tab::all(project), |tab| Ok(vec![tab.clone()]))?;
        let of_tabs = tabs.iter().filter_map(|tab| Some((tab.tree(project)?, vec![tab.sidecar(project).root])));
        // A worktree that the user lent to a tab keeps its settings after that has ended.
        let mut lent = if only.is_none() { project.repo.linked_worktrees()? } else { Vec::new() };
        lent.retain(|tree| {
            *tree != project.shared
                && tabs.iter().all(|tab| tab.worktree.as_ref() != Some(&tree.root))
                && installed.originals.keys().any(|path| tree_of(path) == Some(&tree.root))
        });
        let others = of_tabs.chain(lent.into_iter().map(|tree| (tree, Vec::new())));
        let mut targets = Vec::new();
        for (tree, folders) in std::iter::once((project.shared.clone(), roots.to_vec())).chain(others) {
            for (agent, file) in
                installed.agents().into_iter().flat_map(|it| it.hooks.settings.iter().map(move |file| (it, file)))
            {
                let tops = match file.is_above_tabs {
                    true if tree == project.shared => roots,
                    true => &[],
                    false => std::slice::from_ref(&tree.root),
                };
                targets.extend(tops.iter().map(|top| {
                    let (tree, folders) = (tree.clone(), folders.clone());
                    Self { path: top.join(file.path), project, agent, file, top: top.clone(), tree, folders }
                }));
            }
        }
        Ok(targets)
    }

    fn lists_hooks(&self) -> bool {
        self.file.path == self.agent.hooks.settings[0].path
    }

    fn arguments(&self) -> String {
        format!(" hook {}", self.agent)
    }

    /// Returns the settings without all that this or an earlier grant may have put there, but for what is in `kept`.
    fn without_ours(&self, installed: &Installed, grant: &Grant, mut settings: Value, kept: &Value) -> Value {
        let project = self.project;
        // Release 0.2.0 listed the git folder like any other, and a copy of the shared tree's file has all its folders.
        let folders =
            installed.former.iter().chain(&installed.roots).chain(&self.folders).chain([&project.repo.common_dir]);
        let folders: Vec<PathBuf> = folders.cloned().collect();
        for (grant, tree) in
            installed.grant.iter().chain([grant]).flat_map(|it| [(it, &self.tree), (it, &project.shared)])
        {
            let ours = (self.file.content)(&grant.needs(project, tree, &folders));
            merge::remove(&mut settings, &merge::without(ours, kept));
        }
        if self.lists_hooks() {
            merge::remove_hooks(&mut settings, &self.arguments());
        }
        settings
    }

    /// Returns the file as it was before `tabs` changed it.
    pub fn original(&self, installed: &Installed, grant: &Grant, now: &SettingsText) -> Result<SettingsText> {
        if let Some(text) = installed.originals.get(&self.path) {
            return Ok(SettingsText { path: self.path.clone(), text: text.clone() });
        }
        // It has our settings if the record was lost, or if `.worktreeinclude` has copied it.
        let is_ours = |text: &String| match self.lists_hooks() {
            true => has_local_hooks(self.agent, text),
            false => {
                [&self.project.repo.common_dir, &grant.binary].iter().any(|it| text.contains(&*it.to_string_lossy()))
            }
        };
        if !now.text.as_ref().is_some_and(is_ours) {
            return Ok(now.clone());
        }
        if self.file.plugin.is_some() {
            return Ok(SettingsText { text: now.text.clone().filter(|_| plugin::is_foreign(now)), ..now.clone() });
        }
        let rest = self.without_ours(installed, grant, now.settings()?, &Value::Null);
        let is_users = self.tree == self.project.shared && rest != json!({});
        if is_users { now.saying(&rest) } else { Ok(SettingsText { text: None, ..now.clone() }) }
    }

    /// Returns the file as it should be. `asked` says that the user has just named an agent, which allows a change to a
    /// tracked file.
    pub fn revised(
        &self,
        installed: &Installed,
        grant: &Grant,
        now: &SettingsText,
        original: &SettingsText,
        asked: bool,
    ) -> Result<SettingsText> {
        let (is_shared, is_inside) =
            (self.tree == self.project.shared, files::resolve(&self.path).starts_with(&self.top));
        if self.file.plugin.is_some() && plugin::is_foreign(now) {
            return if asked && is_shared { Err(plugin::in_the_way(now)) } else { Ok(now.clone()) };
        }
        if self.is_tracked()? {
            return self.revised_tracked(now, asked && is_shared && is_inside, asked && is_shared);
        }
        // A sandboxed command may have put a link there. And the user's hooks go on serving a worktree that the agent made.
        if !is_shared && (!is_inside || self.lists_hooks() && self.is_served_by_user()) {
            return Ok(now.clone());
        }
        if let Some(source) = self.file.plugin {
            let mut settings = (self.file.content)(&grant.needs(self.project, &self.tree, &self.folders));
            self.add_hooks(now, &mut settings, Some(&grant.binary))?;
            return Ok(plugin::with_settings(now, source, &settings));
        }
        let mut settings = self.without_ours(installed, grant, now.settings()?, &original.settings()?);
        let mut needs = grant.needs(self.project, &self.tree, &self.folders);
        let for_all = self.agent.hooks.user.find().map(|folder| folder.join(files::name_of(&self.path)));
        needs.users = vec![settings.clone()];
        needs.users.extend(for_all.and_then(|path| SettingsText::read(&path).ok()?.settings().ok()));
        // A server of the same name that the user had before stays theirs.
        let ours = merge::without((self.file.content)(&needs), &original.settings()?);
        self.add_hooks(now, &mut settings, Some(&grant.binary))?;
        now.add(&mut settings, &ours)?;
        let overruled = merge::without(ours, &settings);
        if asked && !merge::is_empty(&overruled) {
            notice::warn(format!("{} keeps your own settings, where tabs would set {overruled}", self.path.display()));
        }
        now.saying(&settings)
    }

    /// A tracked file reaches other clones, so it gets hooks and nothing that names a path of this machine's.
    fn revised_tracked(&self, now: &SettingsText, may_change: bool, warns: bool) -> Result<SettingsText> {
        let name = self.file.path;
        if warns {
            let folders = as_text(self.folders.iter().chain([&self.project.repo.common_dir]));
            let portable = Needs { program: PORTABLE.split(' ').map(str::to_owned).collect(), ..Needs::default() };
            let content = (self.file.content)(&portable);
            let names_folders = content != (self.file.content)(&Needs { folders: folders.clone(), ..portable });
            notice::warn(match self.lists_hooks() {
                true => format!("{name} is tracked, so it gets hooks but no permissions; commit that change"),
                false if !names_folders => format!("{name} is tracked, so add this to it yourself: {content}"),
                false => format!("{name} is tracked, so allow these folders in your own settings: {}", json!(folders)),
            });
        }
        if !may_change || !self.lists_hooks() {
            return Ok(now.clone());
        }
        let mut settings = if self.file.plugin.is_some() { json!({}) } else { now.settings()? };
        merge::remove_hooks(&mut settings, &self.arguments());
        self.add_hooks(now, &mut settings, None)?;
        self.file
            .plugin
            .map_or_else(|| now.saying(&settings), |source| Ok(plugin::with_settings(now, source, &settings)))
    }

    fn add_hooks(&self, file: &SettingsText, settings: &mut Value, binary: Option<&Path>) -> Result<()> {
        let hooks = merge::hooks(self.agent, &hook_line(binary, &self.arguments()), false);
        let ours = [(self.agent.hooks.required_settings)(), hooks];
        ours.iter().filter(|_| self.lists_hooks()).try_for_each(|ours| file.add(settings, ours))
    }

    fn is_tracked(&self) -> Result<bool> {
        if self.file.is_above_tabs {
            return Ok(false);
        }
        // Its folder may be a tracked link.
        let inside = RepoPath::from(self.file.path);
        Ok(self.tree.tracked(&inside.parents().next().unwrap_or_default())?.iter().any(|file| inside.is_under(file)))
    }

    fn is_served_by_user(&self) -> bool {
        self.agent.hooks.user.serves_own_worktrees && self.agent.has_made(&self.tree.root)
    }

    /// Returns the file without what `tabs` added. The original bytes come back unless the user has changed the rest.
    pub fn restored(
        &self,
        installed: &Installed,
        grant: &Grant,
        now: &SettingsText,
        original: SettingsText,
    ) -> Result<SettingsText> {
        if self.file.plugin.is_some() {
            return Ok(if plugin::is_foreign(now) { now.clone() } else { original });
        }
        let (theirs, required) = (original.settings()?, (self.agent.hooks.required_settings)());
        let strip = |file: &SettingsText| {
            let rest = self.without_ours(installed, grant, file.settings()?, &theirs);
            file.saying(&if rest == required && original.text.is_none() { json!({}) } else { rest })
        };
        let rest = strip(now)?;
        let unchanged = strip(&self.revised(installed, grant, &original, &original, false)?)?;
        Ok(if rest.is_like(&unchanged) { original } else { rest })
    }

    /// Removes the folders that held only this file.
    pub fn prune_folders(&self) {
        files::prune_empty(self.path.parent().unwrap_or(&self.path), &self.top);
    }
}
