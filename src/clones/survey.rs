//! Adds the other clones' tabs and claims to the status.

use std::collections::BTreeMap;

use super::Roster;
use crate::claim::{self, HostedTab, RemoteTab};
use crate::os::Liveness;
use crate::project::Project;
use crate::record::{CloneId, Records, Site};
use crate::status::{self, Overview, Row};
use crate::util::error::Result;

#[derive(Default)]
struct Rows(BTreeMap<RemoteTab, Row>);

impl Rows {
    fn of(&mut self, remote_tab: RemoteTab, host: &str) -> &mut Row {
        let site = Site { clone: remote_tab.clone.clone(), host: host.to_owned() };
        let liveness = Liveness::Unknown(claim::IN_OTHER_CLONE.to_owned());
        self.0
            .entry(remote_tab.clone())
            .or_insert_with(|| Row { site: Some(site), ..Row::blank(remote_tab.tab, liveness) })
    }
}

/// Returns a row for each tab that another clone lists, or that holds a claim there.
pub(super) fn remote_tabs(project: &Project) -> Result<BTreeMap<RemoteTab, Row>> {
    let rosters: Records<Roster> = Records::remote(project)?.ok_or_else(super::no_remote)?;
    let mut rows = Rows::default();
    for (clone, roster) in rosters.list()? {
        for tab in roster.tabs {
            rows.of(RemoteTab { clone: CloneId(clone.clone()), tab: tab.id }, &roster.host).task = tab.task;
        }
    }
    for (HostedTab { tab, host }, holdings) in claim::remote_holdings(project)? {
        rows.of(tab, &host).claims = holdings;
    }
    let here = Site::here(project)?;
    rows.0.retain(|remote_tab, _| !here.answers_to(project, &remote_tab.clone));
    Ok(rows.0)
}

/// Collects the status of the tabs of every clone. It asks the remote.
pub fn survey(project: &Project) -> Result<Overview> {
    let rows = remote_tabs(project)?;
    super::try_announce(project);
    let mut overview = status::survey(project)?;
    overview.tabs.extend(rows.into_values());
    Ok(overview)
}
