//! Versioned JSON documents: records swapped through git refs, plain files, and journals.

mod document;
pub mod journal;
#[cfg(test)]
mod properties;
mod records;

pub use document::{Versioned, read_file, write_file};
pub use records::{Record, Store};
