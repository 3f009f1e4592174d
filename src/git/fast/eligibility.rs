//! Decides whether a fast path may be taken, and adds the answer to the trace.

use std::sync::LazyLock;

use crate::git::Objects;
use crate::util::error::Error;
use crate::util::text;

/// This variable turns every fast path off.
const VARIABLE: &str = "TABS_NO_FAST_PATHS";

/// The fast paths understand these keys of the `extensions` section. Any other may change how git stores things.
const KNOWN_EXTENSIONS: [&str; 8] = [
    "noop",
    "noop-v1",
    "objectFormat",
    "partialClone",
    "preciousObjects",
    "refStorage",
    "relativeWorktrees",
    "worktreeConfig",
];

/// Each variant is a job that `tabs` can do in git's place. Its comment lists the cases that it understands.
#[derive(Clone, Copy)]
pub(super) enum FastPath {
    /// This replaces `git status`. It understands one whole index with nothing staged and no conflict, and asks git
    /// about the few files that it cannot judge.
    Status,
    /// This replaces `git diff-index --cached`. It understands an index whose cached tree is the one in question.
    CachedTree,
    /// This replaces `git read-tree -m`. It understands one whole index of version 2 or 3 with no conflict, untracked
    /// cache or sparse checkout, and changes to a few plain files that nobody has staged.
    IndexEdit,
    /// This replaces the checkout of a new worktree. It understands files that pass through no filter, and that were
    /// written under the same settings, attributes and umask.
    PreparedCheckout,
    /// This replaces `git merge-tree`. It understands two sides that change no entry in common.
    DisjointMerge,
    /// This replaces `git commit-tree` in a replay. It understands an unsigned UTF-8 commit with one parent, and a
    /// committer who is named outright, with no conditional include in the user's config.
    CommitCopy,
    /// This replaces `git update-ref` for a record. It understands setting a loose ref in the files format.
    RefSwap,
    /// This replaces the runs of a hook that would do nothing. It understands scripts in `.git/hooks` that hold only
    /// the block that `tabs` wrote.
    SkipHooks,
    /// This replaces a walk of history. It understands a few commits that sit right on known ones.
    NewSubjects,
}

/// This is the reason why a job is left to git.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Decline {
    #[error("{VARIABLE} is set")]
    TurnedOff,
    #[error("the config has {0}")]
    Setting(String),
    /// The fast path met a case that it does not understand.
    #[error("{0}")]
    Case(&'static str),
    /// The fast path failed before it changed anything. If git fails too, its error is the one to report.
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Decline {
    /// Declines for this reason if `applies` is true.
    pub fn when(applies: bool, reason: &'static str) -> Result<(), Self> {
        if applies { Err(Self::Case(reason)) } else { Ok(()) }
    }
}

/// Fails if the user has turned the fast paths off.
pub(super) fn require_turned_on() -> Result<(), Decline> {
    static IS_OFF: LazyLock<bool> = LazyLock::new(|| {
        let value = text::fold(&std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy());
        !["", "0", "false", "no", "off"].contains(&value.trim())
    });
    if *IS_OFF { Err(Decline::TurnedOff) } else { Ok(()) }
}

impl FastPath {
    fn name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::CachedTree => "cached tree",
            Self::IndexEdit => "index edit",
            Self::PreparedCheckout => "prepared checkout",
            Self::DisjointMerge => "disjoint merge",
            Self::CommitCopy => "commit copy",
            Self::RefSwap => "ref swap",
            Self::SkipHooks => "skip hooks",
            Self::NewSubjects => "new subjects",
        }
    }

    /// Lists the settings that give git rules of its own for this job, such as how to flush or whom to share with.
    fn settings_left_to_git(self) -> &'static [&'static str] {
        match self {
            Self::IndexEdit => &["core.fsync", "core.ignoreStat", "core.sharedRepository"],
            Self::CommitCopy => &["core.fsync", "core.fsyncObjectFiles", "core.sharedRepository"],
            Self::RefSwap => &["core.fsync", "core.sharedRepository"],
            Self::SkipHooks => &["core.hooksPath"],
            Self::Status | Self::CachedTree | Self::PreparedCheckout | Self::DisjointMerge | Self::NewSubjects => &[],
        }
    }

    /// Runs `work` if this fast path is eligible. It returns `None` if the test, or `work`, leaves the job to git.
    pub fn attempt<T>(self, objects: &Objects, work: impl FnOnce() -> Result<T, Decline>) -> Option<T> {
        self.report(self.require_eligible(objects).and_then(|()| work()))
    }

    /// Tests whether the environment and the repository's config allow this fast path.
    pub fn require_eligible(self, objects: &Objects) -> Result<(), Decline> {
        require_turned_on()?;
        let config = objects.0.config_snapshot();
        if let Some(key) = self.settings_left_to_git().iter().find(|key| config.string(**key).is_some()) {
            return Err(Decline::Setting((*key).to_owned()));
        }
        for section in config.plumbing().sections_by_name("extensions").into_iter().flatten() {
            let mut names = section.value_names().map(|name| name.to_string());
            if let Some(name) =
                names.find(|name| !KNOWN_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(name)))
            {
                return Err(Decline::Setting(format!("extensions.{name}")));
            }
        }
        Ok(())
    }

    /// Adds to the trace whether this fast path was taken, and returns its result if it was.
    pub fn report<T>(self, outcome: Result<T, Decline>) -> Option<T> {
        match &outcome {
            Ok(_) => tracing::debug!(target: "fast", "{} taken", self.name()),
            Err(reason) => tracing::debug!(target: "fast", "{} declined: {reason}", self.name()),
        }
        outcome.ok()
    }
}
