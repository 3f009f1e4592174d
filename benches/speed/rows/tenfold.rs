//! Commands at ten times the usual amount of what piles up, against the same at the usual amount.

use anyhow::Result;

use super::{Bench, enter};
use crate::lab::Lab;
use crate::measure::{self, Run, Sample};
use crate::report::{self, Goal, Memory};
use crate::source::Shape;

/// Something that piles up.
struct Pile {
    name: &'static str,
    usual: usize,
    add_one: fn(&Lab) -> Result<()>,
    commands: &'static [&'static [&'static str]],
}

const PILES: [Pile; 5] = [
    Pile { name: "untracked files", usual: 1_000, add_one: add_file, commands: &[&["status"], &["snapshot", "save"]] },
    Pile {
        name: "snapshots",
        usual: 100,
        add_one: |lab| run_in_tab(lab, &["snapshot", "save"]).map(drop),
        commands: &[&["snapshot", "save"], &["snapshot", "list"], &["gc"]],
    },
    Pile {
        name: "events",
        usual: 500,
        add_one: |lab| lab.tabs(&lab.tree()?, &["step", "next"]).text().map(drop),
        commands: &[&["status"], &["log"]],
    },
    Pile {
        name: "messages",
        usual: 500,
        add_one: |lab| {
            lab.tabs(&lab.shared, &["say", "The schema has changed; sync before you go on."]).text().map(drop)
        },
        commands: &[&["status"], &["inbox"]],
    },
    Pile {
        name: "ended tabs",
        usual: 50,
        add_one: |lab| {
            let (tree, mut command) = lab.new_tree();
            command.text().and_then(|_| lab.removal(&tree).text()).map(drop)
        },
        commands: &[&["status"], &["gc"], &["leave"]],
    },
];

fn add_file(lab: &Lab) -> Result<()> {
    let number = lab.serial();
    let folder = lab.tree()?.root.join(format!("new/{}", number / 100));
    std::fs::create_dir_all(&folder)?;
    Ok(std::fs::write(folder.join(number.to_string()), format!("line of file {number}\n").repeat(100))?)
}

/// Times a command after an edit, so that a snapshot is always due.
fn run_in_tab(lab: &Lab, words: &[&str]) -> Result<Sample> {
    if words == ["leave"] {
        return Ok(enter::enter_and_leave(lab)?.1);
    }
    lab.edit(&lab.tree()?, 0)?;
    lab.tabs(&lab.tree()?, words).time()
}

pub fn run(bench: &Bench) -> Result<()> {
    for (index, pile) in PILES.iter().enumerate() {
        let lab = bench.lab_of(&format!("tenfold-{index}"), Shape { files: 200, commits: 100 })?;
        std::fs::write(lab.shared.root.join(".tabs.toml"), "worktree.spares = 0\nsnapshot.keep = 10000\n")?;
        let grow_and_time = |more: usize| {
            (0..more).try_for_each(|_| (pile.add_one)(&lab))?;
            let time = |words: &&[&str]| measure::in_turn(&[()], bench.runs.unwrap_or(5), |()| run_in_tab(&lab, words));
            let samples: Vec<Vec<Sample>> = pile.commands.iter().map(time).collect::<Result<_>>()?;
            let disk = lab.command("sh", &lab.shared, &["-c", "du -sk .git/tabs | cut -f1"]).text()?;
            anyhow::Ok((samples.concat(), disk))
        };
        let (usual, usual_disk) = grow_and_time(pile.usual)?;
        let (tenfold, disk) = grow_and_time(9 * pile.usual)?;
        println!(
            "{} {} against {}: .git/tabs takes {disk} KiB against {usual_disk}",
            10 * pile.usual,
            pile.name,
            pile.usual
        );
        for (words, (tenfold, usual)) in pile.commands.iter().zip(tenfold.into_iter().zip(usual)) {
            let name = format!("  {}", words.join(" ")).leak();
            report::line(&Goal { name, ratio: Some(10.0), memory: Memory::Other }, &[tenfold, usual]);
        }
    }
    Ok(())
}
