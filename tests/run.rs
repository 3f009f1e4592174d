//! `tabs run`, and the commands that look at or end what it started.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::lab::system::{self, is_running};
use crate::lab::{Lab, Place, Ran, Running, TABS, Tab, wait_until};

/// A shell line that says who it is in `$HOME/NAME.pid`, and then stays.
pub fn stays(name: &str) -> String {
    format!("echo $$ > \"$HOME/{name}.pid\"; exec sleep 600")
}

pub fn signal(pid: u64, name: &str) {
    Command::new("sh").args(["-c", &format!("kill -{name} {pid} 2>/dev/null")]).status().unwrap();
}

pub fn kill(pid: u64) {
    signal(pid, "KILL");
    wait_until("a killed process to end", || !is_running(pid));
}

/// The `ps` row of this name, or null.
pub fn row(place: &Place, name: &str) -> Value {
    let rows: Value = place.json(&["ps", "--all"]);
    rows["processes"].as_array().unwrap().iter().find(|row| row["name"] == name).cloned().unwrap_or_default()
}

/// Detaches a shell line, and returns its `ps` row.
pub fn detach(place: &Place, name: &str, line: &str) -> Value {
    place.json(&["run", "--detach", "--grace", "200ms", "--name", name, "--", "sh", "-c", line])
}

/// A lab that ends its own processes, which it tells by their `HOME`.
pub struct Site(Lab);

impl Site {
    pub fn new() -> Self {
        Self(Lab::new())
    }

    pub fn processes(&self) -> Vec<u64> {
        system::with_home(&self.home)
    }

    /// `$HOME`, where commands leave word without dirtying a tree.
    pub fn notes(&self) -> Place {
        self.at(&self.home)
    }

    /// Waits for `$HOME/NAME.pid`.
    pub fn pid(&self, name: &str) -> u64 {
        let read = || fs::read_to_string(self.home.join(format!("{name}.pid"))).ok()?.strip_suffix('\n')?.parse().ok();
        wait_until(name, || read().is_some());
        read().unwrap()
    }
}

impl std::ops::Deref for Site {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.processes().into_iter().for_each(|pid| signal(pid, "KILL"));
    }
}

/// The exit code and the outcome.
fn run(place: &Place, flags: &[&str], line: &str) -> (i32, Value) {
    let ran: Ran = place.tabs(&[&["--json", "run"], flags, &["--", "sh", "-c", line]].concat());
    (ran.code.unwrap(), ran.json())
}

#[test]
fn a_timed_out_job_leaves_nothing_that_could_write_a_late_result() {
    let site: Site = Site::new();
    let flags: [&str; 6] = ["--timeout", "500ms", "--result", "late.json", "--outcome", "outcome.json"];
    let (code, outcome) = run(&site, &flags, "(sleep 600; echo {} > late.json) & wait");
    assert_eq!((code, &outcome["reason"], &outcome["result_exists"]), (124, &json!("timeout"), &json!(false)));
    assert!(outcome["elapsed_ms"].as_u64().unwrap() >= 500);
    assert_eq!(serde_json::from_str::<Value>(&site.read("outcome.json")).unwrap(), outcome);
    assert!(site.processes().is_empty() && !site.has("late.json"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_writer_is_dead_when_its_job_returns_however_it_hid() {
    for line in [
        "sh writer & wait",
        "setsid sh writer & wait",
        "(setsid sh writer &); sleep 600",
        "(setsid env -i HOME=$HOME sh writer &); sleep 600",
        "trap '' TERM; sh writer & wait",
    ] {
        let site: Site = Site::new();
        site.write("writer", "echo $$ > $HOME/writer.pid; sleep 600 && echo {} > late.json");
        let job: Running = site.cmd(TABS, &["--json", "run", "--grace", "200ms", "--", "sh", "-c", line]).spawn();
        let writer: u64 = site.pid("writer");
        signal(job.pid().into(), "TERM");
        assert_eq!(job.finish().fails().json()["reason"], "stopped", "{line}");
        assert!(!is_running(writer) && site.processes().is_empty() && !site.has("late.json"), "{line}");
    }
}

#[test]
fn children_get_the_grace_period_to_write_the_result_and_no_longer() {
    let site: Site = Site::new();
    let late: &str = "(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; echo {} > r.json) &";
    let (code, outcome) = run(&site, &["--grace", "10m", "--result", "r.json"], late);
    assert_eq!((code, &outcome["result_exists"]), (0, &json!(true)));
    let (code, outcome) = run(&site, &["--grace", "200ms", "--result", "s.json"], "(sleep 600 && echo {} > s.json) &");
    assert_eq!((code, &outcome["reason"]), (125, &json!("missing")));
    assert!(site.processes().is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn processes_that_the_shell_started_before_becoming_tabs_are_not_the_jobs() {
    let site: Site = Site::new();
    site.write("server", stays("server"));
    site.write("own", stays("own"));
    let job: &str = "setsid sh own & until [ -s $HOME/own.pid ]; do sleep 0.02; done";
    site.sh(&format!("sh server & exec tabs run --grace 100ms -- sh -c '{job}'")).ok();
    assert!(is_running(site.pid("server")) && !is_running(site.pid("own")));
}

#[test]
fn what_a_job_detaches_for_another_tab_outlives_it() {
    let site: Site = Site::new();
    let (one, two): (Tab, Tab) = (site.enter("one"), site.enter("two"));
    let line: &str = "tabs --tab two run --detach --name theirs -- sleep 600 && tabs service attach db -- sleep 600";
    assert_eq!(run(&one, &["--grace", "100ms"], line).0, 0);
    assert_eq!([&row(&two, "theirs")["state"], &row(&one, "db")["state"]], ["running"; 2]);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn streams_environment_and_exit_codes_are_the_commands_own() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    let line: &str = "cat; test -d \"$TABS_SCRATCH\" && echo $TABS_ID >&2; exit 42";
    let ran: Ran = tab.cmd(TABS, &["run", "--", "sh", "-c", line]).stdin("in\n").run().exit(42);
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("in", "one"));
    tab.tabs(&["run", "--", "sh", "-c", "kill -KILL $$"]).exit(137);
    tab.tabs(&["run", "--", "no-such-program"]).exit(127).says("cannot run no-such-program");
    tab.tabs(&["run", "--", "./README.md"]).exit(126);
    tab.tabs(&["run", "--detach", "--", "no-such-program"]).exit(1).says("cannot run");
    assert_eq!(tab.sh("tabs run -- yes | head -1").ok().out, "y");
}

#[test]
fn each_way_of_ending_has_its_reason_and_is_journalled() {
    let site: Site = Site::new();
    let cases: [(&[&str], &str, i32, &str); 9] = [
        (&[], "true", 0, "ok"),
        (&[], "echo 'usage limit reached; Request timed out; Invalid API key'", 0, "ok"),
        (&[], "exit 3", 3, "failed"),
        (&["--timeout", "100ms"], "sleep 600", 124, "timeout"),
        (&["--stall", "100ms"], "echo once; sleep 600", 124, "stalled"),
        (&["--result", "r"], "true", 125, "missing"),
        (&[], "echo 'Invalid API key' >&2; exit 1", 1, "early_error"),
        (&["--result", "r"], "echo 'Claude AI usage limit reached'", 125, "usage_limit"),
        (&[], "echo 'API Error: Request timed out.'; exit 2", 2, "cli_timeout"),
    ];
    for (flags, line, code, reason) in cases {
        let (found, outcome) = run(&site, flags, line);
        assert_eq!((found, &outcome["reason"]), (code, &json!(reason)), "{line}");
    }
    let journal: String = site.read(".git/tabs/outcomes.jsonl");
    let reasons: Vec<Value> =
        journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["reason"].clone()).collect();
    assert_eq!(reasons, cases.map(|case| case.3));
}

#[test]
fn configured_patterns_replace_the_defaults() {
    let site: Site = Site::new();
    site.write(".tabs.toml", "[run.patterns]\nusage_limit = ['out of \\w+']\n");
    assert_eq!(run(&site, &[], "echo Out of tokens; exit 1").1["reason"], "usage_limit");
    assert_eq!(run(&site, &[], "echo usage limit reached; exit 1").1["reason"], "failed");
}

#[test]
fn only_a_fresh_result_that_is_not_empty_counts() {
    let site: Site = Site::new();
    site.write("r.json", "{}\n");
    for (line, reason) in [("true", "missing"), ("echo {} > r.json", "ok"), (": > r.json", "missing")] {
        assert_eq!(run(&site, &["--result", "r.json"], line).1["reason"], reason, "{line}");
    }
}

#[test]
fn output_or_a_growing_result_is_no_stall() {
    let site: Site = Site::new();
    // The time-out can only be reached by outlasting the stall limit.
    let flags: [&str; 6] = ["--stall", "2s", "--timeout", "3s", "--result", "r"];
    for line in ["while :; do echo .; sleep 0.05; done", "while :; do echo . >> r; sleep 0.05; done"] {
        assert_eq!(run(&site, &flags, line).1["reason"], "timeout", "{line}");
    }
}

#[test]
fn time_spent_suspended_is_no_stall() {
    let site: Site = Site::new();
    let line: &str = "sleep 0.2; kill -STOP $PPID; sleep 2.5; kill -CONT $PPID; sleep 0.2";
    assert_eq!(run(&site, &["--stall", "2s"], line).1["reason"], "ok");
}

#[test]
fn an_outcome_names_its_limits_and_their_sources() {
    let site: Site = Site::new();
    site.write(".tabs.toml", "[run]\ntimeout = '1h'\nstall = '10m'\n");
    let limits: Value = json!({
        "timeout": { "ms": 1_200_000, "source": "flag" },
        "stall": { "ms": 600_000, "source": "config" },
        "grace": { "ms": 3_000, "source": "default" },
    });
    assert_eq!(run(&site, &["--timeout", "20m"], "true").1["limits"], limits);
    site.tabs(&["run", "--timeout", "10m", "--", "touch", "ran"]).exit(2).says("(config) could never fire");
    assert!(!site.has("ran"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_detached_job_is_listed_read_awaited_and_stopped_by_its_own_tab() {
    let site: Site = Site::new();
    let (one, two): (Tab, Tab) = (site.enter("one"), site.enter("two"));
    detach(&one, "short", "echo hello; exit 7");
    one.tabs(&["wait", "short"]).exit(7);
    assert_eq!(one.tabs(&["logs", "short"]).ok().out, "hello");
    assert!(site.tabs(&["status"]).ok().out.contains("short (failed)"));

    let pid: u64 = detach(&one, "long", &stays("long"))["pid"].as_u64().unwrap();
    assert_eq!(site.pid("long"), pid);
    one.tabs(&["run", "--name", "long", "--", "true"]).exit(3);
    assert_eq!(two.json(&["ps"])["processes"], json!([]));
    two.tabs(&["stop", "long"]).exit(1);
    assert_eq!(row(&two, "long")["state"], "running");
    assert_eq!(one.json(&["stop", "long"])["reason"], "stopped");
    assert!(!is_running(pid));
}

#[test]
fn an_unnamed_job_does_not_take_the_name_of_one_that_may_be_waited_for() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    let name: String = tab.tabs(&["run", "--detach", "--", "sh", "-c", "exit 7"]).ok().out;
    tab.tabs(&["wait", &name]).exit(7);
    tab.tabs(&["run", "--", "sh", "-c", "true"]).ok();
    tab.tabs(&["wait", &name]).exit(7);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_job_whose_first_process_ends_at_once_can_still_be_stopped() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    for _ in 0..5 {
        let row: Value =
            tab.json(&["run", "--detach", "--name", "d", "--grace", "1m", "--", "setsid", "-f", "sleep", "600"]);
        assert_eq!(row["state"], "running");
        assert_eq!(tab.json(&["stop", "d"])["reason"], "stopped");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_job_whose_supervisor_was_killed_is_lost_and_swept_up() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    let job: Value = detach(&tab, "job", &format!("(setsid sh -c '{}' &); sleep 600; touch late", stays("hidden")));
    site.pid("hidden");
    kill(job["supervisor_pid"].as_u64().unwrap());
    assert!(site.tabs(&["status"]).ok().out.contains("job (lost)"));
    assert_eq!(tab.tabs(&["--json", "wait", "job"]).exit(125).json()["reason"], "lost");
    assert!(site.processes().is_empty() && !tab.has("late"));
}

#[test]
fn a_job_is_on_record_before_it_exists() {
    let site: Site = Site::new();
    site.cmd(TABS, &["run", "--name", "early", "--", "touch", "ran"]).kill_at("run.recorded");
    assert_eq!(row(&site, "early")["state"], "lost");
    assert!(!site.has("ran"));
}

#[test]
fn the_manifest_survives_a_torn_line_and_is_compacted() {
    let site: Site = Site::new();
    let tab: Tab = site.enter("one");
    let path: &str = ".git/tabs/manifest.jsonl";
    tab.tabs(&["track", "before", "--cleanup", "true"]).ok();
    site.write(path, site.read(path) + "{\"key\":\"torn\",\"it");
    tab.tabs(&["track", "after", "--cleanup", "true"]).ok();
    tab.sh("for i in $(seq 60); do tabs track x --cleanup true && tabs untrack x || exit 1; done").ok();
    assert!(site.read(path).lines().count() < 80 && !site.read(path).contains("torn"));
    assert_eq!([&row(&tab, "before")["kind"], &row(&tab, "after")["kind"]], ["tracked"; 2]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_flood_of_output_costs_little_memory_and_a_capped_log() {
    let site: Site = Site::new();
    let line: &str = "head -c 200000000 /dev/zero; echo; grep VmHWM /proc/$PPID/status";
    let count: String = site.sh(&format!("tabs run --name flood -- sh -c '{line}' | wc -c")).ok().out;
    assert!(count.trim().parse::<u64>().unwrap() > 200_000_000);
    let log: String = site.tabs(&["logs", "flood"]).ok().out;
    assert!(log.len() <= 8 << 20);
    let peak_kb: u64 = log.rsplit_once("VmHWM:").unwrap().1.trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak_kb < 50_000, "{peak_kb} kB");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn on_a_terminal_the_command_reads_the_keyboard_and_ctrl_c_ends_its_tree() {
    for flags in ["", "--outcome outcome.json"] {
        let site: Site = Site::new();
        let job: String = format!(
            "[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && read typed && echo $typed > typed; setsid -f sleep 600; {}",
            stays("job")
        );
        site.write("job", job);
        let keys: &str = "echo hello; until [ -s $HOME/job.pid ]; do sleep 0.02; done; printf '\\003'";
        // A test runner in the background of a script has SIGINT ignored, and would pass that on.
        let terminal: String =
            format!("env --default-signal=INT script -qec 'exec tabs run --grace 100ms {flags} -- sh job' /dev/null");
        site.sh(&format!("({keys}) | {terminal}")).exit(130);
        assert_eq!(site.read("typed"), "hello\n");
        assert!(site.processes().is_empty());
    }
}
