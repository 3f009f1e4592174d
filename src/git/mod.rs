//! Reads and changes the repository. No other module uses gix or builds a command line for `git`.
//!
//! Objects, config and the reading of refs go through gix, which starts no process. Whatever must honour the user's
//! filters, merge drivers, hooks or signing runs `git`, as do refs in a reftable. The shortcuts that do git's work in
//! its place are all in `fast`.

mod ancestry;
mod blob_writer;
mod builtin_monitor;
mod command;
mod commit;
mod concurrent_edit;
mod config_file;
mod fast;
mod filters;
mod head;
mod history;
mod hooks;
mod id;
mod integrity;
mod large_blobs;
mod loose;
mod lossy_filters;
mod merge;
mod merge_driver;
mod merge_file;
mod nested;
mod notes;
mod objects;
mod overwrite_check;
mod own_commits;
mod pack;
mod path;
mod path_aliases;
mod preview;
mod promisor;
mod record_commit;
mod ref_locks;
mod reflog;
mod refs;
mod replace_file;
mod repo;
mod scratch;
mod signing;
mod snapshot_odb;
mod spelling;
mod staging;
mod stash;
mod status;
mod submodules;
mod temporary_objects;
mod transport;
mod tree_diff;
mod two_way_checkout;
mod union;
mod upstream;
mod worktree;
mod worktree_links;

pub use blob_writer::BlobWriter;
pub use builtin_monitor::has_builtin_monitor;
use command::Git;
pub use command::{UNGUARDED, isolate, was_killed};
pub use commit::{Author, Commit, subject_of};
pub use config_file::{ConfigFile, STANDBY_CONFIG};
pub use fast::{CheckoutState, FastStatus, PreparedCheckout, VerifiedIndex};
pub use history::{History, Logged, Revisions};
pub use hooks::HookProbe;
pub use id::{Branch, Oid, is_ref_name};
pub use integrity::{Audit, Needs};
pub use merge::Merged;
pub use merge_driver::OwnDriver;
pub use merge_file::{merge_versions, with_conflict_markers};
pub use objects::{Change, Entry, Mode, Objects};
pub use own_commits::KnownRefs;
pub use path::{RepoPath, glob_matches, is_device_name, path_argument, path_text};
pub use preview::Preview;
#[cfg(test)]
pub use preview::completion_options;
pub use record_commit::RecordCommit;
pub use reflog::{OnRemote, ReflogEntry};
pub use refs::{Expect, Head};
pub use replace_file::{put_file, remove_if_unchanged, replace as replace_if_unchanged};
pub use repo::{Bare, Repo};
pub use scratch::ScratchWorktree;
pub use snapshot_odb::SnapshotOdb;
pub use spelling::{Names, Spelling};
pub use status::{Dirty, DirtyState};
pub use temporary_objects::TemporaryObjects;
pub use transport::{Fault, Transport, TransportError, is_throttled};
pub use tree_diff::TreeDiff;
pub use two_way_checkout::TwoWayCheckout;
pub use upstream::{Location, Upstream};
pub use worktree::Worktree;

/// This shell line fills the submodules that this clone has initialised, and theirs. It may use the network, so the
/// supervisor runs it.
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
