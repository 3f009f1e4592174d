//! Names this clone among the others of a remote. A copy of it, or an image started elsewhere, gets another name.

use std::fmt;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::os::{self, files};
use crate::project::Project;
use crate::util::error::{AtPath, Result};
use crate::util::text;

/// The name of a clone. It has six digits for the git folder, and eight for the host that it is used from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CloneId(pub String);

impl fmt::Display for CloneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::one_line(&self.0))
    }
}

/// A clone, and the name of its host for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub clone: CloneId,
    pub host: String,
}

const FOLDER_DIGITS: usize = 6;

impl Site {
    /// Returns the site of this clone, and makes up its name on first use.
    pub fn here(project: &Project) -> Result<Self> {
        let seed = project.state.clone_id().join("seed");
        if !seed.exists() {
            // Whoever comes second keeps the first one's.
            let _ = files::write_beside(&seed, text::nonce().as_bytes(), false)?.persist_noclobber(&seed);
        }
        // A copy has the same content, but was made at another time.
        let made =
            seed.metadata().and_then(|found| found.created().or_else(|_| found.modified())).at("inspect", &seed)?;
        let nanos = made.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let content = files::read(&seed)?.unwrap_or_default();
        let digest = |bytes: &[u8]| project.repo.objects.hash(bytes).map(|id| id.to_string());
        let (of_folder, of_host) =
            (digest(&[&content[..], &nanos.to_le_bytes()].concat())?, digest(os::this_host().as_bytes())?);
        let clone = CloneId(format!("{}{}", &of_folder[..FOLDER_DIGITS], &of_host[..8]));
        let mark = project.state.clone_id().join(&clone.0);
        if !mark.exists() {
            files::write(&mark, "")?;
        }
        Ok(Self { clone, host: os::this_host().split('/').next().unwrap_or_default().to_owned() })
    }

    /// Names a tab together with its clone, as in `amber@3f9a1c20be77d4`. Without a site it gives the bare name.
    pub fn qualify(site: Option<&Self>, tab: impl fmt::Display) -> String {
        site.map_or_else(|| tab.to_string(), |site| format!("{tab}@{}", site.clone))
    }

    /// Tells whether `name` is this clone's.
    ///
    /// That includes this very git folder's names under an earlier host name, or in a container that mounts it.
    pub fn answers_to(&self, project: &Project, name: &CloneId) -> bool {
        name.0.get(..FOLDER_DIGITS) == self.clone.0.get(..FOLDER_DIGITS)
            && name.0.bytes().all(|byte| byte.is_ascii_hexdigit())
            && project.state.clone_id().join(&name.0).exists()
    }
}
