//! Files that a snapshot leaves out stop the commands that would destroy them, and only those.

use super::assert_stopped;
use super::dying::hook;
use crate::lab::{Lab, Place, Ran, Tab};

const LARGE: usize = 1_100_000;

/// A tab with a commit of its own, and a branch `other` that adds `db/x.db` and `build/seed`.
fn forked(limit: u32, ignored: &str) -> (Lab, Tab) {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", &format!("[snapshot]\nmax_file_mb = {limit}\n"), "Limit");
    lab.sh("git switch -qc other && mkdir -p db build && echo x | tee db/x.db > build/seed && git add db build").ok();
    lab.sh("git commit -qm Other && git switch -q main && git update-ref refs/remotes/origin/far other").ok();
    lab.sh(&format!("git remote add origin ~/none && echo '{ignored}' >> .git/info/exclude")).ok();
    let amber: Tab = lab.enter("amber");
    amber.commit("mine", "mine\n", "Mine");
    (lab, amber)
}

fn fill(place: &Place, path: &str) {
    place.write(path, "x".repeat(LARGE));
}

const FORCED: [&str; 12] = [
    "git reset --hard other",
    "git -c alias.back='reset --hard' back other",
    "git checkout -f other",
    "git checkout -f far",
    "git checkout other -- db/x.db",
    "cd db && git checkout other .",
    "cd src && git reset --hard other",
    "git switch --discard-changes other",
    "git restore -s other db",
    "git read-tree --reset -u other",
    "git mv -f mine db/x.db",
    "cd src && git mv -f ../mine ../db/x.db",
];

#[test]
fn an_untracked_file_stops_what_would_write_over_it() {
    let (lab, amber) = forked(1, "");
    fill(&amber, "db/x.db");
    for line in FORCED {
        assert_stopped(&lab, &amber, || amber.sh(line)).says("no copy of db/x.db");
    }
    amber.sh("git checkout other -- build && git mv -f mine db && git reset -q --hard && git rebase main").ok();
    amber.sh("mv db/x.db large && rmdir db && mv large db").ok();
    assert_stopped(&lab, &amber, || amber.sh("git reset --hard other")).says("no copy of db");
}

#[test]
fn an_ignored_file_also_stops_what_spares_other_files() {
    let (lab, amber) = forked(1, "*.db");
    fill(&amber, "db/x.db");
    let gentle: [&str; 7] = [
        "git checkout other",
        "git rebase other",
        "git rebase --onto other main",
        "git merge other",
        "git cherry-pick main..other",
        "git reset --keep other",
        "git pull -q --no-rebase . other",
    ];
    for line in FORCED.into_iter().chain(gentle).chain(["git pull -q --rebase . other"]) {
        assert_stopped(&lab, &amber, || amber.sh(line)).says("no copy of db/x.db");
    }
    amber.sh("git reset -q --hard && git clean -fd && git merge main && git revert --no-edit HEAD").ok();
    assert_eq!(amber.read("db/x.db").len(), LARGE);
}

#[test]
fn an_ignored_file_that_a_thorough_snapshot_holds_is_saved_and_named() {
    let (_lab, amber) = forked(2, "*.db");
    fill(&amber, "db/x.db");
    amber.try_git(&["rebase", "other"]).ok().says("may overwrite db/x.db");
    amber.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(amber.read("db/x.db").len(), LARGE);
}

#[test]
fn ignored_files_go_with_a_warning_when_their_owner_asks() {
    let (lab, amber) = forked(1, "build/");
    for line in ["git clean -fdx", "git clean -fdX", "tabs guard allow --reason tidy -- git clean -fdx"] {
        fill(&amber, "build/app");
        amber.sh(line).ok().says("build/app (too large)");
        assert!(!amber.has("build"));
    }
    fill(&amber, "work");
    assert_stopped(&lab, &amber, || amber.sh("git clean -fdx")).says("no copy of work");
    amber.sh("rm work").ok();

    fill(&lab, "build/app");
    let in_shared = || lab.sh("tabs guard allow --reason tidy -- git clean -fdx build");
    assert_stopped(&lab, &lab, in_shared).says("no copy of build/app");
    amber.tabs(&["leave", "--force"]).ok();
    lab.sh("git clean -fdx build").ok().says("build/app (too large)");
    assert!(!lab.has("build"));
}

#[test]
fn an_agents_deletion_follows_the_same_rules() {
    let (lab, amber) = forked(1, "build/");
    ["db/large", "build/app"].into_iter().for_each(|path| fill(&amber, path));
    fill(&lab, "build/app");
    fill(&lab, "data/tabs/amber/scratch/junk");
    fill(&lab, "data/tabs/amber/kept");
    for line in ["rm db/large", "rm -r db", "cp mine db/large", "mv mine db/large", ": > db/large"] {
        hook(&amber, "", line).run().exit(2).says("no copy of db/large");
    }
    hook(&amber, "", "rm ../../repo/build/app").run().exit(2).says("no copy of build/app");
    hook(&amber, "", "rm $TABS_SIDECAR/kept").run().exit(2).says("no copy of");
    hook(&amber, "", "git worktree remove -f .").run().exit(2).says("no copy of");
    for line in ["rm mine", "mv db/large db/moved", "sed -i s/x/y/ db/large", "rm $TABS_SCRATCH/junk"] {
        hook(&amber, "", line).run().ok();
    }
    hook(&amber, "", "rm -r build").run().ok().says("build/app (too large)");
    let refused: Ran = hook(&amber, "", "rm db/large").run().exit(2);
    hook(&amber, "", refused.hint_after("or go without: ")).run().ok();
    amber.sh(refused.hint_after("or go without: ")).ok();
    assert!(!amber.has("db/large"));
}

#[test]
fn a_command_is_judged_by_the_tree_that_it_writes() {
    let (lab, amber) = super::busy("repo");
    let birch: Tab = lab.enter("birch");
    birch.write("src/a.txt", "birch's\n");
    for (place, folder) in [(&lab.shared, "../../repo"), (&birch.place, "../birch")] {
        for line in [
            "git --work-tree=@ reset --hard",
            "git --work-tree=@ clean -fd",
            "GIT_WORK_TREE=@ git checkout -f",
            "git --work-tree=@/src checkout HEAD -- .",
            "git checkout-index -af --prefix=@/",
            "git checkout-index -af --prefix=@/src/../",
        ] {
            let line: String = line.replace('@', folder);
            assert_stopped(&lab, place, || amber.sh(&line));
            amber.tabs(&["guard", "check", "--", &line]).exit(3);
        }
    }
    assert_stopped(&lab, &lab, || lab.sh("git checkout-index -af --prefix=src/../"));
    assert_stopped(&lab, &lab, || amber.sh("git --git-dir=../../repo/.git reset --hard"));
    lab.sh("git checkout-index -af --prefix=out/ && git checkout-index -af --prefix=../export/").ok();
    amber.sh("git --work-tree=../../export checkout -f && git --work-tree=../../repo status").ok();
    assert_eq!(amber.sh("GIT_WORK_TREE=. tabs status --json").ok().json()["shared"], lab.dir.to_str().unwrap());
    amber.write("README.md", "edited\n");
    amber.sh("git checkout-index -af --prefix=$PWD/ && tabs snapshot restore").ok();
    assert_eq!(amber.read("README.md"), "edited\n");
}
