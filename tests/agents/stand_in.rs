//! Processes that pass for an agent's, because they run under its name.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use crate::lab::{Lab, Place, Ran, Running, system, wait_until};

/// Returns the path of `program` under another name.
pub fn disguise(lab: &Lab, program: &str, name: &str) -> String {
    lab.sh(&format!("mkdir -p ~/as-{program} && ln -sf \"$(command -v {program})\" ~/as-{program}/{name}")).ok();
    format!("{}/as-{program}/{name}", lab.home.display())
}

/// A shell under an agent's name, which runs hooks and commands as its children.
pub struct StandIn {
    child: Child,
    output: BufReader<ChildStdout>,
    place: Place,
    hook: &'static str,
}

impl StandIn {
    pub fn start(lab: &Lab, name: &'static str) -> Self {
        Self::under(lab, name, &[], &[])
    }

    /// Starts it with the words in `before` in front, as `tabs enter --`, and with these arguments.
    pub fn under(lab: &Lab, name: &'static str, before: &[&str], arguments: &[&str]) -> Self {
        let program = disguise(lab, "bash", name);
        let words = [before, &[&program, "-s", "-"], arguments].concat();
        Self::of(lab, name, &words)
    }

    /// Starts any command line that reads shell commands.
    pub fn of(place: &Place, hook: &'static str, words: &[&str]) -> Self {
        let mut child = place.cmd(words[0], &words[1..]).spawn_piped();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut agent = Self { child, output, place: place.clone(), hook };
        agent.sh("true").ok();
        agent
    }

    pub fn sh(&mut self, line: &str) -> Ran {
        let script = format!("bash -c {} </dev/null >~/out 2>~/err; echo $?\n", shlex::try_quote(line).unwrap());
        self.child.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
        let mut code = String::new();
        self.output.read_line(&mut code).unwrap();
        let [out, err] = ["out", "err"].map(|name| self.place.sh(&format!("cat ~/{name}")).out);
        Ran { line: line.to_owned(), code: code.trim().parse().ok(), out, err }
    }

    /// Calls the hook for an event of this conversation. Unless `more` says otherwise, that is where the agent stands.
    pub fn hook(&mut self, event: &str, conversation: &str, more: Value) -> Ran {
        let mut payload = json!({ "hook_event_name": event, "session_id": conversation, "cwd": self.sh("pwd").out });
        payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.sh(&format!("printf %s {} | tabs hook {}", shlex::try_quote(&payload.to_string()).unwrap(), self.hook))
    }

    /// Starts a session, and returns the id of the tab that its briefing names.
    #[track_caller]
    pub fn begin(&mut self, conversation: &str, more: Value) -> String {
        tab_in(&self.hook("SessionStart", conversation, more).ok().out)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[track_caller]
pub fn tab_in(briefing: &str) -> String {
    let rest = briefing.split_once("You are tab ").unwrap_or_else(|| panic!("no briefing: {briefing}")).1;
    rest.split(';').next().unwrap().to_owned()
}

/// Starts a process that passes for Codex's terminal interface. The file `input` stands for its terminal.
pub fn client(lab: &Lab, before: &str, input: &str) -> Running {
    let program = disguise(lab, "sleep", "codex");
    let running = lab
        .cmd("sh", &["-c", &format!("touch -d '+1 hour' ~/{input}; exec {before} {program} 600 < ~/{input}")])
        .spawn();
    wait_until("the client", || system::name_of(running.pid().into()).unwrap() == "codex");
    running
}

/// Returns a field of each tab in `status`, as `id=value`.
pub fn column(lab: &Lab, key: &str) -> String {
    let tabs = lab.json(&["status"])["tabs"].as_array().unwrap().clone();
    let cell = |tab: &Value| format!("{}={}", tab["id"].as_str().unwrap(), tab[key].as_str().unwrap());
    tabs.iter().map(cell).collect::<Vec<_>>().join(" ")
}
