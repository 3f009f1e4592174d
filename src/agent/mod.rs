//! The door for the hooks of coding agents.
//!
//! Only a denial exits 2, since that blocks the agent's call; a failure of ours must not.
//! A signal while a command is being judged is a denial, since its snapshot may be missing.

mod payload;

use std::io::Write;

use crate::agents::{Agent, HookEvent};
use crate::commands::hook::{self, HookReply};
use crate::console::{self, Console, Exit};
use crate::os;
use crate::util::error::{Error, Kind};
use crate::util::notice;

const DENIED: Exit = Exit(2);

/// Reads one event from stdin, and answers it as this agent expects.
pub fn run(agent: Agent, is_fallback: bool) -> Exit {
    let console = Console::new(false, true);
    let read = payload::read(agent, is_fallback, std::io::stdin());
    let (agent, event_name) = read.as_ref().map_or((agent, ""), |(request, name)| (request.agent, name));
    let request = read.map(|(request, _)| request);
    if request.as_ref().is_ok_and(hook::needs_nothing) {
        return Exit::DONE;
    }
    let event = request.as_ref().ok().map(|request| &request.event);
    let must_succeed = matches!(event, Some(HookEvent::WorktreeCreate(_) | HookEvent::WorktreeRemove(_)));
    os::survive_file_size_limit();
    if matches!(event, Some(HookEvent::Shell { .. })) {
        os::exit_when_signalled(DENIED.0);
    }
    let reply = match request {
        Ok(request) => {
            notice::listen(console.listener(), || hook::run(console::current_folder(), console::move_to, &request))
        }
        // The call is too large to judge.
        Err(error) if error.kind == Kind::Refused => Ok(HookReply::Deny(error)),
        Err(error) => Err(error),
    };
    match reply {
        Ok(HookReply::Nothing) => {}
        Ok(HookReply::Context(context)) => {
            let has_arrived = print((agent.hooks.context)(event_name, &context.text, &context.environment));
            context.finish(has_arrived).unwrap_or_else(|error| _ = console.fail(&error));
        }
        Ok(HookReply::Continue(text)) => _ = print((agent.hooks.continuation)(&text)),
        Ok(HookReply::Input(answer)) => _ = print(answer),
        Ok(HookReply::Worktree(folder)) => _ = print(folder.display()),
        Ok(HookReply::Deny(error)) => {
            console.fail(&error);
            print((agent.hooks.denial)(&format!("{}\n{}", error.message, error.hint.unwrap_or_default())));
            return DENIED;
        }
        Err(error) if must_succeed => {
            console.fail(&error);
            return Exit::FAILED;
        }
        Err(Error { kind: Kind::Repository, .. }) => {}
        Err(error) => drop(console.fail(&error)),
    }
    Exit::DONE
}

/// Writes the answer, and tells whether the agent was still there to take it.
fn print(line: impl std::fmt::Display) -> bool {
    writeln!(std::io::stdout(), "{line}").is_ok()
}
