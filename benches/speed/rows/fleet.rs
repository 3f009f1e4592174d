//! Step numbers a second from clones that share one `git daemon` on loopback.

use std::collections::BTreeSet;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Bench;
use crate::lab::{Tool, isolated};
use crate::measure::Run;

/// Each clone starts no further claim after this.
const SPELL: Duration = Duration::from_secs(10);

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let home = &bench.plain.home;
    let Tool::Tabs(binary) = &bench.tabs.tool else { return Ok(()) };
    let git = |folder: &Path, line: &str| isolated("git", home, folder).args(line.split(' ')).text();
    git(home, "init -q -b main fleet")?;
    git(&home.join("fleet"), "commit -q --allow-empty -m Start")?;
    git(home, "clone -q --bare fleet fleet.git")?;

    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    // The program itself, since `git daemon` would outlive the `git` that we end.
    let mut daemon = isolated(Path::new(&git(home, "--exec-path")?).join("git-daemon"), home, home);
    daemon.args("--export-all --enable=receive-pack --base-path=. --max-connections=0 --listen=127.0.0.1".split(' '));
    let mut daemon = Daemon(daemon.arg(format!("--port={port}")).stderr(Stdio::null()).spawn()?);
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        ensure!(daemon.0.try_wait()?.is_none(), "git daemon did not start");
        std::thread::sleep(Duration::from_millis(10));
    }
    let clones: Vec<PathBuf> = (0..32).map(|index| home.join(format!("fleet-{index}"))).collect();
    for clone in &clones {
        isolated("git", home, home).args(["clone", "-q", "fleet.git"]).arg(clone).text()?;
        git(clone, &format!("remote set-url origin git://127.0.0.1:{port}/fleet.git"))?;
    }

    println!("{:<32}{:>10}{:>10}{:>10}", "step next on a remote", "a second", "median", "slowest");
    for (block, count) in [1, 100].into_iter().flat_map(|block| [1, 8, 32].map(|count| (block, count))) {
        for clone in &clones[..count] {
            std::fs::write(clone.join(".tabs.toml"), format!("[remote]\nblock = {block}\n"))?;
        }
        let (sequence, start) = (format!("s{block}-{count}"), Instant::now());
        let draw_for_a_spell = |clone: &Path| {
            let mut draws: Vec<(Duration, String)> = Vec::new();
            while start.elapsed() < SPELL {
                let (mut command, asked) = (isolated(binary, home, clone), Instant::now());
                let number =
                    command.env("GIT_ALLOW_PROTOCOL", "git").args(["step", "next", "--seq", &sequence]).text()?;
                draws.push((asked.elapsed(), number));
            }
            Ok(draws)
        };
        let mut draws = std::thread::scope(|scope| {
            let threads: Vec<_> = clones[..count].iter().map(|clone| scope.spawn(|| draw_for_a_spell(clone))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().ok().context("a clone's thread panicked")?)
                .collect::<Result<Vec<_>>>()
        })?
        .concat();
        let rate = draws.len() as f64 / start.elapsed().as_secs_f64();
        ensure!(
            draws.iter().map(|(_, number)| number).collect::<BTreeSet<_>>().len() == draws.len(),
            "a number repeated"
        );
        draws.sort();
        let [median, slowest] = [draws.len() / 2, draws.len() - 1].map(|place| crate::report::time(draws[place].0));
        println!("{:<32}{rate:>10.1}{median:>10}{slowest:>10}", format!("  {count} of 32 clones, block = {block}"));
    }
    Ok(())
}
