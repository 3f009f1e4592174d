//! Making a worktree, and removing it.

use anyhow::{Result, ensure};

use super::Bench;
use crate::lab::Lab;
use crate::measure::{self, Run, Sample};
use crate::report::{self, Goal, Memory};

/// A checkout's time varies by a tenth from one to the next.
const RUNS: usize = 21;

pub fn with_spare(bench: &Bench) -> Result<()> {
    // One tab stays throughout, since spares end with the last.
    for lab in bench.all() {
        lab.tree()?;
    }
    let tabs = &bench.tabs;
    tabs.keep_spares(1)?;
    enter_and_leave(tabs)?;
    if has_spare(tabs) {
        let goal = |name: &'static str| Goal { name, ratio: Some(0.1), memory: Memory::Other };
        bench.compare(goal("enter, spare ready"), &bench.all(), RUNS, |lab| Ok(enter_and_leave(lab)?.0))?;
        bench.compare(goal("enter, spare a commit behind"), &bench.all(), RUNS, |lab| {
            lab.move_main()?;
            Ok(enter_and_leave(lab)?.0)
        })?;
    } else {
        println!("enter, spare ready: MISSED, as this binary made no spare");
    }
    tabs.keep_spares(0)?;
    tabs.tabs(&tabs.shared, &["gc"]).text().map(drop)
}

pub fn with_none(bench: &Bench) -> Result<()> {
    let tabs = &bench.tabs;
    ensure!(!has_spare(tabs), "a spare is left");
    let goal = Goal { name: "enter, no spare", ratio: Some(0.9), memory: Memory::Other };
    bench.compare(goal, &bench.all(), RUNS, |lab| Ok(enter_and_leave(lab)?.0))?;
    let runs = bench.runs.unwrap_or(7);
    report::leave(
        "leave, just after enter",
        Memory::Other,
        &measure::in_turn(&bench.all(), runs, |lab| Ok(enter_and_leave(lab)?.1))?,
    );
    let after_use = |lab: &Lab| {
        let (tree, mut command) = lab.new_tree();
        command.text()?;
        lab.settle(std::slice::from_ref(&tree))?;
        let leaving = lab.removal(&tree).time()?;
        lab.wait_for_background().map(|()| leaving)
    };
    report::leave("leave, after a git status", Memory::Other, &measure::in_turn(&bench.all(), runs, after_use)?);
    Ok(())
}

fn has_spare(lab: &Lab) -> bool {
    let mut entries = std::fs::read_dir(lab.home.join("repo.tabs")).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with("_spare"))
}

pub fn enter_and_leave(lab: &Lab) -> Result<(Sample, Sample)> {
    let (tree, mut command) = lab.new_tree();
    let entering = command.time()?;
    ensure!(lab.git(&tree, &["rev-parse", "HEAD"]).text()? == lab.tip()?, "the new worktree is not at the tip");
    lab.wait_for_background()?;
    // Either tool refuses to remove a worktree whose files differ from its commit.
    let leaving = lab.removal(&tree).time()?;
    lab.wait_for_background().map(|()| (entering, leaving))
}
