//! The files under `.git/tabs`: where each one is, their locks, and the formats of documents and journals.

pub mod document;
pub mod journal;
mod locks;
pub mod name;
mod paths;
mod privacy;
#[cfg(test)]
mod properties;

pub use document::{Versioned, is_damage, is_newer, read_file, set_aside, write_file, write_file_flushed};
pub use locks::{LockName, RecordKind};
pub use paths::StateDir;
pub use privacy::make_private;
