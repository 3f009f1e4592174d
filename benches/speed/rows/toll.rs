//! Git commands that call the hooks or the monitor often, against the same without tabs.

use anyhow::{Result, ensure};

use super::Bench;
use crate::lab::{Lab, Tool};
use crate::measure::Run;
use crate::report::{Goal, Memory};
use crate::source::{self, Shape};

fn goal(name: &'static str, ratio: f64) -> Goal {
    Goal { name, ratio: Some(ratio), memory: Memory::OfGit }
}

pub fn rebase(bench: &Bench) -> Result<()> {
    let reset = |lab: &Lab| lab.git(&lab.tree()?, &["reset", "-q", "--hard", "main"]).text().map(drop);
    for lab in bench.pair() {
        // An earlier row may have left commits.
        reset(lab)?;
        (0..30).try_for_each(|slot| lab.commit(&lab.tree()?, slot))?;
    }
    bench.compare(goal("git rebase, 30 commits", 1.5), &bench.pair(), 7, |lab| {
        lab.move_main()?;
        lab.git(&lab.tree()?, &["rebase", "-q", "--onto", "main", "HEAD~30"]).time()
    })?;
    bench.pair().into_iter().try_for_each(reset)
}

pub fn restore(bench: &Bench) -> Result<()> {
    bench.compare(goal("git restore, one file", 2.5), &bench.pair(), 21, |lab| {
        let tree = lab.tree()?;
        lab.git(&tree, &["restore", "--", lab.edit(&tree, 0)?]).time()
    })
}

/// Its baseline has a `reference-transaction` hook that only exits.
pub fn pack_refs(bench: &Bench) -> Result<()> {
    let install = "mkdir -p ../empty && echo '#!/bin/sh' > ../empty/reference-transaction && chmod +x ../empty/*";
    bench.plain.command("sh", &bench.plain.shared, &["-c", install]).text()?;
    bench.compare(goal("git pack-refs, 300 refs", 1.2), &bench.pair(), 5, |lab| {
        let (folder, tip) = (lab.shared.root.join(format!(".git/refs/heads/loose-{}", lab.serial())), lab.tip()?);
        std::fs::create_dir(&folder)?;
        (0..300).try_for_each(|number| std::fs::write(folder.join(number.to_string()), format!("{tip}\n")))?;
        let hooks: &[&str] = if lab.has_tabs() { &[] } else { &["-c", "core.hooksPath=../empty"] };
        lab.git(&lab.shared, hooks).args(["pack-refs", "--all"]).time()
    })
}

pub fn status_with_monitor(bench: &Bench) -> Result<()> {
    if !bench.plain.git(&bench.plain.shared, &["version", "--build-options"]).text()?.contains("fsmonitor--daemon") {
        println!("git status, with a monitor: not run, as this git has no built-in one");
        return Ok(());
    }
    let shape = Shape { files: 50_000, commits: 100 };
    let tabs = bench.lab_of("monitor", shape)?;
    let plain = Lab::new(Tool::Git, bench.folder.join("no-monitor"), &source::generated(shape)?)?;
    tabs.git(&tabs.shared, &["config", "core.fsmonitor", "true"]).text()?;
    tabs.tabs(&tabs.shared, &["init"]).text()?;
    let compare = || {
        for lab in [&tabs, &plain] {
            // Without this cache, git reads every folder whatever the monitor says.
            lab.git(&lab.shared, &["config", "core.untrackedCache", &lab.has_tabs().to_string()]).text()?;
            for _ in 0..3 {
                std::thread::sleep(std::time::Duration::from_secs(1));
                lab.git(&lab.shared, &["status"]).text()?;
            }
        }
        ensure!(tabs.git(&tabs.shared, &["fsmonitor--daemon", "status"]).text().is_ok(), "no daemon has started");
        let goal = goal("git status, with a monitor", 0.5);
        bench.compare(goal, &[&tabs, &plain], 21, |lab| lab.git(&lab.shared, &["status"]).time())
    };
    let compared = compare();
    let stopped = tabs.git(&tabs.shared, &["fsmonitor--daemon", "stop"]).text();
    [&tabs, &plain].into_iter().try_for_each(|lab| std::fs::remove_dir_all(&lab.home))?;
    compared.and(stopped.map(drop))
}
