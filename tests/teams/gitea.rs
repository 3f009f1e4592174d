//! Pull requests on a real Gitea, beyond those of the guide.

use serde_json::json;

use super::pushing::PROPOSE;
use super::{STYLES, branches, push_commit, row};
use crate::lab::gitea::Gitea;
use crate::lab::server::clone;
use crate::lab::{Lab, wait_until};

#[test]
#[ignore = "needs Gitea; .ci/gitea installs it and runs this"]
fn every_style_of_merge_counts_as_landed() {
    let (gitea, lab) = (Gitea::start(), Lab::new());
    gitea.publish(&lab);
    Gitea::protect(&lab, "main");
    let other = clone(&gitea.url());
    for (number, style) in (1..).zip(STYLES) {
        let tab = lab.enter(style);
        tab.commit(style, "own\n", &format!("STEP {} work", tab.tabs(&["step", "next"]).ok().out));
        if number == 1 {
            tab.sh(tab.tabs(&["promote", "--push"]).exit(3).hint_after("instead, run: ")).ok();
        }
        assert_eq!(tab.json(PROPOSE)["pr"]["number"], number);
        push_commit(&other, &format!("tabs/{style}"), style);
        Gitea::merge(&lab, number, style);
        tab.tabs(&["leave"]).ok();
        assert_eq!(branches(&lab), ["main"], "{style}");
    }
    assert_eq!(lab.git(&["ls-remote", "--heads", "origin"]).lines().count(), 1);
    lab.enter("next").try_git(&["commit", "--allow-empty", "-m", "STEP 2 again"]).fails();
}

#[test]
#[ignore = "needs Gitea; .ci/gitea installs it and runs this"]
fn text_drafts_ci_results_and_someone_elses_pull_request() {
    let (gitea, lab) = (Gitea::start(), Lab::new());
    gitea.publish(&lab);
    let tab = lab.enter_with("amber", &["--branch", "fix/a&b#c+{owner}ü"]);
    tab.commit("own.txt", "own\n", "Own");
    let (title, body) = ("@file $(touch x) {owner}, \"修正\"", "[1, 2]");
    assert_eq!(tab.json(&["promote", "--pr", "--draft", "-m", title, "-m", body])["pr"]["draft"], true);
    let pull = Gitea::api(&lab, "GET pulls/1");
    assert_eq!([&pull["title"], &pull["body"]], [&json!(format!("WIP: {title}")), &json!(body)]);

    Gitea::api(&lab, &format!("POST statuses/{} -f state=failure -f context=ci", tab.head()));
    wait_until("the CI result", || row(&lab, "amber")["pr"]["ci"] == "failed");

    let reviewer = clone(&gitea.url());
    gitea.log_in(&reviewer);
    let review = reviewer.enter_with("review", &["--pr", "1"]);
    review.commit("fix.txt", "fix\n", "Fix");
    assert_eq!(review.json(PROPOSE)["pr"]["number"], 1);
    review.tabs(&["leave"]).ok();
    reviewer.tabs(&["enter", "--pr", "9"]).fails().says("pulls/9");
    tab.tabs(&["sync"]).ok();
    assert!(tab.has("fix.txt"));
}

#[test]
#[ignore = "needs Gitea; .ci/gitea installs it and runs this"]
fn a_stack_goes_up_from_a_fork_and_is_taken_up_again_there() {
    let (gitea, lab) = (Gitea::start(), Lab::new());
    gitea.publish(&lab);
    lab.sh("tea api --login=work --method=POST -f username=mine orgs").ok();
    assert_eq!(Gitea::api(&lab, "POST forks -f organization=mine")["full_name"], "mine/project");
    lab.git(&["remote", "add", "fork", &format!("http://{}/mine/project.git", gitea.address)]);
    lab.git(&["config", "remote.pushDefault", "fork"]);
    let lower = lab.enter("lower");
    lower.commit("lower.txt", "lower\n", "Lower");
    assert_eq!(lower.json(PROPOSE)["pr"]["number"], 1);
    let upper = lab.enter_with("upper", &["--onto", "tabs/lower"]);
    upper.commit("upper.txt", "upper\n", "Upper");
    upper.tabs(PROPOSE).ok().says("shows the commits below it");
    assert_eq!(Gitea::api(&lab, "GET pulls/2")["base"]["ref"], "main");
    lower.tabs(&["leave"]).ok();

    let again = lab.enter_with("again", &["--pr", "1"]);
    again.commit("lower.txt", "reviewed\n", "Answer the review");
    assert_eq!(again.json(PROPOSE)["pr"]["number"], 1);
    Gitea::merge(&lab, 1, "squash");
    again.tabs(&["leave"]).ok();
    assert_eq!(upper.json(PROPOSE)["pr"]["number"], 2);
    Gitea::merge(&lab, 2, "squash");
    upper.tabs(&["leave"]).ok();
    lab.tabs(&["pull"]).ok();
    assert_eq!([lab.read("lower.txt"), lab.read("upper.txt")], ["reviewed\n", "upper\n"]);
    assert_eq!(branches(&lab), ["main"]);
}
