//! `tabs role`.

use serde_json::json;

use super::{Context, Exit, table};
use crate::claim::role::{self, Handover, HeldRole, RoleStatus, Terms, Token};
use crate::record::Site;
use crate::store::name::{RoleName, TabId};
use crate::util::error::Result;
use crate::util::notice;
use crate::util::time::Span;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Take a role if it is free
    Claim {
        /// The role
        name: RoleName,
        /// Hold it only this long, unless renewed; on a remote it renews itself while the owner lives
        #[arg(long, value_name = "DUR", value_parser = Span::positive)]
        ttl: Option<Span>,
        /// Wait this long for it to come free
        #[arg(long, value_name = "DUR")]
        wait: Option<Span>,
        /// Take it from whoever holds it
        #[arg(long, requires = "reason", conflicts_with = "wait")]
        force: bool,
        /// Why it is taken by force, for the log
        #[arg(long, value_name = "TEXT", requires = "force", value_parser = super::some_text)]
        reason: Option<String>,
    },
    /// Extend this tab's lease
    Renew {
        /// The role
        name: RoleName,
        /// The new length of the lease
        #[arg(long, value_name = "DUR", value_parser = Span::positive)]
        ttl: Option<Span>,
    },
    /// Give a role up
    Release {
        /// The role
        name: RoleName,
    },
    /// Exit 3 unless this tab, or the token, still holds the role
    Check {
        /// The role
        name: RoleName,
        /// The token that the claim gave
        #[arg(long, value_name = "N")]
        token: Option<u64>,
    },
    /// Show the roles that are held
    List,
    /// Show who held a role, and why it changed hands
    Log {
        /// The role
        name: RoleName,
    },
}

pub fn run(context: &Context, command: Command) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    let report = |answer: HeldRole| {
        let lease = answer.expires.map(|end| format!(", until {end}")).unwrap_or_default();
        ui.print(format!("tab {} holds {} with token {}{lease}", answer.holder, answer.role, answer.token.0));
        ui.finish(answer)
    };
    let holder = || context.caller()?.as_holder(project);
    match command {
        Command::Claim { name, ttl, wait, force: _, reason } => {
            let answer = role::claim(project, &context.caller()?, &name, &Terms { ttl, wait, force: reason })?;
            let doubt = answer.doubt.clone().filter(|_| answer.status == RoleStatus::Degraded);
            report(answer)?;
            Ok(doubt.map_or(Exit::DONE, |doubt| {
                notice::warn(format!("nobody can tell when this tab ends ({doubt}), so the role stays held until released; --ttl bounds that"));
                Exit::DEGRADED
            }))
        }
        Command::Renew { name, ttl } => report(role::renew(project, holder()?.as_ref(), &name, ttl)?),
        Command::Check { name, token } => {
            // A token speaks for itself, so whoever checks one takes no tab.
            let tab = if token.is_some() { context.caller()?.tab } else { holder()? };
            report(role::check(project, tab.as_ref(), &name, token.map(Token))?)
        }
        Command::Release { name } => {
            role::release(project, holder()?.as_ref(), &name)?;
            ui.say(format!("released {name}"));
            ui.finish(json!({ "role": name }))
        }
        Command::List => {
            let roles = role::held_anywhere(project)?;
            let cells = |answer: &HeldRole| {
                let lease = answer.expires.map(|end| end.remaining().rough()).unwrap_or_default();
                [
                    answer.role.to_string(),
                    Site::qualify(answer.site.as_ref(), &answer.holder),
                    answer.token.0.to_string(),
                    lease,
                    answer.doubt.clone().unwrap_or_default(),
                ]
            };
            table::print(ui, ["ROLE", "HOLDER", "TOKEN", "LEASE", "DOUBT"], roles.iter().map(cells));
            ui.finish(json!({ "roles": roles }))
        }
        Command::Log { name } => {
            let history = role::read(project, &name)?.history;
            let who = |tab: &Option<TabId>| tab.as_ref().map_or("-".to_owned(), ToString::to_string);
            let cells = |entry: &Handover| {
                [
                    entry.time.to_string(),
                    entry.token.0.to_string(),
                    who(&entry.from),
                    Site::qualify(entry.site.as_ref(), who(&entry.to)),
                    entry.reason.clone(),
                ]
            };
            table::print(ui, ["TIME", "TOKEN", "FROM", "TO", "REASON"], history.iter().map(cells));
            ui.finish(json!({ "role": name, "history": history }))
        }
    }
}
