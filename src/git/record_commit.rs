//! Wraps a record in a commit, which is the one kind of object that every host accepts.

use gix::bstr::ByteSlice;
use gix::objs::Write;

use super::{Entry, Mode, Oid, Repo, RepoPath};
use crate::util::error::{Error, Kind, Result};

const FILE: &str = "record.json";
/// This subject has no digit for a pattern to read as a step, and keeps CI from building a branch of records.
const SUBJECT: &str = "tabs: a record of claims [skip ci]";

/// This is a record as it is stored on a remote.
pub struct RecordCommit {
    pub document: Vec<u8>,
    /// These name the write that made it and the writes before, newest first.
    pub nonces: Vec<String>,
}

impl Repo {
    /// Writes a record as a commit. The commit has no parent, so that a record's past is never fetched and the server
    /// can drop it.
    pub fn write_record_commit(&self, record_commit: &RecordCommit) -> Result<Oid> {
        let entry = Entry { mode: Mode::File, id: self.write_record(&record_commit.document)? };
        let tree = self.objects.edit(self.objects.empty_tree(), [(&RepoPath::from(FILE), Some(entry))])?;
        // Some hosts accept only a known user's commits.
        let part = |key: &str, default: &str| {
            self.config(key).unwrap_or_else(|| default.to_owned()).replace(['<', '>', '\n', '\0'], "")
        };
        let seconds = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let who = format!("{} <{}> {seconds} +0000", part("user.name", "tabs"), part("user.email", "tabs@localhost"));
        let text =
            format!("tree {tree}\nauthor {who}\ncommitter {who}\n\n{SUBJECT}\n\n{}\n", record_commit.nonces.join("\n"));
        Ok(Oid(super::loose::despite_gc(|| self.gix.objects.write_buf(gix::objs::Kind::Commit, text.as_bytes()))?))
    }

    /// Reads the record in a commit.
    pub fn read_record_commit(&self, id: Oid) -> Result<RecordCommit> {
        let commit = self.objects.commit(id)?;
        let entry = self
            .objects
            .entry(commit.tree, &FILE.into())?
            .ok_or_else(|| Error::new(Kind::Record, format!("its commit has no {FILE}")))?;
        let nonces: Vec<String> = commit.message.lines().skip(2).map(|line| line.to_str_lossy().into_owned()).collect();
        Ok(RecordCommit { document: self.objects.blob(entry.id)?, nonces })
    }
}
