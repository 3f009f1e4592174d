//! Holds what is on the screen, and changes it as answers arrive.

use std::collections::{BTreeMap, VecDeque};
use std::process::Command;

use ratatui::text::Line;
use serde_json::json;

use super::board::{Board, BoardTab};
use super::preview::{View, Wanted};
use super::runner::{Answer, Invocation, Runner, Update};
use crate::commands::{Block, TableRow};
use crate::os;
use crate::store::name::TabId;
use crate::util::text;

/// Something that only the terminal can do.
pub enum Effect {
    Bell,
    /// A program gets the terminal until it ends.
    Run(Box<Command>),
    Quit,
    Crash,
}

/// A box over the screen, which gets the keys while it is open.
pub enum Dialog {
    Help,
    /// Lines to read, under a title.
    Report(String, Vec<String>),
    /// A question with its details. Without a command, a yes quits.
    Confirm(String, Vec<String>, Option<Invocation>),
    /// A message that is being typed, for a tab or for all.
    Compose(Option<TabId>, String),
}

/// A command that a key has started.
pub struct Started {
    pub invocation: Invocation,
    /// What it last said that it is doing.
    pub doing: String,
}

impl Started {
    /// Names it, as in `promote amber`.
    pub fn title(&self) -> String {
        let Invocation { verb, tab, .. } = &self.invocation;
        tab.as_ref().map_or((*verb).to_owned(), |tab| format!("{verb} {tab}"))
    }
}

/// The whole state of the screen.
pub struct App {
    pub runner: Runner,
    /// This is `None` until the first answer.
    pub board: Option<Board>,
    /// Rows move as their tabs change, so the selection goes by name.
    selected: Option<TabId>,
    pub only_needy: bool,
    pub view: View,
    pub preview: Vec<Line<'static>>,
    /// How many lines the preview, or an open report, is from where it opens.
    pub scroll: usize,
    pub dialog_scroll: usize,
    /// The first is open. A report that arrives meanwhile waits, so that it takes no key that was meant for another.
    pub dialogs: VecDeque<Dialog>,
    pub running: BTreeMap<u64, Started>,
    /// The tabs that keys have changed, oldest first, which is what `u` goes back through.
    pub changed: Vec<TabId>,
    /// What has just happened, until the next key.
    pub footer: String,
    /// The alerts and the count of unread messages that the bell has rung for, once there has been a status.
    rung: Option<(Vec<String>, usize)>,
}

impl App {
    /// Starts with an empty screen.
    pub fn new(runner: Runner) -> Self {
        Self {
            runner,
            board: None,
            selected: None,
            only_needy: false,
            view: View::Diff,
            preview: Vec::new(),
            scroll: 0,
            dialog_scroll: 0,
            dialogs: VecDeque::new(),
            running: BTreeMap::new(),
            changed: Vec::new(),
            footer: String::new(),
            rung: None,
        }
    }

    /// Lists the rows on the screen, which include those of a tab's other repositories.
    pub fn rows(&self) -> Vec<&TableRow> {
        let rows = self.board.iter().flat_map(|board| &board.table.rows);
        rows.filter(|row| !self.only_needy || row.note.is_some()).collect()
    }

    fn listed(&self) -> Vec<&BoardTab> {
        self.rows().iter().filter_map(|row| self.board.as_ref()?.tab(row.key.as_ref()?)).collect()
    }

    /// Returns the selected tab.
    pub fn tab(&self) -> Option<&BoardTab> {
        self.board.as_ref()?.tab(self.selected.as_ref()?.as_str())
    }

    /// Returns the selected tab's place in the list.
    pub fn place(&self) -> Option<usize> {
        self.listed().iter().position(|tab| Some(&tab.id) == self.selected.as_ref())
    }

    /// Selects the tab at a place, or the nearest one, and shows a view of it.
    pub fn select(&mut self, place: usize, view: View) {
        let listed = self.listed();
        let tab = listed.get(place).or(listed.last()).map(|tab| (*tab).clone());
        let id = tab.as_ref().map(|tab| tab.id.clone());
        if (&id, view) != (&self.selected, self.view) {
            (self.selected, self.view, self.preview, self.scroll) = (id, view, Vec::new(), 0);
        }
        tab.into_iter().for_each(|tab| self.runner.preview(Wanted { tab, view }));
    }

    /// Starts a command, unless the same one is running.
    pub fn start(&mut self, invocation: Invocation) {
        let started = Started { invocation: invocation.clone(), doing: String::new() };
        if invocation.verb != "say" && self.running.values().any(|other| other.title() == started.title()) {
            self.footer = format!("{} is running already", started.title());
            return;
        }
        self.running.insert(self.runner.run(invocation), started);
    }

    /// Changes the state for an update.
    pub fn follow(&mut self, update: Update) -> Option<Effect> {
        match update {
            Update::Input(input) => return self.press(input),
            Update::InputEnded => return Some(Effect::Quit),
            Update::Crashed => return Some(Effect::Crash),
            Update::Board(board) => return self.show(board),
            Update::Preview(wanted, lines)
                if Some(&wanted.tab.id) == self.selected.as_ref() && wanted.view == self.view =>
            {
                self.preview = lines;
            }
            Update::Preview(..) => {}
            Update::Progress(number, text) => self.running.get_mut(&number)?.doing = text::one_line(&text),
            Update::Finished(number, answer) => {
                self.runner.refresh();
                return self.running.remove(&number).and_then(|started| self.finish(&started, answer));
            }
        }
        None
    }

    fn show(&mut self, board: Board) -> Option<Effect> {
        let mut is_news = false;
        if !board.has_failed {
            let alerts: Vec<String> = board.tabs.iter().filter_map(|tab| tab.alert.clone()).collect();
            let has_new = |(rung, unread): &(Vec<String>, usize)| {
                board.unread > *unread || alerts.iter().any(|it| !rung.contains(it))
            };
            is_news = self.rung.as_ref().is_some_and(has_new);
            self.rung = Some((alerts, board.unread));
        }
        let before = self.place();
        self.board = Some(board);
        self.select(self.place().or(before).unwrap_or(0), self.view);
        is_news.then_some(Effect::Bell)
    }

    fn finish(&mut self, started: &Started, answer: Answer) -> Option<Effect> {
        let (Invocation { verb, tab, arguments }, title) = (&started.invocation, started.title());
        let (mut remarks, mut lines, mut program) = (Vec::new(), Vec::new(), None);
        for block in answer.page.blocks {
            match block {
                Block::Remark(remark) => remarks.push(remark),
                Block::Line(line) => lines.push(line),
                Block::Program(command) => program = Some(command),
                Block::Bytes(_) | Block::Table(_) => {}
            }
        }
        let mut problems: Vec<String> = answer.warnings.iter().map(|warning| format!("warning: {warning}")).collect();
        // A sync that has stopped at a conflict can be undone too.
        let has_changed = answer.error.is_none() || *verb == "sync";
        match *verb {
            "promote" | "sync" | "leave" => self.changed.extend(tab.clone().filter(|_| has_changed)),
            "undo" if has_changed && arguments["dry_run"] != true => {
                drop(self.changed.pop_if(|last| Some(&*last) == tab.as_ref()))
            }
            _ => {}
        }
        if let Some(error) = answer.error {
            problems.push(format!("error: {error}"));
            problems.extend(error.hint.iter().flat_map(|hint| hint.lines()).map(|hint| format!("hint: {hint}")));
            self.dialogs.push_back(Dialog::Report(format!("{title} has failed"), problems));
            return None;
        }
        match *verb {
            "undo" if arguments["dry_run"] == true => {
                // Its id is given, so that it undoes what was shown, whatever has happened since.
                let undo = Invocation::new("undo", tab.as_ref(), json!({ "id": answer.json["undone"]["id"] }));
                self.dialogs.push_back(Dialog::Confirm(
                    "Undo this?".to_owned(),
                    [problems, remarks].concat(),
                    Some(undo),
                ));
            }
            "inbox" => self.dialogs.push_back(Dialog::Report("Your messages".to_owned(), [lines, remarks].concat())),
            "cd" => {
                let mut shell = os::command(os::users_shell());
                let variables = answer.json["env"].as_object().into_iter().flatten();
                shell.envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
                shell.current_dir(answer.json["folder"].as_str()?);
                program = Some(Box::new(shell));
            }
            // The other remarks name the commands that the keys stand for.
            "leave" if problems.is_empty() => {
                remarks.retain(|remark| !remark.contains(", run: "));
                self.footer = text::one_line(&format!("{}; u brings it back", remarks.join("; ")));
            }
            _ if problems.is_empty() => self.footer = text::one_line(&remarks.join("; ")),
            _ => self.dialogs.push_back(Dialog::Report(title, [remarks, problems].concat())),
        }
        program.map(Effect::Run)
    }
}
