//! Keeps a list of the locks that this process holds.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, SystemTime};

use super::HeldLock;

type List = Vec<(ThreadId, PathBuf, Weak<HeldLock>)>;

fn list() -> MutexGuard<'static, List> {
    static LIST: Mutex<List> = Mutex::new(Vec::new());
    let mut list = LIST.lock().unwrap_or_else(PoisonError::into_inner);
    list.retain(|(_, _, held)| held.strong_count() > 0);
    list
}

/// Notes that this thread has taken a lock.
pub fn add(held: &Arc<HeldLock>) {
    list().push((thread::current().id(), held.path.clone(), Arc::downgrade(held)));
}

/// Lists the locks of a thread that is about to wait. It may then hold them for long, so this also starts the
/// heartbeat.
pub fn while_waiting() -> Vec<Arc<HeldLock>> {
    let this = thread::current().id();
    let held: Vec<Arc<HeldLock>> =
        list().iter().filter(|(owner, ..)| *owner == this).filter_map(|(.., held)| held.upgrade()).collect();
    if !held.is_empty() {
        static HEARTBEAT: Once = Once::new();
        HEARTBEAT.call_once(|| drop(thread::spawn(heartbeat)));
    }
    held
}

/// Keeps the dates of the lock files fresh. That shows a waiter who cannot see this process that it still runs.
fn heartbeat() {
    loop {
        thread::sleep(Duration::from_secs(1));
        let paths: Vec<PathBuf> = list().iter().map(|(_, path, _)| path.clone()).collect();
        for path in paths {
            let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}
