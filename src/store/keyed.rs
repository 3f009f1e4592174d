//! Keeps a map in a journal. Each line sets or removes the item with one key, and the last line for a key counts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{self, AnyDocument, Versioned};
use super::journal;
use crate::os::files;
use crate::util::error::Result;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    key: String,
    /// `None` removes the item. The field is required, so that a line of another kind removes nothing.
    #[serde(deserialize_with = "Option::deserialize", bound(deserialize = "T: Deserialize<'de>"))]
    item: Option<T>,
}

impl<T: Serialize + DeserializeOwned> Versioned for Line<T> {}

/// A map that is stored as a journal. Anyone may read it, but those who change it must hold one lock.
pub struct KeyedJournal<T> {
    path: PathBuf,
    /// Each item, with the line that it was read from.
    items: BTreeMap<String, (T, Vec<u8>)>,
    /// How many lines that this release understands the file had when it was read.
    length: usize,
}

impl<T: Clone + Serialize + DeserializeOwned> KeyedJournal<T> {
    /// Reads the journal. A missing file is an empty map.
    pub fn read(path: PathBuf) -> Result<Self> {
        let bytes = files::read(&path)?.unwrap_or_default();
        let (mut items, mut length) = (BTreeMap::new(), 0);
        for line in journal::lines(&bytes) {
            let Some(Line { key, item }) = journal::read_line(&path, line)? else { continue };
            length += 1;
            match item {
                Some(item) => items.insert(key, (item, line.to_vec())),
                None => items.remove(&key),
            };
        }
        Ok(Self { path, items, length })
    }

    /// Returns the item with this key.
    pub fn get(&self, key: &str) -> Option<&T> {
        self.items.get(key).map(|(item, _)| item)
    }

    /// Lists the items in the order of their keys.
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.items.values().map(|(item, _)| item)
    }

    /// Adds or replaces an item, and keeps the fields of its last line that this release does not know.
    pub fn put(&mut self, key: String, item: T) -> Result<()> {
        let stored = self.items.get(&key).map_or(&[][..], |(_, line)| line);
        let entry = Line { key: key.clone(), item: Some(item.clone()) };
        let line = document::encode_over(&self.path.to_string_lossy(), &entry, stored)?;
        journal::append_line(&self.path, line.clone())?;
        self.items.insert(key, (item, line.into_bytes()));
        Ok(())
    }

    /// Removes an item.
    pub fn remove(&mut self, key: &str) -> Result<()> {
        self.items.remove(key);
        journal::append(&self.path, &Line::<T> { key: key.to_owned(), item: None }).map(drop)
    }

    /// Drops the lines that are torn or no longer count, once there are many. It replaces the file in one step.
    ///
    /// The other lines stay byte for byte, also those that only a later release understands.
    pub fn compact(&self) -> Result<()> {
        const SLACK: usize = 64;
        if self.length <= self.items.len() * 2 + SLACK {
            return Ok(());
        }
        let bytes = files::read(&self.path)?.unwrap_or_default();
        let (mut seen, mut kept) = (BTreeSet::new(), Vec::new());
        for line in journal::lines(&bytes).rev() {
            let counts = match journal::read_line::<Line<Value>>(&self.path, line)? {
                Some(Line { key, item }) => seen.insert(key) && item.is_some(),
                None => journal::read_line::<AnyDocument>(&self.path, line)?.is_some(),
            };
            kept.extend(counts.then(|| [line, b"\n"].concat()));
        }
        kept.reverse();
        files::write_private(&self.path, kept.concat())
    }
}
