//! Shared services, and outside things that a tab tracks.

use serde_json::{Value, json};

use crate::lab::system::is_running;
use crate::lab::{Tab, all_at_once, wait_until};
use crate::run::{Site, kill, row, stays};

fn attach(tab: &Tab, idle: &str, line: &str) -> Value {
    tab.json(&["service", "attach", "db", "--idle", idle, "--", "sh", "-c", line])
}

#[test]
fn simultaneous_attaches_start_one_process() {
    let site: Site = Site::new();
    let tabs: Vec<Tab> = (0..8).map(|number| site.enter_with(&format!("t{number}"), &["--sidecar-only"])).collect();
    let line: String = format!("echo started >> $HOME/starts; {}", stays("db"));
    let answers: Vec<Value> = all_at_once(&tabs, |tab| attach(tab, "1h", &line));
    let pid: u64 = site.pid("db");
    assert!(answers.iter().all(|answer| answer["pid"] == pid));
    assert_eq!(answers.iter().filter(|answer| answer["started"] == true).count(), 1);
    assert_eq!(site.notes().read("starts"), "started\n");
    assert_eq!(row(&site, "db")["users"].as_array().unwrap().len(), 8);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_service_outlives_its_starter_and_stops_by_itself_after_its_last_tab() {
    for dies in [false, true] {
        let site: Site = Site::new();
        let (one, two): (Tab, Tab) = (site.enter("one"), site.enter("two"));
        for tab in [&one, &two] {
            attach(tab, "100ms", &stays("db"));
        }
        one.tabs(&["stop", "db"]).exit(3).says("in use by two");
        one.tabs(&["leave"]).ok();
        assert!(is_running(site.pid("db")));
        assert_eq!(row(&two, "db")["users"], json!(["two"]));
        if dies {
            two.owner.kill()
        } else {
            drop(two.tabs(&["service", "detach", "db"]).ok())
        }
        wait_until("the service and its supervisor to end", || site.processes().is_empty());
        assert_eq!(row(&site, "db"), Value::Null);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_service_is_reused_within_its_idle_time() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    let first: Value = attach(&tab, "1h", &stays("db"));
    tab.tabs(&["service", "detach", "db"]).ok();
    tab.tabs(&["service", "detach", "db"]).exit(1);
    site.tabs(&["gc"]).ok();
    assert_eq!(attach(&tab, "1h", &stays("db"))["pid"], first["pid"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_service_that_daemonises_is_still_owned() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    site.write(".tabs.toml", "[run]\ngrace = 0\n");
    tab.json(&["service", "attach", "db", "--idle", "0", "--", "setsid", "-f", "sh", "-c", &stays("db")]);
    assert!(is_running(site.pid("db")));
    assert_eq!(row(&tab, "db")["state"], "running");
    tab.owner.kill();
    wait_until("the daemon and its supervisor to end", || site.processes().is_empty());
}

#[test]
fn a_service_that_died_is_shown_and_the_next_attach_starts_it_again() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    kill(attach(&tab, "1h", "exec sleep 600")["pid"].as_u64().unwrap());
    wait_until("the death to be seen", || row(&tab, "db")["reason"] == "failed");
    assert!(site.tabs(&["status"]).ok().out.contains("db (failed)"));

    let second: Value = attach(&tab, "1h", "exec sleep 600");
    kill(second["supervisor_pid"].as_u64().unwrap());
    assert!(tab.tabs(&["ps"]).ok().out.contains("lost"));
    assert_eq!(attach(&tab, "1h", "exec sleep 600")["started"], true);
    assert!(!is_running(second["pid"].as_u64().unwrap()));
    tab.tabs(&["service", "attach", "other", "--", "no-such-program"]).exit(1).says("cannot run");
}

#[test]
fn cleanups_run_newest_first_when_the_tab_leaves_unless_untracked() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    for name in ["a", "b", "c"] {
        tab.tabs(&["track", name, "--cleanup", &format!("echo {name} $TABS_ID >> $HOME/cleaned")]).ok();
    }
    tab.tabs(&["track", "a", "--cleanup", "true"]).exit(3);
    tab.tabs(&["untrack", "b"]).ok();
    tab.tabs(&["untrack", "b"]).exit(1);
    tab.tabs(&["leave"]).ok();
    assert_eq!(site.notes().read("cleaned"), "c one\na one\n");
    assert_eq!(site.json(&["ps", "--all"])["processes"], json!([]));
}

#[test]
fn a_failed_cleanup_is_kept_and_retried_until_it_works() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    tab.tabs(&["track", "task", "--cleanup", "rm $HOME/task"]).ok();
    tab.tabs(&["track", "hopeless", "--cleanup", "false"]).ok();
    tab.owner.kill();
    assert!(site.tabs(&["gc"]).ok().out.contains("kept tracked task of tab one: its cleanup failed"));
    assert!(row(&site, "task")["detail"].as_str().unwrap().contains("No such file"));
    site.notes().write("task", "");
    site.tabs(&["--tab", "one", "untrack", "hopeless"]).ok();
    assert!(site.tabs(&["gc"]).ok().out.contains("removed tracked task"));
    assert!(!site.notes().has("task"));
    assert_eq!(site.json(&["ps", "--all"])["processes"], json!([]));
}
