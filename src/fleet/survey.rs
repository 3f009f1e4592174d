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

pub fn survey(project: &Project) -> Result<Board> {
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
    super::try_announce(project);
    let (mut board, here): (Board, Site) = (board::survey(project)?, Site::here(project)?);
    board.tabs.extend(rows.0.into_iter().filter(|(far, _)| !here.answers_to(project, &far.clone)).map(|(_, row)| row));
    Ok(board)
}
