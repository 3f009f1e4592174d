//! Times commands, and takes the sides of a comparison in turn.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wait4::{ResUse, Wait4};

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub wall: Duration,
    /// Of the command and the children that it waited for.
    pub cpu: Duration,
    /// The resident bytes of the largest of those processes.
    pub peak: u64,
}

impl Sample {
    pub fn then(self, next: Self) -> Self {
        Self { wall: self.wall + next.wall, cpu: self.cpu + next.cpu, peak: self.peak.max(next.peak) }
    }

    /// The median times, and the highest peak.
    pub fn summary(samples: &[Self]) -> Self {
        let median = |of: fn(&Self) -> Duration| {
            let mut times: Vec<Duration> = samples.iter().map(of).collect();
            times.sort();
            (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
        };
        let peak = samples.iter().map(|sample| sample.peak).max().unwrap_or_default();
        Self { wall: median(|sample| sample.wall), cpu: median(|sample| sample.cpu), peak }
    }
}

/// Either way, a command that fails ends the benchmark.
pub trait Run {
    fn text(&mut self) -> Result<String>;
    fn time(&mut self) -> Result<Sample>;
}

impl Run for Command {
    fn text(&mut self) -> Result<String> {
        let output = self.output().with_context(|| format!("cannot run {:?}", self.get_program()))?;
        ensure!(output.status.success(), "{self:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    fn time(&mut self) -> Result<Sample> {
        let mut errors = tempfile::tempfile()?;
        self.stdout(Stdio::null()).stderr(errors.try_clone()?);
        let start = Instant::now();
        let ResUse { status, rusage } = self.spawn()?.wait4()?;
        let wall = start.elapsed();
        let mut said = String::new();
        errors.rewind().and_then(|()| errors.read_to_string(&mut said))?;
        // A warning means that part of the work was skipped.
        let skipped = said.lines().any(|line| line.starts_with("warning:") || line.starts_with("error:"));
        ensure!(status.success() && !skipped, "{self:?} failed: {said}");
        Ok(Sample { wall, cpu: rusage.utime + rusage.stime, peak: rusage.maxrss })
    }
}

/// Each side's summary of `runs` rounds, after one to warm up. Another side goes first in each round.
pub fn in_turn<T: Copy>(sides: &[T], runs: usize, round: impl Fn(T) -> Result<Sample>) -> Result<Vec<Sample>> {
    let mut samples = vec![Vec::new(); sides.len()];
    for run in 0..=runs {
        for side in (0..sides.len()).map(|side| (side + run) % sides.len()) {
            samples[side].push(round(sides[side])?);
        }
    }
    Ok(samples.iter().map(|samples| Sample::summary(&samples[1..])).collect())
}
