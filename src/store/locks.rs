//! Names every file lock, and fixes the order in which they are taken.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::StateDir;
use super::name::SlotName;
use crate::os::{Lock, WeakLock, files};
use crate::util::error::Result;

/// A kind of record, each of which has a folder under `refs/tabs/` and a lock of its own.
///
/// The locks of several kinds are taken in the order of their names. The name is also that of the lock's file,
/// so it must differ from those in [`StateDir::lock_path`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordKind(pub &'static str);

impl RecordKind {
    /// Returns the name of its folder.
    pub fn name(self) -> &'static str {
        self.0
    }
}

/// Tells apart the locks, queues and check worktrees of the branches that work lands on. The shared branch has the
/// default, so its names are those that every release uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetKey(pub Option<String>);

impl TargetKey {
    /// Returns what follows a name.
    pub fn suffix(&self) -> String {
        self.0.as_ref().map(|key| format!(".{key}")).unwrap_or_default()
    }
}

/// A file lock. A thread may wait only for one that comes later in this list than all that it holds, so no two
/// commands can wait for each other. Debug builds assert that. Trying a lock never waits, and needs no order.
///
/// Across repositories, the queues and then the branches are locked in the order of the git folders' paths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockName {
    /// Held by each process that has the snapshots open, so that none of their objects is deleted meanwhile.
    /// Nobody waits for it, so any other lock may be taken under it.
    SnapshotUser(String),
    /// Held by a job while it waits for a slot or has one. Others only try it.
    Slot(SlotName, u64),
    /// Held by a command that runs in a slot while it waits for checks, which may then use that slot.
    SlotLoan(SlotName, String),
    /// Held while `tabs.notify` is run.
    Notify,
    /// Held while the tabs follow a move or a copy of the repository.
    Relocation,
    /// Held while the operation with this id is undone, so that it is undone only once.
    Undo(String),
    /// Held while the snapshot with this id must not expire. Unlike a mark in its document, a lock ends with a crash.
    SnapshotPin(String),
    /// Held while dead tabs are cleaned up.
    Gc,
    /// Held while hooks and settings are installed or removed.
    Setup,
    /// Held while the `post-merge` hook runs.
    PostMerge,
    /// Held while a target is fetched or pushed.
    Upstream(TargetKey),
    /// Held while the tab with this key reads its messages.
    Inbox(String),
    /// Held while the folders of the tab with this key are made, moved to a new commit or taken down.
    Tab(String),
    /// Held while files of the `[[folder]]` with this key are replaced.
    Folder(String),
    /// Held while a promote draws a ticket.
    Queue,
    /// Held by a promote while it is in the queue. It waits only for the tickets before its own.
    Ticket(TargetKey, Reverse<u64>),
    /// Held while a target's private worktree for checks and hooks is in use.
    CheckWorktree(TargetKey),
    /// Held while the branch with this key is moved together with its files.
    Branch(String),
    /// Held while the spare with this key is made, taken or removed.
    Spare(String),
    /// Held while the worktree with this key is put into the trash, or deleted from it.
    Trash(String),
    /// Held while damaged objects of snapshots are set aside.
    SnapshotRepair,
    /// Held while worktrees and the branches of tabs are added or removed.
    Worktrees,
    /// Held while the snapshots are opened, and while their documents change.
    Snapshots,
    /// Held while the refs change that keep the large committed files of snapshots.
    LargeBlobs,
    /// Held while records of this kind are read or written on the remote.
    RemoteRecords(RecordKind),
    /// Held while this clone's records of this kind are written.
    Records(RecordKind),
    /// Held while the pinned messages change.
    Pins,
    /// Held while a job draws a ticket for a slot.
    SlotQueue,
    /// Held while the manifest of running things changes.
    Manifest,
    /// Held while this journal, which is full, becomes the older of its two files.
    Journal(PathBuf),
}

/// The file of a branch's lock, and that of its intent, are named with this and then the key.
const BRANCH: &str = "move-";
const LOAN: &str = "loan-";
const SNAPSHOT_USERS: &str = "snapshot-users";

impl StateDir {
    /// Returns the file of a lock. Other releases use the same files, so the names never change.
    pub fn lock_path(&self, name: &LockName) -> PathBuf {
        self.locks().join(match name {
            LockName::Slot(name, number) => return self.slots().join(name.as_str()).join(format!("{number:012}")),
            LockName::SlotLoan(name, nonce) => return self.slots().join(name.as_str()).join(format!("{LOAN}{nonce}")),
            LockName::SlotQueue => "slots".to_owned(),
            LockName::Notify => "notify".to_owned(),
            LockName::Pins => "pins".to_owned(),
            LockName::Relocation => "move".to_owned(),
            LockName::Undo(id) => format!("undo-{id}"),
            LockName::Gc => "gc".to_owned(),
            LockName::Setup => "setup".to_owned(),
            LockName::PostMerge => "post-merge".to_owned(),
            LockName::Upstream(key) => format!("remote{}", key.suffix()),
            LockName::Inbox(key) => format!("inbox-{key}"),
            LockName::Tab(key) => format!("tab-{key}"),
            LockName::Folder(key) => format!("folder-{key}"),
            LockName::Queue => "queue".to_owned(),
            LockName::Ticket(key, Reverse(number)) => {
                return self.queue().join(format!("{number:012}{}", key.suffix()));
            }
            LockName::CheckWorktree(key) => format!("stage{}", key.suffix()),
            LockName::Branch(key) => format!("{BRANCH}{key}"),
            LockName::Spare(key) => format!("spare-{key}"),
            LockName::Trash(key) => format!("trash-{key}"),
            LockName::SnapshotPin(id) => format!("snapshot-{id}"),
            LockName::SnapshotUser(nonce) => return self.locks().join(SNAPSHOT_USERS).join(nonce),
            LockName::LargeBlobs => "large-blobs".to_owned(),
            LockName::SnapshotRepair => "snapshots-repair".to_owned(),
            LockName::Worktrees => "worktrees".to_owned(),
            LockName::Snapshots => "snapshots".to_owned(),
            LockName::RemoteRecords(kind) => format!("remote-{}", kind.name()),
            LockName::Records(kind) => kind.name().to_owned(),
            LockName::Manifest => "manifest".to_owned(),
            LockName::Journal(path) => return path.with_extension("lock"),
        })
    }

    /// Waits for a lock. It fails where the wait could never end, or is cancelled.
    pub fn lock(&self, name: LockName) -> Result<Lock> {
        assert_order(self, &name);
        Lock::wait(&self.lock_path(&name)).inspect(|lock| note_held(self, name, lock))
    }

    /// Takes a lock, or returns `None` while another process holds it.
    pub fn try_lock(&self, name: LockName) -> Result<Option<Lock>> {
        Ok(Lock::try_take(&self.lock_path(&name))?.inspect(|lock| note_held(self, name, lock)))
    }

    /// Takes a lock whose name nobody else uses. Others only try it, to see whether its holder has died,
    /// and let go at once. So this may be called out of order.
    pub fn lock_new(&self, name: LockName) -> Result<Lock> {
        Lock::wait(&self.lock_path(&name)).inspect(|lock| note_held(self, name, lock))
    }

    /// Lists the numbers of the tickets in a target's promote queue, lowest first.
    pub fn tickets(&self, key: &TargetKey) -> Result<Vec<u64>> {
        let suffix = key.suffix();
        Ok(names_in(self.queue(), "")?.iter().filter_map(|name| name.strip_suffix(&suffix)?.parse().ok()).collect())
    }

    /// Lists the numbers of the tickets for a slot, lowest first.
    pub fn slot_tickets(&self, name: &SlotName) -> Result<Vec<u64>> {
        Ok(names_in(self.slots().join(name.as_str()), "")?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// Lists the locks of those who lend a slot, or died while they did.
    pub fn slot_loans(&self, name: &SlotName) -> Result<Vec<LockName>> {
        let nonces = names_in(self.slots().join(name.as_str()), LOAN)?;
        Ok(nonces.into_iter().map(|nonce| LockName::SlotLoan(name.clone(), nonce)).collect())
    }

    /// Lists the keys of the branches that have a lock file.
    pub fn branch_locks(&self) -> Result<Vec<String>> {
        names_in(self.locks(), BRANCH)
    }

    /// Returns the intent of the branch with this key, which only the holder of its lock writes.
    pub fn intent(&self, key: &str) -> PathBuf {
        self.intents().join(format!("{BRANCH}{key}"))
    }

    /// Returns the key of the branch that a file among the intents is for, if it is for one.
    pub fn branch_of_intent(path: &Path) -> Option<String> {
        files::name_of(path).strip_prefix(BRANCH).map(str::to_owned)
    }

    /// Lists the locks of those who have the snapshots open, or died with them open.
    pub fn snapshot_users(&self) -> Result<Vec<LockName>> {
        Ok(names_in(self.locks().join(SNAPSHOT_USERS), "")?.into_iter().map(LockName::SnapshotUser).collect())
    }
}

fn names_in(folder: PathBuf, prefix: &str) -> Result<Vec<String>> {
    Ok(files::list(&folder)?
        .iter()
        .filter_map(|path| Some(files::name_of(path).strip_prefix(prefix)?.into()))
        .collect())
}

thread_local! {
    /// The locks that this thread has taken. Only debug builds fill it.
    static HELD: RefCell<Vec<(PathBuf, LockName, WeakLock)>> = const { RefCell::new(Vec::new()) };
}

fn note_held(state: &StateDir, name: LockName, lock: &Lock) {
    if cfg!(debug_assertions) {
        HELD.with_borrow_mut(|held| held.push((state.root().to_owned(), name, lock.downgrade())));
    }
}

fn assert_order(state: &StateDir, wanted: &LockName) {
    HELD.with_borrow_mut(|held| {
        held.retain(|(.., lock)| lock.is_held());
        for (root, name, _) in held {
            let is_in_order = match (&*name, wanted) {
                _ if root == state.root() => *name < *wanted,
                (LockName::Ticket(..), LockName::Ticket(..) | LockName::Queue)
                | (LockName::Branch(_), LockName::Branch(_)) => **root < *state.root(),
                _ => true,
            };
            assert!(is_in_order, "{wanted:?} is waited for while {name:?} is held");
        }
    });
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "Gc is waited for while Worktrees is held")]
    fn waiting_for_locks_out_of_order_is_caught() {
        let folder = tempfile::tempdir().unwrap();
        let state = StateDir::of(folder.path());
        drop([LockName::Gc, LockName::Worktrees].map(|name| state.lock(name).unwrap()));
        let _held = state.lock(LockName::Worktrees).unwrap();
        let _ = state.lock(LockName::Gc);
    }
}
