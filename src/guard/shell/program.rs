//! What particular programs and builtins do with their arguments.

use std::path::PathBuf;
use std::sync::Arc;

use super::super::invocation::Invocation;
use super::Action;
use super::limits::{Excess, MAX_NESTING};
use super::walk::Shell;
use super::word::UNKNOWN;
use crate::git::Repo;
use crate::{files, text};

/// Stands for pids that were found by name.
const PIDS: &str = "\0pids";
/// Holds what a `while read` loop is fed. No real variable has this name.
pub const LOOP_INPUT: &str = "\0input";

const REMOVERS: [&str; 5] = ["rm", "rmdir", "unlink", "shred", "truncate"];

/// For a program that runs the rest of its line: its options that take a value, and how many operands come first.
fn wrapper(name: &str) -> Option<(&'static [&'static str], usize)> {
    Some(match name {
        "builtin" | "command" | "nohup" | "setsid" | "busybox" | "chronic" | "unbuffer" | "caffeinate" => (&[], 0),
        "exec" => (&["-a"], 0),
        "sudo" | "doas" => (&["-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group", "--chdir"], 0),
        "env" => (&["-u", "-C", "-S", "--unset", "--chdir", "--split-string"], 0),
        "time" => (&["-f", "-o"], 0),
        "nice" | "ionice" | "watch" => (&["-n", "-c"], 0),
        "stdbuf" => (&["-i", "-o", "-e"], 0),
        "timeout" => (&["-s", "-k", "--signal", "--kill-after"], 1),
        "flock" => (&["-w", "-E"], 1),
        "xargs" => (&["-I", "-n", "-P", "-L", "-d", "-E", "-s", "-a"], 0),
        _ => return None,
    })
}

/// The leading options with their values, and the words after them.
fn leading_options<'a>(mut words: &'a [String], valued: &[&str]) -> (Vec<(&'a str, &'a str)>, &'a [String]) {
    let mut options: Vec<(&str, &str)> = Vec::new();
    while let [word, rest @ ..] = words
        && word.starts_with('-')
    {
        words = rest;
        match (valued.iter().find(|option| word.starts_with(**option)), rest) {
            _ if word == "--" => break,
            (Some(option), [value, rest @ ..]) if word == option => {
                options.push((word, value));
                words = rest;
            }
            (Some(option), _) => options.push((&word[..option.len()], word[option.len()..].trim_start_matches('='))),
            (None, _) => options.push((word, "")),
        }
    }
    (options, words)
}

fn operands(words: &[String]) -> impl Iterator<Item = &String> {
    let end: usize = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words[..end].iter().filter(|word| !word.starts_with('-')).chain(words.iter().skip(end + 1))
}

fn has_letter(words: &[String], letters: &[char]) -> bool {
    words
        .iter()
        .take_while(|word| *word != "--")
        .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letters))
}

impl Shell {
    /// Returns what the program would print, as far as that is known.
    pub fn program(&mut self, words: &[String], input: String, actions: &mut Vec<Action>) -> String {
        if !self.budget.allows((self.callers > MAX_NESTING).then_some(Excess::Nesting)) {
            return UNKNOWN.into();
        }
        self.callers += 1;
        let output: String = self.call(words, input, actions);
        self.callers -= 1;
        output
    }

    fn call(&mut self, words: &[String], input: String, actions: &mut Vec<Action>) -> String {
        let Some((first, rest)) = words.split_first() else { return String::new() };
        let line = || {
            text::shell_line(
                &words.iter().map(|word| word.replace(PIDS, "...").replace(UNKNOWN, "...")).collect::<Vec<String>>(),
            )
        };
        if let Some(expansion) = self.aliases.remove(first) {
            let output: String = self.script(&format!("{expansion} {}", text::shell_line(rest)), actions);
            self.aliases.insert(first.clone(), expansion);
            return output;
        }
        if let Some(body) = self.functions.remove(first) {
            self.set_positional(words);
            let output: String = self.deeper(actions, |shell, actions| shell.compound(&body, &input, actions));
            self.functions.insert(first.clone(), body);
            return output;
        }
        if let Some(invocation) = Invocation::parse(words).filter(|invocation| invocation.verb != "tabs") {
            return self.git(invocation, actions);
        }
        let name: String = files::name_of(first.as_ref());
        match name.trim_end_matches(".exe") {
            "cd" | "pushd" | "popd" => {
                self.change_folder(&name, operands(rest).next().or(rest.iter().find(|word| *word == "-")))
            }
            "export" | "declare" | "local" | "readonly" | "typeset" => self.assign(rest),
            "unset" => rest.iter().for_each(|name| drop(self.variables.remove(name))),
            "read" => {
                let value: String = if self.variable(LOOP_INPUT).contains(PIDS) { PIDS.into() } else { UNKNOWN.into() };
                self.variables.extend(operands(rest).map(|name| (name.clone(), value.clone())));
            }
            "alias" => self.aliases.extend(
                rest.iter().filter_map(|word| word.split_once('=')).map(|(name, value)| (name.into(), value.into())),
            ),
            "eval" => return self.script(&rest.join(" "), actions),
            "source" | "." if rest.first().is_some_and(|file| file == "/dev/stdin") => {
                return self.script(&input, actions);
            }
            "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash" | "su" => return self.clone().shell(rest, &input, actions),
            "echo" => return leading_options(rest, &[]).1.join(" ").replace("\\n", "\n") + "\n",
            "printf" => {
                return rest
                    .iter()
                    .filter(|word| !word.starts_with("%s"))
                    .map(|word| word.replace("\\n", "\n") + "\n")
                    .collect();
            }
            "cat" if rest.is_empty() => return input,
            "pwd" => return self.variable("PWD"),
            "which" => return rest.join("\n"),
            "command" if rest.first().is_some_and(|word| word == "-v" || word == "-V") => {
                return operands(rest).cloned().collect();
            }
            name if REMOVERS.contains(&name) => {
                actions.extend(operands(rest).any(|word| self.path(word).is_none()).then_some(Action::RemoveSome));
                let whole: bool = has_letter(rest, &['r', 'R']) || rest.iter().any(|word| word == "--recursive");
                let line: Arc<str> = line().into();
                operands(rest).for_each(|word| self.remove(word, whole, &line, actions));
            }
            "mv" => {
                let (paths, line): (Vec<&String>, Arc<str>) = (operands(rest).collect(), line().into());
                paths
                    .iter()
                    .enumerate()
                    .for_each(|(index, word)| self.remove(word, index + 1 < paths.len(), &line, actions));
            }
            "find" => self.find(rest, &line().into(), actions),
            "pgrep" | "pidof" if !has_letter(rest, &['P']) => return PIDS.into(),
            "ps" => return PIDS.into(),
            // By parent, by pid file, or only to look.
            "pkill"
                if rest
                    .iter()
                    .any(|word| ["-P", "--parent", "-F", "--pidfile", "-0", "--help"].contains(&word.as_str())) => {}
            "pkill" | "killall" => actions.push(Action::KillByName { line: line() }),
            "taskkill" if rest.iter().any(|word| word.trim_start_matches('/').eq_ignore_ascii_case("im")) => {
                actions.push(Action::KillByName { line: line() })
            }
            "kill"
                if !rest.contains(&"-0".to_owned())
                    && (rest.iter().any(|word| word.contains(PIDS))
                        || rest.len() > 1 && rest.ends_with(&["-1".to_owned()])) =>
            {
                actions.push(Action::KillByName { line: line() });
            }
            // `tabs run -- CMD` runs CMD here. `guard allow` is the override, and `enter` runs it elsewhere.
            "tabs" | "git-tabs" | "git" => {
                let mut halves = rest.splitn(2, |word| word == "--");
                if halves.next().is_some_and(|own| own.iter().any(|word| word == "run")) {
                    return self.clone().program(halves.next().unwrap_or_default(), input, actions);
                }
            }
            name => {
                if let Some((valued, skipped)) = wrapper(name) {
                    return self.wrapped(name, leading_options(rest, valued), skipped, input, actions);
                }
            }
        }
        // Pids that go through `grep` or `awk` were still found by name.
        if input.contains(PIDS) { PIDS.into() } else { UNKNOWN.into() }
    }

    fn git(&self, mut invocation: Invocation, actions: &mut Vec<Action>) -> String {
        let from_variable = |name: &str| self.variables.get(name).map(PathBuf::from);
        invocation.git_dir = invocation.git_dir.or(from_variable("GIT_DIR"));
        invocation.work_tree = invocation.work_tree.or(from_variable("GIT_WORK_TREE"));
        let Some(folder) = self.path(&invocation.folder.join(".").to_string_lossy()) else { return UNKNOWN.into() };
        invocation.folder = PathBuf::new();
        if invocation.verb == "rev-parse" && invocation.arguments == ["--show-toplevel"] {
            return Repo::discover(&folder)
                .map_or(UNKNOWN.into(), |repo| repo.here.root.to_string_lossy().into_owned());
        }
        invocation.arguments.iter_mut().for_each(|word| *word = word.replace(UNKNOWN, "..."));
        actions.push(Action::Git { folder, invocation });
        UNKNOWN.into()
    }

    fn change_folder(&mut self, builtin: &str, target: Option<&String>) {
        let next: Option<PathBuf> = match target.map(String::as_str) {
            Some("-") => self.last_folder.take(),
            None if builtin == "popd" => self.pushed_folders.pop().flatten(),
            target => self.path(target.unwrap_or(&self.variable("HOME"))).map(|path| files::resolve(&path)),
        };
        if builtin == "pushd" {
            self.pushed_folders.push(self.folder.clone());
        }
        self.last_folder = std::mem::replace(&mut self.folder, next);
    }

    pub fn remove(&self, word: &str, whole: bool, line: &Arc<str>, actions: &mut Vec<Action>) {
        let follows_link: bool = word.ends_with('/') || line.starts_with('>');
        let path: Option<PathBuf> =
            self.path(word).map(|path| if follows_link { files::resolve(&path) } else { files::resolve_parent(&path) });
        actions.extend(path.map(|path| Action::Remove { path, whole, line: line.clone() }));
    }

    fn shell(&mut self, words: &[String], input: &str, actions: &mut Vec<Action>) -> String {
        let (options, rest) = leading_options(words, &["-o", "-O", "--rcfile", "--init-file"]);
        // `-eo pipefail` ends in an option that takes a value.
        if let (Some((last, "")), [_, more @ ..]) = (options.last(), rest)
            && last.ends_with('o')
            && !last.starts_with("--")
        {
            return self.shell(more, input, actions);
        }
        let given =
            |letter: char| options.iter().any(|(option, _)| !option.starts_with("--") && option.contains(letter));
        match rest {
            _ if given('n') => String::new(),
            [script, arguments @ ..] if given('c') => {
                self.set_positional(arguments);
                self.script(script, actions)
            }
            [file, ..] if !given('s') && file != "/dev/stdin" => UNKNOWN.into(),
            _ if input.starts_with(UNKNOWN) => UNKNOWN.into(),
            _ => self.script(input, actions),
        }
    }

    fn wrapped(
        &mut self,
        name: &str,
        (options, rest): (Vec<(&str, &str)>, &[String]),
        skipped: usize,
        input: String,
        actions: &mut Vec<Action>,
    ) -> String {
        let mut child: Option<Self> = (!matches!(name, "builtin" | "command" | "time")).then(|| self.clone());
        let shell: &mut Self = child.as_mut().unwrap_or(self);
        let (assignments, rest) = rest.split_at(rest.iter().take_while(|word| word.contains('=')).count());
        shell.assign(assignments);
        let mut words: Vec<String> = rest.iter().skip(skipped).cloned().collect();
        let mut placeholder: Option<&str> = None;
        for (option, value) in options {
            match (name, option) {
                ("env", "-C" | "--chdir") | ("sudo", "-D" | "--chdir") => {
                    shell.change_folder("cd", Some(&value.to_owned()))
                }
                ("env", "-S" | "--split-string") => words = [shlex::split(value).unwrap_or_default(), words].concat(),
                ("xargs", "-I") => placeholder = Some(value),
                _ => {}
            }
        }
        match (name, placeholder) {
            ("xargs", Some(placeholder)) => {
                for item in input.lines().take(64) {
                    let filled: Vec<String> = words.iter().map(|word| word.replace(placeholder, item)).collect();
                    shell.clone().program(&filled, UNKNOWN.into(), actions);
                }
                UNKNOWN.into()
            }
            ("xargs", None) => shell.program(
                &words.into_iter().chain(input.split_whitespace().map(str::to_owned)).collect::<Vec<String>>(),
                UNKNOWN.into(),
                actions,
            ),
            ("flock", _) if words.first().is_some_and(|word| word == "-c") => shell.shell(&words, &input, actions),
            ("watch", _) => shell.script(&words.join(" "), actions),
            _ => shell.program(&words, input, actions),
        }
    }
}
