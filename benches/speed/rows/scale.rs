//! The everyday commands among 200 tabs with worktrees, after 100,000 steps.

use anyhow::{Result, ensure};

use super::{Bench, enter, instant, promote};
use crate::lab::Lab;
use crate::measure::{Run, Sample};
use crate::report::{Goal, Memory};
use crate::source::Shape;

const TABS: usize = 200;
const STEPS: usize = 100_000;

pub fn run(bench: &Bench) -> Result<()> {
    let lab = bench.lab_of("scale", Shape { files: 200, commits: STEPS })?;
    for (index, tree) in lab.trees(TABS)?.iter().enumerate() {
        let step: usize = lab.tabs(tree, &["step", "next"]).text()?.parse()?;
        ensure!(step == STEPS + 1 + index, "tab {} drew step {step}", tree.name);
        if index > 0 {
            // Two tabs to a file, so that `status` has overlaps to forecast.
            lab.edit(tree, 70 + index / 2)?;
        }
    }
    let time = |name: &'static str, memory: Memory, round: fn(&Lab) -> Result<Sample>| {
        bench.compare(Goal { name, ratio: None, memory }, &[&lab], 5, round)
    };
    time("200 tabs: step next", Memory::HookOrClaim, instant::draw_step)?;
    time("200 tabs: role claim", Memory::HookOrClaim, instant::claim_role)?;
    time("200 tabs: agent hook", Memory::HookOrClaim, instant::ask_hook)?;
    // Git's own memory is small here, so this bounds that of the hooks.
    time("200 tabs: git commit", Memory::HookOrClaim, instant::numbered_commit)?;
    time("200 tabs: promote", Memory::Other, |lab| promote::land(lab, 1))?;
    time("200 tabs: enter, no spare", Memory::Other, |lab| Ok(enter::enter_and_leave(lab)?.0))?;
    time("200 tabs: leave", Memory::Other, |lab| Ok(enter::enter_and_leave(lab)?.1))?;
    time("200 tabs: status", Memory::Other, |lab| lab.tabs(&lab.shared, &["status"]).time())?;
    time("200 tabs: gc", Memory::Other, |lab| lab.tabs(&lab.shared, &["gc"]).time())
}
