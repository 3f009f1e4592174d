//! The only user of gix and the `git` program.
//!
//! Objects, config and records' refs go through gix, which starts no process. Whatever must honour
//! the user's filters, merge drivers, hooks or signing runs `git`, as do refs in a reftable.

mod ancestry;
mod command;
mod commit;
mod config_file;
mod edited;
mod fast;
mod filters;
mod forecast;
mod history;
mod hooks;
mod id;
mod integrity;
mod loose;
mod lossy_filters;
mod merge;
mod notes;
mod objects;
mod overwrite_check;
mod own_commits;
mod path;
mod place;
mod preview;
mod promisor;
mod record_commit;
mod ref_locks;
mod reflog;
mod refs;
mod repo;
mod scratch;
mod signing;
mod snapshot_odb;
mod spelling;
mod staging;
mod stash;
mod status;
mod transport;
mod twins;
mod two_way_checkout;
mod upstream;
mod worktree;
mod worktree_links;

use command::Git;
pub use command::{UNGUARDED, isolate, was_killed};
pub use commit::{Author, Commit, subject_of};
pub use config_file::ConfigFile;
pub use fast::{CheckoutState, FastStatus, PreparedCheckout, VerifiedIndex};
pub use forecast::merge_versions;
pub use history::{History, Logged, Revisions};
pub use hooks::HookProbe;
pub use id::{Branch, Oid, is_ref_name};
pub use integrity::{Audit, Needs};
pub use merge::Merged;
pub use objects::{Change, Entry, Mode, Objects};
pub use own_commits::KnownRefs;
pub use path::{RepoPath, glob_matches, is_device_name, path_argument, path_text};
pub use place::put_file;
pub use preview::Preview;
#[cfg(test)]
pub use preview::completion_options;
pub use record_commit::RecordCommit;
pub use reflog::ReflogEntry;
pub use refs::{Expect, Head};
pub use repo::Repo;
pub use scratch::ScratchWorktree;
pub use snapshot_odb::SnapshotOdb;
pub use spelling::{Names, Spelling};
pub use status::{Dirty, DirtyState};
pub use transport::{Fault, Transport, TransportError};
pub use two_way_checkout::TwoWayCheckout;
pub use upstream::Upstream;
pub use worktree::Worktree;

/// Fills the submodules that this clone has initialised, and theirs. It may use the network, so it is a
/// shell line for the supervisor.
pub const FILL_SUBMODULES: &str =
    "git submodule -q update && git submodule -q foreach git submodule -q update --init --recursive";

use crate::util::error::{Error, Kind};

impl From<gix::Error> for Error {
    fn from(error: gix::Error) -> Self {
        failure(error)
    }
}

fn failure(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    let error = anyhow::Error::new(error);
    Error { message: format!("{error:#}"), ..Error::from_source(Kind::Git, error) }
}
