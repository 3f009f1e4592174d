//! Names that are not UTF-8, that differ only in spelling, or that git would refuse.

use serde_json::json;

use super::status;
use crate::lab::{Lab, Place, Ran, TABS, Tab};
use crate::promote::{lines, subjects, unguarded};

/// Runs a line in which `$one` and `$two` are Latin-1 names, which read the same once their last byte is replaced.
fn latin(place: &Place, line: &str) -> Ran {
    place.sh(&format!(r"set -e; one=$(printf 'caf\351'); two=$(printf 'caf\350'); {line}"))
}

#[test]
fn names_that_are_not_utf8_land_as_named_paths_and_destinations() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    let landed: Ran = latin(&tab, "echo 1 >$one; echo 2 >$two; tabs promote --json -m Both $one $two").ok();
    assert_eq!(landed.json()["paths"], json!([r#""caf\350""#, r#""caf\351""#]));
    latin(&tab, "echo 3 >$TABS_ID$one; tabs promote -m Copy a$one:src/$two a$one:src/").ok();
    // As JSON names it, which is all that an agent has.
    latin(&tab, "echo 4 >$one").ok();
    tab.tabs(&["promote", "-m", "Again", r#""caf\351""#]).ok();
    assert_eq!(latin(&lab, "cat $one $two src/$two src/a$one").ok().out, "4\n2\n3\n3");
    lab.assert_sound();
}

#[test]
fn drafts_whose_names_are_not_utf8_each_remember_their_own_start() {
    let lab: Lab = Lab::new();
    latin(&lab, "seq 9 >$one; seq 11 19 >$two; printf 'x\\351\\n' >.gitignore; git add -A; git commit -qm Latin").ok();
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    latin(&tab, "tabs draft $one $two; echo mine | tee -a drafts/$one drafts/$two; echo >drafts/x${one#caf}").ok();
    latin(&lab, "sed -i 1d $one $two; git commit -qam Theirs").ok();
    tab.cmd(TABS, &["promote", "-m", "Mine", "drafts"]).kill_at("land.swapped");
    tab.tabs(&["sync"]).ok();
    let expected: &str = "2 3 4 5 6 7 8 9 mine 12 13 14 15 16 17 18 19 mine";
    assert_eq!(latin(&lab, "echo $(cat $one $two); test ! -e x${one#caf}").ok().out, expected);
    assert_eq!(latin(&tab, "echo $(cat drafts/$one drafts/$two)").ok().out, expected);
}

#[test]
fn a_reservation_holds_a_name_that_is_not_utf8_and_no_other() {
    let lab: Lab = Lab::new();
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    latin(&a, "tabs reserve $one").ok();
    latin(&b, "echo 2 >$two; tabs promote -m Free $two").ok();
    let refused: Ran = latin(&b, "echo 1 >$one; tabs promote -m Held $one").exit(3);
    a.sh(&super::hinted(&refused, "tabs unreserve")).ok();
    latin(&b, "tabs promote -m Freed $one").ok();
}

#[test]
fn a_reservation_covers_other_spellings_only_where_git_is_set_to_overlook_them() {
    for (setting, held, other) in
        [("core.ignoreCase", "Docs/\u{c9}*", "docs/\u{e9}t\u{e9}"), ("core.precomposeUnicode", "e\u{301}", "\u{e9}/x")]
    {
        let lab: Lab = Lab::new();
        let [a, b] = ["a", "b"].map(|id| lab.enter(id));
        a.tabs(&["reserve", held]).ok();
        b.commit(other, "x\n", "Another name");
        lab.git(&["config", setting, "true"]);
        b.tabs(&["reserve", other]).exit(3);
        b.tabs(&["promote"]).exit(3).says("reserved by tab a");
        lab.git(&["config", setting, "false"]);
        b.tabs(&["promote"]).ok();
    }
}

#[test]
fn a_draft_is_found_and_lands_under_its_precomposed_name() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "core.precomposeUnicode", "true"]);
    lab.commit("\u{e9}", &lines(&[]), "Accent");
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.tabs(&["draft", "e\u{301}"]).ok();
    tab.write("drafts/\u{e9}", "edited\n");
    tab.write("drafts/o\u{308}", "new\n");
    assert_eq!(tab.json(&["promote", "-m", "Both", "drafts"])["paths"], json!(["\u{e9}", "\u{f6}"]));
}

#[test]
fn a_colon_in_a_name_is_no_pathspec_magic_and_no_destination() {
    let lab: Lab = Lab::new();
    lab.commit("12:30", "x\n", "Colon");
    let tab: Tab = lab.enter("a");
    tab.sidecar.write("drafts/:(odd)name", "x\n");
    tab.sh("rm 12:30").ok();
    let answer = tab.json(&["promote", "-m", "Both", "12:30", tab.sidecar.path("drafts").to_str().unwrap()]);
    assert_eq!(answer["paths"], json!(["12:30", ":(odd)name"]));
}

/// Commits a path that git's index would not take.
fn commit_raw(place: &Place, mode: &str, path: &str) {
    let mut entry: String = format!("{mode} blob {}", place.git(&["rev-parse", "HEAD:README.md"]));
    let (top, below): (&str, &str) = path.split_once('/').unwrap_or((path, ""));
    let make = |listing: String| place.cmd("git", &["mktree", "-z"]).stdin(listing).run().ok().out;
    for name in below.rsplit('/').filter(|name| !name.is_empty()) {
        entry = format!("040000 tree {}", make(format!("{entry}\t{name}\0")));
    }
    let tree: String = make(format!("{}{entry}\t{top}\0", place.git(&["ls-tree", "-z", "main"])));
    unguarded(place, &format!("git update-ref HEAD $(git commit-tree -m Raw -p main {tree})"));
}

#[test]
fn a_path_lands_only_if_git_would_check_it_out() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    let (file, link): (&str, &str) = ("100644", "120000");
    for (hfs, ntfs, mode, path, lands) in [
        (false, false, file, ".git/hooks/post-commit", false),
        (false, false, file, "deep/.GiT/config", false),
        (false, false, file, "../outside", false),
        (false, false, file, "deep/./x", false),
        (false, false, link, ".GitModules", false),
        (false, true, file, "git~1/config", false),
        (false, true, file, ".git. /config", false),
        (false, true, file, ".git::$INDEX_ALLOCATION/config", false),
        (false, true, file, r"deep\.git\config", false),
        (false, true, link, "gitmod~1", false),
        (false, true, link, ".gitmodules .", false),
        (true, false, file, ".g\u{200c}it/config", false),
        (true, false, link, ".gitmodules\u{200c}", false),
        (true, true, file, "gitmod~1", true),
        (true, true, file, r"back\slash", true),
        (false, true, file, ".g\u{200c}it/config", true),
        (false, false, file, "git~1/config", true),
    ] {
        lab.sh(&format!("git config core.protectHFS {hfs}; git config core.protectNTFS {ntfs}")).ok();
        commit_raw(&tab, mode, path);
        let by_git: Ran =
            lab.cmd("git", &["read-tree", &tab.head()]).env("GIT_INDEX_FILE", lab.home.join("index")).run();
        assert_eq!(by_git.code == Some(0), lands, "git on {path}");
        let before: String = lab.head();
        let ran: Ran = tab.tabs(&["promote", "--json"]).exit(if lands { 0 } else { 3 });
        assert_eq!((&ran.json()["paths"], lab.head() != before), (&json!([path]), lands));
        assert_eq!((status(&lab).as_str(), lab.has("../outside")), ("", false), "{path}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn nothing_is_drafted_or_landed_through_a_link_or_outside_the_drafts() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.tabs(&["draft", "src/a.txt"]).ok();
    tab.sh("mv drafts/src ~/elsewhere && ln -s ~/elsewhere drafts/src && ln -s x scratch/link").ok();
    lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
    tab.tabs(&["sync"]).exit(3).says("not a folder");
    assert_eq!(lab.read("../elsewhere/a.txt"), lines(&[]));
    tab.tabs(&["promote", "-m", "Link", "scratch/link:.gitmodules"]).exit(3).says("refuse to check out");
    assert_eq!(subjects(&lab), "Start,Theirs");
    commit_raw(&lab, "100644", "deep/../../outside");
    tab.tabs(&["draft", "deep"]).exit(3).says("refuse to check out");
    assert!(!tab.has("outside"));
}

#[test]
fn a_repository_whose_own_path_is_not_utf_8_is_refused_before_a_tab_is_made() {
    let lab: Lab = Lab::new();
    let odd: &str = r#"odd=$(printf 'caf\351') && git clone -q . "../$odd" && cd "../$odd""#;
    let refused = lab.sh(&format!("{odd} && tabs enter a; echo $?; git for-each-ref refs/tabs; ls .. | grep -ac tabs"));
    assert_eq!(refused.says("is not UTF-8").out, "2\n0");
}
