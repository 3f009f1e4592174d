//! The operation log: each change that `tabs` made or let through, with who asked for it and how to reverse it.
//!
//! The log is not flushed, and forgets its oldest entries. So no work depends on it: what an operation replaced is in a
//! snapshot or a reflog too.

use std::collections::HashMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::git::{Branch, Oid};
use crate::os::Pid;
use crate::project::Project;
use crate::store::Versioned;
use crate::store::journal::Rolling;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::time::Timestamp;
use crate::util::{notice, text};

/// Names an operation, in twelve hexadecimal digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OperationId(String);

impl OperationId {
    /// Returns the same id for the same seed. A step that is repeated after a crash then logs one operation, not two.
    pub fn from_seed(seed: &str) -> Self {
        // This is FNV-1a, since the standard hasher may change between releases.
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = seed.bytes().fold(0xcbf2_9ce4_8422_2325, mix);
        Self(format!("{:012x}", (hash ^ hash >> 48) & 0xffff_ffff_ffff))
    }

    /// Returns the id that the undo of this operation gets. An operation is undone at most once.
    pub fn of_undo(&self) -> Self {
        Self::from_seed(&format!("undo {self}"))
    }

    /// Returns the digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Says who asked for an operation, and whether as the undo of another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Initiator {
    /// This is `None` for a person, and for what `tabs` does by itself.
    pub actor: Option<TabId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<OperationId>,
    /// The id that the operation has in each repository that it reaches, so that it is undone in all.
    #[serde(skip)]
    pub shared_id: Option<OperationId>,
}

impl Initiator {
    /// Returns the initiator of an ordinary command, given by a tab or by a person.
    pub fn new(actor: Option<&TabId>) -> Self {
        Self { actor: actor.cloned(), undoes: None, shared_id: Some(OperationId::from_seed(&text::nonce())) }
    }
}

/// A branch that an operation created, moved or deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchMove {
    pub branch: Branch,
    pub before: Option<Oid>,
    pub after: Option<Oid>,
}

/// What a workflow stores with an operation so that it can be undone.
pub trait Reversal: Serialize + DeserializeOwned {
    /// The key that it is stored under. A later release may add keys, and this one cannot undo those operations.
    const KEY: &str;
}

/// One entry of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    /// Release 0.2.0 stored none, so [`all`] works one out for its entries.
    #[serde(default)]
    pub id: OperationId,
    pub time: Timestamp,
    pub kind: String,
    /// The tab that the operation is about, which need not be the one that asked for it.
    pub tab: Option<TabId>,
    pub pid: Pid,
    pub text: String,
    #[serde(flatten)]
    pub initiator: Initiator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<BranchMove>,
    /// The snapshot of the files that it replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    reversal: Map<String, Value>,
}

impl Versioned for Operation {}

impl Operation {
    /// Describes an operation that a tab or a person has just carried out. [`Self::record`] logs it.
    pub fn new(tab: Option<&TabId>, kind: &str, text: impl Into<String>) -> Self {
        Self {
            id: OperationId::from_seed(&text::nonce()),
            time: Timestamp::now(),
            kind: kind.to_owned(),
            tab: tab.cloned(),
            pid: std::process::id(),
            text: text.into(),
            initiator: Initiator::new(tab),
            refs: Vec::new(),
            snapshot: None,
            reversal: Map::new(),
        }
    }

    /// Names who asked for it. An undo gets the kind `undo`, and the id that follows from what it undoes.
    pub fn by(mut self, initiator: &Initiator) -> Self {
        self.id = initiator.shared_id.clone().unwrap_or(self.id);
        if let Some(undone) = &initiator.undoes {
            self.id = undone.of_undo();
            self.kind = "undo".to_owned();
            self.text = format!("undid {undone}: {}", self.text);
        }
        Self { initiator: initiator.clone(), ..self }
    }

    /// Stores what is needed to undo it.
    pub fn reversed_by<T: Reversal>(mut self, reversal: &T) -> Self {
        self.reversal.extend(serde_json::to_value(reversal).ok().map(|value| (T::KEY.to_owned(), value)));
        self
    }

    /// Returns what is needed to undo it, if that is of this type.
    pub fn reversal<T: Reversal>(&self) -> Option<T> {
        T::deserialize(self.reversal.get(T::KEY)?).ok()
    }

    /// Appends it to the log, and returns its id. The change has been made by now, so a failure is only a warning.
    pub fn record(self, project: &Project) -> Option<OperationId> {
        notice::or_warn("this was not logged", journal(project).append(&self)).map(|()| self.id)
    }
}

fn journal(project: &Project) -> Rolling<'_> {
    Rolling { state: &project.state, path: project.state.operations() }
}

/// Logs an operation that cannot be undone.
pub fn record(project: &Project, tab: Option<&TabId>, kind: &str, text: impl Into<String>) {
    Operation::new(tab, kind, text).record(project);
}

/// Reads the log, oldest first. Of several entries with one id, the first that says how to undo it counts, and the
/// later ones add the other branches that it moved.
pub fn all(project: &Project) -> Result<Vec<Operation>> {
    let mut operations: Vec<Operation> = Vec::new();
    let mut places = HashMap::new();
    for mut entry in journal(project).read::<Operation>()? {
        if entry.id.0.is_empty() {
            entry.id = OperationId::from_seed(&format!("{} {} {}", String::from(entry.time), entry.pid, entry.text));
        }
        let place = *places.entry(entry.id.clone()).or_insert(operations.len());
        match operations.get_mut(place) {
            Some(first) if first.reversal.is_empty() => *first = entry,
            Some(first) => {
                entry.refs.retain(|moved| first.refs.iter().all(|known| known.branch != moved.branch));
                first.refs.extend(entry.refs);
            }
            None => operations.push(entry),
        }
    }
    Ok(operations)
}
