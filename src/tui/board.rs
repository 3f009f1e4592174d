//! Reads the answer of `status`.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::runner::Answer;
use crate::commands::{Block, Table};
use crate::os::{Pid, Process};
use crate::store::name::{JobName, TabId};

/// One answer of `status`.
#[derive(Default, Deserialize)]
pub struct Board {
    pub shared: PathBuf,
    pub tabs: Vec<BoardTab>,
    queue: Vec<Value>,
    pub unread: usize,
    /// The tabs as `status` lists them, with those that need a person first.
    #[serde(skip)]
    pub table: Table,
    /// What `status` says below that, after any error or warning.
    #[serde(skip)]
    pub lines: Vec<String>,
    /// The status could not be read, so this has no tabs.
    #[serde(skip)]
    pub has_failed: bool,
}

/// What the screen needs to know of a tab, besides its cells.
#[derive(Clone, PartialEq, Deserialize)]
pub struct BoardTab {
    pub id: TabId,
    pid: Option<Pid>,
    pub activity: String,
    pub needs: Option<Value>,
    pub alert: Option<String>,
    pub task: Option<String>,
    pub branch: Option<String>,
    pub target: Option<String>,
    pub port: Option<u16>,
    pub failed_check: Option<Value>,
    pub processes: Vec<BoardProcess>,
}

/// A job, a service or a tracked resource.
#[derive(Clone, PartialEq, Deserialize)]
pub struct BoardProcess {
    pub name: JobName,
    pub kind: String,
    pub state: Option<String>,
    pub reason: Option<String>,
    pub has_failed: bool,
    supervisor_pid: Option<Pid>,
}

impl Board {
    /// Reads an answer. A failure gives a board that only says why.
    pub fn of(answer: Answer) -> Self {
        let mut board = Self::deserialize(&answer.json).unwrap_or(Self { has_failed: true, ..Self::default() });
        board.lines.extend(answer.error.iter().map(|error| format!("error: {error}")));
        board.lines.extend(answer.warnings.iter().map(|warning| format!("warning: {warning}")));
        for block in answer.page.blocks {
            match block {
                Block::Table(table) => board.table = table,
                Block::Line(line) => board.lines.push(line),
                _ => {}
            }
        }
        board
    }

    /// Finds a tab by the key of its row.
    pub fn tab(&self, key: &str) -> Option<&BoardTab> {
        self.tabs.iter().find(|tab| tab.id.as_str() == key)
    }

    /// Lists the owners and supervisors. Their ends change the status, and write nothing.
    pub fn processes(&self) -> Vec<Process> {
        let supervisors = self.tabs.iter().flat_map(|tab| &tab.processes).map(|process| process.supervisor_pid);
        self.tabs.iter().map(|tab| tab.pid).chain(supervisors).flatten().filter_map(Process::find).collect()
    }

    /// Tells whether a promote is under way, whose check has a clock and output to show.
    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }
}
