//! Gives object ids and branch names their own types.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::util::error::{Error, Kind, Result};

/// This is the id of a git object, in SHA-1 or SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Oid(pub(super) gix::ObjectId);

impl Oid {
    /// Returns the first ten hex digits, for messages.
    pub fn short(&self) -> String {
        self.0.to_hex_with_len(10).to_string()
    }

    /// Tells whether it is all zeros, which git uses for "no object".
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        gix::ObjectId::from_hex(text.trim().as_bytes())
            .map(Self)
            .map_err(|_| Error::new(Kind::Git, format!("{text:?} is not an object id")))
    }
}

impl TryFrom<String> for Oid {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Oid> for String {
    fn from(id: Oid) -> Self {
        id.to_string()
    }
}

/// Tells whether git accepts this as the full name of a ref.
pub fn is_ref_name(name: &str) -> bool {
    gix::validate::reference::name(name.into()).is_ok()
}

/// This names a local branch, without `refs/heads/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Branch(String);

impl Branch {
    /// Returns the branch that a full ref name stands for, or `None` if the ref is not under `refs/heads/`.
    pub fn from_ref(name: &str) -> Option<Self> {
        name.strip_prefix("refs/heads/").map(|short| Self(short.to_owned()))
    }

    /// Returns the branch `folder/name`. Both parts must be known to be valid.
    pub fn under(folder: &str, name: impl fmt::Display) -> Self {
        Self(format!("{folder}/{name}"))
    }

    /// Returns the full name of its ref.
    pub fn full(&self) -> String {
        format!("refs/heads/{}", self.0)
    }

    /// Returns its short name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Branch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let branch = Self::from_ref(text.trim()).unwrap_or_else(|| Self(text.trim().to_owned()));
        let valid = !branch.0.starts_with('-') && branch.0 != "HEAD" && is_ref_name(&branch.full());
        if valid { Ok(branch) } else { Err(format!("{text:?} is not a valid branch name")) }
    }
}

impl FromStr for Branch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::try_from(text.to_owned())
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
