//! Notes, extra commit headers and the `post-merge` hook.

use crate::lab::server::published;
use crate::lab::{Lab, Place, Running, TABS, Tab, all_at_once, wait_until};
use crate::promote::unguarded;

const HEADERS: &str = "change-id zzyxwvutsrqponmlkzyxwvutsrqponml\nfolded one\n two\n";

/// Gives the newest commit headers that git does not know, and a signature that a copy must drop.
fn add_headers(place: &Place) {
    let raw: String = place.git(&["cat-file", "commit", "HEAD"]) + "\n";
    let raw: String = raw.replacen("\n\n", &format!("\n{HEADERS}gpgsig stale\n\n"), 1);
    let id: String = place.cmd("git", &["hash-object", "-w", "-t", "commit", "--stdin"]).stdin(raw).run().ok().out;
    unguarded(place, &format!("git update-ref HEAD {id}"));
}

fn notes(place: &Place, name: &str) -> String {
    place.try_git(&["notes", "--ref", name, "show", "HEAD"]).out
}

#[test]
fn headers_and_notes_survive_a_sync_and_a_replay() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "notes.rewriteRef", "refs/notes/review/*"]);
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "1\n", "Mine");
    add_headers(&tab);
    tab.sh("for ref in commits review/ann builds; do git notes --ref $ref add -m \"in $ref\"; done").ok();
    for (command, place) in [("sync", &tab.place), ("promote", &lab.shared)] {
        lab.commit(command, "theirs\n", "Theirs");
        let before: String = tab.head();
        tab.tabs(&[command]).ok();
        let raw: String = place.git(&["cat-file", "commit", "HEAD"]);
        assert!(place.head() != before && raw.ends_with(&format!("\n{HEADERS}\nMine")), "{raw}");
        assert_eq!(
            ["commits", "review/ann", "builds"].map(|name| notes(place, name)),
            ["in commits", "in review/ann", ""]
        );
    }
    lab.assert_sound();
}

#[test]
fn a_squash_gets_the_notes_of_all_its_commits() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    for name in ["one", "two"] {
        tab.commit(name, "1\n", name);
        tab.git(&["notes", "add", "-m", name]);
    }
    tab.tabs(&["promote", "--squash", "-m", "Both"]).ok();
    assert_eq!(notes(&lab, "commits"), "one\n\ntwo");
}

#[test]
fn notes_stay_behind_where_git_is_told_not_to_rewrite_them() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "notes.rewrite.rebase", "false"]);
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "1\n", "Mine");
    tab.git(&["notes", "add", "-m", "Note"]);
    lab.commit("theirs", "1\n", "Theirs");
    tab.tabs(&["promote"]).ok();
    assert_eq!(notes(&lab, "commits"), "");
}

#[test]
fn tabs_that_sync_at_once_all_keep_their_notes_among_many() {
    let lab: Lab = Lab::new();
    // Enough for git to sort them into folders.
    let note = |n: u32| format!("commit refs/notes/old\nmark :{n}\ncommitter a <a> {n} +0000\ndata 0\n\n");
    let many: String = (1..400).map(|n| format!("N inline :{n}\ndata 1\nx\n")).collect();
    let stream: String =
        (1..400).map(note).collect::<String>() + "commit refs/notes/commits\ncommitter a <a> 1 +0000\ndata 0\n" + &many;
    lab.cmd("git", &["fast-import", "--quiet"]).stdin(stream).run().ok();
    let tabs: [Tab; 4] = ["a", "b", "c", "d"].map(|id| lab.enter(id));
    for tab in &tabs {
        tab.commit(&tab.id, "1\n", "Mine");
        tab.git(&["notes", "add", "-m", &tab.id]);
    }
    assert!(lab.git(&["ls-tree", "refs/notes/commits"]).contains(" tree "));
    lab.commit("theirs", "1\n", "Theirs");
    all_at_once(&tabs, |tab| tab.tabs(&["sync"]).ok());
    tabs.iter().for_each(|tab| assert_eq!(notes(tab, "commits"), tab.id));
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_replayed_commit_is_signed_with_its_headers() {
    for format in ["sha1", "sha256"] {
        let lab: Lab = Lab::with("repo", &["--object-format", format]);
        let setup: &str = r#"ssh-keygen -qt ed25519 -N '' -f ~/key; echo "test@example.com $(cat ~/key.pub)" >~/signers
            git config gpg.format ssh; git config user.signingKey ~/key; git config gpg.ssh.allowedSignersFile ~/signers
            git config user.name Local; git config commit.gpgSign true"#;
        lab.sh(setup).ok();
        let tab: Tab = lab.enter("a");
        tab.sh("echo 1 >mine; git add mine; git commit -qm '# Mine' --no-gpg-sign --author 'Ann <ann@example.com>'")
            .ok();
        add_headers(&tab);
        lab.commit("theirs", "1\n", "Theirs");
        tab.tabs(&["promote"]).ok();
        assert_eq!(lab.git(&["log", "-1", "--format=%G? %an %cn %s"]), "G Ann Local # Mine");
        assert!(lab.git(&["cat-file", "commit", "HEAD"]).contains(HEADERS) && lab.has("mine") && lab.has("theirs"));
        lab.assert_sound();
    }
}

const REPORT: &str =
    "#!/bin/sh\necho \"$1 ${PWD##*/}\" $(git diff --name-only ORIG_HEAD HEAD) $(git status --porcelain) >>~/ran\n";

#[test]
fn the_post_merge_hook_runs_once_in_the_shared_tree_after_a_promote_or_a_pull() {
    for folder in [".git/hooks", "../hooks"] {
        let lab: Lab = published();
        lab.write_executable(&format!("{folder}/post-merge"), REPORT);
        if folder == "../hooks" {
            lab.git(&["config", "core.hooksPath", "~/hooks"]);
        }
        lab.sh("git clone -q ../origin.git ../far && cd ../far && echo 1 >far && git add far && git commit -qm Far")
            .ok();
        lab.sh("git -C ../far push -q").ok();
        let tab: Tab = lab.enter("a");
        tab.commit("mine", "1\n", "Mine");
        lab.tabs(&["pull"]).ok();
        tab.sh("tabs promote && tabs promote && tabs pull").ok();
        assert_eq!(lab.read("../ran"), "0 repo far\n0 repo mine\n");
    }
}

#[test]
fn a_post_merge_hook_may_promote_and_fail() {
    let lab: Lab = Lab::new();
    let script: &str =
        "#!/bin/sh\n[ -e built ] && exit\necho 1 >~/built\ntabs promote -m Built ~/built:built\necho broke; exit 1\n";
    lab.write_executable(".git/hooks/post-merge", script);
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "1\n", "Mine");
    tab.tabs(&["promote"]).ok().says("hook failed").says("broke");
    assert!(lab.has("mine") && lab.has("built"));
    lab.assert_sound();
}

#[test]
fn a_slow_post_merge_hook_holds_up_no_landing_and_misses_none() {
    let lab: Lab = Lab::new();
    let stall: &str = "touch ~/met; until [ -e ~/gate ] || [ ! -e ~/met ]; do sleep 0.01; done\n";
    lab.write_executable(".git/hooks/post-merge", &format!("{REPORT}{stall}"));
    let [a, b, c] = ["a", "b", "c"].map(|id| lab.enter(id));
    [&a, &b, &c].iter().for_each(|tab| tab.commit(&tab.id, "1\n", "Mine"));
    let first: Running = a.cmd(TABS, &["promote"]).spawn();
    wait_until("the hook", || lab.has("../met"));
    b.tabs(&["promote"]).ok();
    c.tabs(&["promote"]).ok();
    lab.write("../gate", "");
    first.finish().ok();
    assert_eq!(lab.read("../ran"), "0 repo a\n0 repo b c\n");
}
