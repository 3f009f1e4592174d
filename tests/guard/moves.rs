//! The guard stays on when the repository or the binary moves.

use serde_json::json;

use super::{assert_stopped, busy};
use crate::lab::{Lab, Place, Ran, TABS, Tab};

/// Has the agent's configured hook judge a reset in the shared tree.
fn ask_agents_hook(lab: &Lab, tab: &Tab, path: &str) -> Ran {
    let settings: serde_json::Value = serde_json::from_str(&tab.read(".claude/settings.local.json")).unwrap();
    let command: &str = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let call = json!({ "hook_event_name": "PreToolUse", "cwd": lab.dir, "tool_name": "Bash", "tool_input": { "command": "git reset --hard" } });
    tab.cmd("sh", &["-c", &format!("{path} {command}")]).stdin(call.to_string()).run()
}

#[test]
fn a_moved_or_copied_repository_is_guarded_before_tabs_has_run_there() {
    for (how, hooks) in [("mv", ".git/hooks"), ("mv", ".githooks"), ("cp -a", ".git/hooks"), ("cp -a", ".githooks")] {
        let lab: Lab = Lab::with("my [repo]", &[]);
        let note: &str = "#!/bin/sh\n(cd \"$(dirname \"$0\")\" && pwd -P) > ~/ran\n";
        lab.write_executable(&format!("{hooks}/commit-msg"), note);
        lab.sh(&format!(
            "echo .githooks >> .git/info/exclude; [ {hooks} = .git/hooks ] || git config core.hooksPath {hooks}"
        ))
        .ok();
        let amber: Tab = lab.enter("amber");
        amber.tabs(&["step", "next"]).ok();
        amber.try_git(&["commit", "--allow-empty", "-m", "Plain"]).ok();
        lab.write("README.md", "edited\n");
        let log: String = lab.read(".git/tabs/events.jsonl");
        let home: Place = lab.at(&lab.home);
        home.sh(&format!("{how} 'my [repo]' elsewhere")).ok();

        let there: Place = home.at("elsewhere");
        there.try_git(&["reset", "--hard"]).fails().says("tabs stopped");
        there.try_git(&["update-ref", "-d", "refs/heads/main"]).fails().says("tabs stopped");
        there.try_git(&["commit", "-am", "STEP 1"]).fails().says("held by tab amber");
        there.git(&["commit", "-am", "Plain"]);
        assert_eq!(home.read("ran").trim_end(), there.path(hooks).to_str().unwrap());
        if how == "mv" {
            home.sh("mv elsewhere 'my [repo]'").ok();
        }
        assert_eq!(lab.read(".git/tabs/events.jsonl") == log, how != "mv");
    }
}

#[test]
fn a_copys_agent_settings_name_the_copy_and_its_uninstall_spares_the_original() {
    let lab: Lab = Lab::new();
    lab.write(".claude/settings.local.json", "{\"model\": \"mine\"}\n");
    lab.tabs(&["init", "--agent", "claude"]).ok();
    let amber: Tab = lab.enter("amber");
    let original = || {
        [
            lab.read(".claude/settings.local.json"),
            amber.read(".claude/settings.local.json"),
            lab.read("../repo.tabs/_keep"),
        ]
    };
    let before: [String; 3] = original();
    lab.sh("cp -a . ../copy").ok();
    let copy: Place = lab.at(lab.home.join("copy"));
    copy.tabs(&["init"]).ok();
    let settings: serde_json::Value = serde_json::from_str(&copy.read(".claude/settings.local.json")).unwrap();
    assert_eq!(
        settings["permissions"]["additionalDirectories"],
        json!([lab.home.join("copy.tabs"), copy.path(".git")])
    );
    copy.tabs(&["uninstall"]).ok();
    assert_eq!(copy.read(".claude/settings.local.json"), "{\"model\": \"mine\"}\n");
    assert_eq!(original(), before);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn an_upgrade_behind_a_link_goes_unnoticed() {
    let (lab, amber) = busy("repo");
    lab.sh(&format!("mkdir -p ~/cellar/1 ~/bin && cp '{TABS}' ~/cellar/1 && ln -s ~/cellar/1/tabs ~/bin && PATH=~/bin:$PATH && tabs init --agent claude")).ok();
    lab.sh("mv ~/cellar/1 ~/cellar/2 && ln -sf ~/cellar/2/tabs ~/bin").ok();
    assert!(!assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"])).err.contains("is gone"));
    ask_agents_hook(&lab, &amber, "PATH=/usr/bin:/bin;").exit(2);
}

#[test]
fn when_the_binarys_folder_is_gone_the_one_on_path_stands_in_and_then_takes_over() {
    let (lab, amber) = busy("repo");
    lab.sh(&format!("mkdir ~/1.0 && cp '{TABS}' ~/1.0 && ~/1.0/tabs init --agent claude && rm -r ~/1.0")).ok();
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"])).says("is gone");
    assert_stopped(&lab, &lab, || lab.try_git(&["update-ref", "-d", "refs/heads/main"]));
    ask_agents_hook(&lab, &amber, "").exit(2);
    lab.tabs(&["status"]).ok();
    assert!(!assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"])).err.contains("is gone"));
    ask_agents_hook(&lab, &amber, "PATH=/usr/bin:/bin;").exit(2);
}

#[test]
fn with_no_binary_at_all_git_works_and_can_be_quieted() {
    let lab: Lab = Lab::new();
    lab.sh(&format!("cp '{TABS}' ~ && ~/tabs init && rm ~/tabs")).ok();
    let reset = || lab.sh("PATH=${PATH#*:}; git reset -q").ok();
    lab.sh(reset().says("nothing guards").hint_after("to do without, run: ")).ok();
    assert!(!reset().err.contains("nothing guards"));
}

#[test]
fn git_in_a_copied_worktree_does_not_change_the_original() {
    let (lab, amber) = busy("old/repo");
    lab.at(&lab.home).sh("cp -a old new").ok();
    let copy: Place = lab.at(lab.home.join("new/repo.tabs/amber"));
    copy.write("README.md", "in the copy\n");
    let refused: Ran = assert_stopped(&lab, &amber, || copy.try_git(&["commit", "-am", "Copy"]));
    copy.sh(&format!("{} && git commit -am Copy", refused.hint_after("repository, run: "))).ok();
    assert!(amber.head() == lab.head() && copy.head() != lab.head());
}

#[test]
fn of_two_installed_copies_only_a_newer_one_takes_the_hooks_over() {
    let lab: Lab = Lab::new();
    lab.sh(&format!("mkdir ~/one ~/two && cp '{TABS}' ~/one && ln ~/one/tabs ~/two && ~/one/tabs init")).ok();
    let called = || {
        let calls = |copy: &&str| {
            [".git/tabs/tripwire", ".git/hooks/pre-push"]
                .iter()
                .all(|hook| lab.read(hook).contains(&format!("/{copy}/tabs")))
        };
        ["one", "two"].into_iter().find(calls).unwrap()
    };
    let record = |protocol: Option<u32>| {
        let mut settings: serde_json::Value = serde_json::from_str(&lab.read(".git/tabs/settings.json")).unwrap();
        settings.as_object_mut().unwrap().remove("hook_protocol").unwrap();
        protocol.into_iter().for_each(|protocol| settings["hook_protocol"] = json!(protocol));
        lab.write(".git/tabs/settings.json", settings.to_string());
    };
    lab.sh("~/two/tabs status").ok();
    assert_eq!(called(), "one");
    record(None);
    lab.sh("~/two/tabs status && ~/one/tabs status").ok();
    assert_eq!(called(), "two");

    record(Some(1_000));
    lab.sh("echo '# newer' >> .git/tabs/tripwire && ~/one/tabs status && ~/one/tabs enter amber").ok();
    assert!(called() == "two" && lab.read(".git/tabs/tripwire").contains("# newer"));
    // The copy that the hooks call has been downgraded in place.
    lab.sh("~/two/tabs status").ok();
    assert!(!lab.read(".git/tabs/tripwire").contains("# newer"));
    lab.sh("~/one/tabs doctor --fix").ok();
}
