//! `tabs top`: the door that keeps `status` on the screen.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use ratatui::{DefaultTerminal, Frame};
use serde_json::{Value, json};

use crate::commands::{self, Block, Call, Reply};
use crate::console::{self, table};
use crate::util::error::{AtPath, Error, Result};
use crate::util::text;

const REFRESH: Duration = Duration::from_secs(2);

/// Shows the status until the user quits.
pub fn run(call: Call, json: bool) -> Result<()> {
    // Any tab's folder may be deleted while this runs.
    let call = Call { folder: commands::shared_root(&call.folder)?, ..call };
    if json || !std::io::stdout().is_terminal() {
        return Err(Error::usage("`tabs top` needs a terminal").hint("use `tabs status`"));
    }
    console::move_to(&call.folder);
    let shown = ratatui::try_init().and_then(|mut terminal| show(&mut terminal, &call));
    ratatui::restore();
    shown.at("draw on", "the terminal".as_ref())
}

/// Holds one answer of `status`, ready to be drawn at any width.
struct View {
    blocks: Vec<Block>,
    counts: String,
}

impl View {
    fn of(reply: &Reply) -> Self {
        let errors = reply.error.iter().map(|error| text::one_line(&error.message));
        let warnings = reply.warnings.iter().map(|warning| format!("warning: {}", text::one_line(warning)));
        let answer = reply.json().unwrap_or_default();
        let count = |key: &str, noun: &str| Some(text::count(answer.get(key).and_then(Value::as_array)?.len(), noun));
        let counts = count("tabs", "tab").zip(count("overlaps", "overlap"));
        Self {
            blocks: reply.page().blocks.into_iter().chain(errors.chain(warnings).map(Block::Line)).collect(),
            counts: counts.map(|(tabs, overlaps)| format!("{tabs}, {overlaps}")).unwrap_or_default(),
        }
    }

    fn draw(&self, frame: &mut Frame, first_row: &mut usize) {
        let [head, body, foot] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        let lay_out = |block: &Block| match block {
            Block::Table(rows) => table::lines(rows, Some(body.width.into())),
            Block::Line(line) => vec![line.clone()],
            Block::Remark(_) | Block::Bytes(_) => Vec::new(),
        };
        let lines: Vec<String> = self.blocks.iter().flat_map(lay_out).collect();
        let (header, rows) = lines.split_first().map_or(("no tabs", &[][..]), |(header, rows)| (header, rows));
        *first_row = rows.len().saturating_sub(body.height.into()).min(*first_row);
        let rows: Vec<Line> = rows[*first_row..].iter().map(|row| Line::from(row.as_str())).collect();
        frame.render_widget(Line::from(header).bold(), head);
        frame.render_widget(Paragraph::new(rows), body);
        frame.render_widget(Line::from(format!("{}   ↑↓ scroll   q quit", self.counts)).reversed(), foot);
    }
}

fn show(terminal: &mut DefaultTerminal, call: &Call) -> std::io::Result<()> {
    let mut first_row: usize = 0;
    loop {
        let status = commands::parse_json(&["status"], json!({})).map_err(std::io::Error::other)?;
        let (view, surveyed) = (View::of(&status.run(call, |_, _| {})), Instant::now());
        while let Some(left) = REFRESH.checked_sub(surveyed.elapsed()) {
            terminal.draw(|frame| view.draw(frame, &mut first_row))?;
            let Some(Event::Key(key)) = event::poll(left)?.then(event::read).transpose()? else { continue };
            first_row = match key.code {
                KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
                KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(()),
                KeyCode::Down | KeyCode::Char('j') => first_row + 1,
                KeyCode::Up | KeyCode::Char('k') => first_row.saturating_sub(1),
                KeyCode::PageDown | KeyCode::Char(' ') => first_row + 20,
                KeyCode::PageUp => first_row.saturating_sub(20),
                _ => first_row,
            };
        }
    }
}
