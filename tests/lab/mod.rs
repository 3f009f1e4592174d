//! A temporary repository with its own HOME and git config, and the means to act in it.

pub mod gitea;
mod run;
pub mod server;
pub mod system;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

pub use run::{Cmd, Ran, Running, all_at_once, wait_until};
use serde_json::Value;
use tempfile::TempDir;

pub const TABS: &str = env!("CARGO_BIN_EXE_tabs");

/// This variable has git do all of its own work. It is passed on, so that any test can be run both ways.
pub const NO_FAST_PATHS: &str = "TABS_NO_FAST_PATHS";

/// A folder to act in, as a tab or as a person.
#[derive(Clone)]
pub struct Place {
    pub dir: PathBuf,
    home: PathBuf,
    id: Option<String>,
}

/// Acts as a person in the shared tree.
pub struct Lab {
    pub shared: Place,
    pub home: PathBuf,
    _temp: TempDir,
}

/// A process that owns a tab, and ends with the test.
pub struct Owner(Mutex<Child>);

/// Acts as a tab in its own folder.
pub struct Tab {
    pub place: Place,
    pub id: String,
    pub sidecar: Place,
    pub owner: Owner,
}

impl std::ops::Deref for Lab {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.shared
    }
}

impl std::ops::Deref for Tab {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

impl Lab {
    /// One commit on `main`, holding `README.md`, `src/a.txt` and `src/b.txt`.
    pub fn new() -> Self {
        Self::with("repo", &[])
    }

    pub fn with(folder: &str, init_flags: &[&str]) -> Self {
        let lab: Self = Self::empty(folder, init_flags);
        lab.write("README.md", "readme\n");
        lab.write("src/a.txt", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
        lab.commit("src/b.txt", "b\n", "Start");
        lab
    }

    /// A repository with no commit.
    pub fn empty(folder: &str, init_flags: &[&str]) -> Self {
        let temp: TempDir = tempfile::Builder::new().prefix("tabs-test-").tempdir().unwrap();
        let home: PathBuf = dunce::canonicalize(temp.path()).unwrap();
        let config: &str = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n\
                            [protocol \"file\"]\nallow = always\n[maintenance]\nauto = false\n[gc]\nauto = 0\n";
        fs::write(home.join(".gitconfig"), config).unwrap();
        let shared: Place = Place { dir: home.join(folder), home: home.clone(), id: None };
        fs::create_dir_all(&shared.dir).unwrap();
        shared.git(&[&["init", "-q"], init_flags].concat());
        Self { shared, home, _temp: temp }
    }

    pub fn enter(&self, id: &str) -> Tab {
        self.enter_with(id, &[])
    }

    pub fn enter_with(&self, id: &str, flags: &[&str]) -> Tab {
        let owner: Owner = Owner::start();
        let answer: Value = self.tabs(&[&["enter", id, "--json", "--pid", &owner.pid()], flags].concat()).ok().json();
        // So that the next tab always finds the spare ready.
        self.wait_for_spares();
        self.tab_from(&answer, owner)
    }

    /// The pids of the processes that are making spares.
    pub fn spare_makers(&self) -> Vec<String> {
        let manifest: String = fs::read_to_string(self.path(".git/tabs/manifest.jsonl")).unwrap_or_default();
        let lines = manifest.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut pids: Vec<String> = lines
            .filter_map(|line| Some(line["item"]["thing"]["spare"]["maker"]["pid"].as_u64()?.to_string()))
            .collect();
        let words = format!("{} make-spare ", self.dir.display());
        pids.sort();
        pids.dedup();
        pids.retain(|pid| system::is_tabs_with(pid.parse().unwrap(), &words));
        pids
    }

    pub fn wait_for_spares(&self) {
        wait_until("the spares", || self.spare_makers().is_empty());
    }

    /// Waits until the snapshots and notifications that run in the background have ended.
    pub fn settle(&self) {
        // One look can miss a process that another starts just as it ends.
        wait_until("background work", || (0..3).all(|_| system::tabs_below(&self.home).is_empty()));
    }

    /// The tab that `enter --json` described.
    pub fn tab_from(&self, answer: &Value, owner: Owner) -> Tab {
        let id: String = answer["id"].as_str().unwrap().to_owned();
        let place =
            |dir: &Value| Place { dir: dir.as_str().unwrap().into(), home: self.home.clone(), id: Some(id.clone()) };
        let sidecar: Place = place(&answer["sidecar"]);
        let place: Place = if answer["worktree"].is_null() { sidecar.clone() } else { place(&answer["worktree"]) };
        Tab { place, id, sidecar, owner }
    }

    /// Nothing uncommitted, no damage, and no lock left behind.
    #[track_caller]
    pub fn assert_sound(&self) {
        assert_eq!(self.git(&["status", "--porcelain"]), "");
        self.git(&["fsck", "--strict", "--no-dangling"]);
        self.assert_no_locks();
    }

    #[track_caller]
    pub fn assert_no_locks(&self) {
        assert_eq!(self.cmd("find", &[".git", "-name", "*.lock"]).run().ok().out, "");
    }
}

impl Place {
    /// The same caller in another folder.
    pub fn at(&self, dir: impl AsRef<Path>) -> Self {
        Self { dir: self.dir.join(dir), ..self.clone() }
    }

    /// A command with a clean environment. `TABS_TEST_GIT` names a folder with another git to use.
    pub fn cmd(&self, program: &str, args: &[&str]) -> Cmd {
        let inherited: OsString = std::env::var_os("PATH").unwrap();
        let first =
            [Some(Path::new(TABS).parent().unwrap().to_owned()), std::env::var_os("TABS_TEST_GIT").map(PathBuf::from)];
        let path: OsString =
            std::env::join_paths(first.into_iter().flatten().chain(std::env::split_paths(&inherited))).unwrap();
        let mut command: Command = system::clean(program, &self.home);
        command.args(args).current_dir(&self.dir).env("PATH", path);
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_EDITOR", "true"), ("LANG", "C.UTF-8")]);
        command.envs(std::env::vars_os().filter(|(name, _)| name == NO_FAST_PATHS));
        command.envs(self.id.iter().map(|id| ("TABS_ID", id)));
        Cmd::new(command)
    }

    pub fn tabs(&self, args: &[&str]) -> Ran {
        self.cmd(TABS, args).run()
    }

    /// The JSON answer of a command that must succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.tabs(&[&["--json"], args].concat()).ok().json()
    }

    /// The output of a git command that must succeed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.try_git(args).ok().out
    }

    pub fn try_git(&self, args: &[&str]) -> Ran {
        self.cmd("git", args).run()
    }

    pub fn sh(&self, line: &str) -> Ran {
        self.cmd("sh", &["-c", line]).run()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_executable(&self, name: &str, content: &str) {
        // Written by another process: a file that one of our threads has open cannot be executed.
        self.write(name, "");
        self.cmd("tee", &[name]).stdin(content).run().ok();
        #[cfg(unix)]
        fs::set_permissions(self.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// Writes one file and commits everything.
    #[track_caller]
    pub fn commit(&self, name: &str, content: &str, message: &str) {
        self.write(name, content);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", message]);
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }
}

impl Owner {
    pub fn start() -> Self {
        Self(Mutex::new(Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap()))
    }

    pub fn pid(&self) -> String {
        self.0.lock().unwrap().id().to_string()
    }

    pub fn kill(&self) {
        let mut child = self.0.lock().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

impl Drop for Lab {
    /// A maker must not write into the folder while it is being deleted.
    fn drop(&mut self) {
        // One may stand at a fail point of a test that failed.
        if !std::thread::panicking() {
            self.wait_for_spares();
        } else if !self.spare_makers().is_empty() {
            self.tabs(&["uninstall"]);
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.kill();
    }
}
