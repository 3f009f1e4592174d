//! Permissions, links, signals and `exec` on Unix.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;

use rustix::io::Errno;
use rustix::process;

use super::{Pid, ProcessId, Signal};

/// The file that discards what is written to it.
pub const NULL_DEVICE: &str = "/dev/null";
/// Whether a name such as `NUL`, `C:x` or `a\b` means something else than a file of that name.
pub const HAS_WINDOWS_NAMES: bool = false;
/// Whether git may list files that lie behind a link to a folder.
pub const GIT_FOLLOWS_JUNCTIONS: bool = false;
/// The names of shells that only this system has.
pub const OWN_SHELLS: &[&str] = &[];
/// The names of programs that serve many sessions, and that only this system has.
pub const OWN_SERVERS: &[&str] = &[];

/// Turns the bytes of a name from git into a path.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Returns the bytes of a path, as git would store them.
pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Returns the path with `/` between its parts, as git and shell scripts need it.
pub fn slashed(path: &Path) -> Cow<'_, Path> {
    path.into()
}

/// Returns the path that a word in a POSIX shell's line stands for.
pub fn shell_path(word: &str) -> Cow<'_, Path> {
    Path::new(word).into()
}

/// Tells whether git would run this file as a hook.
pub fn is_runnable(metadata: &Metadata) -> bool {
    is_executable(metadata)
}

/// Tells whether this is a file that its owner may execute.
pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o100 != 0
}

/// Tells whether this is a file that only its owner has access to.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o077 == 0
}

/// Removes all permissions but the owner's.
pub fn make_private(path: &Path) -> std::io::Result<()> {
    let mode = path.metadata()?.mode();
    if mode & 0o077 == 0 { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(mode & 0o700)) }
}

/// Sets `options` to create a file that only its owner can read.
pub fn create_private(options: &mut fs::OpenOptions) -> &mut fs::OpenOptions {
    options.mode(0o600)
}

/// Waits until a file's content, or a folder's list of names, is on the disk.
pub fn flush(path: &Path) -> std::io::Result<()> {
    let file = fs::File::open(path)?;
    // The standard library asks macOS for a full flush, which its network file systems refuse.
    match file.sync_all().or_else(|error| if cannot_flush(&error) { Ok(rustix::fs::fsync(&file)?) } else { Err(error) })
    {
        Err(error) if cannot_flush(&error) => Ok(()),
        flushed => flushed,
    }
}

/// Tells whether the file system offers no such flush, as opposed to having failed at one.
fn cannot_flush(error: &std::io::Error) -> bool {
    Errno::from_io_error(error).is_some_and(|errno| [Errno::INVAL, Errno::NOTSUP, Errno::NOSYS].contains(&errno))
}

/// Lets the umask decide a temporary file's permissions, where tempfile would make it private.
pub fn use_default_permissions(builder: &mut tempfile::Builder, executable: bool) {
    builder.permissions(Permissions::from_mode(if executable { 0o777 } else { 0o666 }));
}

/// Creates a symbolic link at `link` that points to `target`.
pub fn symlink(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Runs a file operation. Windows repeats it while another program's open handle may be in the way; Unix has no need
/// to.
pub fn patiently<T>(mut operation: impl FnMut() -> std::io::Result<T>) -> std::io::Result<T> {
    operation()
}

/// Tells whether some process is known to have this file open. On Unix that is never known.
pub fn is_held_open(_path: &Path) -> bool {
    false
}

/// Removes whatever `metadata` describes, and follows no link.
pub fn remove(path: &Path, metadata: &Metadata) -> std::io::Result<()> {
    if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

/// Lets the owner list a folder and delete from it.
pub fn make_writable_folder(path: &Path) -> std::io::Result<()> {
    let found = path.symlink_metadata()?;
    if !found.is_dir() || found.mode() & 0o700 == 0o700 {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(found.mode() | 0o700))
}

/// Tells whether a file system is mounted on this folder.
pub fn is_mount_point(folder: &Path) -> bool {
    // A bind mount has the device of its source, and a btrfs subvolume one of its own.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
        if let Ok(answer) = statx(CWD, folder, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
            && answer.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT)
        {
            return answer.stx_attributes.contains(StatxAttributes::MOUNT_ROOT);
        }
    }
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    device(folder).zip(folder.parent().and_then(device)).is_some_and(|(own, parents)| own != parents)
}

/// Tells whether a path cannot be renamed over even where its folder can be written: something is mounted on it, it is
/// immutable, or a sandbox's rule names it.
pub fn is_pinned(path: &Path) -> bool {
    // Permission bits give another error, and do not stand in the way of a rename.
    let is_denied = || rustix::fs::access(path, rustix::fs::Access::WRITE_OK) == Err(Errno::PERM);
    !path.is_symlink() && (is_mount_point(path) || is_denied())
}

/// Tells whether this is a device, as where a sandbox has mounted the null device over a path to keep it from use.
pub fn is_device(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type())
}

/// Sets `options` to fail on a symbolic link, instead of opening what it points to.
pub(super) fn refuse_link(options: &mut fs::OpenOptions) {
    options.custom_flags(rustix::fs::OFlags::NOFOLLOW.bits().cast_signed());
}

/// Tells whether two sets of metadata describe one file.
pub(super) fn same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Returns a file's inode number.
pub fn inode(metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// A value that changes whenever a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stamp([i64; 4]);

impl Stamp {
    /// Makes the stamp from a file's inode, size and change time.
    pub fn of(metadata: &Metadata) -> Self {
        Self([metadata.ino() as i64, metadata.size() as i64, metadata.ctime(), metadata.ctime_nsec()])
    }
}

fn native(pid: Pid) -> Option<process::Pid> {
    process::Pid::from_raw(i32::try_from(pid).ok()?)
}

/// Tells whether the kernel says that no such process exists. Any other answer counts as false.
pub fn is_gone(pid: Pid) -> bool {
    native(pid).is_none_or(|pid| process::test_kill_process(pid) == Err(Errno::SRCH))
}

/// Ends this process with no clean-up at all.
pub fn die() -> ! {
    let _ = process::kill_process(process::getpid(), process::Signal::KILL);
    std::process::abort()
}

/// Starts building a command for a program that a user named, or for `sh`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}

/// Runs `main` with 8 MiB of stack, as is usual here.
pub fn with_usual_stack<T: Send + 'static>(main: fn() -> T) -> T {
    main()
}

/// Replaces this process with `command`, keeping its identity. It returns only on failure.
pub fn replace_with(command: &mut Command) -> std::io::Error {
    command.exec()
}

/// Returns the width of the terminal in columns, or `None` unless stdout is one.
pub fn terminal_width() -> Option<usize> {
    rustix::termios::tcgetwinsize(std::io::stdout()).ok().map(|size| size.ws_col.into()).filter(|width| *width > 0)
}

/// Sends a signal to a process's pid. The caller has checked that it is still that process.
pub(super) fn send(target: &ProcessId, signal: Signal) {
    let signal = match signal {
        Signal::Terminate => process::Signal::TERM,
        Signal::Interrupt => process::Signal::INT,
        Signal::Quit => process::Signal::QUIT,
        Signal::Continue => process::Signal::CONT,
        Signal::Pipe => process::Signal::PIPE,
        Signal::Kill => process::Signal::KILL,
    };
    // The callers watch for the process to end, which is the only answer that counts.
    let _ = native(target.pid).map(|pid| process::kill_process(pid, signal));
}

/// Points stderr at the null device, so that whoever reads it no longer waits for this process.
pub fn close_stderr() {
    let _ = fs::File::create(NULL_DEVICE).map(rustix::stdio::dup2_stderr);
}

/// Returns an exit code as a shell reports it: 128 plus the signal's number, if one ended the process.
pub fn exit_code(status: std::process::ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Returns the id of a process's group.
pub fn group_of(pid: Pid) -> Option<Pid> {
    let pid = process::Pid::from_raw(pid.try_into().ok()?)?;
    process::getpgid(Some(pid)).ok()?.as_raw_pid().try_into().ok()
}

/// Connects to a socket of git's.
pub fn connect(path: &Path) -> std::io::Result<std::os::unix::net::UnixStream> {
    std::os::unix::net::UnixStream::connect(path)
}
