//! Knows the files under `.git/tabs`: where each one is, their locks, and how state is stored in them.
//!
//! Stored state has one format, the [`document`]. A document lies in a file of its own, on a line of a [`journal`],
//! or behind a ref as a record. Whatever writes one again keeps what a later release has added to it.
//! A few small facts need less: a marker file says something by existing or by its date, and a lock's note
//! says what its holder is doing.

pub mod document;
pub mod journal;
mod keyed;
mod locks;
pub mod name;
mod paths;
mod privacy;
#[cfg(test)]
mod properties;
mod protected;
mod unknown;

pub use document::{
    AnyDocument, Versioned, copy_file_flushed, is_damage, is_newer, read_cache, read_file, set_aside, write_cache,
    write_file, write_file_flushed,
};
pub use keyed::KeyedJournal;
pub use locks::{LockName, RecordKind, TargetKey};
pub use paths::StateDir;
pub use privacy::make_private;
pub use protected::Approval;
