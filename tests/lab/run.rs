//! Starts processes, holds them at fail points, and checks how they ended.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};

use serde_json::Value;

pub struct Cmd {
    command: Command,
    input: Vec<u8>,
}

/// Killed if it is dropped unfinished.
pub struct Running {
    child: Child,
    line: String,
    streams: [tempfile::NamedTempFile; 2],
    gate: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Ran {
    pub line: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// A shell starts its background jobs with SIGINT ignored, and children would inherit that. A handler they do not inherit.
#[cfg(unix)]
fn heed_signals() {
    use std::sync::{Arc, Once};
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGHUP] {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
        }
    });
}

impl Cmd {
    pub fn new(command: Command) -> Self {
        Self { command, input: Vec::new() }
    }

    pub fn env(mut self, key: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn in_own_group(mut self) -> Self {
        super::system::in_own_group(&mut self.command);
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Its streams are files, so a background child that keeps them open holds up nothing.
    pub fn spawn(mut self) -> Running {
        #[cfg(unix)]
        heed_signals();
        let (mut input, [out, err]) =
            (tempfile::tempfile().unwrap(), [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap()));
        input.write_all(&self.input).and_then(|()| input.rewind()).unwrap();
        self.command.stdin(input).stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap());
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let line: String = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        Running { child: self.command.spawn().unwrap(), line, streams: [out, err], gate: None }
    }

    /// Gives up the command, for a test that connects its streams itself.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Starts it with pipes for stdin and stdout, for a test that talks to it.
    pub fn spawn_piped(mut self) -> Child {
        #[cfg(unix)]
        heed_signals();
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    }

    pub fn run(self) -> Ran {
        self.spawn().finish()
    }

    /// Returns once the command stands at this fail point. `finish` lets it go on.
    pub fn pause_at(self, point: &str, gate: &Path) -> Running {
        let mut running: Running = self.env("TABS_FAILPOINT", format!("{point}=pause:{}", gate.display())).spawn();
        wait_until(point, || gate.exists() || running.child.try_wait().unwrap().is_some());
        assert!(gate.exists(), "it ended before {point}: {:?}", running.finish());
        running.gate = Some(gate.to_owned());
        running
    }

    #[track_caller]
    pub fn kill_at(self, point: &str) {
        let ran: Ran = self.env("TABS_FAILPOINT", format!("{point}=kill")).run();
        assert_eq!(ran.code, None, "it never reached {point}: {ran:?}");
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    /// Sends a signal by its name, as in `INT`.
    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.pid().to_string()]).status().unwrap().success());
    }

    /// As a terminal sends it, to the group that [`Cmd::in_own_group`] made.
    pub fn signal_group(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, "--", &format!("-{}", self.pid())]).status().unwrap().success());
    }

    /// Returns once its stderr holds `text`.
    #[track_caller]
    pub fn wait_to_say(&self, text: &str) {
        wait_until(text, || String::from_utf8_lossy(&std::fs::read(&self.streams[1]).unwrap()).contains(text));
    }

    pub fn finish(mut self) -> Ran {
        // A fail point may be passed more than once.
        while let Some(gate) = self.gate.as_ref().filter(|_| self.child.try_wait().unwrap().is_none()) {
            let _ = std::fs::remove_file(gate);
            std::thread::sleep(Duration::from_millis(2));
        }
        // Windows has no signals, so there `tabs` dies with the status that a shell gives for SIGKILL.
        let code: Option<i32> = self.child.wait().unwrap().code().filter(|code| cfg!(unix) || *code != 137);
        let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).trim_end().to_owned();
        let [out, err] = self.streams.each_ref().map(read);
        Ran { line: self.line.clone(), code, out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn exit(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\nstdout: {}\nstderr: {}", self.line, self.out, self.err);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exit(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert_ne!(self.code, Some(0), "{}\nstdout: {}\nstderr: {}", self.line, self.out, self.err);
        self
    }

    /// Checks stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "{}\ndid not say {text:?} but:\n{}", self.line, self.err);
        self
    }

    /// The command that stderr offers after `lead`: the rest of that line.
    #[track_caller]
    pub fn hint_after(&self, lead: &str) -> &str {
        let rest = self.err.split_once(lead).unwrap_or_else(|| panic!("no {lead:?} in: {}", self.err)).1;
        rest.lines().next().unwrap().trim()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Runs `act` on every item, each in a thread of its own, released together.
pub fn all_at_once<T: Send, R: Send>(items: impl IntoIterator<Item = T>, act: impl Fn(T) -> R + Sync) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    let (barrier, act) = (&Barrier::new(items.len()), &act);
    std::thread::scope(|scope| {
        let start = |item: T| {
            scope.spawn(move || {
                barrier.wait();
                act(item)
            })
        };
        items.into_iter().map(start).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline: Instant = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
