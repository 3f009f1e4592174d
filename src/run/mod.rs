//! Runs whatever a tab starts. It is written down first, watched while it runs, and ended with the tab.

pub mod background;
mod judge;
pub mod launch;
pub mod launched;
pub mod left_running;
mod limits;
pub mod manifest;
mod outcome;
mod output;
pub mod service;
pub mod setup;
pub mod slot;
pub mod stop;
pub mod stray;
mod supervisor;
pub mod tmux;
pub mod tracked;
pub mod tree;
pub mod trust;
pub mod window;

pub use limits::{Limit, Limits};
pub use outcome::{Outcome, Reason};
pub use output::{last_line, read_log};
pub use supervisor::{SupervisorMode, supervise};
pub use tree::{MARK, tab_mark};
