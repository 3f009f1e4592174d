//! `tabs shell-init`, `tabs completions` and `tabs man`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap_complete::env::{CompleteEnv, Shells};
use serde_json::json;

use super::parser;
use crate::commands::ShellChange;
use crate::console::{Console, Exit};
use crate::os::{self, files};
use crate::util::error::{AtPath, Error, Result};
use crate::util::text;

const COMPLETE: &str = "TABS_COMPLETE";

/// Names a shell that `tabs` has scripts for.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    #[value(alias = "posix")]
    Bash,
    Zsh,
    Fish,
    Powershell,
}

/// Says where the function from `shell-init` wants the lines that it is to run afterwards.
#[derive(Clone, Default, clap::Args)]
pub struct Calling {
    #[arg(long, hide = true, requires = "shell_script")]
    shell: Option<Shell>,
    #[arg(long, hide = true, requires = "shell")]
    shell_script: Option<PathBuf>,
}

impl Shell {
    fn quote(self, word: &str) -> String {
        match self {
            Self::Bash | Self::Zsh => text::quote(word),
            Self::Fish => format!("'{}'", word.replace('\\', "\\\\").replace('\'', "\\'")),
            // Curly quotes end a string there too.
            Self::Powershell => format!(
                "'{}'",
                word.chars()
                    .flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c))))
                    .collect::<String>()
            ),
        }
    }

    fn set(self, name: &str, value: Option<&str>) -> String {
        match (self, value.map(|value| self.quote(value))) {
            (Self::Fish, Some(value)) => format!("set -gx {name} {value}\n"),
            (Self::Fish, None) => format!("set -e {name}\n"),
            (Self::Powershell, value) => format!("$env:{name} = {}\n", value.unwrap_or("$null".to_owned())),
            (_, Some(value)) => format!("export {name}={value}\n"),
            (_, None) => format!("unset {name}\n"),
        }
    }
}

impl Calling {
    /// Says whether that function made this call.
    pub fn is_wrapped(&self) -> bool {
        self.shell.is_some()
    }

    /// Has the calling shell change folder, and set or unset variables.
    pub fn tell(&self, change: &ShellChange) -> Result<()> {
        let (Some(shell), Some(script)) = (self.shell, &self.shell_script) else { return Ok(()) };
        let verb = if shell == Shell::Powershell { "Set-Location -LiteralPath" } else { "cd" };
        let cd = change.folder.as_ref().map(|folder| format!("{verb} {}\n", shell.quote(&folder.to_string_lossy())));
        let variables = change.variables.iter().map(|(name, value)| shell.set(name, value.as_deref()));
        std::fs::write(script, variables.chain(cd).collect::<String>()).at("write", script)
    }
}
fn binary() -> Result<String> {
    Ok(os::this_binary()?.to_string_lossy().into_owned())
}

fn answer(console: &Console, script: &str) -> Result<Exit> {
    console.print_bytes(script.as_bytes());
    console.finish(json!({ "script": script }))
}

/// Prints the function that lets `enter`, `cd` and `leave` change the shell's folder.
pub fn init(console: &Console, shell: Shell) -> Result<Exit> {
    let template = match shell {
        Shell::Bash | Shell::Zsh => include_str!("../../hooks/shell/posix.sh"),
        Shell::Fish => include_str!("../../hooks/shell/fish.fish"),
        Shell::Powershell => include_str!("../../hooks/shell/powershell.ps1"),
    };
    answer(console, &template.replace("@TABS@", &shell.quote(&binary()?)))
}

/// Prints the script that registers completions.
pub fn completions(console: &Console, shell: Shell) -> Result<Exit> {
    let name = clap::ValueEnum::to_possible_value(&shell).map(|value| value.get_name().to_owned()).unwrap_or_default();
    let (shells, mut script): (Shells, Vec<u8>) = (Shells::builtins(), Vec::new());
    let completer = shells.completer(&name).ok_or_else(|| Error::usage(format!("{name} has no completions")))?;
    completer
        .write_registration(COMPLETE, "tabs", "tabs", &binary()?, &mut script)
        .at("write", "the script".as_ref())?;
    answer(console, &String::from_utf8_lossy(&script))
}

/// Answers and exits if a shell's completion script is asking.
pub fn complete_if_asked() {
    if std::env::var_os(COMPLETE).is_some_and(|shell| shell != OsStr::new("")) {
        CompleteEnv::with_factory(parser::build).var(COMPLETE).complete();
    }
}

/// Writes the man pages into a folder.
pub fn man(console: &Console, target: &Path) -> Result<Exit> {
    files::make_folder(target)?;
    clap_mangen::generate_to(parser::build(), target).at("write", target)?;
    // `git tabs --help` looks for this one.
    files::write(&target.join("git-tabs.1"), ".so man1/tabs.1\n")?;
    console.say(format!("wrote the man pages to {}", target.display()));
    console.finish(json!({ "folder": target.to_string_lossy() }))
}
