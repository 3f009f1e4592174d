//! What runs before each agent command, inside each git command, or for a claim.

use std::fs::File;

use anyhow::Result;

use super::Bench;
use crate::lab::Lab;
use crate::measure::{Run, Sample};
use crate::report::{Goal, Memory};
use crate::source::Shape;

const RUNS: usize = 101;

/// To another value each time, or git would write nothing.
fn update_ref(lab: &Lab) -> Result<Sample> {
    let path = lab.home.join("value");
    std::fs::write(&path, lab.serial().to_string())?;
    let blob = lab.git(&lab.shared, &["hash-object", "-w"]).arg(path).text()?;
    lab.git(&lab.tree()?, &["update-ref", "refs/bench/counter", &blob]).time()
}

pub fn draw_step(lab: &Lab) -> Result<Sample> {
    if lab.has_tabs() { lab.tabs(&lab.tree()?, &["step", "next"]).time() } else { update_ref(lab) }
}

pub fn claim_role(lab: &Lab) -> Result<Sample> {
    if !lab.has_tabs() {
        return update_ref(lab);
    }
    let sample = lab.tabs(&lab.tree()?, &["role", "claim", "reviewer"]).time()?;
    lab.tabs(&lab.tree()?, &["role", "release", "reviewer"]).text().map(|_| sample)
}

pub fn ask_hook(lab: &Lab) -> Result<Sample> {
    call_hook(lab, "PreToolUse")
}

fn call_hook(lab: &Lab, event: &str) -> Result<Sample> {
    let (tree, path) = (lab.tree()?, lab.home.join("payload.json"));
    if !lab.has_tabs() {
        return lab.git(&tree, &["rev-parse", "HEAD"]).time();
    }
    let payload = serde_json::json!({
        "hook_event_name": event,
        "session_id": "bench",
        "cwd": tree.root,
        "tool_name": "Bash",
        "tool_input": { "command": "cargo test --workspace 2>&1 | tail -20" },
    });
    std::fs::write(&path, payload.to_string())?;
    lab.tabs(&tree, &["hook", "claude"]).stdin(File::open(path)?).time()
}

fn commit(lab: &Lab, subject: &str) -> Result<Sample> {
    let tree = lab.tree()?;
    lab.git(&tree, &["add", "--", lab.edit(&tree, 0)?]).text()?;
    lab.git(&tree, &["commit", "-qm", subject]).time()
}

pub fn numbered_commit(lab: &Lab) -> Result<Sample> {
    let step = if lab.has_tabs() { lab.tabs(&lab.tree()?, &["step", "next"]).text()? } else { "1".to_owned() };
    commit(lab, &format!("STEP {step} edit a file"))
}

pub fn step_next(bench: &Bench) -> Result<()> {
    let first = draw_step(&bench.tabs)?;
    crate::report::line(
        &Goal { name: "step next, the first ever", ratio: None, memory: Memory::HookOrClaim },
        &[first],
    );
    let goal = Goal { name: "step next", ratio: Some(2.0), memory: Memory::HookOrClaim };
    bench.compare(goal, &bench.pair(), RUNS, draw_step)?;
    let goal = Goal { name: "step next, after a commit", ratio: Some(2.0), memory: Memory::HookOrClaim };
    bench.compare(goal, &bench.pair(), 31, |lab| numbered_commit(lab).and_then(|_| draw_step(lab)))?;
    // "Flat" is taken to mean within a fifth.
    let short = bench.lab_of("short", Shape { files: 200, commits: 100 })?;
    let goal = Goal { name: "step next, against 100 commits", ratio: Some(1.2), memory: Memory::HookOrClaim };
    bench.compare(goal, &[&bench.tabs, &short], RUNS, draw_step)
}

pub fn role_claim(bench: &Bench) -> Result<()> {
    let goal = Goal { name: "role claim", ratio: Some(2.0), memory: Memory::HookOrClaim };
    bench.compare(goal, &bench.pair(), RUNS, claim_role)
}

pub fn agent_hook(bench: &Bench) -> Result<()> {
    let goal = Goal { name: "agent hook", ratio: Some(1.5), memory: Memory::HookOrClaim };
    bench.compare(goal, &bench.pair(), RUNS, ask_hook)?;
    let goal = Goal { name: "agent hook, after a call", ratio: Some(1.5), memory: Memory::HookOrClaim };
    bench.compare(goal, &bench.pair(), RUNS, |lab| call_hook(lab, "PostToolUse"))
}

pub fn git_status(bench: &Bench) -> Result<()> {
    let goal = |name: &'static str| Goal { name, ratio: Some(1.25), memory: Memory::OfGit };
    bench.compare(goal("git status, in a tab"), &bench.pair(), 31, |lab| lab.git(&lab.tree()?, &["status"]).time())?;
    bench.compare(goal("git status, in the shared tree"), &bench.pair(), 31, |lab| {
        lab.git(&lab.shared, &["status"]).time()
    })
}

pub fn git_commit(bench: &Bench) -> Result<()> {
    let goal = |name: &'static str| Goal { name, ratio: Some(1.5), memory: Memory::OfGit };
    bench.compare(goal("git commit"), &bench.pair(), 31, |lab| commit(lab, "Edit a file"))?;
    bench.compare(goal("git commit, with a step number"), &bench.pair(), 31, numbered_commit)
}
