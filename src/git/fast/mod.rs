//! Does some of git's work in its place, where that saves a millisecond or more.
//!
//! Every fast path passes the test in `eligibility.rs`, which lists what it understands and leaves the rest to git.
//! So each has a slower way beside it that gives the same result, and `TABS_NO_FAST_PATHS=1` always takes that way.
//! To add one, name it in `FastPath`, wrap its work in `FastPath::attempt`, and run its tests both ways.

mod commit;
mod eligibility;
mod hooks;
mod index;
mod index_edit;
mod merge;
mod prepared_checkout;
mod ref_swap;
mod status;
mod subjects;
mod worktree_scan;

pub(super) use index::Index;
pub use prepared_checkout::{CheckoutState, PreparedCheckout, VerifiedIndex};
pub use status::FastStatus;
