//! `tabs shell-init`, `tabs completions` and `tabs man`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use clap_complete::env::{CompleteEnv, Shells};
use serde_json::json;

use super::{Cli, Exit, Ui};
use crate::os::{self, files};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Result};
use crate::util::text;

const COMPLETE: &str = "TABS_COMPLETE";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    #[value(alias = "posix")]
    Bash,
    Zsh,
    Fish,
    Powershell,
}

/// Where the function from `shell-init` wants the lines that it is to run afterwards.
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
    pub fn is_wrapped(&self) -> bool {
        self.shell.is_some()
    }

    /// Has the calling shell change folder, and set or unset variables.
    pub fn tell<'a>(
        &self,
        folder: Option<&Path>,
        variables: impl Iterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<()> {
        let (Some(shell), Some(script)) = (self.shell, &self.shell_script) else { return Ok(()) };
        let verb = if shell == Shell::Powershell { "Set-Location -LiteralPath" } else { "cd" };
        let cd = folder.map(|folder| format!("{verb} {}\n", shell.quote(&folder.to_string_lossy())));
        std::fs::write(script, variables.map(|(name, value)| shell.set(name, value)).chain(cd).collect::<String>())
            .at("write", script)
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(value_name = "SHELL", ignore_case = true)]
    kind: Shell,
}

fn binary() -> Result<String> {
    Ok(os::this_binary()?.to_string_lossy().into_owned())
}

fn answer(ui: &Ui, script: &str) -> Result<Exit> {
    if !ui.json {
        ui.write(script.as_bytes());
    }
    ui.finish(json!({ "script": script }))
}

pub fn init(ui: &Ui, args: &Args) -> Result<Exit> {
    let template = match args.kind {
        Shell::Bash | Shell::Zsh => include_str!("../../hooks/shell/posix.sh"),
        Shell::Fish => include_str!("../../hooks/shell/fish.fish"),
        Shell::Powershell => include_str!("../../hooks/shell/powershell.ps1"),
    };
    answer(ui, &template.replace("@TABS@", &args.kind.quote(&binary()?)))
}

pub fn completions(ui: &Ui, args: &Args) -> Result<Exit> {
    let name =
        clap::ValueEnum::to_possible_value(&args.kind).map(|value| value.get_name().to_owned()).unwrap_or_default();
    let (shells, mut script): (Shells, Vec<u8>) = (Shells::builtins(), Vec::new());
    let completer = shells.completer(&name).ok_or_else(|| Error::usage(format!("{name} has no completions")))?;
    completer
        .write_registration(COMPLETE, "tabs", "tabs", &binary()?, &mut script)
        .at("write", "the script".as_ref())?;
    answer(ui, &String::from_utf8_lossy(&script))
}

/// Answers and exits if a shell's completion script is asking.
pub fn complete_if_asked() {
    if std::env::var_os(COMPLETE).is_some_and(|shell| shell != OsStr::new("")) {
        CompleteEnv::with_factory(Cli::command).var(COMPLETE).complete();
    }
}

pub fn tab_ids() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let tabs = Project::discover(".".as_ref()).and_then(|project| Tab::all(&project)).unwrap_or_default();
        tabs.iter()
            .map(|tab| {
                CompletionCandidate::new(tab.id.as_str())
                    .help(tab.task.as_deref().map(|task| text::one_line(task).into()))
            })
            .collect::<Vec<_>>()
    })
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to write them, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    target: PathBuf,
}

pub fn man(ui: &Ui, args: &ManArgs) -> Result<Exit> {
    files::make_folder(&args.target)?;
    clap_mangen::generate_to(Cli::command(), &args.target).at("write", &args.target)?;
    // `git tabs --help` looks for this one.
    files::write(&args.target.join("git-tabs.1"), ".so man1/tabs.1\n")?;
    ui.say(format!("wrote the man pages to {}", args.target.display()));
    ui.finish(json!({ "folder": args.target.to_string_lossy() }))
}
