//! What every system must do alike, tried on real processes. They are copies of this test program.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use super::*;
use crate::os::files;

const PART: &str = "TABS_TEST_PART";

/// Runs the current test again, in a process that plays `part`.
fn again(part: &str) -> Command {
    let mut command = Command::new(this_binary().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).env(PART, part);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Returns only in the test's first process.
fn play(lead: impl FnOnce()) {
    match std::env::var(PART).as_deref() {
        Err(_) => return,
        Ok("lead") => lead(),
        Ok("deserter") => {
            eprintln!("{}", spawn_apart(&mut again("idler")).unwrap().id());
            std::process::exit(7);
        }
        Ok(_) => {}
    }
    std::thread::sleep(Duration::from_secs(120));
    std::process::exit(1);
}

/// Killed when dropped.
struct Running(ProcessId);

impl Running {
    fn find(pid: Pid) -> Self {
        Self(Process::find(pid).unwrap().id())
    }

    fn kill(&self) {
        self.0.signal(Signal::Kill);
        eventually(|| self.0.liveness().is_dead());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.signal(Signal::Kill);
    }
}

struct Lead {
    child: Child,
    process: Running,
    said: Lines<BufReader<ChildStderr>>,
}

impl Lead {
    fn start(folder: &Path) -> Self {
        let mut child = again("lead").current_dir(folder).stderr(Stdio::piped()).spawn().unwrap();
        Self { process: Running::find(child.id()), said: BufReader::new(child.stderr.take().unwrap()).lines(), child }
    }

    fn says(&mut self) -> String {
        self.said.next().unwrap().unwrap()
    }
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn scratch() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::Builder::new().prefix("tabs é ").tempdir().unwrap();
    let real = files::resolve(folder.path());
    (folder, real)
}

#[test]
fn another_process_is_read_and_then_seen_to_die() {
    play(|| eprintln!("ready"));
    let (_kept, folder) = scratch();
    let mut lead = Lead::start(&folder);
    assert_eq!(lead.says(), "ready");
    let process = Process::all().into_iter().find(|process| process.pid == lead.child.id()).unwrap();
    assert_eq!(process.arguments()[1..3], ["--exact", "--nocapture"]);
    assert_eq!(process.folder(), Some(folder));
    assert_eq!(process.variable(PART).as_deref(), Some("lead"));
    assert!(!process.forked);
    assert_eq!(Process::lineage(process.pid).nth(1).map(|parent| parent.id()), ProcessId::own());

    ProcessId { start: process.start - 1, ..process.id() }.signal(Signal::Kill);
    assert_eq!(process.id().liveness(), Liveness::Alive, "an earlier owner of its pid was meant");
    // Dead before its parent has collected it, and after.
    lead.process.kill();
    assert_eq!(exit_code(lead.child.wait().unwrap()), 137);
    drop(lead);
    assert_eq!(process.id().liveness(), Liveness::Dead);
}

#[test]
fn another_process_reads_the_same_clock() {
    play(|| eprintln!("{}", serde_json::json!(Uptime::now())));
    let (_kept, folder) = scratch();
    let then: Uptime = serde_json::from_str(&Lead::start(&folder).says()).unwrap();
    eventually(|| !then.elapsed().unwrap().start().is_zero());
}

#[test]
fn a_held_lock_can_be_read_and_is_freed_by_death() {
    play(|| {
        let lock = Lock::wait("./lock".as_ref()).unwrap();
        lock.set_note("under way").unwrap();
        std::mem::forget(lock);
        eprintln!("held");
    });
    let (_kept, folder) = scratch();
    let (mut lead, path) = (Lead::start(&folder), folder.join("lock"));
    assert_eq!(lead.says(), "held");
    assert!(Lock::try_take(&path).unwrap().is_none());
    assert_eq!(Lock::note_at(&path).as_deref(), Some("under way"));
    lead.process.kill();
    assert_eq!(Lock::wait(&path).unwrap().note().unwrap(), "under way");
}

#[test]
fn a_dead_holders_child_keeps_the_lock() {
    play(|| {
        let lock = Lock::wait("./lock".as_ref()).unwrap();
        let child = spawn_watched(again("idler").stdin(lock.for_child().unwrap())).unwrap();
        std::mem::forget(lock);
        eprintln!("{child}");
    });
    let (_kept, folder) = scratch();
    let (mut lead, path) = (Lead::start(&folder), folder.join("lock"));
    let child = Running::find(lead.says().parse().unwrap());
    lead.process.kill();
    assert!(Lock::try_take(&path).unwrap().is_none());
    child.kill();
    Lock::wait(&path).unwrap().remove().unwrap();
    assert_eq!(files::list(&folder).unwrap(), Vec::<PathBuf>::new());
}

#[test]
fn a_lock_that_is_removed_each_time_has_one_holder() {
    let (_kept, folder) = scratch();
    let count = || files::read_json::<u32>(&folder.join("count")).unwrap().unwrap_or(0);
    let add = || {
        for _ in 0..25 {
            let lock = Lock::wait(&folder.join("lock")).unwrap();
            files::write_json(&folder.join("count"), &(count() + 1)).unwrap();
            lock.remove().unwrap();
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(add))));
    assert_eq!(count(), 100);
}

#[test]
fn a_supervisor_keeps_its_orphans_and_hears_a_stop() {
    play(|| {
        let (tell, heard) = std::sync::mpsc::channel::<SignalEvent>();
        listen(move |what| drop(tell.send(what))).and_then(|()| adopt_orphans()).unwrap();
        let deserter = spawn_watched(again("deserter").stderr(Stdio::inherit())).unwrap();
        let status = heard.iter().find_map(|_| reap(deserter)).unwrap();
        let children = Process::all().into_iter().filter(|process| process.parent == std::process::id());
        let ours: Vec<Pid> = children.chain(adopted()).map(|process| process.pid).collect();
        eprintln!("{}\n{}", exit_code(status), serde_json::json!(ours));
        heard.iter().find(|what| matches!(what, SignalEvent::Stop)).unwrap();
        eprintln!("stopping");
    });
    let (_kept, folder) = scratch();
    let mut lead = Lead::start(&folder);
    let orphan = Running::find(lead.says().parse().unwrap());
    assert_eq!(lead.says(), "7");
    let ours: Vec<Pid> = serde_json::from_str(&lead.says()).unwrap();
    assert_eq!(ours.contains(&orphan.0.pid), ADOPTS_ORPHANS);
    assert!(!ours.contains(&std::process::id()));
    lead.process.0.signal(Signal::Terminate);
    assert_eq!(lead.says(), "stopping");
    orphan.0.signal(Signal::Terminate);
    eventually(|| orphan.0.liveness().is_dead());
}

#[test]
fn a_file_is_replaced_and_a_read_only_one_removed() {
    let (_kept, folder) = scratch();
    let file = folder.join("objects").join("file");
    files::write(&file, "old").unwrap();
    files::write(&file, "new").unwrap();
    assert_eq!(files::walk(&folder).unwrap(), std::slice::from_ref(&file));
    assert_eq!(files::read_text(&file).unwrap().as_deref(), Some("new"));
    let mut permissions = file.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&file, permissions).unwrap();
    files::remove(&folder.join("objects")).unwrap();
    assert_eq!(files::list(&folder).unwrap(), Vec::<PathBuf>::new());
}
