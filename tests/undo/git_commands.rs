//! Git commands that the guard let through, `guard allow`, and restores.

use super::{land_other, last, state, unlanded};
use crate::lab::{Lab, TABS, Tab};

const NINE: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// A tab with two commits, a side branch, and every sort of uncommitted work.
fn busy() -> (Lab, Tab) {
    let lab = Lab::new();
    lab.commit(".gitignore", "*.env\n", "Ignore");
    lab.sh("git switch -qc side && echo side >src/b.txt && echo s >side && git add -A && git commit -qm Side && git switch -q main").ok();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    amber.commit("two", "2\n", "Two");
    amber.write("src/a.txt", NINE.replace('1', "edited"));
    amber.write_executable("new dir/ünï", "untracked\n");
    amber.sh("echo key >a.env && chmod 600 a.env && rm README.md").ok();
    (lab, amber)
}

#[test]
fn each_destructive_command_is_undone_and_redone() {
    let (lab, amber) = busy();
    let before = state(&amber);
    for (round, line) in [
        "git reset --hard",
        "git reset --hard HEAD~2",
        "git reset --soft HEAD~",
        "git reset HEAD~2",
        "git reset --keep HEAD~",
        "git checkout -- .",
        "git checkout src/a.txt",
        "git checkout side -- src",
        "git checkout -f side",
        "git checkout -f --detach HEAD~",
        "git checkout -f --detach side",
        "git mv -f src/a.txt src/b.txt",
        "git mv -f one two src",
        "git mv -f src moved",
        "git switch -c other HEAD~",
        "git restore '*.txt'",
        "cd src && git restore a.txt",
        "git restore --source side src",
        "git rm -rf src",
        "git clean -fd",
        "git clean -fdx",
        "git stash -u",
        "git merge --no-edit side",
        "git cherry-pick side",
        "git rebase --autostash side",
        "git -c alias.wipe='reset --hard' wipe",
    ]
    .into_iter()
    .enumerate()
    {
        amber.sh(line).ok();
        let after = state(&amber);
        assert_ne!(after, before, "{line}");
        if round % 8 == 1 {
            land_other(&lab, "birch", &format!("later{round}"), "3\n");
        }
        for expected in [&before, &after, &before] {
            amber.tabs(&["undo"]).ok();
            assert_eq!(state(&amber), *expected, "{line}");
        }
        assert_eq!(amber.git(&["status", "--porcelain"]), " D README.md\n M src/a.txt\n?? \"new dir/\"", "{line}");
    }
    assert_eq!(unlanded(&lab, &amber), ["One", "Two"]);
}

#[test]
fn what_was_written_and_committed_since_stays() {
    let (lab, amber) = busy();
    amber.git(&["reset", "--hard", "HEAD~"]);
    amber.write("three", "3\n");
    amber.sh("git add three && git commit -qm Three").ok();
    amber.write("src/a.txt", NINE.replace('9', "later"));
    amber.write("new dir/ünï", "written since\n");
    amber.tabs(&["undo"]).ok();
    assert_eq!(amber.read("src/a.txt"), NINE.replace('1', "edited").replace('9', "later"));
    assert_eq!((amber.read("new dir/ünï").as_str(), amber.has("README.md")), ("written since\n", false));
    assert_eq!(unlanded(&lab, &amber), ["One", "Three", "Two"]);
}

#[test]
fn a_later_edit_of_the_same_lines_exits_6_and_changes_nothing() {
    let (_lab, amber) = busy();
    amber.git(&["reset", "--hard", "HEAD~"]);
    amber.write("src/a.txt", NINE.replace('1', "other"));
    let before = state(&amber);
    let refused = amber.tabs(&["undo"]).exit(6).says("src/a.txt");
    assert_eq!(state(&amber), before);
    amber.sh(&refused.hint_after("get the old files: ").replace("DIR", "../old")).ok();
    assert_eq!(amber.read("../old/src/a.txt"), NINE.replace('1', "edited"));
}

#[test]
fn only_what_that_command_destroyed_comes_back() {
    let (lab, amber) = busy();
    amber.git(&["restore", "src/a.txt"]);
    let first = last(&lab, "git");
    amber.git(&["reset", "--hard"]);
    // These two change nothing, and are passed over.
    amber.git(&["reset", "--hard"]);
    amber.try_git(&["checkout", "no-such-branch"]).fails();
    let undone = amber.json(&["undo"]);
    assert_eq!((amber.read("src/a.txt").as_str(), amber.has("README.md")), (NINE, false));
    assert_eq!(undone["earlier"], first);
    amber.tabs(&["undo", &first]).ok();
    assert_eq!(amber.read("src/a.txt"), NINE.replace('1', "edited"));
}

#[test]
fn a_version_that_was_only_in_the_index_is_staged_again() {
    for line in ["git reset", "git reset --hard", "git restore --staged src/a.txt"] {
        let (_lab, amber) = busy();
        amber.sh("git add src && echo newer >src/a.txt").ok();
        amber.sh(line).ok();
        amber.tabs(&["undo"]).ok();
        assert_eq!(amber.git(&["show", ":src/a.txt"]) + "\n", NINE.replace('1', "edited"), "{line}");
        assert_eq!(amber.read("src/a.txt"), "newer\n");
        amber.tabs(&["undo"]).ok();
        assert_eq!(amber.git(&["diff", "--cached", "--name-only"]), "");
    }
}

#[test]
fn a_deleted_or_reset_branch_and_a_dropped_stash_come_back() {
    let (_lab, amber) = busy();
    amber.git(&["branch", "more", "side"]);
    let refs = || amber.git(&["for-each-ref", "refs/heads"]) + &state(&amber);
    for line in [
        "git branch -D side",
        "git branch -f side main",
        "git pack-refs --all && git branch -D side",
        "git update-ref -d refs/heads/side",
        "git branch -D side more",
        "git checkout -B side",
        "git rebase --autostash tabs/amber side",
    ] {
        let before = refs();
        amber.sh(line).ok();
        let after = refs();
        for expected in [&before, &after, &before] {
            amber.tabs(&["undo"]).ok();
            assert_eq!(refs(), *expected, "{line}");
        }
    }
    amber.git(&["stash"]);
    let stack = amber.git(&["stash", "list", "--format=%H"]);
    for line in ["git stash drop", "git stash clear"] {
        amber.sh(line).ok();
        amber.tabs(&["undo"]).ok();
        assert_eq!(amber.git(&["stash", "list", "--format=%H"]), stack, "{line}");
    }
}

#[test]
fn a_restore_is_undone_and_redone() {
    let (lab, amber) = busy();
    let snapshot = amber.tabs(&["snapshot", "save"]).ok().out;
    amber.sh("echo newer >src/a.txt && rm -r 'new dir' && git checkout README.md && echo other >a.env").ok();
    let before = state(&amber);
    amber.tabs(&["snapshot", "restore", &snapshot]).ok();
    let restored = state(&amber);
    land_other(&lab, "birch", "later", "3\n");
    for expected in [&before, &restored, &before] {
        amber.tabs(&["undo"]).ok();
        assert_eq!(state(&amber), *expected);
    }
    let listed = amber.json(&["snapshot", "list"])["snapshots"].to_string();
    assert!(!listed.contains("after an operation"), "{listed}");
}

#[test]
fn a_guard_allow_is_undone_and_redone_also_after_a_landing() {
    for line in
        ["git reset --hard", "git reset --hard HEAD~", "git clean -fd", "rm -r src notes", "git commit -qam Mine"]
    {
        for later in [false, true] {
            let lab = Lab::new();
            let amber = lab.enter("amber");
            lab.commit("one", "1\n", "One");
            lab.sh("echo edit >>src/a.txt && echo note >notes").ok();
            let files = || lab.sh("cat README.md one src/* notes; git status --porcelain").out;
            let before = files();
            lab.sh(&format!("tabs guard allow --reason test -- {line}")).ok();
            let (allow, after) = (last(&lab, "allow"), files());
            assert_ne!(after, before);
            if later {
                amber.commit("later", "3\n", "Later");
                amber.tabs(&["promote"]).ok();
            }
            lab.tabs(&["undo", &allow]).ok();
            assert_eq!((files(), lab.has("later")), (before.clone(), later), "{line}");
            lab.tabs(&["undo"]).ok();
            assert_eq!((files(), lab.has("later")), (after, later), "{line}");
            lab.assert_no_locks();
        }
    }
}

#[test]
fn what_others_do_during_a_guard_allow_is_not_undone_with_it() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.sidecar.write("drafts/note", "first\n");
    amber.commit("later", "3\n", "Later");
    lab.write("notes", "note\n");
    let line = "rm notes; echo second >data/tabs/amber/drafts/note; TABS_UNGUARDED= tabs --tab amber promote";
    lab.tabs(&["guard", "allow", "--reason", "test", "--", "sh", "-c", line]).ok();
    let landed = lab.head();
    lab.tabs(&["undo", &last(&lab, "allow")]).ok();
    assert_eq!((lab.head(), lab.has("later"), lab.has("notes")), (landed, true, true));
    assert_eq!(amber.sidecar.read("drafts/note"), "second\n");
}

#[test]
fn a_guard_allow_that_names_another_tree_is_undone_there() {
    let (lab, amber) = busy();
    let before = state(&amber);
    lab.tabs(&[
        "guard",
        "allow",
        "--reason",
        "test",
        "--",
        "git",
        "-C",
        amber.dir.to_str().unwrap(),
        "reset",
        "--hard",
        "HEAD~",
    ])
    .ok();
    lab.tabs(&["undo"]).ok();
    assert_eq!(state(&amber), before);
}

#[test]
fn a_file_that_is_written_during_the_undo_stops_it() {
    let (lab, amber) = busy();
    amber.git(&["reset", "--hard"]);
    let undo = amber.cmd(TABS, &["undo"]).pause_at("undo.saved", &lab.home.join("gate"));
    amber.write("src/a.txt", "just now\n");
    undo.finish().exit(3).says("src/a.txt");
    assert_eq!(amber.read("src/a.txt"), "just now\n");
}

#[test]
fn filtered_files_and_a_folder_in_a_files_place_are_handled() {
    let lab = Lab::new();
    lab.commit(".gitattributes", "*.txt eol=crlf\n", "Line ends");
    let amber = lab.enter("amber");
    amber.write("src/a.txt", NINE.replace('1', "edited").replace('\n', "\r\n"));
    amber.sh("rm README.md && mkdir README.md && echo inner >README.md/inner && git add -A README.md").ok();
    amber.git(&["reset", "--hard"]);
    amber.write("src/a.txt", NINE.replace('9', "later").replace('\n', "\r\n"));
    amber.tabs(&["undo"]).ok();
    assert_eq!(amber.read("src/a.txt"), NINE.replace('1', "edited").replace('9', "later").replace('\n', "\r\n"));
    assert_eq!(amber.read("README.md/inner"), "inner\n");
}

#[test]
fn later_edits_of_files_that_the_command_left_alone_are_no_conflict() {
    for line in [
        "git stash push -m Why src/a.txt",
        "git add src/b.txt && git restore .",
        "git add src/b.txt && git checkout src",
    ] {
        let (_lab, amber) = busy();
        amber.write("src/b.txt", "first\n");
        amber.sh(line).ok();
        amber.write("src/b.txt", "second\n");
        amber.tabs(&["undo"]).ok();
        assert_eq!(
            [amber.read("src/a.txt"), amber.read("src/b.txt")],
            [NINE.replace('1', "edited"), "second\n".into()]
        );
    }
}

#[test]
fn a_staged_version_stays_staged_and_does_not_take_the_undo_back() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    let committed = NINE.replace('1', "committed");
    amber.commit("src/a.txt", &committed, "One");
    amber.git(&["reset", "--hard", "HEAD~"]);
    amber.write("src/a.txt", NINE.replace('9', "staged"));
    amber.git(&["add", "src/a.txt"]);
    amber.write("src/a.txt", NINE.replace('9', "staged").replace('5', "written"));
    amber.tabs(&["undo"]).ok();
    let staged = committed.replace('9', "staged");
    assert_eq!(amber.git(&["show", ":src/a.txt"]) + "\n", staged);

    amber.git(&["restore", "src/a.txt"]);
    amber.tabs(&["undo"]).ok();
    assert_eq!(
        (amber.git(&["show", ":src/a.txt"]) + "\n", amber.read("src/a.txt")),
        (staged.clone(), staged.replace('5', "written"))
    );
}

#[test]
fn a_command_whose_conflict_was_resolved_is_undone() {
    for (start, finish) in [
        ("merge side", "commit --no-edit"),
        ("merge side", "merge --continue"),
        ("cherry-pick side", "cherry-pick --continue"),
        ("revert --no-edit side", "revert --continue"),
    ] {
        let (_lab, amber) = busy();
        amber.commit("src/b.txt", "mine\n", "Mine");
        amber.sh("git add -A && git commit -q --allow-empty -m Rest").ok();
        let before = state(&amber);
        amber.sh(&format!("git {start}")).fails();
        amber.sh(&format!("echo both >src/b.txt && git add -A && GIT_EDITOR=true git {finish}")).ok();
        amber.tabs(&["undo"]).ok();
        assert_eq!(state(&amber), before, "{start}, {finish}");
    }
}

#[test]
fn a_plain_undo_does_not_reach_past_a_git_command_to_a_promote() {
    let (lab, amber) = busy();
    amber.tabs(&["promote"]).ok();
    amber.tabs(&["park"]).ok();
    amber.tabs(&["undo"]).exit(3).says("parked");
    amber.tabs(&["unpark"]).ok();
    amber.sh("git stash && git stash pop").ok();
    let refused = amber.tabs(&["undo"]).exit(3).says("git stash pop");
    assert!(lab.has("one"));
    amber.sh(refused.hint_after("promote before it, run: ")).ok();
    assert!(!lab.has("one"));
}

/// A repository with a remote on which someone else has added the file `theirs`.
fn behind_a_remote() -> Lab {
    let lab = Lab::new();
    lab.tabs(&["init"]).ok();
    lab.sh("git init -q --bare -b main ~/origin && git remote add origin ~/origin && git push -qu origin main").ok();
    lab.sh("git clone -q ~/origin ~/other && cd ~/other && touch theirs && git add . && git commit -qm Theirs && git push -q").ok();
    lab
}

#[test]
fn undoing_a_pull_or_a_merge_moves_back_and_reverts_nobodys_commit() {
    for (own, line) in [
        (false, "git pull"),
        (true, "git pull --no-rebase --no-edit"),
        (true, "git pull --rebase"),
        (true, "git fetch && git reset --hard origin/main"),
        (false, "git fetch && git branch theirs origin/main && git merge theirs"),
    ] {
        let lab = behind_a_remote();
        if own {
            lab.commit("mine", "1\n", "Mine");
        }
        let before = state(&lab);
        lab.sh(line).ok();
        let after = state(&lab);
        for expected in [&before, &after, &before] {
            lab.tabs(&["undo"]).ok();
            assert_eq!(state(&lab), *expected, "{line}");
        }
    }
}

#[test]
fn a_pull_that_work_has_landed_on_is_not_reverted_but_a_merge_that_was_pushed_is() {
    let lab = behind_a_remote();
    lab.git(&["pull"]);
    let pull = last(&lab, "git");
    land_other(&lab, "birch", "later", "1\n");
    lab.tabs(&["undo", &pull]).exit(3).says("from a remote");

    lab.sh("git branch side $(git commit-tree -p HEAD -m Side HEAD~^{tree}) && git merge side && git push").ok();
    let pushed = lab.head();
    lab.tabs(&["undo", &last(&lab, "git")]).ok();
    assert_eq!((lab.git(&["rev-parse", "HEAD~"]), lab.has("later"), lab.has("theirs")), (pushed, true, true));
}

#[test]
fn edits_in_a_submodule_come_back_after_a_reset_and_after_a_leave() {
    let lab = Lab::new();
    lab.git(&["config", "--global", "protocol.file.allow", "always"]);
    lab.sh("git clone -q . ../lib && git submodule -q add ~/lib lib && git commit -qm Lib").ok();
    let amber = lab.enter("amber");
    amber.write("lib/src/a.txt", "edit\n");
    amber.git(&["reset", "--hard", "--recurse-submodules"]);
    amber.tabs(&["undo"]).ok();
    assert_eq!(amber.read("lib/src/a.txt"), "edit\n");

    amber.tabs(&["leave", "--force"]).ok();
    lab.tabs(&["--tab", "amber", "undo"]).ok();
    assert_eq!(amber.git(&["-C", "lib", "status", "--porcelain"]), " M src/a.txt");
}
