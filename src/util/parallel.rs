//! Spreads independent pieces of work over threads that end with it. Their notices go to the caller's sink.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ScopedJoinHandle;

use super::notice;

thread_local! {
    /// How many cores this thread leaves to more urgent work.
    static CORES_LEFT_FREE: Cell<usize> = const { Cell::new(0) };
}

/// Returns how many threads to use for work that keeps a processor busy.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    CORES.saturating_sub(CORES_LEFT_FREE.get()).max(1)
}

/// Does `work` for each item, and returns the results in order. The caller's thread is one of the `threads`.
pub fn map<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let share = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        places.map_while(|place| Some((place, work(items.get(place)?)))).collect::<Vec<(usize, R)>>()
    };
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        // Where no thread can be had, the others do its share.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, notice::carry(share)).ok();
        let helpers: Vec<ScopedJoinHandle<_>> = (1..threads.min(items.len())).filter_map(start).collect();
        share().into_iter().chain(helpers.into_iter().flat_map(|helper| rethrow(helper.join()))).collect()
    });
    results.sort_unstable_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `there` on another thread while `here` runs on this one.
pub fn both<A: Send, B>(there: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (helper, own) = (scope.spawn(notice::carry(there)), here());
        (rethrow(helper.join()), own)
    })
}

/// Runs `background` on another thread while `urgent` runs on this one, and leaves a core to `urgent`.
pub fn beside<T>(background: impl FnOnce() + Send, urgent: impl FnOnce() -> T) -> T {
    let background = || {
        CORES_LEFT_FREE.set(1);
        background();
    };
    both(background, urgent).1
}

/// Returns a thread's result, or goes on with its panic.
pub fn rethrow<T>(joined: std::thread::Result<T>) -> T {
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
