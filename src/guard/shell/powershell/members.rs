//! What the properties and methods of .NET do, as in `$file.Delete()` and `[IO.File]::WriteAllText(…)`.

use std::path::Path;

use super::super::action::{Action, FileChange};
use super::super::program::PIDS;
use super::super::word::{self, UNKNOWN};
use super::PowerShell;
use super::cmdlets::some_of;
use super::value::{Value, one, texts};
use crate::os::files;

impl PowerShell<'_> {
    /// Follows the property or method `name` of each of `owners`.
    pub fn member(&mut self, owners: &[Value], name: &str, arguments: &[Value]) -> Vec<Value> {
        match name {
            "foreach" => self.for_each("_", owners, arguments),
            "where" | "" => some_of(owners),
            _ => owners.iter().flat_map(|owner| self.member_of(owner, name, &texts(arguments))).collect(),
        }
    }

    fn member_of(&mut self, owner: &Value, name: &str, arguments: &[String]) -> Vec<Value> {
        let text = owner.text();
        match (owner, name) {
            (Value::Table(table), _)
                if let Some((_, values)) = table.iter().find(|(key, _)| key.to_lowercase() == name) =>
            {
                return values.clone();
            }
            (Value::Block(script), "invoke") => return self.script(script),
            (_, "kill") if text.contains(PIDS) => {
                self.actions.push(Action::KillByName { line: "….Kill()".to_owned() })
            }
            _ if text.contains(PIDS) => return one(PIDS),
            (_, "fullname" | "path" | "pspath" | "providerpath" | "tostring" | "trim") => return vec![owner.clone()],
            (Value::Item(_), "name") => return one(files::name_of(Path::new(&text))),
            (Value::Item(_), "directory" | "directoryname" | "parent") if !text.contains(UNKNOWN) => {
                return Path::new(&text)
                    .parent()
                    .map(|up| Value::Item(up.to_string_lossy().into_owned()))
                    .into_iter()
                    .collect();
            }
            (Value::Text(_), _) if text.starts_with('[') => {
                let class = text.trim_matches(['[', ']']).to_lowercase();
                if matches!((class.trim_start_matches("system."), name), ("io.path", "combine" | "join")) {
                    return one(arguments.join("/"));
                }
                if matches!(class.trim_start_matches("system."), "io.file" | "io.directory") {
                    self.file_method(&format!("{text}::{name}"), name, arguments);
                }
            }
            (_, "delete" | "moveto" | "copyto") => {
                self.file_method(name, name.trim_end_matches("to"), &[&[text], arguments].concat())
            }
            _ => {}
        }
        one(UNKNOWN)
    }

    /// Adds the actions of a method whose first arguments are paths. `shown` names the method in a refusal.
    fn file_method(&mut self, shown: &str, name: &str, paths: &[String]) {
        let changes: &[Option<FileChange>] = match name {
            "delete" => &[Some(FileChange::DeleteAll)],
            "copy" => &[None, Some(FileChange::Overwrite)],
            "move" => &[Some(FileChange::MoveAway), Some(FileChange::Replace)],
            _ if name.starts_with("append") || name == "createdirectory" => &[Some(FileChange::Add)],
            _ if name.starts_with("write") || name.starts_with("create") => &[Some(FileChange::Overwrite)],
            _ => return,
        };
        let mut process = self.shell.clone();
        process.folder.clone_from(&self.start);
        for (path, change) in paths.iter().zip(changes).filter_map(|(path, change)| Some((path, (*change)?))) {
            process.change(path, change, &format!("{shown}({})", word::shown(path)).into(), self.actions);
        }
    }
}
