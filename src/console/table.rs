//! Columns that line up in any script, and fit the terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::util::text;

/// Lays out rows, of which the first is the header.
///
/// Empty columns are left out, and the widest ones are cut until the table fits `width`.
pub fn lines(rows: &[Vec<String>], width: Option<usize>) -> Vec<String> {
    const GAP: &str = "  ";
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(|cell| text::one_line(cell)).collect()).collect();
    let Some((header, body)) = rows.split_first() else { return Vec::new() };
    let shown: Vec<usize> =
        (0..header.len()).filter(|column| body.iter().any(|row| !row[*column].is_empty())).collect();
    if shown.is_empty() {
        return Vec::new();
    }
    let mut widths: Vec<usize> =
        shown.iter().map(|column| rows.iter().map(|row| row[*column].width()).max().unwrap_or(0)).collect();
    let room = width.unwrap_or(usize::MAX).saturating_sub(GAP.len() * (shown.len() - 1));
    while widths.iter().sum::<usize>() > room {
        // The first column names the row, and stays whole.
        let Some(widest) = widths.iter_mut().skip(1).max().filter(|width| **width > 6) else { break };
        *widest -= 1;
    }
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = shown.iter().zip(&widths).map(|(column, width)| fit(&row[*column], *width)).collect();
        cells.join(GAP).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn fit(cell: &str, width: usize) -> String {
    let mut used: usize = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    let cell =
        if cell.width() <= width { cell.to_owned() } else { cell.chars().take_while(fits).chain(['…']).collect() };
    format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())))
}
