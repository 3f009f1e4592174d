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
