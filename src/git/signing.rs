//! Signs a commit that has extra headers.
//!
//! Of git's commands only `commit --amend` keeps such headers and signs. It works on `HEAD`, so it
//! runs in an empty repository that borrows this one's objects and signing settings.

use gix::bstr::ByteSlice;
use gix::objs::Write;

use super::command::split_items;
use super::loose::despite_gc;
use super::{Oid, Repo};
use crate::os::{self, files};
use crate::util::error::{AtPath, Result};

impl Repo {
    /// Writes a signed copy of a commit.
    pub(super) fn signed(&self, commit: Oid) -> Result<Oid> {
        let temp = tempfile::tempdir().at("create", &std::env::temp_dir())?;
        let (folder, format) = (temp.path(), self.gix.object_hash());
        files::make_folder(&folder.join("refs"))?;
        files::write(&folder.join("HEAD"), format!("{commit}\n"))?;
        files::write(&folder.join("objects/info/alternates"), os::path_bytes(&self.common_dir.join("objects")))?;
        let config = format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n");
        files::write(&folder.join("config"), config)?;
        let inside = || self.git().no_hooks().env("GIT_DIR", folder);

        // Git itself is asked, since conditional includes depend on the git folder and the branch.
        let query = ["config", "-z", "--get-regexp", r"^(user|committer|gpg|gitsign)\."];
        let settings = self.git().args(query).text_if_yes()?.unwrap_or_default();
        let git = split_items(settings.as_bytes()).fold(inside(), |git, setting| {
            let (key, value) = setting.split_once_str("\n").unwrap_or((setting, b"true"));
            git.config(&key.to_str_lossy(), &value.to_str_lossy())
        });
        let encoding = self.objects.commit(commit)?.encoding;
        git.config("i18n.commitEncoding", encoding.as_deref().unwrap_or("UTF-8"))
            .config("maintenance.auto", "false")
            .args(["commit", "--amend", "--only", "--quiet", "--gpg-sign", "--no-edit", "--cleanup=verbatim"])
            .args(["--allow-empty", "--allow-empty-message", "--no-verify", "--no-post-rewrite"])
            .run()?;
        let signed = inside().args(["cat-file", "commit", "HEAD"]).run()?;
        Ok(Oid(despite_gc(|| self.objects.0.objects.write_buf(gix::objs::Kind::Commit, &signed))?))
    }
}
