//! The one integration-test binary. Every test drives the real `tabs` and `git` in a repository of its own.

mod lab;

mod bad_input;
mod checks;
mod docs;
mod drafts;
mod enter;
mod flow;
mod gc;
mod guard;
mod hooks;
mod leave;
mod promote;
mod recovery;
mod remote;
mod reserve;
mod roles;
mod run;
mod services;
mod snapshots;
mod status;
mod steps;
