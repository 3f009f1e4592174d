//! Sets the loose ref of a record, with no process started.
//!
//! This is also safer in a crash than `git update-ref`, whose lock file is empty at first. Nothing shows whose an empty
//! lock is, so after a kill it stops all claims for as long as any git runs, such as one that waits for an editor or a
//! pager. Here the lock file appears with its value, and the next writer knows it by that.

use std::path::Path;

use tempfile::TempPath;

use super::eligibility::{Decline, FastPath};
use crate::git::{Expect, Oid, Repo};
use crate::os::{failpoint, files};
use crate::util::error::{AtPath, Error, Kind, Result};

impl Repo {
    /// Points a ref at `new` if it has the expected value, by way of the file `staged`. It returns `None` where git
    /// has to do that.
    pub(in crate::git) fn swap_loose_ref(
        &self,
        name: &str,
        expect: Expect,
        new: Option<Oid>,
        staged: &Path,
    ) -> Option<Result<()>> {
        let lock_file = FastPath::RefSwap.attempt(&self.objects, || {
            Decline::when(self.reftable, "the refs are in a reftable")?;
            let new = new.ok_or(Decline::Case("only git can take a deleted ref out of packed-refs"))?;
            Ok(self.lock_loose_ref(name, new, staged)?)
        })?;
        Some(self.commit_loose_ref(name, expect, lock_file))
    }

    /// Makes the ref's lock file, with the new value already in it.
    fn lock_loose_ref(&self, name: &str, new: Oid, staged: &Path) -> Result<TempPath> {
        let path = self.common_dir.join(format!("{name}.lock"));
        let staged = TempPath::try_from_path(staged).at("create", staged)?;
        std::fs::write(&staged, format!("{new}\n")).at("write", &staged)?;
        failpoint::reach("ref.staged")?;
        files::make_parent(&path)?;
        staged.persist_noclobber(&path).at("create", &path)?;
        TempPath::try_from_path(&path).at("create", &path)
    }

    /// Compares under the lock and then renames, as git does. Gix's own transaction is not used, since it reads
    /// `packed-refs` before it locks.
    fn commit_loose_ref(&self, name: &str, expect: Expect, lock_file: TempPath) -> Result<()> {
        failpoint::reach("ref.locked")?;
        if Expect::from(self.read_ref(name)?) != expect {
            return Err(Error::new(Kind::Git, format!("{name} changed before its lock was taken")));
        }
        files::persist(lock_file, &self.common_dir.join(name))
    }
}
