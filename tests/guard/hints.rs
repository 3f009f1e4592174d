//! Runs the commands that the guard's refusals, and those of claims, offer.

use super::{assert_stopped, busy, unguarded};
use crate::lab::{Ran, Tab};

/// The first command in backticks after `lead`.
fn quoted(ran: &Ran, lead: &str) -> String {
    ran.hint_after(lead).split('`').nth(1).unwrap().to_owned()
}

#[test]
fn what_has_stopped_in_the_shared_tree_can_be_finished_as_promote_says() {
    for start in [
        "git rebase --autostash other",
        "git rebase --apply other",
        "git merge other",
        "git cherry-pick other",
        "git format-patch -1 --stdout other | git am -3",
    ] {
        let (lab, amber) = busy("repo");
        lab.git(&["commit", "-qam", "Conflicting"]);
        let autostashes: bool = start.contains("autostash");
        if autostashes {
            lab.write("README.md", "autostashed\n");
        }
        unguarded(&lab, start);
        lab.sh("echo both > src/a.txt && git add src").ok();
        assert!(lab.tabs(&["doctor"]).ok().out.contains("under way in the shared tree"), "{start}");
        amber.commit("new", "new\n", "New");
        amber.sh(amber.tabs(&["promote"]).exit(3).hint_after("finish it first: ")).ok();
        amber.tabs(&["promote"]).ok();
        assert_eq!(lab.sh("cat new untracked.txt").ok().out, "new\nuntracked", "{start}");
        assert_eq!(lab.read("README.md") == "autostashed\n", autostashes);
    }
}

#[test]
fn a_resumed_rebase_does_not_excuse_its_exec_lines() {
    let (lab, _amber) = busy("repo");
    lab.git(&["commit", "-qam", "Conflicting"]);
    unguarded(&lab, "git rebase other -x 'test ! -e staged.txt || git clean -fd'").fails();
    lab.sh("echo both > src/a.txt && git add src && git rebase --continue").fails().says("tabs stopped");
    assert!(lab.has("untracked.txt"));
}

#[test]
fn a_refused_discard_can_be_done_elsewhere_or_overridden() {
    let (lab, amber) = busy("my repo");
    // The shell owns the tab that has no worktree, as an agent would.
    let sidecar_only: &str = "tabs enter birch --sidecar-only --pid $$ && export TABS_ID=birch";
    for (place, start) in
        [(amber.at(&lab.dir), "true"), (lab.shared.clone(), sidecar_only), (lab.shared.clone(), "true")]
    {
        let hint: &str = "$(git reset --hard 2>&1 | sed -n 's/^hint: do it .*: cd /cd /p')";
        place.sh(&format!("{start} && eval \"{hint}\" && git reset --hard && true")).ok();
        assert_eq!(lab.read("src/a.txt"), "uncommitted\n");
    }
    lab.wait_for_spares();
    lab.sh(lab.try_git(&["checkout", "--", "src"]).fails().hint_after("run it anyway: ")).ok();
    assert_ne!(lab.read("src/a.txt"), "uncommitted\n");
}

#[test]
fn a_tab_in_the_way_can_be_ended_and_sidecars_spared() {
    let (lab, amber) = busy("repo");
    for line in ["git branch -D tabs/birch", "git worktree remove birch", "rm -r ../birch"] {
        let birch: Tab = lab.enter("birch");
        amber.sh(&quoted(&amber.tabs(&["guard", "check", "--", line]).exit(3), "hint: ")).ok();
        assert!(!birch.dir.exists());
    }
    amber.sidecar.write("drafts/x", "draft\n");
    amber.owner.kill();
    let refused: Ran = assert_stopped(&lab, &lab, || lab.try_git(&["clean", "-fdx"]));
    lab.sh(&quoted(&refused, "spare the sidecars")).ok();
    assert!(!lab.has("untracked.txt") && amber.sidecar.has("drafts/x"));
}

#[test]
fn a_refused_claim_offers_one_that_is_granted() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    lab.git(&["commit", "-qm", "STEP 1"]);
    birch.tabs(&["step", "next"]).ok();
    for (claim, lead) in [
        ("step claim 2", "of your own, run: "),
        ("step claim 1", "to that step, run: "),
        ("step claim 9000", "if you mean it, run: "),
        ("role check lead", "to ask for it, run: "),
    ] {
        amber.sh(amber.sh(&format!("tabs {claim}")).exit(3).hint_after(lead)).ok();
    }
    amber.tabs(&["role", "check", "lead"]).ok();
    amber.sh("for n in 1 3 9000; do git commit -q --allow-empty -m \"STEP $n\" || exit; done").ok();
}
