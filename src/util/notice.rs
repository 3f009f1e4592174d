//! Progress and warnings that code reports on its way. They go to the sink of the command that the thread works for.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// Says how much a notice matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Progress,
    Warning,
    /// What the long work with this number is doing now. It replaces that work's last text, and is empty at its end.
    Ongoing(u64),
}

/// Hears each notice as it comes, on whichever thread made it.
pub trait Listener: Fn(Level, &str) + Send + Sync + 'static {}

impl<F: Fn(Level, &str) + Send + Sync + 'static> Listener for F {}

/// Takes the notices of one command's run. The default one drops them.
#[derive(Clone, Default)]
pub struct Sink(Option<Arc<dyn Listener>>);

thread_local! {
    static CURRENT: RefCell<Sink> = RefCell::default();
}

/// Puts the earlier sink back, after a panic too, since a server's threads are used again.
struct Restore(Sink);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(std::mem::take(&mut self.0));
    }
}

impl Sink {
    /// Returns the sink of this thread.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// Passes a notice to the listener.
    pub fn send(&self, level: Level, text: &str) {
        self.0.iter().for_each(|listener| listener(level, text));
    }

    fn during<T>(self, work: impl FnOnce() -> T) -> T {
        let _restore = Restore(CURRENT.replace(self));
        work()
    }
}

/// Does `work`, and passes its notices to the listener.
pub fn listen<T>(listener: impl Listener, work: impl FnOnce() -> T) -> T {
    Sink(Some(Arc::new(listener))).during(work)
}

/// Does what [`listen`] does, and also returns the warnings.
pub fn collect<T>(listener: impl Listener, work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let (keep, kept) = mpsc::channel();
    let keep_warnings = move |level: Level, text: &str| {
        if level == Level::Warning {
            // A thread that outlives the command has nobody to warn.
            let _ = keep.send(text.to_owned());
        }
        listener(level, text);
    };
    (listen(keep_warnings, work), kept.try_iter().collect())
}

/// Wraps work for another thread, so that its notices go where this thread's do.
pub fn carry<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let sink = Sink::current();
    move || sink.during(work)
}

/// Says what is going on.
pub fn progress(text: impl AsRef<str>) {
    send(Level::Progress, text.as_ref());
}

/// Reports something that the caller should know, though the command goes on.
pub fn warn(text: impl AsRef<str>) {
    send(Level::Warning, text.as_ref());
}

/// Turns a failure into a warning, for follow-up work that must not turn a finished command into a failed one.
pub fn or_warn<T>(what: &str, result: crate::util::error::Result<T>) -> Option<T> {
    result.map_err(|error| warn(format!("{what}: {error}"))).ok()
}

fn send(level: Level, text: &str) {
    Sink::current().send(level, text);
}

/// Does `work`, and for as long as it lasts says what `describe` makes of it. Brief work is never described.
pub fn showing<T>(describe: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    const FIRST: Duration = Duration::from_millis(400);
    const TICK: Duration = Duration::from_millis(150);
    let (done, ended) = mpsc::channel::<()>();
    let show = move || {
        let lasts = |time: Duration| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        if lasts(FIRST) {
            let level = Level::Ongoing(fastrand::u64(..));
            send(level, &describe());
            while lasts(TICK) {
                send(level, &describe());
            }
            send(level, "");
        }
    };
    std::thread::scope(|scope| {
        // Where no thread can be had, the work goes unshown.
        let _ = std::thread::Builder::new().spawn_scoped(scope, carry(show));
        let _done = done;
        work()
    })
}

/// A little under two seconds, as a wait looks at the clock only now and then.
const LONG: Duration = Duration::from_millis(1_800);

/// Times a wait, and names whom it is for once it has lasted two seconds.
pub struct Waiting {
    start: Instant,
    named: Option<String>,
}

impl Waiting {
    /// Starts the clock.
    pub fn begin() -> Self {
        Self { start: Instant::now(), named: None }
    }

    /// Says whether the wait has lasted long enough to be named.
    pub fn is_long(&self) -> bool {
        self.start.elapsed() >= LONG
    }

    /// Names whom the wait is for. Call it on each round. It speaks again only when the name changes.
    pub fn name(&mut self, whom: impl FnOnce() -> String) {
        if let Some(whom) = self.is_long().then(whom).filter(|whom| self.named.as_ref() != Some(whom)) {
            progress(format!("waiting for {}", self.named.insert(whom)));
        }
    }
}

/// Times several blocking calls as one wait, and names whom they are for once, when together they have lasted long.
pub struct SplitWait {
    /// How much longer it stays silent, or `None` once it has spoken.
    left: Cell<Option<Duration>>,
}

impl SplitWait {
    /// Makes a wait whose clock runs only during its calls.
    pub fn begin() -> Self {
        Self { left: Cell::new(Some(LONG)) }
    }

    /// Does `work`, which blocks on `whom`.
    pub fn during<T>(&self, whom: &str, work: impl FnOnce() -> T) -> T {
        let Some(left) = self.left.get() else { return work() };
        let (start, (done, ended)) = (Instant::now(), mpsc::channel::<()>());
        std::thread::scope(|scope| {
            let timer = scope.spawn(carry(move || {
                let is_late = ended.recv_timeout(left) == Err(RecvTimeoutError::Timeout);
                is_late.then(|| progress(format!("waiting for {whom}")))
            }));
            let answer = work();
            drop(done);
            let has_spoken = timer.join().is_ok_and(|spoke| spoke.is_some());
            self.left.set((!has_spoken).then(|| left.saturating_sub(start.elapsed())));
            answer
        })
    }
}

/// Does `work`, which blocks on `whom`, and names that if it takes long.
pub fn while_waiting_for<T>(whom: &str, work: impl FnOnce() -> T) -> T {
    SplitWait::begin().during(whom, work)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::util::parallel;

    #[test]
    fn each_run_gets_its_own_warnings_and_those_of_its_threads() {
        // All four threads of the two runs are under way before any warns.
        let barrier = Barrier::new(4);
        let run = |name: &str| {
            let meet = |part: &u8| {
                barrier.wait();
                warn(format!("{name} {part}"));
                progress("this is not kept");
            };
            let work = || (parallel::map(&[1, 2], 2, meet), parallel::both(|| meet(&3), || meet(&4)));
            let (_, mut warnings) = collect(|_, _| {}, work);
            warnings.sort();
            warnings
        };
        let (amber, birch) = parallel::both(|| run("amber"), || run("birch"));
        assert_eq!(amber, ["amber 1", "amber 2", "amber 3", "amber 4"]);
        assert_eq!(birch, ["birch 1", "birch 2", "birch 3", "birch 4"]);
    }
}
