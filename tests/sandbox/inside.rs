//! A command in a sandbox does all of its work or none of it.

use super::{WITH_SHARED_TREE, configured, sandbox, sandboxed, tab_with_work};
use crate::lab::{Lab, Ran, TABS, Tab};

/// Describes every branch and file, and whatever a landing may leave behind.
fn state(lab: &Lab) -> String {
    let line = "git for-each-ref; git worktree list; git status --porcelain; git ls-files -s
        find .git -name '*.lock' -o -path '*/intents/*' -o -path '*/queue/*'
        find . ../repo.tabs -name .git -prune -o -type f -print | sort | xargs cksum";
    lab.sh(line).ok().out
}

#[track_caller]
fn assert_refused(lab: &Lab, tab: &Tab, more: &str, line: &str) -> Ran {
    let before = state(lab);
    let ran = sandbox(tab, more, line).run().exit(3).says("may not write").says("MCP tool");
    assert_eq!(state(lab), before, "{line}");
    ran
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_tab_commits_draws_a_step_and_syncs_but_lands_only_from_outside() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), tab_with_work(&lab, "birch"));
    birch.tabs(&["promote"]).ok();
    let work = "tabs step next && echo new >new && git add new && git commit -qm 'STEP 1 new' && tabs -q sync";
    assert_eq!(sandboxed(&amber, work).ok().err, "");
    assert!(amber.has("src/birch.txt"));
    sandboxed(&amber, "tabs draft README.md && echo drafted >~/repo/data/tabs/amber/drafts/README.md").ok();
    for line in [
        "tabs promote",
        "tabs promote --squash -m All",
        "tabs promote -m New new",
        "tabs promote -m D drafts/README.md",
    ] {
        assert_refused(&lab, &amber, "", line).says(&format!("{} (", lab.dir.display()));
    }
    amber.tabs(&["promote"]).ok();
    assert_eq!(lab.read("new"), "new\n");
    assert_refused(&lab, &amber, "", "tabs undo");
    lab.assert_sound();
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn one_path_that_cannot_be_written_stops_the_whole_landing() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.write("README.md", "changed\n");
    amber.sh("git rm -q src/b.txt").ok();
    amber.commit("docs/new/page", "new\n", "Change");
    std::fs::create_dir(lab.path("docs")).unwrap();
    for path in ["README.md", "src", "src/b.txt", "docs", ".git/index", ".git/refs/heads", ".git/refs/tabs"] {
        let more = format!("{WITH_SHARED_TREE}; ro ~/repo/{path}");
        assert_refused(&lab, &amber, &more, "tabs promote").says(&format!("repo/{path}"));
    }
    // What the landing does not touch may be read-only.
    sandbox(&amber, &format!("{WITH_SHARED_TREE}; ro ~/repo/src/a.txt"), "tabs promote").run().ok();
    assert_eq!(lab.read("docs/new/page"), "new\n");
    lab.assert_sound();
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_tab_that_cannot_follow_neither_lands_nor_syncs_halfway() {
    let lab = Lab::new();
    let (amber, birch) = (tab_with_work(&lab, "amber"), lab.enter("birch"));
    birch.commit("README.md", "changed\n", "Change");
    birch.tabs(&["promote"]).ok();
    for line in ["tabs promote", "tabs sync"] {
        assert_refused(&lab, &amber, &format!("{WITH_SHARED_TREE}; ro README.md"), line).says("amber/README.md");
    }
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_pull_changes_nothing_but_the_remotes_branch() {
    let lab = Lab::new();
    lab.sh("git clone -q . ../other && git remote add origin ../other && cd ../other && echo x >x && git add x && git commit -qm X").ok();
    let amber = lab.enter("amber");
    lab.sh("git fetch -q origin && git branch -qu origin/main").ok();
    assert_refused(&lab, &amber, "", "tabs pull");
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn checks_that_have_no_worktree_to_run_in_are_refused_and_not_failed() {
    let lab = configured("[[check]]\nname = 'c'\nrun = 'true'\n");
    let amber = tab_with_work(&lab, "amber");
    assert_refused(&lab, &amber, "", "tabs check").says("repo.tabs");
    assert_refused(&lab, &amber, WITH_SHARED_TREE, "tabs promote").says("repo.tabs");
    amber.tabs(&["check"]).ok();
    assert_refused(&lab, &amber, "", "tabs check").says("_stage");
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_check_that_fails_in_a_sandbox_runs_again_outside() {
    let lab = configured("[[check]]\nname = 'c'\nrun = 'touch ~/cache'\n");
    let amber = tab_with_work(&lab, "amber");
    sandbox(&amber, "rw ~/repo.tabs; rw $G/worktrees", "tabs check").run().exit(7);
    assert_eq!(amber.json(&["promote"])["checks"][0]["execution"], "ran");
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn an_interrupted_landing_is_left_as_it_is_for_a_command_outside() {
    let lab = Lab::new();
    let (amber, birch) = (tab_with_work(&lab, "amber"), tab_with_work(&lab, "birch"));
    birch.cmd(TABS, &["promote"]).kill_at("land.swapped");
    let before = state(&lab);
    sandboxed(&amber, "tabs status").ok().says("still unfinished").says("may not write");
    assert_eq!(state(&lab), before);
    sandboxed(&amber, "tabs promote").exit(3).says("may not write");
    lab.tabs(&["status"]).ok().says("finished an interrupted update");
    lab.assert_sound();
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn no_batch_crosses_the_wall_of_a_sandbox() {
    for (head_is_inside, more) in [(true, ""), (true, WITH_SHARED_TREE), (false, "")] {
        let lab = Lab::new();
        let (inside, outside) = (tab_with_work(&lab, "inside"), tab_with_work(&lab, "outside"));
        let mut promotes = [outside.cmd(TABS, &["promote"]), sandbox(&inside, more, "tabs promote")];
        promotes.rotate_left(head_is_inside.into());
        let [head, waiter] = promotes;
        let head = head.pause_at("promote.queued", &lab.path(".git/head-gate"));
        let waiter = waiter.pause_at("queue.waiting", &lab.path(".git/waiter-gate"));
        head.finish().exit(if head_is_inside && more.is_empty() { 3 } else { 0 });
        assert!(!lab.has(if head_is_inside { "src/outside.txt" } else { "src/inside.txt" }));
        waiter.finish().exit(if head_is_inside { 0 } else { 3 });
        assert_eq!((lab.has("src/outside.txt"), lab.has("src/inside.txt")), (true, !more.is_empty()));
        lab.assert_sound();
    }
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn no_tab_is_half_made_or_half_removed() {
    let lab = Lab::new();
    let (amber, dead) = (lab.enter("amber"), lab.at("../repo.tabs/dead"));
    lab.tabs(&["enter", "dead", "--no-pid"]).ok();
    lab.wait_for_spares();
    amber.tabs(&["role", "claim", "lead"]).ok();
    assert_refused(&lab, &amber, "", "tabs leave --force");
    assert_refused(&lab, &amber, "rw ~/repo/data; rw ~/repo.tabs", "tabs leave");
    assert_refused(&lab, &amber, "rw ~/repo/data", "TABS_ID= tabs -C ~/repo enter new");
    let before = state(&lab);
    sandboxed(&amber, "TABS_ID= tabs -C ~/repo enter new").fails().says("MCP tool");
    assert_eq!(state(&lab), before);

    lab.tabs(&["evict", "dead", "--reason", "it has ended"]).ok();
    let collected = sandboxed(&amber, "tabs gc --older-than 0s").ok();
    assert!(collected.out.contains("may not write"), "{collected:?}");
    assert!(dead.has("README.md") && lab.has("data/tabs/dead/README.md"));
    assert!(lab.tabs(&["gc", "--older-than", "0s"]).ok().out.contains("removed tab dead"));
    amber.tabs(&["role", "check", "lead"]).ok();
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_job_that_would_end_with_the_sandbox_is_not_started() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    for line in ["tabs run --detach -- sleep 600", "tabs service attach db -- sleep 600"] {
        sandboxed(&amber, line).exit(3).says("would end as soon as").says("MCP tool");
    }
    assert_eq!(sandboxed(&amber, "tabs run -- echo ran").ok().out, "ran");
    let line = "tabs run --detach --name job -- true && tabs wait job";
    sandbox(&amber, "rw $G/hooks", line).run().ok().says("ends when this command does");
    amber.tabs(&["leave"]).ok();
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn what_a_sandbox_mounts_in_a_worktree_is_no_work() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.write("real", "work\n");
    let more = format!(
        "{WITH_SHARED_TREE}; hide .bashrc; hide .gitmodules; hide README.md; mkdir ~/repo/data/tabs/amber/.git"
    );
    let ran = sandbox(&amber, &more, "tabs promote -m All . && tabs snapshot save && tabs promote").run().ok();
    assert!(!ran.err.contains("warning"), "{ran:?}");
    assert_eq!(lab.git(&["show", "--format=", "--name-status"]), "A\treal");
    // The files that were mounted over are still there, as they are for as long as a sandboxed command runs.
    assert!(amber.has(".bashrc"));
    amber.tabs(&["leave"]).ok();
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn nothing_is_trusted_tracked_or_set_up_from_a_sandbox() {
    let lab = configured("");
    let amber = tab_with_work(&lab, "amber");
    let config = "echo \"check = [{name = 'c', run = 'touch ~/marker'}]\" >~/repo/.tabs.toml";
    sandbox(&amber, WITH_SHARED_TREE, config).run().ok();
    for line in ["tabs trust", "tabs init", "tabs uninstall", "tabs track t --cleanup 'touch ~/marker'"] {
        sandbox(&amber, WITH_SHARED_TREE, line).run().exit(3).says("from a sandbox");
    }
    amber.tabs(&["promote"]).exit(3).says("never trusted");
    amber.tabs(&["leave", "--force"]).ok();
    assert!(!lab.has("../marker"));
}
