//! `tabs hook`. Only a denial exits 2, since that blocks the agent's call; a failure of ours must not.
//! A crash or a signal while a command is being judged is a denial, since its snapshot may be missing.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use super::{Exit, Ui};
use crate::agent::hook::{self, HookReply};
use crate::agent::payload::{self, HookEvent, Payload};
use crate::guard::saving;
use crate::os;
use crate::setup::agents::Agent;
use crate::util::error::{Error, Kind, Result};

const DENIED: Exit = Exit(2);

#[derive(clap::Args)]
pub struct Args {
    /// Whose payload is on stdin
    #[arg(ignore_case = true)]
    pub agent: Agent,
}

pub fn run(folder: Result<PathBuf>, args: &Args) -> Exit {
    let ui = Ui::new(false, true);
    let payload = Payload::read(std::io::stdin());
    if payload.as_ref().is_ok_and(hook::needs_nothing) {
        return Exit::DONE;
    }
    let must_succeed = payload
        .as_ref()
        .is_ok_and(|payload| matches!(payload.event, HookEvent::WorktreeCreate(_) | HookEvent::WorktreeRemove(_)));
    let is_command = payload.as_ref().is_ok_and(|payload| matches!(payload.event, HookEvent::Shell(_)));
    os::survive_file_size_limit();
    if is_command {
        os::exit_when_signalled(DENIED.0);
    }
    let too_much = payload.as_ref().err().filter(|error| error.kind == Kind::Refused).cloned();
    let answer = payload.and_then(|payload| {
        // The agent may have changed to a folder outside the repository, and can still reach back in.
        let found =
            |folder: &PathBuf| crate::setup::moved::open(folder).ok().filter(|project| project.state.root().exists());
        let launched = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
        let mut project = match payload.folder.iter().chain(&launched).chain(&folder).find_map(found) {
            Some(project) => project,
            None => crate::setup::moved::open(&payload.folder.clone().map_or(folder, Ok)?)?,
        };
        project.folder = payload.folder.as_deref().map_or(project.folder.clone(), crate::os::files::resolve);
        catch_unwind(AssertUnwindSafe(|| hook::handle(&project, args.agent, &payload))).unwrap_or_else(|_| {
            let error = Error::refused("tabs crashed while it judged this call").hint(saving::ASK_A_PERSON);
            if is_command { Ok(HookReply::Deny(error)) } else { Err(error) }
        })
    });
    let print = |line: String| drop(writeln!(std::io::stdout(), "{line}"));
    match too_much.map_or(answer, |error| Ok(HookReply::Deny(error))) {
        Ok(HookReply::Nothing) => {}
        Ok(HookReply::Print(line)) => print(line),
        Ok(HookReply::Deny(error)) => {
            ui.fail(&error);
            print(
                payload::denial(args.agent, &format!("{}\n{}", error.message, error.hint.unwrap_or_default()))
                    .to_string(),
            );
            return DENIED;
        }
        Err(error) if must_succeed => {
            ui.fail(&error);
            return Exit::FAILED;
        }
        Err(Error { kind: Kind::Repository, .. }) => {}
        Err(error) => drop(ui.fail(&error)),
    }
    Exit::DONE
}
