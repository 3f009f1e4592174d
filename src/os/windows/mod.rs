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

/// Connects to the named pipe that git has in place of a socket at this path.
pub fn connect(path: &std::path::Path) -> std::io::Result<std::fs::File> {
    let name = std::path::absolute(path)?.to_string_lossy().replacen(':', "_", 1);
    std::fs::File::options().read(true).write(true).open(format!(r"\\.\pipe\{name}"))
}
