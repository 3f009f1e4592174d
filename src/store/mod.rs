//! Versioned JSON documents: records swapped through git refs, plain files, and journals.

mod clone_id;
mod document;
pub mod journal;
mod local;
#[cfg(test)]
mod properties;
mod records;
mod remote;
mod sightings;

pub use clone_id::{CLONE_FOLDER, CloneId, Site};
pub use document::{Versioned, read_file, write_file, write_file_flushed};
pub use records::{Record, Store, Turn};
