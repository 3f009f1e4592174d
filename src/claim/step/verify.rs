//! Finds numbers that two pieces of work both claim, from history alone.
//!
//! One step may take many commits. Those after the first say so in a trailer, which a rival's first commit lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::floor::Sequence;
use super::history::{self};
use super::numbered_files::{self, Numbered};
use super::subject::{self, Reader};
use super::{StepNumber, StepSet};
use crate::config::{self, Config, Glob};
use crate::git::{History, Logged, Oid, RepoPath, Revisions};
use crate::project::Project;
use crate::store::name::SequenceName;
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// The key of the trailer by which a commit says that it continues a step.
pub const TRAILER: &str = "Continues";

/// The result of checking a range of commits.
#[derive(Serialize)]
pub struct Verified {
    pub commits: usize,
    pub duplicates: Vec<Duplicate>,
}

/// A number that several commits or several files claim.
#[derive(Serialize)]
pub struct Duplicate {
    pub sequence: SequenceName,
    pub number: StepNumber,
    pub commits: Vec<Claimant>,
    pub paths: BTreeSet<RepoPath>,
}

/// A commit that claims a number.
#[derive(Serialize)]
pub struct Claimant {
    pub id: Oid,
    pub subject: String,
}

/// Returns the trailers for a tab's new commit on `parents`. There are none unless the remote decides claims.
///
/// Call it before the commit is admitted.
pub fn trailers(project: &Project, subject: &str, parents: &[Oid], replaces: Option<Oid>) -> Result<Vec<String>> {
    let (config, mut trailers): (&Config, Vec<String>) = (project.config()?, Vec::new());
    for name in config.sequences().iter().filter(|_| config.remote.is_some()) {
        let Some(history) = Sequence::open(project, name)?.history else { continue };
        let (numbers, steps) = (history.reader.numbers(subject), super::read(project, name)?);
        // A number that is in history, though its holder has not used it, is a rival's. That must not be hidden.
        let (begun, reopened) = match steps.allotment {
            Some(allotment) => (numbers.intersection(&allotment.begun), numbers.intersection(&allotment.reopened)),
            None => (numbers, StepSet::default()),
        };
        let (all, earlier) = (history::branches(project)?, parents.iter().map(|tip| (tip.to_string(), *tip)).collect());
        let mut unseen = begun.clone();
        while let Some((_, commit)) = history.find(&all, &earlier, &unseen, replaces.as_slice())? {
            unseen.subtract(&history.reader.numbers(&project.repo.objects.commit(commit)?.subject()));
        }
        let continued: StepSet = [&begun.without(&unseen), &reopened].into_iter().collect();
        trailers.extend(continued.runs().map(|run| format!("{TRAILER}: {name} {run}")));
    }
    Ok(trailers)
}

fn continued(commit: &Logged, name: &SequenceName) -> StepSet {
    let mut numbers = StepSet::default();
    for value in commit.trailers.iter().map(|value| text::fold(value.trim())) {
        let list = value.strip_prefix(name.as_str()).filter(|list| list.starts_with(char::is_whitespace));
        subject::read_list(list.unwrap_or_default(), &mut numbers);
    }
    numbers
}

/// Finds the duplicates that involve a commit of `range`.
///
/// With `follow_ups`, an author may repeat their own number without a trailer.
pub fn verify(folder: &Path, range: &str, follow_ups: bool) -> Result<Verified> {
    let history = History(folder);
    if history.is_shallow()? {
        return Err(Error::new(Kind::Repository, "this clone is shallow, so earlier uses of a number cannot be seen")
            .hint("run `git fetch --unshallow`; in GitHub Actions, check out with fetch-depth: 0"));
    }
    let range = history.revisions(range)?;
    let Some(tip) = range.tips.first() else { return Ok(Verified { commits: 0, duplicates: Vec::new() }) };
    let config = match (Project::discover(folder), history.text_of(*tip, config::FILE)?) {
        (Ok(project), _) if project.shared.root.join(config::FILE).exists() => {
            Config::load(&project.shared.root)?.unwrap_or_default()
        }
        (_, text) => Config::parse(&text.unwrap_or_default(), config::FILE.as_ref())?,
    };
    let new: BTreeSet<Oid> = history.log(&range, TRAILER)?.into_iter().map(|commit| commit.id).collect();
    let all =
        history.log(&Revisions { tips: [&range.tips[..], &range.hidden].concat(), hidden: Vec::new() }, TRAILER)?;

    let mut duplicates: Vec<Duplicate> = Vec::new();
    for name in config.sequences() {
        let mut found = |number: StepNumber, commits: Vec<&Logged>, paths: BTreeSet<RepoPath>| {
            let commits = commits.iter().map(|commit| Claimant { id: commit.id, subject: commit.subject.clone() });
            duplicates.push(Duplicate { sequence: name.clone(), number, commits: commits.collect(), paths });
        };
        let reader = Reader::of(&name, &config.sequence(&name));
        for (number, commits) in reader.map(|reader| repeats(&all, &new, &reader, &name)).unwrap_or_default() {
            let commits = if follow_ups { without_follow_ups(&history, &commits)? } else { commits };
            if commits.len() > 1 && commits.iter().any(|commit| new.contains(&commit.id)) {
                found(number, commits, BTreeSet::new());
            }
        }
        let Some(glob) = &config.sequence(&name).files else { continue };
        let (before, merged) = numbered(&history, glob, *tip, range.hidden.first().copied())?;
        for (number, paths) in merged {
            if paths.len() > before.get(&number).map_or(1, BTreeSet::len) {
                found(number, Vec::new(), paths);
            }
        }
    }
    Ok(Verified { commits: new.len(), duplicates })
}

/// Lists the numbered files at `onto`, and as they would be with `tip` merged in.
fn numbered(history: &History, glob: &Glob, tip: Oid, onto: Option<Oid>) -> Result<(Numbered, Numbered)> {
    let paths = |commit: Option<Oid>| commit.map_or(Ok(BTreeSet::new()), |commit| history.paths(commit));
    let base = onto.map(|onto| history.merge_base(tip, onto)).transpose()?.flatten();
    let [base, ours, theirs] = [paths(base)?, paths(Some(tip))?, paths(onto)?];
    let merged = &(&theirs - &(&base - &ours)) | &(&ours - &base);
    Ok((numbered_files::among(glob, theirs), numbered_files::among(glob, merged)))
}

/// Finds the numbers of new commits that several commits claim without saying that they continue them.
fn repeats<'a>(
    all: &'a [Logged],
    new: &BTreeSet<Oid>,
    reader: &Reader,
    name: &SequenceName,
) -> BTreeMap<StepNumber, Vec<&'a Logged>> {
    let begun = |commit: &'a Logged| (commit, reader.numbers(&commit.subject).without(&continued(commit, name)));
    let claims: Vec<(&Logged, StepSet)> = all.iter().map(begun).filter(|(_, numbers)| !numbers.is_empty()).collect();
    let wanted: StepSet =
        claims.iter().filter(|(commit, _)| new.contains(&commit.id)).map(|(_, numbers)| numbers).collect();
    let (mut seen, mut twice): (StepSet, BTreeSet<StepNumber>) = Default::default();
    for (_, numbers) in &claims {
        // A run may be vast, so its first number stands for it.
        twice.extend(numbers.intersection(&wanted).intersection(&seen).iter().next());
        seen.add(numbers);
    }
    let claiming = |number: StepNumber| claims.iter().filter(move |(_, numbers)| numbers.contains(number));
    twice.into_iter().map(|number| (number, claiming(number).map(|(commit, _)| *commit).collect())).collect()
}

fn without_follow_ups<'a>(history: &History, commits: &[&'a Logged]) -> Result<Vec<&'a Logged>> {
    let mut firsts: Vec<&Logged> = Vec::new();
    for commit in commits {
        let mut follows = false;
        for other in commits.iter().filter(|other| other.id != commit.id && other.author == commit.author) {
            follows = follows || history.merge_base(other.id, commit.id)? == Some(other.id);
        }
        firsts.extend((!follows).then_some(*commit));
    }
    Ok(firsts)
}
