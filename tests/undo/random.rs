//! Random runs of promotes, syncs, undos and redos in any order. No file may go missing.

use std::collections::BTreeMap;

use crate::lab::{Lab, Tab};

const STEPS: usize = 24;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn no_order_of_undos_and_redos_loses_a_file() {
    let first = number("TABS_UNDO_SEED", 1);
    (first..first + number("TABS_UNDO_CASES", 6)).for_each(run);
}

fn run(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let lab = Lab::new();
    let tabs = [lab.enter("amber"), lab.enter("birch")];
    let mut owners: BTreeMap<String, &Tab> = BTreeMap::new();
    let mut story = format!("seed {seed}\n");
    let is_kept = |file: &str| {
        let branches = lab.git(&["for-each-ref", "--format=%(refname)", "refs/heads/tabs-kept"]);
        branches.lines().any(|branch| !lab.git(&["ls-tree", branch, file]).is_empty())
    };
    for step in 0..STEPS {
        let (mut tab, file) = (&tabs[random.usize(..3) / 2], format!("file{step}"));
        let commit = format!("echo {step} >{file} && git add {file} && git commit -qm {file}");
        let line = match random.u8(..16) {
            0 => format!("echo {step} >{file} && tabs promote -m {file} {file}"),
            1 => commit,
            2 => format!("{commit} && tabs promote --squash -m {file}"),
            3..7 => format!("{commit} && tabs promote"),
            7..9 => "tabs sync".to_owned(),
            _ => {
                let log = lab.json(&["log"]);
                let undoable = log["events"].as_array().unwrap().iter().rev().filter(|it| it["undoable"] == true);
                let Some(entry) = random.choice(undoable.take(5).collect::<Vec<_>>()) else { continue };
                tab = tabs.iter().find(|tab| entry["tab"] == tab.id).unwrap();
                format!("tabs undo {}", entry["id"])
            }
        };
        owners.extend(line.contains(&file).then_some((file, tab)));
        let ran = tab.sh(&line);
        story += &format!("{}$ {line}\n{}\n", tab.id, ran.err);
        assert!(matches!(ran.code, Some(0 | 3 | 6)), "{story}");
        for (file, owner) in &owners {
            assert!(lab.has(file) || owner.has(file) || is_kept(file), "{file} is lost: {story}");
        }
    }
    for tab in &tabs {
        let ran = tab.sh("git add -A && git commit -q --allow-empty -m Rest && tabs promote");
        assert_eq!(ran.code, Some(0), "{}: {story}", ran.err);
    }
    for file in owners.keys() {
        assert!(lab.has(file) || is_kept(file), "{file} has not landed: {story}");
    }
}
