//! Windows, with Git for Windows. Each public name means what its twin in `unix.rs` or `children.rs` does.

mod children;
mod commands;
mod files;
pub(super) mod handle;
mod hold;
mod job;
mod paths;
mod signals;
#[cfg(test)]
mod tests;

pub use children::*;
pub use commands::*;
pub use files::*;
pub(super) use hold::Hold;
pub use job::*;
pub use paths::*;
pub use signals::*;
