//! Describes a table, which the door lays out for its width.

/// Rows of cells under a header.
#[derive(Clone, Default)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<TableRow>,
    /// The columns that a narrow screen does without, from the least needed on.
    pub optional: Vec<usize>,
}

/// One row. Its first cell names it.
#[derive(Clone, Default)]
pub struct TableRow {
    pub cells: Vec<String>,
    /// What its second cell says about it.
    pub tone: Option<Tone>,
    /// A reason and a command, which go below the row.
    pub note: Option<(String, String)>,
    /// The name by which commands know what the row is about, if they do.
    pub key: Option<String>,
}

/// How much a state matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Bad,
    Urgent,
    Good,
    Quiet,
}
