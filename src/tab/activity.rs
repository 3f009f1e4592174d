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

/// What a hook last saw of a tab's agent. There is none until a hook has fired.
#[derive(Serialize, Deserialize)]
pub struct LastActivity {
    /// The use of the tab that this is about.
    pub session: Session,
    pub activity: Activity,
    pub since: Timestamp,
    /// It follows another activity in this session. An agent that has only just started is idle too.
    #[serde(default)]
    pub is_change: bool,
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
        let last = Self::read(state, id).filter(|last| last.session == *session);
        match last {
            Some(last) if last.activity == activity => Ok(()),
            _ => Self::store(state, id, session, activity, true),
        }
    }

    /// Stores the activity with which a session starts.
    pub fn write(state: &StateDir, id: &TabId, session: &Session, activity: Activity) -> Result<()> {
        Self::store(state, id, session, activity, false)
    }

    fn store(state: &StateDir, id: &TabId, session: &Session, activity: Activity, is_change: bool) -> Result<()> {
        let last = Self { session: session.clone(), activity, since: Timestamp::now(), is_change };
        store::write_cache(&Self::path(state, id), &last)
    }
}

impl Tab {
    /// Returns what a hook last saw of the tab's agent, or `None` if none has fired since the tab got its owner.
    pub fn last_activity(&self, state: &StateDir) -> Option<LastActivity> {
        LastActivity::read(state, &self.id).filter(|last| last.session == self.session)
    }

    /// Tells whether a hook last saw the tab's agent in the middle of a turn.
    pub fn is_busy(&self, state: &StateDir) -> bool {
        self.last_activity(state).is_some_and(|last| last.activity != Activity::Idle)
    }
}
