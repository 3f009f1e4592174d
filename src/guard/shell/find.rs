//! Works out what `find` deletes and runs, and where the files lie that it and `grep` list.

use std::sync::Arc;

use super::super::options::{Style, Table};
use super::action::{Action, FileChange};
use super::change::{SOME_FILE, some_file_in};
use super::walk::ShellState;
use super::word::UNKNOWN;
use crate::os::files;

/// The options of GNU's and BSD's `find` that go before the folders.
const OPTIONS: [&str; 8] = ["-H", "-L", "-P", "-E", "-X", "-d", "-s", "-x"];
/// Tests that pick out only some files, such as `-iname` and `-mtime`, have names that end like this.
const NARROWING: [&str; 8] = ["name", "path", "regex", "empty", "time", "min", "newer", "-xtype"];

const GREP: Table =
    Table("files l|files-with-matches e|f|regexp= g|glob= t|type= T= m= A= B= C= include= exclude= exclude-dir=");

fn is_exec(word: &str) -> bool {
    matches!(word, "-exec" | "-execdir" | "-ok" | "-okdir")
}

impl ShellState {
    /// Adds the actions of a `find` with these arguments: what it deletes, and the commands that it runs. Returns
    /// what it would print.
    pub fn find(&self, words: &[String], line: &Arc<str>, actions: &mut Vec<Action>) -> String {
        let words = &words[words.iter().take_while(|word| OPTIONS.contains(&word.as_str())).count()..];
        let (roots, tests) = words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
        let roots: Vec<&str> = roots.iter().map(String::as_str).chain(roots.is_empty().then_some(".")).collect();
        let command = |rest: &[String]| -> Vec<String> {
            let words = rest.iter().take_while(|word| !matches!(word.as_str(), ";" | "+"));
            words.cloned().collect()
        };
        let commands: Vec<Vec<String>> = tests.split(|word| is_exec(word)).skip(1).map(command).collect();
        let removal = commands.iter().position(|words| {
            words.first().is_some_and(|first| files::name_of(first.as_ref()) == "rm") && words.contains(&"{}".into())
        });
        if removal.is_some() || tests.iter().any(|test| test == "-delete") {
            // With something to match it is a tidy-up; without, it empties the folder.
            let selective = tests.iter().any(|test| NARROWING.iter().any(|end| test.ends_with(end)))
                || tests.windows(2).any(|pair| pair == ["-type", "l"])
                || removal.is_some_and(|place| place > 0);
            actions.push(Action::RemoveSome);
            let change = if selective { FileChange::Delete } else { FileChange::DeleteAll };
            roots.iter().for_each(|root| self.change(root, change, line, actions));
        }
        for (root, words) in roots.iter().flat_map(|root| commands.iter().map(move |words| (root, words))) {
            let filled: Vec<String> = words.iter().map(|word| word.replace("{}", &some_file_in(root))).collect();
            self.clone().program(&filled, UNKNOWN.into(), actions);
        }
        roots.iter().map(|root| some_file_in(root) + "\n").collect()
    }

    /// Returns what `grep` or `rg` would print, as far as that is known: the names of files, or some of its input.
    pub fn grep(&self, words: &[String], input: &str) -> Option<String> {
        let options = GREP.read(words, Style::Gnu);
        if !options.has_any(&["files", "files-with-matches"]) {
            return input.contains(SOME_FILE).then(|| input.to_owned());
        }
        let paths = options.positional();
        let roots = paths.get(usize::from(!options.has_any(&["files", "regexp"]))..).unwrap_or_default();
        let printed = |root: &str| match self.path(root).is_some_and(|path| path.is_file()) {
            true => format!("{root}\n"),
            false => some_file_in(root) + "\n",
        };
        Some(roots.iter().copied().chain(roots.is_empty().then_some(".")).map(printed).collect())
    }
}
