//! At the end of a round, with every owner dead: cleans up, and holds the repository against the model.
//!
//! It reads only what the round added, so that a long run costs the same from start to end.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::model::{FAILING, LINE_START, Landing, Line, Model};
use super::world::{Actor, Fate, PATIENCE, World};
use crate::lab::Lab;

pub fn audit(world: &World, base: &str) {
    let lab: &Lab = &world.lab;
    end_every_tab(&world.actor(None));
    require_nothing_running(world);
    for entry in lab.git(&["status", "--porcelain", "--untracked-files=all"]).lines() {
        let is_persons: bool = entry.ends_with(" work/held.txt") || entry.contains(" work/person/");
        // A merge that lost a race leaves what it brought uncommitted.
        let is_merged: bool =
            (entry.contains(" work/far/") || entry.contains(" work/side/")) && entry.starts_with(['A', '?']);
        assert!(is_persons || is_merged, "the shared tree is out of step with its branch: {entry}");
    }
    lab.assert_no_locks();
    lab.git(&["gc", "-q", "--prune=now"]);
    lab.git(&["fsck", "--connectivity-only", "--no-dangling"]);
    let model: &mut Model = &mut world.model();
    require_whole_landings(lab, model, base);
    require_nothing_lost(lab, model, base);
    lab.sh(
        "git for-each-ref --format='delete %(refname)' refs/heads/tabs-kept refs/heads/side | git update-ref --stdin",
    )
    .ok();
}

fn end_every_tab(person: &Actor) {
    let tabs = || person.tabs("status", &["status"], Fate::Finish).ok().json()["tabs"].as_array().unwrap().clone();
    person.tabs("gc", &["gc"], Fate::Finish).ok();
    for tab in tabs() {
        person.tabs("leave", &["--tab", tab["id"].as_str().unwrap(), "leave", "--force"], Fate::Finish).ok();
    }
    assert_eq!(tabs(), Vec::<Value>::new());
    let roles: Value = person.tabs("role list", &["role", "list"], Fate::Finish).ok().json();
    assert_eq!(roles["roles"], serde_json::json!([]), "a role outlived its holder");
    // Nothing that a kill left behind may stop a claim.
    person.tabs("step next", &["step", "next"], Fate::Finish).ok();
}

/// A killed command's git may still be finishing. A job sleeps for far longer than this waits.
fn require_nothing_running(world: &World) {
    let started: Instant = Instant::now();
    while !world.processes().is_empty() {
        assert!(started.elapsed() < PATIENCE, "still running: {:#?}", world.processes());
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// One move of the shared branch.
struct Move<'a> {
    from: &'a str,
    to: &'a str,
    /// As the reflog has it.
    why: &'a str,
}

/// Only an amend takes a commit off the branch for good. One that an undo took off may land again.
fn require_commits_to_stay(lab: &Lab, moves: &[Move], base: &str) {
    let tips: String = moves.iter().map(|step| format!("{}\n", step.to)).collect();
    let listing: String =
        lab.cmd("git", &["rev-list", "--parents", "--stdin", &format!("^{base}")]).stdin(tips).run().ok().out;
    let parents: BTreeMap<&str, &str> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    let history: String = lab.git(&["rev-list", &format!("{base}..main")]);
    let mut amended: BTreeSet<&str> = BTreeSet::new();
    for Move { from, to, .. } in moves.iter().filter(|step| step.why.starts_with("commit (amend)")) {
        assert_eq!(parents.get(from), parents.get(to), "an amend made {to} of a commit other than {from}");
        amended.insert(from);
    }
    let undone: BTreeSet<&str> = moves.iter().filter(|step| step.why == "tabs: undo").map(|step| step.from).collect();
    for Move { to, why, .. } in moves.iter().filter(|step| !undone.contains(step.to)) {
        match (amended.contains(to), history.contains(to)) {
            (true, true) => panic!("{to} ({why}) was amended away, and came back"),
            (false, false) => panic!("the shared branch was at {to} ({why}), and a later move undid it"),
            _ => {}
        }
    }
}

fn require_whole_landings(lab: &Lab, model: &mut Model, base: &str) {
    let reflog: String = lab.git(&["log", "-g", "-n", &(super::ROUND * 2).to_string(), "--format=%H %gs", "main"]);
    let tips: Vec<(&str, &str)> = reflog.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
    let tips: &[(&str, &str)] = &tips[..=tips.iter().position(|(tip, _)| *tip == base).unwrap()];
    let moves = tips.windows(2).rev().map(|pair| Move { from: pair[1].0, to: pair[0].0, why: pair[0].1 });
    let moves: Vec<Move> = moves.filter(|step| step.from != step.to).collect();
    require_commits_to_stay(lab, &moves, base);

    for subject in lab.git(&["log", "--format=%s", &format!("{base}..main")]).lines() {
        if let Some((number, author)) = subject.strip_prefix("STEP ").and_then(|rest| rest.split_once(" by ")) {
            let first: &String = model.landed.entry(number.parse().unwrap()).or_insert(author.to_owned());
            assert_eq!(first, author, "step {number} landed twice");
        }
    }

    let pairs: String = moves.iter().map(|step| format!("{} {}\n", step.to, step.from)).collect();
    let diff: [&str; 7] = ["diff-tree", "--stdin", "--always", "-p", "-U0", "--no-renames", "--format=%x00"];
    let patches: String = lab.cmd("git", &diff).stdin(pairs).run().ok().out;
    assert_eq!(patches.matches('\0').count(), moves.len());
    let mut withdrawn: BTreeMap<Line, bool> = std::mem::take(&mut model.withdrawn);
    // By line, the move of the branch that brought it.
    let mut arrivals: BTreeMap<(PathBuf, Line), &str> = BTreeMap::new();
    for (Move { to, why, .. }, patch) in moves.iter().zip(patches.split('\0').skip(1)) {
        for (line, change) in net_changes(patch).into_iter().filter(|(_, change)| *change != 0) {
            if change < 0 && why.starts_with("tabs") && model.undone.contains(&line.1) {
                arrivals.remove(&line);
                continue;
            }
            if change < 0 {
                assert!(!why.starts_with("tabs") && withdrawn.remove(&line.1).is_some(), "{to} ({why}) undid {line:?}");
                continue;
            }
            assert!(change == 1 && arrivals.insert(line.clone(), to).is_none(), "{to} ({why}) landed {line:?} again");
            assert!(!line.0.to_str().unwrap().ends_with(FAILING), "{to} ({why}) landed though it fails the check");
        }
    }
    withdrawn.retain(|_, committed| *committed);
    assert!(withdrawn.is_empty(), "amended away, and still on the branch: {withdrawn:?}");

    for offer in std::mem::take(&mut model.offers).iter().filter(|offer| !offer.lines.is_empty()) {
        let moves: BTreeSet<Option<&&str>> = offer.lines.iter().map(|line| arrivals.get(line)).collect();
        assert_eq!(moves.len(), 1, "these did not land as a whole: {:?}", offer.lines);
        let forbidden: Landing = if moves.contains(&None) { Landing::Surely } else { Landing::Never };
        assert_ne!(offer.landing, forbidden, "the shared branch belies what was said of {:?}", offer.lines);
    }
}

/// How often a patch adds each line to each file, less how often it removes it.
fn net_changes(patch: &str) -> BTreeMap<(PathBuf, Line), i32> {
    let mut changes: BTreeMap<(PathBuf, Line), i32> = BTreeMap::new();
    let mut file: &str = "";
    for line in patch.lines() {
        if let Some(names) = line.strip_prefix("diff --git a/") {
            file = names.split(' ').next().unwrap();
        } else if let Some((sign @ ("+" | "-"), text)) = line.split_at_checked(1)
            && text.starts_with(LINE_START)
        {
            *changes.entry((file.into(), text.to_owned())).or_default() += if sign == "+" { 1 } else { -1 };
        }
    }
    changes
}

/// Reflogs and unreachable objects do not count: nobody would know to look there.
fn require_nothing_lost(lab: &Lab, model: &mut Model, base: &str) {
    let mut trees: String = String::new();
    for entry in walkdir::WalkDir::new(lab.path(".git/tabs/snapshots/trees")) {
        let path: PathBuf = entry.unwrap().into_path();
        if path.extension().is_some_and(|ending| ending == "json") && model.searched.insert(path.clone()) {
            let snapshot: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            let ids = snapshot["content"].as_object().unwrap().values().filter_map(Value::as_str);
            trees.extend(ids.map(|id| format!("{id}\n")));
        }
    }
    let contents = |git_dir: &str, roots: String| {
        let git =
            |args: &[&str], input: String| lab.cmd("git", args).env("GIT_DIR", git_dir).stdin(input).run().ok().out;
        git(&["cat-file", "--batch"], git(&["rev-list", "--objects", "--no-object-names", "--stdin"], roots) + "\n")
    };
    let branches: String = lab.git(&["rev-parse", "--branches", &format!("^{base}")]) + "\n";
    let places: [String; 4] = [
        lab.sh("find work -type f -exec cat {} +").ok().out,
        contents(".git", branches),
        contents("../origin.git", "main\n".to_owned()),
        contents(".git/tabs/snapshots/vault", trees),
    ];
    let found: BTreeSet<&str> = places.iter().flat_map(|place| place.lines()).collect();
    let mut lost: BTreeSet<Line> = std::mem::take(&mut model.written);
    lost.retain(|line| !found.contains(line.as_str()));
    assert!(lost.is_empty(), "in no tree, commit or snapshot: {lost:?}");
}
