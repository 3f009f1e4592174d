//! Describes a role that is held, for the caller who asks about it.

use serde::Serialize;

use super::record::{Holder, Role, Standing, Token};
use crate::claim::share::IN_OTHER_CLONE;
use crate::os::Liveness;
use crate::project::Project;
use crate::record::Site;
use crate::store::name::{RoleName, TabId};
use crate::tab::{self, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::{Span, Timestamp};

/// How a role that is held stands for the one who asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RoleStatus {
    /// The asker holds it.
    Claimed,
    /// The asker holds it with no time limit, and nobody could tell if the asker died.
    Degraded,
    /// Another tab holds it, and is alive.
    Held,
    /// Another tab holds it, and may be alive.
    Undecided,
}

/// A role and its holder.
#[derive(Debug, Serialize)]
pub struct HeldRole {
    pub role: RoleName,
    pub status: RoleStatus,
    pub holder: TabId,
    pub token: Token,
    /// When the lease ends, on this machine's clock.
    pub expires: Option<Timestamp>,
    /// Why the holder's liveness cannot be checked.
    pub doubt: Option<String>,
    /// The holder's clone, if that is another one.
    #[serde(flatten)]
    pub site: Option<Site>,
    /// The holder's owner was only a guess, so its later commands must name the tab.
    #[serde(skip)]
    pub is_guess: bool,
    #[serde(skip)]
    pub(super) described: String,
}

impl Role {
    /// Describes the holder as `asker` sees it, or returns `None` if the role is free.
    pub(super) fn answer(&self, project: &Project, name: &RoleName, asker: Option<&Tab>) -> Result<Option<HeldRole>> {
        let Some(holder) = &self.holder else { return Ok(None) };
        Ok(match self.standing(project, name)? {
            Standing::Free(_) => None,
            Standing::Held(liveness) => Some(self.describe(name, holder, &liveness, asker)),
            Standing::HeldRemotely(left) => Some(HeldRole {
                expires: Some(Timestamp::now().after(Span(left))),
                site: holder.remote_lease.as_ref().map(|remote_lease| remote_lease.site.clone()),
                described: holder.remote_tab().map(|(remote_tab, host)| remote_tab.describe(host)).unwrap_or_default(),
                ..self.describe(name, holder, &Liveness::Unknown(IN_OTHER_CLONE.to_owned()), None)
            }),
        })
    }

    /// Describes who holds the role, as the tab that asks is to see it.
    pub(super) fn describe(
        &self,
        name: &RoleName,
        holder: &Holder,
        liveness: &Liveness,
        asker: Option<&Tab>,
    ) -> HeldRole {
        let own = asker.filter(|tab| holder.is(tab));
        let guessed = own.filter(|tab| holder.is_guess && !holder.is_bounded() && !tab.possible_owners.is_empty());
        let doubt = liveness.doubt().or(guessed.map(|_| "its owner is only a script, which the session may outlast"));
        let status = match (own, doubt) {
            (Some(_), Some(_)) if !holder.is_bounded() => RoleStatus::Degraded,
            (Some(_), _) => RoleStatus::Claimed,
            (None, Some(_)) => RoleStatus::Undecided,
            (None, None) => RoleStatus::Held,
        };
        HeldRole {
            role: name.clone(),
            status,
            holder: holder.tab.clone(),
            token: self.token,
            expires: holder.lease.map(|lease| lease.expires),
            doubt: doubt.map(str::to_owned),
            is_guess: holder.is_guess,
            site: None,
            described: tab::describe(&holder.tab, holder.process.as_ref()),
        }
    }
}

impl HeldRole {
    /// Tells whether the asker holds the role.
    pub fn is_granted(&self) -> bool {
        matches!(self.status, RoleStatus::Claimed | RoleStatus::Degraded)
    }

    /// Builds the error for a claim of this role, which another tab holds.
    pub(super) fn refusal(&self) -> Error {
        let left = self.expires.map(Timestamp::remaining);
        let lease = left.map(|left| format!(", with {} left on its lease", left.rough())).unwrap_or_default();
        let held = format!("role {} is held by {}{lease}", self.role, self.described);
        let wait = format!("to wait for it, run: tabs role claim {} --wait 5m", self.role);
        let mut way_out = tab::evict_hint(&self.holder);
        if self.is_guess {
            way_out += &format!(
                "\nif this is that same session, name its tab: tabs --tab {} role claim {}",
                self.holder, self.role
            );
        }
        let error = match &self.doubt {
            Some(doubt) => Error::new(Kind::Undecided, format!("{held}, which may be alive: {doubt}"))
                .hint(if self.site.is_some() { wait } else { way_out }),
            None => Error::refused(held).hint(wait),
        };
        let error =
            self.site.iter().fold(error, |error, site| error.fact("clone", &site.clone).fact("host", &site.host));
        error
            .fact("role", &self.role)
            .fact("status", self.status)
            .fact("holder", &self.holder)
            .fact("token", self.token)
    }
}
