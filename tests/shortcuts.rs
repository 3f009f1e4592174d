//! Where `tabs` reads or edits an index itself, git must agree with the result.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::lab::{Lab, Place, TABS, Tab};

/// Names that sort on either side of a folder's slash, and one of each kind of entry.
fn varied() -> Lab {
    let lab: Lab = Lab::new();
    for name in ["a.b", "a/b", "a/c/d", "a-b", "a0", "e/f", "vendor/forced", "with space/[x]*"] {
        lab.write(name, "text\n");
    }
    lab.write(".gitignore", "*.o\n/build\n/vendor\n");
    lab.sh("ln -s a.b link && : >empty && git add -f vendor").ok();
    lab.commit(".gitattributes", "*.crlf eol=crlf\n", "Vary");
    lab.commit("dos.crlf", "one\r\n", "Convert");
    lab
}

fn verbs_of_git_run_by(place: &Place, arguments: &[&str]) -> Vec<String> {
    let trace = tempfile::NamedTempFile::new().unwrap();
    place.cmd(TABS, arguments).env("GIT_TRACE", trace.path()).run().ok();
    let text: String = std::fs::read_to_string(trace.path()).unwrap();
    text.lines().filter_map(|line| Some(line.split_once("built-in: git ")?.1.split(' ').next()?.to_owned())).collect()
}

#[test]
fn status_and_snapshots_in_passing_see_what_git_sees() {
    let lab: Lab = varied();
    let edits: [&str; 24] = [
        "echo more >>a/b",
        "echo TEXT >a.b",
        "cp -p a0 ~/old; echo TEXT >a0; touch -r ~/old a0; touch -t 200001010000 \"$(git rev-parse --git-path index)\"",
        "touch a-b dos.crlf",
        "printf 'two\\r\\n' >dos.crlf",
        "echo x >empty",
        "chmod +x a/c/d",
        "rm a/b",
        "rm -r a",
        "rm -r e; echo file >e",
        "mv e ~/e; ln -s ~/e e",
        "rm a0; mkdir a0; echo x >a0/inner",
        "ln -sf a-b link",
        "rm link; printf a.b >link",
        "mkdir -p new/deep void; echo x >new/deep/file; echo x >new/file.o",
        "mkdir build; echo x >build/out; echo x >a/main.o; echo x >vendor/other",
        "echo x >'with space/:(glob)*'; echo TEXT >'with space/[x]*'",
        "git init -q nested; echo x >nested/file",
        "git init -q e",
        "echo staged >a0; git add a0; echo later >a0",
        "echo x >intended; git add -N intended",
        "git update-index --assume-unchanged a0; echo hidden edit >a0",
        "git update-index --split-index; echo more >>a0",
        "for n in $(seq 60); do echo $n >many$n; done",
    ];
    lab.commit(".tabs.toml", "[worktree]\nspares = 0\n", "Keep no spare");
    for (number, edit) in edits.into_iter().enumerate() {
        let tab: Tab = lab.enter(&format!("t{number}"));
        tab.sh(edit).ok();
        let status: String = tab.git(&["--no-optional-locks", "status", "--porcelain", "--no-renames", "-uall"]);
        assert_eq!(lab.json(&["status"])["tabs"][0]["dirty"], status.lines().count(), "{edit}\n{status}");
        // The second is made from git's own listing, and would be new if the first had missed anything.
        tab.tabs(&["snapshot", "save", "--routine"]).ok();
        tab.tabs(&["snapshot", "save"]).ok().says("nothing has changed");
        tab.tabs(&["leave", "--force"]).ok();
    }
}

#[test]
fn a_plain_status_or_promote_has_git_read_no_whole_index() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("src/new/file", "mine", "Mine");
    lab.commit("README.md", "theirs", "Theirs");
    tab.write("src/b.txt", "longer\n");
    assert_eq!(verbs_of_git_run_by(&lab, &["status"]), [""; 0]);
    let verbs: BTreeSet<String> = verbs_of_git_run_by(&tab, &["promote"]).into_iter().collect();
    assert!(verbs.contains("checkout-index"), "{verbs:?}");
    assert!(
        ["status", "read-tree", "update-index", "diff-index"].iter().all(|verb| !verbs.contains(*verb)),
        "{verbs:?}"
    );
}

#[test]
fn after_each_landing_git_finds_both_indexes_whole_and_their_cached_trees_true() {
    let lab: Lab = varied();
    let tab: Tab = lab.enter("a");
    let changes: [&str; 7] = [
        "echo $N >>a/c/d",
        "mkdir -p deep/er$N && echo $N >deep/er$N/file",
        "git rm -rq --ignore-unmatch deep",
        "chmod +x a.b && echo $N >>a.b",
        "ln -sf target$N link",
        "printf 'line %s\\r\\n' $N >>dos.crlf",
        "echo $N >a$N && echo $N >a/$N",
    ];
    for (round, change) in changes.into_iter().cycle().take(14).enumerate() {
        // The second time round, something is staged in both trees.
        let staged: bool = round >= changes.len();
        tab.sh(&format!("N={round}; {change}; git add -A . ':!e/f'; git commit -qm Mine -- . ':!e/f'")).ok();
        lab.sh(&format!("echo {round} >theirs{round}; git add theirs*; git commit -qm Theirs theirs*")).ok();
        for place in [&lab.shared, &tab.place].into_iter().filter(|_| staged) {
            place.sh(&format!("echo {round} >e/f; git add e/f")).ok();
        }
        assert_eq!(tab.json(&["promote"])["behind"], Value::Null);
        for place in [&lab.shared, &tab.place] {
            // Plumbing trusts what the index says of each file, and this variable has git check its cached trees.
            assert_eq!(place.git(&["diff-files", "--name-only"]), "", "{change}");
            let rewrite = place.cmd("git", &["update-index", "--force-write-index"]);
            rewrite.env("GIT_TEST_CHECK_CACHE_TREE", "1").run().ok();
            let differs: String = place.git(&["diff", "--name-only", "main", &place.git(&["write-tree"])]);
            assert_eq!(differs, if staged { "e/f" } else { "" }, "{change}");
            assert!(place.read("dos.crlf").ends_with("\r\n"));
        }
    }
    lab.git(&["fsck", "--strict", "--no-dangling"]);
}

#[test]
fn a_landing_does_not_hide_an_edit_made_in_the_second_that_the_index_was_written() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "core.trustctime", "false"]);
    let tab: Tab = lab.enter("a");
    tab.commit("mine", "1", "Mine");
    let date: &str = "touch -t 202001010000";
    lab.sh(&format!("{date} src/b.txt; git update-index --refresh; echo c >src/b.txt; {date} src/b.txt .git/index"))
        .ok();
    tab.tabs(&["promote"]).ok();
    assert_eq!(lab.git(&["status", "--porcelain"]), " M src/b.txt");
}
