//! Against real servers on loopback.

use super::{draw, eight_clones_draw_200_distinct_numbers, error_kind, light, member, pair, path_of, share};
use crate::lab::server::{Listening, Request, free_address, published, with_server};
use crate::lab::{Lab, Tab};

#[test]
fn eight_clones_over_git_daemon() {
    let (origin, address): (Lab, _) = (published(), free_address());
    let _daemon: Listening = Listening::daemon(&origin.home, address);
    eight_clones_draw_200_distinct_numbers(&format!("git://{address}/origin.git"));
}

#[test]
fn eight_clones_over_smart_http() {
    let origin: Lab = published();
    with_server(
        |stream| Request::read(stream).into_iter().for_each(|request| request.serve(&origin.home)),
        |address| eight_clones_draw_200_distinct_numbers(&format!("http://{address}/origin.git")),
    );
}

#[test]
fn a_host_that_accepts_only_branches_needs_a_prefix() {
    let (origin, one, two): (Lab, Lab, Lab) = pair("");
    let hook: &str = "#!/bin/sh\ncase $1 in refs/heads/*) ;; *) echo only branches here; exit 1 ;; esac\n";
    origin.write_executable("../origin.git/hooks/update", hook);
    one.tabs(&["step", "next"]).exit(1).says("only branches here").says("remote.prefix");
    assert_eq!(error_kind(&one, &["step", "next"], 1), "unauthorised");

    share(&one, "prefix = \"refs/heads/tabs-claims\"");
    share(&two, "prefix = \" refs/heads/tabs-claims/ \"");
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    assert_eq!((draw(&a), draw(&b)), (1, 2));
    one.git(&["fetch", "-q", "--prune"]);
    assert_eq!(draw(&a), 3);
    a.tabs(&["role", "claim", "lead"]).ok();
    b.tabs(&["role", "claim", "lead"]).exit(4);
}

#[test]
fn settings_that_cannot_work_are_named() {
    let (_origin, one, _): (Lab, Lab, Lab) = pair("");
    for (line, says) in [
        ("prefix = \"refs/heads/\"", "no folder of refs"),
        ("prefix = \"tabs/\"", "no folder of refs"),
        ("prefix = \"refs/a b:c/\"", "no folder of refs"),
        ("timeout = 0", "longer than zero"),
        ("block = 0", "line 3"),
        ("blocks = 5", "did you mean `block`"),
    ] {
        share(&one, line);
        one.tabs(&["step", "next"]).exit(1).says(says);
    }
    one.write(".tabs.toml", "[remote]\nname = \"--upload-pack=x\"\n");
    one.tabs(&["step", "next"]).exit(1).says("no remote called");
    one.write(".tabs.toml", "");
    one.tabs(&["status", "--remote"]).exit(1).says("add [remote]");
}

#[test]
fn a_push_url_that_leads_elsewhere_grants_nothing() {
    let (origin, one, _): (Lab, Lab, Lab) = pair("timeout = 3");
    one.git(&["config", "remote.origin.pushurl", &format!("file://{}", path_of(&origin))]);
    assert_eq!(draw(&one), 1);
    one.sh("git clone -q --mirror \"$(git remote get-url origin)\" ../fork.git && git config remote.origin.pushurl ../fork.git").ok();
    for _ in 0..2 {
        one.tabs(&["step", "next"]).exit(1).says("push URL leads elsewhere");
    }
}

#[test]
fn a_rewritten_push_url_that_leads_elsewhere_grants_nothing() {
    let (_origin, one, _): (Lab, Lab, Lab) = pair("timeout = 3");
    one.sh("url=$(git remote get-url origin) && git clone -q --mirror \"$url\" ../fork.git && git config url.../fork.git.pushInsteadOf \"$url\"").ok();
    one.tabs(&["step", "next"]).exit(1).says("push URL leads elsewhere");
}

#[test]
fn a_long_wait_names_the_remote() {
    let (origin, one, _): (Lab, Lab, Lab) = pair("timeout = 60");
    one.write_executable("../slow", "#!/bin/sh\nuntil grep -q 'waiting for the remote origin' ~/said; do sleep 0.05; done\nexec git upload-pack \"$@\"\n");
    one.git(&["config", "remote.origin.url", &path_of(&origin)]);
    one.git(&["config", "remote.origin.uploadpack", "~/slow"]);
    assert_eq!(one.sh("tabs step next 2>~/said").ok().out, "1");
}

#[test]
fn the_remote_may_be_a_clone_with_tabs_of_its_own() {
    let host: Lab = Lab::new();
    host.enter("own").sh("tabs step next && tabs role claim lead").ok();
    light(&member(&host.dir.to_string_lossy(), ""), "guest").sh("tabs step next && tabs role claim lead").ok();
    assert_eq!(host.json(&["status"])["tabs"][0]["steps"][0], 1);
}

#[test]
fn the_commands_that_a_refused_remote_claim_offers_work() {
    let (origin, one, _): (Lab, Lab, Lab) = pair("");
    one.git(&["remote", "remove", "origin"]);
    one.sh(&one.tabs(&["step", "next"]).exit(1).hint_after("add it with: ").replace("URL", &path_of(&origin))).ok();
    let tab = light(&one, "amber").at(&one.dir);
    assert_eq!(draw(&tab), 1);

    one.sh("git push -qf origin \"HEAD:$(git ls-remote origin | grep -o 'refs/.*/steps/step$')\"").ok();
    one.sh(one.tabs(&["step", "next"]).exit(1).hint_after("puts its part back: ")).ok();
    assert_eq!(draw(&tab), 2);

    let birch = one.enter("birch");
    let commit = || birch.try_git(&["commit", "--allow-empty", "-m", "STEP 9"]);
    birch.sh(commit().fails().hint_after("ask for this one: ")).ok();
    commit().ok();
}
