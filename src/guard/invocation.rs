//! Reads a git command line the way git does: global options, then a verb, then its arguments.

use std::path::PathBuf;

use super::git_options;
use super::options::{Options, Style};
use crate::os::{Pid, Process};

/// Global options whose value is the next word.
const VALUED: [&str; 9] = [
    "--shallow-file",
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--super-prefix",
    "--attr-source",
];

/// A git command line, split into its global options, its verb and its arguments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// The folders of every `-C`, joined.
    pub folder: PathBuf,
    pub git_dir: Option<PathBuf>,
    pub work_tree: Option<PathBuf>,
    /// The settings given with `-c`, with keys in lower case.
    pub config: Vec<(String, String)>,
    pub verb: String,
    pub arguments: Vec<String>,
}

impl Invocation {
    /// Reads a command line. Returns `None` unless the first word is `git` or `git-VERB`.
    pub fn parse(words: &[String]) -> Option<Self> {
        let (program, rest) = words.split_first()?;
        let name = program_name(program);
        let mut invocation = Self::default();
        match name.strip_prefix("git-") {
            Some(verb) => (invocation.verb, invocation.arguments) = (verb.to_owned(), rest.to_vec()),
            None if name == "git" => invocation.read(rest),
            None => return None,
        }
        Some(invocation)
    }

    /// Lists the git commands above this process, nearest first.
    pub fn above() -> impl Iterator<Item = (Process, Self)> {
        let named_git = Process::ancestors().filter(|process| process.name.starts_with("git"));
        let mut below: Option<(Pid, Self)> = None;
        named_git.filter_map(move |process| {
            let invocation = Self::parse(&process.arguments())?;
            // A launcher, such as Git for Windows' `cmd\git.exe`, is no second command that could excuse the first.
            let child = below.replace((process.parent, invocation.clone()));
            let launches = child.is_some_and(|(parent, child)| parent == process.pid && child == invocation);
            (!launches).then_some((process, invocation))
        })
    }

    /// Reads the words after `git`, on top of the options already read.
    pub fn read(&mut self, words: &[String]) {
        let mut words = words.iter();
        self.verb.clear();
        while let Some(word) = words.next() {
            if !word.starts_with('-') || matches!(word.as_str(), "--help" | "-h" | "--version") {
                self.verb.clone_from(word);
                break;
            }
            let (option, value) = match word.split_once('=') {
                Some(pair) => pair,
                None if VALUED.contains(&word.as_str()) => (word.as_str(), words.next().map_or("", String::as_str)),
                None => continue,
            };
            match option {
                "-C" => self.folder.push(value),
                "--git-dir" => self.git_dir = Some(value.into()),
                "--work-tree" => self.work_tree = Some(value.into()),
                // The value of `--config-env` is in a variable, and only its name is known here.
                "-c" | "--config-env" => {
                    let (key, value) = value.split_once('=').unwrap_or((value, "true"));
                    self.config.push((key.to_lowercase(), value.to_owned()));
                }
                _ => {}
            }
        }
        self.arguments = words.cloned().collect();
    }

    /// Returns the last value that `-c` gives to this key.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.iter().rfind(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
    }

    /// Returns a boolean setting given with `-c`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.setting(key).map(is_true)
    }

    /// Reads the arguments as the options of this verb.
    pub fn options(&self) -> Options<'_> {
        git_options::of(&self.verb).read(&self.arguments, Style::Git)
    }

    /// Returns the first operand, such as `pop` in `git stash pop`, or an empty string.
    pub fn subcommand(&self) -> &str {
        self.options().operands.first().copied().unwrap_or_default()
    }

    /// Returns the command as a shell line, without its global options.
    pub fn line(&self) -> String {
        format!("git {} {}", crate::util::text::quote(&self.verb), crate::util::text::shell_line(&self.arguments))
            .trim_end()
            .to_owned()
    }
}

/// Returns the name of the program that a word starts, without its folder and `.exe`. It is in lower case, as Windows and
/// macOS take `GIT` for `git`.
pub fn program_name(word: &str) -> String {
    word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase().trim_end_matches(".exe").to_owned()
}

/// Tells whether git would read this value as true.
pub fn is_true(value: &str) -> bool {
    !["false", "no", "off", "0", ""].contains(&value.to_lowercase().as_str())
}
