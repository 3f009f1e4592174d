//! Where `tabs` reads or edits an index itself, git must agree with the result.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::lab::{Lab, NO_FAST_PATHS, Owner, Place, TABS, Tab};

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

/// Runs `tabs` with this value of [`NO_FAST_PATHS`], and returns the verbs that git ran and the trace of fast paths.
fn traced(place: &Place, no_fast_paths: &str, arguments: &[&str]) -> (Vec<String>, String) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let command = place.cmd(TABS, arguments).env(NO_FAST_PATHS, no_fast_paths).env("TABS_LOG", "fast");
    let ran = command.env("GIT_TRACE", trace.path()).run().ok();
    let text = std::fs::read_to_string(trace.path()).unwrap();
    let verb = |line: &str| Some(line.split_once("built-in: git ")?.1.split(' ').next()?.to_owned());
    (text.lines().filter_map(verb).collect(), ran.err)
}

fn verbs_of_git_run_by(place: &Place, arguments: &[&str]) -> Vec<String> {
    traced(place, "", arguments).0
}

#[test]
fn git_does_each_job_itself_exactly_when_the_fast_paths_are_off() {
    for (value, is_off) in [("0", false), ("1", true)] {
        let lab = Lab::new();
        let owner = Owner::start();
        let tab = |id: &str| lab.at(format!("../repo.tabs/{id}"));
        let check = |place: &Place, arguments: &[&str], jobs: &[(&str, Option<&str>)]| {
            let (verbs, trace) = traced(place, value, arguments);
            for (path, verb) in jobs {
                let outcome = if is_off { "declined: TABS_NO_FAST_PATHS is set" } else { "taken" };
                assert!(trace.contains(&format!("fast: {path} {outcome}")), "{path}: {trace}");
                assert!(verb.is_none_or(|verb| verbs.iter().any(|ran| ran == verb) == is_off), "{path}: {verbs:?}");
            }
            assert!(!is_off || !trace.contains(" taken"), "{trace}");
        };
        // A spare is ready in both rounds.
        traced(&lab, "0", &["enter", "a", "--pid", &owner.pid()]);
        lab.wait_for_spares();
        let second = Owner::start();
        check(&lab, &["enter", "b", "--pid", &second.pid()], &[("prepared checkout", None), ("skip hooks", None)]);
        lab.wait_for_spares();
        assert_eq!(tab("b").git(&["status", "--porcelain"]), "");
        check(&lab, &["status"], &[("status", Some("status"))]);
        check(&tab("a"), &["step", "next"], &[("ref swap", Some("update-ref"))]);
        tab("a").commit("mine", "1", "Mine");
        check(&tab("a"), &["step", "next"], &[("new subjects", None)]);
        lab.commit("theirs", "1", "Theirs");
        let jobs = [
            ("disjoint merge", Some("merge-tree")),
            ("index edit", Some("read-tree")),
            ("commit copy", Some("commit-tree")),
        ];
        check(&tab("a"), &["promote"], &jobs);
        tab("a").commit("mine", "2", "Mine again");
        // With no hook to look at the new index, the next promote has to.
        lab.sh("printf 2 >theirs; git -c core.hooksPath=/dev/null -c core.fsmonitor=false commit -qam Again").ok();
        check(&tab("a"), &["promote"], &[("cached tree", Some("diff-index"))]);
        assert_eq!([lab.read("mine"), tab("a").read("theirs")], ["2", "2"]);
        lab.assert_sound();
    }
}

#[test]
fn a_setting_or_an_extension_that_a_fast_path_does_not_understand_leaves_the_job_to_git() {
    for (key, value) in [("core.fsync", "reference"), ("extensions.fromTheFuture", "true")] {
        let lab = Lab::new();
        let tab = lab.enter("a");
        lab.git(&["config", key, value]);
        let (verbs, trace) = traced(&tab, "", &["step", "next"]);
        assert!(trace.contains(&format!("ref swap declined: the config has {key}")), "{trace}");
        assert!(verbs.contains(&"update-ref".to_owned()), "{verbs:?}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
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
#[cfg_attr(windows, ignore = "needs Unix")]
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

#[test]
fn a_replayed_commit_is_what_git_would_have_written() {
    // Each case has a shell line that sets it up, variables for the promote, and whether the fast path takes it.
    for (setup, variables, is_taken) in [
        ("true", "TZ=XXX-5:45", true),
        ("git config user.name 'Zoë 山田'", "TZ=XXX3:30", true),
        ("git config committer.email other@example.com", "TZ=UTC0", true),
        ("true", "GIT_COMMITTER_NAME=Robot", true),
        ("git config user.name ' \"Quoted\" Jr. '", "", false),
        ("true", "GIT_COMMITTER_DATE='1700000000 +0200'", false),
        ("true", "GIT_CONFIG_PARAMETERS=\"'user.name'='Flag'\"", false),
        ("git config -f ~/work user.name Work && git config --global includeIf.onbranch:tabs/*.path ~/work", "", false),
        ("git config i18n.commitEncoding ISO-8859-1", "", false),
    ] {
        let lab = Lab::new();
        lab.sh(setup).ok();
        let amber = lab.enter("amber");
        let [fast, by_git] = ["0", "1"].map(|off| {
            amber.sh(&format!("touch {off} && git add . && git commit -qm Ünï -m Body --date='1600000000 -0930'")).ok();
            lab.commit(&format!("theirs{off}"), "1", "Theirs");
            let trace = amber.sh(&format!("{variables} {NO_FAST_PATHS}={off} TABS_LOG=fast tabs promote")).ok().err;
            assert_eq!(trace.contains("commit copy taken"), is_taken && off == "0", "{setup} {variables}: {trace}");
            lab.git(&["log", "-1", "--date=format:%z", "--format=%an <%ae> %at %ad, %cn <%ce> %cd, %e, %B"])
        });
        assert_eq!(fast, by_git, "{setup} {variables}");
        lab.assert_sound();
    }
}
