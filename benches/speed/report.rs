//! Prints the table, a line as each row ends.

use std::time::Duration;

use anyhow::Result;

use crate::measure::{Run, Sample};
use crate::rows::Bench;

/// The most memory that a command may take, in MB.
#[derive(Clone, Copy)]
pub enum Memory {
    HookOrClaim = 20,
    Other = 150,
    /// The peak is git's, so it is shown and not judged.
    OfGit = 0,
}

pub struct Goal {
    pub name: &'static str,
    /// The highest ratio of medians that meets the target, where there is one.
    pub ratio: Option<f64>,
    pub memory: Memory,
}

pub fn heading(bench: &Bench) -> Result<()> {
    let lab = &bench.tabs;
    let git = |arguments: &[&str]| lab.git(&lab.shared, arguments).text();
    println!(
        "{}, {}, {} cores; {}, {} commits",
        lab.tabs(&lab.shared, &["--version"]).text()?,
        git(&["--version"])?,
        std::thread::available_parallelism()?,
        bench.plain.command("sh", &bench.plain.shared, &["-c", "echo $(git ls-files | wc -l) files"]).text()?,
        git(&["rev-list", "--count", "HEAD"])?,
    );
    if bench.worktrunk.is_none() {
        println!("`wt` is not on PATH, so worktrunk is left out");
    }
    print(
        ["", "tabs", "baseline", "ratio", "target", "cpu", "base cpu", "peak", "base peak", "worktrunk"]
            .map(str::to_owned),
    );
    line(&Goal { name: "init, once", ratio: None, memory: Memory::Other }, &[lab.init]);
    Ok(())
}

/// `sides` holds tabs, then the baseline and worktrunk if they ran.
pub fn line(goal: &Goal, sides: &[Sample]) {
    let (ours, baseline): (Sample, Option<&Sample>) = (sides[0], sides.get(1));
    let ratio = baseline.map(|baseline| ours.wall.div_duration_f64(baseline.wall));
    let verdict = |met: bool| if met { "met" } else { "MISSED" };
    let megabytes = ours.peak as f64 / 1e6;
    print([
        goal.name.to_owned(),
        time(ours.wall),
        baseline.map(|baseline| time(baseline.wall)).unwrap_or_default(),
        ratio.map(|ratio| format!("{ratio:.3}x")).unwrap_or_default(),
        ratio.zip(goal.ratio).map(|(ratio, most)| format!("{most}x {}", verdict(ratio <= most))).unwrap_or_default(),
        time(ours.cpu),
        baseline.map(|baseline| time(baseline.cpu)).unwrap_or_default(),
        match goal.memory {
            Memory::OfGit => format!("{megabytes:.0} MB"),
            most => format!("{megabytes:.0}/{} MB {}", most as u8, verdict(megabytes < f64::from(most as u8))),
        },
        baseline.map(|baseline| format!("{:.0} MB", baseline.peak as f64 / 1e6)).unwrap_or_default(),
        sides.get(2).map(|worktrunk| time(worktrunk.wall)).unwrap_or_default(),
    ]);
}

/// Judges `leave` against worktrunk, which deletes in the background too, or else against git.
pub fn leave(name: &'static str, memory: Memory, sides: &[Sample]) {
    line(&Goal { name, ratio: sides.get(2).is_none().then_some(0.25), memory }, sides);
    if let [ours, _, worktrunk] = sides {
        line(&Goal { name: "  against `wt remove`", ratio: Some(1.0), memory }, &[*ours, *worktrunk]);
    }
}

pub fn legend() {
    println!(
        "Times are medians. `cpu` and `peak` cover the children that a command waits for, and no background work."
    );
    println!("`peak` is the most resident memory of any one process in any run, mapped files included.");
}

pub fn time(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1e3;
    format!("{milliseconds:.*} ms", if milliseconds < 10.0 { 2 } else { usize::from(milliseconds < 100.0) })
}

fn print([name, ours, baseline, ratio, target, cpu, base_cpu, peak, base_peak, worktrunk]: [String; 10]) {
    let times = format!("{name:<32}{ours:>10}{baseline:>10}{ratio:>9}{target:>14}{cpu:>10}{base_cpu:>10}");
    println!("{}", format!("{times}{peak:>19}{base_peak:>10}{worktrunk:>11}").trim_end());
}
