//! Makes roles a kind of claim.

use super::{Role, held, held_anywhere, release_all, remote};
use crate::claim::kind::{ClaimKind, Holdings, by_holder};
use crate::claim::share::{HostedTab, RemoteTab};
use crate::project::Project;
use crate::record::{DamagedRecord, Records};
use crate::store::name::{RoleName, TabId};
use crate::tab::Tab;
use crate::util::error::Result;

/// Roles as a kind of claim.
pub struct RoleClaims;

impl ClaimKind for RoleClaims {
    fn release_all(&self, project: &Project, tab: &Tab) -> Result<()> {
        release_all(project, tab, "the tab ended").map(drop)
    }

    fn reconcile(&self, project: &Project) -> Result<()> {
        remote::release_abandoned(project)
    }

    /// Does nothing, since a role in another clone is freed only when its lease runs out.
    fn evict_remote(&self, _: &Project, _: &RemoteTab) -> Result<()> {
        Ok(())
    }

    fn no_holdings(&self) -> Holdings {
        show(&[])
    }

    fn holdings(&self, project: &Project) -> Result<Vec<(TabId, Holdings)>> {
        Ok(by_holder(held(project)?.into_iter().map(|held| (held.holder, held.role)), show))
    }

    fn remote_holdings(&self, project: &Project) -> Result<Vec<(HostedTab, Holdings)>> {
        let held = held_anywhere(project)?.into_iter().filter_map(|held| {
            let site = held.site?;
            Some((HostedTab { tab: RemoteTab { clone: site.clone, tab: held.holder }, host: site.host }, held.role))
        });
        Ok(by_holder(held, show))
    }

    fn damaged(&self, project: &Project) -> Result<Vec<DamagedRecord>> {
        Records::<Role>::of(project).unreadable()
    }

    fn rebuild(&self, project: &Project, key: &str) -> Result<()> {
        let guard = Records::<Role>::of(project).lock()?;
        guard.discard(key)?;
        guard.update(key, |slot| {
            *slot = Some(Role::after_damage());
            Ok(())
        })
    }
}

fn show(roles: &[RoleName]) -> Holdings {
    Holdings::labelled(roles).with("roles", roles)
}
