//! Starts a tab's command in a tmux window, as that tab's owner.
//!
//! A window gets the variables of the tmux server, and tmux reads some arguments as its own. So the command and the
//! caller's variables go through a private file to a `tabs` in the window, which then becomes the command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::tmux::{PANE_VARIABLES, Pane};
use crate::os::{self, Lock, Process, ProcessId, Signal, files};
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Kind, Result};

/// The hidden command that runs in the window.
pub const LAUNCH: &str = "launch";

/// The shell line around it. If the command fails, and not by a signal as from `leave`, its last words stay to be read.
/// Tmux's own `remain-on-exit failed` needs the exit status, which some builds miss.
const KEEP_ON_FAILURE: &str = r#"trap : INT QUIT; "$@"; code=$?
if [ $code != 0 ] && [ $code -le 128 ]; then printf '\n[exit code %s; Enter closes this window]' $code; read -r _; fi"#;

/// How long a window may take to start.
const PATIENCE: Duration = Duration::from_secs(30);

/// What the `enter` asks for. It is the note in the file's lock.
#[derive(Serialize, Deserialize)]
struct Handover {
    shared: PathBuf,
    tab: TabId,
    /// The `enter`, which runs the tab until the window does.
    from: ProcessId,
    folder: OsString,
    program: OsString,
    arguments: Vec<OsString>,
    /// Each is set in turn, or removed.
    variables: Vec<(OsString, Option<OsString>)>,
}

/// Runs `command` in a new window, and returns once it has started. This process must be the tab's owner or its agent.
pub fn start(project: &Project, tab: &Tab, command: &Command) -> Result<Pane> {
    let inherited = std::env::vars_os().filter(|(name, _)| !PANE_VARIABLES.iter().any(|own| name == own));
    let changed = command.get_envs().map(|(name, value)| (name.into(), value.map(OsString::from)));
    let handover = Handover {
        shared: project.shared.root.clone(),
        tab: tab.id.clone(),
        from: ProcessId::own().ok_or_else(|| Error::new(Kind::Io, "this process cannot see itself"))?,
        folder: command.get_current_dir().unwrap_or(&project.shared.root).into(),
        program: command.get_program().into(),
        arguments: command.get_args().map(OsString::from).collect(),
        variables: inherited.map(|(name, value)| (name, Some(value))).chain(changed).collect(),
    };
    // A sandboxed command could replace the file in any other folder.
    let folder = project.state.protected_root();
    files::make_folder(&folder)?;
    let private = tempfile::Builder::new().prefix("window-").tempdir_in(&folder).at("write in", &folder)?;
    files::make_private_folder(private.path())?;
    let (path, request) = (private.path().join("handover"), serde_json::to_string(&handover).unwrap_or_default());
    Lock::wait(&path)?.set_note(&request)?;
    let launch: [OsString; 3] = [os::this_binary()?.into(), LAUNCH.into(), path.clone().into()];
    let pane =
        Pane::open(project, tab, &[&["sh", "-c", KEEP_ON_FAILURE, "sh"].map(OsString::from)[..], &launch].concat())?;
    let (shell, start) = (Process::find(pane.pid), Instant::now());
    let error = loop {
        let is_over = !shell.as_ref().is_some_and(Process::still_runs) || start.elapsed() > PATIENCE;
        // The window's process holds the lock until it has become the command, or has failed to.
        let lock = Lock::wait(&path)?;
        match lock.note()? {
            note if note.is_empty() => return Ok(pane),
            note if note != request => break serde_json::from_str(&note).unwrap_or(Error::new(Kind::Io, note)),
            _ if is_over => {
                break lock.set_note("").map(|()| Error::new(Kind::Io, "the new window has not run the command"))?;
            }
            _ => drop(lock),
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    shell.iter().for_each(|shell| shell.id().signal(Signal::Terminate));
    Err(error)
}

/// Takes the tab over and becomes its command. It returns only if that fails, and then has told the `enter` why.
pub fn take_over(path: &Path) -> Result<()> {
    let lock = Lock::wait(path)?;
    let handover: Handover = serde_json::from_str(&lock.note()?).map_err(|it| Error::from_source(Kind::Usage, it))?;
    let project = Project::discover(&handover.shared)?;
    let pass = |from: Option<&ProcessId>, to: Option<&ProcessId>| {
        Tab::edit(&project, &handover.tab, |tab| {
            let places = [&mut tab.owner, &mut tab.agent, &mut tab.launched];
            places.into_iter().filter(|place| place.as_ref() == from).for_each(|place| *place = to.cloned());
            Ok(())
        })
    };
    let this = ProcessId::own().map(|this| ProcessId { name: files::name_of(handover.program.as_ref()), ..this });
    let mut command = os::command(&handover.program);
    command.args(&handover.arguments).current_dir(&handover.folder).env_clear();
    command.envs(std::env::vars_os().filter(|(name, _)| PANE_VARIABLES.iter().any(|own| name == own)));
    for (name, value) in &handover.variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let mut run = || {
        pass(Some(&handover.from), this.as_ref())?;
        lock.set_note("")?;
        let failure = Err(os::replace_with(&mut command)).at("run", handover.program.as_ref());
        pass(this.as_ref(), Some(&handover.from)).and(failure)
    };
    run().inspect_err(|error: &Error| drop(lock.set_note(&serde_json::to_string(error).unwrap_or_default())))
}
