//! The only user of gix and the `git` program.
//!
//! Objects, config and records' refs go through gix, which starts no process. Whatever must honour
//! the user's filters, merge drivers, hooks or signing runs `git`, as do refs in a reftable.

mod ancestry;
mod archive;
mod command;
mod commit;
mod edited;
mod filters;
mod forecast;
mod found;
mod glance;
mod hooks;
mod id;
mod index;
mod index_edit;
mod integrity;
mod link;
mod loose;
mod merge;
mod notes;
mod objects;
mod parcel;
mod path;
mod place;
mod promised;
mod ref_locks;
mod reflog;
mod refs;
mod repo;
mod signing;
mod spelling;
mod status;
mod stock;
mod stripped;
mod suspects;
mod switch;
mod twins;
mod upstream;
mod vault;
mod worktree;
mod worktree_links;

pub use archive::{Archive, Logged, Revisions};
pub use command::{Git, KILLED, UNGUARDED, isolate};
pub use commit::{Author, Commit};
pub use forecast::merge_versions;
pub use glance::Glance;
pub use id::{Branch, Oid, is_ref_name};
pub use integrity::{Audit, Needs};
pub use link::{Fault, Link, Trouble};
pub use merge::Merged;
pub use objects::{Change, Entry, Mode, Objects};
pub use parcel::Parcel;
pub use path::{RepoPath, glob_matches, is_device_name, path_argument, path_text};
pub use place::put_file;
pub use reflog::ReflogEntry;
pub use refs::{Expect, Head};
pub use repo::Repo;
pub use spelling::{Names, Spelling};
pub use status::{Dirty, State};
pub use stock::{Certificate, Condition, Stock};
pub use switch::Switch;
pub use upstream::Upstream;
pub use vault::Vault;
pub use worktree::Worktree;

/// Fills the submodules that this clone has initialised, and theirs. It may use the network, so it is a
/// shell line for the supervisor.
pub const FILL_SUBMODULES: &str =
    "git submodule -q update && git submodule -q foreach git submodule -q update --init --recursive";

use crate::error::{Error, Kind};

impl From<gix::Error> for Error {
    fn from(error: gix::Error) -> Self {
        failure(error)
    }
}

fn failure(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(Kind::Git, format!("{:#}", anyhow::Error::new(error)))
}
