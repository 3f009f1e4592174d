use super::{land_other, last, state, unlanded};
use crate::lab::Lab;

#[test]
fn a_sync_is_undone_and_redone_with_uncommitted_edits_in_place() {
    // The second edit is in a file that the sync changes too, so git rebases with an autostash.
    for (file, edit) in [("README.md", "edit\n"), ("src/a.txt", "1\n2\n3\n4\n5\n6\n7\n8\nmine\n")] {
        let lab = Lab::new();
        let amber = lab.enter("amber");
        amber.commit("one", "1\n", "One");
        amber.write(file, edit);
        land_other(&lab, "birch", "src/a.txt", "theirs\n2\n3\n4\n5\n6\n7\n8\n9\n");
        let before = state(&amber);
        amber.tabs(&["sync"]).ok();
        let synced = state(&amber);
        land_other(&lab, "birch", "later", "3\n");
        let shared = state(&lab);
        for expected in [&before, &synced, &before] {
            amber.tabs(&["undo"]).ok();
            assert_eq!(state(&amber), *expected);
            assert_eq!(amber.git(&["status", "--porcelain"]), format!(" M {file}"));
            assert_eq!(unlanded(&lab, &amber), ["One"]);
        }
        assert_eq!(state(&lab), shared);
    }
}

#[test]
fn commits_made_since_a_sync_stay_unless_they_conflict() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    let old = amber.head();
    land_other(&lab, "birch", "theirs", "2\n");
    amber.tabs(&["sync"]).ok();
    let sync = last(&lab, "sync");
    amber.commit("theirs", "2\nmine\n", "On theirs");
    let before = state(&amber);
    amber.tabs(&["undo", &sync]).exit(6).says("theirs");
    assert_eq!(state(&amber), before);

    amber.git(&["reset", "-q", "--hard", "HEAD~"]);
    amber.commit("later", "3\n", "Later");
    amber.tabs(&["undo", &sync]).ok();
    assert_eq!((amber.git(&["rev-parse", "HEAD~"]), amber.has("theirs"), amber.has("later")), (old, false, true));
}

#[test]
fn a_sync_whose_conflict_was_resolved_is_undone_and_one_under_way_is_not() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("src/b.txt", "mine\n", "Mine");
    land_other(&lab, "birch", "src/b.txt", "theirs\n");
    let before = state(&amber);
    amber.tabs(&["sync"]).exit(6);
    amber.tabs(&["undo"]).exit(3).says("rebase --abort");
    amber.sh("echo badly merged >src/b.txt && git add -A && git rebase --continue").ok();
    let resolved = state(&amber);
    amber.tabs(&["undo"]).ok();
    assert_eq!(state(&amber), before);
    amber.tabs(&["undo"]).ok();
    assert_eq!(state(&amber), resolved);
}

#[test]
fn a_sync_that_a_promote_has_followed_is_refused() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    land_other(&lab, "birch", "theirs", "2\n");
    amber.tabs(&["sync"]).ok();
    amber.tabs(&["promote"]).ok();
    let before = state(&amber);
    amber.tabs(&["undo", &last(&lab, "sync")]).exit(3).says("undo that first");
    assert_eq!(state(&amber), before);
}

#[test]
fn what_a_sync_merged_into_a_draft_comes_out_again() {
    let lab = Lab::new();
    let amber = lab.enter_with("amber", &["--sidecar-only"]);
    amber.tabs(&["draft", "src/b.txt"]).ok();
    amber.write("drafts/src/b.txt", "mine\n");
    land_other(&lab, "birch", "src/b.txt", "theirs\n");
    amber.tabs(&["sync"]).exit(6);
    let marked = amber.read("drafts/src/b.txt");
    amber.tabs(&["undo"]).ok();
    assert_eq!(amber.read("drafts/src/b.txt"), "mine\n");
    // The draft starts from the old version again, so it does not silently replace theirs.
    amber.tabs(&["promote", "-m", "Mine", "drafts/src/b.txt"]).exit(6);
    amber.tabs(&["undo"]).ok();
    assert_eq!(amber.read("drafts/src/b.txt"), marked);
}

#[test]
fn uncommitted_files_that_a_sync_found_landed_are_there_after_its_undo() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    amber.sh("mkdir new && echo n >new/n && echo edit >>src/a.txt").ok();
    amber.tabs(&["promote", "-m", "Named", "new/n", "src/a.txt"]).ok();
    let (promote, before) = (last(&lab, "promote"), state(&amber));
    amber.tabs(&["sync"]).ok();
    let (sync, synced) = (last(&lab, "sync"), state(&amber));
    for expected in [&before, &synced] {
        amber.tabs(&["undo"]).ok();
        assert_eq!(state(&amber), *expected);
    }

    amber.tabs(&["undo", &promote]).ok();
    let refused = amber.tabs(&["undo", &sync]).exit(3);
    amber.sh(refused.hint_after("take that back first, run: ")).ok();
    amber.tabs(&["undo", &sync]).ok();
    // Done again now, the sync would take the files for landed.
    let sync_undone = last(&lab, "undo");
    amber.tabs(&["undo", &promote]).ok();
    amber.tabs(&["undo", &sync_undone]).exit(3).says("has been undone");
    amber.sh("git add -A && git commit -qm Again").ok();
    amber.tabs(&["promote"]).ok();
    assert!(lab.has("new/n") && lab.has("one"));
}
