//! Columns that line up in any script, and fit the terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::commands::{Table, Tone};
use crate::util::text;

/// What stands between two cells.
pub const GAP: &str = "  ";

/// Returns the cells of the header and of each row, padded to their columns.
///
/// Empty columns are left out. Until the table fits `width`, optional ones are left out too, and the widest are cut.
pub fn cells(table: &Table, width: Option<usize>) -> Vec<Vec<String>> {
    /// A column is of use down to this width, and the last, which holds a sentence, down to twice that.
    const USEFUL: usize = 16;
    const NARROWEST: usize = 6;
    let rows = [&table.header].into_iter().chain(table.rows.iter().map(|row| &row.cells));
    let rows: Vec<Vec<String>> = rows.map(|row| row.iter().map(|cell| text::one_line(cell)).collect()).collect();
    let is_used = |column: &usize| rows[1..].iter().any(|row| !row[*column].is_empty());
    let natural = |column: usize| (column, rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let mut columns: Vec<(usize, usize)> = (0..table.header.len()).filter(is_used).map(natural).collect();
    let useful = |(column, width): &(usize, usize)| match *column {
        0 => *width,
        last if last + 1 == table.header.len() => (2 * USEFUL).min(*width),
        _ => USEFUL.min(*width),
    };
    let is_too_wide = |sum: usize, count: usize| width.is_some_and(|room| sum + GAP.len() * count > room + GAP.len());
    for optional in &table.optional {
        if is_too_wide(columns.iter().map(useful).sum(), columns.len()) {
            columns.retain(|(column, _)| column != optional);
        }
    }
    while is_too_wide(columns.iter().map(|(_, width)| width).sum(), columns.len()) {
        // The first column names the row, and stays whole.
        let widest = columns.iter_mut().skip(1).map(|(_, width)| width).max();
        let Some(widest) = widest.filter(|width| **width > NARROWEST) else { break };
        *widest -= 1;
    }
    let line = |row: &Vec<String>| columns.iter().map(|(column, width)| fit(&row[*column], *width)).collect();
    rows.iter().filter(|_| !columns.is_empty()).map(line).collect()
}

/// Lays a table out as lines, which hold nothing that a terminal acts on but the colours asked for.
pub fn lines(table: &Table, width: Option<usize>, has_colour: bool) -> Vec<String> {
    const INDENT: &str = "  ";
    let mut lines = Vec::new();
    let rows = [None].into_iter().chain(table.rows.iter().map(Some));
    for (mut cells, row) in cells(table, width).into_iter().zip(rows) {
        if let Some((cell, tone)) = cells.get_mut(1).zip(row.and_then(|row| row.tone)).filter(|_| has_colour) {
            let code = match tone {
                Tone::Bad => "31",
                Tone::Urgent => "1;33",
                Tone::Good => "32",
                Tone::Quiet => "2",
            };
            *cell = format!("\x1b[{code}m{cell}\x1b[0m");
        }
        lines.push(cells.join(GAP).trim_end().to_owned());
        let Some((reason, command)) = row.and_then(|row| row.note.as_ref()) else { continue };
        let (reason, command) = (text::one_line(reason), text::one_line(command));
        // The command is never cut, so that it can be copied.
        match width.map(|width| width.saturating_sub(INDENT.len())) {
            Some(room) if reason.width() + ": ".len() + command.width() > room => {
                lines.push(format!("{INDENT}{}:", fit(&reason, room.saturating_sub(1)).trim_end()));
                lines.push(format!("{INDENT}{command}"));
            }
            _ => lines.push(format!("{INDENT}{reason}: {command}")),
        }
    }
    lines
}

/// Cuts or pads text to a width.
pub fn fit(cell: &str, width: usize) -> String {
    let mut used: usize = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    let cell =
        if cell.width() <= width { cell.to_owned() } else { cell.chars().take_while(fits).chain(['…']).collect() };
    format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())))
}
