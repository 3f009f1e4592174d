//! `[remote]`: where claims are decided for every clone.

use std::num::NonZeroU16;

use serde::Deserialize;

use crate::git::is_ref_name;
use crate::util::time::Span;

/// The `[remote]` section: the remote and the refs through which clones share their claims.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoteConfig {
    pub name: String,
    pub prefix: RefPrefix,
    /// The time limit for each fetch and each push.
    #[serde(deserialize_with = "positive")]
    pub timeout: Span,
    /// The lease of a role that is claimed without a length.
    #[serde(deserialize_with = "positive")]
    pub lease: Span,
    /// How many step numbers a clone takes at a time.
    pub block: NonZeroU16,
}

impl Default for RemoteConfig {
    fn default() -> Self {
        Self {
            name: "origin".to_owned(),
            // This is kept apart from a clone's own records, as the remote may be a clone too.
            prefix: RefPrefix("refs/tabs/shared/".to_owned()),
            timeout: Span::seconds(10),
            // A lease is renewed three times in its length, and GitHub asks for at most six pushes a minute.
            lease: Span::seconds(5 * 60),
            block: NonZeroU16::MIN,
        }
    }
}

fn positive<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    Span::positive(&Span::deserialize(deserializer)?.to_string()).map_err(serde::de::Error::custom)
}

/// A folder of refs, ending in a slash.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct RefPrefix(pub String);

impl TryFrom<String> for RefPrefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let folder = text.trim().trim_end_matches('/');
        let is_shared = matches!(folder, "refs/heads" | "refs/tags" | "refs/remotes");
        // GitHub, GitLab and Gitea keep these for themselves. Gitea takes a push to `refs/for` as a pull request.
        const RESERVED: [&str; 7] =
            ["pull", "for", "merge-requests", "keep-around", "pipelines", "environments", "tmp"];
        if let Some(name) = folder.split('/').nth(1).filter(|name| RESERVED.contains(name)) {
            return Err(format!("hosts keep refs/{name}/ for themselves; use a folder like \"refs/tabs/shared/\""));
        }
        if folder.starts_with("refs/") && !is_shared && is_ref_name(folder) {
            return Ok(Self(format!("{folder}/")));
        }
        Err(format!("{text:?} is no folder of refs for tabs alone; write it like \"refs/heads/tabs-claims/\""))
    }
}
