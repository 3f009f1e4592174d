//! A script under a program that `tabs` does not know is only a guess at the owner, so its end proves nothing.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use serde_json::json;

use crate::lab::{Lab, Place, Ran, wait_until};

/// A session program that `tabs` does not know, which runs each command as a script of its own.
pub struct Host {
    child: Child,
    output: BufReader<ChildStdout>,
    place: Place,
}

impl Host {
    pub fn start(lab: &Lab) -> Self {
        lab.sh("ln -sf \"$(command -v bash)\" ~/host").ok();
        let mut child = lab.cmd(lab.home.join("host").to_str().unwrap(), &["-s"]).spawn_piped();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, place: lab.at(&lab.home) }
    }

    pub fn script(&mut self, lines: &str) -> Ran {
        self.run("sh", &format!("{lines}\nexit $?\n"))
    }

    fn run(&mut self, interpreter: &str, script: &str) -> Ran {
        self.place.write("script", script);
        writeln!(self.child.stdin.as_mut().unwrap(), "{interpreter} ~/script </dev/null >~/out 2>~/err; echo $?")
            .unwrap();
        let mut code = String::new();
        self.output.read_line(&mut code).unwrap();
        let [out, err] = ["out", "err"].map(|name| self.place.read(name).trim_end().to_owned());
        Ran { line: script.to_owned(), code: code.trim().parse().ok(), out, err }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

const CLAIM: &str = "TABS_ID=a tabs --json role claim lead";

#[test]
fn the_claim_exits_5_and_no_rival_gets_the_role_when_the_script_ends() {
    let lab = Lab::new();
    let (mut first, mut second) = (Host::start(&lab), Host::start(&lab));
    let claim = first.script("tabs --json role claim lead").exit(5).says("only a script").json();
    let holder = claim["holder"].as_str().unwrap();
    assert_eq!(claim["status"], "degraded");
    assert!(lab.tabs(&["gc"]).ok().out.contains(&format!("kept tab {holder}: it may be alive")));
    let row = lab.json(&["status"])["tabs"][0].clone();
    assert_eq!(json!([row["liveness"], row["roles"]]), json!(["unknown", ["lead"]]));

    second.script("tabs role claim lead").exit(4).says(&format!("tabs evict {holder}"));
    second.script(&format!("tabs enter {holder}")).exit(4);
    let refused = first.script("tabs role claim lead").exit(4);
    assert!(first.script(refused.hint_after("name its tab:")).exit(5).out.ends_with("token 1"));
    first.script(&format!("tabs --tab {holder} role release lead")).ok();
    assert!(second.script("tabs role claim lead").exit(5).out.ends_with("token 2"));
}

#[test]
fn a_script_in_another_language_is_a_guess_too() {
    let lab = Lab::new();
    let mut host = Host::start(&lab);
    host.run("perl", "exit(system('tabs', 'role', 'claim', 'lead') >> 8)").exit(5);
    lab.enter("rival").tabs(&["role", "claim", "lead"]).exit(4);
}

#[test]
fn eviction_force_and_expiry_free_the_role() {
    let lab = Lab::new();
    let (mut host, rival) = (Host::start(&lab), lab.enter("rival"));
    host.script(&format!("{CLAIM}; TABS_ID=a tabs role claim forced")).exit(5);
    host.script("TABS_ID=a tabs role claim long --ttl 1h && TABS_ID=a tabs role claim brief --ttl 0.2").ok();
    rival.tabs(&["role", "claim", "brief", "--wait", "2m"]).ok();
    rival.tabs(&["role", "claim", "long"]).exit(4);
    rival.tabs(&["role", "claim", "forced", "--force", "--reason", "it hangs"]).ok();
    lab.tabs(&["evict", "a", "--reason", "gone"]).ok();
    rival.tabs(&["role", "claim", "lead"]).ok();
    assert_eq!(lab.json(&["role", "log", "lead"])["history"][1]["reason"], "tab a was evicted");
}

#[test]
fn an_owner_that_was_named_is_no_guess() {
    let lab = Lab::new();
    let (mut host, rival) = (Host::start(&lab), lab.enter("rival"));
    host.script(&format!("tabs enter a --pid $$ && {CLAIM}")).ok();
    rival.tabs(&["role", "claim", "lead"]).ok();
    rival.tabs(&["role", "release", "lead"]).ok();

    // The warning's own advice, which keeps the role and its token.
    let claim = host.script("TABS_ID=b tabs role claim lead").exit(5);
    let advice = claim.hint_after("process with `").replace("PID`", "$PPID");
    assert_eq!(host.script(&format!("{advice} >/dev/null && tabs role claim lead")).ok().out, claim.out);
    rival.tabs(&["role", "claim", "lead"]).exit(3);
    drop(host);
    rival.tabs(&["role", "claim", "lead"]).ok();
}

#[test]
fn a_later_script_enters_the_same_tab_with_its_role() {
    let lab = Lab::new();
    let mut host = Host::start(&lab);
    host.script(&format!("tabs enter a && {CLAIM}")).exit(5);
    host.script("tabs enter a && tabs role check lead").ok();
    // A job that each run starts anew finds its tab again, but not what the last run held.
    drop(host);
    Host::start(&lab).script("tabs enter a && tabs role check lead").exit(3);
}

#[test]
fn the_tab_dies_with_the_last_process_that_could_be_its_session() {
    let lab = Lab::new();
    let rival = lab.enter("rival");
    let home = lab.at(&lab.home);
    home.write("script", format!("{CLAIM}; echo $? >~/code\n"));
    lab.sh("ln -s \"$(command -v bash)\" ~/host && mkfifo ~/end").ok();
    // A shell that reads its commands from stdin passes for a person's, above which no session is looked for.
    let terminal = lab.cmd("sh", &[]).stdin("~/host -c 'sh ~/script; read line <~/end'; true").spawn();
    wait_until("the claim", || home.has("code") && home.read("code") == "5\n");
    rival.tabs(&["role", "claim", "lead"]).fails();
    home.write("end", "\n");
    terminal.finish().ok();
    rival.tabs(&["role", "claim", "lead"]).ok();
    assert!(lab.tabs(&["gc"]).ok().out.contains("removed tab a"));
}
