//! The doors for coding agents: their hooks, and MCP.

mod edits;
pub mod hook;
pub mod mcp;
pub mod payload;
mod tools;
