//! A tmux server of the test's own, as a real terminal.

use crate::lab::{Cmd, Lab, Place, Ran};

/// The server ends when this is dropped.
pub struct Tmux {
    place: Place,
    sockets: std::path::PathBuf,
}

impl Tmux {
    /// Starts no server yet.
    pub fn of(lab: &Lab) -> Self {
        lab.write("../.tmux.conf", "set -g status off\nset -g default-shell /bin/sh\nset -sg escape-time 0\n");
        Self { place: lab.shared.clone(), sockets: lab.home.clone() }
    }

    /// Opens the session `test`, with a shell in the shared tree.
    pub fn with_shell(lab: &Lab, columns: u16, rows: u16) -> Self {
        let tmux = Self::of(lab);
        let (columns, rows) = (columns.to_string(), rows.to_string());
        tmux.run(&["new-session", "-d", "-s", "test", "-n", "person", "-x", &columns, "-y", &rows, "env PS1='$ ' sh"]);
        tmux.until("$");
        tmux
    }

    /// Prepares a command that finds this server as the default one.
    pub fn cmd(&self, program: &str, args: &[&str]) -> Cmd {
        self.place.cmd(program, args).env("TMUX_TMPDIR", &self.sockets)
    }

    pub fn tabs(&self, args: &[&str]) -> Ran {
        self.cmd("tabs", args).run()
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        self.cmd("tmux", args).run().ok().out
    }

    /// Presses keys in the person's window, by tmux's names for them.
    pub fn press(&self, keys: &[&str]) {
        self.run(&[&["send-keys", "-t", "test:person"], keys].concat());
    }

    /// Types a line there.
    pub fn enter(&self, line: &str) {
        self.press(&["-l", line]);
        self.press(&["Enter"]);
    }

    /// Returns a format's value for the person's window.
    pub fn value(&self, format: &str) -> String {
        self.run(&["display-message", "-p", "-t", "test:person", format])
    }

    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p", "-t", "test:person"])
    }

    /// Returns the screen once it passes a test. The limit only turns a hang into a failure.
    #[track_caller]
    pub fn until_it(&self, what: &str, passes: impl Fn(&str) -> bool) -> String {
        let start = std::time::Instant::now();
        loop {
            let screen = self.screen();
            if passes(&screen) {
                return screen;
            }
            assert!(start.elapsed().as_secs() < 90, "the screen never got to {what:?}:\n{screen}");
            std::thread::sleep(std::time::Duration::from_millis(40));
        }
    }

    #[track_caller]
    pub fn until(&self, text: &str) -> String {
        self.until_it(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn until_gone(&self, text: &str) -> String {
        self.until_it(&format!("without {text}"), |screen| !screen.contains(text))
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.cmd("tmux", &["kill-server"]).run();
    }
}
