//! What hosted remotes do: limit requests, refuse refs, and speak ssh.

use std::sync::atomic::{AtomicI32, Ordering};

use super::{origin, push_commit, subjects};
use crate::lab::server::{Request, clone, colleague, converse, published, with_server};
use crate::lab::system::clean;
use crate::lab::{Lab, all_at_once};

fn share(lab: &Lab, more: &str) {
    lab.write(".git/info/exclude", ".tabs.toml\n");
    lab.write(".tabs.toml", format!("[remote]\nname = \"origin\"\n{more}\n"));
}

/// Runs a test with a clone of an HTTP remote, which answers 429 for as long as the count is above zero. Every request
/// lowers the count.
fn throttled(test: impl FnOnce(&Lab, &AtomicI32)) {
    let (owner, refusals) = (published(), AtomicI32::new(0));
    let answer = |request: Request| match refusals.fetch_sub(1, Ordering::SeqCst) {
        1.. => request.respond("429 Too Many Requests", b"Retry-After: 1\r\n\r\n"),
        _ => request.serve(&owner.home),
    };
    with_server(
        |stream| Request::read(stream).into_iter().for_each(answer),
        |address| test(&clone(&format!("http://{address}/origin.git")), &refusals),
    );
}

#[test]
fn a_push_waits_when_told_to_and_then_goes_through() {
    throttled(|lab, refusals| {
        let tab = lab.enter("amber");
        tab.commit("own.txt", "own\n", "Own");
        refusals.store(1, Ordering::SeqCst);
        tab.tabs(&["promote", "--pr"]).ok().says("origin asks for fewer requests; waiting");
        assert!(lab.git(&["ls-remote", "origin", "tabs/amber"]).starts_with(&tab.head()));
    });
}

#[test]
fn a_claim_that_is_throttled_says_when_to_come_back() {
    throttled(|lab, refusals| {
        share(lab, "timeout = \"3s\"");
        refusals.store(100, Ordering::SeqCst);
        let error = lab.tabs(&["--json", "step", "next"]).exit(1).json();
        assert_eq!(error["error"]["kind"], "unreachable");
        assert!(error["retry_after"].as_u64().unwrap() >= 1, "{error}");
        assert!(refusals.swap(0, Ordering::SeqCst) >= 98, "it kept on asking");
        share(lab, "timeout = \"1m\"");
        assert_eq!(lab.tabs(&["step", "next"]).ok().out, "1");
    });
}

#[test]
fn a_protected_branch_leads_to_a_pull_request() {
    let lab = published();
    let hook = "#!/bin/sh\n[ $1 != refs/heads/main ] || { echo \"error: GH006: Protected branch update failed for $1.\"; exit 1; }\n";
    lab.write_executable("../origin.git/hooks/update", hook);
    let (main, tab) = (lab.head(), lab.enter("amber"));
    tab.commit("own.txt", "own\n", "Own");
    tab.sh(tab.tabs(&["promote", "--push"]).exit(3).hint_after("instead, run: ")).ok();
    assert_eq!(subjects(&origin(&lab), "main..tabs/amber"), ["Own"]);
    assert_eq!(lab.head(), main);
}

#[test]
fn refs_that_a_host_keeps_for_itself_are_named() {
    let lab = published();
    share(&lab, "prefix = \"refs/for/claims\"");
    lab.tabs(&["step", "next"]).exit(1).says("hosts keep refs/for/");
    share(&lab, "");
    origin(&lab).git(&["config", "receive.hideRefs", "refs/tabs"]);
    lab.tabs(&["step", "next"]).exit(1).says("hidden ref").says("remote.prefix");
}

#[test]
#[ignore = "needs sshd"]
fn claims_and_branches_go_over_ssh_and_a_bad_key_asks_nothing() {
    let owner = published();
    let home = owner.home.display();
    owner.sh("cd && for key in host user stranger; do ssh-keygen -qt ed25519 -N '' -f $key; done").ok();
    owner.write(
        "../sshd_config",
        format!("HostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\nStrictModes no\nUsePAM no\nLogLevel QUIET\nSetEnv HOME={home}\n"),
    );
    // The test holds the port, as inetd would.
    let sshd = |stream| converse(clean("/usr/sbin/sshd", &owner.home).args(["-i", "-f", "sshd_config"]), stream);
    with_server(sshd, |address| {
        let use_key = |lab: &Lab, key: &str| {
            let options =
                format!("-o IdentitiesOnly=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile={home}/known");
            lab.git(&["config", "core.sshCommand", &format!("ssh -F none {options} -i {home}/{key}")]);
        };
        let clones = [colleague(&owner), colleague(&owner)];
        for lab in &clones {
            lab.git(&["remote", "set-url", "origin", &format!("ssh://{address}{home}/origin.git")]);
            share(lab, "timeout = \"1m\"");
            use_key(lab, "user");
        }
        let mut drawn = all_at_once(&clones, |lab| [(); 2].map(|()| lab.tabs(&["step", "next"]).ok().out)).concat();
        drawn.sort();
        assert_eq!(drawn, ["1", "2", "3", "4"]);

        let tab = clones[0].enter("amber");
        tab.commit("own.txt", "own\n", "Own");
        tab.tabs(&["promote", "--pr"]).ok();
        push_commit(&owner, "main", "main.txt");
        tab.sh("tabs sync && tabs promote --pr").ok();
        assert_eq!(subjects(&origin(&owner), "tabs/amber"), ["Start", "Their main.txt", "Own"]);
        tab.tabs(&["leave"]).ok();

        use_key(&clones[1], "stranger");
        assert_eq!(clones[1].tabs(&["--json", "step", "next"]).exit(1).json()["error"]["kind"], "unauthorised");
    });
}
