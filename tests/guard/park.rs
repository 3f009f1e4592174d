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
