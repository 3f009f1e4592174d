//! Knows every path under `.git/tabs`. The names are part of the stored format, and never change.

use std::path::{Path, PathBuf};

/// The folder in which `tabs` keeps the state of one clone.
#[derive(Clone)]
pub struct StateDir(PathBuf);

macro_rules! paths {
    ($($(#[$doc:meta])* $name:ident = $path:literal;)*) => {
        $(
            $(#[$doc])*
            pub fn $name(&self) -> PathBuf {
                self.0.join($path)
            }
        )*
    };
}

impl StateDir {
    /// Returns the state folder of the repository with this common git folder. It need not exist.
    pub fn of(common_dir: &Path) -> Self {
        Self(common_dir.join("tabs"))
    }

    /// Returns the folder itself.
    pub fn root(&self) -> &Path {
        &self.0
    }

    paths! {
        /// Returns the file that says where the repository was, by which a move or a copy is noticed.
        origin = "root";
        /// Returns the document of what was decided at set-up.
        settings = "settings.json";
        /// Returns the mark that `tabs uninstall` leaves.
        uninstalled = "uninstalled";
        /// Returns the document of the commands that the user has trusted.
        trusted = "trusted.json";
        /// Returns the document of what was put into each agent's settings.
        agents = "agents.json";
        /// Returns the folder with a mark for each agent whose hook has called.
        agents_seen = "agents-seen";
        /// Returns the folder that says, for each tab, what its agent was last seen doing.
        activity = "activity";
        /// Returns the folder that says, for each tab, what its agent has been told.
        news = "news";
        /// Returns the folder that says, for each tab whose last check failed, how it did.
        failed_checks = "failed-checks";
        /// Returns the document of what `tabs.notify` has been run for.
        notified = "notified.json";
        /// Returns the mark that a sandboxed command has something for `tabs.notify`.
        notify_due = "notify-due";
        /// Returns the document that says how far the person has read their messages.
        persons_inbox = "inbox.json";
        /// Returns the document of the pinned messages.
        pins = "pins.json";
        /// Returns the folder of the tickets for slots, with a folder for each name.
        slots = "slots";
        /// Returns the folder that says, for each tab that is being removed, what an undo will need.
        departures = "departures";
        /// Returns the folder of the notes by which a hook knows that nothing has changed since its last call.
        hook_cache = "cache/hooks";
        /// Returns the copy of the tripwire that git runs only if the protected one has been deleted.
        tripwire = "tripwire";
        /// Returns the document of the monitor settings that the tripwire replaced.
        monitor = "monitor.json";
        /// Returns the note by which a git command that has been judged skips a second check.
        commit_pass = "commit-pass";
        /// Returns the folder with a hard link to the `packed-refs` that the last `git pack-refs` wrote, named by its pid.
        passed_pack = "passed-pack";
        /// Returns the folder that says, for each ended tab's worktree that is yet to be deleted, what was saved of it.
        trash = "trash";
        /// Returns the operation log.
        operations = "events.jsonl";
        /// Returns the journal of when versions of files were written, for the strategy `newest`.
        written = "written.jsonl";
        /// Returns the journal of messages between tabs.
        messages = "messages.jsonl";
        /// Returns the journal of everything that must be ended or removed.
        manifest = "manifest.jsonl";
        /// Returns the journal of how runs ended.
        outcomes = "outcomes.jsonl";
        /// Returns the journal of what has gone wrong in background jobs.
        background_log = "background.jsonl";
        /// Returns the folder of the output of jobs.
        logs = "logs";
        /// Returns the folder of the tickets of waiting promotes.
        queue = "queue";
        /// Returns the folder in which a waiting promote finds that its work has landed.
        answers = "answers";
        /// Returns the folder of the branch moves that are under way.
        intents = "intents";
        /// Returns the note that the `post-merge` hook has yet to run.
        post_merge_due = "post-merge-due";
        /// Returns the folder of all that is kept about checks.
        checks = "checks";
        /// Returns the folder of the reports of checks.
        check_reports = "checks/reports";
        /// Returns the folder that names the last report for each check and tree.
        latest_checks = "checks/latest";
        /// Returns the folder of all that is kept about snapshots.
        snapshots = "snapshots";
        /// Returns the folder of the documents of snapshots, with a folder for each tree.
        snapshot_documents = "snapshots/trees";
        /// Returns the object database of the snapshots.
        snapshot_odb = "snapshots/vault";
        /// Returns the folder of the packs that hold the commits of discarded tabs.
        discarded_commits = "snapshots/commits";
        /// Returns the folder that keeps the git folders of ended tabs' submodules.
        kept_submodules = "kept-submodules";
        /// Returns the folder of what was found damaged and set aside.
        damaged = "damaged";
        /// Returns the file whose date says when dead tabs were last cleaned up in passing.
        gc_stamp = "gc-ran";
        /// Returns the folder that this clone's name is made from. It exists once the clone has shared its claims.
        clone_id = "clone";
        /// Returns the folder of what can be worked out again.
        cache = "cache";
        /// Returns the folder of the remote's records as they were last seen.
        remote_cache = "cache/remote";
        /// Returns the folder that says, for each server that has asked for fewer requests, how long to wait.
        back_off = "cache/back-off";
        /// Returns the file whose date says when the forge was last asked about pull requests for `status`.
        forge_stamp = "cache/forge-asked";
        /// Returns the worktree in which `tabs doctor` tries the guard.
        doctor_worktree = "_doctor";
        /// Returns an empty folder, for a cleanup whose own folder is gone.
        nowhere = "nowhere";
        /// Returns the folder of the lock files.
        locks = "locks";
    }
}
