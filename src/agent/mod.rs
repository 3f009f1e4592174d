//! The door for the hooks of coding agents.

mod edits;
pub mod hook;
pub mod payload;
