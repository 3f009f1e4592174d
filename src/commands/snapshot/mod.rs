//! `tabs snapshot`.

mod list;
mod restore;
mod save;

use std::path::Path;

use serde::Serialize;

use crate::commands::Command;
use crate::git::Oid;
use crate::snapshot::{Cause, Skipped, Snapshot};
use crate::store::name::TabId;
use crate::util::time::Timestamp;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::parent(
    "snapshot",
    "Save, list and restore copies of uncommitted work",
    &[save::COMMAND, list::COMMAND, restore::COMMAND],
);

/// Writes a snapshot as JSON, without its stored content.
struct Shown(Snapshot);

impl Serialize for Shown {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            id: &'a str,
            time: &'a Timestamp,
            tree: &'a Path,
            tab: &'a Option<TabId>,
            cause: &'a Cause,
            note: &'a str,
            head: &'a Option<Oid>,
            files: &'a usize,
            skipped: &'a [Skipped],
        }
        let Snapshot { id, time, tree, tab, cause, note, head, files, skipped, .. } = &self.0;
        Fields { id, time, tree, tab, cause, note, head, files, skipped }.serialize(to)
    }
}
