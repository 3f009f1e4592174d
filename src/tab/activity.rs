//! Keeps what a tab's agent was last seen doing.
//!
//! It changes several times in each turn, so it lies in a file of its own and not in the tab's record.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Session, Tab};
use crate::store::name::TabId;
use crate::store::{self, StateDir, Versioned};
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// What an agent is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Working,
    /// It asks a person for a permission or an answer.
    Waiting,
    /// Its turn has ended.
    Idle,
}

impl Activity {
    /// Returns the word for it in tables and JSON.
    pub fn word(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Idle => "idle",
        }
    }
}

/// What a hook last saw of a tab's agent. There is none until a hook has fired.
#[derive(Serialize, Deserialize)]
pub struct LastActivity {
    /// The use of the tab that this is about.
    pub session: Session,
    pub activity: Activity,
    pub since: Timestamp,
}

impl Versioned for LastActivity {}

impl LastActivity {
    /// Returns the file for the tab with this id.
    pub(super) fn path(state: &StateDir, id: &TabId) -> PathBuf {
        state.activity().join(id.key())
    }

    /// Reads what was last seen in a tab, under this owner or an earlier one.
    pub fn read(state: &StateDir, id: &TabId) -> Option<Self> {
        store::read_cache(&Self::path(state, id))
    }

    /// Stores an activity, unless it is the one on record.
    pub fn note(state: &StateDir, id: &TabId, session: &Session, activity: Activity) -> Result<()> {
        let is_same = Self::read(state, id).is_some_and(|last| last.session == *session && last.activity == activity);
        if is_same { Ok(()) } else { Self::write(state, id, session, activity) }
    }

    /// Stores an activity that begins now.
    pub fn write(state: &StateDir, id: &TabId, session: &Session, activity: Activity) -> Result<()> {
        store::write_cache(
            &Self::path(state, id),
            &Self { session: session.clone(), activity, since: Timestamp::now() },
        )
    }
}

impl Tab {
    /// Returns what the tab's agent was last seen doing, or `None` if no hook has fired since the tab got its owner.
    pub fn activity(&self, state: &StateDir) -> Option<Activity> {
        LastActivity::read(state, &self.id).filter(|last| last.session == self.session).map(|last| last.activity)
    }
}
