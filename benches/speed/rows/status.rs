//! Looking at 16 worktrees, each with a commit of its own and an uncommitted edit.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Bench;
use crate::lab::{Lab, Tool, Tree};
use crate::measure::{Run, Sample};
use crate::report::{self, Goal, Memory};

const TABS: usize = 16;

/// This makes a few untracked files, an ignored file, and an ignored folder with 200 more.
const LITTER: &str = "echo '/bench-output*' >> \"$(git rev-parse --git-path info/exclude)\" && mkdir notes bench-output && \
                      echo a | tee notes.txt notes/1 notes/2 bench-output.log && cd bench-output && touch $(seq 200)";

fn begin_work(lab: &Lab) -> Result<()> {
    for (slot, tree) in lab.trees(TABS)?.iter().enumerate() {
        lab.commit(tree, slot)?;
        lab.edit(tree, 32 + slot)?;
    }
    Ok(())
}

fn finish_work(lab: &Lab) -> Result<()> {
    lab.trees(TABS)?.iter().try_for_each(|tree| lab.git(tree, &["commit", "-qam", "Finish the edit"]).text().map(drop))
}

/// Sets the processor time of `top` and its children, start-up included, against the time that it is open.
pub fn top(bench: &Bench) -> Result<()> {
    const OPEN: Duration = Duration::from_secs(60);
    let lab = &bench.tabs;
    let Tool::Tabs(binary) = &lab.tool else { bail!("this side has no tabs") };
    begin_work(lab)?;
    lab.wait_for_background()?;
    let tmux = |words: &[&str]| lab.command("tmux", &lab.shared, &["-S", "../tmux"]).args(words).text();
    let line = r#""$0" top; times > ../times; tmux wait-for -S ended"#;
    tmux(&[
        "set-option",
        "-g",
        "exit-empty",
        "off",
        ";",
        "new-session",
        "-d",
        "sh",
        "-c",
        line,
        &binary.to_string_lossy(),
    ])?;
    std::thread::sleep(OPEN);
    let screen = tmux(&["capture-pane", "-p"]);
    tmux(&["send-keys", "q", ";", "wait-for", "ended", ";", "kill-server"])?;
    ensure!(screen?.contains(&format!("{TABS} tabs")), "top has not shown {TABS} tabs");
    // The second line has the children's user and system time, as in `0m0.31s 0m0.12s`.
    let mut cpu = Duration::ZERO;
    for time in std::fs::read_to_string(lab.home.join("times"))?.split_whitespace().skip(2) {
        let (minutes, seconds) = time.trim_end_matches('s').split_once('m').context("`times` has another form")?;
        cpu += Duration::from_secs_f64(minutes.parse::<f64>()? * 60.0 + seconds.parse::<f64>()?);
    }
    let goal = Goal { name: "top, idle: cpu against time", ratio: Some(0.02), memory: Memory::OfGit };
    report::line(&goal, &[Sample { wall: cpu, cpu, peak: 0 }, Sample { wall: OPEN, ..Sample::default() }]);
    finish_work(lab)
}

pub fn of_sixteen(bench: &Bench) -> Result<()> {
    bench.all().into_iter().try_for_each(begin_work)?;
    let tabs = &bench.tabs;
    let board: serde_json::Value = tabs.tabs(&tabs.shared, &["status", "--json"]).text()?.parse()?;
    ensure!(board["tabs"].as_array().map(Vec::len) == Some(TABS), "there are not {TABS} tabs");
    let look = |lab: &Lab| match lab.tool {
        Tool::Tabs(_) => lab.tabs(&lab.shared, &["status"]).time(),
        Tool::Worktrunk => lab.command("wt", &lab.shared, &["list"]).time(),
        Tool::Git => {
            let next = |sum: Sample, tree: &Tree| Ok(sum.then(lab.git(tree, &["status"]).time()?));
            lab.trees(TABS)?.iter().try_fold(Sample::default(), next)
        }
    };
    let goal = |name: &'static str, ratio: f64| Goal { name, ratio: Some(ratio), memory: Memory::Other };
    bench.compare(goal("status, 16 tabs", 0.5), &bench.all(), 15, look)?;
    let in_each = |line: &str| {
        let in_lab = |lab: &Lab| {
            lab.trees(TABS)?.iter().try_for_each(|it| lab.command("sh", it, &["-c", line]).text().map(drop))
        };
        bench.all().into_iter().try_for_each(in_lab)
    };
    in_each(LITTER)?;
    bench.compare(goal("status, untracked and ignored", 0.35), &bench.all(), 15, look)?;
    in_each("rm -r notes notes.txt bench-output bench-output.log")?;
    bench.all().into_iter().try_for_each(finish_work)
}
