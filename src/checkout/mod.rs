//! Makes the folders of a tab, keeps spare worktrees ready for that, and finds the folders again after a move.

pub mod dependencies;
mod enter;
mod included;
mod installed;
mod locate;
mod provision;
pub mod spare;
pub mod virtualenv;

pub use enter::{Entered, enter, enter_with, reinstate};
pub use included::{copy_included, edited_copies};
pub use locate::find_folder;
pub use provision::CheckoutSource;
