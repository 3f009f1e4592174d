//! Versioned JSON documents: records swapped through git refs, plain files, and journals.

mod clone_id;
mod document;
pub mod journal;
mod local;
mod privacy;
#[cfg(test)]
mod properties;
mod records;
mod remote;
mod sightings;

pub use clone_id::{CLONE_FOLDER, CloneId, Site};
pub use document::{Versioned, is_damage, read_file, set_aside, write_file, write_file_flushed};
pub use privacy::make_private;
pub use records::{Record, Store, Turn};
