//! What `status` says that each tab needs.

use serde_json::{Value, json};

use super::{CHECK, configured, hook, row};
use crate::lab::{Lab, TABS, wait_until};

fn needs(lab: &Lab, id: &str) -> (String, Value) {
    let row = row(lab, id);
    (row["activity"].as_str().unwrap().to_owned(), row["needs"]["command"].clone())
}

fn is(activity: &str, command: &str) -> (String, Value) {
    (activity.to_owned(), if command.is_empty() { Value::Null } else { command.into() })
}

#[test]
fn a_tab_is_done_once_its_turn_or_process_has_ended_with_all_committed() {
    let lab = configured("");
    let a = lab.enter("a");
    a.commit("one", "1", "One");
    assert_eq!(needs(&lab, "a"), is("unknown", ""));
    hook(&a, "UserPromptSubmit");
    assert_eq!(needs(&lab, "a"), is("working", ""));
    hook(&a, "PermissionRequest");
    assert_eq!(needs(&lab, "a"), is("waiting", "tabs attach a"));
    hook(&a, "Stop");
    assert_eq!(needs(&lab, "a"), is("done", "tabs --tab a promote"));
    a.write("two", "2");
    assert_eq!(needs(&lab, "a"), is("idle", ""));
    a.commit("two", "2", "Two");
    a.tabs(&["draft", "README.md"]).ok();
    assert_eq!(needs(&lab, "a").0, "done", "a draft that is not edited is no work");
    a.sidecar.write("drafts/README.md", "edited\n");
    assert_eq!(needs(&lab, "a").0, "idle");
    a.sidecar.write("drafts/README.md", "readme\n");
    lab.sh(needs(&lab, "a").1.as_str().unwrap()).ok();
    assert_eq!(needs(&lab, "a"), is("done", ""));

    let (b, c) = (lab.enter("b"), lab.enter("c"));
    b.commit("three", "3", "Three");
    hook(&b, "PermissionRequest");
    [&b, &c].iter().for_each(|tab| tab.owner.kill());
    assert_eq!((needs(&lab, "b"), needs(&lab, "c")), (is("done", "tabs diff b"), is("idle", "")));
    assert_eq!(row(&lab, "b")["needs"]["reason"], "its agent has ended in the middle of a turn");
    lab.sh("git merge -q --squash tabs/b && git commit -qm Squashed").ok();
    assert_eq!(needs(&lab, "b"), is("done", ""), "a person has landed it");
    lab.settle();
}

#[test]
fn a_failed_check_stands_until_there_are_other_commits() {
    let lab = configured(CHECK);
    let a = lab.enter("a");
    a.commit("broken", "expected 2, got 3\n", "Break");
    for verb in ["promote", "check"] {
        a.tabs(&[verb]).exit(7);
        let (activity, command) = needs(&lab, "a");
        assert_eq!(
            (activity.as_str(), &row(&lab, "a")["needs"]["reason"]),
            ("failed", &json!("failed the check tests"))
        );
        // The second run reuses the first one's result, and the command must still show the output.
        assert!(lab.sh(command.as_str().unwrap()).ok().out.contains("expected 2, got 3"));
    }
    a.sh("git rm -q broken && git commit -qm Fix").ok();
    assert_eq!(needs(&lab, "a"), is("unknown", ""));
    a.commit("broken", "again", "Break");
    a.tabs(&["check"]).exit(7);
    a.tabs(&["leave", "--force"]).ok();
    assert_eq!(needs(&lab, &lab.enter("a").id), is("unknown", ""));
}

#[test]
fn a_flaky_check_that_passes_clears_the_failure() {
    let lab = configured("[[check]]\nname = \"flaky\"\nrun = \"test -e ~/fine\"\n");
    let a = lab.enter("a");
    a.commit("one", "1", "One");
    a.tabs(&["check"]).exit(7);
    assert_eq!(needs(&lab, "a").0, "failed");
    lab.write("../fine", "");
    a.tabs(&["check", "--rerun"]).ok();
    assert_eq!(needs(&lab, "a").0, "unknown");
}

#[test]
fn a_dead_job_fails_its_tab_and_tells_it_once() {
    let lab = configured("");
    let a = lab.enter("a");
    a.tabs(&["run", "--detach", "--name", "fine", "--", "true"]).ok();
    a.tabs(&["run", "--", "false"]).exit(1);
    a.tabs(&["run", "--detach", "--name", "watcher", "--", "sh", "-c", "echo boom; exit 3"]).ok();
    wait_until("the notice", || row(&lab, "a")["unread"] == 1);
    assert_eq!(needs(&lab, "a"), is("failed", "tabs --tab a logs watcher"));
    assert!(a.tabs(&["inbox"]).ok().out.contains("your job watcher has ended (it exited with 3)"));
    assert_eq!(a.json(&["inbox"])["messages"], json!([]));
    a.tabs(&["stop", "watcher"]).ok();
    assert_eq!(needs(&lab, "a"), is("unknown", ""));

    // Nothing is left to send the notice of a job whose supervisor was killed.
    let job = a.json(&["run", "--detach", "--name", "server", "--", "sleep", "600"]);
    lab.sh(&format!("kill -KILL {}", job["supervisor_pid"])).ok();
    wait_until("the loss", || needs(&lab, "a").0 == "failed");
    assert!(a.tabs(&["inbox"]).ok().out.contains("your job server has ended"));
    a.tabs(&["wait", "server"]).exit(125);
    assert_eq!(needs(&lab, "a").0, "unknown");
}

#[test]
fn a_stopped_rebase_or_merge_shows_with_the_way_on() {
    let lab = configured("");
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    a.commit("src/b.txt", "a\n", "By a");
    a.commit("more", "more", "More");
    b.commit("src/b.txt", "b too\n", "By b");
    lab.commit("src/b.txt", "main\n", "By a person");
    a.tabs(&["sync"]).exit(6);
    b.try_git(&["merge", "main"]).fails();
    for (id, command, ahead) in [("a", "rebase", 2), ("b", "merge", 1)] {
        let row = row(&lab, id);
        assert_eq!(json!([row["unfinished"], row["conflicts"], row["ahead"]]), json!([command, ["src/b.txt"], ahead]));
        assert_eq!(needs(&lab, id), is("conflicted", &format!("tabs cd {id}")));
    }
    for tab in [&a, &b] {
        tab.sh("echo both > src/b.txt && git add src/b.txt").ok();
        let (activity, command) = needs(&lab, &tab.id);
        assert_eq!(activity, "conflicted");
        lab.sh(command.as_str().unwrap()).ok();
        assert_eq!(needs(&lab, &tab.id), is("unknown", ""));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn thirty_tabs_fit_eighty_columns_with_those_that_need_a_person_first() {
    let lab = configured("");
    let task = ["--sidecar-only", "--task", "move every handler of the old router over to the new one"];
    let quiet: Vec<_> = (0..27).map(|number| lab.enter_with(&format!("agent-number-{number:02}"), &task)).collect();
    quiet[0].tabs(&["role", "claim", "release-manager"]).ok();
    quiet[1].tabs(&["reserve", "docs/reference/**"]).ok();
    quiet[2].tabs(&["say", "hello"]).ok();
    let done = lab.enter_with("x-done", &["--branch", "feature/a-rather-long-branch-name"]);
    let [conflicted, waiting] = ["y-conflicted", "z-waiting"].map(|id| lab.enter(id));
    let long = "src/a/very/deep/folder/with/a/long/name/and/a/long/file-name.txt";
    conflicted.commit(long, "tab", "By the tab");
    lab.commit(long, "main", "By a person");
    done.commit("one", "1", "One");
    hook(&done, "Stop");
    hook(&waiting, "PermissionRequest");
    let shown = |line: &str| lab.cmd("script", &["-qec", &format!("stty cols 80; {line}"), "/dev/null"]).run().ok().out;

    let plain = shown("NO_COLOR=1 tabs status");
    assert!(plain.lines().all(|line| line.chars().count() <= 80 && !line.contains(char::is_control)), "{plain}");
    let first_words: Vec<&str> =
        plain.lines().filter_map(|line| line.split(' ').next()).filter(|it| !it.is_empty()).collect();
    assert_eq!(first_words[..5], ["TAB", "z-waiting", "y-conflicted", "x-done", "agent-number-00"]);
    for whole in ["tabs attach z-waiting", "tabs --tab y-conflicted sync", "tabs --tab x-done promote", "move every"] {
        assert!(plain.contains(whole), "{whole}: {plain}");
    }
    let coloured = shown("tabs status");
    assert_eq!(coloured.lines().filter(|line| line.contains('\x1b')).count(), 3, "{coloured}");
    let piped = lab.tabs(&["status"]).ok().out;
    assert!(!piped.contains('\x1b') && piped.contains("feature/a-rather-long-branch-name") && piped.contains("PORT"));

    let ids =
        lab.json(&["status", "--needs-me"])["tabs"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(Value::Array(ids), json!(["x-done", "y-conflicted", "z-waiting"]));
    lab.settle();
}

#[test]
fn a_tab_has_its_port_and_its_last_sign_of_life() {
    let lab = configured("");
    let a = lab.enter("a");
    let seen = || row(&lab, "a")["last_active"].as_str().unwrap().to_owned();
    assert_eq!(row(&lab, "a")["port"], a.json(&["whoami"])["port"]);
    let mut last = seen();
    assert_eq!(seen(), last, "a look is no sign of life");
    for act in ["echo 1 > one", "git add one && git commit -qm One"] {
        // The kernel dates files by a coarse clock.
        wait_until("a later date", || a.sh("touch ~/now && date -u -r ~/now +%FT%T.%6NZ").ok().out > last);
        a.sh(act).ok();
        assert!(seen() > last, "{act}");
        last = seen();
    }
}

#[test]
fn all_covers_every_repository_from_any_folder() {
    let lab = configured("");
    lab.sh("git clone -q . '../other repo' && git clone -q . ../gone").ok();
    let (a, outside) = (lab.enter("a"), lab.at(&lab.home));
    for (folder, id) in [("other repo", "b"), ("gone", "c")] {
        outside
            .cmd(TABS, &["-C", folder, "enter", id, "--", "sh", "-c", "echo > f && git add f && git commit -qm F"])
            .run()
            .ok();
    }
    outside.tabs(&["-C", "other repo", "enter", "empty", "--", "true"]).ok();
    outside.sh("rm -rf gone gone.tabs").ok();
    for place in [&outside, &a.place] {
        let all = place.json(&["status", "--all"]);
        let tabs: Vec<Value> =
            all["tabs"].as_array().unwrap().iter().map(|it| json!([it["id"], it["shared"]])).collect();
        let other = lab.home.join("other repo");
        assert_eq!(json!(tabs), json!([["b", other], ["empty", other], ["a", lab.dir]]));
        assert_eq!(all["repositories"].as_array().unwrap().len(), 2);
    }
    let needy = outside.json(&["status", "--all", "--needs-me"])["tabs"].clone();
    assert_eq!(needy.as_array().unwrap().len(), 1);
    outside.sh(needy[0]["needs"]["command"].as_str().unwrap()).ok();
    assert!(outside.has("other repo/f"));

    lab.write(".tabs.toml", "broken");
    let collected = outside.tabs(&["gc", "--all"]).ok().says("repo is left out");
    assert!(collected.out.contains("removed tab b") && collected.out.contains("removed tab empty"), "{collected:?}");
    assert_eq!(outside.sh("ls .local/state/tabs/repositories | wc -l").out, "2");
    outside.tabs(&["-C", "other repo", "uninstall", "--purge"]).ok();
    assert_eq!(outside.sh("ls .local/state/tabs/repositories | wc -l").out, "1");
}
