//! The one integration-test binary. Every test drives the real `tabs` and `git` in a repository of its own.

// Where some tests are left out, so are the only uses of some helpers.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod lab;

mod agents;
mod background;
mod bad_input;
mod board;
mod checks;
mod costs;
mod dependencies;
mod docs;
mod drafts;
mod enter;
#[cfg(unix)]
mod fixture;
mod fleet;
mod flow;
mod gc;
mod guard;
#[cfg(unix)]
mod guessed_owner;
mod guides;
mod hooks;
mod later_release;
mod layers;
mod leave;
mod mcp;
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
#[cfg(target_os = "linux")]
mod sandbox;
mod services;
mod shared_files;
mod shells;
mod shortcuts;
mod snapshots;
mod spares;
mod status;
mod steps;
#[cfg(unix)]
mod strays;
mod supervision;
mod teams;
#[cfg(target_os = "linux")]
mod torture;
mod trace;
mod undo;
#[cfg(unix)]
mod virtualenvs;
