//! Reads a git command line the way git does: global options, then a verb, then its arguments.

use std::path::{Path, PathBuf};

use crate::os::{Pid, Process};

/// Global options whose value is the next word.
const VALUED: [&str; 8] =
    ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--super-prefix", "--attr-source"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// Every `-C`, joined.
    pub folder: PathBuf,
    pub git_dir: Option<PathBuf>,
    pub work_tree: Option<PathBuf>,
    /// From `-c`, with keys in lower case.
    pub config: Vec<(String, String)>,
    pub verb: String,
    pub arguments: Vec<String>,
}

impl Invocation {
    /// `None` unless the first word is `git` or `git-VERB`.
    pub fn parse(words: &[String]) -> Option<Self> {
        let (program, rest) = words.split_first()?;
        let name: &str = Path::new(program).file_name()?.to_str()?.trim_end_matches(".exe");
        let mut invocation: Self = Self::default();
        match name.strip_prefix("git-") {
            Some(verb) => (invocation.verb, invocation.arguments) = (verb.to_owned(), rest.to_vec()),
            None if name == "git" => invocation.read(rest),
            None => return None,
        }
        Some(invocation)
    }

    /// The git commands above this process, nearest first.
    pub fn above() -> impl Iterator<Item = (Process, Self)> {
        let named_git = Process::ancestors().filter(|process| process.name.starts_with("git"));
        let mut below: Option<(Pid, Self)> = None;
        named_git.filter_map(move |process| {
            let invocation: Self = Self::parse(&process.arguments())?;
            // A launcher, such as Git for Windows' `cmd\git.exe`, is no second command that could excuse the first.
            let child: Option<(Pid, Self)> = below.replace((process.parent, invocation.clone()));
            let launches: bool = child.is_some_and(|(parent, child)| parent == process.pid && child == invocation);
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
            let (option, value): (&str, &str) = match word.split_once('=') {
                Some(pair) => pair,
                None if VALUED.contains(&word.as_str()) => (word, words.next().map_or("", String::as_str)),
                None => continue,
            };
            match option {
                "-C" => self.folder.push(value),
                "--git-dir" => self.git_dir = Some(value.into()),
                "--work-tree" => self.work_tree = Some(value.into()),
                "-c" => {
                    let (key, value): (&str, &str) = value.split_once('=').unwrap_or((value, "true"));
                    self.config.push((key.to_lowercase(), value.to_owned()));
                }
                _ => {}
            }
        }
        self.arguments = words.cloned().collect();
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.iter().rfind(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
    }

    /// A boolean given with `-c`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.setting(key).map(|value| !["false", "no", "off", "0", ""].contains(&value.to_lowercase().as_str()))
    }

    /// The options and operands before any `--`, without the values of options in `valued`.
    fn split(&self, valued: &[&str]) -> (Vec<&str>, Vec<&str>) {
        let (mut options, mut operands): (Vec<&str>, Vec<&str>) = Default::default();
        let mut words = self.arguments.iter().map(String::as_str).take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            if !word.starts_with('-') || word == "-" {
                operands.push(word);
                continue;
            }
            // In `-fe.env` and `-am text`, the first letter that takes a value ends the options.
            let takes = |letter: char| valued.iter().any(|option| option.len() == 2 && option.ends_with(letter));
            let end: Option<usize> = word.find(takes).filter(|_| !word.starts_with("--")).map(|at| at + 1);
            options.push(&word[..end.unwrap_or(word.len())]);
            if end == Some(word.len()) || valued.contains(&word) {
                words.next();
            }
        }
        (options, operands)
    }

    fn valued(&self) -> &'static [&'static str] {
        match self.verb.as_str() {
            "clean" => &["-e", "--exclude"],
            "commit" => &["-m", "--message", "-F", "--file", "-C", "-c", "--author", "--date", "--trailer"],
            "stash" | "refs" | "update-ref" | "symbolic-ref" => &["-m", "--message"],
            "merge" | "pull" | "rebase" | "cherry-pick" | "revert" => &["-m", "-X", "-x", "--exec", "--onto"],
            "restore" => &["-s", "--source"],
            "checkout" | "switch" | "worktree" => &["-b", "-B", "-c", "-C"],
            _ => &[],
        }
    }

    /// Whether any of these options is given. Git takes `-fd` for `-f -d`, and `--har` for `--hard`.
    pub fn has(&self, wanted: &[&str]) -> bool {
        self.count(wanted) > 0
    }

    pub fn count(&self, wanted: &[&str]) -> usize {
        let times = |given: &str, wanted: &str| match (given.starts_with("--"), wanted.starts_with("--")) {
            (true, true) => {
                usize::from(given.len() > 3 && wanted.starts_with(given.split('=').next().unwrap_or(given)))
            }
            (false, false) => given[1..].matches(&wanted[1..]).count(),
            _ => 0,
        };
        self.split(self.valued()).0.iter().flat_map(|given| wanted.iter().map(move |wanted| times(given, wanted))).sum()
    }

    /// The words before any `--` that are no options.
    pub fn operands(&self) -> Vec<&str> {
        self.split(self.valued()).1
    }

    pub fn subcommand(&self) -> &str {
        self.operands().first().copied().unwrap_or_default()
    }

    /// The words after `--`.
    pub fn paths(&self) -> &[String] {
        self.arguments.iter().position(|word| word == "--").map_or(&[], |at| &self.arguments[at + 1..])
    }

    pub fn line(&self) -> String {
        format!("git {} {}", crate::text::quote(&self.verb), crate::text::shell_line(&self.arguments))
            .trim_end()
            .to_owned()
    }
}
