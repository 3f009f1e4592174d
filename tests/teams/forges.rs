//! Pull requests through the real `gh` and `glab`, which `.ci/run` installs.

use serde_json::json;

use super::mock::{Kind, Mock, Pull, on_each_forge};
use super::{STYLES, branches, origin, push_commit, row, subjects};
use crate::lab::server::colleague;
use crate::lab::{TABS, Tab, wait_until};

const PROPOSE: &[&str] = &["promote", "--pr"];

fn with_commit(forge: &Mock, id: &str, flags: &[&str]) -> Tab {
    let tab = forge.lab.enter_with(id, flags);
    tab.commit(&format!("{id}.txt"), "1\n", &format!("By {id}"));
    tab
}

#[test]
#[ignore = "needs gh and glab"]
fn a_pull_request_is_opened_once_and_its_text_stays_text() {
    on_each_forge(|forge| {
        let tab = with_commit(forge, "amber", &["--branch", "fix/a&b#c+{owner}ü"]);
        let (title, body) = ("@file $(touch x) {owner}, \"修正\"", "--flag\n/merge");
        let answer = tab.json(&["promote", "--pr", "--draft", "-m", title, "-m", body]);
        assert_eq!(
            (&answer["pr"]["number"], &answer["pr"]["url"]),
            (&json!(1), &json!("https://forge.test/team/repo/1"))
        );
        tab.commit("more.txt", "more\n", "More");
        assert_eq!(tab.tabs(PROPOSE).ok().says("#1 draft").out, "https://forge.test/team/repo/1");

        let pulls = forge.pulls().clone();
        assert_eq!((pulls.len(), &*pulls[0].base, &pulls[0].head, pulls[0].is_draft), (1, "main", &tab.head(), true));
        assert_eq!(pulls[0].title.trim_start_matches("Draft: "), title);
        assert_eq!(pulls[0].body, if forge.kind == Kind::GitLab { "--flag\n\\/merge" } else { body });
    });
}

#[test]
#[ignore = "needs gh and glab"]
fn status_shows_the_cached_state_and_never_waits_for_the_forge() {
    on_each_forge(|forge| {
        let (lab, tab) = (&forge.lab, with_commit(forge, "amber", &[]));
        tab.tabs(PROPOSE).ok();
        forge.pulls()[0].ci = Some(false);
        let stall = forge.stall.lock().unwrap();
        let pr = row(lab, "amber")["pr"].clone();
        assert_eq!((&pr["number"], &pr["state"], &pr["ci"]), (&json!(1), &json!("open"), &json!(null)));
        drop(stall);
        wait_until("the CI result", || lab.tabs(&["status"]).ok().out.contains("#1 open, CI failed"));

        tab.commit("amber.txt", "2\n", "Fix");
        assert_eq!(tab.json(PROPOSE)["pr"]["ci"], json!(null));
        forge.pulls()[0].ci = Some(true);
        tab.tabs(&["sync"]).ok();
        assert_eq!(row(lab, "amber")["pr"]["ci"], "passed");
    });
}

#[test]
#[ignore = "needs gh and glab"]
fn a_merged_tab_leaves_nothing_even_if_a_reviewer_changed_its_lines() {
    on_each_forge(|forge| {
        let lab = &forge.lab;
        lab.git(&["config", "tabs.land", "pr"]);
        for (number, style) in (1..).zip(STYLES) {
            let tab = lab.enter(style);
            tab.commit(style, "own\n", &format!("STEP {} work", tab.tabs(&["step", "next"]).ok().out));
            tab.tabs(&["promote"]).ok();
            push_commit(&colleague(lab), &format!("tabs/{style}"), style);
            forge.merge(number, style);
            if style == "squash" {
                tab.owner.kill();
                lab.tabs(&["gc", "--older-than", "0s"]).ok();
            } else {
                tab.tabs(&["leave"]).ok();
            }
            assert_eq!([branches(lab), branches(&origin(lab))], [["main"], ["main"]], "{style}");
        }
        lab.enter("next").try_git(&["commit", "--allow-empty", "-m", "STEP 2 again"]).fails().says("pull request");
    });
}

#[test]
#[ignore = "needs gh and glab"]
fn a_stacked_pull_request_moves_to_main_before_its_base_is_deleted() {
    on_each_forge(|forge| {
        let lower = with_commit(forge, "lower", &[]);
        let upper = with_commit(forge, "upper", &["--onto", "tabs/lower"]);
        upper.sh(upper.tabs(PROPOSE).exit(3).hint_after("to push that, run: ")).ok();
        upper.tabs(PROPOSE).ok();
        assert_eq!(forge.pulls()[1].base, "tabs/lower");

        forge.merge(1, "squash");
        lower.tabs(&["leave"]).ok();
        assert_eq!(branches(&origin(&forge.lab)), ["main", "tabs/upper"]);
        assert_eq!(upper.json(PROPOSE)["pr"]["number"], 2);
        assert_eq!(forge.pulls()[1].base, "main");
        assert_eq!(subjects(&origin(&forge.lab), "main..tabs/upper"), ["By upper"]);
    });
}

#[test]
#[ignore = "needs gh and glab"]
fn someones_pull_request_can_be_entered_and_added_to_unless_it_is_from_a_fork() {
    on_each_forge(|forge| {
        let (lab, other) = (&forge.lab, colleague(&forge.lab));
        push_commit(&other, "release", "release.txt");
        other.git(&["push", "-q", "origin", "HEAD:refs/heads/theirs"]);
        push_commit(&other, "theirs", "theirs.txt");
        let pull = Pull { branch: "theirs".into(), base: "release".into(), head: other.head(), ..Pull::default() };
        forge.pulls().extend([pull.clone(), Pull { branch: "main".into(), is_from_fork: true, ..pull }]);

        let (review, fork) = (lab.enter_with("review", &["--pr", "1"]), lab.enter_with("fork", &["--pr", "2"]));
        let status = row(lab, "review");
        assert_eq!(
            [&status["branch"], &status["target"], &status["ahead"]],
            [&json!("theirs"), &json!("release"), &json!(1)]
        );
        review.commit("fix.txt", "fix\n", "Fix");
        assert_eq!(review.json(PROPOSE)["pr"]["number"], 1);
        assert_eq!(subjects(&origin(lab), "release..theirs"), ["Their theirs.txt", "Fix"]);
        forge.merge(1, "squash");
        review.tabs(&["leave"]).ok();

        assert_eq!(fork.git(&["branch", "--show-current"]), "pr/2");
        fork.commit("fork.txt", "fork\n", "On the fork's");
        fork.tabs(PROPOSE).exit(3).says("fork");
        fork.tabs(&["leave"]).exit(3);
        assert_eq!(branches(&origin(lab)), ["main", "release", "theirs"]);
        lab.tabs(&["enter", "--pr", "9"]).fails().says("404");
    });
}

#[test]
#[ignore = "needs gh and glab"]
fn a_pull_request_that_is_closed_or_merged_early_loses_no_later_commit() {
    on_each_forge(|forge| {
        let (lab, tab) = (&forge.lab, with_commit(forge, "amber", &[]));
        tab.tabs(PROPOSE).ok();
        forge.pulls()[0].is_closed = true;
        assert_eq!(tab.json(PROPOSE)["pr"]["number"], 2);

        tab.commit("late.txt", "late\n", "Late");
        let held = tab.cmd(TABS, PROPOSE).pause_at("review.checked", &lab.home.join("gate"));
        forge.merge(2, "squash");
        held.finish().ok();
        tab.owner.kill();
        lab.tabs(&["gc", "--older-than", "0s"]).ok();
        assert_eq!(tab.json(PROPOSE)["pr"]["state"], "open");
        assert_eq!(subjects(&origin(lab), "main..tabs/amber"), ["Late"]);
    });
}

#[test]
#[ignore = "needs gh and glab"]
fn a_refusal_is_named_and_a_rate_limit_is_waited_out() {
    on_each_forge(|forge| {
        let tab = with_commit(forge, "amber", &[]);
        forge.faults.lock().unwrap().push(("401 Unauthorized", "Bad credentials"));
        tab.tabs(PROPOSE).exit(1).says("the branch is pushed").says("Bad credentials").says("auth status");
        forge.faults.lock().unwrap().push(match forge.kind {
            Kind::GitHub => ("403 Forbidden", "You have exceeded a secondary rate limit."),
            Kind::GitLab => ("429 Too Many Requests", "Retry later"),
        });
        tab.tabs(PROPOSE).ok().says("asks for fewer requests").says("#1 open");
        assert_eq!(forge.lab.sh("grep -rl not-a-secret .git").out, "");

        forge.lab.git(&["config", "tabs.forge", "None"]);
        assert_eq!(with_commit(forge, "birch", &[]).json(PROPOSE)["pr"], json!(null));
    });
}

#[test]
#[ignore = "needs gh and glab"]
fn a_host_that_no_program_is_logged_in_to_is_not_taken_for_a_forge() {
    on_each_forge(|forge| {
        let (lab, url) = (&forge.lab, "https://other.test/team/repo.git");
        lab.git(&["config", "--add", &format!("url.{}/origin.git.insteadOf", lab.home.display()), url]);
        lab.git(&["remote", "set-url", "origin", url]);
        let propose = with_commit(forge, "amber", &[]).cmd(TABS, PROPOSE).env("USER", "me").env("NO_PROMPT", "1");
        propose.run().ok().says("no pull request was opened");
    });
}
