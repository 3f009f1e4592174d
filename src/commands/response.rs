//! Carries a command's response to a door, as JSON for programs and as a page for people.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Table, TableRow};
use crate::util::error::{Error, Kind, Result};

/// Words a response for people. Its JSON form is what `Serialize` gives, which must be an object.
pub(super) trait Render: Serialize + Sized {
    /// Fills in the page.
    fn render(&self, page: &mut Page);

    /// Returns the error that the findings amount to, for a command that shows them and then fails.
    fn failure(&self) -> Option<Error> {
        None
    }

    /// Does what must wait until the door has tried to deliver the response.
    fn finish(self, _delivered: bool) -> Result<()> {
        Ok(())
    }
}

/// Hides the type of a [`Render`].
pub(super) trait AnyResponse {
    fn json(&self) -> serde_json::Result<Value>;
    fn render(&self, page: &mut Page);
    fn failure(&self) -> Option<Error>;
    fn finish(self: Box<Self>, delivered: bool) -> Result<()>;
}

impl<R: Render> AnyResponse for R {
    fn json(&self) -> serde_json::Result<Value> {
        serde_json::to_value(self)
    }

    fn render(&self, page: &mut Page) {
        Render::render(self, page);
    }

    fn failure(&self) -> Option<Error> {
        Render::failure(self)
    }

    fn finish(self: Box<Self>, delivered: bool) -> Result<()> {
        Render::finish(*self, delivered)
    }
}

/// Holds all that came of one command.
pub struct Reply {
    response: Option<Box<dyn AnyResponse>>,
    /// Why the command failed, if it did.
    pub error: Option<Error>,
    /// The warnings in order, whether or not the command failed.
    pub warnings: Vec<String>,
}

impl Reply {
    /// Puts together how a command ended and what it warned of.
    pub(super) fn new(result: Result<Box<dyn AnyResponse>>, warnings: Vec<String>) -> Self {
        match result {
            Ok(response) => Self { error: response.failure(), response: Some(response), warnings },
            Err(error) => Self { response: None, error: Some(error), warnings },
        }
    }

    /// Returns the response or the error as one JSON object.
    pub fn json(&self) -> Result<Map<String, Value>> {
        let value = match (&self.error, &self.response) {
            (None, Some(response)) => response.json(),
            (error, _) => Ok(error.as_ref().map(Error::to_json).unwrap_or_default()),
        };
        value
            .and_then(serde_json::from_value)
            .map_err(|cause| Error::from_source(Kind::Io, cause).context("cannot write JSON"))
    }

    /// Returns the response as people read it.
    pub fn page(&self) -> Page {
        let mut page = Page::default();
        self.response.iter().for_each(|response| response.render(&mut page));
        page
    }

    /// Ends the command. A door calls this last, and says whether the response reached its reader.
    pub fn finish(self, delivered: bool) -> Result<()> {
        self.response.map_or(Ok(()), |response| response.finish(delivered))
    }
}

/// Holds what a response means at a terminal. The door lays it out and prints it.
#[derive(Default)]
pub struct Page {
    pub blocks: Vec<Block>,
    /// The exit code of a command that did not fail, such as the status of the program that it ran.
    pub exit_code: u8,
    pub shell: Option<ShellChange>,
}

/// A block is one part of a page.
pub enum Block {
    /// A line of the answer, for stdout.
    Line(String),
    /// A line of narration, for stderr.
    Remark(String),
    /// A program's own output, for stdout as it is.
    Bytes(Vec<u8>),
    /// A table for stdout.
    Table(Table),
    /// A program that gets the terminal until it ends, such as a pager.
    Program(Box<std::process::Command>),
}

/// Says what the function from `shell-init` is to do in the user's shell.
pub struct ShellChange {
    pub folder: Option<PathBuf>,
    /// The variables to set, and with `None` those to unset.
    pub variables: Vec<(&'static str, Option<String>)>,
}

impl Page {
    /// Adds a line of the answer.
    pub(super) fn line(&mut self, line: impl ToString) {
        self.blocks.push(Block::Line(line.to_string()));
    }

    /// Adds a line of narration.
    pub(super) fn remark(&mut self, line: impl ToString) {
        self.blocks.push(Block::Remark(line.to_string()));
    }

    /// Adds a table.
    pub(super) fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let rows = rows.into_iter().map(|cells| TableRow { cells: cells.into(), ..TableRow::default() }).collect();
        self.blocks.push(Block::Table(Table { header: header.map(str::to_owned).into(), rows, optional: Vec::new() }));
    }
}
