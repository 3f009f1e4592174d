//! Entering, resuming and evicting tabs, and telling who is calling.

use std::fs::File;
use std::io::Write;

use serde_json::Value;

use crate::lab::{Lab, Owner, Place, Ran, Running, TABS, Tab, all_at_once, wait_until};

/// A long-lived shell or agent that runs the lines it is sent, and ends when its pipe closes.
struct Terminal {
    pipe: File,
    folder: Place,
    _process: Option<Running>,
}

impl Terminal {
    /// `start` gets the line that starts `program`.
    fn open(lab: &Lab, name: &str, program: &str, start: impl FnOnce(&str) -> Option<Running>) -> Self {
        let folder: Place = lab.at(lab.home.join(name));
        folder.write_executable("claude", "#!/bin/sh\nwhile read -r line; do eval \"$line\"; done\n");
        folder.cmd("mkfifo", &["in"]).run().ok();
        let pipe: File = File::options().read(true).write(true).open(folder.path("in")).unwrap();
        let process: Option<Running> = start(&format!("{program} <~/{name}/in"));
        let terminal: Self = Self { pipe, folder, _process: process };
        terminal.run("true").ok();
        terminal
    }

    fn shell(lab: &Lab, name: &str) -> Self {
        Self::open(lab, name, "sh", |line| Some(lab.cmd("sh", &["-c", &format!("exec {line}")]).spawn()))
    }

    /// An agent started from this terminal.
    fn agent(&self, lab: &Lab, name: &str) -> Self {
        Self::open(lab, name, &format!("~/{name}/claude"), |line| {
            self.run(&format!("{line} & true")).ok();
            None
        })
    }

    fn run(&self, line: &str) -> Ran {
        self.folder.write("code", "");
        let to: String = format!("'{}'", self.folder.dir.display());
        writeln!(&self.pipe, "{{ {line}; }} </dev/null >{to}/out 2>{to}/err; echo $? >{to}/code").unwrap();
        wait_until(line, || self.folder.read("code").ends_with('\n'));
        let [code, out, err] = ["code", "out", "err"].map(|name| self.folder.read(name).trim_end().to_owned());
        Ran { line: line.to_owned(), code: code.parse().ok(), out, err }
    }

    fn whoami(&self) -> String {
        self.run("tabs whoami").ok().out
    }

    fn pid(&self) -> u64 {
        self.run("echo $$").out.parse().unwrap()
    }
}

/// Everything that a failed command must leave as it was.
pub fn state(lab: &Lab) -> String {
    let files: &str = "find .. -name .git -prune -o -print | sort";
    lab.sh(&format!("git for-each-ref; git worktree list; cat .git/config; ls .git/hooks; {files}")).ok().out
}

#[test]
fn enter_makes_a_worktree_a_branch_and_a_sidecar_without_set_up() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter_with("a", &["--task", "認証 を 直す"]);
    assert_eq!(tab.dir, lab.home.join("repo.tabs/a"));
    assert_eq!(tab.git(&["branch", "--show-current"]), "tabs/a");
    for name in ["README.md", "step-claims.json", "drafts", "scan-outputs", "ledger-preview"] {
        assert!(lab.has(&format!("data/tabs/a/{name}")), "{name}");
    }
    assert_eq!(tab.json(&["whoami"])["task"], "認証 を 直す");
    assert!(lab.git(&["worktree", "list"]).contains("locked"));
    lab.assert_sound();
}

#[test]
fn a_sidecar_only_tab_can_get_a_worktree_later() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    assert!(tab.json(&["whoami"])["worktree"].is_null() && !lab.has("../repo.tabs"));
    let folder: String = lab.tabs(&["enter", "a", "--pid", &tab.owner.pid()]).ok().out;
    assert_eq!(lab.at(folder).read("src/b.txt"), "b\n");
}

#[test]
fn the_owner_is_the_shell_or_agent_above_a_passing_shell() {
    let lab: Lab = Lab::new();
    let (shell, other): (Terminal, Terminal) = (Terminal::shell(&lab, "shell"), Terminal::shell(&lab, "other"));
    for terminal in [&shell, &other.agent(&lab, "agent")] {
        let enter = || terminal.run("sh -c 'env sh -c \"tabs enter --json; true\"; true'").json();
        let (first, again): (Value, Value) = (enter(), enter());
        assert_eq!((&first["pid"], &first["resumed"]), (&terminal.pid().into(), &false.into()));
        assert_eq!((&again["id"], &again["resumed"]), (&first["id"], &true.into()));
        assert_eq!(first["id"], terminal.whoami());
    }
}

#[test]
fn the_caller_is_the_flag_then_the_variable_then_the_ancestor_then_the_folder() {
    let lab: Lab = Lab::new();
    let (a, _b): (Tab, Tab) = (lab.enter("a"), lab.enter("b"));
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("tabs whoami").exit(1).says("no tab");
    assert_eq!(shell.run("tabs -C data/tabs/a/drafts whoami").out, "a");
    shell.run("tabs enter mine && cd ../repo.tabs/a/src").ok();
    assert_eq!(shell.whoami(), "mine");
    assert_eq!(shell.run("TABS_ID=b tabs whoami").out, "b");
    assert_eq!(a.tabs(&["--tab", "b", "whoami"]).out, "b");
}

#[test]
fn the_folder_picks_among_one_owners_tabs() {
    let lab: Lab = Lab::new();
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("tabs enter lead && tabs enter sub && export TABS_ID=lead").ok();
    assert_eq!(shell.whoami(), "lead");
    assert_eq!(shell.run("tabs -C ../repo.tabs/sub whoami").out, "sub");
}

#[test]
fn the_first_agent_in_an_entered_shell_takes_its_tab_and_the_second_gets_its_own() {
    let lab: Lab = Lab::new();
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("cd \"$(tabs enter a)\" && export TABS_ID=a").ok();
    let (one, two): (Terminal, Terminal) = (shell.agent(&lab, "one"), shell.agent(&lab, "two"));
    assert_eq!(one.run("tabs role claim lead --json").ok().json()["holder"], "a");
    two.run("tabs role claim lead").exit(3);
    two.run("tabs role release lead").exit(3);
    assert_ne!(two.run("tabs step next --json").ok().json()["tab"], "a");
    assert_eq!(one.whoami(), "a");
    drop(one);
    two.run("tabs role claim lead --wait 2m").ok();
}

#[test]
fn only_one_agent_inherits_a_role_that_its_shell_claimed() {
    let lab: Lab = Lab::new();
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("tabs enter a && export TABS_ID=a && tabs role claim lead").ok();
    let (one, two): (Terminal, Terminal) = (shell.agent(&lab, "one"), shell.agent(&lab, "two"));
    one.run("tabs role check lead").ok();
    two.run("tabs role check lead").exit(3);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn an_older_agent_is_not_the_tab_that_a_younger_one_started_under_their_shared_id() {
    let lab: Lab = Lab::new();
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("export TABS_ID=a").ok();
    let older: Terminal = shell.agent(&lab, "older");
    // Start times are counted in clock ticks, and these two must differ.
    let start = |pid: &str| shell.run(&format!("cut -d' ' -f22 /proc/{pid}/stat")).out;
    wait_until("a clock tick", || start("self") != start(&older.pid().to_string()));
    let younger: Terminal = shell.agent(&lab, "younger");
    younger.run("tabs role claim lead").ok();
    older.run("tabs role claim lead").exit(3);
}

#[test]
fn agents_racing_under_one_new_id_get_a_tab_each() {
    let lab: Lab = Lab::new();
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("export TABS_ID=a").ok();
    let agents: Vec<Terminal> = (0..4).map(|index| shell.agent(&lab, &format!("agent{index}"))).collect();
    all_at_once(&agents, |agent| agent.run("tabs step next").ok());
    assert_eq!(lab.json(&["status"])["tabs"].as_array().unwrap().len(), 4);
}

#[test]
fn two_new_ids_from_one_shell_are_two_tabs() {
    let lab: Lab = Lab::new();
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("TABS_ID=a tabs role claim lead").ok();
    shell.run("TABS_ID=b tabs role claim lead").exit(3);
    assert_eq!(shell.run("TABS_ID=c tabs enter --json").ok().json()["id"], "c");
}

#[test]
fn a_command_runs_in_the_tab_as_its_owner() {
    let lab: Lab = Lab::new();
    let line: &str = "test \"$PWD\" = \"$TABS_WORKTREE\" -a -d \"$TABS_SCRATCH\" && tabs whoami && exit 9";
    assert_eq!(lab.tabs(&["enter", "a", "--", "sh", "-c", line]).exit(9).says("is alive").out, "a");
    assert_eq!(lab.json(&["status"])["tabs"][0]["liveness"], "dead");
    lab.tabs(&["enter", "b", "--", "no-such-program"]).exit(1).says("no-such-program");
    assert!(!lab.has("../repo.tabs/b"));
}

#[test]
fn a_live_tabs_id_is_refused_and_a_dead_ones_resumes_with_its_work() {
    let lab: Lab = Lab::new();
    let old: Tab = lab.enter("a");
    old.commit("done.txt", "done\n", "STEP 1 done");
    old.write("open.txt", "open\n");
    old.tabs(&["role", "claim", "lead"]).ok();
    lab.tabs(&["enter", "a"]).exit(3).says("is alive");
    old.owner.kill();
    let new: Tab = lab.enter("a");
    assert_eq!(new.read("done.txt") + &new.read("open.txt"), "done\nopen\n");
    new.commit("done.txt", "more\n", "STEP 1 more");
    new.tabs(&["role", "check", "lead"]).exit(3);
}

#[test]
fn of_many_owners_entering_one_id_one_gets_it() {
    let lab: Lab = Lab::new();
    let owners: Vec<Owner> = (0..8).map(|_| Owner::start()).collect();
    let mut codes: Vec<i32> =
        all_at_once(&owners, |owner| lab.tabs(&["enter", "a", "--pid", &owner.pid()]).code.unwrap());
    codes.sort();
    assert_eq!(codes, [0, 3, 3, 3, 3, 3, 3, 3]);
}

#[test]
fn a_deleted_worktree_is_checked_out_again_with_its_commits() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("done.txt", "done\n", "Done");
    std::fs::remove_dir_all(&tab.dir).unwrap();
    lab.tabs(&["enter", "a", "--pid", &tab.owner.pid()]).ok();
    assert_eq!(tab.read("done.txt") + &tab.git(&["status", "--porcelain"]), "done\n");
}

const POINTS: [&str; 3] = ["enter.recorded", "enter.registered", "enter.filled"];

#[test]
fn an_enter_that_fails_midway_leaves_nothing() {
    let lab: Lab = Lab::new();
    let before: String = state(&lab);
    for point in POINTS {
        lab.cmd(TABS, &["enter", "a"]).env("TABS_FAILPOINT", format!("{point}=error")).run().exit(1).says(point);
        assert_eq!(state(&lab), before, "{point}");
    }
}

#[test]
fn a_failed_enter_keeps_a_folder_and_a_branch_that_were_there() {
    let lab: Lab = Lab::new();
    lab.write("../repo.tabs/a/mine.txt", "mine");
    lab.git(&["branch", "tabs/b"]);
    let before: String = state(&lab);
    lab.tabs(&["enter", "a"]).exit(3).says("is not a worktree");
    lab.cmd(TABS, &["enter", "b"]).env("TABS_FAILPOINT", "enter.filled=error").run().exit(1);
    assert_eq!(state(&lab), before);
}

#[test]
fn an_enter_that_was_killed_is_finished_by_the_next() {
    let lab: Lab = Lab::new();
    for point in POINTS {
        lab.cmd(TABS, &["enter", point, "--", "true"]).kill_at(point);
        let tab: Tab = lab.enter(point);
        assert_eq!(tab.read("src/b.txt") + &tab.git(&["status", "--porcelain"]), "b\n");
    }
    lab.assert_sound();
}

#[test]
fn a_repository_that_tracks_its_sidecars_keeps_working() {
    let lab: Lab = Lab::new();
    lab.commit("data/tabs/old/step-claims.json", "{\"claims\": [{\"step\": 41}]}\n", "Track a sidecar");
    let (new, old): (Tab, Tab) = (lab.enter("new"), lab.enter("old"));
    assert_eq!([&new, &old].map(|tab| tab.tabs(&["step", "next"]).ok().out), ["42", "43"]);
    lab.assert_sound();
}

#[test]
fn only_a_tab_that_cannot_be_checked_is_evicted_and_the_log_says_why() {
    let lab: Lab = Lab::new();
    let _alive: Tab = lab.enter("alive");
    lab.tabs(&["evict", "alive", "--reason", "x"]).exit(3);
    lab.tabs(&["evict", "absent", "--reason", "x"]).exit(1);
    lab.tabs(&["enter", "lost", "--no-pid"]).ok();
    lab.write("../repo.tabs/lost/work.txt", "work");
    lab.tabs(&["enter", "lost"]).exit(4).says("tabs evict lost");
    lab.tabs(&["evict", "lost", "--reason", "箱 is gone"]).ok();
    assert!(lab.tabs(&["log", "-n", "1"]).ok().out.ends_with("declared tab lost dead: 箱 is gone"));
    assert_eq!(lab.enter("lost").read("work.txt"), "work");
}

#[test]
fn two_agents_that_only_commit_do_not_share_a_step() {
    let lab: Lab = Lab::new();
    let shell: Terminal = Terminal::shell(&lab, "shell");
    shell.run("cd \"$(tabs enter a)\" && export TABS_ID=a").ok();
    let (one, two): (Terminal, Terminal) = (shell.agent(&lab, "one"), shell.agent(&lab, "two"));
    one.run("git commit --allow-empty -m 'STEP 1'").ok();
    two.run("git commit --allow-empty -m 'STEP 1'").fails().says("worktree of tab a");
    lab.write(".tabs.toml", "[guard]\nmode = \"off\"\n");
    two.run("git commit --allow-empty -m 'STEP 1'").fails().says("held by tab a");
}
