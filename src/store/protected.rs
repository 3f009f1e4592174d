//! Keeps whatever decides which commands run where a sandbox cannot change it.
//!
//! A sandboxed command must be able to write `.git/tabs`. But a sandbox has to keep `.git/hooks`
//! read-only, since git runs what is there. So the scripts of `tabs` lie in a folder in it, the protected folder, along
//! with copies of the documents that name commands, and a mark for each thing that was asked for from outside a sandbox.

use std::path::{Path, PathBuf};

use super::{StateDir, Versioned, read_file, write_file};
use crate::os::{access, files};
use crate::util::error::Result;

/// A kind of thing that is acted on only if it was asked for from outside a sandbox.
#[derive(Clone, Copy)]
pub enum Approval {
    /// The cleanup command of a tracked resource.
    Cleanup,
    /// A waiting promote's work, on which the promote ahead would run the checks.
    Offer,
    /// Another repository's tabs having worktrees of this one, so that a command here may act on that one too.
    Link,
}

impl StateDir {
    /// The folders that hold, or once held, the scripts and the config that points git at them, from the git folder.
    pub const SCRIPT_FOLDERS: [&str; 3] = ["hooks/.tabs", "hooks.tabs", "tabs"];

    fn git_dir(&self) -> &Path {
        self.root().parent().unwrap_or(self.root())
    }

    /// Returns the protected folder, from the git folder. A linked hooks folder is usually tracked, and so not used.
    pub fn protected_name(&self) -> &'static str {
        Self::SCRIPT_FOLDERS[usize::from(self.git_dir().join("hooks").is_symlink())]
    }

    /// Returns the protected folder. It need not exist.
    pub fn protected_root(&self) -> PathBuf {
        self.git_dir().join(self.protected_name())
    }

    /// Returns the hooks folder of `tabs`, which forwards to the user's own.
    pub fn hooks(&self) -> PathBuf {
        self.protected_root().join("hooks")
    }

    /// Returns the script that git runs as its file-system monitor.
    pub fn protected_tripwire(&self) -> PathBuf {
        self.protected_root().join("tripwire")
    }

    fn in_force_mark(&self) -> PathBuf {
        self.protected_root().join("in-force")
    }

    fn copy_of(&self, document: &Path) -> PathBuf {
        self.protected_root().join(files::name_of(document))
    }

    fn approvals(&self, kind: Approval) -> PathBuf {
        self.protected_root().join(match kind {
            Approval::Cleanup => "cleanups",
            Approval::Offer => "offers",
            Approval::Link => "links",
        })
    }

    /// Tells whether the protected folder is in force. Until set-up has made it, all of `.git/tabs` is believed.
    pub fn is_protected(&self) -> bool {
        self.in_force_mark().exists()
    }

    /// Tells whether this process is kept from writing the protected folder, as it is in a sandbox.
    pub fn is_sandboxed(&self) -> bool {
        access::require_writable(&self.protected_root()).is_err()
    }

    /// Refuses to do `what` in a sandbox.
    pub fn require_unsandboxed(&self, what: &str) -> Result<()> {
        access::require_writable(&self.protected_root())
            .map_err(|error| error.context(format!("{what} cannot be done from a sandbox")))
    }

    /// Puts the protected folder in force, with the documents as they are now and with these cleanups approved.
    pub fn protect(&self, cleanups: &[String]) -> Result<()> {
        for document in [self.settings(), self.trusted(), self.monitor(), self.agents()] {
            let copy = self.copy_of(&document);
            files::read(&document)?.map_or_else(|| files::remove(&copy), |bytes| files::write(&copy, bytes))?;
        }
        cleanups.iter().try_for_each(|digest| self.mark(Approval::Cleanup, digest))?;
        files::write(&self.in_force_mark(), "")
    }

    /// Reads a document that names commands, as it was last written from outside a sandbox.
    ///
    /// The file in `.git/tabs`, which other releases read, still decides whether there is one and whether it is whole.
    pub fn read_protected<T: Versioned>(&self, document: &Path) -> Result<Option<T>> {
        match read_file(document)? {
            Some(_) if self.is_protected() => Ok(self.protected_copy(document)),
            stored => Ok(stored),
        }
    }

    /// Reads the protected copy of a document, whatever has become of the file in `.git/tabs`.
    pub fn protected_copy<T: Versioned>(&self, document: &Path) -> Option<T> {
        super::read_cache(&self.copy_of(document))
    }

    /// Writes a document that names commands. In a sandbox it fails, and changes nothing.
    pub fn write_protected<T: Versioned>(&self, document: &Path, body: &T) -> Result<()> {
        if self.is_protected() {
            write_file(&self.copy_of(document), body)?;
        }
        write_file(document, body)
    }

    fn mark(&self, kind: Approval, digest: &str) -> Result<()> {
        files::open(&self.approvals(kind).join(digest), std::fs::File::options().append(true).create(true)).map(drop)
    }

    /// Notes that the thing with this digest was asked for from outside a sandbox. In a sandbox it fails.
    pub fn approve(&self, kind: Approval, digest: &str) -> Result<()> {
        if self.is_protected() { self.mark(kind, digest) } else { Ok(()) }
    }

    /// Tells whether the thing with this digest may be acted on.
    pub fn is_approved(&self, kind: Approval, digest: &str) -> bool {
        self.approvals(kind).join(digest).exists() || !self.is_protected()
    }

    /// Tells whether anything of this kind has ever been approved.
    pub fn has_approvals(&self, kind: Approval) -> bool {
        self.approvals(kind).exists()
    }

    /// Takes back the approvals of a kind that `is_over` picks by their digests. One that stays does no harm.
    pub fn revoke(&self, kind: Approval, is_over: impl Fn(&str) -> bool) {
        let marks = files::list(&self.approvals(kind)).unwrap_or_default();
        marks.iter().filter(|mark| is_over(&files::name_of(mark))).for_each(|mark| drop(files::remove(mark)));
    }
}
