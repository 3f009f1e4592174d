//! Processes that a tab started without `tabs run`: only proof that they are its own allows a signal.

use serde_json::Value;

use crate::lab::system::{self, is_running};
use crate::lab::{Place, Ran, Running, TABS, Tab, wait_until};
use crate::run::{Site, detach, stays};

/// Runs a line as an agent's shell does, which gets the tab's variables only once it has started.
fn tool(tab: &Tab, line: &str) -> Running {
    let record = tab.try_git(&["cat-file", "-p", &format!("refs/tabs/tabs/{}", tab.id)]).ok().json();
    let mark = format!("{}@{}", tab.id, record["entered"].as_str().unwrap());
    tab.cmd("bash", &["-c", &format!("export TABS_RUN={mark}; {line}; exit $?")]).spawn()
}

fn run_tool(tab: &Tab, line: &str) -> Ran {
    tool(tab, line).finish().ok()
}

/// Returns a line that starts `program` under another name, and leaves its pid in `$HOME/NAME.pid`.
fn as_program(name: &str, program: &str, arguments: &str) -> String {
    format!("ln -s \"$(command -v {program})\" ~/{name}; ~/{name} {arguments} & echo $! >~/{name}.pid")
}

/// Waits until a process has got as far as running `name`.
fn started(site: &Site, file: &str, name: &str) -> u64 {
    let pid = site.pid(file);
    wait_until(name, || system::name_of(pid).unwrap() == name);
    pid
}

fn listed(place: &Place, flags: &[&str], spared: bool) -> Vec<u64> {
    let rows: Vec<Value> = place.json(&[&["ps"], flags].concat())["strays"].as_array().unwrap().clone();
    let mut pids: Vec<u64> =
        rows.iter().filter(|row| row["spared"].is_string() == spared).map(|row| row["pid"].as_u64().unwrap()).collect();
    pids.sort_unstable();
    pids
}

fn sorted(mut pids: Vec<u64>) -> Vec<u64> {
    pids.sort_unstable();
    pids
}

#[test]
fn what_nohup_an_ampersand_or_setsid_started_is_listed_and_ends_with_its_tab_alone() {
    for by_gc in [false, true] {
        let site = Site::new();
        let (amber, birch) = (site.enter("amber"), site.enter("birch"));
        let [one, two, three, other] = ["one", "two", "three", "other"].map(stays);
        run_tool(&amber, &format!("nohup sh -c '{one}' & (cd /; sh -c '{two}' &); setsid -f sh -c '{three}'"));
        run_tool(&birch, &format!("cd ../amber; sh -c '{other}' & true"));
        let pids = ["one", "two", "three"].map(|name| site.pid(name));
        let other = site.pid("other");
        detach(&amber, "job", "exec sleep 600");
        assert_eq!((listed(&amber, &[], false), listed(&birch, &[], false)), (sorted(pids.to_vec()), vec![other]));
        assert_eq!((listed(&site, &["--all"], false).len(), listed(&site, &[], false).len()), (4, 0));
        assert_eq!(amber.json(&["ps"])["processes"].as_array().unwrap().len(), 1);
        let table = amber.tabs(&["ps"]).ok().out;
        assert!(table.lines().any(|row| row.contains("stray") && row.contains(&pids[0].to_string())), "{table}");

        if by_gc {
            amber.owner.kill();
            let report = site.tabs(&["gc"]).ok().out;
            assert!(report.contains("removed 3 stray processes") && report.contains(&pids[0].to_string()), "{report}");
        } else {
            amber.tabs(&["leave"]).ok().says("ended 3 stray processes");
        }
        assert_eq!((pids.map(is_running), is_running(other)), ([false; 3], true));
    }
}

#[test]
fn a_loop_in_a_subshell_ends_with_its_children_even_those_that_drop_the_mark() {
    let site = Site::new();
    site.write(".tabs.toml", "[run]\ngrace = \"200ms\"\n");
    let amber = site.enter("amber");
    let line = format!("trap \"\" TERM; env -i HOME=$HOME sleep 600 & {}", stays("child"));
    run_tool(&amber, &format!("(echo $BASHPID >~/loop.pid; while :; do sh -c '{line}'; done) & true"));
    site.pid("child");
    amber.tabs(&["leave"]).ok();
    assert_eq!(site.processes(), Vec::<u64>::new());
}

#[test]
fn a_process_that_only_stands_in_the_folder_is_named_and_gets_no_signal() {
    let site = Site::new();
    let amber = site.enter("amber");
    // A tab's id is no proof either: a person's shell exports it.
    amber.sh(&format!("sh -c '{}' & true", stays("unproved"))).ok();
    let pid = site.pid("unproved");
    assert_eq!((listed(&amber, &[], true), listed(&amber, &[], false)), (vec![pid], vec![]));
    amber.tabs(&["leave"]).ok().says(&format!("(pid {pid}): it was left running, as it stands in the tab's folder"));
    assert!(is_running(pid));
}

#[test]
fn what_others_may_be_using_is_spared_with_all_below_it() {
    let site = Site::new();
    let amber = site.enter("amber");
    let names = ["tmux", "ssh-agent", "vim", "claude"];
    for name in names {
        let below = stays(&format!("below-{name}")).replace('$', "\\$").replace('"', "");
        run_tool(&amber, &as_program(name, "sh", &format!("-c 'sh -c \"{below}\"; true'")));
    }
    run_tool(&amber, "mkfifo ~/keys; sh 0<>~/keys & echo $! >~/shell.pid");
    let tops: Vec<u64> =
        names.iter().map(|name| started(&site, name, name)).chain([started(&site, "shell", "sh")]).collect();
    let below = names.map(|name| site.pid(&format!("below-{name}")));
    assert_eq!((listed(&amber, &[], true), listed(&amber, &[], false)), (sorted(tops.clone()), vec![]));
    amber.owner.kill();
    let report = site.tabs(&["gc"]).ok().out;
    assert!(
        tops.iter().all(|pid| report.contains(&format!("(pid {pid}) of tab amber: it was left running"))),
        "{report}"
    );
    assert!(tops.iter().chain(&below).all(|pid| is_running(*pid)));
}

#[test]
fn another_tabs_owner_is_spared_though_it_has_the_mark() {
    let site = Site::new();
    let amber = site.enter("amber");
    site.notes().write("owner", format!("sh -c '{}' & echo $$ >~/owner.pid; wait", stays("child")));
    run_tool(&amber, "sh ~/owner & true");
    let pids = ["owner", "child"].map(|name| site.pid(name));
    site.tabs(&["enter", "birch", "--sidecar-only", "--pid", &pids[0].to_string()]).ok();
    amber.tabs(&["leave"]).ok();
    assert_eq!(pids.map(is_running), [true; 2]);
}

#[test]
fn leave_spares_its_own_command_line_but_not_what_that_put_in_the_background() {
    let site = Site::new();
    let amber = site.enter("amber");
    let line = format!(
        "sh -c '{}' & until test -s ~/early.pid; do :; done; tabs leave 2>&1 | cat | sh -c 'cat; echo whole'",
        stays("early")
    );
    let ran = run_tool(&amber, &line);
    assert!(
        ran.out.contains("ended 1 stray process") && ran.out.ends_with("whole") && !ran.out.contains("left running"),
        "{ran:?}"
    );
    assert!(!is_running(site.pid("early")));
}

#[test]
fn the_helpers_of_a_live_agent_stay_when_its_tab_leaves() {
    let site = Site::new();
    site.sh("ln -s \"$(command -v sh)\" ~/claude").ok();
    let leave = "until test -e ~/leave; do sleep 0.02; done; tabs leave && touch ~/left";
    let line = format!("sh -c '{}' </dev/null & setsid -f sh -c '{}'; {leave}; wait", stays("helper"), stays("orphan"));
    let _agent = site.cmd(TABS, &["enter", "a", "--", site.home.join("claude").to_str().unwrap(), "-c", &line]).spawn();
    let pids = ["helper", "orphan"].map(|name| site.pid(name));
    wait_until("the orphan", || listed(&site, &["--all"], false) == [pids[1]]);
    assert_eq!(listed(&site, &["--all"], true), Vec::<u64>::new());
    site.write("../leave", "");
    wait_until("the agent's own leave", || site.has("../left"));
    assert_eq!(pids.map(is_running), [true, false]);
}
