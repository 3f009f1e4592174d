use super::{assert_stopped, busy, unguarded};
use crate::lab::{Lab, Ran, Running, Tab, wait_until};

#[test]
fn a_tab_may_not_commit_in_the_shared_tree() {
    let (lab, amber) = busy("repo");
    for line in ["git commit -am Mine", "git commit --no-verify -m Mine", "git -c core.fsmonitor=false commit -m Mine"]
    {
        assert_stopped(&lab, &lab, || amber.at(&lab.dir).sh(line)).says("tabs promote");
    }
}

#[test]
fn a_tab_may_not_commit_into_anothers_sidecar() {
    let (lab, _amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    birch.write("data/tabs/amber/drafts/x", "x\n");
    birch.sh("git add -A && git commit -m Intrude").fails().says("sidecar of tab amber");
    birch.git(&["commit", "--no-verify", "-m", "Intrude"]);
    birch.tabs(&["promote"]).exit(3).says("sidecar of tab amber");
}

#[test]
fn refs_that_others_build_on_cannot_be_rewound_moved_or_deleted() {
    let (lab, amber) = busy("repo");
    amber.commit("x", "x\n", "Work");
    for line in [
        "git update-ref refs/heads/main HEAD~1",
        "git update-ref -d refs/heads/main",
        "git update-ref --no-deref HEAD HEAD~1",
        "git update-ref -d refs/heads/tabs/amber",
        "git update-ref refs/heads/tabs/amber main",
        "git -c core.fsmonitor=false stash -u",
    ] {
        assert_stopped(&lab, &lab, || lab.sh(line));
    }
    for line in ["git checkout -b topic", "git switch -c topic", "git -c core.fsmonitor=false reset --soft HEAD~1"] {
        assert_stopped(&lab, &lab, || amber.at(&lab.dir).sh(line));
    }
    // With the shared tree elsewhere, git itself no longer protects the branch.
    unguarded(&lab, "git checkout -q -b elsewhere").ok();
    assert_stopped(&lab, &lab, || amber.sh("git branch -f main main~1"));
    assert_stopped(&lab, &lab, || amber.sh("git branch -D main"));
    amber.git(&["reset", "-q", "--hard", "HEAD~1"]);
}

#[test]
#[ignore = "needs git 2.56; .ci/run installs it and runs this"]
fn git_refs_is_judged_as_update_ref_is() {
    let (lab, amber) = busy("repo");
    amber.commit("x", "x\n", "Work");
    for line in [
        "git refs update refs/heads/main HEAD~1",
        "git refs delete refs/heads/main",
        "git refs update --no-deref HEAD HEAD~1",
        "git refs delete refs/heads/tabs/amber",
        "git refs rename refs/heads/tabs/amber refs/heads/renamed",
    ] {
        assert_stopped(&lab, &lab, || lab.sh(line)).says("tabs stopped");
    }
    lab.sh("git refs create refs/heads/side HEAD && git refs optimize --all && git refs delete refs/heads/side").ok();
}

#[test]
fn one_tab_cannot_take_anothers_stash_entry() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    birch.sh("echo birch > README.md && git stash -q").ok();
    amber.sh("echo amber > README.md && git stash -q").ok();
    for line in ["git stash pop", "git stash apply stash@{0}", "git stash clear"] {
        assert_stopped(&lab, &birch, || birch.sh(line)).says("tab amber").says("tabs park");
    }
    birch.tabs(&["guard", "check", "--", "git stash drop"]).exit(3);
    birch.git(&["stash", "pop", "-q", "stash@{1}"]);
    amber.git(&["stash", "pop", "-q"]);
    assert_eq!((amber.read("README.md").as_str(), birch.read("README.md").as_str()), ("amber\n", "birch\n"));
}

#[test]
fn the_users_reference_transaction_hook_gets_the_whole_input() {
    let lab: Lab = Lab::new();
    lab.write_executable(
        ".git/hooks/reference-transaction",
        "#!/bin/sh -eu\n[ \"$1\" != prepared ] || cat >> ../seen\n",
    );
    lab.tabs(&["init"]).ok();
    for count in 1..5 {
        lab.write("../seen", "");
        let names: Vec<String> = (0..count).map(|index| format!("refs/heads/$x`{count}`-{index}")).collect();
        let input: String = names.iter().map(|name| format!("create {name} HEAD\n")).collect();
        lab.cmd("git", &["update-ref", "--stdin"]).stdin(input).run().ok();
        let expected: String = names.iter().map(|name| format!("{} {} {name}\n", "0".repeat(40), lab.head())).collect();
        assert_eq!(lab.read("../seen"), expected);
    }
}

#[test]
fn a_commit_after_an_interrupted_promote_does_not_undo_it() {
    let lab: Lab = Lab::new();
    let amber: Tab = lab.enter("amber");
    amber.commit("landed.txt", "landed\n", "Work");
    lab.sh("echo mine > README.md && git add README.md").ok();
    amber.cmd("tabs", &["promote"]).kill_at("land.swapped");
    lab.sh("rm .git/index.lock && git commit -am Mine").fails().says("would undo it");
    lab.git(&["commit", "-m", "Mine"]);
    assert_eq!(lab.git(&["show", "HEAD:landed.txt", "HEAD:README.md"]), "landed\nmine");
    lab.assert_sound();
}

#[test]
fn one_commits_pass_is_no_use_to_the_next() {
    let (lab, amber) = busy("repo");
    let birch = lab.enter("birch");
    amber.commit("src/b.txt", "first\n", "Cleared by the tripwire");
    assert!(lab.has(".git/tabs/commit-pass"));
    birch.tabs(&["reserve", "src"]).ok();
    amber.sh("echo second > src/b.txt && git commit -am Again").fails().says("src is reserved");
    amber.sh("git -c core.fsmonitor=false commit -am Again").fails().says("src is reserved");
}

/// Git packs a ref, and later deletes its loose file if that has the same value, even if the pack has lost it since.
#[test]
fn a_slow_pack_refs_does_not_take_a_branch_that_was_made_again() {
    let lab: Lab = Lab::new();
    // Waits once the pack is written, before the loose files go. The last name goes first.
    let hook: &str = "#!/bin/sh\ngrep -q '00000 refs/tags/last' && [ $1 = committed ] && [ -n \"$GATE\" ] || exit 0\n\
                      touch \"$GATE\"; while [ -e \"$GATE\" ]; do sleep 0.01; done\n";
    lab.write_executable(".git/hooks/reference-transaction", hook);
    let amber: Tab = lab.enter("amber");
    lab.git(&["tag", "last"]);
    let packing: Running = lab.cmd("git", &["pack-refs", "--all"]).env("GATE", lab.path("../gate")).spawn();
    wait_until("the pack is written", || lab.has("../gate"));
    amber.tabs(&["leave"]).ok();
    let amber: Tab = lab.enter("amber");
    std::fs::remove_file(lab.path("../gate")).unwrap();
    let packed: Ran = packing.finish();
    assert_eq!(amber.head(), lab.head());
    packed.says("tabs/amber");
    lab.git(&["pack-refs", "--all"]);
    assert!(!lab.has(".git/refs/heads/tabs/amber") && amber.head() == lab.head());
}

#[test]
fn a_step_number_counts_anywhere_in_the_subject_as_git_reads_it() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    amber.tabs(&["step", "next"]).ok();
    for message in ["STEP\n1 title", "feat:\nSTEP 1", "\nSTEP 5 +\r\nSTEP 1\n\nBody", "STEP 5 + STEP 1"] {
        birch.try_git(&["commit", "--allow-empty", "-m", message]).fails().says("held by tab amber");
        birch.write("new", message);
        birch.git(&["add", "new"]);
        birch.git(&["commit", "--no-verify", "-m", message]);
        birch.tabs(&["promote"]).exit(3).says("held by tab amber");
        birch.git(&["reset", "-q", "--hard", "main"]);
    }
    birch.git(&["commit", "--allow-empty", "-m", "feat:\n\nSTEP 1 is in the body"]);
    lab.git(&["commit", "--no-verify", "-m", "feat:\nSTEP 40"]);
    assert_eq!(amber.tabs(&["step", "next"]).ok().out, "41");
}

#[test]
fn packing_asks_tabs_once_and_not_for_each_ref() {
    let (lab, amber) = busy("repo");
    amber.commit("x", "x\n", "Work");
    amber.tabs(&["promote"]).ok();
    lab.sh("for n in $(seq 20); do git branch b$n; done").ok();
    let before = lab.git(&["for-each-ref"]);
    let gate = lab.home.join("gate");
    let mut packing = lab.cmd("git", &["pack-refs", "--all"]).pause_at("hook.started", &gate);
    let mut asked = 0;
    wait_until("the refs are packed", || {
        asked += usize::from(std::fs::remove_file(&gate).is_ok());
        packing.has_ended()
    });
    packing.finish().ok();
    // Only Linux shows a shell script which command has called it.
    assert!(if cfg!(target_os = "linux") { asked == 1 } else { asked > 20 }, "{asked}");
    assert!(!lab.has(".git/refs/heads/b1") && lab.git(&["for-each-ref"]) == before);
}
