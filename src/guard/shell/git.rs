//! Follows a git command in a line: where it runs, what it reads, and whether git's hooks and monitor will see it.

use std::io::Read;
use std::path::PathBuf;

use super::super::invocation::Invocation;
use super::action::{Action, FileChange, GitCommand};
use super::change::some_file_in;
use super::walk::ShellState;
use super::word::{self, UNKNOWN};
use crate::git::{self, Repo};

impl ShellState {
    /// Adds the actions of a git command. Returns what it would print, as far as that is known.
    pub fn git(&self, mut invocation: Invocation, input: String, actions: &mut Vec<Action>) -> String {
        let place = |given: Option<PathBuf>, variable: &str| {
            let word = given.map(|path| path.to_string_lossy().into_owned());
            word.as_ref().or(self.variables.get(variable)).map(|word| PathBuf::from(&*self.slashed(word)))
        };
        invocation.git_dir = place(invocation.git_dir, "GIT_DIR");
        invocation.work_tree = place(invocation.work_tree, "GIT_WORK_TREE");
        let start = std::mem::take(&mut invocation.folder).join(".").to_string_lossy().into_owned();
        let folder = self.path(&start);
        if invocation.verb == "rev-parse" && invocation.arguments == ["--show-toplevel"] {
            let repo = folder.and_then(|folder| Repo::discover(&folder).ok());
            return repo.map_or(UNKNOWN.into(), |repo| repo.here.root.to_string_lossy().into_owned());
        }
        let from_start = |word: &str| PathBuf::from(&start).join(&*self.slashed(word)).to_string_lossy().into_owned();
        let input = match invocation.options().value("file") {
            None | Some("-" | "/dev/stdin") => input,
            Some(file) => self.start_of(&from_start(file)),
        };
        let writes =
            invocation.work_tree.is_none() && writes_files(&invocation, |word| self.may_exist(&from_start(word)));
        let lists_files = invocation.verb == "ls-files"
            || invocation.verb == "grep" && invocation.arguments.iter().any(|word| word == "-l")
            || invocation.arguments.iter().any(|word| word == "--name-only");
        invocation.arguments.iter_mut().for_each(|word| *word = word::shown(word));
        let line = invocation.line().into();
        let command = GitCommand {
            folder: folder.clone().unwrap_or_default(),
            monitor_off: self.monitor_off || self.overrides(&invocation, "core.fsmonitor"),
            hooks_off: self.overrides(&invocation, "core.hooksPath"),
            invocation,
            input,
        };
        if folder.is_some() {
            actions.push(Action::Git(command.into()));
        } else if command.monitor_off && !command.is_harmless() {
            // No tripwire will find out where it runs, so the trees that it is likely to run in are saved.
            actions.push(Action::RemoveSome);
            actions.extend(self.path(&self.variable("TABS_SHARED")).map(Action::RemoveSomeIn));
        }
        if writes {
            self.change(&start, FileChange::Add, &line, actions);
        }
        if lists_files { some_file_in(".") + "\n" } else { UNKNOWN.into() }
    }

    /// Returns the start of a file as the line will find it, as far as that is known.
    fn start_of(&self, word: &str) -> String {
        let on_disk = || {
            let file = std::fs::File::open(self.path(word).filter(|path| path.is_file())?).ok()?;
            let mut bytes = Vec::new();
            file.take(64 << 10).read_to_end(&mut bytes).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        self.written_to(word).or_else(on_disk).unwrap_or(UNKNOWN.into())
    }

    /// Tells whether the shell or the command line takes the place of the repository's own setting for `key`.
    fn overrides(&self, git: &Invocation, key: &str) -> bool {
        let variable = |name: &str| self.variables.get(name).map_or("", String::as_str);
        let count: usize = variable("GIT_CONFIG_COUNT").trim().parse().unwrap_or(0);
        let mut keys = (0..count).map_while(|index| self.variables.get(&format!("GIT_CONFIG_KEY_{index}")));
        self.git_hooks_off
            || git.setting(key).is_some()
            || keys.any(|known| known.eq_ignore_ascii_case(key))
            || variable("GIT_CONFIG_PARAMETERS").to_lowercase().contains(&format!("'{}", key.to_lowercase()))
            || !variable(git::UNGUARDED).is_empty()
    }
}

/// Tells whether a git command changes working files as `patch`, `mv` and `rm` do.
fn writes_files(git: &Invocation, may_exist: impl Fn(&str) -> bool) -> bool {
    if !matches!(git.verb.as_str(), "apply" | "mv" | "rm") {
        return false;
    }
    let options = git.options();
    let paths = options.positional();
    let only_looks = options.has_any(&["check", "stat", "numstat", "summary", "dry-run"]) && !options.has("apply");
    let reads_input = git.verb == "apply" && matches!(paths[..], [] | ["-"]);
    !only_looks
        && !options.has("cached")
        && (reads_input || paths.iter().any(|word| word.contains('*') || may_exist(word)))
}
