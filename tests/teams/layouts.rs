//! Repositories that are not a plain clone in a folder of their own.

use super::branches;
use crate::lab::{Lab, Owner, Place, Tab};

/// Takes a tab through a landing, a refusal, `doctor` and `leave`, and returns the folder that it had.
#[track_caller]
fn use_it(lab: &Lab, shared: &Place, from: &Place) -> std::path::PathBuf {
    let owner = Owner::start();
    let tab: Tab = lab.tab_from(&from.json(&["enter", "amber", "--pid", &owner.pid()]), owner);
    tab.commit("amber.txt", "amber\n", "By amber");
    tab.tabs(&["promote"]).ok();
    assert_eq!((shared.read("amber.txt"), shared.git(&["status", "--porcelain"])), ("amber\n".into(), String::new()));
    shared.write("README.md", "uncommitted\n");
    shared.try_git(&["reset", "--hard"]).fails().says("tabs stopped");
    shared.tabs(&["doctor"]).ok();
    tab.tabs(&["leave"]).ok();
    assert_eq!(shared.read("README.md"), "uncommitted\n");
    assert!(!tab.dir.exists());
    tab.dir.clone()
}

#[test]
fn a_bare_repository_with_linked_worktrees() {
    for (bare, start) in [("p/.bare", "p"), ("p/.git", "p/main"), ("p/repo.git", "p/repo.git"), ("p/.bare", "p/side")] {
        let lab = Lab::new();
        lab.git(&["clone", "-q", "--bare", ".", &format!("../{bare}")]);
        if bare.ends_with(".bare") {
            lab.write("../p/.git", "gitdir: ./.bare\n");
        }
        let git_dir = lab.at(lab.home.join(bare));
        git_dir.sh("git worktree add -qb side ../side && git worktree add -q ../main main").ok();
        let shared = lab.at(lab.home.join("p/main"));
        use_it(&lab, &shared, &lab.at(lab.home.join(start)));
        shared.tabs(&["uninstall", "--purge"]).ok();
        assert_eq!(git_dir.git(&["rev-parse", "--is-bare-repository"]), "true");
        assert_eq!(lab.at("../p/side").git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_submodule_keeps_its_worktrees_out_of_the_superproject() {
    let lab = Lab::new();
    lab.sh("git clone -q . ../lib && git submodule -q add ../lib vendor/lib && git commit -qm Submodule").ok();
    let shared = lab.at("vendor/lib");
    assert_eq!(use_it(&lab, &shared, &shared), lab.home.join("repo-lib.tabs/amber"));
    assert_eq!(lab.git(&["ls-files", "--others", "--exclude-standard"]), "");
}

#[test]
fn a_branch_called_tabs_is_in_nobodys_way() {
    let lab = Lab::new();
    lab.git(&["branch", "tabs"]);
    use_it(&lab, &lab, &lab);
    assert_eq!(branches(&lab), ["main", "tabs"]);
}

#[test]
#[ignore = "needs setpriv"]
fn a_parent_folder_that_cannot_be_written() {
    let lab = Lab::with("workspaces/repo", &[]);
    lab.write_executable(
        "../../use",
        "#!/bin/sh -eu\n\
         tree=$(tabs enter amber --pid $1)\n\
         (cd \"$tree\" && echo a >a && git add a && git commit -qm A && tabs promote && echo wip >wip)\n\
         test -z \"$(git status --porcelain)\"\n\
         if git clean -ffdx; then exit 9; fi\n\
         git clean -fd && rm \"$tree/wip\" && tabs uninstall --purge && ls -A . ..\n",
    );
    // Permissions bind root only without these capabilities.
    let limit = if lab.sh("id -u").out == "0" { "setpriv --bounding-set=-dac_override,-fowner" } else { "" };
    let owner = Owner::start();
    let pid = owner.pid();
    let ran = lab.sh(&format!("chmod a-w .. && {limit} ../../use {pid}; code=$?; chmod u+w ..; exit $code")).ok();
    assert!(ran.says("tabs.worktreeRoot").out.ends_with(".:\n.git\nREADME.md\na\nsrc\n\n..:\nrepo"));
}

#[test]
#[ignore = "needs git-crypt"]
fn git_crypt_decrypts_in_a_tab_and_no_plain_text_is_stored() {
    let lab = Lab::new();
    lab.sh("git-crypt init && echo 'secret filter=git-crypt diff=git-crypt' >.gitattributes").ok();
    lab.commit("secret", "hidden 1\n", "Add a secret");
    lab.commit(".tabs.toml", "[[check]]\nname = \"plain\"\nrun = \"grep -q hidden secret\"\n", "Check");
    lab.tabs(&["init"]).ok();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    assert_eq!([amber.read("secret"), birch.read("secret")], ["hidden 1\n", "hidden 1\n"]);
    amber.commit("secret", "hidden 2\n", "Change it");
    amber.sh("tabs promote && tabs leave").ok();
    birch.tabs(&["sync"]).ok();
    assert_eq!([lab.read("secret"), birch.read("secret")], ["hidden 2\n", "hidden 2\n"]);
    birch.sh("echo hidden 3 >secret && tabs promote -m Again secret").ok();
    assert_eq!(lab.read("secret"), "hidden 3\n");
    assert_eq!(lab.sh("git rev-list --branches | xargs -I@ git grep -l hidden @ -- secret").out, "");
    lab.assert_sound();
}
