//! `tabs top`: the door that keeps every tab on the screen, and runs commands for keys.
//!
//! One thread holds the state and draws it. Commands run on others, so that the screen never waits for one.

mod app;
mod board;
mod draw;
mod keys;
mod preview;
mod runner;
mod screen;

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use self::app::{App, Effect};
use self::runner::{Runner, Update};
use self::screen::Screen;
use crate::commands::{self, Call};
use crate::console;
use crate::os::{self, interrupt};
use crate::util::error::{AtPath, Error, Kind, Result};

/// How often signals are looked for.
const TICK: Duration = Duration::from_millis(200);

/// Shows the tabs until the user quits.
pub fn run(call: Call, json: bool) -> Result<()> {
    // Any tab's folder may be deleted while this runs.
    let call = Call { folder: commands::shared_root(&call.folder)?, tab: None, ..call };
    if json || !std::io::stdout().is_terminal() {
        return Err(Error::usage("`tabs top` needs a terminal").hint("use `tabs status`"));
    }
    console::move_to(&call.folder);
    // A signal must not end this process before the terminal is restored, and a promote has put its locks back.
    let shown = interrupt::cancellable(|| {
        let (tell, updates) = mpsc::channel();
        let mut app = App::new(Runner::start(call, tell.clone())?);
        let shown = Screen::open(tell).and_then(|mut screen| show(&mut screen, &mut app, &updates));
        app.runner.stop();
        Ok(shown)
    });
    interrupt::obey();
    match shown?.at("draw on", "the terminal".as_ref())? {
        true => Ok(()),
        false => Err(Error::new(Kind::Io, "a command has crashed").hint("start `tabs top` again")),
    }
}

/// Draws and follows updates until it is time to end. It returns false if a command has crashed.
fn show(screen: &mut Screen, app: &mut App, updates: &Receiver<Update>) -> std::io::Result<bool> {
    screen.draw(app)?;
    // Under `nohup`, only its size tells that the terminal has gone.
    let had_size = os::terminal_width().is_some();
    while interrupt::check().is_ok() && had_size == os::terminal_width().is_some() {
        let Ok(first) = updates.recv_timeout(TICK) else { continue };
        for update in [first].into_iter().chain(updates.try_iter()) {
            match app.follow(update) {
                None => {}
                Some(Effect::Quit) => return Ok(true),
                Some(Effect::Crash) => return Ok(false),
                Some(Effect::Bell) => screen.ring()?,
                Some(Effect::Run(mut command)) => {
                    let ran = screen.lend(|| command.status())?.at("run", command.get_program().as_ref());
                    ran.err().iter().for_each(|error| app.footer = error.message.clone());
                    app.runner.refresh();
                }
            }
        }
        screen.draw(app)?;
    }
    Ok(true)
}
