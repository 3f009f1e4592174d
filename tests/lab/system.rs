//! What the tests ask of the operating system, in one way for all of them.

use std::path::Path;
use std::process::{Child, Command};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

fn look<T>(which: ProcessesToUpdate, at: impl FnMut(&Process) -> Option<T>) -> Vec<T> {
    let (mut system, always) = (System::new().unwrap(), UpdateKind::Always);
    let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(always).with_cwd(always).with_environ(always);
    system.refresh_processes_specifics(which, true, details);
    let has_ended = |process: &&Process| matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead);
    system.processes().values().filter(|process| !has_ended(process)).filter_map(at).collect()
}

fn one<T>(pid: u64, at: impl Fn(&Process) -> T) -> Option<T> {
    look(ProcessesToUpdate::Some(&[Pid::from(pid as usize)]), |process| Some(at(process))).pop()
}

fn pids(fits: impl Fn(&Process) -> bool) -> Vec<u64> {
    look(ProcessesToUpdate::All, |process| fits(process).then(|| process.pid().as_u32().into()))
}

fn name(process: &Process) -> String {
    process.name().to_string_lossy().trim_end_matches(".exe").to_owned()
}

fn line(process: &Process) -> String {
    process.cmd().join(" ".as_ref()).to_string_lossy().into_owned()
}

pub fn is_running(pid: u64) -> bool {
    one(pid, |_| ()).is_some()
}

pub fn name_of(pid: u64) -> Option<String> {
    one(pid, name)
}

/// Tells whether this is a `tabs` whose command line holds `words`. One that is ending has no command line any more.
pub fn is_tabs_with(pid: u64, words: &str) -> bool {
    one(pid, |process| line(process).contains(words) || name(process) == "tabs" && process.cmd().is_empty())
        == Some(true)
}

/// Lists the processes whose command line holds `words`.
pub fn with_words(words: &str) -> Vec<u64> {
    pids(|process| line(process).contains(words))
}

/// Lists the processes that were started with this `HOME`.
pub fn with_home(home: &Path) -> Vec<u64> {
    let pair = format!("HOME={}", home.display());
    pids(|process| process.environ().iter().any(|found| *found == *pair))
}

/// Lists the `tabs` processes whose current folder lies below `folder`.
pub fn tabs_below(folder: &Path) -> Vec<u64> {
    pids(|process| name(process) == "tabs" && process.cwd().is_some_and(|it| it != folder && it.starts_with(folder)))
}

/// Returns a command with no variables but `PATH`, this `HOME`, and those without which Windows starts no program.
pub fn clean(program: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home).current_dir(home);
    if cfg!(windows) {
        let needed = ["SystemRoot", "ComSpec", "PATHEXT", "TEMP", "TMP"];
        command.envs(needed.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(["USERPROFILE", "APPDATA", "LOCALAPPDATA"].map(|name| (name, home)));
    }
    command
}

/// Has a command start a process group of its own.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    return std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    return std::os::windows::process::CommandExt::creation_flags(
        command,
        windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP,
    );
}

/// Kills a child that is [`in_own_group`], with all that it has started.
pub fn kill_group(child: &Child) {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL);
    #[cfg(windows)]
    let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &child.id().to_string()]).output();
}

/// On Windows this takes the right to make links, which GitHub's runners have.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, link).unwrap();
    #[cfg(windows)]
    match link.as_ref().with_file_name(target.as_ref()).is_dir() {
        true => std::os::windows::fs::symlink_dir(target, link).unwrap(),
        false => std::os::windows::fs::symlink_file(target, link).unwrap(),
    }
}
