//! Starting from a worktree or a subfolder that the user is in already.

use super::{branches, row, subjects};
use crate::lab::{Lab, Owner, Place, Tab};

/// A linked worktree on branch `mine`, with a commit, a staged file, an edit and an untracked file.
fn worktree(lab: &Lab) -> Place {
    lab.git(&["worktree", "add", "-qb", "mine", "../my tree"]);
    let tree = lab.at(lab.home.join("my tree"));
    tree.commit("mine.txt", "mine\n", "Mine");
    tree.sh("echo s >staged && git add staged && echo edit >>README.md && echo u >untracked").ok();
    tree
}

fn adopt(lab: &Lab, place: &Place) -> Tab {
    let owner = Owner::start();
    lab.tab_from(&place.json(&["enter", "amber", "--adopt", "--pid", &owner.pid()]), owner)
}

#[test]
fn a_worktree_becomes_a_tab_in_place_and_stays_afterwards() {
    let lab = Lab::new();
    let tree = worktree(&lab);
    let before = tree.git(&["status", "--porcelain", "--branch"]);
    let tab = adopt(&lab, &tree.at("src"));
    assert_eq!((&tab.dir, &tree.git(&["status", "--porcelain", "--branch"])), (&tree.dir, &before));
    assert_eq!((row(&lab, "amber")["branch"].as_str(), row(&lab, "amber")["ahead"].as_u64()), (Some("mine"), Some(1)));
    lab.enter("other").at(&tree.dir).try_git(&["reset", "--hard"]).fails().says("tabs stopped");

    tab.tabs(&["promote"]).ok();
    assert_eq!(subjects(&lab, "main"), ["Start", "Mine"]);
    tab.tabs(&["leave"]).ok().says("is yours, and stays");
    assert_eq!(tree.git(&["status", "--porcelain", "--branch"]), before);
    lab.git(&["worktree", "remove", "--force", "../my tree"]);
}

#[test]
fn neither_gc_nor_a_forced_leave_touches_an_adopted_worktree() {
    for line in ["tabs gc --older-than 0s", "tabs --tab amber leave --force", "tabs uninstall --purge"] {
        let lab = Lab::new();
        let tree = worktree(&lab);
        let before = tree.git(&["status", "--porcelain", "--branch"]);
        adopt(&lab, &tree).owner.kill();
        lab.sh(line).ok();
        assert_eq!(tree.git(&["status", "--porcelain", "--branch"]), before, "{line}");
        assert_eq!(lab.git(&["for-each-ref", "refs/heads/tabs*"]), "");
        assert!(!lab.git(&["worktree", "list"]).contains("locked"), "{line}");
    }
}

#[test]
fn a_detached_worktree_gets_a_branch_and_a_locked_one_is_refused() {
    let lab = Lab::new();
    let tree = worktree(&lab);
    tree.sh("git switch -q --detach && git branch -qD mine && git worktree lock .").ok();
    tree.sh(tree.tabs(&["enter", "--adopt"]).exit(3).hint_after("run: ")).ok();
    adopt(&lab, &tree).tabs(&["leave"]).ok();
    assert_eq!(branches(&lab), ["main", "tabs/amber"]);
    assert_eq!(subjects(&tree, "main.."), ["Mine"]);
}

#[test]
fn here_keeps_the_subfolder() {
    let lab = Lab::new();
    lab.commit("packages/web app/index.js", "x\n", "Add a package");
    lab.write("packages/untracked/x", "x\n");
    let (inside, wanted) = (lab.at("packages/web app"), lab.home.join("repo.tabs/amber/packages/web app"));
    assert_eq!(inside.tabs(&["enter", "amber", "--here", "--", "pwd"]).ok().out, wanted.to_str().unwrap());
    assert_eq!(inside.tabs(&["enter", "amber", "--here"]).ok().out, wanted.to_str().unwrap());
    let nearest = lab.at("packages/untracked").tabs(&["enter", "birch", "--here"]).ok().says("tracks nothing there");
    assert!(nearest.out.ends_with("birch/packages"), "{nearest:?}");
}

#[test]
fn a_rebuilt_record_has_the_users_worktree_and_branch() {
    let lab = Lab::new();
    lab.git(&["branch", "release"]);
    lab.commit("new.txt", "new\n", "After the release");
    let tree = worktree(&lab);
    let (_adopted, fix) = (adopt(&lab, &tree), lab.enter_with("fix", &["--branch", "hotfix", "--onto", "release"]));
    fix.commit("fix.txt", "fix\n", "Fix");
    for id in ["amber", "fix"] {
        lab.sh(&format!("git update-ref refs/tabs/tabs/{id} $(echo torn | git hash-object -w --stdin)")).ok();
    }
    lab.tabs(&["doctor", "--fix"]).ok().says("tabs enter fix --onto");
    assert_eq!(branches(&lab), ["hotfix", "main", "mine", "release"]);
    assert_eq!(["amber", "fix"].map(|id| row(&lab, id)["branch"].clone()), ["mine", "hotfix"]);

    lab.sh(&format!("tabs evict fix --reason rebuilt && tabs enter fix --onto release --pid {}", fix.owner.pid())).ok();
    fix.tabs(&["promote"]).ok();
    assert_eq!(subjects(&lab, "release"), ["Start", "Fix"]);
    lab.tabs(&["--tab", "amber", "leave", "--force"]).ok();
    assert!(tree.has("untracked") && branches(&lab).contains(&"mine".to_owned()));
}
