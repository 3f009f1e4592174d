//! Remarks that the library makes on the way. The command line decides whether and how they show.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Progress,
    Warning,
}

type Listener = Box<dyn Fn(Level, &str) + Send + Sync>;

static LISTENER: OnceLock<Listener> = OnceLock::new();

pub fn listen(listener: Listener) {
    LISTENER.get_or_init(|| listener);
}

pub fn progress(text: impl AsRef<str>) {
    send(Level::Progress, text.as_ref());
}

pub fn warn(text: impl AsRef<str>) {
    send(Level::Warning, text.as_ref());
}

/// For follow-up work whose failure must not turn a finished command into a failed one.
pub fn or_warn<T>(what: &str, result: crate::util::error::Result<T>) -> Option<T> {
    result.map_err(|error| warn(format!("{what}: {error}"))).ok()
}

fn send(level: Level, text: &str) {
    if let Some(listener) = LISTENER.get() {
        listener(level, text);
    }
}

/// A little under two seconds, as a wait looks at the clock only now and then.
const LONG: Duration = Duration::from_millis(1_800);

/// A wait, which names whom it is for once it has lasted two seconds.
pub struct Waiting {
    start: Instant,
    named: Option<String>,
}

impl Waiting {
    pub fn begin() -> Self {
        Self { start: Instant::now(), named: None }
    }

    pub fn is_long(&self) -> bool {
        self.start.elapsed() >= LONG
    }

    /// Call it on each round of the wait. It speaks again only when the name changes.
    pub fn name(&mut self, whom: impl FnOnce() -> String) {
        if let Some(whom) = self.is_long().then(whom).filter(|whom| self.named.as_ref() != Some(whom)) {
            progress(format!("waiting for {}", self.named.insert(whom)));
        }
    }
}

/// Does `work`, which blocks on `whom`, and names that if it takes long.
pub fn while_waiting_for<T>(whom: &str, work: impl FnOnce() -> T) -> T {
    let (done, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(LONG) == Err(RecvTimeoutError::Timeout) {
                progress(format!("waiting for {whom}"));
            }
        });
        let _done = done;
        work()
    })
}
