//! Merges files by the strategies of `[[merge]]`, and otherwise as git does.
//!
//! Versions always come in the order base, ours, theirs. Our side is the one that has landed first.

mod content;
pub mod driver;
pub mod newest;
mod trees;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::newest::Written;
pub use self::trees::{Conflicts, Merged, commits, trees, trees_in};
use crate::claim::step::counter;
use crate::config::{OuterPath, Strategy};
use crate::git::{self, RepoPath};
use crate::project::Project;
use crate::util::error::Result;
use crate::util::text;

/// A larger file is left to git, since a parsed one takes many times its size in memory.
const MAX_BYTES: usize = 16 << 20;

/// How long a user's driver may take for one file that is in no commit.
const DRIVER_LIMIT: Duration = Duration::from_secs(30);

/// A file that was merged where git alone would have stopped, or would have given another result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub path: RepoPath,
    pub strategy: Method,
    /// For `newest`, our version where it was the later one, so that theirs was dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<Written>,
}

/// A way to merge other than git's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Append,
    Keys,
    Newest,
    /// A counter file gets the higher number.
    Counter,
}

impl fmt::Display for Resolution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = text::one_line(&self.path.to_string());
        match (self.strategy, &self.superseded_by) {
            (Method::Append, _) => write!(f, "merged {path} by append"),
            (Method::Keys, _) => write!(f, "merged {path} by keys"),
            (Method::Counter, _) => write!(f, "merged {path}, which keeps the higher number"),
            (Method::Newest, Some(later)) => write!(f, "merged {path} by newest: the landed version stays, as {later}"),
            (Method::Newest, None) => write!(f, "merged {path} by newest: a later version replaces the landed one"),
        }
    }
}

/// Adds resolutions to a list that has each file once.
pub fn add_resolutions(all: &mut Vec<Resolution>, more: Vec<Resolution>) {
    all.retain(|old| more.iter().all(|new| new.path != old.path));
    all.extend(more);
}

/// A file that is to be merged.
pub struct File<'a> {
    project: &'a Project,
    /// Its name in messages and records.
    path: RepoPath,
    is_in_tree: bool,
    pub method: Option<Method>,
    /// Its `merge` attribute, if that has been read ahead.
    attribute: Option<String>,
}

/// The content that a merge gives, and how it came about unless git would have made the same.
type Settled = (Vec<u8>, Option<Resolution>);

impl<'a> File<'a> {
    /// Looks up a file of the repository. While the config is broken, no strategy applies.
    pub fn in_tree(project: &'a Project, path: &RepoPath) -> Self {
        let is_counter = counter::updated(project).iter().any(|(_, counter)| counter == path);
        let method = is_counter.then_some(Method::Counter).or_else(|| method_for(project, &[path]));
        Self { project, path: path.clone(), is_in_tree: true, method, attribute: None }
    }

    /// Looks up several files of the repository, and asks git about them all at once.
    pub fn all_in_tree(project: &'a Project, paths: &[RepoPath]) -> Result<Vec<Self>> {
        let with = |(path, attribute)| Self { attribute: Some(attribute), ..Self::in_tree(project, path) };
        Ok(paths.iter().zip(project.shared.attributes(paths, "merge")?).map(with).collect())
    }

    fn attribute(&self) -> Result<String> {
        self.attribute.clone().map_or_else(|| self.project.shared.attribute(&self.path, "merge"), Ok)
    }

    /// Looks up a file of a `[[folder]]`.
    pub fn in_folder(project: &'a Project, folder: &OuterPath, path: &RepoPath) -> Self {
        let method = method_for(project, &[path, &folder.join(path)]);
        Self {
            project,
            path: RepoPath::from(folder.to_string()).join(path),
            is_in_tree: false,
            method,
            attribute: None,
        }
    }

    /// Merges versions that are in no commit, each of which is `None` where there is no file. Returns `None` on a
    /// conflict.
    pub fn merge(
        &self,
        versions: [Option<&[u8]>; 3],
        resolved: &mut Vec<Resolution>,
    ) -> Result<Option<Option<Vec<u8>>>> {
        if let Some(only) = content::pick(versions) {
            return Ok(Some(only.map(<[u8]>::to_vec)));
        }
        let [base, Some(ours), Some(theirs)] = versions else { return Ok(None) };
        let (project, texts) = (self.project, [base.unwrap_or_default(), ours, theirs]);
        let by_attribute =
            || project.repo.merge_by_attribute(&project.shared, (&self.path, &self.attribute()?), texts, DRIVER_LIMIT);
        let merged = match self.method.filter(|method| method.takes(texts)) {
            Some(method) => self.settle(method, texts)?.ok().map(|(merged, resolution)| {
                add_resolutions(resolved, resolution.into_iter().collect());
                merged
            }),
            None if self.is_in_tree => by_attribute()?,
            None => by_lines(texts),
        };
        Ok(merged.map(Some))
    }

    /// Tells whether a tab's version would conflict, and returns the file after it has landed if not.
    pub fn forecast(&self, versions: [Option<&[u8]>; 3]) -> Result<Option<Option<Vec<u8>>>> {
        match versions {
            // Whichever is later, nobody has to merge the two.
            [_, Some(_), Some(theirs)] if self.method == Some(Method::Newest) => Ok(Some(Some(theirs.to_vec()))),
            _ => self.merge(versions, &mut Vec::new()),
        }
    }

    /// Applies a method to a file that both sides have changed. The inner error says why that conflicts.
    fn settle(&self, method: Method, texts: [&[u8]; 3]) -> Result<Result<Settled, String>> {
        let resolution = |superseded_by| Resolution { path: self.path.clone(), strategy: method, superseded_by };
        if method == Method::Newest {
            let unknown = || "it is not known which version was written later".to_owned();
            let later = self.later_than(texts[1], texts[2])?.ok_or_else(unknown);
            return Ok(later.map(|ours| (texts[if ours.is_some() { 1 } else { 2 }].to_vec(), Some(resolution(ours)))));
        }
        let by_git = by_lines(texts);
        let merged = match method {
            Method::Append => content::append(self.path.as_path(), texts, by_git.as_deref()),
            Method::Counter => merge_counter(texts),
            _ => content::keys(self.path.as_path(), texts, by_git.as_deref()),
        };
        Ok(merged.map_err(|why| why.to_string()).map(|merged| {
            let is_news = by_git.as_ref() != Some(&merged);
            (merged, is_news.then(|| resolution(None)))
        }))
    }

    /// Explains a conflict: why the file's strategy did not settle it, or which strategy would.
    pub fn advice(&self, texts: [&[u8]; 3]) -> Result<Option<String>> {
        let name = text::one_line(&self.path.to_string());
        if let Some(method) = self.method {
            let why = method.takes(texts).then(|| self.settle(method, texts)).transpose()?.and_then(Result::err);
            return Ok(why.map(|why| format!("in {name}, {why}")));
        }
        let (repo, path, fits) = (&self.project.repo, self.path.as_path(), Method::Keys.takes(texts));
        // A driver knows the language, so a conflict that it has found is no case for `append`.
        let has_driver = self.is_in_tree && repo.has_merge_drivers() && repo.driver_for(&self.attribute()?).1.is_some();
        let strategy = match () {
            () if fits && content::keys(path, texts, None).is_ok() => Strategy::Keys,
            () if fits && !has_driver && content::append(path, texts, None).is_ok() => Strategy::Append,
            () => return Ok(None),
        };
        // The path stays text, in a glob and in TOML.
        let escape = |c: char| "*?[\\".contains(c).then_some('\\').into_iter().chain([c]);
        let glob = serde_json::Value::from(self.path.to_string().chars().flat_map(escape).collect::<String>());
        let lines = format!("[[merge]]\npaths = [{glob}]\nstrategy = \"{strategy}\"");
        Ok(Some(format!(
            "to merge {name} without a conflict, add these lines to .tabs.toml in the shared tree:\n{lines}"
        )))
    }
}

impl Method {
    fn takes(self, texts: [&[u8]; 3]) -> bool {
        self == Self::Newest || texts.iter().all(|text| text.len() <= MAX_BYTES)
    }
}

fn method_for(project: &Project, names: &[&RepoPath]) -> Option<Method> {
    match project.config().ok()?.strategy(names) {
        Strategy::Append => Some(Method::Append),
        Strategy::Keys => Some(Method::Keys),
        Strategy::Newest => Some(Method::Newest),
        Strategy::Git => None,
    }
}

/// Tells whether any file merges otherwise than in git.
pub fn has_strategies(project: &Project) -> bool {
    project.config().is_ok_and(|config| !config.merge.is_empty() || config.steps.values().any(|it| it.update_counter))
}

fn by_lines([base, ours, theirs]: [&[u8]; 3]) -> Option<Vec<u8>> {
    git::merge_versions(&Some(base.to_vec()), Some(ours.to_vec()), Some(theirs.to_vec())).flatten()
}

/// Gives every version the highest number, and merges what else the file holds by key.
fn merge_counter(texts: [&[u8]; 3]) -> Result<Vec<u8>, content::Conflict> {
    let highest = texts[1..].iter().filter_map(|text| counter::next_in(text)).max();
    let texts =
        texts.map(|text| highest.and_then(|next| counter::with_next(text, next)).unwrap_or_else(|| text.to_vec()));
    let texts = texts.each_ref().map(Vec::as_slice);
    content::pick(texts).map_or_else(|| content::keys("counter.json".as_ref(), texts, None), |only| Ok(only.to_vec()))
}
