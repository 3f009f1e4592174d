//! Small helpers that know nothing of git, of tabs or of the operating system.

pub mod block;
pub mod error;
pub mod notice;
pub mod parallel;
pub mod text;
pub mod time;
pub mod trace;
