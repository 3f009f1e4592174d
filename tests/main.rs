//! The one integration-test binary. Every test drives the real `tabs` and `git` in a repository of its own.

mod lab;

mod agents;
mod bad_input;
mod board;
mod checks;
mod docs;
mod drafts;
mod enter;
mod fixture;
mod fleet;
mod flow;
mod gc;
mod guard;
mod hooks;
mod later_release;
mod leave;
mod parity;
mod portability;
mod promises;
mod promote;
mod ready;
mod recovery;
mod remote;
mod reserve;
mod roles;
mod run;
mod safety;
mod services;
mod shells;
mod shortcuts;
mod snapshots;
mod spares;
mod status;
mod steps;
mod torture;
