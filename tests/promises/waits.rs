//! A wait names whom it is for, and none lasts for ever.

use super::{GATE, add_check, on_main, tab_with_work};
use crate::lab::{Lab, TABS, wait_until};

#[test]
fn a_wait_names_the_promote_at_the_head_of_the_queue() {
    let lab = Lab::new();
    let [amber, birch, cedar] = ["amber", "birch", "cedar"].map(|id| tab_with_work(&lab, id));
    let head = amber.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("pause"));
    let second = birch.cmd(TABS, &["promote"]).spawn();
    second.wait_to_say("place 2");
    let third = cedar.cmd(TABS, &["promote"]).spawn();
    third.wait_to_say(&format!("waiting for `tabs promote` (pid {}) in {}", head.pid(), amber.dir.display()));
    for promote in [head, second, third] {
        promote.finish().ok();
    }
}

#[test]
fn a_wait_for_the_index_names_the_git_command() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    lab.write("src/b.txt", "edited\n");
    let commit = lab.cmd("git", &["commit", "-a"]).env("GIT_EDITOR", format!("{GATE}; echo Mine >")).spawn();
    wait_until("the editor", || lab.has("../met"));
    let promote = amber.cmd(TABS, &["promote"]).spawn();
    promote.wait_to_say(&format!("`git commit` (pid {})", commit.pid()));
    lab.write("../gate", "");
    commit.finish().ok();
    promote.finish().ok();
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_suspended_promote_is_resumed_by_the_next() {
    for point in ["promote.queued", "land.swapped"] {
        let lab = Lab::new();
        let [amber, birch] = ["amber", "birch"].map(|id| tab_with_work(&lab, id));
        let sleeper = amber.cmd(TABS, &["promote"]).pause_at(point, &lab.home.join("pause"));
        sleeper.signal("STOP");
        lab.sh("rm ~/pause").ok();
        birch.tabs(&["promote"]).ok().says(&format!("(pid {})", sleeper.pid())).says("is being resumed");
        sleeper.finish().ok();
        assert!(on_main(&lab, "amber") && on_main(&lab, "birch"));
        lab.assert_sound();
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn one_that_stays_suspended_is_named_in_a_refusal() {
    let lab = Lab::new();
    let [amber, birch] = ["amber", "birch"].map(|id| tab_with_work(&lab, id));
    let sleeper = amber.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("pause"));
    let mut waiter = birch.cmd(TABS, &["promote"]).spawn();
    // As the terminal stops one that reads from it in the background.
    wait_until("the waiter to give up", || {
        sleeper.signal("STOP");
        waiter.has_ended()
    });
    lab.sh(waiter.finish().exit(3).says("stays suspended").hint_after("or end it:")).ok();
    birch.tabs(&["promote"]).ok();
}

#[test]
fn a_tabs_command_in_a_hook_is_refused_where_it_would_wait_for_its_parent() {
    for nested in ["tabs --tab birch promote", "tabs --tab amber promote", "tabs pull"] {
        let lab = Lab::new();
        lab.sh("git clone -q --bare . ~/origin.git && git remote add origin ~/origin.git").ok();
        let [amber, _birch, cedar] = ["amber", "birch", "cedar"].map(|id| tab_with_work(&lab, id));
        let hook = format!(
            "#!/bin/sh\ngrep -q heads/main && [ ! -e ~/met ] || exit 0\n{GATE}\n{nested} 2>~/said; echo $? >~/code\n"
        );
        lab.write_executable(".git/hooks/reference-transaction", &hook);
        let outer = amber.cmd(TABS, &["promote"]).spawn();
        wait_until("the hook", || lab.has("../met"));
        // The nested one then waits for this, which waits for the outer.
        let between = cedar.cmd(TABS, &["promote"]).spawn();
        between.wait_to_say("place 2");
        lab.write("../gate", "");
        outer.finish().ok();
        between.finish().ok();
        assert_eq!(lab.read("../code"), "3\n", "{nested}");
        assert!(lab.read("../said").contains("which is itself waiting for this"), "{nested}");
    }
}

#[test]
fn a_nested_command_that_needs_none_of_its_parents_locks_works() {
    let lab = Lab::new();
    add_check(&lab, "tabs status && tabs snapshot save && tabs say checked");
    let amber = tab_with_work(&lab, "amber");
    amber.tabs(&["promote"]).ok();

    // A sync that rebases holds its tab, which a second sync would need.
    lab.commit("src/a.txt", &crate::promote::lines(&[(1, "theirs")]), "Theirs");
    amber.write("src/a.txt", crate::promote::lines(&[(9, "mine")]));
    lab.write_executable(".git/hooks/post-checkout", "#!/bin/sh\ntabs step next >~/step; tabs sync; echo $? >~/code\n");
    amber.tabs(&["sync"]).ok();
    assert_eq!([lab.read("../step"), lab.read("../code")], ["1\n", "3\n"]);
}

#[test]
fn a_slow_check_is_named_and_a_job_cannot_wait_for_itself() {
    let lab = Lab::new();
    add_check(&lab, GATE);
    let amber = tab_with_work(&lab, "amber");
    let promote = amber.cmd(TABS, &["promote"]).spawn();
    promote.wait_to_say("waiting for `touch ~/met");
    lab.write("../gate", "");
    promote.finish().ok();
    amber.tabs(&["run", "--name", "job", "--", "tabs", "wait", "job"]).exit(3).says("cannot wait for its end");
}

#[test]
fn a_person_who_commits_during_every_check_does_not_keep_a_promote_running_for_ever() {
    let lab = Lab::new();
    add_check(
        &lab,
        r#"cd "$TABS_SHARED" && echo more >>log && git add log && git -c core.fsmonitor=false -c core.hooksPath=/dev/null commit -qm More"#,
    );
    let amber = tab_with_work(&lab, "amber");
    amber.tabs(&["promote"]).exit(3).says("so they run again").says("10 times in a row");
    assert!(!on_main(&lab, "amber"));
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_promote_in_another_sandbox_is_waited_for_only_while_it_runs() {
    let [running, suspended] = [false, true].map(|suspend| {
        let lab = Lab::new();
        let [amber, birch] = ["amber", "birch"].map(|id| tab_with_work(&lab, id));
        let sandboxed =
            ["--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", TABS, "promote"];
        let head = amber.cmd("unshare", &sandboxed).in_own_group().pause_at("land.prepared", &lab.home.join("pause"));
        if suspend {
            head.signal_group("STOP");
        }
        let waiter = birch.cmd(TABS, &["promote"]).spawn();
        waiter.wait_to_say("another PID namespace");
        (head, waiter, amber, birch, lab)
    });
    suspended.1.finish().exit(3).says("seems to be suspended");
    suspended.0.signal_group("CONT");
    // By now the first waiter has waited for longer than the one that gave up.
    for promote in [suspended.0, running.0, running.1] {
        promote.finish().ok();
    }
}
