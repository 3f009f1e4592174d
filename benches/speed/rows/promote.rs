//! Landing a commit of one file after the shared branch has moved.

use std::fs::File;
use std::sync::Barrier;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::Bench;
use crate::lab::{Lab, Tool};
use crate::measure::{self, Run, Sample};
use crate::report::{self, Goal, Memory};

pub fn one(bench: &Bench) -> Result<()> {
    let goal = Goal { name: "promote", ratio: Some(0.5), memory: Memory::Other };
    bench.compare(goal, &bench.all(), 21, |lab| land(lab, 1))
}

/// Lands a new folder by name. Its baseline is the same `tabs`, after `git add` and `git commit`.
pub fn folder(bench: &Bench) -> Result<()> {
    let (lab, tree) = (&bench.tabs, bench.tabs.tree()?);
    let land = |by_name: bool| {
        let name = format!("new-{}", lab.serial());
        std::fs::create_dir(tree.root.join(&name))?;
        (0..1_000).try_for_each(|n| std::fs::write(tree.root.join(format!("{name}/{n}")), format!("{name} {n}\n")))?;
        let commands = match by_name {
            true => vec![lab.tabs(&tree, &["promote", "-m", "Add a folder", &name])],
            false => vec![
                lab.git(&tree, &["add", &name]),
                lab.git(&tree, &["commit", "-qm", "Add a folder"]),
                lab.tabs(&tree, &["promote"]),
            ],
        };
        commands.into_iter().try_fold(Sample::default(), |sum, mut command| anyhow::Ok(sum.then(command.time()?)))
    };
    let goal = Goal { name: "promote -m, 1,000 files", ratio: Some(1.2), memory: Memory::Other };
    report::line(&goal, &measure::in_turn(&[true, false], bench.runs.unwrap_or(5), land)?);
    Ok(())
}

pub fn crowd(bench: &Bench) -> Result<()> {
    let goal = Goal { name: "32 simultaneous promotes", ratio: Some(0.33), memory: Memory::Other };
    bench.compare(goal, &bench.pair(), 3, |lab| land(lab, 32))
}

/// From a common start until the last of `count` worktrees has landed its commit.
pub fn land(lab: &Lab, count: usize) -> Result<Sample> {
    let trees = lab.trees(count)?;
    let mut expected: usize = 0;
    for (slot, tree) in trees.iter().enumerate() {
        lab.commit(tree, slot)?;
        // An earlier row may have left commits.
        expected += lab.git(tree, &["rev-list", "--count", "main..HEAD"]).text()?.parse::<usize>()?;
    }
    lab.move_main()?;
    let before = lab.tip()?;
    let barrier = &Barrier::new(count + 1);
    let sample = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for tree in &trees {
            let turn = (lab.tool == Tool::Git).then(|| File::create(lab.home.join("turn"))).transpose()?;
            let commands = match lab.tool {
                Tool::Tabs(_) => vec![lab.tabs(tree, &["promote"])],
                Tool::Git => vec![
                    lab.git(tree, &["rebase", "-q", "main"]),
                    lab.git(&lab.shared, &["merge", "-q", "--ff-only", &tree.name]),
                ],
                Tool::Worktrunk => vec![lab.command("wt", tree, &["merge", "main", "--no-squash", "--no-remove"])],
            };
            threads.push(scope.spawn(move || {
                barrier.wait();
                turn.iter().try_for_each(File::lock)?;
                commands
                    .into_iter()
                    .try_fold(Sample::default(), |sum, mut command| anyhow::Ok(sum.then(command.time()?)))
            }));
        }
        let start = Instant::now();
        barrier.wait();
        let mut sum = Sample::default();
        for thread in threads {
            sum = sum.then(thread.join().expect("a landing does not panic")?);
        }
        anyhow::Ok(Sample { wall: if count == 1 { sum.wall } else { start.elapsed() }, ..sum })
    })?;
    let landed = lab.commits_on_main(&before)?;
    ensure!(landed == expected, "{landed} of {expected} commits landed");
    // Without refreshing the index, which would do the next round a favour.
    let left = lab.git(&lab.shared, &["--no-optional-locks", "status", "--porcelain"]).text()?;
    ensure!(left.is_empty(), "the shared tree's files are not at the tip: {left}");
    lab.wait_for_background().map(|()| sample)
}
