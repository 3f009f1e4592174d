//! The hooks go in beside the user's own, and come out without a trace.

use crate::lab::{Lab, Place, Tab};

const NOTE: &str = "echo ran >>~/ran\n";

/// What `pre-commit install -t commit-msg` writes, with its program reduced to the chaining.
const PRE_COMMIT: &str = "#!/usr/bin/env sh\n# hook-impl\nlegacy=\"$(dirname \"$0\")/commit-msg.legacy\"\n\
                          if [ -x \"$legacy\" ]; then \"$legacy\" \"$@\" || exit 1; fi\necho ran >>~/ran\n";

fn set_up(lab: &Lab) -> String {
    lab.sh("cat .git/config; ls -lL .git/hooks/ | cut -c1-10; cksum .git/hooks/*; git status --porcelain").ok().out
}

/// In a tab and in the shared tree, the user's hook runs once for a commit and ours refuses a held number.
#[track_caller]
fn assert_both_run(lab: &Lab) {
    let (a, b): (Tab, Tab) = (lab.enter("a"), lab.enter("b"));
    let held: String = format!("STEP {}", b.tabs(&["step", "next"]).ok().out);
    for place in [&a.place, &lab.shared] {
        let commit = |place: &Place, subject: &str| place.try_git(&["commit", "--allow-empty", "-m", subject]);
        lab.write("../ran", "");
        commit(place, "Plain").ok();
        assert_eq!(lab.read("../ran"), "ran\n");
        commit(place, &held).fails().says("held by tab b");
    }
}

#[track_caller]
fn assert_coexists(lab: &Lab) {
    let before: String = set_up(lab);
    lab.tabs(&["init"]).ok();
    let installed: String = set_up(lab);
    assert_both_run(lab);
    assert_eq!(set_up(lab), installed, "installing again changed something");
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(set_up(lab), before);
}

#[test]
fn uninstall_leaves_no_trace_where_there_were_no_hooks() {
    let lab: Lab = Lab::new();
    let before: String = set_up(&lab);
    lab.tabs(&["init"]).ok();
    assert_ne!(set_up(&lab), before);
    for _ in 0..2 {
        lab.tabs(&["uninstall"]).ok();
        assert_eq!(set_up(&lab), before);
    }
}

#[test]
fn a_hook_that_finds_its_helper_through_its_own_name_keeps_working() {
    // The second has no shell's first line, so nothing can be added to it.
    for first in ["#!/bin/sh -eu", "#!/usr/bin/env -S env LC_ALL=C nice\tsh"] {
        let lab: Lab = Lab::new();
        lab.write(".git/hooks/commit-msg.helper", NOTE);
        lab.write_executable(".git/hooks/commit-msg", &format!("{first}\n. \"$0.helper\"\nexit 0"));
        assert_coexists(&lab);
    }
}

#[test]
fn a_hook_that_links_to_a_tracked_script_is_not_written_through() {
    let lab: Lab = Lab::new();
    lab.write_executable("check.sh", &format!("#!/bin/sh\n{NOTE}"));
    lab.commit("x", "", "Add a hook");
    crate::lab::system::symlink("../../check.sh", lab.path(".git/hooks/commit-msg"));
    assert_coexists(&lab);
}

#[test]
fn any_hooks_path_keeps_working() {
    for (scope, folder) in [("--local", ".githooks"), ("--local", "tools/tabs/hooks"), ("--global", "~/my フック")] {
        let lab: Lab = Lab::new();
        lab.write_executable(&format!("{}/pre-commit", folder.replace('~', "..")), &format!("#!/bin/sh\n{NOTE}"));
        lab.commit("x", "", "Add a hook");
        lab.git(&["config", scope, "core.hooksPath", folder]);
        assert_coexists(&lab);
    }
}

#[test]
fn huskys_untracked_folder_serves_every_worktree_and_may_be_installed_again() {
    let lab: Lab = Lab::new();
    lab.write(".husky/_/.gitignore", "*");
    lab.write(".husky/_/h", "sh -e \"$(dirname \"$(dirname \"$0\")\")/$(basename \"$0\")\" \"$@\"\n");
    lab.write_executable(".husky/_/commit-msg", "#!/usr/bin/env sh\n. \"$(dirname \"$0\")/h\"");
    lab.commit(".husky/commit-msg", NOTE, "Add husky");
    let install = || lab.git(&["config", "core.hooksPath", ".husky/_"]);
    install();
    assert_coexists(&lab);
    lab.tabs(&["init"]).ok();
    install();
    lab.try_git(&["commit", "--allow-empty", "-m", "STEP 1"]).fails().says("held by tab b");
}

#[test]
fn pre_commit_may_be_installed_before_init() {
    let lab: Lab = Lab::new();
    lab.write_executable(".git/hooks/commit-msg", PRE_COMMIT);
    assert_coexists(&lab);
}

#[test]
fn a_manager_that_sets_our_hook_aside_after_init_gets_its_own_bytes_back() {
    // pre-commit goes on running the hook that it found; lefthook does not.
    for (aside, script) in [("legacy", PRE_COMMIT), ("old", "#!/bin/sh\necho ran >>~/ran\n")] {
        let lab: Lab = Lab::new();
        lab.tabs(&["init"]).ok();
        lab.sh(&format!("mv .git/hooks/commit-msg .git/hooks/commit-msg.{aside}")).ok();
        lab.write_executable(".git/hooks/commit-msg", script);
        assert_both_run(&lab);
        lab.tabs(&["uninstall"]).ok();
        assert_eq!(lab.read(".git/hooks/commit-msg"), script);
        assert!(!lab.has(&format!(".git/hooks/commit-msg.{aside}")));
    }
}

#[test]
fn the_users_hook_can_still_refuse_a_commit() {
    for folder in [".git/hooks", "../hooks"] {
        let lab: Lab = Lab::new();
        lab.write_executable(&format!("{folder}/commit-msg"), "#!/bin/sh\ncat \"$1\" >&2; exit 1\n");
        if folder == "../hooks" {
            lab.git(&["config", "core.hooksPath", "~/hooks"]);
        }
        lab.enter("a").try_git(&["commit", "--allow-empty", "-m", "Not this"]).fails().says("Not this");
    }
}

#[test]
fn a_missing_binary_leaves_git_usable_and_says_so() {
    let lab: Lab = Lab::new();
    lab.sh("cp \"$(command -v tabs)\" ../copy && ../copy init && rm ../copy").ok();
    lab.try_git(&["commit", "--allow-empty", "-m", "STEP 1"]).ok().says("could not run");
}

#[test]
fn a_tracked_hook_finds_husky_8s_untracked_helper_in_every_worktree() {
    let lab: Lab = Lab::new();
    lab.write(".husky/_/.gitignore", "*");
    lab.write(".husky/_/husky.sh", NOTE);
    lab.write_executable(".husky/commit-msg", "#!/bin/sh\n. \"$(dirname -- \"$0\")/_/husky.sh\"\n");
    lab.commit("x", "", "Add husky");
    lab.git(&["config", "core.hooksPath", ".husky"]);
    assert_coexists(&lab);
}
