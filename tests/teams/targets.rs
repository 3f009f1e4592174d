//! Each tab has a branch and a target of its own.

use super::{branches, origin, push_commit, row, subjects};
use crate::lab::server::{colleague, published};
use crate::lab::{Lab, TABS, all_at_once};

/// `main` is one commit ahead of `release/1.x`.
fn with_release() -> Lab {
    let lab = Lab::new();
    lab.git(&["branch", "release/1.x"]);
    lab.commit("new.txt", "new\n", "After the release");
    lab
}

const ONTO: &[&str] = &["--onto", "release/1.x"];

#[test]
fn a_hotfix_starts_on_syncs_with_and_lands_on_its_own_target() {
    let lab = with_release();
    let (main, fix, other) = (lab.head(), lab.enter_with("fix", ONTO), lab.enter_with("other", ONTO));
    assert!(!fix.has("new.txt"));
    fix.commit("fix.txt", "fix\n", "Fix");
    other.commit("other.txt", "other\n", "Other");
    assert_eq!(other.json(&["promote"])["target"], "release/1.x");
    let status = row(&lab, "fix");
    assert_eq!((&status["branch"], &status["target"]), (&"tabs/fix".into(), &"release/1.x".into()));
    assert_eq!((&status["ahead"], &status["behind"]), (&1.into(), &1.into()));

    fix.tabs(&["sync"]).ok();
    assert!(fix.has("other.txt") && !fix.has("new.txt"));
    fix.tabs(&["leave"]).exit(3);
    fix.tabs(&["promote"]).ok().says("release/1.x");
    fix.tabs(&["leave"]).ok();
    assert_eq!(subjects(&lab, "release/1.x"), ["Start", "Other", "Fix"]);
    assert_eq!(lab.head(), main);
    lab.assert_sound();
}

#[test]
fn neither_queue_waits_for_the_other_and_checks_see_their_own_target() {
    let lab = with_release();
    lab.commit(".tabs.toml", "[[check]]\nname = \"list\"\nrun = \"echo $(ls *.txt) >> ~/checked\"\n", "Check");
    lab.tabs(&["init"]).ok();
    let (fix, feature) = (lab.enter_with("fix", ONTO), lab.enter("feature"));
    for round in ["1", "2"] {
        fix.commit("fix.txt", round, "Fix");
        feature.commit("feature.txt", round, "Feature");
        let (first, second) = if round == "1" { (&fix, &feature) } else { (&feature, &fix) };
        let held = first.cmd(TABS, &["promote"]).pause_at("promote.checked", &lab.home.join("gate"));
        second.tabs(&["promote"]).ok();
        held.finish().ok();
    }
    assert_eq!(lab.read("../checked"), "fix.txt\nfeature.txt new.txt\nfeature.txt new.txt\nfix.txt\n");
    assert_eq!(subjects(&lab, "main..release/1.x"), ["Fix", "Fix"]);
}

#[test]
fn promotes_to_two_targets_at_once_all_land_where_they_should() {
    let lab = with_release();
    let tabs: Vec<_> = (0..6).map(|n| lab.enter_with(&format!("t{n}"), if n % 2 == 0 { ONTO } else { &[] })).collect();
    tabs.iter().for_each(|tab| tab.commit(&tab.id, "x\n", &tab.id));
    all_at_once(&tabs, |tab| tab.tabs(&["promote"]).ok());
    assert_eq!(lab.git(&["ls-tree", "--name-only", "release/1.x"]), "README.md\nsrc\nt0\nt2\nt4");
    assert_eq!(lab.git(&["ls-tree", "--name-only", "main"]), "README.md\nnew.txt\nsrc\nt1\nt3\nt5");
    lab.assert_sound();
}

#[test]
fn a_worktree_that_has_the_target_follows_a_landing_even_a_killed_one_and_its_undo() {
    let lab = with_release();
    lab.git(&["worktree", "add", "-q", "../release", "release/1.x"]);
    let (release, fix) = (lab.at("../release"), lab.enter_with("fix", ONTO));
    release.write("src/b.txt", "uncommitted\n");
    fix.commit("fix.txt", "fix\n", "Fix");
    fix.cmd(TABS, &["promote"]).kill_at("land.swapped");
    fix.tabs(&["promote"]).ok();
    assert!(release.has("fix.txt") && !lab.has("fix.txt"));
    assert_eq!(release.git(&["diff", "HEAD", "--name-only"]), "src/b.txt");

    fix.commit("more.txt", "more\n", "More");
    fix.tabs(&["promote"]).ok();
    fix.tabs(&["undo"]).ok();
    assert!(!release.has("more.txt") && fix.has("more.txt"));
    assert_eq!(subjects(&lab, "release/1.x"), ["Start", "Fix"]);
    assert_eq!(release.read("src/b.txt"), "uncommitted\n");
}

#[test]
fn the_guard_keeps_a_target_from_being_rewritten_or_force_pushed() {
    let lab = published();
    lab.sh("git branch release/1.x && git branch unused").ok();
    let fix = lab.enter_with("fix", ONTO);
    fix.commit("fix.txt", "fix\n", "Fix");
    fix.tabs(&["promote", "--push"]).ok();
    for place in [&*fix, &*lab] {
        place.try_git(&["branch", "-D", "release/1.x"]).fails().says("which tabs build on: fix");
    }
    fix.try_git(&["branch", "-f", "release/1.x", "main"]).fails().says("tabs stopped");
    fix.try_git(&["push", "-f", "origin", "main:release/1.x"]).fails().says("tabs stopped");
    fix.git(&["branch", "-D", "unused"]);
    assert_eq!(subjects(&origin(&lab), "main..release/1.x"), ["Fix"]);
}

#[test]
fn step_numbers_are_one_sequence_over_all_targets_but_a_backport_keeps_its_own() {
    let lab = with_release();
    let (fix, feature) = (lab.enter_with("fix", ONTO), lab.enter("feature"));
    fix.sh("echo f >f && git add f && git commit -qm \"STEP $(tabs step next) fix\" && tabs promote").ok();
    feature.try_git(&["commit", "--allow-empty", "-m", "STEP 1 again"]).fails();
    feature.sh("echo g >g && git add g && git commit -qm \"STEP $(tabs step next) feature\" && tabs promote").ok();
    fix.git(&["cherry-pick", "main"]);
    fix.tabs(&["promote"]).ok();
    assert_eq!(subjects(&lab, "main..release/1.x"), ["STEP 1 fix", "STEP 2 feature"]);
}

#[test]
fn a_branch_that_the_user_brought_stays_and_one_that_tabs_made_goes() {
    let lab = published();
    push_commit(&colleague(&lab), "theirs", "theirs.txt");
    lab.git(&["branch", "JIRA-1"]);
    for (id, branch) in [("local", "JIRA-1"), ("remote", "origin/theirs"), ("made", "修正/ü-2")] {
        let tab = lab.enter_with(id, &["--branch", branch]);
        assert_eq!(tab.git(&["branch", "--show-current"]), branch.trim_start_matches("origin/"));
        assert_eq!(tab.has("theirs.txt"), id == "remote");
        if id == "local" {
            tab.commit("mine.txt", "mine\n", "Mine");
        }
        let left = tab.tabs(&["leave"]).ok();
        assert!(!left.err.contains("lost"), "{left:?}");
    }
    assert_eq!(branches(&lab), ["JIRA-1", "main", "theirs"]);
    assert_eq!(subjects(&lab, "main..JIRA-1"), ["Mine"]);
    assert_eq!(lab.git(&["rev-parse", "--abbrev-ref", "theirs@{upstream}"]), "origin/theirs");
}

#[test]
fn commits_that_another_branch_or_the_remote_has_are_not_called_lost() {
    let lab = published();
    push_commit(&colleague(&lab), "feature", "theirs.txt");
    lab.git(&["fetch", "-q"]);
    lab.enter("review").sh("git switch -q feature && tabs leave").ok();
    lab.enter("detached").sh("git branch -qD feature && git switch -q --detach origin/feature && tabs leave").ok();
    assert_eq!(branches(&lab), ["main"]);

    // Anyone may delete a branch on the remote, so the tab's own commits also stay here.
    let pushed = lab.enter("pushed");
    pushed.commit("mine.txt", "mine\n", "Mine");
    pushed.sh("git push -q origin HEAD:refs/heads/mine && tabs leave").ok().says("origin/mine");
    assert_eq!(lab.git(&["log", "-1", "--format=%s", "--branches=tabs-kept/*"]), "Mine");

    // Another tab drops what is not its own, so its branch keeps nothing.
    let lower = lab.enter("lower");
    lower.commit("lower.txt", "lower\n", "Lower");
    let _upper = lab.enter_with("upper", &["--onto", "tabs/lower"]);
    lower.tabs(&["leave"]).exit(3);
}

#[test]
fn from_starts_elsewhere_and_only_the_tabs_own_commits_land() {
    let lab = with_release();
    lab.sh("git switch -qc experiment && echo x >x && git add x && git commit -qm Experiment && git switch -q main")
        .ok();
    for (id, from) in [("old", "HEAD~1"), ("side", "experiment")] {
        let start = lab.git(&["rev-parse", from]);
        let tab = lab.enter_with(id, &["--from", from]);
        assert_eq!(tab.head(), start);
        tab.commit(id, "own\n", id);
        tab.tabs(&["promote"]).ok();
    }
    assert_eq!(subjects(&lab, "main"), ["Start", "After the release", "old", "side"]);
}

#[test]
fn a_tab_can_be_given_another_target_and_outlives_a_deleted_one() {
    let lab = with_release();
    let tab = lab.enter("fix");
    tab.commit("fix.txt", "fix\n", "Fix");
    tab.tabs(&["enter", "fix", "--pid", &tab.owner.pid(), "--onto", "release/1.x"]).ok();
    tab.tabs(&["promote"]).ok();
    assert_eq!(subjects(&lab, "release/1.x"), ["Start", "Fix"]);

    tab.commit("more.txt", "more\n", "More");
    lab.tabs(&["guard", "allow", "--reason", "ended", "--", "git", "branch", "-D", "release/1.x"]).ok();
    assert_eq!(row(&lab, "fix")["ahead"], 1);
    tab.tabs(&["promote"]).fails().says("--onto");
    tab.tabs(&["leave"]).exit(3);
}

#[test]
fn branch_names_come_from_the_file_and_a_persons_choice_wins() {
    let lab = Lab::new();
    lab.commit(".tabs.toml", "\u{feff}[worktree]\r\nbranch = \"feature/{id}\"\r\n", "Name branches");
    let one = lab.enter("one");
    lab.git(&["config", "--global", "tabs.branch", "me/{id}-wip"]);
    lab.git(&["config", "--global", "tabs.worktreeRoot", "~/trees/{repo}"]);
    let two = lab.enter("two");
    assert_eq!(branches(&lab), ["feature/one", "main", "me/two-wip"]);
    assert_eq!(two.dir, lab.home.join("trees/repo/two"));
    for tab in [one, two] {
        tab.commit(&tab.id, "x\n", &tab.id);
        tab.sh("tabs promote && tabs leave").ok();
    }
    assert_eq!(branches(&lab), ["main"]);

    for (key, value) in [("tabs.branch", "fixed"), ("tabs.land", "merge"), ("tabs.guard", "nobody")] {
        lab.git(&["config", key, value]);
        lab.tabs(&["enter", "three"]).exit(1).says(key).says(value);
        lab.git(&["config", "--unset", key]);
    }
}

#[test]
fn a_start_that_cannot_work_is_refused_and_leaves_nothing() {
    let lab = with_release();
    lab.git(&["worktree", "add", "-qb", "busy", "../busy"]);
    let (_fix, before) = (lab.enter_with("fix", ONTO), branches(&lab));
    for (flags, says) in [
        (&["--branch", "main"][..], "--onto main"),
        (&["--branch", "release/1.x"], "--onto release/1.x"),
        (&["--branch", "tabs/fix"], "--onto tabs/fix"),
        (&["--branch", "busy"], "--adopt"),
        (&["--branch", "a b"], "branch"),
        (&["--branch", "release"], "release/1.x"),
        (&["--branch", "busy/under"], "busy"),
        (&["--branch", "busy", "--from", "main"], "leave out --from"),
        (&["--onto", "fix"], "--onto tabs/fix"),
        (&["--onto", "nowhere"], "no branch nowhere"),
        (&["--from=--all"], "names no commit"),
        (&["--adopt"], "shared tree"),
        (&["--pr", "0"], "not the number"),
        (&["--pr", "1"], "remote"),
    ] {
        lab.tabs(&[&["enter", "new"], flags].concat()).fails().says(says);
        assert_eq!(lab.json(&["status"])["tabs"].as_array().unwrap().len(), 1, "{flags:?}");
        assert_eq!(branches(&lab), before, "{flags:?}");
    }
}

#[test]
fn pull_with_rebase_makes_no_merge_commit_and_tabs_follow() {
    let lab = published();
    let tab = lab.enter("amber");
    tab.commit("landed.txt", "landed\n", "Landed");
    tab.tabs(&["promote"]).ok();
    tab.commit("own.txt", "own\n", "Own");
    push_commit(&colleague(&lab), "main", "theirs.txt");
    lab.write("src/b.txt", "uncommitted\n");
    lab.tabs(&["pull", "--rebase"]).ok();
    assert_eq!(row(&lab, "amber")["ahead"], 1);
    tab.tabs(&["promote", "--push"]).ok();
    assert_eq!(subjects(&origin(&lab), "main"), ["Start", "Their theirs.txt", "Landed", "Own"]);
    assert_eq!(lab.git(&["diff", "HEAD", "--name-only"]), "src/b.txt");
}

#[test]
fn pushing_main_from_a_tab_says_that_the_work_stays_here() {
    let lab = published();
    let tab = lab.enter("amber");
    let is_warned = |line: &str| tab.sh(line).ok().err.contains("none of the work of tab amber");
    assert!(!is_warned("git push origin main"));
    tab.commit("own.txt", "own\n", "Own");
    assert!(is_warned("git push origin main") && is_warned("git push -q origin refs/heads/main:main"));
    assert!(!is_warned("git push origin HEAD"));
    tab.sh(tab.sh("git push -q origin main").hint_after("to push that, run: ")).ok();
    assert_eq!(subjects(&origin(&lab), "main"), ["Start", "Own"]);
}
