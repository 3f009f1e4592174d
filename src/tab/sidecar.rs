//! A tab's folder in the shared tree, `data/tabs/<id>/`.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;
use crate::name::TabId;
use crate::project::Project;

const README: &str = "\
# Sidecar of tab {id}

This folder belongs to one tab, and git ignores it. Other tabs leave it alone.

| Path | Holds |
|---|---|
| `drafts/` | Files to land. `tabs promote -m MSG drafts/a/b` lands one as `a/b`. |
| `scan-outputs/` | Generated results. `tabs promote -m MSG scan-outputs/x:DEST` lands one. |
| `ledger-preview/` | Previews of ledger entries. |
| `scratch/` | Throwaway files (`TABS_SCRATCH`), removed when the tab ends. |
| `step-claims.json` | The step numbers that this tab holds. `tabs` writes it. |
";

pub struct Sidecar {
    pub root: PathBuf,
}

impl Sidecar {
    pub fn of(project: &Project, id: &TabId) -> Self {
        Self { root: files::resolve(&project.sidecars()).join(id.as_str()) }
    }

    pub fn drafts(&self) -> PathBuf {
        self.root.join("drafts")
    }

    pub fn scan_outputs(&self) -> PathBuf {
        self.root.join("scan-outputs")
    }

    pub fn scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    pub fn step_claims(&self) -> PathBuf {
        self.root.join("step-claims.json")
    }

    /// Adds what is missing and replaces nothing.
    pub(super) fn create(&self, id: &TabId) -> Result<()> {
        // Its own ignore file hides just this folder, so a repository may track others beside it.
        let ignore: PathBuf = self.root.join(".gitignore");
        let contents: [(&Path, &str); 3] = [
            (&ignore, "*\n"),
            (&self.root.join("README.md"), &README.replace("{id}", id.as_str())),
            (&self.step_claims(), "{\"version\":1,\"steps\":{}}\n"),
        ];
        for (path, content) in contents {
            if files::stat(path)?.is_none() {
                files::write(path, content)?;
            }
        }
        [self.drafts(), self.scan_outputs(), self.root.join("ledger-preview")]
            .iter()
            .try_for_each(|folder| files::make_folder(folder))
    }
}
