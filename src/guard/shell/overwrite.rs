//! Programs that delete or overwrite the files that they are given.

use std::path::Path;
use std::sync::Arc;

use super::super::options::{Style, Table};
use super::Action;
use super::walk::ShellState;
use crate::os::files;

const PROGRAMS: &[(&str, &str)] = &[
    ("rm rmdir unlink", "r|R|recursive"),
    ("shred", "n|iterations= s|size= random-source="),
    ("truncate", "s|size= r|reference="),
    ("mv cp install ln", "t|target-directory= T|no-target-directory S|suffix= m|mode= o|owner= g|group="),
    ("tee", "a|append"),
    ("sed gsed", "i|in-place? e|expression= f|file= l|line-length="),
    ("dd", ""),
];

impl ShellState {
    /// Adds the actions of a program that deletes or overwrites its arguments. Returns false if `name` is no such
    /// program.
    pub fn overwrite(
        &self,
        name: &str,
        words: &[String],
        line: impl Fn() -> String,
        actions: &mut Vec<Action>,
    ) -> bool {
        let Some((_, table)) = PROGRAMS.iter().find(|(names, _)| names.split(' ').any(|known| known == name)) else {
            return false;
        };
        let options = Table(table).read(words, Style::Gnu);
        let line = line().into();
        let mut paths = options.positional();
        match name {
            "tee" if options.has("append") => paths.clear(),
            "sed" | "gsed" if !options.has("in-place") => paths.clear(),
            "sed" | "gsed" if !options.has_any(&["expression", "file"]) && !paths.is_empty() => drop(paths.remove(0)),
            "dd" => paths = paths.iter().filter_map(|word| word.strip_prefix("of=")).collect(),
            "mv" | "cp" | "install" | "ln" => {
                let Some(target) = options.value("target-directory").or_else(|| paths.pop()) else { return true };
                let is_folder =
                    !options.has("no-target-directory") && self.path(target).is_some_and(|path| path.is_dir());
                for source in &paths {
                    let inside = format!("{target}/{}", files::name_of(Path::new(source)));
                    self.remove(if is_folder { &inside } else { target }, false, &line, actions);
                }
                paths.retain(|_| name == "mv");
            }
            _ => {}
        }
        if matches!(name, "rm" | "rmdir" | "unlink" | "shred" | "truncate")
            && paths.iter().any(|word| self.path(word).is_none())
        {
            actions.push(Action::RemoveSome);
        }
        let first = actions.len();
        paths.iter().for_each(|word| self.remove(word, name == "mv" || options.has("recursive"), &line, actions));
        for action in &mut actions[first..] {
            if let Action::Remove { survives, .. } = action {
                *survives = matches!(name, "mv" | "sed" | "gsed");
            }
        }
        true
    }

    /// Adds the action of deleting or overwriting the path that `word` names, if that path is known.
    pub fn remove(&self, word: &str, whole: bool, line: &Arc<str>, actions: &mut Vec<Action>) {
        let follows_link = word.ends_with('/') || line.starts_with('>');
        let resolve = if follows_link { files::resolve } else { files::resolve_parent };
        actions.extend(self.path(word).map(|path| Action::Remove {
            path: resolve(&path),
            whole,
            survives: false,
            line: line.clone(),
        }));
        if Path::new(word).is_relative() {
            actions.extend(self.left_in.clone().map(Action::RemoveSomeIn));
        }
    }
}
