//! Says what the rest of `tabs` needs from each kind of claim.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::share::{HostedTab, RemoteTab};
use crate::project::Project;
use crate::record::DamagedRecord;
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::Result;

/// A kind of claim. Taking and giving up a single claim is up to the kind's own command.
pub trait ClaimKind {
    /// Gives up all that an ending tab holds in this clone's records.
    fn release_all(&self, project: &Project, tab: &Tab) -> Result<()>;

    /// Notes what an ending tab holds, under a key of this kind's own. By default an undo gives nothing back.
    fn note_held(&self, _project: &Project, _tab: &TabId) -> Result<Holdings> {
        Ok(Holdings::default())
    }

    /// Takes again what [`Self::note_held`] noted, once an undo has brought the tab back.
    fn take_again(&self, _project: &Project, _tab: &Tab, _held: &Holdings) -> Result<()> {
        Ok(())
    }

    /// Tells the remote what this clone's tabs hold. It uses the network only if that has changed.
    fn reconcile(&self, project: &Project) -> Result<()>;

    /// Frees what a tab of another clone holds, once someone has declared that tab dead.
    fn evict_remote(&self, project: &Project, remote_tab: &RemoteTab) -> Result<()>;

    /// Returns the JSON keys that `status` shows for this kind, with their values for a tab that holds nothing.
    fn no_holdings(&self) -> Holdings;

    /// Lists what the tabs of this clone hold, with one entry for each holder. It must not wait on the network.
    fn holdings(&self, project: &Project) -> Result<Vec<(TabId, Holdings)>>;

    /// Asks the remote what the tabs of all clones hold.
    fn remote_holdings(&self, project: &Project) -> Result<Vec<(HostedTab, Holdings)>>;

    /// Lists this clone's records that cannot be read, for `doctor`.
    fn damaged(&self, project: &Project) -> Result<Vec<DamagedRecord>>;

    /// Sets a damaged record aside and puts a safe one in its place, for `doctor --fix`.
    fn rebuild(&self, project: &Project, key: &str) -> Result<()>;
}

/// What one tab holds, as `status` shows it or the operation log stores it.
#[derive(Default, Serialize, Deserialize)]
pub struct Holdings {
    /// The keys that are added to the tab's JSON.
    #[serde(flatten)]
    fields: Map<String, Value>,
    /// The entries in the table's column of claims.
    #[serde(skip)]
    pub labels: Vec<String>,
}

impl Holdings {
    /// Starts with these entries in the table, and no JSON.
    pub fn labelled(labels: impl IntoIterator<Item = impl Display>) -> Self {
        Self { fields: Map::new(), labels: labels.into_iter().map(|label| label.to_string()).collect() }
    }

    /// Adds a key to the JSON.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.fields.insert(key.to_owned(), json!(value));
        self
    }

    /// Reads a key of the JSON, which is empty if it is missing.
    pub fn get<T: DeserializeOwned + Default>(&self, key: &str) -> T {
        self.fields.get(key).and_then(|value| T::deserialize(value).ok()).unwrap_or_default()
    }

    /// Adds another kind's holdings.
    pub(super) fn extend(&mut self, more: Self) {
        self.fields.extend(more.fields);
        self.labels.extend(more.labels);
    }
}

/// Groups single claims by their holder, and has `show` turn each holder's claims into its holdings.
pub(super) fn by_holder<K: Ord, T>(
    claims: impl IntoIterator<Item = (K, T)>,
    show: fn(&[T]) -> Holdings,
) -> Vec<(K, Holdings)> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    claims.into_iter().for_each(|(holder, claim)| groups.entry(holder).or_default().push(claim));
    groups.into_iter().map(|(holder, claims)| (holder, show(&claims))).collect()
}

/// Parses the keys of records as names. A record whose key is no valid name is not ours, and is left out.
pub(super) fn named<N: FromStr, T>(records: Vec<(String, T)>) -> Vec<(N, T)> {
    records.into_iter().filter_map(|(key, record)| Some((key.parse().ok()?, record))).collect()
}
