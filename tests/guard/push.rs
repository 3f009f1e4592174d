use crate::lab::{Lab, Place, Ran, Tab};

/// A remote whose `main` has a commit of someone else's, and a tab with one of its own.
fn diverged() -> (Lab, Tab, Place) {
    let lab: Lab = Lab::new();
    lab.sh("git clone -q --bare . ../origin.git && git remote add origin ~/origin.git && git push -qu origin main")
        .ok();
    lab.sh("git -C ../origin.git config receive.denyDeleteCurrent ignore && git clone -q ../origin.git ../cloud").ok();
    let (amber, cloud): (Tab, Place) = (lab.enter("amber"), lab.at("../cloud"));
    cloud.commit("theirs", "theirs\n", "Theirs");
    cloud.git(&["push", "-q"]);
    amber.commit("mine", "mine\n", "Mine");
    (lab, amber, cloud)
}

#[test]
fn a_tab_cannot_force_delete_or_mirror_the_shared_branch() {
    let (lab, amber, cloud) = diverged();
    amber.try_git(&["push", "origin", "HEAD:main"]).fails().says("fetch first");
    for _ in ["before the remote's commit is fetched", "and after"] {
        for line in [
            "git push -f origin HEAD:main",
            "git push origin +main",
            "git push origin :main",
            "git push --mirror origin",
            "git -c remote.origin.push=+HEAD:refs/heads/main push origin",
            "git -c remote.origin.mirror=true push origin",
        ] {
            amber.sh(line).fails().says("tabs stopped");
            assert_eq!(lab.at("../origin.git").head(), cloud.head(), "{line}");
        }
        amber.git(&["fetch", "-q"]);
    }
    amber.sh("git push -q origin HEAD:topic && git push -qf origin main:topic && git push -q origin :topic").ok();
    let refused: Ran = amber.sh("git push --force-with-lease origin HEAD:main").fails();
    amber.sh(refused.hint_after("on top of theirs, run: ")).ok();
    assert_eq!(cloud.sh("git pull -q && cat mine theirs").ok().out, "mine\ntheirs");
}

#[test]
fn a_person_may_force_it_and_so_may_a_tab_that_overrides_the_guard() {
    let (lab, amber, _cloud) = diverged();
    let refused: Ran = amber.sh("git push -f origin HEAD:main").fails();
    let allowed: Ran = amber.sh(refused.hint_after("run it anyway: ")).ok();
    assert!(lab.at("../origin.git").head() == amber.head() && !allowed.err.contains("to undo"));
    lab.git(&["push", "-qf", "origin", "main"]);
}

#[test]
fn the_users_pre_push_hook_gets_the_same_input() {
    let (lab, amber, _cloud) = diverged();
    lab.write_executable(".git/hooks/pre-push", "#!/bin/sh -eu\n{ echo \"$1\"; cat; } >> ~/seen\n");
    lab.tabs(&["doctor", "--fix"]).ok();
    amber.sh("git push -q origin HEAD:topic && git push -q origin HEAD:topic").ok();
    assert_eq!(
        lab.read("../seen"),
        format!("origin\nHEAD {} refs/heads/topic {}\norigin\n", amber.head(), "0".repeat(40))
    );
}

#[test]
#[ignore = "needs git-lfs; .ci/run installs it and runs this"]
fn large_files_are_pushed_though_our_hook_was_there_before_git_lfs() {
    let (lab, amber, _cloud) = diverged();
    amber.sh("git lfs install --skip-repo && git lfs track '*.bin'").ok();
    amber.commit("large.bin", "large\n", "Large");
    amber.git(&["push", "-q", "origin", "HEAD:topic"]);
    assert_eq!(lab.sh("find ../origin.git/lfs/objects -type f -exec cat {} +").ok().out, "large");
}

#[test]
#[ignore = "needs git-lfs; .ci/run installs it and runs this"]
fn large_files_are_pushed_whichever_way_one_goes_on_from_git_lfs_install() {
    for way in ["true", "git lfs update --force && tabs doctor --fix", "git config lfs.storage store"] {
        let (lab, amber, _cloud) = diverged();
        lab.sh("git lfs install").fails().says("Hook already exists");
        lab.sh(way).ok();
        amber.sh("git lfs track '*.bin' && git add .gitattributes").ok();
        let pushed = || lab.sh("find ../origin.git -path '*/objects/??/??/*' -exec cat {} + | sort -u").ok().out;
        amber.commit("a.bin", "a\n", "First");
        amber.try_git(&["push", "-f", "origin", "HEAD:main"]).fails().says("tabs stopped");
        amber.git(&["push", "-q", "origin", "HEAD:topic"]);
        assert_eq!(pushed(), "a", "{way}");
        amber.commit("b.bin", "b\n", "Second");
        amber.tabs(&["promote", "--push"]).ok();
        assert_eq!(pushed(), "a\nb", "{way}");
        amber.commit("c.bin", "c\n", "Third");
        lab.tabs(&["uninstall"]).ok();
        amber.git(&["push", "-q", "origin", "HEAD:later"]);
        assert_eq!(pushed(), "a\nb\nc", "{way}");
    }
}
