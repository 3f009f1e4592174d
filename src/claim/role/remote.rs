//! Moves this clone's roles to the remote, and renews their leases there.

use std::time::Duration;

use super::record::{Role, Standing, Token};
use crate::project::Project;
use crate::record::{Records, WriteGuard};
use crate::run::background::BackgroundJob;
use crate::run::{launch, service};
use crate::store::name::{JobName, RoleName, TabId};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::notice;
use crate::util::time::Span;

fn keeper_name(project: &Project, name: &RoleName) -> Result<JobName> {
    let digest = project.repo.objects.hash(name.as_str().as_bytes())?.short();
    format!("lease-{name}").parse().or_else(|_| format!("lease-{digest}").parse()).map_err(Error::usage)
}

/// Starts the process that renews a role's lease, or attaches the tab to the one that runs.
///
/// The keeper is a service, so that it outlives a `tabs run` around the claim and ends with its last tab.
pub(super) fn start_keeper(project: &Project, tab: &Tab, name: &RoleName) -> Result<()> {
    // The role is held by now, so this is no reason to fail.
    if notice::or_warn("the lease will not be renewed by itself", launch::require_lasting(project, tab)).is_none() {
        return Ok(());
    }
    let words = BackgroundJob::KeepLease(name).command_line(project)?;
    service::attach(
        &Project::at_shared(&project.shared)?,
        tab,
        &keeper_name(project, name)?,
        Some(Span::seconds(0)),
        &words,
    )
    .map(drop)
}

/// Detaches a tab from a role's keeper. It needs the lock, so that a grant to the same tab comes wholly before or
/// after.
pub(super) fn stop_keeper(project: &Project, _guard: &WriteGuard<Role>, tab: &TabId, name: &RoleName) -> Result<()> {
    service::detach(project, tab, Some(&keeper_name(project, name)?)).map(drop)
}

/// Keeps the highest token in this clone's own record, for when the remote's is lost or no longer asked.
pub(super) fn note_token(project: &Project, name: &RoleName, token: Token) -> Result<()> {
    Records::<Role>::of(project).update(name.as_str(), |slot| {
        let role = slot.get_or_insert_default();
        role.token = role.token.max(token);
        Ok(())
    })
}

/// Gives the remote the holders and tokens that only this clone's own records have.
pub(super) fn carry_over(project: &Project) -> Result<()> {
    for (name, own) in super::all(project)? {
        let Some(store) = Records::<Role>::remote(project)? else { return Ok(()) };
        let is_known = store.last_seen(name.as_str())?.is_some_and(|seen| seen.token >= own.token);
        if is_known && own.holder.is_none() {
            continue;
        }
        let living = own.holder.as_ref().filter(|_| matches!(own.standing(project, &name), Ok(Standing::Held(_))));
        let tab = living.map(|holder| Tab::find(project, &holder.tab)).transpose()?.flatten();
        let guard = store.lock()?;
        // Another process has moved it while we waited.
        if Records::<Role>::of(project).read(name.as_str())?.as_ref() != Some(&own) {
            continue;
        }
        let moved = guard.update(name.as_str(), |slot| {
            let role = slot.get_or_insert_with(|| Role { token: Token(0), holder: None, ..own.clone() });
            match (living, role.standing(project, &name)?) {
                (Some(holder), Standing::Free(_)) => {
                    let mut holder = holder.clone();
                    holder.restart_lease(project, None)?;
                    // It keeps its token, unless the remote has issued that one.
                    role.token = role.token.max(Token(own.token.0.saturating_sub(1)));
                    role.hand_over(Some(holder), "it held the role in its own clone".to_owned());
                }
                // The holder's token must stay the record's.
                (_, Standing::Held(_) | Standing::HeldRemotely(_)) => {}
                (None, Standing::Free(_)) => role.token = role.token.max(own.token),
            }
            Ok(tab.as_ref().zip(role.holder.as_ref()).is_some_and(|(tab, holder)| holder.is(tab)))
        })?;
        Records::<Role>::of(project).update(name.as_str(), |slot| {
            let held = slot.iter_mut().filter(|role| role.holder.is_some());
            held.for_each(|role| role.hand_over(None, "the remote decides this role now".to_owned()));
            Ok(())
        })?;
        match tab {
            Some(tab) if moved => start_keeper(project, &tab, &name)?,
            Some(tab) => notice::warn(format!("tab {} no longer holds role {name}, as another clone has it", tab.id)),
            None => {}
        }
    }
    Ok(())
}

/// Frees the roles of this clone's tabs that have died or ended, so that no rival need wait out their leases.
pub fn release_abandoned(project: &Project) -> Result<()> {
    carry_over(project)?;
    let Some(store) = Records::<Role>::remote(project)? else { return Ok(()) };
    let is_abandoned = |role: &Role| {
        let Some(holder) = &role.holder else { return Ok(false) };
        let has_ended = Tab::find(project, &holder.tab)?.is_none_or(|tab| tab.liveness().is_dead() || !holder.is(&tab));
        Ok::<bool, Error>(has_ended && holder.own_time_left(project)?.is_some())
    };
    let (roles, guard) = (store.all_last_seen()?, store.lock()?);
    for (key, seen) in roles {
        if is_abandoned(&seen)? {
            guard.update(&key, |slot| {
                if let Some(role) = slot.as_mut().filter(|role| is_abandoned(role).unwrap_or(false)) {
                    role.hand_over(None, "the tab ended".to_owned());
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// A role on the remote that a tab of this clone holds, as it was last seen.
#[derive(Clone, PartialEq)]
pub struct Renewal {
    pub tab: TabId,
    pub token: Token,
    pub ttl: Duration,
    /// Whether a third of the lease has passed, and the keeper may renew it.
    pub is_due: bool,
}

impl Role {
    fn hold(&self, project: &Project, name: &RoleName) -> Result<Option<Renewal>> {
        let (Some(holder), Standing::Held(liveness)) = (&self.holder, self.standing(project, name)?) else {
            return Ok(None);
        };
        let (Some(lease), Some(left)) = (holder.lease, holder.own_time_left(project)?) else { return Ok(None) };
        // For a tab that cannot be checked, the length that it gave is the only bound.
        let renews = liveness.doubt().is_none() || !holder.is_bounded();
        let is_due = renews && left <= lease.ttl.0 / 30 * 17 && Tab::find(project, &holder.tab)?.is_some();
        Ok(Some(Renewal { tab: holder.tab.clone(), token: self.token, ttl: lease.ttl.0, is_due }))
    }
}

/// Returns a role as it was last seen, without the network. A role that was never seen is free.
pub(super) fn last_seen(project: &Project, name: &RoleName) -> Result<Role> {
    Ok(Records::remote(project)?.map(|store| store.last_seen(name.as_str())).transpose()?.flatten().unwrap_or_default())
}

/// Returns the lease that a tab of this clone has on a role, as it was last seen.
pub fn hold(project: &Project, name: &RoleName) -> Result<Option<Renewal>> {
    last_seen(project, name)?.hold(project, name)
}

/// Renews the lease on the remote, if a tab of this clone still holds it and it is due.
pub fn renew_if_due(project: &Project, name: &RoleName) -> Result<()> {
    let Some(store) = Records::<Role>::remote(project)? else { return Ok(()) };
    store.update(name.as_str(), |slot| {
        let Some(role) = slot else { return Ok(()) };
        let is_due = role.hold(project, name)?.is_some_and(|hold| hold.is_due);
        role.holder.iter_mut().filter(|_| is_due).try_for_each(|holder| holder.restart_lease(project, None))
    })
}

/// Tells whether the tab has lost the role, as against given it up or ended. If so, it is detached from the keeper.
pub fn has_lost(project: &Project, name: &RoleName, hold: &Renewal) -> Result<bool> {
    let _guard: Option<WriteGuard<Role>> = Records::remote(project)?.map(Records::lock).transpose()?;
    if self::hold(project, name)?.is_some_and(|now| now.tab == hold.tab) {
        return Ok(false);
    }
    Ok(!service::detach(project, &hold.tab, Some(&keeper_name(project, name)?))?.is_empty())
}
