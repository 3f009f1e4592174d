//! Lays the state out on the screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Padding, Paragraph};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::app::{App, Dialog};
use super::keys::HELP;
use super::preview::View;
use crate::commands::{Table, TableRow, Tone};
use crate::console::{self, table};
use crate::os::files;
use crate::util::text;

/// From this width on, the preview stands beside the list.
const WIDE: u16 = 160;

const KEYS: &str = "a attach  p promote  s sync  m message  l leave  u undo  ? keys  q quit";

/// Returns a style with this colour, unless the user wants none.
pub fn colour(colour: Color) -> Style {
    if console::is_colourless() { Style::new() } else { Style::new().fg(colour) }
}

/// Draws everything.
pub fn draw(frame: &mut Frame, app: &mut App) {
    let footer = footer(app, frame.area().height / 6);
    let [top, body, bottom] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(footer.len() as u16)])
            .areas(frame.area());
    frame.render_widget(header(app), top);
    frame.render_widget(Paragraph::new(footer), bottom);
    let lines: Vec<Line> =
        app.board.iter().flat_map(|board| &board.lines).map(|it| text::one_line(it).into()).collect();
    let (rows, notes) = (app.rows().len().max(1) + 1, lines.len().min(usize::from(body.height / 5).max(1)));
    let [left, preview] = match body.width >= WIDE {
        true => Layout::horizontal([Constraint::Fill(1); 2]).spacing(2).areas(body),
        false => {
            let wanted = (rows + notes).min(usize::from(body.height) * 7 / 10) as u16;
            Layout::vertical([Constraint::Length(wanted), Constraint::Fill(1)]).areas(body)
        }
    };
    let listed = rows.min(usize::from(left.height).saturating_sub(notes)) as u16;
    let [list, below] = Layout::vertical([Constraint::Length(listed), Constraint::Fill(1)]).areas(left);
    draw_list(frame, list, app);
    frame.render_widget(Paragraph::new(lines), below);
    draw_preview(frame, preview, app);
    draw_dialog(frame, app);
}

fn header(app: &App) -> Line<'static> {
    let Some(board) = app.board.as_ref().filter(|board| !board.has_failed) else { return Line::from("tabs").bold() };
    let needy = board.tabs.iter().filter(|tab| tab.needs.is_some()).count();
    let mut spans = vec![
        text::one_line(&files::name_of(&board.shared)).bold(),
        format!("  {}", text::count(board.tabs.len(), "tab")).into(),
    ];
    let verb = if needy == 1 { "needs" } else { "need" };
    spans.extend((needy > 0).then(|| Span::styled(format!("  {needy} {verb} you"), colour(Color::Yellow))));
    spans.extend(app.only_needy.then(|| "  (n lists all)".into()));
    let unread = format!("  {} (i)", text::count(board.unread, "message"));
    spans.extend((board.unread > 0).then(|| Span::styled(unread, colour(Color::Yellow).bold())));
    Line::from(spans)
}

/// Returns a line for each running command, as far as there is room, and then the last line of the screen.
fn footer(app: &App, room: u16) -> Vec<Line<'static>> {
    let running = app.running.values().map(|started| Line::from(format!("{}… {}", started.title(), started.doing)));
    let last = if app.footer.is_empty() { Line::from(KEYS).dim() } else { Line::from(app.footer.clone()).bold() };
    running.take(room.into()).chain([last]).collect()
}

fn draw_list(frame: &mut Frame, area: Rect, app: &App) {
    const MARK: &str = "> ";
    let (rows, Some(board)) = (app.rows(), &app.board) else { return };
    if rows.is_empty() {
        let why = if app.only_needy { "no tab needs you" } else { "no tabs; `tabs enter --tmux -- CMD` starts one" };
        return frame.render_widget(Line::from(if board.has_failed { "" } else { why }).dim(), area);
    }
    // What a tab needs takes the place of its task, which the preview has too.
    let with_need = |row: &&TableRow| {
        let mut row = (*row).clone();
        row.note.iter().zip(row.cells.last_mut()).for_each(|((reason, _), last)| last.clone_from(reason));
        row
    };
    let mut shown = Table { rows: rows.iter().map(with_need).collect(), ..board.table.clone() };
    shown.header.last_mut().into_iter().for_each(|last| *last = "NEED OR TASK".to_owned());
    let cells = table::cells(&shown, Some(usize::from(area.width).saturating_sub(MARK.len())));
    let selected = app.tab().and_then(|tab| rows.iter().position(|row| row.key.as_deref() == Some(tab.id.as_str())));
    let mut lines = vec![Line::from(format!("  {}", cells[0].join(table::GAP))).dim()];
    let room = usize::from(area.height).saturating_sub(1);
    let first = selected.unwrap_or(0).saturating_sub(room / 2).min(rows.len().saturating_sub(room));
    for (index, (cells, row)) in cells[1..].iter().zip(&rows).enumerate().skip(first) {
        let tone = match row.tone {
            Some(Tone::Bad) => colour(Color::Red),
            Some(Tone::Urgent) => colour(Color::Yellow).bold(),
            Some(Tone::Good) => colour(Color::Green),
            Some(Tone::Quiet) => Style::new().dim(),
            None => Style::new(),
        };
        let mark = match index {
            _ if Some(index) == selected => MARK,
            _ if index == first && first > 0 => "↑ ",
            _ if index + 1 == first + room && index + 1 < rows.len() => "↓ ",
            _ => "  ",
        };
        let style = |column: usize| if column == 1 && Some(index) != selected { tone } else { Style::new() };
        let spans =
            cells.iter().enumerate().map(|(column, cell)| Span::styled(cell.clone() + table::GAP, style(column)));
        let line = Line::from_iter([Span::from(mark)].into_iter().chain(spans));
        lines.push(if Some(index) == selected { line.reversed() } else { line });
    }
    frame.render_widget(Paragraph::new(lines), area);
}

fn draw_preview(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(tab) = app.tab() else { return };
    let mut title = vec![Span::from("──"), format!(" {} ", tab.id).bold(), "──".into()];
    for (number, (view, name)) in View::ALL.into_iter().enumerate() {
        title.push(if view == app.view {
            format!("[{} {name}]", number + 1).bold()
        } else {
            format!(" {} {name} ", number + 1).dim()
        });
    }
    title.push("─".repeat(area.width.into()).into());
    let way = tab.branch.as_ref().zip(tab.target.as_ref()).map(|(branch, target)| format!("{branch} → {target}"));
    let facts = way.into_iter().chain(tab.port.map(|port| format!("port {port}"))).chain(tab.task.clone());
    let mut lines =
        vec![Line::from(title), Line::from(text::one_line(&facts.collect::<Vec<String>>().join(", "))).dim()];
    // The list may have cut it off.
    lines.extend(tab.needs.iter().filter_map(|need| need["reason"].as_str()).map(|it| Line::from(text::one_line(it))));
    let room = usize::from(area.height).saturating_sub(lines.len());
    // A diff is cut at the edge, as its lines are of use without their ends.
    let wrap = |line: &Line| {
        wrapped(&line.to_string(), area.width.into()).into_iter().map(|part| Line::styled(part, line.style)).collect()
    };
    let whole: Vec<Line> =
        if app.view.is_log() { app.preview.iter().flat_map::<Vec<Line>, _>(wrap).collect() } else { Vec::new() };
    let all = if app.view.is_log() { &whole } else { &app.preview };
    let hidden = all.len().saturating_sub(room);
    app.scroll = app.scroll.min(hidden);
    let first = if app.view.is_log() { hidden - app.scroll } else { app.scroll };
    lines.extend(all[first..].iter().take(room).cloned());
    frame.render_widget(Paragraph::new(lines), area);
}

/// Breaks text into lines of a width, at spaces where it has any.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text::printable(text).replace('\t', "    ").split('\n') {
        let (mut current, mut used) = (String::new(), 0);
        for letter in line.chars() {
            if used + letter.width().unwrap_or(0) > width && used > 0 {
                let rest = current.split_off(current.rfind(' ').map_or(current.len(), |space| space + 1));
                lines.push(std::mem::replace(&mut current, rest));
                used = current.width();
            }
            current.push(letter);
            used += letter.width().unwrap_or(0);
        }
        lines.push(current);
    }
    lines
}

fn draw_dialog(frame: &mut Frame, app: &mut App) {
    let Some(dialog) = app.dialogs.front() else { return };
    let (title, body, keys): (String, Vec<String>, &str) = match dialog {
        Dialog::Help => (
            "Keys".to_owned(),
            HELP.iter().map(|(keys, what)| format!("{}{what}", table::fit(keys, 16))).collect(),
            "Esc closes",
        ),
        Dialog::Report(title, lines) => (title.clone(), lines.clone(), "Esc closes"),
        Dialog::Confirm(question, details, _) => (question.clone(), details.clone(), "y yes  n no"),
        Dialog::Compose(to, typed) => {
            let to = to.as_ref().map_or("every tab", |id| id.as_str());
            (format!("Message to {to}"), vec![format!("{typed}█")], "Enter sends  Esc cancels")
        }
    };
    let width = frame.area().width.saturating_sub(2).min(100);
    let lines: Vec<String> = body.iter().flat_map(|line| wrapped(line, usize::from(width).saturating_sub(4))).collect();
    let height = (lines.len() + 2).min(frame.area().height.into());
    let hidden = lines.len().saturating_sub(height.saturating_sub(2));
    app.dialog_scroll = if matches!(dialog, Dialog::Compose(..)) { hidden } else { app.dialog_scroll.min(hidden) };
    let keys = format!(" {}{keys} ", if hidden > 0 { "↑ ↓ scroll  " } else { "" });
    let block = Block::bordered().padding(Padding::horizontal(1)).title(format!(" {title} ").bold()).title_bottom(keys);
    let area = frame.area().centered(Constraint::Length(width), Constraint::Length(height as u16));
    let shown: Vec<Line> = lines.into_iter().skip(app.dialog_scroll).map(Line::from).collect();
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(shown).block(block), area);
}
