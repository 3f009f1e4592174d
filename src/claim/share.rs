//! Keeps each clone's part of a record on the remote.
//!
//! The remote decides between clones, and a clone's own record between its tabs. So hooks need no network, and a clone
//! can write its whole part anew at every swap, which carries over and heals whatever the remote lacks.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::project::Project;
use crate::record::{CloneId, Site};
use crate::store::name::TabId;
use crate::util::text;

/// The reason why the liveness of another clone's tab is unknown.
pub const IN_OTHER_CLONE: &str = "it is in another clone";

/// A tab of another clone, written `amber@3f9a1c20be77d4`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemoteTab {
    pub clone: CloneId,
    pub tab: TabId,
}

impl fmt::Display for RemoteTab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.tab, self.clone)
    }
}

impl FromStr for RemoteTab {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tab, clone) = text.split_once(['@', '＠']).ok_or("it names no clone")?;
        Ok(Self { tab: tab.parse()?, clone: CloneId(text::fold(clone.trim())) })
    }
}

impl RemoteTab {
    /// Names the tab and its host, for a message.
    pub fn describe(&self, host: &str) -> String {
        format!("tab {self} on {}", text::one_line(host))
    }
}

/// A tab of some clone, with the name of its host.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostedTab {
    pub tab: RemoteTab,
    pub host: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Share<T> {
    host: String,
    tabs: BTreeMap<TabId, T>,
}

/// What the tabs of each clone hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shares<T>(BTreeMap<CloneId, Share<T>>);

impl<T> Default for Shares<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Shares<T> {
    /// Removes this clone's part and returns it. The other clones' parts stay.
    pub fn take_own(&mut self, project: &Project, here: &Site) -> BTreeMap<TabId, T> {
        self.0.extract_if(.., |name, _| here.answers_to(project, name)).flat_map(|(_, share)| share.tabs).collect()
    }

    /// Sets this clone's part. An empty one is left out.
    pub fn put_own(&mut self, here: &Site, tabs: BTreeMap<TabId, T>) {
        if !tabs.is_empty() {
            self.0.insert(here.clone.clone(), Share { host: here.host.clone(), tabs });
        }
    }

    /// Lists each tab with its host and what it holds.
    pub fn holders(&self) -> impl Iterator<Item = (RemoteTab, &str, &T)> {
        self.0.iter().flat_map(|(clone, share)| {
            let remote_tab = |tab: &TabId| RemoteTab { clone: clone.clone(), tab: tab.clone() };
            share.tabs.iter().map(move |(tab, held)| (remote_tab(tab), share.host.as_str(), held))
        })
    }

    /// Removes what one tab holds.
    pub fn remove(&mut self, remote_tab: &RemoteTab) {
        self.0.get_mut(&remote_tab.clone).map(|share| share.tabs.remove(&remote_tab.tab));
        self.0.retain(|_, share| !share.tabs.is_empty());
    }
}
