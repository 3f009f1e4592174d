//! Many coding agents and terminal tabs in one git repository, with no work lost.
//!
//! The commands are the interface. This library only lets `tabs` and `git-tabs` share their code.
//! Its modules form layers, which are listed here from the top. No import points up, and no two modules import each other.

// Doors parse a request, call one command and render its response.
mod agent;
mod cli;
mod mcp;
mod tui;

// The console prints for the doors.
mod console;

// Commands decide what a request leads to.
mod commands;

// Workflows carry out the larger jobs.
mod cleanup;
mod clones;
mod guard;
mod promote;
mod setup;
mod status;
mod undo;

// The model holds the things that workflows act on.
mod checkout;
mod claim;
mod hooks;
mod linked;
mod merge;
mod operation;
mod run;
mod snapshot;
mod tab;

// The ground stores state, and talks to git and to the operating system.
mod agents;
mod config;
mod forge;
mod git;
mod os;
mod project;
mod record;
mod store;
mod util;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    os::with_usual_stack(cli::main)
}
