//! One repository under torture: runs commands in it, kills them, and remembers what happened.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use super::model::{FAILING, Line, Model};
use crate::lab::{Cmd, Lab, Ran, Running, TABS, wait_until};

/// Only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);
/// A whole round, since the audit may find what went wrong at its start.
const REMEMBERED: usize = 1_500;
const SHOWN: usize = 80;

pub struct World {
    pub lab: Lab,
    binary: String,
    /// What each tab's worktree is to the others. A tab changes this only while nobody is attacking it.
    pub targets: BTreeMap<&'static str, RwLock<Option<Target>>>,
    /// Held to read by a command that is to be killed, and to write while a lock file is taken away:
    /// a killed writer's note in that file is all that explains its ref lock.
    pub killing: RwLock<()>,
    model: Mutex<Model>,
    diary: Mutex<Diary>,
    failed: AtomicBool,
}

pub struct Target {
    pub worktree: PathBuf,
    pub alive: bool,
}

#[derive(Default)]
struct Diary {
    last: VecDeque<String>,
    tally: Tally,
    /// How long each kind of command last took, so that a kill can fall anywhere inside one.
    took: BTreeMap<&'static str, Duration>,
}

#[derive(Default)]
pub struct Tally {
    pub outcomes: BTreeMap<String, usize>,
    /// What `tabs` said when it exited 1.
    pub errors: Vec<String>,
}

/// Who runs a command, and where.
#[derive(Clone)]
pub struct Actor<'a> {
    pub world: &'a World,
    /// `None` for the person.
    pub tab: Option<&'static str>,
    pub folder: PathBuf,
}

#[derive(Clone, Copy)]
pub enum Fate {
    Finish,
    KillAt(&'static str),
    /// After this share of its usual time.
    KillAfter(f64),
    Interrupt(Interrupt),
}

/// A signal that can be caught.
#[derive(Clone, Copy)]
pub struct Interrupt {
    signal: Signal,
    /// To git and the checks as well, as a terminal sends it.
    whole_group: bool,
    /// At this fail point, or else after this share of the command's usual time.
    point: Option<&'static str>,
    share: f64,
}

impl Fate {
    /// One time in `odds` a kill, at one of these fail points or at any moment.
    pub fn draw(random: &mut Rng, odds: u32, points: &[&'static str]) -> Self {
        match (random.u32(..odds), random.choice(points)) {
            (0, Some(point)) if random.bool() => Self::KillAt(point),
            (0, _) => Self::KillAfter(random.f64()),
            _ => Self::Finish,
        }
    }

    pub fn interrupt(random: &mut Rng, point: Option<&'static str>) -> Self {
        let signal: Signal = random.choice([Signal::INT, Signal::TERM, Signal::HUP]).unwrap();
        Self::Interrupt(Interrupt { signal, whole_group: random.bool(), point, share: random.f64() })
    }
}

/// A broken promise panics with the model in hand, and the other threads must still get to their end.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Something that an actor may do, with its weight.
pub type Choice<T> = (usize, fn(&mut T));

/// One of the choices, each as often as its weight.
pub fn weighted<T: Copy>(random: &mut Rng, choices: &[(usize, T)]) -> T {
    let mut all = choices.iter().flat_map(|(weight, choice)| std::iter::repeat_n(*choice, *weight));
    all.nth(random.usize(..choices.iter().map(|(weight, _)| weight).sum::<usize>())).unwrap()
}

impl World {
    pub fn new() -> Self {
        let binary: PathBuf = std::env::var_os("TABS_TORTURE_BIN").map_or(TABS.into(), PathBuf::from);
        let lab: Lab = Lab::new();
        lab.write(".gitignore", "*.secret\n");
        let check: String = format!("name = 'names'\nrun = '! ls work/checked/*{FAILING}'\npaths = ['work/checked']");
        lab.write(".tabs.toml", format!("[[check]]\n{check}\n"));
        lab.commit(".gitattributes", "union.txt merge=union\n", "Merge one file by union");
        lab.sh("git clone -q --bare . ../origin.git && git clone -q ../origin.git ../far").ok();
        lab.git(&["remote", "add", "origin", lab.home.join("origin.git").to_str().unwrap()]);
        let binary: String =
            binary.canonicalize().expect("TABS_TORTURE_BIN names no file").to_str().unwrap().to_owned();
        lab.cmd(&binary, &["trust"]).run().ok();
        Self {
            lab,
            binary,
            targets: super::TABS.iter().map(|id| (*id, RwLock::default())).collect(),
            killing: RwLock::default(),
            model: Mutex::default(),
            diary: Mutex::default(),
            failed: AtomicBool::new(false),
        }
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        lock(&self.model)
    }

    pub fn actor(&self, tab: Option<&'static str>) -> Actor<'_> {
        Actor { world: self, tab, folder: self.lab.dir.clone() }
    }

    /// Stops early once any thread has failed, so that the diary ends near the cause.
    pub fn repeat(&self, times: usize, mut act: impl FnMut()) {
        for _ in (0..times).take_while(|_| !self.failed.load(Ordering::Relaxed)) {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(&mut act)) {
                self.failed.store(true, Ordering::Relaxed);
                resume_unwind(panic);
            }
        }
    }

    pub fn take_tally(&self) -> Tally {
        std::mem::take(&mut lock(&self.diary).tally)
    }

    /// The processes that were started in this repository, known by its `HOME`, with their command lines.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let mark: String = format!("HOME={}", self.lab.home.display());
        let ours = |folder: PathBuf| {
            let pid: i32 = folder.file_name()?.to_str()?.parse().ok()?;
            std::fs::read(folder.join("environ"))
                .ok()?
                .split(|byte| *byte == 0)
                .find(|pair| *pair == mark.as_bytes())?;
            Some((pid, std::fs::read_to_string(folder.join("cmdline")).ok()?.replace('\0', " ")))
        };
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| ours(entry.ok()?.path())).collect()
    }

    /// Ends what still runs, keeps the repository, and tells the last operations.
    pub fn post_mortem(self) -> String {
        for (pid, _) in self.processes() {
            let _ = kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL);
        }
        let all: Vec<String> = lock(&self.diary).last.clone().into();
        std::fs::write(self.lab.home.join("operations"), all.join("\n")).unwrap();
        let last: String = all[all.len().saturating_sub(SHOWN)..].join("\n");
        let text: String =
            format!("the last operations:\n{last}\nthe repository is kept in {}", self.lab.dir.display());
        std::mem::forget(self.lab);
        text
    }
}

impl Actor<'_> {
    pub fn name(&self) -> &'static str {
        self.tab.unwrap_or("person")
    }

    pub fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    pub fn note(&self, kind: &str, outcome: &str, detail: &str) {
        let mut diary: MutexGuard<Diary> = lock(&self.world.diary);
        *diary.tally.outcomes.entry(format!("{kind}: {outcome}")).or_default() += 1;
        diary.last.push_back(format!("{:6} {kind}: {outcome}  {detail}", self.name()));
        if diary.last.len() > REMEMBERED {
            diary.last.pop_front();
        }
    }

    /// Appends one new line to each of these files.
    pub fn write(&self, files: &[PathBuf]) -> Line {
        let line: Line = self.world.model().new_line(self.name());
        for file in files.iter().map(|file| self.folder.join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            let mut file = std::fs::File::options().append(true).create(true).open(file).unwrap();
            file.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
        self.note("write", "0", &format!("{line} to {files:?}"));
        line
    }

    /// Nobody else may take these lines out of these files, not even into a snapshot.
    pub fn require_in_place(&self, lines: &[(PathBuf, Line)]) {
        for (file, line) in lines {
            let text: String = std::fs::read_to_string(self.folder.join(file)).unwrap_or_default();
            assert!(text.lines().any(|found| found == line), "{line} has gone from {}'s {file:?}", self.name());
        }
    }

    fn command(&self, program: &str, args: &[&str]) -> Cmd {
        let command: Cmd = self.world.lab.at(&self.folder).cmd(program, args);
        self.tab.into_iter().fold(command, |command, id| command.env("TABS_ID", id))
    }

    /// Calls `meanwhile` until the process has ended.
    fn watch(&self, kind: &'static str, command: Cmd, mut meanwhile: impl FnMut(&mut Running, Duration)) -> Ran {
        let (mut running, started): (Running, Instant) = (command.spawn(), Instant::now());
        while !running.has_ended() {
            assert!(started.elapsed() < PATIENCE, "{}'s {kind} hangs: {:#?}", self.name(), self.world.processes());
            meanwhile(&mut running, started.elapsed());
            std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(10)));
        }
        let ran: Ran = running.finish();
        if ran.code == Some(0) {
            lock(&self.world.diary).took.insert(kind, started.elapsed());
        }
        let line: &str = ran.line.strip_prefix(&self.world.binary).unwrap_or(&ran.line);
        let outcome: String = ran.code.map_or("killed".to_owned(), |code| code.to_string());
        self.note(kind, &outcome, &format!("{line}  {:.300}", ran.err.replace('\n', " | ")));
        ran
    }

    pub fn git(&self, kind: &'static str, args: &[&str]) -> Ran {
        let ran: Ran = self.watch(kind, self.command("git", args), |_, _| {});
        assert!(!ran.err.contains("a hook crashed"), "{ran:?}");
        // Nobody here means to undo a landing, so this advice is taken, as soon as the index is free.
        if let Some(line) =
            ran.err.lines().find_map(|line| Some(line.split_once("to keep what landed, first run: ")?.1))
        {
            let restore = || self.watch("keep what landed", self.command("sh", &["-c", line]), |_, _| {});
            wait_until("the hint to work", || restore().code == Some(0));
        }
        ran
    }

    pub fn tabs(&self, kind: &'static str, args: &[&str], fate: Fate) -> Ran {
        let command: Cmd = self.command(&self.world.binary, &[&["--json"], args].concat());
        let _killing = (!matches!(fate, Fate::Finish)).then(|| self.world.killing.read());
        let ran: Ran = match fate {
            Fate::Finish => self.watch(kind, command, |_, _| {}),
            Fate::Interrupt(interrupt) => return self.interrupted(kind, args, interrupt),
            Fate::KillAt(point) => self.watch(kind, command.env("TABS_FAILPOINT", format!("{point}=kill")), |_, _| {}),
            Fate::KillAfter(share) => {
                let usual: Duration = lock(&self.world.diary).took.get(kind).copied().unwrap_or_default();
                self.watch(kind, command, |running, elapsed| {
                    if elapsed >= usual.mul_f64(share) {
                        running.kill();
                    }
                })
            }
        };
        assert!(ran.code.is_some() || !matches!(fate, Fate::Finish), "it died by a signal: {ran:?}");
        self.vet(ran)
    }

    /// Unlike a kill, an interrupt leaves no landing half done.
    fn interrupted(&self, kind: &'static str, args: &[&str], interrupt: Interrupt) -> Ran {
        let Interrupt { signal, whole_group, point, share } = interrupt;
        let gate: PathBuf = self.world.lab.home.join(format!("gate-{}", self.name()));
        let command: Cmd = self.command(&self.world.binary, &[&["--json"], args].concat()).in_own_group();
        let pause =
            |command: Cmd, point: &str| command.env("TABS_FAILPOINT", format!("{point}=pause:{}", gate.display()));
        let usual: Duration = lock(&self.world.diary).took.get(kind).copied().unwrap_or_default();
        let mut sent_to: Option<u32> = None;
        let mut ran: Ran = self.watch(kind, point.into_iter().fold(command, pause), |running, elapsed| {
            let paused: bool = gate.exists();
            if sent_to.is_none() && point.map_or(elapsed >= usual.mul_f64(share), |_| paused) {
                let send = if whole_group { kill_process_group } else { kill_process };
                sent_to = send(Pid::from_raw(running.pid() as i32).unwrap(), signal).ok().map(|()| running.pid());
                self.note("interrupt", "sent", &format!("{signal:?} at {point:?}, to the whole group: {whole_group}"));
            }
            if paused {
                std::fs::remove_file(&gate).unwrap();
            }
        });
        let _ = std::fs::remove_file(&gate);
        for intent in std::fs::read_dir(self.world.lab.path(".git/tabs/intents")).into_iter().flatten().flatten() {
            let intent: Value =
                serde_json::from_slice(&std::fs::read(intent.path()).unwrap_or_default()).unwrap_or_default();
            assert!(sent_to.is_none_or(|pid| intent["writer"]["pid"] != pid), "it left a landing half done: {ran:?}");
        }
        ran.code.take_if(|code| *code == 128 + signal.as_raw());
        assert!(ran.code.is_some() || sent_to.is_some(), "it died by a signal: {ran:?}");
        self.vet(ran)
    }

    /// Runs `between` once, while the command stands at a fail point, if it gets there.
    pub fn tabs_around(&self, kind: &'static str, args: &[&str], point: &str, between: impl FnOnce()) -> Ran {
        let gate: PathBuf = self.world.lab.home.join(format!("gate-{}", self.name()));
        let command: Cmd = self.command(&self.world.binary, &[&["--json"], args].concat());
        let command: Cmd = command.env("TABS_FAILPOINT", format!("{point}=pause:{}", gate.display()));
        let mut between = Some(between);
        self.vet(self.watch(kind, command, |_, _| {
            if gate.exists() {
                between.take().into_iter().for_each(|act| act());
                std::fs::remove_file(&gate).unwrap();
            }
        }))
    }

    fn vet(&self, ran: Ran) -> Ran {
        assert!(matches!(ran.code, None | Some(0 | 1 | 3 | 6 | 7)), "no such exit is due here: {ran:?}");
        // A dead tab may be collected at any moment.
        if ran.code == Some(1) && ran.json()["error"]["kind"] != "no_tab" {
            lock(&self.world.diary).tally.errors.push(format!("{}: {}", ran.line, ran.err));
        }
        ran
    }
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        other.outcomes.into_iter().for_each(|(outcome, count)| *self.outcomes.entry(outcome).or_default() += count);
        self.errors.extend(other.errors);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outcomes.iter().try_for_each(|(outcome, count)| writeln!(f, "{count:7} {outcome}"))?;
        self.errors.iter().try_for_each(|error| writeln!(f, "error in {error}"))
    }
}
