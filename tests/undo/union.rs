//! Lines that an undo has reverted stay out of a file with `merge=union`, and the lines next to them stay in.

use crate::lab::{Lab, Tab};

/// Amber lands `landed` in place of "a", birch starts from that and does `work`, and amber's promote is undone.
fn undone_under(landed: &str, work: impl FnOnce(&Tab)) -> (Lab, Tab, Tab) {
    let lab = Lab::new();
    lab.write("list", "a\n");
    lab.commit(".gitattributes", "list merge=union\n", "List");
    let amber = lab.enter("amber");
    amber.commit("list", landed, "B");
    amber.tabs(&["promote"]).ok();
    let birch = lab.enter("birch");
    work(&birch);
    amber.tabs(&["undo"]).ok().says("land 1 new commit");
    assert_eq!(lab.read("list"), "a\n");
    (lab, amber, birch)
}

#[test]
fn a_promote_lands_its_own_lines_without_the_reverted_ones() {
    for (landed, theirs, expected) in [
        ("a\nb\n", "a\nb\nc\n", "a\nc\n"),
        ("a\nb", "a\nb\nc\n", "a\nc\n"),
        ("b\na\n", "c\nb\na\n", "c\na\n"),
        ("a\nb1\nb2\n", "a\nb1\nc\nb2 edited\n", "a\nc\nb2 edited\n"),
        ("a\nb\n", "a\nb\nc\nb\n", "a\nc\nb\n"),
    ] {
        for flags in [&[][..], &["--squash", "-m", "C"]] {
            let (lab, _amber, birch) = undone_under(landed, |birch| birch.commit("list", theirs, "C"));
            birch.tabs(&[&["promote"], flags].concat()).ok();
            assert_eq!([lab.read("list"), birch.read("list")], [expected; 2], "{theirs:?}");
        }
    }
}

#[test]
fn the_undone_work_lands_again_once() {
    let (lab, amber, birch) = undone_under("a\nb\n", |birch| birch.commit("list", "a\nb\nc\n", "C"));
    birch.tabs(&["promote"]).ok();
    amber.tabs(&["promote"]).ok();
    assert_eq!(lab.read("list"), "a\nc\nb\n");
}

#[test]
fn a_merge_and_a_draft_leave_the_reverted_lines_out_too() {
    let (lab, _amber, birch) = undone_under("a\nb\n", |birch| {
        birch.sh("git switch -qc side && echo c >>list && git commit -qam C && git switch -q -").ok();
        birch.git(&["merge", "--no-ff", "-m", "Side", "side"]);
    });
    birch.tabs(&["promote"]).ok();
    assert_eq!(lab.read("list"), "a\nc\n");

    let (lab, _amber, birch) = undone_under("a\nb\n", |birch| {
        birch.tabs(&["draft", "list"]).ok();
        birch.sidecar.write("drafts/list", "a\nb\nc\n");
    });
    birch.sidecar.tabs(&["promote", "-m", "C", "drafts/list"]).ok();
    assert_eq!(lab.read("list"), "a\nc\n");
}

#[test]
fn a_sync_leaves_the_reverted_lines_out_also_when_it_must_stash_edits() {
    let (lab, _amber, birch) = undone_under("a\nb\n", |birch| birch.commit("list", "a\nb\nc\n", "C"));
    lab.commit("src/a.txt", "one\n2\n3\n4\n5\n6\n7\n8\n9\n", "One");
    birch.write("src/a.txt", "1\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    birch.tabs(&["sync"]).ok();
    assert_eq!(birch.read("list") + &birch.read("src/a.txt"), "a\nc\none\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    birch.tabs(&["undo"]).ok();
    assert_eq!(birch.read("list") + &birch.read("src/a.txt"), "a\nb\nc\n1\n2\n3\n4\n5\n6\n7\n8\nnine\n");
}

#[test]
fn a_sync_says_so_where_git_would_bring_the_lines_back() {
    let (lab, _amber, birch) = undone_under("a\nb\n", |birch| birch.write("list", "a\nb\nc\n"));
    birch.tabs(&["sync"]).exit(3).says("conflicts with what comes in: list");
    birch.commit("src/b.txt", "birch\n", "C");
    lab.commit("src/b.txt", "person\n", "Clash");
    birch.tabs(&["sync"]).exit(6).says("brings removed lines back in list");
}
