//! Where a landing or a sync does git's work, uncommon settings must give git's result.

use crate::lab::server::published;
use crate::lab::{Lab, Place, Tab};
use crate::promote::unguarded;

/// As notebooks' outputs are stripped.
fn with_stripping_filter() -> Lab {
    let lab: Lab = Lab::new();
    lab.git(&["config", "filter.nb.clean", "grep -v ^OUT"]);
    lab.write("notes.nb", "code\n");
    lab.commit(".gitattributes", "*.nb filter=nb\n", "Strip outputs");
    lab
}

#[test]
fn an_edit_that_a_clean_filter_strips_is_in_the_way_of_a_landing() {
    for setup in [
        "true",
        "git update-index --index-version 4",
        "git update-index --split-index",
        "git update-index --assume-unchanged notes.nb",
    ] {
        let lab: Lab = with_stripping_filter();
        let tab: Tab = lab.enter("a");
        tab.commit("notes.nb", "other code\n", "Mine");
        unguarded(&lab, setup);
        lab.write("notes.nb", "code\nOUT a day's computing\n");
        tab.tabs(&["promote"]).exit(3).says("notes.nb");
        assert_eq!(lab.read("notes.nb"), "code\nOUT a day's computing\n", "{setup}");
        // From here on git calls the file clean, and a merge would replace it.
        unguarded(&lab, "git update-index --no-assume-unchanged notes.nb; git add notes.nb");
        tab.tabs(&["promote"]).ok();
        assert_eq!(lab.read("notes.nb"), "other code\n", "{setup}");
    }
}

#[test]
fn an_edit_that_a_clean_filter_strips_stays_in_its_tab() {
    let lab: Lab = with_stripping_filter();
    let tab: Tab = lab.enter("a");
    lab.commit("notes.nb", "other code\n", "Theirs");
    tab.write("notes.nb", "code\nOUT a day's computing\n");
    tab.tabs(&["sync"]).exit(3).says("notes.nb");
    tab.sh("echo 1 >mine && git add mine && git commit -qm Mine").ok();
    tab.tabs(&["promote"]).ok().says("notes.nb");
    assert_eq!(tab.read("notes.nb"), "code\nOUT a day's computing\n");
}

#[test]
fn a_sync_that_must_rebase_refuses_only_edits_that_a_filter_would_not_give_back() {
    for (edit, exit) in [("code\nmore\n", 0), ("code\nmore\nOUT a day's computing\n", 3)] {
        let lab: Lab = with_stripping_filter();
        lab.commit("list", "1\n2\n3\n4\n", "List");
        let tab: Tab = lab.enter("a");
        lab.commit("list", "one\n2\n3\n4\n", "Theirs");
        tab.write("list", "1\n2\n3\nfour\n");
        tab.write("notes.nb", edit);
        tab.tabs(&["sync"]).exit(exit);
        assert_eq!(tab.read("notes.nb"), edit);
    }
}

#[test]
fn an_expanded_keyword_does_not_stop_a_sync() {
    let lab: Lab = with_stripping_filter();
    lab.write("notes.nb", "$Id$\n1\n2\n3\n4\n");
    lab.commit(".gitattributes", "*.nb ident filter=nb\n", "Expand");
    let tab: Tab = lab.enter("a");
    lab.commit("notes.nb", "$Id$\none\n2\n3\n4\n", "Theirs");
    tab.write("notes.nb", tab.read("notes.nb") + "5\n");
    tab.tabs(&["sync"]).ok();
    assert!(tab.read("notes.nb").ends_with("one\n2\n3\n4\n5\n"));
}

#[test]
fn a_landing_does_not_make_a_stripped_edit_pass_for_clean() {
    let lab: Lab = with_stripping_filter();
    let tab: Tab = lab.enter("a");
    tab.commit("notes.nb", "same code\n", "Mine");
    lab.write("notes.nb", "same code\nOUT a day's computing\n");
    tab.tabs(&["promote"]).exit(3).says("notes.nb");
    assert_eq!(lab.git(&["status", "--porcelain"]), " M notes.nb");
}

#[test]
fn what_a_filter_stripped_from_a_commit_is_saved_before_a_rebase_and_a_leave() {
    let notes: String = format!("new code\nOUT {}\n", "7".repeat(2 << 20));
    for action in [&["sync"][..], &["leave", "--force"]] {
        let lab: Lab = with_stripping_filter();
        lab.commit("list", "1\n2\n3\n4\n", "List");
        let tab: Tab = lab.enter("a");
        tab.commit("notes.nb", &notes, "Mine");
        lab.commit("list", "one\n2\n3\n4\n", "Theirs");
        tab.write("list", "1\n2\n3\nfour\n");
        tab.tabs(action).ok();
        let all: serde_json::Value = lab.json(&["snapshot", "list", "--all"]);
        lab.tabs(&["snapshot", "restore", all["snapshots"][0]["id"].as_str().unwrap(), "--to", "../back"]).ok();
        assert!(lab.read("../back/notes.nb") == notes, "{action:?}");
    }
}

#[test]
fn a_removed_submodules_own_repository_stays_whole() {
    let lab: Lab = Lab::new();
    lab.sh("git init -q inner && git -C inner commit -q --allow-empty -m Only && git -C inner pack-refs --all").ok();
    lab.sh("git add inner 2>/dev/null && git commit -qm Embed").ok();
    let tab: Tab = lab.enter("a");
    tab.sh("git rm -q inner && git commit -qm Remove").ok();
    let before: String = lab.sh("find inner | sort").ok().out;
    tab.tabs(&["promote"]).ok();
    assert_eq!(lab.sh("find inner | sort").ok().out, before);
}

#[test]
fn a_file_that_a_smudge_filter_lengthens_is_clean_after_it_lands() {
    for version in ["2", "4"] {
        let lab: Lab = Lab::new();
        lab.git(&["config", "filter.pad.smudge", "sed 's/^/padded /'"]);
        lab.git(&["config", "filter.pad.clean", "sed 's/^padded //'"]);
        lab.commit(".gitattributes", "*.pad filter=pad\n", "Pad");
        let tab: Tab = lab.enter("a");
        tab.commit("a, b.pad", "padded text\n", "Mine");
        lab.git(&["update-index", "--index-version", version]);
        tab.tabs(&["promote"]).ok();
        assert_eq!(lab.read("a, b.pad"), "padded text\n");
        assert_eq!(lab.git(&["status", "--porcelain"]), "", "version {version}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_link_that_is_checked_out_as_a_file_lands_as_a_link() {
    let lab: Lab = Lab::new();
    lab.sh("ln -s README.md link && git add link && git commit -qm Link && git config core.symlinks false").ok();
    let tab: Tab = lab.enter("a");
    tab.write("link", "src/a.txt");
    tab.tabs(&["promote", "-m", "Point elsewhere", "link"]).ok();
    assert!(lab.git(&["ls-tree", "HEAD", "link"]).starts_with("120000"));
    assert_eq!(lab.git(&["show", "HEAD:link"]), "src/a.txt");
}

#[test]
fn line_ends_that_git_add_would_keep_are_kept_in_a_named_path_and_a_draft() {
    for rule in ["git config core.autocrlf input", "echo '* text=auto' >.git/info/attributes"] {
        let lab: Lab = Lab::new();
        lab.write("two.bat", "one\r\n");
        lab.commit("one.bat", "one\r\n", "Commit with CRLF");
        lab.sh(rule).ok();
        let tab: Tab = lab.enter("a");
        tab.tabs(&["draft", "two.bat"]).ok();
        let draft: &str = "data/tabs/a/drafts/two.bat";
        lab.write(draft, "one\r\ntwo\r\n");
        tab.write("one.bat", "one\r\ntwo\r\n");
        tab.write("new.bat", "new\r\n");
        tab.tabs(&["promote", "-m", "Add a line", "one.bat", "new.bat", lab.path(draft).to_str().unwrap()]).ok();
        let sizes: String = lab.sh("for name in one two new; do git cat-file -s HEAD:$name.bat; done").ok().out;
        assert_eq!(sizes, "10\n10\n4", "{rule}");
        tab.tabs(&["leave"]).ok();
    }
}

#[test]
fn a_large_file_committed_with_crlf_is_not_taken_for_an_edit() {
    let lab: Lab = Lab::new();
    lab.commit("large.csv", &"0123456789\r\n".repeat(750_000), "Commit with CRLF");
    lab.git(&["config", "core.autocrlf", "input"]);
    let tab: Tab = lab.enter("a");
    tab.commit("large.csv", "small\n", "Shrink");
    tab.tabs(&["promote"]).ok();
    assert_eq!(lab.read("large.csv"), "small\n");
}

#[test]
fn a_partial_clone_fetches_what_a_pull_needs() {
    for filter in ["tree:0", "blob:none"] {
        let lab: Lab = published();
        lab.sh("git -C ../origin.git config uploadpack.allowFilter true").ok();
        lab.sh(&format!("git clone -q --filter={filter} \"file://$(cd ../origin.git && pwd)\" ../partial")).ok();
        let partial: Place = lab.at(lab.path("../partial"));
        lab.commit("src/deep/new", "theirs\n", "Theirs");
        lab.git(&["push", "-q"]);
        partial.tabs(&["pull"]).ok();
        assert_eq!(partial.read("src/deep/new"), "theirs\n", "{filter}");
        assert_eq!(partial.git(&["status", "--porcelain"]), "", "{filter}");
    }
}

#[test]
fn a_landing_does_not_make_an_unwatched_file_look_edited() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "1", "Mine");
    lab.sh("git update-index --assume-unchanged src/b.txt; touch -r src/b.txt .git/index").ok();
    let recorded = || lab.git(&["ls-files", "--debug", "src/b.txt"]);
    let before: String = recorded();
    tab.tabs(&["promote"]).ok();
    assert_eq!(recorded(), before);
}

#[test]
fn whether_modes_count_is_each_worktrees_own_setting() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.sh("git config extensions.worktreeConfig true; git config --worktree core.fileMode false").ok();
    tab.sh("chmod +x src/a.txt").ok();
    assert_eq!(tab.git(&["status", "--porcelain"]), " M src/a.txt");
    assert_eq!(lab.json(&["status"])["tabs"][0]["dirty"], 1);
    // In the shared tree, where they do not, a mode is in nobody's way.
    lab.sh("chmod +x src/b.txt").ok();
    tab.commit("src/b.txt", "mine\n", "Mine");
    tab.tabs(&["promote"]).ok();
    assert_eq!(lab.read("src/b.txt"), "mine\n");
}
