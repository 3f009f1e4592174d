//! Finds and ends strays, which are the processes that a tab started without `tabs run`, as with `nohup` or `&`.
//!
//! A signal needs proof that the process is the tab's, and no sign that anyone else relies on it. A process that only
//! stands in the tab's folder is named, and left alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{MARK, manifest, tab_mark, tree};
use crate::agents::ConversationId;
use crate::os::{Liveness, Pid, Process, ProcessId};
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::owner::{self, ProcessKind};
use crate::tab::{self, Tab};
use crate::util::error::Result;

/// Whoever needs one of these first starts it, and then everyone uses it.
const SHARED_DAEMONS: &[&str] = &[
    "ssh-agent",
    "gpg-agent",
    "keyboxd",
    "dirmngr",
    "scdaemon",
    "dbus-daemon",
    "dbus-launch",
    "git-credential-cache--daemon",
    "watchman",
    "sccache",
    "adb",
    "ollama",
    "dockerd",
    "containerd",
    "podman",
    "conmon",
    "catatonit",
    "limactl",
    "zellij",
    "mosh-server",
];

/// These words on a command line show such a daemon, or a shared ssh connection.
const DAEMON_WORDS: &[&str] = &["credential-cache--daemon", "fsmonitor--daemon", "GradleDaemon", "[mux]"];

/// A person may have unsaved work in these editors, terminals and browsers, whoever opened them.
const INTERACTIVE: &[&str] = &[
    "vi",
    "vim",
    "nvim",
    "gvim",
    "emacs",
    "nano",
    "hx",
    "kak",
    "micro",
    "code",
    "code-insiders",
    "codium",
    "cursor",
    "windsurf",
    "zed",
    "zed-editor",
    "sublime_text",
    "idea",
    "pycharm",
    "webstorm",
    "goland",
    "clion",
    "rustrover",
    "xterm",
    "alacritty",
    "kitty",
    "konsole",
    "foot",
    "ghostty",
    "wezterm-gui",
    "firefox",
    "firefox-bin",
    "firefox-esr",
    "chrome",
    "chromium",
    "msedge",
    "brave",
];

/// A process that a tab started outside any job, or that stands in its folder.
pub struct Stray {
    pub process: Process,
    pub tab: TabId,
    /// Why it gets no signal when the tab ends. Without such a reason it is ended.
    pub spared: Option<&'static str>,
}

/// What shows that a tab started a process.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    /// It has the tab's mark.
    Mark,
    /// It has the id of the tab's conversation, in the agent's own variable.
    Conversation,
    /// A hook saw a command of the tab's agent leave it running.
    Report,
}

/// Where a process comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin<'a> {
    Tab(&'a TabId, Proof),
    /// It is part of a job, or of the background work of `tabs`, which end in ways of their own.
    Managed,
    Unknown,
}

impl Origin<'_> {
    fn is(self, tab: &Tab) -> bool {
        matches!(self, Self::Tab(id, _) if *id == tab.id)
    }
}

/// A process with its origin.
type Traced<'a> = (Process, Origin<'a>);

/// The process table at one moment, with what is needed to say whose each process is.
struct Survey<'a> {
    /// Every process, parents before their children.
    all: Vec<Traced<'a>>,
    places: BTreeMap<Pid, usize>,
    /// The live owners, agents and hosts of all tabs, and the supervisors of all jobs.
    runners: BTreeSet<Pid>,
    /// This process and its ancestors.
    callers: BTreeSet<Pid>,
    /// The runners and the callers, with their ancestors.
    vital: BTreeSet<Pid>,
}

fn origin<'a>(tabs: &'a [Tab], process: &Process) -> Origin<'a> {
    let variable = process.variables();
    let mark = variable(MARK);
    if mark.as_ref().is_some_and(|mark| !mark.contains('@')) {
        return Origin::Managed;
    }
    let named: Option<TabId> = variable(tab::VARIABLE).and_then(|id| id.parse().ok());
    // A tab entered from inside another inherits the mark, but names itself.
    let is_named = |tab: &&Tab| named.as_ref().is_none_or(|id| id.key() == tab.id.key());
    let marked = || mark.and_then(|mark| tabs.iter().filter(is_named).find(|tab| tab_mark(tab) == mark));
    let from = |tab: Option<&'a Tab>, proof: Proof| tab.map(|tab| Origin::Tab(&tab.id, proof));
    let Some(conversation) = ConversationId::from_variables(&variable) else {
        let reported =
            || tabs.iter().find(|tab| tab.left_running.iter().any(|id| id.pid == process.pid && *id == process.id()));
        return from(marked(), Proof::Mark).or_else(|| from(reported(), Proof::Report)).unwrap_or(Origin::Unknown);
    };
    // A daemon hands the variables of the tab that started it to every session, so here the conversation decides.
    let sessions: Vec<&Tab> = tabs.iter().filter(|tab| tab.has_had(&conversation)).collect();
    let is_its = |tab: &&Tab| is_named(tab) || named.as_ref().is_some_and(|id| tab.has_stale_id(id));
    match sessions.iter().copied().filter(is_its).collect::<Vec<&Tab>>()[..] {
        [tab] => from(Some(tab), Proof::Conversation),
        // The session has entered another tab, and this runs there.
        [] if !sessions.is_empty() => from(marked(), Proof::Mark),
        _ => None,
    }
    .unwrap_or(Origin::Unknown)
}

/// Tells whether a folder is in another repository in which `tabs` has run.
fn is_in_another_project(project: &Project, folder: &Path) -> bool {
    Project::discover(folder).is_ok_and(|it| it.repo.common_dir != project.repo.common_dir && it.state.root().exists())
}

/// Tells whether a process only runs a command or a script, so that nobody else comes to rely on it.
fn is_script(process: &Process) -> bool {
    match owner::kind_of(process) {
        ProcessKind::Passing | ProcessKind::Script => process.pid != 1,
        kind => kind == ProcessKind::InteractiveShell && process.forked,
    }
}

fn has_word(process: &Process, words: &[&str]) -> bool {
    process.arguments().iter().any(|all| words.iter().any(|word| all.contains(word)))
}

/// Tells whether a process is a server that others may be using.
pub(super) fn is_shared_server(process: &Process) -> bool {
    owner::kind_of(process) == ProcessKind::Server
        || owner::is_one_of(process, SHARED_DAEMONS)
        || !is_script(process) && has_word(process, DAEMON_WORDS)
}

/// Tells whether a process is an editor, a terminal or a browser that a person may be using.
pub(super) fn may_have_unsaved_work(process: &Process) -> bool {
    owner::is_one_of(process, INTERACTIVE) && !has_word(process, &["-headless"])
}

/// Says who else may rely on a process, so that it stays with all that it has started.
fn other_use(process: &Process) -> Option<&'static str> {
    match owner::kind_of(process) {
        ProcessKind::Agent(_) => Some("it is a coding agent, which may serve another session"),
        ProcessKind::InteractiveShell if !process.forked => Some("it is a shell that a person may be using"),
        _ if is_shared_server(process) => Some("it is a server that others may be using"),
        _ => may_have_unsaved_work(process).then_some("a person may be using it"),
    }
}

impl<'a> Survey<'a> {
    fn take(tabs: &'a [Tab], runners: &[ProcessId]) -> Self {
        let mut processes = Process::all();
        processes.sort_by_key(|process| (process.start, process.pid));
        let places = processes.iter().enumerate().map(|(place, process)| (process.pid, place)).collect();
        let is_running =
            |id: &&ProcessId| processes.iter().any(|process| process.pid == id.pid && process.id() == **id);
        let runners = runners.iter().filter(is_running).map(|id| id.pid).collect();
        let origins: Vec<Origin> = processes.iter().map(|process| origin(tabs, process)).collect();
        let all = processes.into_iter().zip(origins).collect();
        let mut survey = Self { all, places, runners, callers: BTreeSet::new(), vital: BTreeSet::new() };
        let pids = |pid: Pid| survey.lineage(pid).map(|(process, _)| process.pid);
        let callers: BTreeSet<Pid> = pids(std::process::id()).collect();
        survey.vital = survey.runners.iter().flat_map(|pid| pids(*pid)).chain(callers.iter().copied()).collect();
        Self { callers, ..survey }
    }

    /// Lists a process and then its ancestors.
    fn lineage(&self, pid: Pid) -> impl Iterator<Item = &Traced<'a>> {
        let find = |pid: Pid| self.places.get(&pid).map(|place| &self.all[*place]);
        // A parent younger than its child is a reused pid, and the limit ends a loop of such.
        let parent = move |(child, _): &&Traced| find(child.parent).filter(|(it, _)| it.start <= child.start);
        std::iter::successors(find(pid), parent).take(self.all.len())
    }

    /// Tells whether a process must outlast this command: it runs a tab or a job, or is above one that does or above
    /// this one, or it may be reading this one's output.
    fn is_vital(&self, process: &Process) -> bool {
        let is_piped = |((child, _), (parent, _)): (&Traced, &Traced)| {
            let is_shell = || is_script(parent) || owner::kind_of(parent) == ProcessKind::InteractiveShell;
            self.callers.contains(&parent.pid)
                && !self.callers.contains(&child.pid)
                && (parent.pid == std::process::id() || is_shell() && child.may_read_a_pipe())
        };
        // A service may have been started since the runners were listed.
        self.vital.contains(&process.pid)
            || tree::supervises_a_service(process)
            || self.lineage(process.pid).zip(self.lineage(process.pid).skip(1)).any(is_piped)
    }

    /// Finds the processes that are proved to be the tab's.
    fn proved(&self, tab: &Tab) -> BTreeSet<Pid> {
        // What has the tab's variables hands them to all that it starts, for whomever, so below it they prove nothing.
        let hands_down = |(above, origin): &Traced, proof: &Origin| {
            let is_anothers = || self.runners.contains(&above.pid) && !tab.is_run_by(&above.id());
            origin == proof
                && (other_use(above).is_some() || self.is_vital(above) && !is_script(above) || is_anothers())
        };
        let is_free = |process: &Process| !self.is_vital(process) && other_use(process).is_none();
        let mut proved = BTreeSet::new();
        for (process, proof) in self.all.iter().filter(|(process, origin)| origin.is(tab) && is_free(process)) {
            if self.lineage(process.pid).any(|above| hands_down(above, proof)) {
                continue;
            }
            // A shell shows only the variables that it began with. Left alive, a loop in it would start the next child.
            let is_its_shell = |(above, origin): &&Traced| {
                let is_younger = || above.age().is_some_and(|age| age <= tab.entered.age().0 + Process::AGE_STEP);
                *origin == Origin::Unknown && is_script(above) && is_free(above) && is_younger()
            };
            let shells = self.lineage(process.pid).skip(1).take_while(is_its_shell);
            proved.extend(shells.map(|(shell, _)| shell.pid).chain([process.pid]));
        }
        for (process, origin) in &self.all {
            let is_child = self.lineage(process.pid).nth(1).is_some_and(|(parent, _)| proved.contains(&parent.pid));
            if is_child && (origin.is(tab) || *origin == Origin::Unknown) && is_free(process) {
                proved.insert(process.pid);
            }
        }
        proved
    }

    /// Lists the tab's strays, parents first. `folders` holds the current folder of each process, in the order of `all`.
    fn strays(&self, project: &Project, tab: &Tab, folders: &[Option<PathBuf>]) -> Vec<Stray> {
        let (proved, sidecar) = (self.proved(tab), tab.sidecar(project).root);
        let mut strays: Vec<Stray> = Vec::new();
        for ((process, origin), folder) in self.all.iter().zip(folders) {
            let stray = |spared| Stray { process: process.clone(), tab: tab.id.clone(), spared };
            let is_inside = |root: &PathBuf| folder.as_ref().is_some_and(|folder| folder.starts_with(root));
            if proved.contains(&process.pid) {
                // Unlike a mark, a conversation's id is the same for its tabs in all repositories.
                let is_shared =
                    tab.conversation.is_some() && !matches!(origin, Origin::Tab(_, Proof::Mark | Proof::Report));
                let is_away =
                    is_shared && folder.as_deref().is_some_and(|folder| is_in_another_project(project, folder));
                strays.push(stray(
                    is_away.then_some("it runs in another repository, where its session may have a tab too"),
                ));
            } else if origin.is(tab)
                || *origin != Origin::Managed && tab.worktree.iter().chain([&sidecar]).any(is_inside)
            {
                // An agent's helpers are the agent's business, and one name is enough for a whole tree.
                let is_covered = |(above, _): &Traced| {
                    let is_agents = || {
                        self.runners.contains(&above.pid)
                            && matches!(owner::kind_of(above), ProcessKind::Agent(_) | ProcessKind::Server)
                    };
                    strays.iter().any(|it| it.process.pid == above.pid && it.spared.is_some()) || is_agents()
                };
                if !self.is_vital(process) && !self.lineage(process.pid).any(is_covered) {
                    let unproved = match origin {
                        _ if origin.is(tab) => "it runs under a shell or server that others may be using",
                        _ => "it stands in the tab's folder, but nothing proves that the tab started it",
                    };
                    strays.push(stray(Some(other_use(process).unwrap_or(unproved))));
                }
            }
        }
        strays
    }
}

/// Finds the strays of the tabs that `is_wanted` picks, as often as it is called.
fn finder(project: &Project, is_wanted: impl Fn(&Tab) -> bool) -> Result<impl Fn() -> Vec<Stray>> {
    let tabs = Tab::all(project)?;
    let mut runners: Vec<ProcessId> =
        tabs.iter().flat_map(|tab| [tab.owner.as_ref(), tab.agent.as_ref(), tab.host()]).flatten().cloned().collect();
    runners.extend(manifest::read(project)?.iter().filter_map(|item| item.job()?.supervisor.clone()));
    Ok(move || {
        let survey = Survey::take(&tabs, &runners);
        let folders: Vec<Option<PathBuf>> = survey.all.iter().map(|(process, _)| process.folder()).collect();
        tabs.iter().filter(|tab| is_wanted(tab)).flat_map(|tab| survey.strays(project, tab, &folders)).collect()
    })
}

/// Lists the strays of the tabs that `is_wanted` picks.
pub fn list(project: &Project, is_wanted: impl Fn(&Tab) -> bool) -> Result<Vec<Stray>> {
    Ok(finder(project, is_wanted)?())
}

/// Ends the strays that are proved to be the tab's. It returns those, and the ones that it has left running.
pub fn end(project: &Project, tab: &Tab, grace: Duration) -> Result<Vec<Stray>> {
    let find = finder(project, |other| other.id == tab.id)?;
    let (mut ended, mut spared): (Vec<Stray>, Vec<Stray>) = Default::default();
    tree::end(grace, || {
        let proved: Vec<Stray>;
        (proved, spared) = find().into_iter().partition(|stray| stray.spared.is_none());
        let ids = proved.iter().map(|stray| stray.process.id()).collect();
        for stray in proved {
            if ended.iter().all(|known| known.process.id() != stray.process.id()) {
                ended.push(stray);
            }
        }
        ids
    })?;
    spared.retain(|stray| stray.process.id().liveness() == Liveness::Alive);
    Ok(ended.into_iter().chain(spared).collect())
}
