//! What particular programs and builtins do with their arguments.

use super::super::invocation::{self, Invocation};
use super::super::options::{Style, Table};
use super::action::Action;
use super::change::SOME_FILE;
use super::limits::{Excess, MAX_NESTING};
use super::walk::ShellState;
use super::word::{self, UNKNOWN};
use crate::os::files;
use crate::util::text;

/// Stands for pids that were found by name.
pub const PIDS: &str = "\0pids";
/// The variable that holds what a `while read` loop is fed. No real variable has this name.
pub const LOOP_INPUT: &str = "\0input";

const SHELL_OPTIONS: Table = Table("c n s o= O= rcfile= init-file=");

fn operands(words: &[String]) -> impl Iterator<Item = &String> {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words[..end].iter().filter(|word| !word.starts_with('-')).chain(words.iter().skip(end + 1))
}

fn has_letter(words: &[String], letters: &[char]) -> bool {
    words
        .iter()
        .take_while(|word| *word != "--")
        .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letters))
}

impl ShellState {
    /// Follows one command with its expanded words. Returns what it would print, as far as that is known.
    pub fn program(&mut self, words: &[String], input: String, actions: &mut Vec<Action>) -> String {
        if !self.budget.allows((self.callers > MAX_NESTING).then_some(Excess::Nesting)) {
            return UNKNOWN.into();
        }
        self.callers += 1;
        let output = self.call(words, input, actions);
        self.callers -= 1;
        output
    }

    fn call(&mut self, words: &[String], input: String, actions: &mut Vec<Action>) -> String {
        let Some((first, rest)) = words.split_first() else { return String::new() };
        let line = || text::shell_line(&words.iter().map(|word| word::shown(word)).collect::<Vec<String>>());
        if let Some(expansion) = self.aliases.remove(first) {
            let output = self.script(&format!("{expansion} {}", text::shell_line(rest)), actions);
            self.aliases.insert(first.clone(), expansion);
            return output;
        }
        if let Some(body) = self.functions.remove(first) {
            self.set_positional(words);
            let output = self.deeper(actions, |shell, actions| shell.compound(&body, &input, actions));
            self.functions.insert(first.clone(), body);
            return output;
        }
        if let Some(invocation) = Invocation::parse(words).filter(|invocation| invocation.verb != "tabs") {
            return self.git(invocation, input, actions);
        }
        let name = invocation::program_name(first);
        match name.as_str() {
            "cd" | "pushd" | "popd" => self.change_folder(
                &name,
                operands(rest).next().or(rest.iter().find(|word| *word == "-")).map(String::as_str),
            ),
            "export" | "declare" | "local" | "readonly" | "typeset" => self.assign(rest),
            "unset" => rest.iter().for_each(|name| drop(self.variables.remove(name))),
            "read" => {
                let fed = self.variable(LOOP_INPUT);
                let value = match fed.lines().find(|line| line.contains(SOME_FILE)) {
                    Some(file) => file.to_owned(),
                    None if fed.contains(PIDS) => PIDS.into(),
                    None => UNKNOWN.into(),
                };
                self.variables.extend(operands(rest).map(|name| (name.clone(), value.clone())));
            }
            "alias" => self.aliases.extend(
                rest.iter().filter_map(|word| word.split_once('=')).map(|(name, value)| (name.into(), value.into())),
            ),
            "eval" => return self.script(&Table("").read(rest, Style::Leading).rest.join(" "), actions),
            "trap" if let [line, _, ..] = Table("").read(rest, Style::Leading).rest => {
                drop(self.clone().script(line, actions))
            }
            "source" | "." if rest.first().is_some_and(|file| file == "/dev/stdin") => {
                return self.script(&input, actions);
            }
            "sh" | "bash" | "dash" | "zsh" | "ksh" | "mksh" | "ash" | "fish" => {
                return self.clone().shell(rest, &input, actions);
            }
            "wsl" => return self.clone().wsl(rest, input, actions),
            "cmd" => return self.clone().start_cmd(rest, actions),
            "pwsh" | "pwsh-preview" | "powershell" => {
                return self.clone().start_powershell(&name, rest, &input, actions);
            }
            "echo" => return Table("").read(rest, Style::Leading).rest.join(" ").replace("\\n", "\n") + "\n",
            "printf" => {
                return rest
                    .iter()
                    .filter(|word| !word.starts_with("%s"))
                    .map(|word| word.replace("\\n", "\n") + "\n")
                    .collect();
            }
            "cat" if rest.is_empty() => return input,
            "cat"
                if let [file] = rest
                    && let Some(content) = self.written_to(file) =>
            {
                return content;
            }
            "grep" | "egrep" | "rg" if let Some(output) = self.grep(rest, &input) => return output,
            "head" | "tail" | "uniq" | "sort" if input.contains(SOME_FILE) && !has_letter(rest, &['o']) => {
                return input;
            }
            "pwd" => return self.variable("PWD"),
            "which" => return rest.join("\n"),
            "command" if rest.first().is_some_and(|word| word == "-v" || word == "-V") => {
                return operands(rest).cloned().collect();
            }
            "find" => return self.find(rest, &line().into(), actions),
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
                actions.extend(rest.windows(2).any(|pair| pair == ["step", "claim"]).then_some(Action::ClaimStep));
                let mut halves = rest.splitn(2, |word| word == "--");
                if halves.next().is_some_and(|own| own.iter().any(|word| word == "run")) {
                    return self.clone().program(halves.next().unwrap_or_default(), input, actions);
                }
            }
            name if self.writer(name, rest, &input, line, actions) => {}
            name => {
                if let Some(output) = self.wrapper(name, rest, &input, actions) {
                    return output;
                }
            }
        }
        // Pids that go through `grep` or `awk` were still found by name.
        if input.contains(PIDS) { PIDS.into() } else { UNKNOWN.into() }
    }

    /// Follows a `cd`, `pushd` or `popd`.
    pub fn change_folder(&mut self, builtin: &str, target: Option<&str>) {
        let next = match target {
            Some("-") => self.last_folder.take(),
            None if builtin == "popd" => self.pushed_folders.pop().flatten(),
            target => self.path(target.unwrap_or(&self.variable("HOME"))).map(|path| files::resolve(&path)),
        };
        if builtin == "pushd" {
            self.pushed_folders.push(self.folder.clone());
        }
        let may_fail = next.as_ref().is_none_or(|next| !next.is_dir());
        self.left_in = self.left_in.take().or_else(|| self.folder.clone()).filter(|_| may_fail);
        self.last_folder = std::mem::replace(&mut self.folder, next);
    }

    /// Follows a nested shell such as `bash -c LINE`. Returns what it would print, as far as that is known.
    pub fn shell(&mut self, words: &[String], input: &str, actions: &mut Vec<Action>) -> String {
        self.has_windows_paths = false;
        // `+e` and `+o posix` turn a setting off, and are read like those that turn one on.
        let minus =
            |word: &String| word.strip_prefix('+').map_or(word.clone(), |rest| format!("-{}", rest.replace('n', "e")));
        let turned: Vec<String> = words.iter().map(minus).collect();
        let options = SHELL_OPTIONS.read(&turned, Style::Leading);
        match &words[words.len() - options.rest.len()..] {
            _ if options.has("n") => String::new(),
            [script, arguments @ ..] if options.has("c") => {
                self.set_positional(arguments);
                self.script(script, actions)
            }
            [file, ..] if !options.has("s") && file != "/dev/stdin" && file != "-" => UNKNOWN.into(),
            _ if input.starts_with(UNKNOWN) => UNKNOWN.into(),
            _ => self.script(input, actions),
        }
    }
}
