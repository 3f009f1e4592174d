//! Says what each key does.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use serde_json::{Value, json};

use super::app::{App, Dialog, Effect};
use super::preview::View;
use super::runner::Invocation;
use crate::util::text;

/// Lists every key, for `?`.
pub const HELP: &[(&str, &str)] = &[
    ("↑ ↓  j k  g G", "select a tab, the first or the last"),
    ("← →  1 2 3 4", "show its diff, commits, output or messages"),
    ("PgUp PgDn  J K", "scroll that by a page, or by a line"),
    ("n", "list only the tabs that need you, or all"),
    ("a  Enter", "attach: go to its tmux window"),
    ("c", "start a shell in its folder; exit to come back"),
    ("m  M", "send it a message; send one to every tab"),
    ("i", "read your messages"),
    ("p  P", "promote it; the same, with every check run again"),
    ("s", "sync it with its target"),
    ("x", "stop its last job, or dismiss one that failed"),
    ("l", "leave: end it and its agent, unless work would be lost"),
    ("D", "end it, and discard its work into a snapshot"),
    ("u", "undo your last change here, or else as U"),
    ("U", "undo the selected tab's last operation"),
    ("r", "read everything again now"),
    ("?  q", "show these keys; quit"),
];

/// How many lines a page key scrolls.
const PAGE: isize = 10;

fn is_control(key: &KeyEvent, letter: char) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL) && key.code == KeyCode::Char(letter)
}

impl App {
    /// Follows a key, a paste or a change of size.
    pub fn press(&mut self, input: Event) -> Option<Effect> {
        let key = match (input, self.dialogs.front_mut()) {
            (Event::Paste(pasted), Some(Dialog::Compose(_, typed))) => {
                typed.push_str(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
                return None;
            }
            (Event::Key(key), _) if key.kind != KeyEventKind::Release => key,
            _ => return None,
        };
        self.footer.clear();
        match self.dialogs.pop_front() {
            Some(dialog) => self.answer(dialog, key),
            None if is_control(&key, 'c') => self.quit(),
            None if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => None,
            None => self.command(key.code),
        }
    }

    fn quit(&mut self) -> Option<Effect> {
        if self.running.is_empty() {
            return Some(Effect::Quit);
        }
        let titles = self.running.values().map(|started| format!("{} is still running", started.title())).collect();
        self.dialogs.push_front(Dialog::Confirm("Cancel it, and quit?".to_owned(), titles, None));
        None
    }

    fn answer(&mut self, mut dialog: Dialog, key: KeyEvent) -> Option<Effect> {
        // AltGr comes as both of these on Windows, and types a letter.
        let is_plain = key.modifiers.contains(KeyModifiers::CONTROL) == key.modifiers.contains(KeyModifiers::ALT);
        let mut is_over = key.code == KeyCode::Esc || is_control(&key, 'c');
        match (&mut dialog, key.code) {
            (Dialog::Compose(to, typed), KeyCode::Enter) => {
                is_over = true;
                if !typed.trim().is_empty() {
                    self.start(Invocation::new("say", None, json!({ "to": to, "text": typed })));
                }
            }
            (Dialog::Compose(_, typed), KeyCode::Backspace) => drop(typed.pop()),
            (Dialog::Compose(_, typed), _) if is_control(&key, 'u') => typed.clear(),
            (Dialog::Compose(_, typed), KeyCode::Char(letter)) if is_plain => typed.push(letter),
            (Dialog::Compose(..), _) => {}
            (Dialog::Confirm(.., then), KeyCode::Char('y' | 'Y')) if is_plain => {
                is_over = true;
                let Some(invocation) = then.take() else { return Some(Effect::Quit) };
                self.start(invocation);
            }
            (Dialog::Confirm(..), KeyCode::Char('n' | 'N')) | (_, KeyCode::Enter | KeyCode::Char('q')) => {
                is_over = true
            }
            (Dialog::Help, KeyCode::Char('?')) => is_over = true,
            (_, KeyCode::Down | KeyCode::Char('j')) => self.dialog_scroll += 1,
            (_, KeyCode::Up | KeyCode::Char('k')) => self.dialog_scroll = self.dialog_scroll.saturating_sub(1),
            _ => {}
        }
        match is_over {
            true => self.dialog_scroll = 0,
            false => self.dialogs.push_front(dialog),
        }
        None
    }

    fn command(&mut self, key: KeyCode) -> Option<Effect> {
        let (place, view) = (self.place().unwrap_or(0), self.view);
        let view_at = |index: usize| View::ALL[index % View::ALL.len()].0;
        let down = if view.is_log() { -1 } else { 1 };
        match key {
            KeyCode::Char('q') => return self.quit(),
            KeyCode::Char('?') => self.dialogs.push_back(Dialog::Help),
            KeyCode::Down | KeyCode::Char('j') => self.select(place + 1, view),
            KeyCode::Up | KeyCode::Char('k') => self.select(place.saturating_sub(1), view),
            KeyCode::Home | KeyCode::Char('g') => self.select(0, view),
            KeyCode::End | KeyCode::Char('G') => self.select(usize::MAX, view),
            KeyCode::Right | KeyCode::Tab => self.select(place, view_at(view as usize + 1)),
            KeyCode::Left | KeyCode::BackTab => self.select(place, view_at(view as usize + View::ALL.len() - 1)),
            KeyCode::Char(digit @ '1'..='4') => self.select(place, view_at(digit as usize - '1' as usize)),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll = self.scroll.saturating_add_signed(down * PAGE),
            KeyCode::PageUp => self.scroll = self.scroll.saturating_add_signed(-down * PAGE),
            KeyCode::Char('J') => self.scroll = self.scroll.saturating_add_signed(down),
            KeyCode::Char('K') => self.scroll = self.scroll.saturating_add_signed(-down),
            KeyCode::Char('n') => {
                self.only_needy = !self.only_needy;
                self.select(self.place().unwrap_or(0), view);
            }
            KeyCode::Char('r') => self.runner.refresh(),
            KeyCode::Char('i') => self.start(Invocation::new("inbox", None, json!({}))),
            KeyCode::Char('M') => self.dialogs.push_back(Dialog::Compose(None, String::new())),
            KeyCode::Char('u') if !self.changed.is_empty() => {
                self.start(Invocation::new("undo", self.changed.last(), json!({ "dry_run": true })));
            }
            KeyCode::Enter => self.for_tab('a'),
            KeyCode::Char(letter) => self.for_tab(letter),
            _ => {}
        }
        None
    }

    /// Follows a key that is about the selected tab. A question names its tab, so a change of the list cannot misdirect it.
    fn for_tab(&mut self, letter: char) {
        let Some(tab) = self.tab().cloned() else { return };
        let (id, target) = (&tab.id, tab.target.as_deref().unwrap_or("its target"));
        let is_busy = ["working", "waiting"].contains(&tab.activity.as_str());
        let ask = |question: String, detail: &str, verb: &'static str, arguments: Value| {
            let details = [detail].into_iter().chain(is_busy.then_some("Its agent is in the middle of a turn."));
            let details = details.filter(|detail| !detail.is_empty()).map(str::to_owned).collect();
            Dialog::Confirm(text::one_line(&question), details, Some(Invocation::new(verb, Some(id), arguments)))
        };
        let dialog = match letter {
            'a' => return self.start(Invocation::new("attach", None, json!({ "id": id }))),
            'c' => return self.start(Invocation::new("cd", None, json!({ "id": id }))),
            'u' | 'U' => return self.start(Invocation::new("undo", Some(id), json!({ "dry_run": true }))),
            'm' => Dialog::Compose(Some(id.clone()), String::new()),
            'p' | 'P' => ask(format!("Promote {id} to {target}?"), "", "promote", json!({ "rerun": letter == 'P' })),
            's' => {
                ask(format!("Sync {id} with {target}?"), "This changes its files.", "sync", json!({ "continue": true }))
            }
            'l' => ask(format!("End {id}?"), "Its agent and its jobs end too.", "leave", json!({})),
            'D' => {
                let detail = "Its files and commits stay only in a snapshot, and u brings them back.";
                ask(format!("End {id}, and discard its work?"), detail, "leave", json!({ "discard": true }))
            }
            'x' => {
                let jobs =
                    tab.processes.iter().filter(|job| job.has_failed || job.state.is_some() && job.reason.is_none());
                let Some(job) = jobs.max_by_key(|job| job.has_failed) else {
                    return self.footer = format!("{id} runs no job");
                };
                let verb = if job.has_failed { "Dismiss" } else { "Stop" };
                ask(format!("{verb} the {} {} of {id}?", job.kind, job.name), "", "stop", json!({ "name": job.name }))
            }
            _ => return,
        };
        self.dialogs.push_back(dialog);
    }
}
