//! Pull requests on a real Gitea, beyond those of the guide.

use serde_json::json;

use super::{STYLES, branches, push_commit, row};
use crate::lab::gitea::Gitea;
use crate::lab::server::clone;
use crate::lab::{Lab, wait_until};

const PROPOSE: &[&str] = &["promote", "--pr"];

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
