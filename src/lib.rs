//! Many coding agents and terminal tabs in one git repository, with no work lost.
//!
//! The commands are the interface. This library only lets `tabs` and `git-tabs` share their code.
//! Its modules form layers, listed here from the top, and import only downwards.

// The doors.
mod agent;
mod cli;

// Workflows.
mod board;
mod cleanup;
mod fleet;
mod guard;
mod promote;
mod setup;

// The model.
mod claim;
mod hooks;
mod run;
mod snapshot;
mod tab;
mod trust;

// The ground.
mod block;
mod config;
mod error;
mod events;
mod failpoint;
mod files;
mod git;
mod name;
mod notice;
mod origin;
mod os;
mod parallel;
mod project;
mod removal;
mod store;
mod text;
mod time;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    os::with_usual_stack(cli::main)
}
