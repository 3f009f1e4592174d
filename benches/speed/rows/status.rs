//! Looking at 16 worktrees, each with a commit of its own and an uncommitted edit.

use anyhow::{Result, ensure};

use super::Bench;
use crate::lab::{Tool, Tree};
use crate::measure::{Run, Sample};
use crate::report::{Goal, Memory};

const TABS: usize = 16;

pub fn of_sixteen(bench: &Bench) -> Result<()> {
    for lab in bench.all() {
        for (slot, tree) in lab.trees(TABS)?.iter().enumerate() {
            lab.commit(tree, slot)?;
            lab.edit(tree, 32 + slot)?;
        }
    }
    let tabs = &bench.tabs;
    let board: serde_json::Value = tabs.tabs(&tabs.shared, &["status", "--json"]).text()?.parse()?;
    ensure!(board["tabs"].as_array().map(Vec::len) == Some(TABS), "there are not {TABS} tabs");
    let goal = Goal { name: "status, 16 tabs", ratio: Some(0.5), memory: Memory::Other };
    bench.compare(goal, &bench.all(), 15, |lab| match lab.tool {
        Tool::Tabs(_) => lab.tabs(&lab.shared, &["status"]).time(),
        Tool::Worktrunk => lab.command("wt", &lab.shared, &["list"]).time(),
        Tool::Git => {
            let next = |sum: Sample, tree: &Tree| Ok(sum.then(lab.git(tree, &["status"]).time()?));
            lab.trees(TABS)?.iter().try_fold(Sample::default(), next)
        }
    })?;
    for lab in bench.all() {
        for tree in lab.trees(TABS)? {
            lab.git(&tree, &["commit", "-qam", "Finish the edit"]).text()?;
        }
    }
    Ok(())
}
