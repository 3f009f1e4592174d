//! Landing commits and named paths, and `sync`.

use serde_json::{Value, json};

use crate::lab::{Lab, Place, Ran, Running, TABS, Tab};

/// `src/a.txt` with some of its nine lines replaced.
pub fn lines(edits: &[(usize, &str)]) -> String {
    let line = |n: usize| edits.iter().find(|(at, _)| *at == n).map_or(n.to_string(), |(_, text)| (*text).to_owned());
    (1..=9).map(|n| line(n) + "\n").collect()
}

pub fn subjects(place: &Place) -> String {
    place.git(&["log", "--reverse", "--format=%s"]).replace('\n', ",")
}

/// A shell line that the guard might refuse.
pub fn unguarded(place: &Place, line: &str) {
    let line: String = format!("git() {{ command git -c core.fsmonitor=false \"$@\"; }}; set -e; {line}");
    place.cmd("sh", &["-c", &line]).env("TABS_UNGUARDED", "1").run().ok();
}

#[track_caller]
fn assert_stopped(tab: &Tab, command: &str, code: i32, path: &str) {
    let answer: Value = tab.tabs(&[command, "--json"]).exit(code).json();
    assert_eq!(answer["paths"], json!([path]), "{answer}");
}

#[test]
fn unrelated_staged_unstaged_and_untracked_work_is_kept() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.sh("echo staged >README.md; git add README.md; echo more >>README.md; rm src/b.txt; echo u >src/u").ok();
    lab.sh("echo later >later; git add -N later").ok();
    let before: String = lab.git(&["status", "--porcelain"]);
    tab.commit("src/a.txt", "new\n", "Change");
    assert_eq!(tab.json(&["promote"])["paths"], json!(["src/a.txt"]));
    assert_eq!((lab.head(), lab.git(&["status", "--porcelain"])), (tab.head(), before));
    assert_eq!([lab.read("src/a.txt"), lab.read("README.md")], ["new\n", "staged\nmore\n"]);
    assert_eq!(lab.git(&["show", ":README.md"]), "staged");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn an_overlap_with_uncommitted_work_is_refused_and_changes_nothing() {
    for (path, work) in [
        ("src/b.txt", "echo mine >src/b.txt"),
        ("src/b.txt", "echo mine >src/b.txt; git add src; echo b >src/b.txt"),
        ("src/b.txt", "rm src/b.txt"),
        ("src/b.txt", "git update-index --assume-unchanged src/b.txt; echo mine >src/b.txt"),
        ("new", "echo mine >new"),
        ("new", "mkdir new; echo mine >new/file"),
        ("new/file", "echo mine >new"),
        ("new/file", "ln -s src new"),
        ("new", "echo mine >new; echo /new >>.git/info/exclude"),
    ] {
        let lab: Lab = Lab::new();
        let tab: Tab = lab.enter("a");
        tab.write("also", "also\n");
        tab.commit(path, "theirs\n", "Change");
        lab.sh(work).ok();
        let state =
            || lab.sh("git rev-parse HEAD; git ls-files -s; grep -r . --exclude-dir=.git --exclude-dir=data | sort");
        let before: String = state().out;
        assert_stopped(&tab, "promote", 3, path);
        assert_eq!(state().out, before, "{work}");
        lab.assert_no_locks();
    }
}

#[test]
fn a_file_edited_during_the_landing_keeps_the_edit() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("src/b.txt", "theirs\n", "Change");
    let paused: Running = tab.cmd(TABS, &["promote"]).pause_at("land.swapped", &lab.home.join("gate"));
    lab.write("src/b.txt", "mine\n");
    paused.finish().ok().says("src/b.txt");
    assert_eq!(lab.read("src/b.txt"), "<<<<<<< landed\ntheirs\n=======\nmine\n>>>>>>> uncommitted\n");
}

#[test]
fn a_commit_made_while_a_promote_is_built_is_not_undone() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "mine\n", "Mine");
    let paused: Running = tab.cmd(TABS, &["promote"]).pause_at("promote.built", &lab.home.join("gate"));
    lab.commit("theirs", "theirs\n", "Theirs");
    paused.finish().ok();
    assert_eq!(subjects(&lab), "Start,Theirs,Mine");
    assert!(lab.has("mine") && lab.has("theirs"));
    lab.assert_sound();
}

#[test]
fn after_a_conflict_sync_resolve_and_promote_work() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("src/b.txt", "mine\n", "Mine");
    tab.write("README.md", "unfinished\n");
    lab.commit("src/b.txt", "theirs\n", "Theirs");
    assert_stopped(&tab, "promote", 6, "src/b.txt");
    assert_eq!(subjects(&lab), "Start,Theirs");
    assert_stopped(&tab, "sync", 6, "src/b.txt");
    tab.tabs(&["promote"]).exit(3).says("rebase");
    tab.tabs(&["promote", "-m", "Markers", "src/b.txt"]).exit(3).says("rebase");
    tab.sh("echo both >src/b.txt && git add src && git rebase --continue").ok();
    tab.tabs(&["promote"]).ok();
    assert_eq!([subjects(&lab), lab.read("src/b.txt")], ["Start,Theirs,Mine", "both\n"]);
    assert_eq!([tab.read("README.md"), tab.git(&["stash", "list"])], ["unfinished\n", ""]);
    lab.assert_sound();
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn authors_modes_links_deletions_and_renames_survive_a_replay() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.commit("src/a.txt", &lines(&[(1, "one")]), "Theirs");
    tab.sh("git mv src/a.txt '名 前'; git rm -q src/b.txt; chmod +x README.md; ln -s nowhere link; git add -A").ok();
    tab.git(&["commit", "-qm", "Mine\n\nBody", "--author=花子 <h@example.com>", "--date=@1000000000 +0900"]);
    tab.tabs(&["promote"]).ok();
    let logged: String = lab.git(&["log", "-1", "--format=%an %ae %ad %B", "--date=raw"]);
    assert_eq!(logged, "花子 h@example.com 1000000000 +0900 Mine\n\nBody");
    assert_eq!(lab.read("名 前"), lines(&[(1, "one")]));
    lab.sh("test -x README.md && test $(readlink link) = nowhere && test ! -e src").ok();
    lab.assert_sound();
}

#[test]
fn two_tabs_that_empty_a_folder_leave_no_empty_tree() {
    let lab: Lab = Lab::new();
    let tabs: [Tab; 2] = [lab.enter("a"), lab.enter("b")];
    for tab in &tabs {
        tab.sh(&format!("git rm -q src/{}.txt && git commit -qm Remove", tab.id)).ok();
        tab.tabs(&["promote"]).ok();
    }
    assert_eq!(lab.git(&["ls-tree", "--name-only", "HEAD"]), "README.md");
}

#[test]
fn a_file_and_a_folder_can_change_places() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.sh("rm -r src README.md; echo file >src").ok();
    tab.commit("README.md/inner", "inner\n", "Swap");
    tab.tabs(&["promote"]).ok();
    assert_eq!([lab.read("src"), lab.read("README.md/inner")], ["file\n", "inner\n"]);
    lab.assert_sound();
}

#[test]
fn line_endings_filters_and_merge_drivers_apply() {
    let lab: Lab = Lab::new();
    lab.write_executable("rot", "#!/bin/sh\nexec tr a-z n-za-m\n");
    lab.sh("git config filter.rot.clean ./rot; git config filter.rot.smudge ./rot").ok();
    lab.write("ledger", "0\n");
    lab.commit(".gitattributes", "*.bat text eol=crlf\n*.rot filter=rot\nledger merge=union\n", "Attributes");
    let tab: Tab = lab.enter("a");
    lab.commit("ledger", "0\ntheirs\n", "Theirs");
    for text in ["abc", "def"] {
        tab.write("run.bat", format!("{text}\r\n"));
        tab.write("x.rot", text);
        tab.commit("ledger", &format!("{}{text}\n", tab.read("ledger")), "Mine");
        tab.tabs(&["promote"]).ok();
        assert_eq!([lab.read("run.bat"), lab.read("x.rot")], [format!("{text}\r\n"), text.to_owned()]);
    }
    assert_eq!([lab.git(&["show", "HEAD:x.rot"]), lab.read("ledger")], ["qrs", "0\ntheirs\nabc\ndef\n"]);
    lab.assert_sound();
}

#[test]
#[ignore = "needs ssh-keygen; .ci/run installs it and runs this"]
fn replayed_squashed_and_named_commits_are_signed() {
    let lab: Lab = Lab::new();
    lab.sh("ssh-keygen -qt ed25519 -N '' -f ~/key && echo \"test@example.com $(cat ~/key.pub)\" >~/signers \
            && git config gpg.format ssh && git config user.signingKey ~/key \
            && git config gpg.ssh.allowedSignersFile ~/signers && git config commit.gpgSign true")
        .ok();
    let tab: Tab = lab.enter("a");
    lab.commit("theirs", "x", "Theirs");
    tab.commit("one", "x", "Replayed");
    tab.tabs(&["promote"]).ok();
    tab.commit("two", "x", "Draft");
    tab.tabs(&["promote", "--squash", "-m", "Squashed"]).ok();
    tab.write("three", "x");
    tab.tabs(&["promote", "-m", "Named", "three"]).ok();
    assert_eq!(lab.git(&["log", "-3", "--format=%G? %s"]), "G Named\nG Squashed\nG Replayed");
}

#[test]
fn the_repositorys_commit_hooks_judge_and_amend_a_new_commit() {
    let lab: Lab = Lab::new();
    lab.write_executable(".git/hooks/pre-commit", "#!/bin/sh\n! grep -s bad new\n");
    lab.write_executable(".git/hooks/commit-msg", "#!/bin/sh\nprintf '\\nChecked: yes\\n' >>\"$1\"\n");
    let tab: Tab = lab.enter("a");
    tab.write("new", "bad\n");
    tab.tabs(&["promote", "-m", "New", "new"]).exit(3).says("bad");
    assert_eq!(subjects(&lab), "Start");
    tab.write("new", "good\n");
    // Named by the flag alone, the tab must still be the one that the hooks see.
    let subject: String = format!("STEP {} new", tab.tabs(&["step", "next"]).ok().out);
    lab.at(&tab.dir).tabs(&["--tab", "a", "promote", "-m", &subject, "new"]).ok();
    assert_eq!(lab.git(&["log", "-1", "--format=%B"]), format!("{subject}\n\nChecked: yes"));
    tab.write("new", "bad\n");
    tab.tabs(&["promote", "--no-verify", "-m", "Unchecked", "new"]).ok();
    assert_eq!(lab.read("new"), "bad\n");
    lab.assert_sound();
}

#[test]
fn a_squash_is_one_commit_that_credits_every_author() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("one", "1", "One");
    tab.sh("echo 2 >two; git add two; git commit -qm Two --author='Ann <ann@example.com>'").ok();
    lab.commit("theirs", "x", "Theirs");
    assert_eq!(tab.json(&["promote", "--squash", "-m", "Both"])["paths"], json!(["one", "two"]));
    assert_eq!(lab.git(&["log", "-1", "--format=%an %B"]), "Test Both\n\nCo-authored-by: Ann <ann@example.com>");
    assert_eq!([subjects(&lab), tab.head()], ["Start,Theirs,Both".to_owned(), lab.head()]);
}

#[test]
fn the_tab_follows_with_its_edits_intact() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.commit("theirs", "x", "Theirs");
    tab.commit("mine", "1\n", "Mine");
    tab.sh("echo 2 >>mine; echo staged >README.md; git add README.md; echo u >u").ok();
    assert_eq!(tab.json(&["promote"])["behind"], Value::Null);
    assert_eq!((tab.head(), tab.has("theirs")), (lab.head(), true));
    assert_eq!(tab.git(&["status", "--porcelain"]), "M  README.md\n M mine\n?? u");
}

#[test]
fn a_tab_whose_edits_overlap_stays_behind_and_lands_nothing_twice() {
    for (flags, landed) in [(&[][..], "One,Two"), (&["--squash", "-m", "S"][..], "S,S")] {
        let lab: Lab = Lab::new();
        let tab: Tab = lab.enter("a");
        lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
        tab.write("src/a.txt", lines(&[(9, "mine")]));
        for name in ["One", "Two"] {
            tab.sh(&format!("echo {name} >f; git add f; git commit -qm {name}")).ok();
            for _ in 0..2 {
                tab.tabs(&[&["promote"], flags].concat()).ok().says("stays behind");
            }
        }
        assert_eq!(subjects(&lab), format!("Start,Theirs,{landed}"));
        tab.tabs(&["sync"]).ok();
        assert_eq!((tab.head(), tab.read("src/a.txt")), (lab.head(), lines(&[(1, "theirs"), (9, "mine")])));
    }
}

#[test]
fn a_merge_lands_with_its_resolution() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.commit("src/b.txt", "theirs\n", "Theirs");
    tab.commit("src/b.txt", "mine\n", "Mine");
    tab.try_git(&["merge", "main"]).exit(1);
    tab.commit("src/b.txt", "both\n", "Resolved");
    lab.commit("later", "x", "Later");
    tab.tabs(&["promote"]).ok();
    assert_eq!([lab.read("src/b.txt"), lab.read("later"), tab.head()], ["both\n", "x", &lab.head()]);
    lab.assert_sound();
}

#[test]
fn a_merge_made_while_behind_does_not_repeat_landed_commits() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
    tab.commit("f", "x", "One");
    tab.write("src/a.txt", lines(&[(9, "mine")]));
    tab.tabs(&["promote"]).ok().says("stays behind");
    tab.sh("git commit -qam Two && git merge -q main").ok();
    tab.tabs(&["promote"]).ok();
    assert_eq!([subjects(&lab), tab.head()], ["Start,Theirs,One,Two", &lab.head()]);
    assert_eq!(lab.read("src/a.txt"), lines(&[(1, "theirs"), (9, "mine")]));
}

#[test]
fn unresolved_conflicts_in_the_shared_tree_refuse() {
    let lab: Lab = Lab::new();
    unguarded(&lab, "echo 1 >README.md; git stash; echo 2 >README.md; git commit -qam Two; ! git stash pop");
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "x", "Mine");
    tab.tabs(&["promote"]).exit(3).says("unresolved conflicts: README.md");
    assert_eq!(subjects(&lab), "Start,Two");
    lab.assert_no_locks();
}

#[test]
fn two_promotes_of_one_tab_land_its_commits_once() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.commit("theirs", "x", "Theirs");
    tab.commit("f", "1\n", "One");
    tab.commit("f", "2\n", "Two");
    let first: Running = tab.cmd(TABS, &["promote"]).pause_at("promote.built", &lab.home.join("first"));
    let second: Running = tab.cmd(TABS, &["promote"]).pause_at("queue.waiting", &lab.home.join("second"));
    first.finish().ok();
    second.finish().exit(3).says("promote again");
    assert_eq!(tab.json(&["promote"])["commits"], 0);
    assert_eq!(subjects(&lab), "Start,Theirs,One,Two");
}

#[test]
fn an_offer_that_cannot_land_holds_up_nobody_in_its_batch() {
    let lab: Lab = Lab::new();
    let tabs: [Tab; 4] = ["a", "b", "c", "d"].map(|id| lab.enter(id));
    lab.write("b", "in the way");
    let start = |(tab, point): (&Tab, &str)| {
        tab.commit(&tab.id, "x", &tab.id);
        tab.cmd(TABS, &["promote"]).pause_at(point, &lab.home.join(&tab.id))
    };
    let points: [&str; 4] = ["promote.queued", "queue.waiting", "queue.waiting", "queue.waiting"];
    let queued: Vec<Running> = tabs.iter().zip(points).map(start).collect();
    let codes: Vec<Option<i32>> = queued.into_iter().map(|running| running.finish().code).collect();
    assert_eq!((codes, subjects(&lab).as_str()), ([0, 3, 0, 0].map(Some).to_vec(), "Start,a,c,d"));
}

#[test]
fn named_paths_land_alone_and_merge_with_newer_changes() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
    tab.sh("rm src/b.txt; echo n >src/new; echo private >README.md").ok();
    for text in ["first", "second"] {
        tab.write("src/a.txt", lines(&[(9, text)]));
        tab.tabs(&["promote", "-m", text, "src"]).ok();
        assert_eq!(lab.read("src/a.txt"), lines(&[(1, "theirs"), (9, text)]));
    }
    assert_eq!(lab.git(&["ls-files"]), "README.md\nsrc/a.txt\nsrc/new");
    assert_eq!([lab.read("README.md"), tab.read("README.md")], ["readme\n", "private\n"]);
    tab.tabs(&["promote", "-m", "Typo", "nothing"]).exit(1).says("does not exist");
    lab.assert_sound();
}

#[test]
fn a_shared_tree_in_the_middle_of_a_merge_refuses() {
    let lab: Lab = Lab::new();
    unguarded(&lab, "git switch -qc side; git commit -qm Side --allow-empty; git switch -q main");
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "x", "Mine");
    unguarded(&lab, "git merge --no-ff --no-commit side");
    tab.tabs(&["promote"]).exit(3).says("merge");
    lab.git(&["commit", "-qm", "Merged"]);
    tab.tabs(&["promote"]).ok();
    assert!(lab.has("mine"));
    lab.assert_sound();
}

#[test]
fn files_change_only_where_the_shared_branch_is_checked_out() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    unguarded(&lab, "git switch -qc side");
    tab.commit("one", "1", "One");
    assert_eq!(tab.json(&["promote"])["commit"], lab.git(&["rev-parse", "main"]).as_str());
    unguarded(&lab, "git worktree add -q ../elsewhere main");
    tab.commit("two", "2", "Two");
    tab.tabs(&["promote"]).ok();
    let elsewhere: Place = lab.at("../elsewhere");
    assert_eq!([elsewhere.read("two"), elsewhere.git(&["status", "--porcelain"])], ["2", ""]);
    assert!(!lab.has("one") && !lab.has("two"));
    lab.assert_sound();
}

#[test]
fn a_sparse_shared_tree_gets_only_its_own_part() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let lab: Lab = Lab::new();
        lab.commit("docs/old", "old", "Docs");
        let tab: Tab = lab.enter("a");
        unguarded(&lab, &format!("git sparse-checkout set --cone {index} src"));
        tab.sh("echo new | tee docs/old docs/new").ok();
        tab.commit("src/new", "new", "Mine");
        tab.tabs(&["promote"]).ok();
        assert_eq!(
            (lab.has("src/new"), lab.has("docs"), lab.git(&["show", ":docs/old"]).as_str()),
            (true, false, "new")
        );
        lab.assert_sound();
    }
}

#[test]
fn a_named_path_outside_a_sparse_checkout_is_no_deletion() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.write("src/b.txt", "edited\n");
    tab.commit("docs/new", "new\n", "Docs");
    unguarded(&tab, "git sparse-checkout set --cone other");
    tab.tabs(&["promote", "-m", "Named", "src/b.txt", "docs"]).ok();
    assert_eq!([lab.read("src/b.txt"), lab.read("docs/new")], ["edited\n", "new\n"]);
}

#[test]
fn an_unedited_skip_worktree_file_is_updated() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.git(&["update-index", "--skip-worktree", "src/b.txt"]);
    tab.commit("src/b.txt", "new\n", "Mine");
    tab.tabs(&["promote"]).ok();
    assert_eq!(lab.read("src/b.txt"), "new\n");
}

#[test]
fn sync_refuses_when_uncommitted_work_would_not_survive() {
    for (path, work) in [("src/b.txt", "echo mine >src/b.txt"), ("new", "echo mine >new")] {
        let lab: Lab = Lab::new();
        let tab: Tab = lab.enter("a");
        lab.commit(path, "theirs\n", "Theirs");
        lab.sh("echo /new >>.git/info/exclude").ok();
        tab.sh(work).ok();
        assert_stopped(&tab, "sync", 3, path);
        assert_eq!([tab.read(path), tab.git(&["stash", "list"])], ["mine\n", ""]);
    }
}

#[test]
fn sync_spares_an_ignored_file_that_an_earlier_commit_tracked() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit(".env", "old\n", "By mistake");
    tab.git(&["rm", "-q", "--cached", ".env"]);
    tab.commit(".gitignore", ".env\n", "Untrack");
    tab.commit("src/b.txt", "mine\n", "Mine");
    tab.write(".env", "secret\n");
    lab.commit("src/b.txt", "theirs\n", "Theirs");
    assert_stopped(&tab, "sync", 3, ".env");
    assert_eq!(tab.read(".env"), "secret\n");
}

#[test]
fn a_vetoed_ref_update_lands_nothing() {
    let lab: Lab = Lab::new();
    let veto: &str = "#!/bin/sh\n! { [ $1 = prepared ] && grep -q ' refs/heads/main$' && test -e ~/veto; }\n";
    lab.write_executable(".git/hooks/reference-transaction", veto);
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "x", "Mine");
    lab.write("../veto", "");
    let ran: Ran = tab.tabs(&["promote"]).exit(1);
    assert_eq!((subjects(&lab).as_str(), lab.has("mine")), ("Start", false), "{ran:?}");
    lab.assert_sound();
}

#[test]
fn a_promote_that_lands_nothing_names_the_uncommitted_changes() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    assert!(!tab.tabs(&["promote"]).ok().err.contains("uncommitted"));
    tab.write("src/a.txt", "edited\n");
    tab.tabs(&["leave"]).exit(3).says("commit it");
    tab.tabs(&["promote"]).ok().says("nothing to land").says("uncommitted: src/a.txt");
}
