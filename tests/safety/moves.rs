//! A repository, its parent or a worktree is renamed, moved or copied.

use serde_json::Value;

use super::{CHECK, follow, tab_ids};
use crate::lab::system::is_running;
use crate::lab::{Lab, Owner, Place, Ran, TABS, Tab};

/// `w/repo`, with a spare, a check worktree, and tab `a`, which has one of each kind of uncommitted work.
fn at_work() -> (Lab, Tab) {
    let lab: Lab = Lab::with("w/repo", &[]);
    lab.commit(".tabs.toml", CHECK, "Check");
    lab.sh("git clone -q . ~/lib && git submodule -q add ~/lib lib && git commit -qm Lib && tabs init").ok();
    let tab: Tab = lab.enter("a");
    tab.sh("tabs check && echo parked >parked && tabs park && echo staged >f && git add f && echo edited >f").ok();
    tab.sidecar.write("drafts/d", "draft");
    (lab, tab)
}

#[track_caller]
fn assert_resumes(shared: &Place, expected: &Place) -> Owner {
    let owner: Owner = Owner::start();
    let answer: Value = shared.json(&["enter", "a", "--pid", &owner.pid()]);
    assert_eq!(answer["worktree"], expected.dir.to_str().unwrap());
    assert_eq!([expected.read("f"), expected.git(&["show", ":f"])], ["edited\n", "staged"]);
    assert_eq!(shared.read("data/tabs/a/drafts/d"), "draft");
    let git_dir: String = expected.at("lib").git(&["rev-parse", "--absolute-git-dir"]);
    assert!(git_dir.starts_with(shared.path(".git").to_str().unwrap()), "{git_dir}");
    assert_eq!(expected.git(&["status", "--porcelain"]), "AM f");
    expected.tabs(&["unpark"]).ok();
    assert_eq!(expected.read("parked"), "parked\n");
    owner
}

/// Ends tab `a`, which must leave nothing behind below `top`.
#[track_caller]
fn assert_ends(shared: &Place, top: &Place) {
    shared.sh("tabs --tab a leave --force && tabs gc && tabs doctor").ok();
    assert_eq!(top.sh("find . -maxdepth 3 -name '*.tabs' -o -name '_*'").out, "");
    assert_eq!(shared.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_tab_resumes_with_its_work_after_each_kind_of_move() {
    for (line, shared, worktree) in [
        ("mv w moved", "moved/repo", "moved/repo.tabs/a"),
        ("mv w/repo w/renamed", "w/renamed", "w/repo.tabs/a"),
        ("mv w/repo w/renamed; mv w/repo.tabs w/renamed.tabs", "w/renamed", "w/renamed.tabs/a"),
        ("mkdir far; mv w/repo far", "far/repo", "w/repo.tabs/a"),
        ("cp -R w 'new disk'; rm -rf w", "new disk/repo", "new disk/repo.tabs/a"),
        ("mv w moved; ln -s moved w", "moved/repo", "moved/repo.tabs/a"),
        ("mv w/repo w/renamed; tabs -C w/renamed status; mv w moved", "moved/renamed", "moved/repo.tabs/a"),
    ] {
        let (lab, tab): (Lab, Tab) = at_work();
        let home: Place = lab.at(&lab.home);
        tab.owner.kill();
        home.sh(line).ok();
        let (shared, worktree): (Place, Place) = (home.at(shared), home.at(worktree));
        assert!(shared.tabs(&["gc"]).ok().out.contains("kept tab a: it has uncommitted changes (f)"), "{line}");
        let _owner: Owner = assert_resumes(&shared, &worktree);
        assert_ne!(shared.json(&["snapshot", "list"])["snapshots"][0]["note"], Value::Null);
        assert_ends(&shared, &home);
    }
}

#[test]
fn the_first_command_after_a_move_may_come_from_the_worktree() {
    for (line, worktree) in [
        ("mv w moved", "moved/repo.tabs/a"),
        ("mv w/repo w/renamed", "w/repo.tabs/a"),
        ("mv w/repo.tabs/a elsewhere", "elsewhere"),
    ] {
        let (lab, _tab): (Lab, Tab) = at_work();
        let home: Place = lab.at(&lab.home);
        home.sh(line).ok();
        assert_eq!(home.at(worktree).at("src").tabs(&["whoami"]).ok().out, "a", "{line}");
        assert_eq!(home.at(worktree).git(&["status", "--porcelain"]), "AM f");
    }
}

#[test]
fn a_worktree_that_cannot_find_its_repository_says_how_to_go_on() {
    let (lab, tab): (Lab, Tab) = at_work();
    let home: Place = lab.at(&lab.home);
    home.sh("mkdir far; mv w/repo far").ok();
    let lost: Ran = tab.tabs(&["whoami"]).exit(1);
    follow(&home.at("far/repo"), &lost, "tabs doctor --fix").ok();
    tab.tabs(&["whoami"]).ok();
}

#[test]
fn doctor_finds_the_worktree_of_a_lost_record_after_a_move() {
    let (lab, tab): (Lab, Tab) = at_work();
    lab.sh(": >.git/refs/tabs/tabs/a; mv ../repo ../renamed").ok();
    let shared: Place = lab.at(lab.home.join("w/renamed"));
    shared.tabs(&["doctor", "--fix"]).ok();
    assert_eq!(tab.json(&["whoami"])["worktree"], tab.dir.to_str().unwrap());
}

#[test]
fn enter_does_not_check_out_anew_a_worktree_whose_whole_disk_is_missing() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[worktree]\nspares = 0\nroot = '../disk/trees'", "Root");
    lab.enter("a").owner.kill();
    lab.sh("mv ../disk ../unmounted").ok();
    let refused: Ran = lab.tabs(&["enter", "a"]).exit(1).says("cannot be found");
    assert!(!lab.has("../disk"));
    follow(&lab, &refused, "tabs --tab a leave").ok();
    assert!(lab.has("../unmounted/trees/a/README.md"));
}

#[test]
fn a_tracked_cleanup_runs_in_the_moved_worktree() {
    let (lab, tab): (Lab, Tab) = at_work();
    tab.tabs(&["track", "thing", "--cleanup", "pwd -P >~/where"]).ok();
    let home: Place = lab.at(&lab.home);
    home.sh("mv w moved; tabs -C moved/repo --tab a leave --force").ok();
    assert!(home.read("where").ends_with("moved/repo.tabs/a\n"));
}

#[test]
fn a_copy_never_acts_on_the_original() {
    for (line, from, has_worktree) in [
        ("cp -a w copy", "copy/repo", true),
        ("cp -a w copy", "copy/repo.tabs/a", true),
        ("mkdir copy; cp -a w/repo copy", "copy/repo", false),
        ("cp -a w copy; git -C copy/repo worktree repair", "copy/repo", true),
        ("mkdir copy; cp -a w/repo copy; git -C copy/repo worktree repair", "copy/repo", false),
    ] {
        let (lab, tab): (Lab, Tab) = at_work();
        let home: Place = lab.at(&lab.home);
        let job: Value = tab.json(&["run", "--detach", "--name", "job", "--", "sleep", "600"]);
        tab.tabs(&["track", "thing", "--cleanup", "touch ~/cleaned"]).ok();
        let files = || home.sh("find w/repo.tabs w/repo/data -type f -exec cksum {} + | sort").ok().out;
        let before: String = files();
        home.sh(line).ok();
        let copy: Place = home.at("copy/repo");
        assert_eq!(home.at(from).json(&["status"])["tabs"][0]["liveness"], "dead", "{line}");
        if has_worktree {
            assert_resumes(&copy, &home.at("copy/repo.tabs/a"));
        } else {
            assert_eq!(home.at(copy.tabs(&["enter", "a", "--no-pid"]).ok().out).read("f"), "staged\n");
        }
        assert_ends(&copy, &home.at("copy"));
        copy.tabs(&["uninstall"]).ok();
        assert_eq!(files(), before, "{line}");
        assert!(is_running(job["pid"].as_u64().unwrap()) && !home.has("cleaned"), "{line}");
        assert_eq!(tab.git(&["status", "--porcelain"]), "AM f");
        lab.sh("tabs doctor && tabs --tab a leave --force").ok();
    }
}

#[test]
fn a_backup_never_acts_on_an_original_that_has_moved() {
    for (line, backup, original, worktree) in [
        ("cp -a w/repo w/backup; mv w/repo w/new", "w/backup", "w/new", "w/repo.tabs/a"),
        ("cp -a w/repo w/backup; mv w/repo w/new; tabs -C w/new status", "w/backup", "w/new", "w/repo.tabs/a"),
        ("cp -a w/repo w/backup; mv w moved", "moved/backup", "moved/repo", "moved/repo.tabs/a"),
        ("cp -a w copy; mv w moved", "copy/repo", "moved/repo", "moved/repo.tabs/a"),
        ("cp -a w/repo b; mv w/repo w/new; tabs -C w/new status; mv b w/repo", "w/repo", "w/new", "w/repo.tabs/a"),
    ] {
        let (lab, tab): (Lab, Tab) = at_work();
        let home: Place = lab.at(&lab.home);
        tab.tabs(&["track", "thing", "--cleanup", "touch ~/cleaned"]).ok();
        lab.wait_for_spares();
        home.sh(line).ok();
        let files = || home.at(worktree).sh("find .. -type f -exec cksum {} + | sort").ok().out;
        let before: String = files();
        assert_eq!(home.at(backup).json(&["status"])["tabs"][0]["liveness"], "dead", "{line}");
        home.at(backup).sh("tabs doctor --fix; tabs --tab a leave --force && tabs gc").ok();
        assert_eq!((files(), home.has("cleaned")), (before, false), "{line}");
        assert_eq!(home.at(original).json(&["status"])["tabs"][0]["liveness"], "alive", "{line}");
        assert_eq!(home.at(worktree).git(&["status", "--porcelain"]), "AM f");
        home.at(original).tabs(&["--tab", "a", "leave", "--force"]).ok();
        assert!(home.has("cleaned"), "{line}");
    }
}

#[test]
fn a_repository_that_went_to_another_disk_alone_resumes_in_a_copy_of_the_worktree() {
    let (lab, tab): (Lab, Tab) = at_work();
    let home: Place = lab.at(&lab.home);
    tab.tabs(&["track", "thing", "--cleanup", "touch ~/cleaned"]).ok();
    home.sh("mkdir disk; cp -a w/repo disk; rm -rf w/repo").ok();
    home.at("disk/repo").tabs(&["status"]).ok().says("goes on in a copy").says("touch ~/cleaned");
    let _owner: Owner = assert_resumes(&home.at("disk/repo"), &home.at("disk/repo.tabs/a"));
    assert_ends(&home.at("disk/repo"), &home.at("disk"));
    assert_eq!(tab.read("f"), "edited\n");
}

#[test]
fn a_new_clone_at_the_old_path_is_not_the_original() {
    let (lab, tab): (Lab, Tab) = at_work();
    lab.sh("cd ..; mv repo old; git clone -q old repo; tabs -C repo enter b --no-pid --sidecar-only").ok();
    let old: Place = lab.at(lab.home.join("w/old"));
    assert_eq!(old.json(&["status"])["tabs"][0]["liveness"], "alive");
    old.sh("echo mine >README.md; git reset --hard").fails();
    assert_eq!([old.read("README.md"), tab.git(&["status", "--porcelain"])], ["mine\n", "AM f"]);
}

#[test]
fn doctor_takes_back_a_worktree_from_a_backup_that_passed_for_the_original() {
    let (lab, tab): (Lab, Tab) = at_work();
    // As 0.2.0 left it, with no identity on record.
    lab.sh("rm .git/tabs/root; cd ..; cp -a repo backup; mv repo new; tabs -C backup status").ok();
    let original: Place = lab.at(lab.home.join("w/new"));
    let found: Ran = original.tabs(&["doctor"]).exit(1).says("is linked to a copy");
    follow(&original, &found, "tabs doctor --fix").ok();
    assert_eq!(tab.git(&["rev-parse", "--git-common-dir"]), original.path(".git").to_str().unwrap());
    assert_eq!(tab.git(&["status", "--porcelain"]), "AM f");
}

#[test]
fn a_sidecar_taken_over_without_a_list_keeps_its_older_files_after_a_move_to_another_disk() {
    let lab: Lab = super::without_spares("");
    lab.sh("mkdir -p data/tabs/a/scratch; cd data/tabs/a; touch -t 200001010000 notes scratch/old").ok();
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.sidecar.sh("rm .tabs-adopted; touch new scratch/new; touch -t 201001010000 README.md").ok();
    lab.sh("cd ..; cp -a repo moved; rm -rf repo").ok();
    let moved: Place = lab.at(lab.home.join("moved"));
    moved.tabs(&["--tab", "a", "leave"]).ok().says("left in place");
    assert_eq!(moved.sh("cd data/tabs/a; find . -type f | sort").ok().out, "./notes\n./scratch/old");
}

#[test]
fn a_copy_is_noticed_where_tabs_was_never_set_up() {
    let lab: Lab = Lab::new();
    lab.sh("export TABS_ID=a; tabs step next && tabs track thing --cleanup 'touch ~/cleaned'").ok();
    assert!(!lab.has(".git/tabs/settings.json"));
    lab.sh("cp -a . ../copy && tabs -C ../copy --tab a leave").ok().says("was copied from");
    assert!(!lab.has("../cleaned"));
}

#[test]
fn the_original_takes_back_a_worktree_that_git_repaired_into_a_copy() {
    let (lab, tab): (Lab, Tab) = at_work();
    lab.sh("cp -a ../repo ../backup; echo \"gitdir: $HOME/w/backup/.git/worktrees/a\" >../repo.tabs/a/.git").ok();
    lab.tabs(&["doctor"]).exit(1).says("worktrees");
    lab.tabs(&["doctor", "--fix"]).ok();
    assert_eq!(tab.git(&["rev-parse", "--git-common-dir"]), lab.path(".git").to_str().unwrap());
}

#[test]
fn a_command_in_a_copy_of_a_worktree_alone_is_refused() {
    let (lab, tab): (Lab, Tab) = at_work();
    lab.sh("cp -a ../repo.tabs/a ~/backup").ok();
    let backup: Place = tab.at(lab.home.join("backup"));
    let refused: Ran = backup.tabs(&["leave", "--force"]).exit(3).says("is a copy");
    follow(&backup, &refused, "cd ").ok();
    assert_eq!(tab.read("f"), "edited\n");
}

#[test]
fn variables_inherited_from_another_repository_aim_nothing() {
    let (one, other): (Lab, Lab) = (Lab::new(), Lab::new());
    let (mine, theirs): (Tab, Tab) = (one.enter("a"), other.enter("a"));
    mine.write("work", "work");
    let exported: Value = mine.json(&["whoami"])["env"].clone();
    let run = |args: &[&str]| {
        let variables = exported.as_object().unwrap().iter();
        let command =
            variables.fold(other.cmd(TABS, args), |command, (name, value)| command.env(name, value.as_str().unwrap()));
        let command = command.env("GIT_DIR", one.path(".git")).env("GIT_WORK_TREE", &mine.dir);
        let command =
            command.env("GIT_COMMON_DIR", one.path(".git")).env("GIT_OBJECT_DIRECTORY", one.path(".git/objects"));
        command.env("GIT_INDEX_FILE", one.path(".git/worktrees/a/index")).run()
    };
    let state = || one.sh("find .. -type f -exec cksum {} + | sort").ok().out;
    let before: String = state();
    run(&["leave", "--force"]).exit(1).says("no tab");
    theirs.commit("theirs", "theirs", "Theirs");
    for args in [&["--tab", "a", "promote"][..], &["snapshot", "save"], &["--tab", "a", "leave"], &["gc"], &["doctor"]]
    {
        run(args).ok();
    }
    assert_eq!((state(), other.read("theirs"), tab_ids(&other)), (before, "theirs".to_owned(), Vec::new()));
}
