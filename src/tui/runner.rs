//! Runs commands on other threads, and sends what comes of them to the one that draws.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::Event;
use ratatui::text::Line;
use serde_json::{Value, json};

use super::board::Board;
use super::preview::{self, Wanted};
use crate::commands::{self, Call, Page, Watch};
use crate::os::{Process, interrupt};
use crate::store::name::TabId;
use crate::util::error::{Error, Result};
use crate::util::notice::{Level, Listener};
use crate::util::parallel;

/// Something that changes what is on the screen.
pub enum Update {
    Input(Event),
    InputEnded,
    Board(Board),
    Preview(Wanted, Vec<Line<'static>>),
    /// What the command with this number is doing now.
    Progress(u64, String),
    Finished(u64, Answer),
    Crashed,
}

/// One command, for a tab or for the person.
#[derive(Clone)]
pub struct Invocation {
    pub verb: &'static str,
    pub tab: Option<TabId>,
    pub arguments: Value,
}

/// All that came of a command.
#[derive(Default)]
pub struct Answer {
    pub json: Value,
    pub page: Page,
    pub error: Option<Error>,
    pub warnings: Vec<String>,
}

impl Invocation {
    /// Describes a command by its name and its request.
    pub fn new(verb: &'static str, tab: Option<&TabId>, arguments: Value) -> Self {
        Self { verb, tab: tab.cloned(), arguments }
    }

    fn run(self, call: &Call, listener: impl Listener, is_delivered: bool) -> Answer {
        let reply = match commands::parse_json(&[self.verb], self.arguments) {
            Ok(command) => command.run(&Call { tab: self.tab, ..call.clone() }, listener),
            Err(error) => return Answer { error: Some(error), ..Answer::default() },
        };
        let (json, page) = (reply.json().unwrap_or_default().into(), reply.page());
        let (error, warnings) = (reply.error.clone(), reply.warnings.clone());
        Answer { json, page, error: error.or(reply.finish(is_delivered).err()), warnings }
    }

    /// Runs it only to look, so that messages stay unread.
    pub fn look(self, call: &Call) -> Answer {
        self.run(call, |_, _| {}, false)
    }
}

/// The threads that run commands.
pub struct Runner {
    call: Call,
    tell: Sender<Update>,
    refresh: Sender<()>,
    previews: Sender<Wanted>,
    lookers: [JoinHandle<()>; 2],
    commands: Vec<JoinHandle<()>>,
    started: u64,
}

/// Reports a panic of the thread that holds it.
struct CrashGuard(Sender<Update>);

impl Drop for CrashGuard {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.0.send(Update::Crashed);
        }
    }
}

fn spawn(tell: &Sender<Update>, work: impl FnOnce(&Sender<Update>) + Send + 'static) -> JoinHandle<()> {
    let guard = CrashGuard(tell.clone());
    std::thread::spawn(move || work(&{ guard }.0))
}

impl Runner {
    /// Starts to watch the status.
    pub fn start(call: Call, tell: Sender<Update>) -> Result<Self> {
        let ((refresh, asked), (previews, wanted)) = (mpsc::channel(), mpsc::channel::<Wanted>());
        let (watch, preview_micros) = (Watch::new(&call.folder)?, Arc::new(AtomicU64::new(0)));
        let (own, cost) = (call.clone(), preview_micros.clone());
        let watcher = spawn(&tell, move |tell| keep_status(&own, watch, &asked, &cost, tell));
        let own = call.clone();
        let previewer = spawn(&tell, move |tell| {
            while let Ok(first) = wanted.recv() {
                let (latest, start) = (wanted.try_iter().last().unwrap_or(first), Instant::now());
                let lines = preview::load(&own, &latest);
                preview_micros.store(start.elapsed().as_micros() as u64, Ordering::Relaxed);
                let _ = tell.send(Update::Preview(latest, lines));
            }
        });
        Ok(Self { call, tell, refresh, previews, lookers: [watcher, previewer], commands: Vec::new(), started: 0 })
    }

    /// Has the status read again now.
    pub fn refresh(&self) {
        let _ = self.refresh.send(());
    }

    /// Has a preview loaded, in place of any that is still waiting.
    pub fn preview(&self, wanted: Wanted) {
        let _ = self.previews.send(wanted);
    }

    /// Starts a command, and returns the number that its updates have.
    pub fn run(&mut self, invocation: Invocation) -> u64 {
        self.started += 1;
        let (call, number) = (self.call.clone(), self.started);
        self.commands.retain(|thread| !thread.is_finished());
        self.commands.push(spawn(&self.tell, move |tell| {
            let own = tell.clone();
            let listener = move |level: Level, text: &str| {
                if level != Level::Warning && !text.is_empty() {
                    let _ = own.send(Update::Progress(number, text.to_owned()));
                }
            };
            let _ = tell.send(Update::Finished(number, invocation.run(&call, listener, true)));
        }));
        number
    }

    /// Cancels the commands that are running, and waits until they have ended.
    pub fn stop(self) {
        let Self { refresh, previews, lookers, commands, .. } = self;
        drop((refresh, previews));
        if !commands.iter().all(JoinHandle::is_finished) && interrupt::check().is_ok() {
            interrupt::cancel();
        }
        commands.into_iter().for_each(|thread| drop(thread.join()));
        // A look has temporary files to remove, but may be held up by a user's merge driver.
        let start = Instant::now();
        while !lookers.iter().all(JoinHandle::is_finished) && start.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Reads the status whenever it is asked to or sees a change, and otherwise so seldom that this takes about a hundredth
/// of a core. Only that finds edits that no hook and no git command has followed.
fn keep_status(call: &Call, mut watch: Watch, asked: &Receiver<()>, preview_micros: &AtomicU64, tell: &Sender<Update>) {
    const TICK: Duration = Duration::from_millis(400);
    loop {
        watch.has_changed();
        let start = Instant::now();
        let board = Board::of(Invocation::new("status", None, json!({})).look(call));
        let (took, read) = (start.elapsed(), Instant::now());
        let threads = parallel::cores().min(board.tabs.len()).max(1) as u32;
        let (processes, is_busy) = (board.processes(), board.is_busy());
        if tell.send(Update::Board(board)).is_err() {
            return;
        }
        let mut has_changed = false;
        while asked.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            has_changed |= watch.has_changed() || !processes.iter().all(Process::still_runs);
            let cost = took * threads + Duration::from_micros(preview_micros.load(Ordering::Relaxed));
            let pause = match (has_changed, is_busy) {
                (true, _) => took * 5,
                (_, true) => (cost * 10).max(Duration::from_secs(1)),
                _ => (cost * 100).max(Duration::from_secs(2)),
            };
            if read.elapsed() >= pause {
                break;
            }
        }
        if std::iter::repeat_with(|| asked.try_recv()).find(Result::is_err)
            == Some(Err(mpsc::TryRecvError::Disconnected))
        {
            return;
        }
    }
}
