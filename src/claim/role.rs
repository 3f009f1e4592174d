//! Roles: one holder at a time, with optional leases and fencing tokens.
//!
//! A role is free only when its holder released it, is provably dead, or let its lease run out.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Kind, Result};
use crate::name::{RoleName, TabId};
use crate::os::{Liveness, ProcessId};
use crate::project::Project;
use crate::store::{Record, Store, Versioned};
use crate::tab::{self, Caller, Session, Tab};
use crate::time::{Span, Timestamp};
use crate::{events, notice};

/// Handovers kept in the record. The event log has the older ones.
const HISTORY: usize = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token(pub u64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub token: Token,
    pub holder: Option<Holder>,
    pub history: Vec<Handover>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub tab: TabId,
    session: Session,
    /// Recorded by the claim itself.
    process: Option<ProcessId>,
    pub since: Timestamp,
    pub lease: Option<Lease>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub ttl: Span,
    pub expires: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    pub time: Timestamp,
    pub token: Token,
    pub from: Option<TabId>,
    pub to: Option<TabId>,
    pub reason: String,
}

impl Versioned for Role {}

impl Record for Role {
    const KIND: &'static str = "roles";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Claimed,
    Degraded,
    Held,
    Undecided,
}

#[derive(Debug, Serialize)]
pub struct Answer {
    pub role: RoleName,
    pub status: Status,
    pub holder: TabId,
    pub token: Token,
    pub expires: Option<Timestamp>,
    /// Why the holder's liveness cannot be checked.
    pub doubt: Option<String>,
    #[serde(skip)]
    described: String,
}

#[derive(Default)]
pub struct Terms {
    pub ttl: Option<Span>,
    pub wait: Option<Span>,
    /// The reason for taking the role from whoever has it.
    pub force: Option<String>,
}

pub enum Standing {
    /// Says why.
    Free(String),
    Held(Liveness),
}

impl Lease {
    fn starting_now(ttl: Span) -> Self {
        Self { ttl, expires: Timestamp::now().after(ttl) }
    }
}

impl Holder {
    fn is(&self, tab: &Tab) -> bool {
        self.tab == tab.id && self.session == tab.session
    }
}

impl Role {
    /// A free role whose tokens go on from the clock, since the last one issued is not known.
    pub fn after_damage() -> Self {
        let mut role: Self = Self {
            token: Token(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64),
            ..Self::default()
        };
        role.hand_over(None, "its damaged record was rebuilt".to_owned());
        role
    }

    pub fn standing(&self, project: &Project) -> Result<Standing> {
        let Some(holder) = &self.holder else { return Ok(Standing::Free("it was free".to_owned())) };
        let free = |what: &str| Ok(Standing::Free(format!("tab {} {what}", holder.tab)));
        if holder.lease.is_some_and(|lease| lease.expires <= Timestamp::now()) {
            return free("let its lease run out");
        }
        // A missing tab record proves nothing; the process still decides.
        match (tab::liveness_of(holder.process.as_ref()), Tab::find(project, &holder.tab)?) {
            (Liveness::Dead, _) => free("died"),
            (_, Some(tab)) if tab.evicted.is_some() || !holder.is(&tab) => free("was evicted"),
            (liveness, _) => Ok(Standing::Held(liveness)),
        }
    }

    fn hand_over(&mut self, to: Option<Holder>, reason: String) {
        if to.is_some() {
            self.token = Token(self.token.0.saturating_add(1));
        }
        let name = |holder: &Option<Holder>| holder.as_ref().map(|holder| holder.tab.clone());
        self.history.push(Handover {
            time: Timestamp::now(),
            token: self.token,
            from: name(&self.holder),
            to: name(&to),
            reason,
        });
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
        self.holder = to;
    }

    /// The holder as seen by `asker`, or `None` if the role is free.
    fn answer(&self, project: &Project, name: &RoleName, asker: Option<&Tab>) -> Result<Option<Answer>> {
        Ok(match (self.standing(project)?, &self.holder) {
            (Standing::Held(liveness), Some(holder)) => Some(self.describe(name, holder, &liveness, asker)),
            _ => None,
        })
    }

    fn describe(&self, name: &RoleName, holder: &Holder, liveness: &Liveness, asker: Option<&Tab>) -> Answer {
        let status: Status = match (asker.is_some_and(|tab| holder.is(tab)), liveness) {
            (true, Liveness::Unknown(_)) if holder.lease.is_none() => Status::Degraded,
            (true, _) => Status::Claimed,
            (false, Liveness::Unknown(_)) => Status::Undecided,
            (false, _) => Status::Held,
        };
        Answer {
            role: name.clone(),
            status,
            holder: holder.tab.clone(),
            token: self.token,
            expires: holder.lease.map(|lease| lease.expires),
            doubt: liveness.doubt().map(str::to_owned),
            described: tab::describe(&holder.tab, holder.process.as_ref()),
        }
    }
}

impl Answer {
    pub fn is_granted(&self) -> bool {
        matches!(self.status, Status::Claimed | Status::Degraded)
    }

    fn refusal(&self) -> Error {
        let lease: String =
            self.expires.map(|end| format!(", with {} left on its lease", end.remaining().rough())).unwrap_or_default();
        let held: String = format!("role {} is held by {}{lease}", self.role, self.described);
        let error: Error = match &self.doubt {
            Some(doubt) => Error::new(Kind::Undecided, format!("{held}, which may be alive: {doubt}"))
                .hint(tab::evict_hint(&self.holder)),
            None => Error::refused(held).hint(format!("to wait for it, run: tabs role claim {} --wait 5m", self.role)),
        };
        error
            .fact("role", &self.role)
            .fact("status", self.status)
            .fact("holder", &self.holder)
            .fact("token", self.token)
    }
}

pub fn claim(project: &Project, caller: &Caller, name: &RoleName, terms: &Terms) -> Result<Answer> {
    let deadline: Instant = Instant::now() + terms.wait.map_or(Duration::ZERO, |wait| wait.0);
    let mut tab: Option<Tab> = None;
    let mut announced: bool = false;
    loop {
        // Looking first keeps waiters off the lock, and starts no tab for a claim that must fail.
        let seen: Option<Answer> = read(project, name)?.answer(project, name, tab.as_ref().or(caller.tab.as_ref()))?;
        let answer: Answer = match seen.filter(|answer| !answer.is_granted() && terms.force.is_none()) {
            Some(answer) => answer,
            None => {
                let claimant: Tab = tab.take().map_or_else(|| caller.for_live_claim(project), Ok)?;
                try_claim(project, tab.insert(claimant), name, terms)?
            }
        };
        if answer.is_granted() {
            return Ok(answer);
        }
        if Instant::now() >= deadline {
            return Err(answer.refusal());
        }
        if !std::mem::replace(&mut announced, true) {
            notice::progress(format!("waiting for role {name}, held by {}", answer.described));
        }
        std::thread::sleep(deadline.saturating_duration_since(Instant::now()).min(Duration::from_millis(50)));
    }
}

fn try_claim(project: &Project, tab: &Tab, name: &RoleName, terms: &Terms) -> Result<Answer> {
    let (answer, reason): (Answer, Option<String>) = Store::<Role>::of(project).update(name.as_str(), |slot| {
        let role: &mut Role = slot.get_or_insert_default();
        let reason: String = match (role.standing(project)?, role.holder.clone(), &terms.force) {
            (Standing::Held(liveness), Some(mut holder), force) if holder.is(tab) || force.is_none() => {
                if holder.is(tab) {
                    holder.lease = terms.ttl.or(holder.lease.map(|lease| lease.ttl)).map(Lease::starting_now);
                    role.holder = Some(holder.clone());
                }
                return Ok((role.describe(name, &holder, &liveness, Some(tab)), None));
            }
            (Standing::Free(why), ..) => why,
            (Standing::Held(_), _, force) => format!("forced: {}", force.as_deref().unwrap_or_default()),
        };
        let holder: Holder = Holder {
            tab: tab.id.clone(),
            session: tab.session.clone(),
            process: tab.claimant(),
            since: Timestamp::now(),
            lease: terms.ttl.map(Lease::starting_now),
        };
        role.hand_over(Some(holder.clone()), reason.clone());
        Ok((role.describe(name, &holder, &tab::liveness_of(holder.process.as_ref()), Some(tab)), Some(reason)))
    })?;
    if let Some(reason) = reason {
        events::record(
            project,
            Some(&tab.id),
            "role",
            format!("claimed {name} with token {} ({reason})", answer.token.0),
        );
    }
    Ok(answer)
}

/// Succeeds only while the token, or else the tab, holds the role.
pub fn check(project: &Project, tab: Option<&Tab>, name: &RoleName, token: Option<Token>) -> Result<Answer> {
    require_holder(project, &read(project, name)?, name, tab, token)
}

fn require_holder(
    project: &Project,
    role: &Role,
    name: &RoleName,
    tab: Option<&Tab>,
    token: Option<Token>,
) -> Result<Answer> {
    let asker: String = match (token, tab) {
        (Some(token), _) => format!("token {}", token.0),
        (None, Some(tab)) => format!("tab {}", tab.id),
        (None, None) => "this caller, which is no tab,".to_owned(),
    };
    let now: String = match (role.answer(project, name, tab)?, role.standing(project)?) {
        (Some(answer), _) if token.map_or(answer.is_granted(), |token| token == answer.token) => return Ok(answer),
        (Some(answer), _) => format!("{} does, with token {}", answer.described, answer.token.0),
        (None, Standing::Free(why)) if role.holder.is_some() => why,
        (None, _) => "nobody does".to_owned(),
    };
    Err(Error::refused(format!("{asker} does not hold role {name}: {now}"))
        .hint(format!("stop acting in that role; to ask for it, run: tabs role claim {name}")))
}

pub fn renew(project: &Project, tab: Option<&Tab>, name: &RoleName, ttl: Option<Span>) -> Result<Answer> {
    Store::<Role>::of(project).update(name.as_str(), |slot| {
        let role: &mut Role = slot.get_or_insert_default();
        let mut answer: Answer = require_holder(project, role, name, tab, None)?;
        if ttl.is_some() {
            // A lease bounds a holder that cannot be checked.
            answer.status = Status::Claimed;
        }
        if let Some(holder) = &mut role.holder {
            holder.lease = ttl.or(holder.lease.map(|lease| lease.ttl)).map(Lease::starting_now);
            answer.expires = holder.lease.map(|lease| lease.expires);
        }
        Ok(answer)
    })
}

pub fn release(project: &Project, tab: Option<&Tab>, name: &RoleName) -> Result<()> {
    Store::<Role>::of(project).update(name.as_str(), |slot| {
        let role: &mut Role = slot.get_or_insert_default();
        require_holder(project, role, name, tab, None)?;
        role.hand_over(None, "released".to_owned());
        Ok(())
    })?;
    events::record(project, tab.map(|tab| &tab.id), "role", format!("released {name}"));
    Ok(())
}

/// Returns the roles that it freed.
pub fn release_all(project: &Project, tab: &Tab, reason: &str) -> Result<Vec<RoleName>> {
    let named = |role: &Role| role.holder.as_ref().is_some_and(|holder| holder.tab == tab.id);
    let mut freed: Vec<RoleName> = Vec::new();
    for (name, _) in all(project)?.into_iter().filter(|(_, role)| named(role)) {
        Store::<Role>::of(project).update(name.as_str(), |slot| {
            slot.iter_mut().filter(|role| named(role)).for_each(|role| role.hand_over(None, reason.to_owned()));
            Ok(())
        })?;
        events::record(project, Some(&tab.id), "role", format!("released {name} ({reason})"));
        freed.push(name);
    }
    Ok(freed)
}

pub fn read(project: &Project, name: &RoleName) -> Result<Role> {
    Ok(Store::of(project).read(name.as_str())?.unwrap_or_default())
}

pub fn all(project: &Project) -> Result<Vec<(RoleName, Role)>> {
    Ok(Store::<Role>::of(project)
        .list()?
        .into_iter()
        .filter_map(|(key, role)| Some((key.parse().ok()?, role)))
        .collect())
}

/// The roles that have a holder now.
pub fn held(project: &Project) -> Result<Vec<Answer>> {
    all(project)?.iter().filter_map(|(name, role)| role.answer(project, name, None).transpose()).collect()
}
