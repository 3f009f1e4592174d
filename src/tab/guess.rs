//! Decides what follows for a tab whose owner is only a guess, as a script under an unknown program is.

use super::Tab;
use crate::os::{Liveness, Process, ProcessId};

/// Returns the liveness of a tab whose owner has ended. It is dead only when all its possible owners have ended too.
pub(super) fn after_owner(possible_owners: &[ProcessId]) -> Liveness {
    possible_owners.iter().find(|process| !process.liveness().is_dead()).map_or(Liveness::Dead, |process| {
        Liveness::Unknown(format!("its owner was only a script, and what ran that ({process}) has not ended"))
    })
}

impl Tab {
    /// Tells whether the tab is in doubt only because its owner, which has ended, was a guess.
    pub fn has_outlived_guess(&self) -> bool {
        let has_ended = [&self.owner, &self.agent].into_iter().flatten().all(|process| process.liveness().is_dead());
        !self.possible_owners.is_empty() && has_ended && !self.liveness().is_dead()
    }

    /// Tells whether the caller may become the owner without ending the tab's session. That takes a later script of the
    /// same program, or the guessed owner itself when it chooses a better one.
    pub(super) fn is_continued_by_caller(&self, owner_is_chosen: bool) -> bool {
        let is_above = |id: &ProcessId| Process::ancestors().any(|process| process.id() == *id);
        self.possible_owners.first().is_some_and(is_above)
            && (self.has_outlived_guess()
                || owner_is_chosen && self.evicted.is_none() && self.owner.as_ref().is_some_and(is_above))
    }

    /// Tells whether a caller who names the tab may resume it. It may if the tab is dead, and also if a guessed owner has
    /// ended and the program that ran it has ended too, or runs the caller.
    pub(super) fn is_resumable(&self) -> bool {
        let is_left = |program: &ProcessId| program.liveness().is_dead() && self.has_outlived_guess();
        self.liveness().is_dead()
            || self.possible_owners.first().is_some_and(is_left)
            || self.is_continued_by_caller(false)
    }
}
