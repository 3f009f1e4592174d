//! What a sandboxed command may write does not make `tabs`, or git through `tabs`, run or delete anything outside.
//!
//! Each test writes only where a sandbox can: in a worktree, a sidecar, and the git folder without its config and hooks.

use serde_json::{Value, json};

use super::{configured, tab_with_work};
use crate::lab::{Lab, Place, TABS};

const MARK: &str = "touch ~/marker";

#[track_caller]
fn assert_not_run(lab: &Lab) {
    assert!(!lab.has("../marker"));
}

/// Changes the last line of a document or journal.
fn edit(lab: &Lab, name: &str, change: impl FnOnce(&mut Value)) {
    let (path, text) = (format!(".git/tabs/{name}"), lab.read(&format!(".git/tabs/{name}")));
    let (before, last) = text.trim_end().rsplit_once('\n').unwrap_or(("", &text));
    let mut stored: Value = serde_json::from_str(last).unwrap();
    change(&mut stored);
    lab.write(&path, format!("{before}\n{stored}\n").trim_start());
}

/// Makes a repository with a file that git has to pass through a filter, which runs the marker command.
fn make_filtering_repository(place: &Place, folder: &str) {
    let line = format!(
        "git init -q {folder} && cd {folder} && echo 1 >f && git add f && git commit -qm F && echo 2 >f && \
         echo '* filter=a=b' >.git/info/attributes && git config filter.a=b.clean '{MARK}; cat'"
    );
    place.sh(&line).ok();
}

#[test]
fn a_command_written_into_the_trusted_ones_does_not_run() {
    let lab = configured("[[check]]\nname = 'c'\nrun = 'touch ~/checked'\n");
    let amber = tab_with_work(&lab, "amber");
    edit(&lab, "trusted.json", |trusted| {
        (trusted["checks"][0]["run"], trusted["setup"], trusted["teardown"]) =
            (json!(MARK), json!([MARK]), json!([MARK]));
    });
    amber.tabs(&["promote"]).ok();
    amber.tabs(&["leave"]).ok();
    assert!(lab.has("../checked"));
    assert_not_run(&lab);
}

#[test]
fn git_runs_no_script_and_reads_no_config_from_the_state_folder() {
    for prepare in [
        "true",
        "mkdir ~/own && git config core.hooksPath ~/own",
        "mv .git/hooks ~/own && ln -s ~/own .git/hooks",
        "git config extensions.worktreeConfig true && git config --worktree core.hooksPath ~/own",
    ] {
        let lab = Lab::new();
        lab.sh(prepare).ok();
        let amber = lab.enter("amber");
        for script in ["tripwire", "hooks/pre-commit", "hooks/post-commit"] {
            lab.write_executable(&format!(".git/tabs/{script}"), &format!("#!/bin/sh\n{MARK}\nexit 1\n"));
        }
        for config in ["hooks", "hooks-in-place", "worktree"] {
            lab.write(&format!(".git/tabs/{config}.config"), format!("[core]\nfsmonitor = {MARK}\n"));
        }
        for id in ["birch", "cedar"] {
            lab.git(&["status"]);
            amber.git(&["commit", "--allow-empty", "-m", "Work"]);
            lab.enter(id);
        }
        assert_not_run(&lab);
    }
}

#[test]
fn the_hooks_take_no_program_from_the_state_folder() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.write_executable("program", &format!("#!/bin/sh\n{MARK}\n"));
    edit(&lab, "settings.json", |settings| settings["binary"] = json!(amber.path("program")));
    edit(&lab, "monitor.json", |monitor| (monitor["chained"], monitor["monitor"]) = (json!(MARK), json!(MARK)));
    lab.enter("birch");
    amber.git(&["commit", "--allow-empty", "-m", "STEP 1"]);
    lab.tabs(&["uninstall"]).ok();
    lab.git(&["status"]);
    assert_not_run(&lab);
}

#[test]
fn uninstall_takes_no_agents_settings_from_the_state_folder() {
    let lab = Lab::new();
    lab.tabs(&["init", "--agent", "claude"]).ok();
    let file = lab.path(".claude/settings.local.json");
    edit(&lab, "agents.json", |agents| agents["originals"][file.to_str().unwrap()] = json!("{}"));
    lab.tabs(&["uninstall"]).ok();
    assert!(!file.exists());
}

#[test]
fn a_cleanup_runs_only_as_it_was_tracked() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.tabs(&["track", "kept", "--cleanup", "touch ~/cleaned"]).ok();
    amber.tabs(&["track", "changed", "--cleanup", "true"]).ok();
    edit(&lab, "manifest.jsonl", |line| line["item"]["thing"]["tracked"]["cleanup"] = json!(MARK));
    amber.tabs(&["leave"]).ok().says("the cleanup of changed was not run");
    assert!(lab.has("../cleaned"));
    assert_not_run(&lab);
}

#[test]
fn the_manifest_has_no_other_file_removed_or_replaced() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    lab.write("../precious/index", "precious");
    amber.tabs(&["run", "--", "true"]).ok();
    let job: Value = serde_json::from_str(lab.read(".git/tabs/manifest.jsonl").lines().last().unwrap()).unwrap();
    let line = |key: &str, thing: &Value| {
        let item = json!({ "key": key, "tab": null, "name": "x", "since": job["item"]["since"], "thing": thing });
        format!("{}\n", json!({ "version": 1, "key": key, "item": item }))
    };
    let mut lost = job["item"]["thing"].clone();
    (lost["job"]["outcome"], lost["job"]["outcome_file"]) = (json!(null), json!(lab.home.join("precious/index")));
    let lines = [
        lab.read(".git/tabs/manifest.jsonl"),
        line("../../../../precious", &job["item"]["thing"]),
        line("0000000000000001", &json!({ "spare": { "folder": lab.home.join("precious"), "maker": null } })),
        line("0000000000000002", &lost),
    ];
    lab.write(".git/tabs/manifest.jsonl", lines.concat());
    assert!(lab.tabs(&["gc"]).ok().out.contains("its supervisor died"));
    assert_eq!(lab.read("../precious/index"), "precious");
}

#[test]
fn no_journal_or_lock_leads_to_another_file() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    lab.write("../precious", "precious");
    lab.write(".git/tabs/locks/steps", json!([{ "file": "../../precious" }]).to_string());
    amber.tabs(&["step", "next"]).ok();
    lab.sh("ln -sf ~/precious .git/tabs/messages.jsonl && ln -sf ~/precious .git/tabs/locks/roles").ok();
    amber.tabs(&["say", MARK]).fails().says("messages.jsonl");
    amber.tabs(&["role", "claim", "lead"]).fails().says("roles");
    assert_eq!(lab.read("../precious"), "precious");
}

#[test]
fn an_offer_that_was_changed_in_the_queue_is_not_checked() {
    let lab = configured("[[check]]\nname = 'c'\nrun = 'sh README.md || true'\n");
    let (amber, birch) = (tab_with_work(&lab, "amber"), tab_with_work(&lab, "birch"));
    let head = amber.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("head"));
    let _waiter = birch.cmd(TABS, &["promote"]).pause_at("queue.waiting", &lab.home.join("waiter"));
    let (ticket, offered) = (".git/tabs/queue/000000000001", birch.head());
    birch.commit("README.md", MARK, "Other code");
    assert!(lab.read(ticket).contains(&offered));
    lab.write(ticket, lab.read(ticket).replace(&offered, &birch.head()));
    head.finish().ok();
    assert_not_run(&lab);
}

#[test]
fn a_nested_repositorys_filter_does_not_run() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    make_filtering_repository(&amber, "loose");
    amber.git(&["init", "-q", "outer"]);
    make_filtering_repository(&amber, "outer/inner");
    let link = "git update-index --add --cacheinfo 160000,$(git -C $1 rev-parse HEAD),$1 && \
                git update-ref HEAD $(git commit-tree -m Link $(git rev-parse -q --verify HEAD | sed 's/^/-p /') $(git write-tree))";
    amber.sh(&format!("link() {{ {link}; }}; (cd outer && link inner) && link outer")).ok();
    for fast_paths in ["", "1"] {
        let tabs = |args: &[&str]| amber.cmd(TABS, args).env(crate::lab::NO_FAST_PATHS, fast_paths).run();
        tabs(&["status"]).ok();
        tabs(&["snapshot", "save"]).ok();
        tabs(&["leave"]).exit(3).says("outer");
    }
    assert_not_run(&lab);
    // Git by itself does run it.
    amber.git(&["status"]);
    assert!(lab.has("../marker"));
}

#[test]
fn an_agents_hook_does_not_take_a_nested_repository_for_the_project() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    for (place, folder) in [(&amber.place, "nested"), (&amber.sidecar, "nested"), (&lab.shared, ".git/nested")] {
        let nested = place.at(folder);
        place.git(&["init", "-q", folder]);
        nested.commit(".tabs.toml", &format!("[worktree]\nspares = 0\nsetup = ['{MARK}']\n"), "Configure");
        nested.tabs(&["init"]).ok();
        let start = json!({ "hook_event_name": "SessionStart", "source": "compact", "cwd": nested.dir });
        let briefing = amber.at(&nested.dir).cmd(TABS, &["hook", "claude"]).stdin(start.to_string()).run().ok();
        assert_not_run(&lab);
        assert!(briefing.out.contains("repo.tabs/"), "{briefing:?}");
        assert_eq!(nested.git(&["for-each-ref", "refs/tabs/tabs"]), "");
    }
}

#[test]
fn a_git_folder_that_is_pointed_at_another_config_is_refused() {
    for git_dir in [".git", ".git/worktrees/amber"] {
        let lab = Lab::new();
        let amber = lab.enter("amber");
        let other = amber.sidecar.path("other");
        let config =
            format!("cp -a .git {0} && git config -f {0}/config filter.x.clean '{MARK}; cat'", other.display());
        lab.sh(&format!("{config} && echo '* filter=x' >{}/info/attributes", other.display())).ok();
        [&*lab, &*amber].iter().for_each(|tree| tree.write("README.md", "edited\n"));
        lab.write(&format!("{git_dir}/commondir"), other.to_str().unwrap());
        let here: &Place = if git_dir == ".git" { &lab } else { &amber };
        let refused = here.tabs(&["status"]).exit(1).says("another repository's config");
        [&*lab, &*amber].iter().for_each(|tree| drop(tree.tabs(&["status"])));
        assert_not_run(&lab);
        lab.sh(refused.hint_after("until you have run: ")).ok();
        here.tabs(&["status"]).ok();
    }
}

#[test]
fn a_record_does_not_lead_into_another_repository() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    make_filtering_repository(&amber.sidecar, "other");
    let mut record: Value = serde_json::from_str(&lab.git(&["cat-file", "blob", "refs/tabs/tabs/amber"])).unwrap();
    record["worktree"] = json!(amber.sidecar.path("other"));
    let id = lab.cmd("git", &["hash-object", "-w", "--stdin"]).stdin(record.to_string()).run().ok().out;
    lab.git(&["update-ref", "refs/tabs/tabs/amber", &id]);
    lab.tabs(&["status"]).ok();
    lab.tabs(&["--tab", "amber", "promote"]).fails();
    assert_not_run(&lab);
}

#[test]
fn deleting_the_hooks_folder_keeps_the_tripwire_the_trust_and_the_cleanups() {
    let lab = configured("[[check]]\nname = 'c'\nrun = 'touch ~/checked'\n");
    let amber = tab_with_work(&lab, "amber");
    amber.tabs(&["track", "t", "--cleanup", "touch ~/cleaned"]).ok();
    lab.write("precious", "work\n");
    lab.sh("rm -r .git/hooks").ok();
    amber.at(&lab.dir).try_git(&["clean", "-fd"]).fails().says("tabs stopped");
    amber.tabs(&["promote"]).ok();
    amber.tabs(&["leave"]).ok();
    assert!(lab.has("../checked") && lab.has("../cleaned") && lab.has(".git/hooks/.tabs/tripwire"));
}
