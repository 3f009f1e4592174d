//! Cleaning up after dead tabs.

use serde_json::{Value, json};

use crate::lab::system::is_running;
use crate::lab::{Lab, Owner, Running, TABS, Tab, wait_until};
use crate::run::{Site, detach, kill, row, stays};

fn ids(site: &Site) -> Vec<Value> {
    site.json(&["status"])["tabs"].as_array().unwrap().iter().map(|tab| tab["id"].clone()).collect()
}

/// Leaves a job running with nobody to stop it.
fn orphan(tab: &Tab, job: &Value) {
    kill(job["supervisor_pid"].as_u64().unwrap());
    tab.owner.kill();
}

#[test]
fn a_job_ends_with_its_tab_with_no_later_command() {
    let site: Site = Site::new();
    let (one, two): (Tab, Tab) = (site.enter("one"), site.enter("two"));
    let [first, second] = [&one, &two].map(|tab| detach(tab, "job", "sleep 600")["pid"].as_u64().unwrap());
    one.tabs(&["leave"]).ok();
    assert!(!is_running(first) && is_running(second));
    two.owner.kill();
    wait_until("the job to end", || site.processes().is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn gc_ends_the_orphans_of_a_killed_supervisor_and_no_other_tabs() {
    let site: Site = Site::new();
    let (dead, live): (Tab, Tab) = (site.enter("dead"), site.enter("live"));
    let line =
        |name: &str| format!("trap '' TERM; (setsid sh -c '{}' &); exec env -i HOME=$HOME sleep 600", stays(name));
    let (doomed, spared): (Value, Value) = (detach(&dead, "job", &line("dead")), detach(&live, "job", &line("live")));
    let pids = |job: &Value, name: &str| [job["pid"].as_u64().unwrap(), site.pid(name)];
    let (doomed_pids, spared_pids) = (pids(&doomed, "dead"), pids(&spared, "live"));
    dead.tabs(&["role", "claim", "lead"]).ok();
    orphan(&dead, &doomed);
    assert_eq!(doomed_pids.map(is_running), [true; 2]);
    assert!(site.tabs(&["gc"]).ok().out.contains("removed role lead of tab dead"));
    assert_eq!((doomed_pids.map(is_running), spared_pids.map(is_running)), ([false; 2], [true; 2]));
    assert_eq!(ids(&site), ["live"]);
}

#[test]
fn a_process_that_reuses_a_recorded_pid_gets_no_signal() {
    let site: Site = Site::new();
    let (tab, bystander): (Tab, Owner) = (site.enter("one"), Owner::start());
    let job: Value = detach(&tab, "job", "exec sleep 600");
    orphan(&tab, &job);
    kill(job["pid"].as_u64().unwrap());
    let mut manifest: String = site.read(".git/tabs/manifest.jsonl");
    for pid in [&job["pid"], &job["supervisor_pid"]] {
        // The extra digit gives the record another start time than the bystander's.
        let recorded: String = format!("\"pid\":{pid},\"start\":");
        assert!(manifest.contains(&recorded));
        manifest = manifest.replace(&recorded, &format!("\"pid\":{},\"start\":1", bystander.pid()));
    }
    site.write(".git/tabs/manifest.jsonl", manifest);
    assert!(site.tabs(&["gc"]).ok().out.contains("removed process job"));
    assert!(is_running(bystander.pid().parse().unwrap()));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_setsid_server_started_under_enter_ends_with_its_tab_alone() {
    let site: Site = Site::new();
    let server = |name: &str| format!("setsid -f sh -c '{}'", stays(name));
    let enter = |id: &str, more: &str| -> Running {
        site.cmd(TABS, &["enter", id, "--", "sh", "-c", &format!("{}; {more} exec sleep 600", server(id))]).spawn()
    };
    let _inner: Tab = site.enter("inner");
    let _live: Running = enter("live", "");
    let dead: Running = enter("dead", &format!("TABS_ID=inner {};", server("inner")));
    let servers: [u64; 3] = ["dead", "live", "inner"].map(|name| site.pid(name));
    drop(dead);
    assert!(site.tabs(&["gc", "--dry-run"]).ok().out.contains("would remove 1 stray process of tab dead"));
    assert_eq!(servers.map(is_running), [true; 3]);
    site.tabs(&["gc"]).ok();
    assert_eq!(servers.map(is_running), [false, true, true]);
}

#[test]
fn unlanded_work_and_tabs_that_may_be_alive_are_kept_and_listed() {
    let site: Site = Site::new();
    let tabs: [Tab; 4] = ["dirty", "ahead", "draft", "scan"].map(|id| site.enter(id));
    tabs[0].write("new.txt", "work");
    tabs[1].commit("new.txt", "work", "Work");
    tabs[2].sidecar.write("drafts/new.txt", "work");
    tabs[3].sidecar.write("scan-outputs/new.json", "work");
    tabs.iter().for_each(|tab| tab.owner.kill());
    site.tabs(&["enter", "unknown", "--no-pid"]).ok();
    site.tabs(&["--tab", "unknown", "run", "--detach", "--name", "job", "--", "sleep", "600"]).ok();
    let report: String = site.tabs(&["gc"]).ok().out;
    for line in [
        "dirty: it has uncommitted changes (new.txt)",
        "ahead: it has unlanded commits",
        "draft: it has unpromoted files",
        "scan: it has unpromoted files",
        "unknown: it may be alive",
    ] {
        assert!(report.contains(&format!("kept tab {line}")), "{report}");
    }
    assert_eq!((ids(&site).len(), tabs[0].read("new.txt").as_str()), (5, "work"));
    assert_eq!(row(&site, "job")["state"], "running");
}

#[test]
fn squash_merged_work_counts_as_landed_unless_it_has_one_more_commit() {
    let site: Site = Site::new();
    let tabs: [Tab; 2] = ["merged", "more"].map(|id| site.enter(id));
    for tab in &tabs {
        tab.commit(&tab.id, "1", "First");
        tab.commit(&tab.id, "2", "Second");
        site.commit(&tab.id, "2", "Squashed");
    }
    tabs[1].commit("extra", "3", "Third");
    tabs.iter().for_each(|tab| tab.owner.kill());
    site.tabs(&["gc"]).ok();
    assert_eq!(ids(&site), ["more"]);
    assert!(!tabs[0].dir.exists() && tabs[1].has("extra"));
}

#[test]
fn a_dry_run_names_what_gc_then_does_and_changes_nothing() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    tab.tabs(&["track", "task", "--cleanup", "touch $HOME/cleaned"]).ok();
    tab.tabs(&["role", "claim", "lead"]).ok();
    let job: Value = detach(&tab, "job", "exec sleep 600");
    orphan(&tab, &job);
    let files = || site.notes().sh("find . -type f -exec cksum {} + | sort").ok().out;
    let before: String = files();
    let planned: Value = site.json(&["gc", "--dry-run"]);
    assert_eq!(files(), before);
    assert!(is_running(job["pid"].as_u64().unwrap()));
    assert_eq!(site.json(&["gc"])["removed"], planned["removed"]);
    assert_eq!(planned["removed"].as_array().unwrap().len(), 4);
}

#[test]
fn enter_and_whoami_end_a_dead_tabs_processes_and_leave_its_folders_for_a_day() {
    let site: Site = Site::new();
    let [live, first, second, third] = ["live", "first", "second", "third"].map(|id| site.enter(id));
    let passes: [(&Tab, &dyn Fn()); 2] =
        [(&first, &|| drop(site.enter("new"))), (&second, &|| drop(live.tabs(&["whoami"]).ok()))];
    for (tab, pass) in passes {
        let job: Value = detach(tab, "job", "exec sleep 600");
        orphan(tab, &job);
        pass();
        assert!(!is_running(job["pid"].as_u64().unwrap()) && tab.has("README.md") && tab.sidecar.dir.exists());
    }
    assert!(site.tabs(&["gc", "--older-than", "1h"]).ok().out.contains("`tabs enter first` resumes it"));
    site.write(".tabs.toml", "[gc]\nafter = 0\n");
    third.owner.kill();
    live.tabs(&["whoami"]).ok();
    assert!(!third.dir.exists() && first.dir.exists(), "those seen dead before wait for the hourly round");
    site.sh("touch -t 200001010000 .git/tabs/gc-ran").ok();
    live.tabs(&["whoami"]).ok();
    assert_eq!(ids(&site), ["live"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_hundred_killed_tabs_leave_nothing_behind() {
    let site: Site = Site::new();
    for number in 0..100 {
        let tab: Tab = site.enter(&format!("t{number}"));
        let job: Value = detach(&tab, "job", "touch $TABS_SCRATCH/note; setsid -f sleep 600; sleep 600");
        site.notes().write(&format!("outside/{number}"), "");
        tab.tabs(&["track", "thing", "--cleanup", &format!("rm $HOME/outside/{number}")]).ok();
        if number % 2 == 0 { orphan(&tab, &job) } else { tab.owner.kill() }
    }
    assert_eq!(site.json(&["gc"])["kept"], json!([]));
    wait_until("the last supervisor to exit", || site.processes().is_empty());
    assert_eq!(site.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(site.git(&["branch", "--format=%(refname:short)"]), "main");
    assert!(ids(&site).is_empty() && !site.has("data") && !site.notes().has("repo.tabs"));
    assert_eq!(site.sh("find ../outside .git/tabs/logs -mindepth 1 2>/dev/null").out, "");
    assert_eq!(site.json(&["ps", "--all"])["processes"], json!([]));
    site.assert_sound();
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_sandbox_that_cannot_see_a_job_sends_it_no_signal() {
    let lab: Lab = Lab::new();
    let a: Tab = lab.enter("a");
    a.tabs(&["run", "--detach", "--name", "server", "--", "sleep", "600"]).ok();
    let sandboxed = |line: &str| a.cmd("unshare", &["-rpf", "--mount-proc", "sh", "-c", line]).run();
    sandboxed("tabs stop server").exit(4).says("another PID namespace");
    assert!(sandboxed("tabs gc").ok().out.contains("kept tab a"));
    assert_eq!(a.json(&["ps"])["processes"][0]["state"], "running");
    a.tabs(&["leave"]).ok();
}
