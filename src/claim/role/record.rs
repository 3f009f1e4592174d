//! Defines a role's record, and decides whether its holder still holds it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::claim::share::RemoteTab;
use crate::os::{Liveness, ProcessId, Uptime};
use crate::project::Project;
use crate::record::{Record, Records, Site};
use crate::store::name::{RoleName, TabId};
use crate::store::{RecordKind, Versioned};
use crate::tab::{self, Session, Tab};
use crate::util::error::Result;
use crate::util::time::{Span, Timestamp};

/// How many handovers the record keeps. The operation log has the older ones.
const HISTORY: usize = 50;

/// A fencing token. It grows with each new holder, so that an earlier holder can be told apart and refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Token(pub u64);

/// The record of one role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub token: Token,
    /// The key is required, so that a record which has lost it does not read as free.
    #[serde(deserialize_with = "Option::deserialize")]
    pub holder: Option<Holder>,
    pub history: Vec<Handover>,
}

/// The tab that holds a role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub tab: TabId,
    session: Session,
    /// The process whose end frees the role, as the claim itself recorded it.
    pub(super) process: Option<ProcessId>,
    /// That process was only a guess at the tab's owner, so the role outlasts it for as long as the tab may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_guess: bool,
    pub since: Timestamp,
    pub lease: Option<Lease>,
    /// Only a record on the remote has this.
    #[serde(rename = "shared", default, skip_serializing_if = "Option::is_none")]
    pub(super) remote_lease: Option<RemoteLease>,
}

/// The time for which a role is held without being renewed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub ttl: Span,
    /// When it ends. In a record on the remote this is for people only, since clocks differ.
    pub expires: Timestamp,
}

/// What a lease on the remote needs besides its length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct RemoteLease {
    pub site: Site,
    /// When it was last renewed, on the holder's own clock and from before the write was sent.
    pub renewed: Uptime,
    /// The claim gave no length, so it lasts for as long as the tab is not dead.
    pub open_ended: bool,
}

/// One change of a role's holder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    pub time: Timestamp,
    pub token: Token,
    pub from: Option<TabId>,
    pub to: Option<TabId>,
    pub reason: String,
    /// The clone of the new holder, in a record on the remote.
    #[serde(default, flatten)]
    pub site: Option<Site>,
}

impl Versioned for Role {}

impl Record for Role {
    const KIND: RecordKind = RecordKind("roles");

    /// A renewal takes nothing away, unless it shortens the lease.
    fn holds_despite(&self, next: &Self) -> bool {
        let ttl = |role: &Self| Some(role.holder.as_ref()?.lease?.ttl);
        next.token == self.token && ttl(next) >= ttl(self)
    }
}

/// Whether a role is held.
pub enum Standing {
    /// It is free, for this reason.
    Free(String),
    /// A tab of this clone holds it.
    Held(Liveness),
    /// Its holder is in another clone, and this much of the lease is yet to be watched.
    HeldRemotely(Duration),
}

impl Holder {
    /// Makes a tab the holder from now on, with no lease.
    pub(super) fn new(tab: &Tab) -> Self {
        let (id, session, process) = (tab.id.clone(), tab.session.clone(), tab.claimant());
        let is_guess = !tab.possible_owners.is_empty() && process == tab.owner;
        Self { tab: id, session, process, is_guess, since: Timestamp::now(), lease: None, remote_lease: None }
    }

    /// Tells whether the holder lives. `tab` is the tab that has its id now, and a missing one proves nothing.
    pub(super) fn liveness(&self, tab: Option<&Tab>) -> Liveness {
        let later = tab.filter(|tab| self.is_guess && self.is(tab)).map_or(Liveness::Dead, Tab::liveness);
        tab::liveness_of(self.process.as_ref()).or(later)
    }

    /// Tells whether this is that tab, and not an earlier one of the same name.
    pub(super) fn is(&self, tab: &Tab) -> bool {
        self.tab == tab.id && self.session == tab.session
    }

    /// Tells whether anything but a release or a death ends its hold.
    pub(super) fn is_bounded(&self) -> bool {
        self.remote_lease.as_ref().map_or(self.lease.is_some(), |remote_lease| !remote_lease.open_ended)
    }

    /// Starts the lease again, with a new length if one is given.
    pub(super) fn restart_lease(&mut self, project: &Project, ttl: Option<Span>) -> Result<()> {
        let mut length = ttl.or(self.lease.map(|lease| lease.ttl));
        if let Some(remote) = &project.config()?.remote {
            let open_ended = ttl.is_none() && !self.is_bounded();
            self.remote_lease =
                Some(RemoteLease { site: Site::here(project)?, renewed: Uptime::require()?, open_ended });
            length = length.or(Some(remote.lease));
            // Only this boot ever asks after the process, and a machine id is not for others' eyes.
            self.process.iter_mut().for_each(|process| process.realm.host.clear());
        }
        self.lease = length.map(|ttl| Lease { ttl, expires: Timestamp::now().after(ttl) });
        Ok(())
    }

    /// Returns what is left of a remote lease for its holder, or `None` if it is another clone's or from before a
    /// reboot.
    ///
    /// It ends a tenth early, since the holder's clock may run slower than a rival's.
    pub(super) fn own_time_left(&self, project: &Project) -> Result<Option<Duration>> {
        let (Some(remote_lease), Some(lease)) = (&self.remote_lease, self.lease) else { return Ok(None) };
        let is_here = remote_lease.site.clone == Site::here(project)?.clone
            || Tab::find(project, &self.tab)?.is_some_and(|tab| self.is(&tab));
        let elapsed = remote_lease.renewed.elapsed().filter(|_| is_here);
        Ok(elapsed.map(|elapsed| (lease.ttl.0 / 10 * 9).saturating_sub(*elapsed.end())))
    }

    /// Returns the holder as other clones know it, with its host, if the role is shared with them.
    pub(super) fn remote_tab(&self) -> Option<(RemoteTab, &str)> {
        let site = &self.remote_lease.as_ref()?.site;
        Some((RemoteTab { clone: site.clone.clone(), tab: self.tab.clone() }, &site.host))
    }
}

impl Role {
    /// Returns a free role whose tokens go on from the clock, since the last one that was issued is not known.
    pub fn after_damage() -> Self {
        let mut role = Self {
            token: Token(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64),
            ..Self::default()
        };
        role.hand_over(None, "its damaged record was rebuilt".to_owned());
        role
    }

    /// Decides whether the holder on record still holds the role.
    pub fn standing(&self, project: &Project, name: &RoleName) -> Result<Standing> {
        let Some(holder) = &self.holder else { return Ok(Standing::Free("it was free".to_owned())) };
        let free = |what: &str| Ok(Standing::Free(format!("tab {} {what}", holder.tab)));
        match (holder.remote_tab(), holder.own_time_left(project)?, holder.lease) {
            // No clock of theirs is trusted, nor their process: machines share names, and images share ids.
            (Some((remote_tab, host)), None, Some(lease)) => {
                let watched = Records::<Self>::remote(project)?
                    .map(|store| store.unchanged_for(name.as_str()))
                    .unwrap_or_default();
                return Ok(match lease.ttl.0.saturating_sub(watched) {
                    Duration::ZERO => Standing::Free(format!(
                        "{} did not renew its lease of {}",
                        remote_tab.describe(host),
                        lease.ttl
                    )),
                    left => Standing::HeldRemotely(left),
                });
            }
            (_, Some(Duration::ZERO), _) => return free("could not renew its lease in time"),
            (None, _, Some(lease)) if lease.expires <= Timestamp::now() => return free("let its lease run out"),
            _ => {}
        }
        let tab = Tab::find(project, &holder.tab)?;
        match (holder.liveness(tab.as_ref()), tab) {
            (_, Some(tab)) if tab.evicted.is_some() && holder.is(&tab) => free("was evicted"),
            (Liveness::Dead, _) => free("died"),
            (_, Some(tab)) if !holder.is(&tab) => free("was evicted"),
            // The process may be a host, which outlives the session.
            (_, Some(tab)) if tab.was_hosted() && tab.liveness().is_dead() => free("died"),
            (liveness, _) => Ok(Standing::Held(liveness)),
        }
    }

    /// Lists the tokens with which a tab held the role until its lease ran out or another took it, and the reasons.
    pub fn losses_of(&self, project: &Project, name: &RoleName, tab: &Tab) -> Result<Vec<(Token, String)>> {
        let mut losses = Vec::new();
        for [held, next] in self.history.array_windows() {
            if let Some(taker) = next.to.as_ref().filter(|taker| **taker != tab.id)
                && held.to.as_ref() == Some(&tab.id)
                && held.time >= tab.entered
            {
                losses.push((held.token, format!("tab {taker} has taken it: {}", next.reason)));
            }
        }
        if self.holder.as_ref().is_some_and(|holder| holder.is(tab))
            && let Standing::Free(why) = self.standing(project, name)?
        {
            losses.push((self.token, why));
        }
        Ok(losses)
    }

    /// Says why the role can be claimed, for its history.
    pub(super) fn why_free(&self, project: &Project, name: &RoleName) -> Result<String> {
        Ok(match self.standing(project, name)? {
            Standing::Free(why) => why,
            _ => "it was free".to_owned(),
        })
    }

    /// Gives the role to a new holder or to nobody, and adds that to its history. A new holder gets a higher token.
    pub(super) fn hand_over(&mut self, to: Option<Holder>, reason: String) {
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
            site: to.as_ref().and_then(|holder| Some(holder.remote_lease.as_ref()?.site.clone())),
        });
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
        self.holder = to;
    }
}
