//! The one integration-test binary. Every test drives the real `tabs` and `git` in a repository of its own.

mod lab;

mod bad_input;
mod drafts;
mod enter;
mod flow;
mod guard;
mod hooks;
mod leave;
mod promote;
mod recovery;
mod roles;
mod snapshots;
mod status;
mod steps;
