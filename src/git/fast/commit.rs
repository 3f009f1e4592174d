//! Writes the copy of a commit, with no process started.

use gix::bstr::ByteSlice;
use gix::config::file::Metadata;
use gix::objs::{Kind, Write};

use super::eligibility::{Decline, FastPath};
use crate::git::loose::despite_gc;
use crate::git::{Commit, Oid, Repo, STANDBY_CONFIG};
use crate::os::files;
use crate::util::error::Error;

impl Repo {
    /// Writes what `git commit-tree` would, with no signature or extra header. It returns `None` where git has to.
    pub(in crate::git) fn write_copy(&self, original: &Commit, tree: Oid, parents: &[Oid]) -> Option<Oid> {
        FastPath::CommitCopy.attempt(&self.objects, || {
            let [parent] = parents else { return Err(Decline::Case("it is a merge")) };
            Decline::when(original.encoding.is_some(), "the commit has an encoding")?;
            let author = &original.author;
            let author = format!("{} {}", identity(&author.name, &author.email)?, author.date);
            let now = gix::date::Time::now_local_or_utc();
            let committer = format!("{} {now}", self.committer()?);
            let text = format!(
                "tree {tree}\nparent {parent}\nauthor {author}\ncommitter {committer}\n\n{}",
                plain(&original.message)?
            );
            Ok(Oid(despite_gc(|| self.gix.objects.write_buf(Kind::Commit, text.as_bytes())).map_err(Error::from)?))
        })
    }

    /// Returns the committer's name and address, where they are set outright and git would read the same ones.
    fn committer(&self) -> Result<String, Decline> {
        let is_set = |variable: &str| std::env::var_os(variable).is_some();
        Decline::when(is_set("GIT_COMMITTER_DATE") || is_set("GIT_CONFIG_PARAMETERS"), "git has settings of its own")?;
        let config = self.gix.config_snapshot();
        let mut includes = config.plumbing().sections_by_name("includeIf").into_iter().flatten();
        // `tabs` has some of its own, which name no committer.
        let is_ours = |meta: &Metadata| {
            meta.level > 0 && meta.path.as_ref().is_some_and(|file| files::resolve(file).starts_with(&self.common_dir))
        };
        let is_standby =
            |paths: Vec<_>| paths.iter().all(|path: &gix::bstr::BString| path.ends_with_str(STANDBY_CONFIG));
        let is_known = includes.all(|section| is_ours(section.meta()) || is_standby(section.values("path")));
        Decline::when(!is_known, "the config has a conditional include")?;
        let read = |variable: &str, key: &str| {
            let configured =
                || ["committer", "user"].iter().find_map(|section| self.config(&format!("{section}.{key}")));
            let given = std::env::var_os(variable).map(|value| value.to_string_lossy().into_owned());
            given.or_else(configured).ok_or(Decline::Case("git has to guess the committer"))
        };
        identity(read("GIT_COMMITTER_NAME", "name")?.as_bytes(), read("GIT_COMMITTER_EMAIL", "email")?.as_bytes())
    }
}

/// Joins a name and an address. It declines where git would trim or refuse either.
fn identity(name: &[u8], email: &[u8]) -> Result<String, Decline> {
    let (name, email) = (plain(name)?, plain(email)?);
    let is_kept = |text: &str| {
        text.starts_with(char::is_alphanumeric)
            && text.ends_with(char::is_alphanumeric)
            && !text.contains(['<', '>', '\n'])
    };
    Decline::when(!is_kept(name) || !is_kept(email), "a name or an address is unusual")?;
    Ok(format!("{name} <{email}>"))
}

/// Declines text that git would convert or refuse: anything but UTF-8, a NUL, and Unicode's noncharacters.
fn plain(bytes: &[u8]) -> Result<&str, Decline> {
    let is_odd = |c: char| matches!(c, '\0' | '\u{fdd0}'..='\u{fdef}' | '\u{fffd}') || u32::from(c) & 0xfffe == 0xfffe;
    bytes.to_str().ok().filter(|text| !text.contains(is_odd)).ok_or(Decline::Case("the text is not plain UTF-8"))
}
