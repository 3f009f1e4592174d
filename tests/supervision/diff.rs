//! `tabs diff` and `tabs cd`.

use serde_json::json;

use super::{configured, every_file};
use crate::lab::Lab;

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn diff_has_all_of_a_tabs_work_and_changes_nothing() {
    let lab = configured("");
    lab.commit(".gitignore", "ignored\n", "Ignore");
    let a = lab.enter("a");
    a.commit("committed.txt", "committed\n", "First");
    a.sh("echo staged > staged.txt && git add staged.txt && echo edited >> src/a.txt && rm src/b.txt").ok();
    a.sh("echo new > '新 規.txt' && echo x > ignored && ln -s README.md link && git init -q nested").ok();
    a.sh("mkfifo pipe && truncate -s 1G huge").ok();
    a.tabs(&["draft", "README.md", "src/a.txt", ".gitignore"]).ok();
    a.sidecar.sh("echo drafted | tee -a drafts/README.md >> drafts/src/a.txt").ok();
    lab.commit("others.txt", "not the tab's\n", "Other");
    let files = || lab.sh("find . ../repo.tabs -type f ! -name huge -exec cksum {} + | sort").ok().out;
    let before = files();

    let answer = lab.json(&["diff", "a"]);
    let paths = [
        "README.md",
        "committed.txt",
        "drafts/src/a.txt",
        "huge",
        "link",
        "nested",
        "src/a.txt",
        "src/b.txt",
        "staged.txt",
        "新 規.txt",
    ];
    assert_eq!((&answer["paths"], &answer["commits"][0]["subject"]), (&json!(paths), &json!("First")));
    let shown = lab.tabs(&["diff", "a"]).ok().out;
    for line in
        ["+committed", "+staged", "+edited", "+drafted", "+new", "-b", "Binary files /dev/null and b/huge differ"]
    {
        assert!(shown.lines().any(|it| it == line), "{line}: {shown}");
    }
    assert_eq!(shown, answer["diff"].as_str().unwrap().trim_end());
    assert!(a.tabs(&["diff", "--stat"]).ok().out.contains("10 files changed"));
    assert_eq!(files(), before);
}

#[test]
fn paths_count_from_the_callers_folder() {
    let lab = configured("");
    let a = lab.enter("a");
    a.sh("echo 1 | tee -a README.md src/a.txt >> src/b.txt").ok();
    for (place, paths, expected) in [
        (&lab.shared, "src", json!(["src/a.txt", "src/b.txt"])),
        (&lab.at("src"), "a.txt ../README.md", json!(["README.md", "src/a.txt"])),
        (&a.at("src"), ".", json!(["src/a.txt", "src/b.txt"])),
        (&lab.shared, "'*.txt' ':!src/a.txt'", json!(["src/b.txt"])),
        (&lab.shared, "../repo.tabs/a/README.md", json!(["README.md"])),
    ] {
        assert_eq!(place.sh(&format!("tabs --json diff a -- {paths}")).ok().json()["paths"], expected, "{paths}");
    }
    lab.tabs(&["diff", "a", "--", "nothing"]).ok().says("no changes");
    lab.tabs(&["diff", "a", "--", "/etc"]).exit(2).says("outside the repository");
    lab.tabs(&["diff"]).exit(1).says("name one");
    lab.tabs(&["diff", "nobody"]).exit(1).says("no tab nobody");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_terminal_gets_the_users_pager_and_diff_settings() {
    let lab = configured("");
    let a = lab.enter("a");
    a.write("README.md", "changed\n");
    a.sh("seq 100000 > long").ok();
    let at_terminal = |line: &str| lab.cmd("script", &["-qec", line, "/dev/null"]).env("TERM", "xterm").run().ok().out;
    lab.sh("git config --global core.pager 'sed s/^/paged:/' && git config --global diff.noprefix true").ok();
    let shown = at_terminal("tabs diff a -- README.md");
    assert!(shown.contains("paged:\x1b[1m+++ README.md") && shown.contains("changed"), "{shown:?}");
    assert!(!lab.tabs(&["diff", "a"]).ok().out.contains("paged"));
    assert_eq!(at_terminal("GIT_PAGER='head -n 1' tabs diff a").lines().count(), 1, "closing a pager is no failure");

    lab.write_executable("../differ", "#!/bin/sh\necho \"$1 is now $(cat \"$5\")\"\n");
    lab.git(&["config", "diff.external", lab.home.join("differ").to_str().unwrap()]);
    assert_eq!(lab.tabs(&["diff", "a", "--", "README.md"]).ok().out, "README.md is now changed");
    assert!(lab.json(&["diff", "a"])["diff"].as_str().unwrap().contains("+changed"));
}

#[test]
fn diff_covers_the_other_repositories_and_folders() {
    let lab = Lab::new();
    lab.sh("git clone -q . ../lib && mkdir ~/notes && echo old > ~/notes/plan").ok();
    lab.commit(
        ".tabs.toml",
        "[[repo]]\npath = \"../lib\"\n[[folder]]\npath = \"~/notes\"\n[worktree]\nspares = 0\n",
        "Link",
    );
    lab.sh("printf '[worktree]\\nspares = 0\\n' > ../lib/.tabs.toml").ok();
    lab.tabs(&["init"]).ok();
    let a = lab.enter("a");
    a.at("../lib").commit("src/b.txt", "in the library\n", "Library");
    a.sh("echo app > README.md && echo new > \"$(tabs draft ~/notes/plan)\"").ok();
    let before = every_file(&lab);
    let shown = lab.tabs(&["diff", "a"]).ok().out;
    assert!(["+app", "+new", "-old", "+++ b/../lib/src/b.txt"].iter().all(|line| shown.contains(line)), "{shown}");
    assert_eq!(lab.json(&["diff", "a", "--", "../lib/src"])["paths"], json!(["../lib/src/b.txt"]));
    assert_eq!(every_file(&lab), before);

    lab.at("../lib").commit("src/b.txt", "by a person\n", "Person");
    let row = super::row(&lab, "a");
    assert_eq!(json!([row["activity"], row["conflicts"]]), json!(["conflicted", ["../lib/src/b.txt"]]));
}

#[test]
fn cd_prints_the_folder_and_the_shell_function_goes_there() {
    let lab = Lab::with("it's a $(repo)", &[]);
    let b = lab.enter("b");
    assert_eq!(lab.tabs(&["cd", "B"]).ok().out, b.dir.to_str().unwrap());
    let script =
        "eval \"$(tabs shell-init bash)\"; tabs enter a >/dev/null; tabs cd b >/dev/null; pwd; echo \"[$TABS_ID]\"";
    assert_eq!(lab.cmd("bash", &["-c", script]).run().ok().out, format!("{}\n[]", b.dir.display()));
    std::fs::remove_dir_all(&b.dir).unwrap();
    lab.tabs(&["cd", "b"]).exit(1).says("tabs enter b");
}

#[test]
fn a_diff_fills_no_cache_and_obeys_no_submodule() {
    let lab = configured("");
    lab.commit(".gitattributes", "*.txt diff=upper\n", "Convert");
    lab.sh("git init -q ~/sub && git -C ~/sub commit -q --allow-empty -m Empty && \
         git -c protocol.file.allow=always submodule -q add ~/sub sub && git commit -qm Submodule && \
         git config diff.upper.textconv 'tr a-z A-Z <' && git config diff.upper.cachetextconv true && \
         git config diff.submodule diff")
        .ok();
    let a = lab.enter("a");
    a.sh("echo words > src/b.txt && git -c protocol.file.allow=always submodule -q update --init && \
         (cd sub && touch file && git add file && git commit -qm File) && git commit -qm Move sub && \
         git -C sub config diff.external 'touch ~/ran;'")
        .ok();
    assert!(lab.tabs(&["diff", "a"]).ok().out.contains("+WORDS"));
    assert!(lab.json(&["diff", "a"])["diff"].as_str().unwrap().contains("+Subproject commit"));
    assert_eq!((lab.git(&["for-each-ref", "refs/notes"]), lab.has("../ran")), (String::new(), false));
}
