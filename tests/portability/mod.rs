//! Landings on other file systems, compared with git.
