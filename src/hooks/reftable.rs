//! Has git wait longer for the lock of a reftable.
//!
//! A reftable has one lock for all branches, which git holds while the ref hook runs. By default it waits only 100 ms for
//! that, so the commits of tabs that work at the same time would fail.

use crate::project::Project;
use crate::util::error::Result;

const KEY: &str = "reftable.lockTimeout";

/// In milliseconds. It is odd, so that it can be told from a user's own choice.
const VALUE: &str = "10001";

pub(super) fn install(project: &Project) -> Result<()> {
    let is_needed = project.repo.reftable && project.repo.config(KEY).is_none();
    if is_needed { project.shared.local_config().set(KEY, Some(VALUE)) } else { Ok(()) }
}

pub(super) fn uninstall(project: &Project) -> Result<()> {
    project.shared.local_config().remove(KEY, VALUE)
}
