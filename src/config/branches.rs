//! What a tab's branch is called, and how its work lands.

use serde::Deserialize;

use crate::git::Branch;
use crate::store::name::TabId;
use crate::util::text;

/// What a plain `promote` does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Land {
    /// It moves a local branch.
    #[default]
    Local,
    /// It opens a pull request.
    PullRequest,
}

impl TryFrom<String> for Land {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text::fold(text.trim()).as_str() {
            "local" => Ok(Self::Local),
            "pr" => Ok(Self::PullRequest),
            _ => Err(format!("{text:?} is no way to land; use \"local\" or \"pr\"")),
        }
    }
}

/// A branch's name with `{id}` in it, which stands for a tab's id.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct BranchTemplate(String);

impl BranchTemplate {
    /// Returns the name for one tab.
    pub fn fill(&self, id: &TabId) -> Result<Branch, String> {
        self.0.replace("{id}", id.as_str()).parse()
    }
}

impl TryFrom<String> for BranchTemplate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let sample = text.replace("{id}", "id");
        if sample == text || sample.contains(['{', '}']) || sample.parse::<Branch>().is_err() {
            return Err(format!("{text:?} is no branch name with {{id}} in it; write it like \"feature/{{id}}\""));
        }
        Ok(Self(text))
    }
}
