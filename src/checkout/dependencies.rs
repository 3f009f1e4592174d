//! Knows the files that pin a project's dependencies, and the usual commands that install those.

use crate::git::{Oid, RepoPath};
use crate::os::files;
use crate::project::Project;
use crate::util::error::Result;
use crate::util::text;

/// Each lock file with its command. Of those for one language in one folder, the first counts.
const INSTALLERS: [&[(&str, &str)]; 3] = [
    &[("pnpm-lock.yaml", "pnpm install --frozen-lockfile"), ("package-lock.json", "npm ci")],
    &[
        ("uv.lock", "uv sync --frozen"),
        ("requirements.txt", "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"),
    ],
    &[("Cargo.lock", "cargo fetch --locked")],
];

/// Tells whether a change to a file may call for other dependencies, by its name. Below the top, a name such as
/// `clock.rs` is too common to count.
fn is_pin(path: &RepoPath) -> bool {
    const ENDS: &str = ".lock .lockb .lockfile -lock.json -lock.yaml shrinkwrap.json .patch .prisma -version";
    const NAMES: &str = ".npmrc .nvmrc .tool-versions .yarnrc.yml cargo.toml gemfile go.mod go.sum package.json \
        pnpm-workspace.yaml pyproject.toml setup.cfg setup.py uv.toml";
    let (name, whole) = (files::name_of(path.as_path()).to_lowercase(), path.to_string().to_lowercase());
    ENDS.split(' ').any(|end| name.ends_with(end))
        || NAMES.split(' ').any(|known| known == name)
        || name.ends_with(".txt") && ["requirements", "constraints"].iter().any(|word| whole.contains(word))
        || path.parents().next().is_none() && ["lock", "requirements"].iter().any(|word| name.contains(word))
}

/// Tells whether `commands` may install something else after a change to a file: one that pins dependencies, or that
/// they name.
pub fn depend_on(commands: &[String], path: &RepoPath) -> bool {
    let mut words = commands.iter().flat_map(|line| line.split([' ', '=', ';', '<', '"', '\'']));
    is_pin(path) || words.any(|word| !word.is_empty() && path.as_path().ends_with(word.trim_start_matches("./")))
}

/// Returns a hash of the files in a commit that `commands` depend on.
pub fn digest(project: &Project, commands: &[String], commit: Oid) -> Result<Oid> {
    let objects = &project.repo.objects;
    let all = objects.files(objects.tree_of(commit)?, &RepoPath::default())?;
    let pins = all.iter().filter(|(path, _)| depend_on(commands, path));
    objects.hash(pins.map(|(path, entry)| format!("{path} {}\n", entry.id)).collect::<String>().as_bytes())
}

/// Suggests `worktree.prepare` lines for the projects at the top of a commit, and in the folders just below.
pub fn suggest(project: &Project, commit: Oid) -> Result<Vec<String>> {
    let objects = &project.repo.objects;
    let mut all = objects.files(objects.tree_of(commit)?, &RepoPath::default())?;
    all.retain(|path, _| path.parents().count() < 2 && is_pin(path));
    let mut lines = Vec::new();
    for installers in INSTALLERS {
        let find = |folder: &RepoPath| installers.iter().find(|(name, _)| all.contains_key(&folder.join(name)));
        // A project at the top is usually a workspace that includes the others.
        if let Some((_, line)) = find(&RepoPath::default()) {
            lines.push((*line).to_owned());
            continue;
        }
        let mut folders: Vec<RepoPath> = all.keys().flat_map(RepoPath::parents).collect();
        folders.dedup();
        let within =
            |folder: &RepoPath| Some(format!("cd {} && {}", text::quote(&format!("./{folder}")), find(folder)?.1));
        lines.extend(folders.iter().filter_map(within));
    }
    Ok(lines)
}
