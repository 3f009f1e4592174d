//! A file system that ignores letter case and Unicode composition, for as long as a test needs one.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::lab::{Lab, wait_until};

pub struct Mount {
    server: Child,
    pub folder: PathBuf,
    _temp: TempDir,
}

impl Mount {
    pub fn new() -> Self {
        let temp: TempDir = tempfile::tempdir().unwrap();
        let [stored, folder]: [PathBuf; 2] =
            ["stored", "mount"].map(|name| temp.path().canonicalize().unwrap().join(name));
        [&stored, &folder].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        let script: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/portability/caseless.py");
        let mut server: Child = Command::new("/usr/bin/python3").arg(script).args([&stored, &folder]).spawn().unwrap();
        wait_until("the mount", || {
            assert_eq!(server.try_wait().unwrap(), None, "this needs python3-fusepy and /dev/fuse");
            folder.metadata().unwrap().dev() != stored.metadata().unwrap().dev()
        });
        Self { server, folder, _temp: temp }
    }

    /// Its worktrees are on this file system too.
    pub fn lab(&self, name: &str) -> Lab {
        let lab: Lab = Lab::with(self.folder.join(name).to_str().unwrap(), &[]);
        assert_eq!(lab.git(&["config", "core.ignoreCase"]), "true");
        lab
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.server), Signal::TERM).unwrap();
        self.server.wait().unwrap();
    }
}
