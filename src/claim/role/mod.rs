//! Gives each role one holder at a time, with optional leases and fencing tokens.
//!
//! A role is free only when its holder released it, is provably dead, or let its lease run out.

mod answer;
mod kind;
mod record;
pub mod remote;

use std::time::{Duration, Instant};

pub use answer::{HeldRole, RoleStatus};
pub use kind::RoleClaims;
pub use record::{Handover, Role, Token};

use self::record::Holder;
use crate::claim::kind::named;
use crate::operation;
use crate::project::Project;
use crate::record::Records;
use crate::store::name::RoleName;
use crate::tab::{Caller, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::notice;
use crate::util::time::Span;

/// The options of a claim.
#[derive(Default)]
pub struct Terms {
    /// The length of the lease.
    pub ttl: Option<Span>,
    /// How long to wait for the role to become free.
    pub wait: Option<Span>,
    /// The reason for taking the role from whoever has it.
    pub force: Option<String>,
}

/// Opens the records in which roles are decided: the remote's if there is one, and else this clone's.
fn store(project: &Project) -> Result<Records<'_, Role>> {
    let Some(store) = Records::remote(project)? else { return Ok(Records::of(project)) };
    remote::carry_over(project).map(|()| store)
}

/// Claims a role for the caller's tab. It fails if another tab still holds the role when the wait is over.
pub fn claim(project: &Project, caller: &Caller, name: &RoleName, terms: &Terms) -> Result<HeldRole> {
    let deadline = Instant::now() + terms.wait.map_or(Duration::ZERO, |wait| wait.0);
    let mut tab: Option<Tab> = None;
    let mut announced: Option<Token> = None;
    loop {
        // Looking first keeps waiters off the lock, and starts no tab for a claim that must fail.
        let seen = read(project, name)?.answer(project, name, tab.as_ref().or(caller.tab.as_ref()))?;
        let answer = match seen.filter(|answer| !answer.is_granted() && terms.force.is_none()) {
            Some(answer) => answer,
            None => {
                let claimant = tab.take().map_or_else(|| caller.for_live_claim(project), Ok)?;
                try_claim(project, tab.insert(claimant), name, terms)?
            }
        };
        if answer.is_granted() {
            return Ok(answer);
        }
        if Instant::now() >= deadline {
            return Err(answer.refusal());
        }
        if announced.replace(answer.token) != Some(answer.token) {
            notice::progress(format!("waiting for role {name}, held by {}", answer.described));
        }
        // Each look at a remote is a fetch, and a tenth of a lease is soon enough.
        let lease = answer.expires.map(|end| end.remaining().0).unwrap_or_default();
        let pause = if project.has_remote_claims() { lease / 10 } else { Duration::ZERO };
        let pause = pause.clamp(Duration::from_millis(50), Duration::from_secs(2));
        std::thread::sleep(deadline.saturating_duration_since(Instant::now()).min(pause));
    }
}

fn try_claim(project: &Project, tab: &Tab, name: &RoleName, terms: &Terms) -> Result<HeldRole> {
    // `carry_over` cannot raise the remote's token under a holder, whom this claim may yet replace.
    let own_token = match project.has_remote_claims() {
        true => Records::<Role>::of(project).read(name.as_str())?.unwrap_or_default().token,
        false => Token::default(),
    };
    let (answer, reason) = store(project)?.update(name.as_str(), |slot| {
        let role = slot.get_or_insert_default();
        let (mut holder, reason) = match (role.answer(project, name, Some(tab))?, &terms.force) {
            (Some(answer), _) if answer.is_granted() => (role.holder.clone().unwrap_or_else(|| Holder::new(tab)), None),
            (Some(answer), None) => return Ok((answer, None)),
            (Some(_), Some(why)) => (Holder::new(tab), Some(format!("forced: {why}"))),
            (None, _) => (Holder::new(tab), Some(role.why_free(project, name)?)),
        };
        holder.restart_lease(project, terms.ttl)?;
        match &reason {
            Some(reason) => {
                role.token = role.token.max(own_token);
                role.hand_over(Some(holder.clone()), reason.clone());
            }
            None => role.holder = Some(holder.clone()),
        }
        Ok((role.describe(name, &holder, &holder.liveness(Some(tab)), Some(tab)), reason))
    })?;
    if answer.is_granted() && project.has_remote_claims() {
        remote::note_token(project, name, answer.token)?;
        // The answer may have been so long on its way that the lease is over.
        require_holder(project, &remote::last_seen(project, name)?, name, Some(tab), None)?;
        remote::start_keeper(project, tab, name)?;
    }
    if let Some(reason) = reason {
        operation::record(
            project,
            Some(&tab.id),
            "role",
            format!("claimed {name} with token {} ({reason})", answer.token.0),
        );
    }
    Ok(answer)
}

/// Succeeds only while the token, or else the tab, holds the role.
pub fn check(project: &Project, tab: Option<&Tab>, name: &RoleName, token: Option<Token>) -> Result<HeldRole> {
    let role = match read(project, name) {
        // Nobody can take over within a lease, so a holder here can tell by its own clock.
        Err(error) if error.kind == Kind::Unreachable => {
            if Records::<Role>::remote(project)?.is_some_and(|store| store.is_in_doubt(name.as_str())) {
                return Err(error);
            }
            let seen = remote::last_seen(project, name)?;
            if seen.holder.as_ref().map(|holder| holder.own_time_left(project)).transpose()?.flatten().is_none() {
                return Err(error);
            }
            notice::warn("the remote is unreachable, so this goes by the lease as it was last renewed");
            seen
        }
        read => read?,
    };
    require_holder(project, &role, name, tab, token)
}

fn require_holder(
    project: &Project,
    role: &Role,
    name: &RoleName,
    tab: Option<&Tab>,
    token: Option<Token>,
) -> Result<HeldRole> {
    let asker = match (token, tab) {
        (Some(token), _) => format!("token {}", token.0),
        (None, Some(tab)) => format!("tab {}", tab.id),
        (None, None) => "this caller, which is no tab,".to_owned(),
    };
    let now = match role.answer(project, name, tab)? {
        Some(answer) if token.map_or(answer.is_granted(), |token| token == answer.token) => return Ok(answer),
        Some(answer) => format!("{} does, with token {}", answer.described, answer.token.0),
        None if role.holder.is_some() => role.why_free(project, name)?,
        None => "nobody does".to_owned(),
    };
    Err(Error::refused(format!("{asker} does not hold role {name}: {now}"))
        .hint(format!("stop acting in that role; to ask for it, run: tabs role claim {name}")))
}

/// Starts the tab's lease again, with a new length if one is given. It fails unless the tab holds the role.
pub fn renew(project: &Project, tab: Option<&Tab>, name: &RoleName, ttl: Option<Span>) -> Result<HeldRole> {
    store(project)?.update(name.as_str(), |slot| {
        let role = slot.get_or_insert_default();
        require_holder(project, role, name, tab, None)?;
        role.holder.iter_mut().try_for_each(|holder| holder.restart_lease(project, ttl))?;
        require_holder(project, role, name, tab, None)
    })
}

/// Gives up a role. It fails unless the tab holds it.
pub fn release(project: &Project, tab: Option<&Tab>, name: &RoleName) -> Result<()> {
    let guard = store(project)?.lock()?;
    if let Some(hold) = remote::hold(project, name)?.filter(|hold| tab.is_some_and(|tab| tab.id == hold.tab)) {
        // First, so that the lease runs out even if the remote cannot be told.
        remote::stop_keeper(project, &guard, &hold.tab, name)?;
    }
    guard.update(name.as_str(), |slot| {
        let role = slot.get_or_insert_default();
        require_holder(project, role, name, tab, None)?;
        role.hand_over(None, "released".to_owned());
        Ok(())
    })?;
    operation::record(project, tab.map(|tab| &tab.id), "role", format!("released {name}"));
    Ok(())
}

/// Frees a tab's roles in this clone's own records, and returns their names.
pub fn release_all(project: &Project, tab: &Tab, reason: &str) -> Result<Vec<RoleName>> {
    let is_its = |role: &Role| role.holder.as_ref().is_some_and(|holder| holder.tab == tab.id);
    let mut freed: Vec<RoleName> = Vec::new();
    for (name, _) in all(project)?.into_iter().filter(|(_, role)| is_its(role)) {
        Records::<Role>::of(project).update(name.as_str(), |slot| {
            slot.iter_mut().filter(|role| is_its(role)).for_each(|role| role.hand_over(None, reason.to_owned()));
            Ok(())
        })?;
        operation::record(project, Some(&tab.id), "role", format!("released {name} ({reason})"));
        freed.push(name);
    }
    Ok(freed)
}

/// Reads a role's record from where roles are decided. A role without one is free.
pub fn read(project: &Project, name: &RoleName) -> Result<Role> {
    Ok(store(project)?.read(name.as_str())?.unwrap_or_default())
}

/// Lists this clone's own records of roles.
pub fn all(project: &Project) -> Result<Vec<(RoleName, Role)>> {
    Records::<Role>::of(project).list().map(named)
}

fn holders(project: &Project, roles: Vec<(RoleName, Role)>) -> Result<Vec<HeldRole>> {
    roles.iter().filter_map(|(name, role)| role.answer(project, name, None).transpose()).collect()
}

/// Lists the roles that this clone's tabs hold now. It never waits on the network.
pub fn held(project: &Project) -> Result<Vec<HeldRole>> {
    let on_remote =
        Records::<Role>::remote(project)?.map(|store| store.all_last_seen()).transpose()?.unwrap_or_default();
    let mut answers = holders(project, [all(project)?, named(on_remote)].concat())?;
    answers.retain(|answer| answer.site.is_none());
    Ok(answers)
}

/// Lists the roles that are held in any clone. It asks the remote if there is one.
pub fn held_anywhere(project: &Project) -> Result<Vec<HeldRole>> {
    holders(project, named(store(project)?.list()?))
}
