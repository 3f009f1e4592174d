//! What a command copies or starts does not grow with what it need not touch.

use crate::lab::{Lab, TABS};

fn stored_kib(lab: &Lab) -> usize {
    lab.sh("du -sk .git/tabs | cut -f1").ok().out.parse().unwrap()
}

#[test]
fn a_large_committed_file_is_not_copied_and_lasts_as_long_as_its_snapshots() {
    let lab = Lab::new();
    lab.tabs(&["init"]).ok();
    let a = lab.enter("a");
    let sum = a.sh("head -c 9000000 /dev/urandom > big && git add big && git commit -qm Big && cksum < big").ok().out;
    a.write("notes", "uncommitted\n");
    a.sh("git reset -q --hard HEAD~").ok();
    let id = a.json(&["snapshot", "list"])["snapshots"][0]["id"].take();
    a.tabs(&["leave", "--force"]).ok();
    assert!(stored_kib(&lab) < 4_000);

    lab.tabs(&["gc"]).ok();
    lab.sh("git reflog expire --all --expire=now && git gc -q --prune=now").ok();
    lab.tabs(&["doctor"]).ok();
    lab.tabs(&["snapshot", "restore", id.as_str().unwrap(), "--to", "../restored"]).ok();
    assert_eq!(lab.sh("cksum < ../restored/big").ok().out, sum);
    assert!(stored_kib(&lab) < 4_000);

    // Another snapshot expires, which makes `gc` look at what is still needed.
    lab.commit(".tabs.toml", "[snapshot]\nkeep = 1\n", "Keep one");
    let expire = |round: &str| {
        for version in ["1", "2"] {
            lab.write("notes", format!("{round} {version}"));
            lab.tabs(&["snapshot", "save"]).ok();
        }
        lab.tabs(&["gc"]).ok();
        lab.git(&["for-each-ref", "refs/tabs/large"]).lines().count()
    };
    assert_eq!(expire("first"), 1);
    lab.sh("rm -r .git/tabs/snapshots/trees").ok();
    assert_eq!(expire("second"), 0);
}

#[test]
fn damage_to_a_large_committed_file_is_found_and_repaired_from_the_worktree() {
    let lab = Lab::new();
    lab.sh("seq 1300000 > big && git add big && git commit -qm Big").ok();
    lab.tabs(&["init"]).ok();
    lab.write("notes", "uncommitted\n");
    lab.tabs(&["snapshot", "save"]).ok();
    let blob = lab.git(&["rev-parse", "HEAD:big"]);
    lab.sh(&format!("cd .git/objects/{} && chmod u+w {1} && truncate -s 1000 {1}", &blob[..2], &blob[2..])).ok();
    lab.tabs(&["doctor"]).fails().says("damaged objects");
    lab.tabs(&["doctor", "--fix"]).ok();
    lab.sh(&format!("rm .git/objects/{}/{}", &blob[..2], &blob[2..])).ok();
    lab.tabs(&["snapshot", "restore", "--to", "../restored"]).ok();
    lab.sh("cmp big ../restored/big && cmp notes ../restored/notes").ok();
}

#[test]
fn an_edit_to_a_large_committed_file_is_parked_and_merged_back() {
    let lab = Lab::new();
    lab.sh("seq 1300000 > big && git add big && git commit -qm Big").ok();
    let a = lab.enter("a");
    a.sh("echo last >> big").ok();
    a.tabs(&["park"]).ok();
    assert_eq!(a.sh("tail -1 big").ok().out, "1300000");
    a.tabs(&["unpark"]).ok();
    assert_eq!(a.sh("tail -1 big").ok().out, "last");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_folder_is_promoted_with_one_git_for_its_files_and_as_git_add_would_store_them() {
    let lab = Lab::new();
    lab.commit(".gitattributes", "*.txt text\n*.up filter=upper\n", "Attributes");
    lab.git(&["config", "filter.upper.clean", "tr a-z A-Z"]);
    let a = lab.enter("a");
    a.sh("mkdir new && cd new && for n in $(seq 40); do echo $n > $n.txt; done && printf '1\\r\\n' > 1.txt && echo low > a.up && \
          touch ' spaced ' '\"quoted' 'two\nlines' 場 && ln -s 1.txt link && chmod +x 2.txt")
        .ok();
    let expected = a.sh("export GIT_INDEX_FILE=~/index; git add new && git write-tree --prefix=new/").ok().out;
    a.cmd(TABS, &["promote", "-m", "New", "new"]).env("GIT_TRACE", lab.home.join("trace")).run().ok();
    assert_eq!(lab.git(&["rev-parse", "main:new"]), expected);
    let hashers = lab.read("../trace").matches("built-in: git hash-object").count();
    assert!((1..10).contains(&hashers), "{hashers}");
}

#[test]
fn over_its_size_the_store_drops_old_routine_snapshots_and_no_others() {
    let lab = Lab::new();
    lab.commit(".tabs.toml", "[snapshot]\nmax_total_mb = 3\nmax_age = '30000d'\n", "Limit");
    lab.tabs(&["init"]).ok();
    let noise = |kib: usize| lab.sh(&format!("head -c {} /dev/urandom > noise", kib << 10)).ok();
    noise(500);
    lab.git(&["clean", "-fq"]);
    let causes = || {
        let all = lab.json(&["snapshot", "list"])["snapshots"].take();
        let count = |cause: &str| all.as_array().unwrap().iter().filter(|it| it["cause"] == cause).count();
        (count("guard"), count("routine"))
    };
    for _ in 0..16 {
        noise(200);
        lab.tabs(&["snapshot", "save", "--routine", "test"]).ok();
    }
    // An agent's `rm` relies on the newest, which is a routine one.
    let removal = serde_json::json!({
        "hook_event_name": "PreToolUse", "cwd": lab.dir, "tool_name": "Bash", "tool_input": { "command": "rm noise" }
    });
    lab.cmd(TABS, &["hook", "claude"]).stdin(removal.to_string()).run().ok();
    lab.settle();
    lab.tabs(&["gc"]).ok().says("snapshot.max_total_mb");
    assert!(causes() == (1, 16) && stored_kib(&lab) > 3_600, "{:?}", causes());

    lab.sh(r#"sed -i 's/"time":"[0-9]*/"time":"2001/' .git/tabs/snapshots/trees/*/*.json"#).ok();
    assert!(lab.tabs(&["gc", "--dry-run"]).ok().out.contains("8 snapshots"));
    assert_eq!(lab.tabs(&["gc"]).ok().err, "");
    assert!(causes() == (1, 8) && stored_kib(&lab) < 3_072, "{:?}", causes());
    noise(4_000);
    lab.git(&["clean", "-fq"]);
    lab.tabs(&["gc"]).ok().says("snapshot.max_total_mb");
    assert_eq!(causes(), (2, 1));
    lab.tabs(&["doctor"]).ok();
}

#[test]
fn a_restore_of_named_files_asks_git_about_those_alone_and_still_saves_the_whole_tree() {
    let lab = Lab::new();
    let a = lab.enter("a");
    for (path, text) in [("src/b.txt", "c\n"), ("README.md", "a longer one\n"), ("notes", "new\n")] {
        a.write(path, text);
    }
    let said = a.cmd("git", &["restore", "src/b.txt", "src/a.txt"]).env("TABS_LOG", "git").run().ok().err;
    let status = said.lines().find(|line| line.contains("git status")).unwrap();
    assert_eq!(
        status.contains("(literal)src/a.txt"),
        std::env::var_os(crate::lab::NO_FAST_PATHS).is_none(),
        "{status}"
    );
    a.tabs(&["snapshot", "restore", "--to", "../saved"]).ok();
    assert_eq!(a.sh("cd ../saved && cat src/b.txt README.md notes").ok().out, "c\na longer one\nnew");
}

#[test]
fn an_ended_tab_leaves_only_its_snapshot_and_its_lines_in_the_logs() {
    let lab = Lab::new();
    lab.commit(".tabs.toml", "worktree.spares = 0\n", "No spares");
    let files_after = |id: &str| {
        let tab = lab.enter(id);
        lab.tabs(&["say", "Hello"]).ok();
        tab.tabs(&["inbox"]).ok();
        tab.commit(id, id, "Work");
        lab.commit(&format!("{id}-landed"), id, "Landed");
        tab.tabs(&["run", "--", "echo", "output"]).ok();
        tab.tabs(&["promote"]).ok();
        tab.tabs(&["leave"]).ok();
        lab.tabs(&["gc"]).ok();
        lab.sh("cd .git/tabs && find . -name snapshots -type d -prune -o -print | sort").ok().out
    };
    assert_eq!(files_after("amber"), files_after("birch"));
}

#[test]
fn many_new_files_go_into_a_pack_and_come_back_whole_even_if_that_is_damaged() {
    let lab = Lab::new();
    lab.tabs(&["init"]).ok();
    (0..300).for_each(|n| lab.write(&format!("new/{n}"), format!("data {}\n\0", n / 2).repeat(n / 2)));
    lab.tabs(&["snapshot", "save"]).ok();
    let stored = |pattern: &str| lab.sh(&format!("ls .git/tabs/snapshots/vault/objects/{pattern}")).ok().out;
    assert!(stored("??/*").lines().count() < 20);
    let pack = stored("pack/*.pack");
    lab.sh(&format!("chmod u+w {pack} && dd if=/dev/zero of={pack} bs=100 seek=10 count=5 conv=notrunc")).ok();
    lab.sh("cp -R new ../expected && git clean -fdq && tabs snapshot restore && diff -r new ../expected").ok();
}
