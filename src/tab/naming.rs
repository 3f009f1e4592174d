//! Chooses an id, a branch and a block of ports for a new tab.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{Ipv4Addr, TcpListener};

use super::{BRANCHES, Sidecar, Tab};
use crate::git::Branch;
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::{Error, Result};

const WORDS: [&str; 26] = [
    "amber", "birch", "cedar", "delta", "ember", "fern", "grove", "hazel", "iris", "jade", "kelp", "lark", "maple",
    "nova", "olive", "pearl", "quill", "reed", "sage", "thyme", "umber", "vale", "wren", "xenon", "yarrow", "zinc",
];

/// The ports start below the ranges from which Linux and macOS draw ports for outgoing connections.
const FIRST_PORT: u16 = 20_000;
const PORTS_PER_TAB: u16 = 10;
const BLOCKS: u16 = 1_200;

/// Picks an id that no tab, branch or folder has.
pub fn fresh_id(project: &Project, tabs: &[Tab]) -> Result<TabId> {
    project.config()?;
    let mut count = 0;
    loop {
        let word = WORDS[count % WORDS.len()];
        let round = count / WORDS.len() + 1;
        let id: TabId =
            if round == 1 { word.to_owned() } else { format!("{word}{round}") }.parse().map_err(Error::usage)?;
        let taken = tabs.iter().any(|tab| tab.answers_to(&id) || tab.has_stale_id(&id))
            || super::link::require_free(project, &id).is_err()
            || Sidecar::of(project, &id).root.exists()
            || project.worktrees()?.join(id.as_str()).exists()
            || project.repo.read_ref(&default_branch(project, &id)?.full())?.is_some();
        if !taken {
            return Ok(id);
        }
        count += 1;
    }
}

/// Returns the branch that a tab gets unless it asks for one.
pub fn default_branch(project: &Project, id: &TabId) -> Result<Branch> {
    let name = match &project.config()?.worktree.branch {
        Some(template) => template.fill(id),
        // Git cannot have a branch and a folder of branches of one name.
        None if project.repo.read_ref(&format!("refs/heads/{BRANCHES}"))?.is_some() => {
            format!("{BRANCHES}-{id}").parse()
        }
        None => Ok(Branch::under(BRANCHES, id)),
    };
    name.map_err(|why| Error::usage(why).hint("choose another id, or name the branch with --branch"))
}

/// Picks the first port of a block that no other tab here has. Each repository begins its search at a different block.
pub fn free_port(project: &Project, tabs: &[Tab]) -> Result<u16> {
    let used: BTreeSet<u16> = tabs.iter().map(|tab| tab.port).collect();
    let mut hasher = DefaultHasher::new();
    project.shared.root.hash(&mut hasher);
    let offset = (hasher.finish() % u64::from(BLOCKS)) as u16;
    let busy = |port: u16| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
    };
    (0..BLOCKS)
        .map(|block| FIRST_PORT + (offset + block) % BLOCKS * PORTS_PER_TAB)
        .find(|port| !used.contains(port) && !busy(*port))
        .ok_or_else(|| {
            Error::refused(format!("all {BLOCKS} blocks of ports are taken")).hint("end some tabs, or run `tabs gc`")
        })
}
