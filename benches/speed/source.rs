//! The bare repository that each side clones: a generated one, or a copy of somebody's clone.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::lab::isolated;
use crate::measure::Run;

#[derive(Clone, Copy)]
pub struct Shape {
    pub files: usize,
    /// Each uses one step number.
    pub commits: usize,
}

impl Shape {
    pub const USUAL: Self = Self { files: 5_000, commits: 80_000 };
    pub const LARGE: Self = Self { files: 50_000, commits: 800_000 };
}

pub fn cache() -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed");
    std::fs::create_dir_all(&folder)?;
    Ok(dunce::canonicalize(folder)?)
}

/// With no hard links, since git touches the objects that it reuses.
pub fn copy(clone: &Path, folder: &Path) -> Result<PathBuf> {
    let clone = dunce::canonicalize(clone).with_context(|| format!("no {}", clone.display()))?;
    let flags = ["clone", "-q", "--bare", "--no-hardlinks", "--dissociate"];
    std::fs::write(folder.join(".gitconfig"), "[safe]\ndirectory = *\n")?;
    isolated("git", folder, folder).args(flags).arg(clone).arg("origin.git").text()?;
    Ok(folder.join("origin.git"))
}

pub fn generated(shape: Shape) -> Result<PathBuf> {
    let path = cache()?.join(format!("{}-files-{}-commits.git", shape.files, shape.commits));
    if path.exists() {
        return Ok(path);
    }
    eprintln!("generating {}, once", path.display());
    let aside = tempfile::tempdir_in(cache()?)?;
    let git = || isolated("git", aside.path(), aside.path());
    git().args(["init", "-q", "--bare", "-b", "main"]).text()?;
    let mut import = git().args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn()?;
    write_history(shape, BufWriter::new(import.stdin.take().context("git has no stdin")?))?;
    ensure!(import.wait()?.success(), "git fast-import failed");
    std::fs::rename(aside.path(), &path)?;
    Ok(path)
}

/// 25 files to a folder. One in ten is a short note, and history edits those; the rest hold 1 to 12 KB.
fn write_history(shape: Shape, mut out: impl Write) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..2_000).map(|_| (0..random.usize(2..10)).map(|_| random.lowercase()).collect()).collect();
    let path = |file: usize| format!("part{}/module{}/file{file}.txt", file / 500, file / 25 % 20);
    for step in 1..=shape.commits {
        let (time, subject) = (1_000_000_000 + step * 600, format!("STEP {step} revise a note\n"));
        write!(out, "commit refs/heads/main\ncommitter A <a@example.com> {time} +0000\n")?;
        write!(out, "data {}\n{subject}", subject.len())?;
        let mut put =
            |file: usize, text: String| write!(out, "M 100644 inline {}\ndata {}\n{text}\n", path(file), text.len());
        for file in (0..shape.files).take_while(|_| step == 1) {
            let lines = if file % 10 == 0 { 1 } else { random.usize(20..240) };
            let mut line = || [(); 8].map(|()| words[random.usize(..words.len())].as_str()).join(" ") + "\n";
            put(file, (0..lines).map(|_| line()).collect())?;
        }
        put(random.usize(..shape.files.div_ceil(10)) * 10, format!("note {step}\n"))?;
    }
    Ok(out.flush()?)
}

/// The labs' worktrees side by side, since some disks make each deletion wait.
pub fn remove(folder: &Path) {
    let entries = walkdir::WalkDir::new(folder).min_depth(2).max_depth(3).into_iter().flatten();
    let is_tree = |path: &PathBuf| path.join(".git").is_file();
    let trees: Vec<PathBuf> = entries.map(walkdir::DirEntry::into_path).filter(is_tree).collect();
    std::thread::scope(|scope| trees.iter().for_each(|tree| drop(scope.spawn(move || std::fs::remove_dir_all(tree)))));
}
