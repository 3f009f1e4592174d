//! Follows a line of Windows' `cmd`, taking every branch.

use std::sync::Arc;

use super::action::Action;
use super::action::FileChange::{Delete, DeleteAll, Edit, MoveAway, Overwrite, Replace};
use super::change::some_file_in;
use super::walk::ShellState;
use super::windows;
use super::word::{self, UNKNOWN};

/// Cuts a line into its commands, at each `&`, `|` and bracket that is neither quoted nor escaped with `^`. It sets each
/// `>` and `>>` apart as a word.
fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut text, mut is_quoted) = (String::new(), false);
    let mut letters = line.chars().peekable();
    while let Some(c) = letters.next() {
        is_quoted = c != '\n' && is_quoted != (c == '"');
        match c {
            _ if is_quoted => text.push(c),
            // An escaped `>` must not pass for a redirection.
            '^' => text.extend(letters.next().filter(|c| *c != '>')),
            '&' | '|' | '(' | ')' => text.push('\n'),
            '>' => {
                if text.ends_with(" 1") || text.ends_with(" 2") {
                    text.pop();
                }
                match letters.next_if(|c| matches!(c, '>' | '&')) {
                    Some('&') => drop(letters.next()),
                    second => text.push_str(if second.is_some() { " >> " } else { " > " }),
                }
            }
            _ => text.push(c),
        }
    }
    text.lines().map(windows::split).collect()
}

impl ShellState {
    /// Follows a line of `cmd`. What it would print is not worked out.
    pub fn cmd(&mut self, line: &str, actions: &mut Vec<Action>) -> String {
        self.has_windows_paths = true;
        self.deeper(actions, |shell, actions| {
            for mut words in commands(&shell.with_percent_variables(line)) {
                while let Some(at) = words.iter().position(|word| word == ">" || word == ">>") {
                    let taken: Vec<String> = words.drain(at..words.len().min(at + 2)).collect();
                    taken.get(1).iter().for_each(|file| shell.redirect_to(file, taken[0] == ">>", actions));
                }
                if shell.budget.allows_command() {
                    shell.cmd_command(&words, actions);
                }
            }
            UNKNOWN.into()
        })
    }

    /// Replaces each `%NAME%`. A lone `%` is the variable of a `for`, whose value is not known.
    fn with_percent_variables(&self, line: &str) -> String {
        let (mut parts, mut text) = (line.split('%').peekable(), String::new());
        text.extend(parts.next());
        while let Some(name) = parts.next() {
            let value = match parts.next_if(|_| !name.contains(' ')) {
                Some(after) if name.eq_ignore_ascii_case("cd") => self.variable("PWD") + after,
                Some(after) => self.variable_in_any_case(name) + after,
                None => format!("{UNKNOWN}{name}"),
            };
            text.extend(self.budget.allows_text(&value).then_some(value));
        }
        text
    }

    fn cmd_command(&mut self, mut words: &[String], actions: &mut Vec<Action>) {
        // These words come before the command itself.
        while let Some((first, rest)) = words.split_first() {
            words = match first.to_lowercase().trim_start_matches('@') {
                "exist" | "defined" | "errorlevel" => rest.get(1..).unwrap_or_default(),
                "if" | "not" | "else" | "do" | "call" | "start" | "" => rest,
                word if word.contains("==") || word.starts_with('/') && !word[1..].contains('/') => rest,
                _ => break,
            };
        }
        let Some((first, rest)) = words.split_first() else { return };
        // A longer word that starts with a slash is a path.
        let is_switch = |word: &&String| word.starts_with('/') && word.split(['/', ':']).all(|part| part.len() <= 3);
        let recurses = rest.iter().filter(is_switch).any(|word| word.to_lowercase().contains("/s"));
        let paths: Vec<String> =
            rest.iter().filter(|word| !is_switch(word)).flat_map(|word| self.glob(word, false)).collect();
        let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
        let line: Arc<str> = word::shown(&words.join(" ")).into();
        match (first.to_lowercase().trim_start_matches('@'), &paths[..]) {
            ("echo" | "rem" | "cd" | "chdir", []) | ("echo" | "rem", _) => {}
            (name @ ("cd" | "chdir" | "pushd" | "popd"), _) => {
                self.change_folder(name, Some(paths.join(" ")).filter(|path| !path.is_empty()).as_deref())
            }
            ("set", _) => self.assign(&[rest.join(" ")]),
            ("del" | "erase", _) => {
                actions.extend(recurses.then_some(Action::RemoveSome));
                // Given a folder, it deletes the files in it.
                let is_folder = |path: &str| self.path(path).is_some_and(|path| path.is_dir());
                paths.iter().for_each(|path| {
                    self.change(path, if is_folder(path) { DeleteAll } else { Delete }, &line, actions)
                });
            }
            ("rd" | "rmdir", _) => paths
                .iter()
                .for_each(|path| self.change(path, if recurses { DeleteAll } else { Delete }, &line, actions)),
            ("md" | "mkdir", _) => self.new_folders(&paths, &line, actions),
            ("ren" | "rename", [sources @ .., _]) => {
                sources.iter().for_each(|path| self.change(path, MoveAway, &line, actions))
            }
            ("mklink", [link, ..]) => self.change(link, Replace, &line, actions),
            ("copy" | "xcopy", [source]) => self.put((&[source], "."), true, Overwrite, &line, actions),
            ("copy" | "xcopy", [sources @ .., target]) => self.put((sources, target), true, Overwrite, &line, actions),
            ("robocopy", [_, target, ..]) => self.change(&some_file_in(target), Edit, &line, actions),
            ("move", [sources @ .., target]) => {
                self.put((sources, target), true, Replace, &line, actions);
                sources.iter().for_each(|path| self.change(path, MoveAway, &line, actions));
            }
            (_, _) => {
                let words = [&[first.trim_start_matches('@').to_owned()], rest].concat();
                self.clone().program(&words, UNKNOWN.into(), actions);
            }
        }
    }
}
