//! Defines the names that users choose. Each is safe as a ref name, a file name and a shell word.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

fn validate(what: &str, text: &str) -> Result<String, String> {
    let name: String = text.trim().nfkc().collect();
    let lower = name.to_lowercase();
    let problem = if !name.starts_with(char::is_alphanumeric) {
        "it must start with a letter or a digit"
    } else if !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        "use only letters, digits, '-', '_' and '.'"
    } else if name.contains("..") || name.ends_with('.') || lower.ends_with(".lock") {
        "git does not allow '..', or '.' or '.lock' at the end"
    } else if name.len() > 100 {
        "it may be 100 bytes long at most"
    } else if crate::git::is_device_name(&name) {
        "Windows reserves it"
    } else {
        return Ok(name);
    };
    Err(format!("{text:?} is not a valid {what}: {problem}"))
}

macro_rules! name_type {
    ($(#[$doc:meta])* $type:ident, $what:literal, $spell:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $type(String);

        impl $type {
            /// Returns the name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                validate($what, text).map($spell).map(Self)
            }
        }

        impl TryFrom<String> for $type {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

fn lower(name: String) -> String {
    name.to_lowercase()
}

name_type!(
    /// The name of a tab. It keeps its letter case, though two tabs may not differ in case alone.
    TabId, "tab id", std::convert::identity
);
name_type!(
    /// The name of a job, a service or a tracked resource.
    JobName, "name", lower
);
name_type!(
    /// The name of a set of slots.
    SlotName, "slot name", lower
);
name_type!(
    /// The name of a set of limits for `tabs run`.
    ProfileName, "profile name", lower
);
name_type!(
    /// The name of a role.
    RoleName, "role name", lower
);
name_type!(
    /// The name of a sequence of step numbers.
    SequenceName, "sequence name", lower
);

impl TabId {
    /// Returns a key that is the same for every spelling, so that a file system which ignores case sees no clash.
    pub fn key(&self) -> String {
        self.0.to_lowercase()
    }
}

impl SequenceName {
    /// Tells whether this is the sequence that is meant when none is named.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for SequenceName {
    fn default() -> Self {
        Self("step".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_escape_a_folder_or_a_ref_are_rejected() {
        for bad in ["", "../x", "a/b", "-x", ".x", "_x", "a b", "a..b", "x.lock", "x.", "a\\b", "$(x)", "NUL", "a／b"]
        {
            assert!(bad.parse::<TabId>().is_err(), "{bad}");
        }
        assert_eq!("Fix-1.2_b".parse::<TabId>().unwrap().as_str(), "Fix-1.2_b");
        assert_eq!("レビュー".parse::<RoleName>().unwrap().as_str(), "レビュー");
        assert_eq!(" Ｒeviewer ".parse::<RoleName>().unwrap().as_str(), "reviewer");
    }
}
