//! Says where a command was called from, and opens the project for it.

use std::path::{Path, PathBuf};

use super::{Impact, Verb};
use crate::agents::ConversationId;
use crate::os::ProcessId;
use crate::project::{Project, registry};
use crate::promote::{folder, landing};
use crate::store::name::TabId;
use crate::tab::{Caller, Tab};
use crate::util::error::{Error, Result};
use crate::util::notice;
use crate::{linked, setup};

/// Holds what a door knows about a call, apart from the request.
#[derive(Clone)]
pub struct Call {
    pub folder: PathBuf,
    /// The tab that the caller named, as with `--tab`.
    pub tab: Option<TabId>,
    /// The conversation that an MCP client said the call comes from.
    pub conversation: Option<ConversationId>,
    pub door: Door,
    /// Moves this process to a folder. Only a door may do that, and it is asked to before its own could be deleted.
    pub move_to: fn(&Path),
}

/// Names the way that a call came in, which limits what a command may do with this process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Door {
    /// The process is there for this one command, which may use its streams and signals.
    Cli {
        /// Stdout is kept for one JSON object.
        json: bool,
        /// The function from `shell-init` made the call.
        from_shell_function: bool,
    },
    /// The process serves an agent's calls, several at once. Its stdin and stdout belong to the protocol.
    Mcp,
    /// The process shows `tabs top`, and runs several commands at once. A call that names no tab is the person's.
    Top,
}

/// Says what is checked and repaired before a command runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preparation {
    /// Follows a move, requires a sound config, settles an interrupted promote, and checks the hooks.
    Usual,
    /// Lets the config be broken, which must not stand between people and their work.
    AnyConfig,
    /// Checks the hooks only as far as git's config shows them, since a claim has no time to read files.
    Claim,
    /// Lets the config be broken and leaves the hooks alone, for the commands that install or examine them.
    Setup,
    /// Only finds the repository, since the command that started this one has seen to the rest.
    Background,
}

/// Gives a command its project and its caller.
pub(super) struct Context {
    /// Relative paths in a request count from its `folder`.
    pub project: Project,
    pub call: Call,
}

/// Makes the first argument of a command's `run`.
pub(super) trait FromCall: Sized {
    fn from_call(call: &Call, verb: &Verb) -> Result<Self>;
}

impl FromCall for Call {
    fn from_call(call: &Call, _: &Verb) -> Result<Self> {
        Ok(call.clone())
    }
}

/// Gives a command its project only when it asks, so that with `--all` it works from any folder.
pub(super) struct Anywhere {
    call: Call,
    verb: Verb,
}

impl FromCall for Anywhere {
    fn from_call(call: &Call, verb: &Verb) -> Result<Self> {
        Ok(Self { call: call.clone(), verb: *verb })
    }
}

impl Anywhere {
    /// Opens the repository that the command was run in.
    pub fn here(&self) -> Result<Context> {
        Context::from_call(&self.call, &self.verb)
    }

    /// Does `work` in each repository of this user. One that fails is left out, with a warning. With `prunes`, those
    /// that are gone are forgotten.
    pub fn everywhere<T>(&self, prunes: bool, work: impl Fn(&Context) -> Result<T>) -> Result<Vec<T>> {
        let mut roots = registry::roots(prunes)?;
        // Where the home folder cannot be written, this one is not on the list.
        let here = Project::discover(&self.call.folder).ok().filter(|project| project.state.root().exists());
        roots.extend(here.map(|project| project.shared.root).filter(|root| !roots.contains(root)));
        let mut results = Vec::new();
        for folder in roots {
            let (what, call) =
                (format!("{} is left out", folder.display()), Call { folder, tab: None, ..self.call.clone() });
            let context = Context::from_call(&call, &Verb { is_for_whole_tab: false, ..self.verb });
            results.extend(notice::or_warn(&what, context.and_then(|context| work(&context))));
        }
        Ok(results)
    }
}

impl FromCall for Context {
    fn from_call(call: &Call, verb: &Verb) -> Result<Self> {
        let mut project = prepare(&call.folder, verb.preparation)?;
        let conversation = call.conversation.clone().or(project.conversation.take());
        project.conversation.clone_from(&conversation);
        let mut call = call.clone();
        if verb.is_for_whole_tab && linked::is_linked_to(&project) {
            (project, call.tab) = of_main_tab(project, &call, verb)?;
        }
        if verb.leaves_folder {
            (call.move_to)(&project.shared.root);
        }
        let mut context = Self { call: Call { folder: project.folder.clone(), ..call.clone() }, project };
        // An MCP server stays where it was started, but paths mean the tab's own files.
        if call.door == Door::Mcp
            && let Ok(caller) = context.caller()
        {
            // A server that all the sessions of a host share learns the session only from the tab that a hook has named.
            let is_its = |tab: &&Tab| {
                call.tab.is_some() && call.conversation.is_none() && tab.host().is_some_and(ProcessId::is_ancestor)
            };
            let conversation = caller.tab.as_ref().filter(is_its).map_or(conversation, |tab| tab.conversation.clone());
            let own = caller.tab.map(|tab| tab.folder(&context.project)).filter(|folder| folder.exists());
            let there = Project::discover(own.as_ref().unwrap_or(&context.project.shared.root))?;
            // A sandboxed command may have made a repository there, with hooks and trusted commands of its own.
            if there.repo.common_dir != context.project.repo.common_dir {
                let message = format!("{} belongs to another repository than its tab", there.folder.display());
                return Err(Error::refused(message).hint("move the `.git` there away, and run: tabs doctor --fix"));
            }
            context.project = there;
            context.project.conversation = conversation;
        }
        Ok(context)
    }
}

/// Returns the repository of the caller's main tab with that tab's name, or else the project and the name as they are.
fn of_main_tab(project: Project, call: &Call, verb: &Verb) -> Result<(Project, Option<TabId>)> {
    let caller = Caller::identify(&project, call.tab.as_ref()).ok();
    // A look at this repository from elsewhere means this one.
    let is_meant = |tab: &&Tab| verb.impact != Impact::ReadOnly || tab.holds(&project, &project.folder);
    let tab = caller.as_ref().and_then(|caller| caller.tab.as_ref()).filter(is_meant);
    let Some((main, tab)) = tab.map(|tab| linked::main_of(&project, tab)).transpose()?.flatten().zip(tab) else {
        return Ok((project, call.tab.clone()));
    };
    caller.iter().try_for_each(Caller::require_unambiguous)?;
    let mut main = prepare(&main.repo.here.root, verb.preparation)?;
    (main.folder, main.conversation) = (project.folder.clone(), project.conversation.clone());
    Ok((main, Some(tab.id.clone())))
}

fn prepare(folder: &Path, preparation: Preparation) -> Result<Project> {
    if preparation == Preparation::Background {
        return Project::discover(folder);
    }
    let project = setup::moved::open(folder)?;
    if matches!(preparation, Preparation::Usual | Preparation::Claim) {
        project.config()?;
    }
    notice::or_warn("an interrupted promote is still unfinished", landing::settle_abandoned(&project));
    if preparation != Preparation::Claim {
        setup::linked::settle(&project);
        notice::or_warn("an interrupted update of a folder is still unfinished", folder::settle_abandoned(&project));
    }
    match preparation {
        Preparation::Usual | Preparation::AnyConfig => setup::watch(&project),
        Preparation::Claim => setup::watch_config(&project),
        // An earlier release's scripts are moved first, so that they are not taken for another tool's.
        Preparation::Setup if !project.state.is_protected() => {
            setup::watch(&project);
            return Project::discover(folder);
        }
        Preparation::Setup | Preparation::Background => {}
    }
    Ok(project)
}

impl Context {
    /// Works out who is calling.
    pub fn caller(&self) -> Result<Caller> {
        if self.call.door == Door::Top && self.call.tab.is_none() {
            return Ok(Caller::person());
        }
        Caller::in_folder(&self.project, self.call.tab.as_ref(), &self.call.folder)
    }

    /// Returns the tab with this name, or else the calling one.
    pub fn named_tab(&self, id: Option<&TabId>) -> Result<Tab> {
        id.map_or_else(|| self.tab(), |id| Tab::get(&self.project, id))
    }

    /// Returns the calling tab, and fails if there is none.
    pub fn tab(&self) -> Result<Tab> {
        self.caller()?.require().cloned()
    }

    /// Returns the calling tab's id for the log, where a damaged record must not stop the command.
    pub fn actor(&self) -> Option<TabId> {
        self.caller().ok()?.tab.map(|tab| tab.id)
    }

    /// Says whether a claim should get a tab to hold it, if need be a new one. An MCP client is never a person.
    pub fn means_a_tab(&self, caller: &Caller) -> bool {
        self.call.door == Door::Mcp || caller.means_a_tab()
    }

    /// Fails for an MCP client that has no worktree. It cannot choose a folder, and would rewrite the shared tree.
    pub fn require_chosen_tree(&self) -> Result<()> {
        if self.call.door == Door::Mcp && self.project.repo.here == self.project.shared {
            self.tab()?;
            return Err(Error::refused("this tab has no worktree, and the shared tree is not its own")
                .hint("call `enter` to get a worktree"));
        }
        Ok(())
    }
}

/// Finds the top of the shared tree, where a door that lives long can stand while tabs come and go.
pub fn shared_root(folder: &Path) -> Result<PathBuf> {
    Ok(Project::discover(folder)?.shared.root)
}
