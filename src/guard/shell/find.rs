//! Works out what `find` deletes and runs.

use std::sync::Arc;

use super::Action;
use super::walk::ShellState;
use super::word::UNKNOWN;
use crate::os::files;

/// The options of GNU's and BSD's `find` that go before the folders.
const OPTIONS: [&str; 8] = ["-H", "-L", "-P", "-E", "-X", "-d", "-s", "-x"];
/// Tests that pick out only some files, such as `-iname` and `-mtime`, have names that end like this.
const NARROWING: [&str; 8] = ["name", "path", "regex", "empty", "time", "min", "newer", "-xtype"];

fn is_exec(word: &str) -> bool {
    matches!(word, "-exec" | "-execdir" | "-ok" | "-okdir")
}

impl ShellState {
    /// Adds the actions of a `find` with these arguments: what it deletes, and the commands that it runs.
    pub fn find(&self, words: &[String], line: &Arc<str>, actions: &mut Vec<Action>) {
        let words = &words[words.iter().take_while(|word| OPTIONS.contains(&word.as_str())).count()..];
        let (roots, tests) = words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
        let command = |rest: &[String]| -> Vec<String> {
            let words = rest.iter().take_while(|word| !matches!(word.as_str(), ";" | "+"));
            words.map(|word| word.replace("{}", &UNKNOWN.to_string())).collect()
        };
        let commands: Vec<Vec<String>> = tests.split(|word| is_exec(word)).skip(1).map(command).collect();
        let removal = commands.iter().position(|words| {
            words.first().is_some_and(|first| files::name_of(first.as_ref()) == "rm") && words.contains(&UNKNOWN.into())
        });
        if removal.is_some() || tests.iter().any(|test| test == "-delete") {
            // With something to match it is a tidy-up; without, it empties the folder.
            let selective = tests.iter().any(|test| NARROWING.iter().any(|end| test.ends_with(end)))
                || tests.windows(2).any(|pair| pair == ["-type", "l"])
                || removal.is_some_and(|place| place > 0);
            actions.push(Action::RemoveSome);
            let roots = roots.iter().map(String::as_str).chain(roots.is_empty().then_some("."));
            roots.for_each(|root| self.remove(root, !selective, line, actions));
        }
        commands.iter().for_each(|words| drop(self.clone().program(words, UNKNOWN.into(), actions)));
    }
}
