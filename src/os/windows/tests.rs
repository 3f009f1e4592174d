use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use super::*;
use crate::os::files;

#[test]
fn a_rename_is_tried_again_until_the_file_is_let_go() {
    let folder: tempfile::TempDir = tempfile::tempdir().unwrap();
    let [from, to]: [PathBuf; 2] = ["from", "to"].map(|name| folder.path().join(name));
    files::write(&from, "text").unwrap();
    let mut scanner: Option<File> = File::options().read(true).share_mode(0).open(&from).ok();
    assert!(files::remove(&from).is_err(), "patience has an end");
    let mut tries: u32 = 0;
    let rename = || {
        tries += 1;
        std::fs::rename(&from, &to).inspect_err(|_| scanner = None)
    };
    patiently(rename).unwrap();
    assert!(tries > 1 && to.exists());
}

#[test]
fn a_junction_is_never_followed() {
    let folder: tempfile::TempDir = tempfile::tempdir().unwrap();
    let [outside, tree]: [PathBuf; 2] = ["outside", "tree"].map(|name| folder.path().join(name));
    files::write(&outside.join("precious"), "text").unwrap();
    files::make_folder(&tree).unwrap();
    let links: [PathBuf; 2] = ["a", "b"].map(|name| tree.join(name));
    links.iter().for_each(|link| junction::create(&outside, link).unwrap());
    assert!(links[0].join("precious").exists());
    assert_eq!(files::walk(&tree).unwrap(), links);
    files::remove(&links[0]).unwrap();
    files::remove(&tree).unwrap();
    assert!(!tree.exists() && outside.join("precious").exists());
}

#[test]
fn paths_cross_to_the_shell_and_back() {
    for (native, for_shell) in [(r"C:\a b\c", "C:/a b/c"), (r"\\?\C:\a", "C:/a"), (r"\\?\UNC\host\a", "//host/a")] {
        assert_eq!(slashed(native.as_ref()).to_str(), Some(for_shell));
    }
    for (word, native) in
        [("/c/a", r"C:\a"), ("/mnt/c/a", r"C:\a"), ("/d", r"D:\"), ("c/a", r"c\a"), ("/usr/a", r"\usr\a")]
    {
        assert_eq!(shell_path(word), Path::new(native));
    }
}

#[test]
fn a_batch_file_is_found_without_its_ending() {
    let folder: tempfile::TempDir = tempfile::tempdir().unwrap();
    // As npm installs them.
    files::write(&folder.path().join("tool"), "#!/bin/sh\nexit 1\n").unwrap();
    files::write(&folder.path().join("tool.cmd"), "@exit 5\r\n").unwrap();
    assert_eq!(command(folder.path().join("tool")).status().unwrap().code(), Some(5));
}

#[test]
fn a_wide_exit_code_stays_a_failure() {
    assert_eq!([0, 3, 256, 0xC000_013A].map(|code| exit_code(ExitStatus::from_raw(code))), [0, 3, 1, 130]);
}
