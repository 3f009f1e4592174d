use super::{busy, state};

#[test]
fn parked_work_comes_back_merged_with_what_has_landed() {
    let (lab, amber) = busy("repo");
    let birch = lab.enter("birch");
    amber.sh("sed -i s/1/one/ src/a.txt && rm src/b.txt && mkdir new && echo new > new/file").ok();
    amber.tabs(&["park"]).ok();
    assert_eq!(amber.git(&["status", "--porcelain"]) + &amber.git(&["stash", "list"]), "");
    birch.tabs(&["unpark"]).exit(1).says("nothing is parked");
    amber.tabs(&["leave"]).exit(3).says("parked work");

    amber.sh("sed -i s/9/nine/ src/a.txt && git commit -qam Nine").ok();
    amber.tabs(&["unpark"]).ok();
    assert_eq!(amber.read("src/a.txt"), "one\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    assert_eq!(amber.git(&["status", "--porcelain"]), " M src/a.txt\n D src/b.txt\n?? new/");
    amber.tabs(&["unpark"]).exit(1);
}

#[test]
fn a_conflict_changes_nothing_and_the_work_stays_parked() {
    let (lab, amber) = busy("repo");
    amber.sh("echo parked > README.md && echo new > new && tabs park && echo later > README.md").ok();
    let before: String = state(&amber);
    amber.tabs(&["unpark"]).exit(6).says("README.md");
    assert_eq!(state(&amber), before);
    amber.sh("git checkout -q README.md && tabs unpark").ok();
    assert_eq!(amber.read("README.md"), "parked\n");
    lab.tabs(&["park"]).exit(3).says("shared tree");
}

#[test]
fn parking_keeps_unwatched_edits_private_modes_and_every_kind_of_staged_change() {
    let (_lab, amber) = busy("repo");
    amber.sh("git update-index --assume-unchanged README.md && echo local > README.md").ok();
    amber.sh("git mv src/b.txt 'b*' && git rm -q --cached second.txt && echo new > new && git add -N new").ok();
    amber.sh("rm src/a.txt && mkdir src/a.txt && echo in > src/a.txt/in && git add src").ok();
    amber.sh("echo key > key && chmod 600 key && tabs park").ok();
    assert_eq!(amber.sh("git status -s; cat README.md").ok().out, "local");
    amber.tabs(&["unpark"]).ok();
    let back: &str = "cat README.md 'b*' second.txt new src/a.txt/in; ls src; find key -perm 600";
    assert_eq!(amber.sh(back).ok().out, "local\nb\nsecond\nnew\nin\na.txt\nkey");
}

#[test]
fn ignored_files_in_a_tracked_files_way_stop_a_park() {
    let (lab, amber) = busy("repo");
    lab.write(".git/info/exclude", "*.bin\n/src\n");
    for (swap, ignored) in [
        ("rm README.md && mkdir README.md && echo only > README.md/model.bin", "README.md/model.bin"),
        ("rm -r README.md src && echo only > src", "src"),
    ] {
        amber.sh(swap).ok();
        amber.tabs(&["park"]).exit(3).says(&format!("in a tracked file's way: {ignored}"));
        assert_eq!(amber.read(ignored), "only\n");
    }
}
