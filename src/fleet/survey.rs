//! The board, with the other clones' tabs and claims.

use std::collections::BTreeMap;

use super::Roster;
use crate::board::{self, Board, Row};
use crate::claim::{self, FarTab, reservation, role, step};
use crate::error::Result;
use crate::os::Liveness;
use crate::project::Project;
use crate::store::{CloneId, Site, Store};

#[derive(Default)]
struct Rows(BTreeMap<FarTab, Row>);

impl Rows {
    fn of(&mut self, far: FarTab, host: &str) -> &mut Row {
        let site: Site = Site { clone: far.clone.clone(), host: host.to_owned() };
        let liveness: Liveness = Liveness::Unknown(claim::FAR.to_owned());
        self.0.entry(far.clone()).or_insert_with(|| Row { site: Some(site), ..Row::blank(far.tab, liveness) })
    }
}

/// The tabs that the other clones list, or that hold a claim there.
pub(super) fn far_tabs(project: &Project) -> Result<BTreeMap<FarTab, Row>> {
    let rosters: Store<Roster> = Store::shared(project)?.ok_or_else(super::not_shared)?;
    let mut rows: Rows = Rows::default();
    for (clone, roster) in rosters.list()? {
        for tab in roster.tabs {
            rows.of(FarTab { clone: CloneId(clone.clone()), tab: tab.id }, &roster.host).task = tab.task;
        }
    }
    for (name, ledger) in step::shared::ledgers(project)? {
        ledger.held.holders().for_each(|(far, host, numbers)| rows.of(far, host).hold(&name, numbers));
    }
    for (far, host, globs) in reservation::of_every_clone(project)?.holders() {
        rows.of(far, host).reservations.clone_from(globs);
    }
    for answer in role::held_anywhere(project)? {
        let Some(site) = answer.site else { continue };
        rows.of(FarTab { clone: site.clone, tab: answer.holder }, &site.host).roles.push(answer.role);
    }
    let here: Site = Site::here(project)?;
    rows.0.retain(|far, _| !here.answers_to(project, &far.clone));
    Ok(rows.0)
}

pub fn survey(project: &Project) -> Result<Board> {
    let far: BTreeMap<FarTab, Row> = far_tabs(project)?;
    super::try_announce(project);
    let mut board: Board = board::survey(project)?;
    board.tabs.extend(far.into_values());
    Ok(board)
}
