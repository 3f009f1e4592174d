//! The part of a file's state that a program cannot set back, as git's index records it.

use std::fs::Metadata;

#[derive(PartialEq, Eq)]
pub struct Inode {
    pub number: u32,
    /// When it last changed, in seconds and nanoseconds.
    pub changed: (u32, u32),
}

impl Inode {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        Some(Self { number: metadata.ino() as u32, changed: (metadata.ctime() as u32, metadata.ctime_nsec() as u32) })
    }

    /// `None` where a folder's listing does not tell.
    #[cfg(not(unix))]
    pub fn of(_: &Metadata) -> Option<Self> {
        None
    }
}
