//! Finds and runs programs as Git Bash would.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Error, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

/// The names of shells that only this system has.
pub const OWN_SHELLS: &[&str] = &["cmd", "powershell"];
/// The names of programs that serve many sessions, and that only this system has.
pub const OWN_SERVERS: &[&str] = &["explorer", "services", "svchost", "wininit", "windowsterminal"];

/// Starts building a command for a program that a user named, or for `sh`. Rust by itself finds only `.exe` files,
/// whereas npm installs `.cmd` files and projects have `#!` scripts.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let program: &Path = program.as_ref().as_ref();
    if program == Path::new("sh") {
        return shell();
    }
    match locate(program) {
        Some(script) if is_script(&script) => {
            let mut command: Command = shell();
            command.args(["-c", r#"exec "$0" "$@""#]).arg(&*super::slashed(&script));
            command
        }
        found => Command::new(found.as_deref().unwrap_or(program)),
    }
}

fn is_script(file: &Path) -> bool {
    let mut start: [u8; 2] = [0; 2];
    File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

fn locate(program: &Path) -> Option<PathBuf> {
    let folders: Vec<PathBuf> = if program.components().count() > 1 { vec![PathBuf::new()] } else { search_path() };
    let candidates =
        |folder: &PathBuf| ["exe", "cmd", "bat", ""].map(|end| folder.join(program).with_added_extension(end));
    folders.iter().flat_map(candidates).find(|file| file.is_file())
}

/// Finds `sh`. Outside Git Bash only git is on PATH, and its `bin\sh.exe` puts the other Unix tools there.
fn shell() -> Command {
    let beside_git = || {
        let git: PathBuf = locate("git".as_ref())?;
        git.ancestors().skip(2).take(2).map(|top| top.join("bin/sh.exe")).find(|file| file.is_file())
    };
    Command::new(locate("sh.exe".as_ref()).or_else(beside_git).unwrap_or_else(|| "sh".into()))
}

/// Runs `command` and exits with its code. There is no `exec`, so this process stands in for the command, and each ends
/// with the other.
pub fn replace_with(command: &mut Command) -> Error {
    let mut child: Child = match super::signals::catch_console_events().and_then(|()| command.spawn()) {
        Ok(child) => child,
        Err(error) => return error,
    };
    let _tie = super::job::tie(&child);
    // An open folder cannot be removed, and the command may be about to leave this one.
    let _ = std::env::set_current_dir(std::env::temp_dir());
    std::process::exit(child.wait().ok().and_then(|status| status.code()).unwrap_or(1))
}

/// Runs `main` on a thread with 8 MiB of stack, since the first thread has only 1 MiB here.
pub fn with_usual_stack<T: Send + 'static>(main: fn() -> T) -> T {
    match std::thread::Builder::new().name("main".to_owned()).stack_size(8 << 20).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => main(),
    }
}
