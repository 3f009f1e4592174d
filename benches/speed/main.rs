//! Times whole commands in turn with their baselines. `cargo bench -- --help` lists the options.

mod lab;
mod measure;
mod report;
mod rows;
mod source;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use self::rows::{Bench, Row};
use self::source::Shape;

#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Options {
    /// The rows to run; by default all
    rows: Vec<Row>,
    /// Use a generated repository of ten times the size
    #[arg(long)]
    large: bool,
    /// Use a copy of this clone, which is only read
    #[arg(long, value_name = "DIR", conflicts_with = "large")]
    repo: Option<PathBuf>,
    /// Timed runs of each command, after one to warm up; by default 3 to 101, by row
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    runs: Option<u16>,
    /// The `tabs` to time
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_tabs"))]
    binary: PathBuf,
    /// Work in this folder, and so on its file system; by default in one under target/
    #[arg(long = "in", value_name = "DIR")]
    place: Option<PathBuf>,
    /// Leave the repositories in place, for profiling
    #[arg(long)]
    keep: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let binary = dunce::canonicalize(&options.binary).with_context(|| format!("no {}", options.binary.display()))?;
    let place = options.place.as_ref().map_or_else(source::cache, |place| Ok(dunce::canonicalize(place)?))?;
    let folder = tempfile::Builder::new().prefix("run-").disable_cleanup(options.keep).tempdir_in(place)?;
    let origin = match &options.repo {
        Some(clone) => source::copy(clone, folder.path())?,
        None => source::generated(if options.large { Shape::LARGE } else { Shape::USUAL })?,
    };
    let bench = Bench::new(folder.path(), &origin, &binary, options.runs.map(usize::from))?;
    report::heading(&bench)?;
    // In their own order, since later rows add to the tabs of earlier ones.
    for row in Row::value_variants().iter().filter(|row| options.rows.is_empty() || options.rows.contains(row)) {
        row.run(&bench)?;
    }
    report::legend();
    if options.keep {
        println!("The repositories are in {}", folder.path().display());
    } else {
        source::remove(folder.path());
    }
    Ok(())
}
