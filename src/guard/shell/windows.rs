//! The programs by which a line starts another shell on Windows: `wsl`, `cmd` and PowerShell.

use base64::Engine;

use super::super::options::{Style, Table};
use super::action::Action;
use super::walk::ShellState;
use super::word::UNKNOWN;

const WSL: Table = Table("e|exec cd= d|distribution= distribution-id= u|user= shell-type=");

/// The options of `pwsh` and `powershell` that take a value, each with the shortest start that stands for it.
const POWERSHELL: [(&str, &str); 17] = [
    ("command", "c"),
    ("commandwithargs", "commandw"),
    ("cwa", "cwa"),
    ("encodedcommand", "e"),
    ("ec", "ec"),
    ("file", "f"),
    ("workingdirectory", "wo"),
    ("wd", "wd"),
    ("executionpolicy", "ex"),
    ("ep", "ep"),
    ("windowstyle", "w"),
    ("inputformat", "inp"),
    ("if", "if"),
    ("outputformat", "o"),
    ("of", "of"),
    ("configurationname", "config"),
    ("settingsfile", "settings"),
];

/// Splits a Windows command line at the spaces outside double quotes.
pub fn split(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = line.split(|c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect()
}

/// Joins arguments into the line that `wsl` or `cmd` hands to its shell. A lone argument is that line.
fn join(words: &[String]) -> String {
    let quoted = |word: &String| match words.len() > 1 && word.contains(char::is_whitespace) {
        true => format!("\"{}\"", word.replace('"', "\\\"")),
        false => word.clone(),
    };
    words.iter().map(quoted).collect::<Vec<String>>().join(" ")
}

/// Reads the value of `-EncodedCommand`, which is UTF-16 in Base64.
fn decode(word: &str) -> Option<String> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(word.split_whitespace().collect::<String>()).ok()?;
    String::from_utf16(&bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect::<Vec<u16>>()).ok()
}

impl ShellState {
    /// Follows the command that `wsl` runs. Like the other methods here, it returns what that would print.
    pub fn wsl(&mut self, words: &[String], input: String, actions: &mut Vec<Action>) -> String {
        self.has_windows_paths = false;
        let home = self.variable("HOME");
        let at_home = words.first().is_some_and(|word| word == "~" || *word == home);
        let options = WSL.read(&words[usize::from(at_home)..], Style::Leading);
        if let Some(folder) = options.value("cd").or(at_home.then_some("~")) {
            // The home folder in Linux is not this user's on Windows.
            self.change_folder("cd", Some(&folder.replace('~', &UNKNOWN.to_string())));
        }
        match options.rest {
            [] => self.shell(&[], &input, actions),
            command if options.has("exec") => self.program(command, input, actions),
            command => self.script(&join(command), actions),
        }
    }

    /// Follows the line that `cmd /c` runs. Git Bash needs that option written as `//c`.
    pub fn start_cmd(&mut self, words: &[String], actions: &mut Vec<Action>) -> String {
        let runs =
            |word: &String| word.starts_with('/') && matches!(&*word.trim_start_matches('/').to_lowercase(), "c" | "k");
        match words.iter().position(runs) {
            Some(at) => self.cmd(&join(&words[at + 1..]), actions),
            None => UNKNOWN.into(),
        }
    }

    /// Follows the script that `pwsh` or `powershell` is given on its command line or as its input.
    pub fn start_powershell(&mut self, name: &str, words: &[String], input: &str, actions: &mut Vec<Action>) -> String {
        let mut rest = words;
        let script = loop {
            let Some((word, after)) = rest.split_first() else { break input.to_owned() };
            let option = word.trim_start_matches(['-', '/']).to_lowercase();
            let known = POWERSHELL.iter().find(|(full, least)| full.starts_with(&option) && option.starts_with(least));
            match (known.map(|(full, _)| *full), after) {
                _ if word == "-" => break input.to_owned(),
                // Without an option, `pwsh` takes a file and `powershell` a command.
                _ if !word.starts_with(['-', '/']) || option.contains(['/', '.']) => {
                    break if name == "powershell" { rest.join(" ") } else { UNKNOWN.into() };
                }
                (Some("command" | "file"), [only]) if only == "-" => break input.to_owned(),
                (Some("command"), _) => break after.join(" "),
                (Some("commandwithargs" | "cwa"), [script, ..]) => break script.clone(),
                (Some("file"), _) => break UNKNOWN.into(),
                (Some("encodedcommand" | "ec"), [text, ..]) => match decode(text) {
                    Some(script) => break script,
                    None => {
                        actions.push(Action::Unparsed("its encoded command cannot be read".to_owned()));
                        break UNKNOWN.into();
                    }
                },
                (Some(full), [value, more @ ..]) => {
                    if matches!(full, "workingdirectory" | "wd") {
                        self.change_folder("cd", Some(value));
                    }
                    rest = more;
                }
                _ => rest = after,
            }
        };
        if script.starts_with(UNKNOWN) { script } else { self.powershell(&script.replace("\r\n", "\n"), actions) }
    }
}
