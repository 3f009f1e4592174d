//! `tabs top`: the board, kept current.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::{Context, Exit, status};
use crate::project::Project;
use crate::util::error::{AtPath, Error, Result};
use crate::util::text;

const REFRESH: Duration = Duration::from_secs(2);

pub fn run(context: &Context) -> Result<Exit> {
    if context.ui.json || !std::io::stdout().is_terminal() {
        return Err(Error::usage("`tabs top` needs a terminal").hint("use `tabs status`"));
    }
    let project = context.project.in_shared_tree()?;
    let shown = ratatui::try_init().and_then(|mut terminal| show(&mut terminal, &project));
    ratatui::restore();
    shown.at("draw on", "the terminal".as_ref()).map(|()| Exit::DONE)
}

fn show(terminal: &mut DefaultTerminal, project: &Project) -> std::io::Result<()> {
    let mut first_row: usize = 0;
    loop {
        let (overview, surveyed) = (crate::status::survey(project), Instant::now());
        while let Some(left) = REFRESH.checked_sub(surveyed.elapsed()) {
            terminal.draw(|frame| {
                let [head, body, foot] =
                    Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)])
                        .areas(frame.area());
                let lines = overview.as_ref().map_or_else(
                    |error| vec![text::one_line(&error.message)],
                    |overview| status::lines(overview, Some(body.width.into())),
                );
                let (header, rows) = lines.split_first().map_or(("no tabs", &[][..]), |(header, rows)| (header, rows));
                first_row = first_row.min(rows.len().saturating_sub(body.height.into()));
                let counts = overview
                    .as_ref()
                    .map(|overview| {
                        format!(
                            "{}, {}",
                            text::count(overview.tabs.len(), "tab"),
                            text::count(overview.overlaps.len(), "overlap")
                        )
                    })
                    .unwrap_or_default();
                frame.render_widget(Line::from(header).bold(), head);
                frame.render_widget(
                    Paragraph::new(rows[first_row..].iter().map(|row| Line::from(row.as_str())).collect::<Vec<Line>>()),
                    body,
                );
                frame.render_widget(Line::from(format!("{counts}   ↑↓ scroll   q quit")).reversed(), foot);
            })?;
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
