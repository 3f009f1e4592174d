//! One tool's own clone and HOME, and the worktrees that it has made there.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::measure::{Run, Sample};

#[derive(Clone, PartialEq)]
pub enum Tool {
    Tabs(PathBuf),
    Git,
    Worktrunk,
}

pub struct Lab {
    pub tool: Tool,
    pub shared: Tree,
    pub home: PathBuf,
    /// Of `tabs init`, which reads all history.
    pub init: Sample,
    /// Some of the repository's files, spread over its folders.
    files: Vec<String>,
    trees: RefCell<Vec<Tree>>,
    serial: Cell<usize>,
}

#[derive(Clone)]
pub struct Tree {
    /// Empty for the shared tree.
    pub name: String,
    pub root: PathBuf,
}

/// A command that sees nobody's config and can reach no remote.
pub fn isolated(program: impl AsRef<OsStr>, home: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).stdin(Stdio::null()).env_clear().env("HOME", home);
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.envs(home.parent().map(|above| ("GIT_CEILING_DIRECTORIES", above)));
    command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ALLOW_PROTOCOL", "file"), ("GIT_NO_LAZY_FETCH", "1")]);
    command
}

impl Lab {
    pub fn new(tool: Tool, home: PathBuf, origin: &Path) -> Result<Self> {
        std::fs::create_dir(&home)?;
        let config = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n";
        std::fs::write(home.join(".gitconfig"), config)?;
        isolated("git", &home, &home).args(["clone", "-q"]).arg(origin).arg("repo").text()?;
        let shared = Tree { name: String::new(), root: home.join("repo") };
        let mut lab = Self {
            tool,
            shared,
            home,
            init: Sample::default(),
            files: Vec::new(),
            trees: RefCell::default(),
            serial: Cell::default(),
        };
        lab.git(&lab.shared, &["checkout", "-q", "-B", "main"]).text()?;
        lab.git(&lab.shared, &["remote", "remove", "origin"]).text()?;
        lab.files = lab.spread_of_files()?;
        std::fs::write(lab.shared.root.join(".git/info/exclude"), "/.tabs.toml\n")?;
        if lab.has_tabs() {
            lab.keep_spares(0)?;
            lab.init = lab.tabs(&lab.shared, &["init"]).time()?;
        }
        Ok(lab)
    }

    fn spread_of_files(&self) -> Result<Vec<String>> {
        // Through a file, since our own peak memory is a floor under that of each command we start.
        let list = self.home.join("files");
        self.git(&self.shared, &["ls-files", "-s"]).stdout(std::fs::File::create(&list)?).status()?;
        let plain = || -> Result<_> {
            let lines = std::io::BufRead::lines(std::io::BufReader::new(std::fs::File::open(&list)?));
            let regular = lines.map_while(Result::ok).filter(|line| line.starts_with("100644"));
            let paths = regular.filter_map(|line| Some(line.split_once('\t')?.1.to_owned()));
            Ok(paths.filter(|path| !path.starts_with(['.', '"']) && !path.contains("/.")))
        };
        let count = plain()?.count();
        ensure!(count >= 70, "the repository needs at least 70 ordinary files");
        Ok(plain()?.step_by((count / 256).max(1)).collect())
    }

    pub fn has_tabs(&self) -> bool {
        matches!(self.tool, Tool::Tabs(_))
    }

    pub fn keep_spares(&self, count: usize) -> Result<()> {
        Ok(std::fs::write(self.shared.root.join(".tabs.toml"), format!("[worktree]\nspares = {count}\n"))?)
    }

    pub fn command(&self, program: impl AsRef<OsStr>, tree: &Tree, arguments: &[&str]) -> Command {
        let mut command = isolated(program, &self.home, &tree.root);
        command.args(arguments).envs((self.has_tabs() && !tree.name.is_empty()).then_some(("TABS_ID", &tree.name)));
        command
    }

    pub fn git(&self, tree: &Tree, arguments: &[&str]) -> Command {
        self.command("git", tree, arguments)
    }

    pub fn tabs(&self, tree: &Tree, arguments: &[&str]) -> Command {
        let Tool::Tabs(binary) = &self.tool else { panic!("this side has no tabs") };
        self.command(binary, tree, arguments)
    }

    /// A number that this lab has not given before.
    pub fn serial(&self) -> usize {
        self.serial.replace(self.serial.get() + 1)
    }

    /// A worktree that does not exist yet, and the command that makes it on a branch of its own.
    pub fn new_tree(&self) -> (Tree, Command) {
        let name = format!("t{}", self.serial());
        let (folder, command) = match self.tool {
            Tool::Tabs(_) => {
                let owner = std::process::id().to_string();
                (format!("repo.tabs/{name}"), self.tabs(&self.shared, &["enter", &name, "--pid", &owner]))
            }
            Tool::Git => (name.clone(), self.git(&self.shared, &["worktree", "add", "-q", &format!("../{name}")])),
            Tool::Worktrunk => {
                (format!("repo.{name}"), self.command("wt", &self.shared, &["switch", "--create", &name]))
            }
        };
        (Tree { name, root: self.home.join(folder) }, command)
    }

    pub fn removal(&self, tree: &Tree) -> Command {
        match self.tool {
            Tool::Tabs(_) => self.tabs(&self.shared, &["--tab", &tree.name, "leave"]),
            Tool::Worktrunk => self.command("wt", &self.shared, &["remove", &tree.name]),
            Tool::Git => self.git(&self.shared, &["worktree", "remove", &tree.root.to_string_lossy()]),
        }
    }

    /// The first `count` of the worktrees that stay, made as needed.
    pub fn trees(&self, count: usize) -> Result<Vec<Tree>> {
        let mut trees = self.trees.borrow_mut();
        let made = trees.len();
        while trees.len() < count {
            let (tree, mut command) = self.new_tree();
            command.text()?;
            trees.push(tree);
        }
        if made < count {
            self.settle(&trees[made..])?;
        }
        Ok(trees[..count].to_vec())
    }

    /// Git reads again each file that is as new as the index, until a later `git status` has seen it.
    pub fn settle(&self, trees: &[Tree]) -> Result<()> {
        std::thread::sleep(Duration::from_millis(1_100));
        for tree in trees.iter().chain([&self.shared]) {
            self.git(tree, &["status", "--porcelain"]).text()?;
        }
        self.wait_for_background()
    }

    pub fn tree(&self) -> Result<Tree> {
        Ok(self.trees(1)?.remove(0))
    }

    /// Adds a line to one of the repository's files, and returns its path. Slots below 70 name different files.
    pub fn edit(&self, tree: &Tree, slot: usize) -> Result<&str> {
        let path = &self.files[slot % self.files.len()];
        writeln!(std::fs::File::options().append(true).open(tree.root.join(path))?, "edit {}", self.serial())?;
        Ok(path)
    }

    pub fn commit(&self, tree: &Tree, slot: usize) -> Result<()> {
        self.git(tree, &["commit", "-qm", "Edit a file", "--", self.edit(tree, slot)?]).text().map(drop)
    }

    /// As another's landing would. The guard is kept out, since we own every tab and so are no person.
    pub fn move_main(&self) -> Result<()> {
        let path = self.edit(&self.shared, 69)?;
        let unguarded = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
        self.git(&self.shared, &unguarded).args(["commit", "-qm", "Move on", "--", path]).text().map(drop)
    }

    pub fn commits_on_main(&self, since: &str) -> Result<usize> {
        Ok(self.git(&self.shared, &["rev-list", "--count", &format!("{since}..main")]).text()?.parse()?)
    }

    pub fn tip(&self) -> Result<String> {
        self.git(&self.shared, &["rev-parse", "main"]).text()
    }

    /// Returns once no process names this lab on its command line, as one that makes a spare does.
    pub fn wait_for_background(&self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(600);
        let mark = format!("{}/", self.home.display());
        while self.command("ps", &self.shared, &["-A", "-ww", "-o", "args="]).text()?.contains(&mark) {
            ensure!(Instant::now() < deadline, "a process is still at work in {mark}");
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}
