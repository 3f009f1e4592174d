//! Stops commands that would destroy or collide with another tab's work.

pub mod git_hooks;
