//! Picks, among this process's ancestors, the one whose end should end the tab.
//!
//! Too short-lived a choice is the dangerous one: the tab would look dead while it works.
//! Where there is no good choice there is no owner, and the tab reads as unknown.
//! A script is only a guess, since the program that ran it may be the real session.

use crate::agents::{self, Agent, Daemon};
use crate::os::{self, Process, ProcessId};

const INTERPRETERS: &[&str] = &["node", "nodejs", "bun", "deno", "python", "ruby", "perl", "php"];
const SHELLS: &[&str] =
    &["sh", "ash", "bash", "dash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu", "pwsh", "elvish", "xonsh"];
/// These programs end when the command that they run ends.
const WRAPPERS: &[&str] = &[
    "tabs",
    "git-tabs",
    "git",
    "env",
    "sudo",
    "doas",
    "su",
    "time",
    "timeout",
    "nice",
    "ionice",
    "nohup",
    "stdbuf",
    "setsid",
    "xargs",
    "flock",
    "strace",
    "hyperfine",
    "cargo",
    "make",
    "just",
    "npm",
    "npx",
    "pnpm",
    "yarn",
    "uv",
    "direnv",
    "mise",
    "unshare",
    "bwrap",
    "sandbox-exec",
];
/// These programs outlive every session, and serve many.
const SERVERS: &[&str] =
    &["init", "systemd", "launchd", "sshd", "sshd-session", "login", "cron", "crond", "tmux", "screen", "tini"];

/// What a process is, as far as owning a tab goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessKind {
    Agent(&'static str),
    InteractiveShell,
    Script,
    /// It lasts only as long as the one command that it runs.
    Passing,
    Server,
    Program,
}

/// Returns a program's bare name: `python` for `/usr/bin/python3.11`, `bash` for `-bash`, and `tmux` for `tmux:
/// server`.
pub(super) fn stem(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word).trim_start_matches('-');
    file.split([' ', ':', '.']).next().unwrap_or(file).trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase()
}

/// Tells whether a process runs one of these programs, which are given by their bare names.
pub fn is_one_of(process: &Process, programs: &[&str]) -> bool {
    let first = process.arguments().into_iter().next();
    [&process.name].into_iter().chain(&first).any(|name| programs.contains(&stem(name).as_str()))
}

/// Tells what kind of process this is, from its name and its arguments.
pub fn kind_of(process: &Process) -> ProcessKind {
    classify(&process.name, &process.arguments())
}

fn classify(name: &str, arguments: &[String]) -> ProcessKind {
    let names = [stem(name), arguments.first().map(|first| stem(first)).unwrap_or_default()];
    let among = |list: &[&'static str]| list.iter().copied().find(|known| names.iter().any(|name| name == known));
    let rest = arguments.get(1..).unwrap_or_default();
    if let Some(agent) = agents::ALL.iter().find(|agent| among(agent.programs).is_some()) {
        let is_daemon = |daemon: &Daemon| rest.iter().any(|word| daemon.arguments.contains(&word.as_str()));
        return if agent.daemon.as_ref().is_some_and(is_daemon) {
            ProcessKind::Server
        } else {
            ProcessKind::Agent(agent.name)
        };
    }
    if among(SHELLS).or(among(os::OWN_SHELLS)).is_some() {
        return classify_shell(rest);
    }
    let script = rest.iter().find(|word| !word.starts_with('-')).map(|script| script.replace('\\', "/"));
    if let Some(script) = script.filter(|_| among(INTERPRETERS).is_some()) {
        let is_its = |programs: &[&str]| programs.iter().any(|program| is_script_of(&script, program));
        if let Some(agent) = agents::ALL.iter().find(|agent| is_its(agent.programs)) {
            return ProcessKind::Agent(agent.name);
        }
        if is_npm_launcher(&script) {
            return ProcessKind::Passing;
        }
    }
    let wrapper = among(WRAPPERS).or_else(|| agents::ALL.iter().find_map(|agent| among(agent.wrappers)));
    match (wrapper, among(SERVERS).or(among(os::OWN_SERVERS))) {
        (Some(_), _) => ProcessKind::Passing,
        (_, Some(_)) => ProcessKind::Server,
        _ => ProcessKind::Program,
    }
}

/// Tells whether a script is named after this program, or lies in its npm package.
fn is_script_of(script: &str, program: &str) -> bool {
    stem(script) == program || script.contains("node_modules/@") && script.contains(&format!("/{program}/"))
}

/// Tells whether a script is the one by which our npm package starts this program, or the link to that.
fn is_npm_launcher(script: &str) -> bool {
    ["tabs", "git-tabs", "run-tabs.js", "run-git-tabs.js"].contains(&script.rsplit('/').next().unwrap_or(script))
}

fn classify_shell(arguments: &[String]) -> ProcessKind {
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let letters = word.strip_prefix(['-', '+']).filter(|letters| !letters.starts_with('-')).unwrap_or_default();
        if letters.contains('c') || word.starts_with("--command") || word.eq_ignore_ascii_case("-command") {
            return ProcessKind::Passing;
        } else if letters.contains('s') {
            break;
        } else if letters.ends_with(['o', 'O', 'C']) || matches!(word, "--rcfile" | "--init-file" | "--init-command") {
            words.next();
        } else if !word.starts_with(['-', '+']) {
            return ProcessKind::Script;
        }
    }
    ProcessKind::InteractiveShell
}

/// Returns the topmost process of an agent, since its launcher and the program that it starts are one agent.
fn outermost(mut process: Process, name: &'static str) -> Process {
    while let Some(parent) =
        Process::lineage(process.pid).nth(1).filter(|parent| kind_of(parent) == ProcessKind::Agent(name))
    {
        process = parent;
    }
    process
}

/// Returns the agent that `process` is a part of, if it is one.
pub fn as_agent(process: &Process) -> Option<Process> {
    match kind_of(process) {
        ProcessKind::Agent(name) => Some(outermost(process.clone(), name)),
        _ => None,
    }
}

/// Lists the processes above `owner` that may be the real session, nearest first. It is empty unless `owner` is a guess.
///
/// An owner is a guess if it is a script, in any language, that another program ran. One that a person's shell or a
/// server such as cron ran is the whole session.
pub(super) fn possible_owners(owner: &Process) -> Vec<ProcessId> {
    let is_script = |process: &Process, kind: ProcessKind| {
        kind == ProcessKind::Script || kind == ProcessKind::InteractiveShell && process.forked
    };
    let is_interpreted = |kind| kind == ProcessKind::Program && INTERPRETERS.contains(&stem(&owner.name).as_str());
    let kind = kind_of(owner);
    if !is_script(owner, kind) && !is_interpreted(kind) {
        return Vec::new();
    }
    let (mut found, mut has_program) = (Vec::new(), false);
    for process in Process::lineage(owner.pid).skip(1) {
        match kind_of(&process) {
            ProcessKind::Passing => {}
            kind if is_script(&process, kind) => found.push(process.id()),
            ProcessKind::Agent(name) => return [found, vec![outermost(process, name).id()]].concat(),
            ProcessKind::InteractiveShell | ProcessKind::Server => return if has_program { found } else { Vec::new() },
            ProcessKind::Script | ProcessKind::Program => {
                found.push(process.id());
                has_program = true;
            }
        }
    }
    // The session may be outside this container or sandbox, and can act here for as long as that lasts.
    found.extend(Process::find(1).map(|first| first.id()).filter(|first| !found.contains(first)));
    found
}

/// Finds the nearest agent or interactive shell, or failing that the script or program that runs `tabs`.
pub fn find() -> Option<Process> {
    let mut script: Option<Process> = None;
    for process in Process::ancestors() {
        match kind_of(&process) {
            ProcessKind::Agent(name) => return Some(outermost(process, name)),
            // `$(...)` and pipelines run in short-lived copies of the shell.
            ProcessKind::InteractiveShell if process.forked => script = Some(process),
            ProcessKind::InteractiveShell => return Some(process),
            ProcessKind::Script => script = Some(process),
            ProcessKind::Passing => {}
            ProcessKind::Server => break,
            ProcessKind::Program => return script.or((process.pid != 1).then_some(process)),
        }
    }
    script
}

/// Tells which agent a command line starts, if it is one with hooks.
pub fn agent_run_by(words: &[String]) -> Option<Agent> {
    match classify(words.first()?, words) {
        ProcessKind::Agent(name) => Agent::named(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processes_are_told_apart_by_their_command_lines() {
        for (name, line, expected) in [
            ("bash", "-bash", ProcessKind::InteractiveShell),
            ("bash", "bash --init-file /x/integration.sh", ProcessKind::InteractiveShell),
            ("zsh", "/bin/zsh -il", ProcessKind::InteractiveShell),
            ("sh", "sh -c tabs", ProcessKind::Passing),
            ("bash", "/bin/bash --norc -lc tabs", ProcessKind::Passing),
            ("bash", "bash -eo pipefail -c tabs", ProcessKind::Passing),
            ("start.sh", "/bin/sh ./start.sh -c", ProcessKind::Script),
            ("2.1.3", "claude --resume", ProcessKind::Agent("claude")),
            ("node", "node /lib/node_modules/@anthropic-ai/claude-code/cli.js", ProcessKind::Agent("claude")),
            ("node", "node --max-old-space-size=8192 /usr/bin/gemini", ProcessKind::Agent("gemini")),
            ("node", "node /home/claude/server.js", ProcessKind::Program),
            ("node", "node /usr/local/bin/tabs enter", ProcessKind::Passing),
            ("node.exe", "node.exe C:\\npm\\node_modules\\git-tabs\\run-git-tabs.js", ProcessKind::Passing),
            ("node", "node scripts/tabs.js", ProcessKind::Program),
            ("python3.11", "python3.11 /bin/aider", ProcessKind::Agent("aider")),
            ("codex", "codex -c a=b app-server --listen unix://", ProcessKind::Server),
            ("timeout", "timeout 5 claude", ProcessKind::Passing),
            ("tmux: server", "tmux", ProcessKind::Server),
        ] {
            let arguments: Vec<String> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(classify(name, &arguments), expected, "{line}");
        }
    }
}
