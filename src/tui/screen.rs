//! Takes over the terminal, reads its keys, and gives it back.

use std::io::{Write, stdout};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use super::app::App;
use super::runner::Update;

/// The terminal in raw mode. Dropping this restores it, and so does a panic on any thread.
pub struct Screen {
    terminal: std::mem::ManuallyDrop<DefaultTerminal>,
    /// The thread that reads keys does so only under this lock.
    reads: Arc<Mutex<()>>,
}

fn take() {
    // Without this, each letter of pasted text would be a command. The old console of Windows lacks it.
    let _ = execute!(stdout(), EnableBracketedPaste);
}

fn give_back() {
    // After a hang-up there is no terminal to restore.
    let _ = execute!(stdout(), cursor::Show, DisableBracketedPaste);
    let _ = ratatui::try_restore();
}

impl Screen {
    /// Takes the terminal, and sends its keys and changes of size as updates.
    pub fn open(tell: Sender<Update>) -> std::io::Result<Self> {
        // Ratatui's own clean-up prints to stderr, which panics once the terminal has gone.
        let terminal = std::mem::ManuallyDrop::new(ratatui::try_init().inspect_err(|_| give_back())?);
        let screen = Self { terminal, reads: Arc::default() };
        take();
        let reads = screen.reads.clone();
        std::thread::spawn(move || {
            loop {
                let reading = reads.lock().unwrap_or_else(PoisonError::into_inner);
                match event::poll(Duration::from_millis(100)).and_then(|has_any| has_any.then(event::read).transpose())
                {
                    Ok(input) => input.into_iter().for_each(|input| drop(tell.send(Update::Input(input)))),
                    Err(_) => return drop(tell.send(Update::InputEnded)),
                }
                drop(reading);
                // A lock is not fair, and whoever wants the terminal must get a turn.
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        Ok(screen)
    }

    /// Draws the state, at the size that the terminal has now.
    pub fn draw(&mut self, app: &mut App) -> std::io::Result<()> {
        self.terminal.draw(|frame| super::draw::draw(frame, app)).map(drop)
    }

    /// Rings the terminal's bell.
    pub fn ring(&self) -> std::io::Result<()> {
        stdout().write_all(b"\x07").and_then(|()| stdout().flush())
    }

    /// Gives the terminal to `work`, and then takes it again.
    pub fn lend<T>(&mut self, work: impl FnOnce() -> T) -> std::io::Result<T> {
        let _not_reading = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        give_back();
        let answer = work();
        terminal::enable_raw_mode().and_then(|()| execute!(stdout(), EnterAlternateScreen, Clear(ClearType::All)))?;
        take();
        // Ratatui draws only what differs from its last frame, which this empties.
        self.terminal.swap_buffers();
        Ok(answer)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}
