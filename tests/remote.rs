//! `promote --push` and `pull`, against real git servers on loopback.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::lab::server::{clone, colleague, git_daemon, published, with_server};
use crate::lab::{Lab, Running, TABS, Tab, all_at_once};

fn remote_tip(lab: &Lab) -> String {
    lab.at("../origin.git").git(&["rev-parse", "main"])
}

#[test]
fn three_clones_pushing_at_once_to_one_git_daemon_all_land() {
    let origin: Lab = published();
    with_server(
        |stream| git_daemon(&origin.home, stream),
        |address| {
            let clones: Vec<Lab> = (0..3).map(|_| clone(&format!("git://{address}/origin.git"))).collect();
            all_at_once(clones.iter().enumerate(), |(index, lab)| {
                let tab: Tab = lab.enter("a");
                lab.write("README.md", "uncommitted\n");
                for round in 0..3 {
                    tab.commit(&format!("work/{index}-{round}"), "x", &format!("Work {index}-{round}"));
                    assert_eq!(tab.json(&["promote", "--push"])["pushed"], true);
                }
            });
            for lab in &clones {
                lab.tabs(&["pull"]).ok();
                assert_eq!(
                    (lab.head(), lab.git(&["status", "--porcelain"]).as_str()),
                    (remote_tip(&origin), " M README.md")
                );
                assert_eq!(lab.git(&["log", "--format=%s", "--grep=^Work"]).lines().count(), 9);
            }
        },
    );
}

#[test]
fn a_lost_race_is_merged_and_pushed_again() {
    let lab: Lab = published();
    let (other, a): (Lab, Tab) = (colleague(&lab), lab.enter("a"));
    a.commit("ours", "x", "Ours");
    let pushing: Running = a.cmd(TABS, &["promote", "--push"]).pause_at("push.fetched", &lab.home.join("gate"));
    other.commit("theirs", "x", "Theirs");
    other.git(&["push", "-q"]);
    pushing.finish().ok().says("trying again");
    assert!(lab.has("ours") && lab.has("theirs") && a.has("theirs") && lab.head() == remote_tip(&lab));
    lab.assert_sound();
}

#[test]
fn an_offline_or_rejecting_remote_leaves_the_work_safe_and_says_what_to_do() {
    let lab: Lab = published();
    let (a, before): (Tab, String) = (lab.enter("a"), remote_tip(&lab));
    a.commit("ours", "x", "Ours");
    lab.sh("mv ../origin.git ../away.git").ok();
    let answer: Value =
        a.tabs(&["promote", "--push", "--json"]).exit(1).says("safe on main").says("check the network").json();
    assert_eq!((answer["commit"].as_str().unwrap(), &answer["pushed"]), (lab.head().as_str(), &Value::from(false)));
    lab.sh("mv ../away.git ../origin.git").ok();
    lab.write_executable("../origin.git/hooks/pre-receive", "#!/bin/sh\necho main is protected\nexit 1\n");
    a.tabs(&["promote", "--push"]).exit(3).says("main is protected");
    assert_eq!(remote_tip(&lab), before);
    lab.sh("rm ../origin.git/hooks/pre-receive").ok();
    a.tabs(&["promote", "--push"]).ok();
    assert_eq!((remote_tip(&lab), lab.git(&["log", "--format=%s"]).as_str()), (lab.head(), "Ours\nStart"));
}

#[test]
fn neither_a_password_prompt_nor_a_silent_server_hangs() {
    let lab: Lab = Lab::new();
    lab.tabs(&["pull"]).exit(1).says("git remote add origin");
    lab.write_executable("../ask", "#!/bin/sh\ntouch ~/asked\n");
    lab.git(&["config", "core.askPass", lab.home.join("ask").to_str().unwrap()]);
    let demand_password = |mut stream: TcpStream| {
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(b"HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=x\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
    };
    with_server(demand_password, |address| {
        lab.git(&["remote", "add", "origin", &format!("http://{address}/x.git")]);
        lab.tabs(&["pull"]).exit(1).says("prompts disabled");
    });
    assert!(!lab.has("../asked"));
    lab.write(".tabs.toml", "[push]\ntimeout = \"500ms\"\n");
    with_server(
        |mut stream| drop(stream.read_to_end(&mut Vec::new())),
        |address| {
            lab.git(&["remote", "set-url", "origin", &format!("git://{address}/x.git")]);
            lab.tabs(&["pull"]).exit(1).says("time-out of 500ms");
        },
    );
}

#[test]
fn pull_merges_with_unpushed_promotes_and_keeps_uncommitted_work() {
    let lab: Lab = published();
    let (other, a): (Lab, Tab) = (colleague(&lab), lab.enter("a"));
    a.commit("ours", "x", "Ours");
    let unpushed: String = a.tabs(&["promote"]).ok().out;
    other.commit("README.md", "theirs\n", "Theirs");
    other.git(&["push", "-q"]);
    lab.sh("echo edit > README.md && echo staged > src/b.txt && git add src && touch untracked").ok();
    lab.tabs(&["pull"]).exit(3).says("README.md");
    lab.write("README.md", "readme\n");
    assert_eq!(lab.json(&["pull"])["paths"], serde_json::json!(["README.md"]));
    assert_eq!((lab.git(&["rev-parse", "HEAD^1"]), lab.read("README.md").as_str()), (unpushed, "theirs\n"));
    assert_eq!(lab.git(&["status", "--porcelain"]), "M  src/b.txt\n?? untracked");
}

#[test]
fn a_conflict_with_the_remote_is_resolved_the_way_that_the_hint_says() {
    let lab: Lab = published();
    let (other, a): (Lab, Tab) = (colleague(&lab), lab.enter("a"));
    a.commit("README.md", "ours\n", "Ours");
    a.tabs(&["promote"]).ok();
    other.commit("README.md", "theirs\n", "Theirs");
    other.git(&["push", "-q"]);
    lab.tabs(&["pull"]).exit(6).says("git merge origin/main");
    a.sh("tabs sync && git merge origin/main").fails();
    a.commit("README.md", "both\n", "Merge");
    a.tabs(&["promote", "--push"]).ok();
    assert_eq!((lab.read("README.md").as_str(), lab.head()), ("both\n", remote_tip(&lab)));
}

#[test]
fn a_merge_with_the_remote_must_pass_the_checks() {
    let lab: Lab = published();
    let (other, a): (Lab, Tab) = (colleague(&lab), lab.enter("a"));
    lab.write(".tabs.toml", "[[check]]\nname = \"one\"\nrun = \"[ ! -e ours ] || [ ! -e theirs ]\"\n");
    a.commit("ours", "x", "Ours");
    a.sh("tabs trust && tabs promote").ok();
    other.commit("theirs", "x", "Theirs");
    other.git(&["push", "-q"]);
    a.tabs(&["promote", "--push"]).exit(7);
    assert!(!lab.has("theirs") && remote_tip(&lab) == other.head());
}

#[test]
#[ignore = "needs git-lfs; .ci/run installs it and runs this"]
fn lfs_files_land_and_are_pushed_intact() {
    let lab: Lab = published();
    lab.sh("git lfs install && git lfs track '*.bin' && git add -A && git commit -qm Track").ok();
    let (a, b): (Tab, Tab) = (lab.enter("a"), lab.enter_with("b", &["--sidecar-only"]));
    let content: String = "large\0".repeat(50_000);
    a.commit("a.bin", &content, "From a worktree");
    b.write("drafts/b.bin", content.to_uppercase());
    b.tabs(&["promote", "-m", "From a draft", "drafts/b.bin"]).ok();
    a.tabs(&["promote", "--push"]).ok();
    assert!(lab.read("a.bin") == content && a.read("b.bin") == content.to_uppercase());
    assert!(lab.git(&["show", "main:b.bin"]).starts_with("version https://git-lfs"));
    lab.assert_sound();
    lab.sh("git clone -q \"file://$HOME/origin.git\" ../fresh").ok();
    assert!(lab.read("../fresh/a.bin") == content && lab.read("../fresh/b.bin") == content.to_uppercase());
}
