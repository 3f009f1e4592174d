//! Decides whether a number that someone chose may be used: in a claim, a commit or a promote.

use super::floor::Sequence;
use super::history::{self, Branches};
use super::ledger::{self, Grant, Ledger};
use super::numbered_files::{self};
use super::{InFlight, StepNumber, StepSet, Steps, Waivers, update};
use crate::config::Glob;
use crate::git::{Branch, Oid};
use crate::operation;
use crate::os::ProcessId;
use crate::project::{Project, Target};
use crate::record::Records;
use crate::store::name::SequenceName;
use crate::tab::{self, Base, Tab};
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::util::time::Timestamp;

/// A project that numbered its work by hand may start anywhere below a year or a date.
const HIGHEST_START: StepNumber = StepNumber(1999);

/// A commit that git is about to make.
pub struct Committing<'a> {
    pub tab: Option<&'a Tab>,
    pub subject: &'a str,
    /// The subject of the commit that this one amends or replays.
    pub replaces: Option<String>,
    /// The `git commit` itself.
    pub process: Option<ProcessId>,
}

struct StepRequest<'a> {
    tab: Option<&'a Tab>,
    numbers: StepSet,
    /// Numbers that are allowed to be in history already.
    may_be_in_history: StepSet,
    /// Commits that are the asker's own work, and so no rivals.
    own: Vec<Oid>,
    /// Only one of two unlanded twins can be refused, so a promote overlooks other tabs' branches.
    landing: bool,
    may_be_far: bool,
    process: Option<ProcessId>,
    /// A hook may not ask the remote.
    in_hook: bool,
}

impl<'a> StepRequest<'a> {
    fn new(project: &Project, tab: Option<&'a Tab>, numbers: StepSet) -> Result<Self> {
        let head =
            tab.and_then(|tab| tab.tree(project)).map(|tree| project.repo.head_commit(&tree)).transpose()?.flatten();
        let branch = tab.map_or(Ok(None), |tab| tab.branch_tip(project))?;
        let mut own: Vec<Oid> = Vec::new();
        // These differ during a rebase, and from then until the next push.
        let pushed = tab.and_then(|tab| tab.review.as_ref()?.seen).filter(|seen| project.repo.objects.has(*seen));
        for tip in head.into_iter().chain(branch.filter(|_| branch != head)).chain(pushed) {
            let target = tab.map_or_else(|| project.shared_tip(), |tab| tab.target_tip(project))?;
            own.extend(project.repo.objects.range(tip, &[target])?);
        }
        Ok(Self {
            tab,
            numbers,
            may_be_in_history: StepSet::default(),
            own,
            landing: false,
            may_be_far: false,
            process: None,
            in_hook: false,
        })
    }
}

/// Grants a tab the number that it asks for, or says what stands against that.
pub(super) fn admit_claim(sequence: &Sequence, tab: &Tab, number: StepNumber, waivers: Waivers) -> Result<()> {
    let may_be_in_history = if waivers.reopen { number.into() } else { StepSet::default() };
    let ask = StepRequest {
        may_be_in_history,
        may_be_far: waivers.far,
        ..StepRequest::new(sequence.project, Some(tab), number.into())?
    };
    if let Some(glob) = sequence.config.files.as_ref().filter(|_| !waivers.reopen) {
        let tips = history::branches(sequence.project)?.into_values().filter(|tip| !ask.own.contains(tip));
        let (steps, next) = super::survey(sequence.project, sequence.name)?;
        if let Some(paths) = numbered_files::in_commits(&sequence.project.repo.objects, glob, tips)?.get(&number)
            && !steps.of(Some(&tab.id)).contains(number)
        {
            return Err(collision(sequence, number, &format!("is taken by {}", text::some_of(paths)), next));
        }
    }
    admit(sequence, &ask)
}

/// Checks the numbers in a commit's subject, and grants them to its tab.
pub fn admit_commit(project: &Project, commit: &Committing) -> Result<()> {
    // In its worktree a tab's own commits are no rivals anyway. Amending a landed one would land its number twice.
    let at_home = commit.tab.is_some_and(|tab| tab.worktree.as_ref() == Some(&project.repo.here.root));
    let replaces = commit.replaces.as_ref().filter(|_| !at_home);
    for name in project.config()?.sequences() {
        let sequence = Sequence::open(project, &name)?;
        let Some(history) = &sequence.history else { continue };
        let numbers = history.reader.numbers(commit.subject);
        // The usual commit, with a number that its tab drew, needs no look at history.
        let is_held = |tab: &Tab| {
            let steps: Option<Steps> = Records::of(project).read(name.as_str()).ok().flatten();
            steps.is_some_and(|steps| numbers.without(&steps.of(Some(&tab.id))).is_empty())
        };
        if !numbers.is_empty() && (project.has_remote_claims() || !commit.tab.is_some_and(is_held)) {
            let may_be_in_history = replaces.map(|subject| history.reader.numbers(subject)).unwrap_or_default();
            admit(
                &sequence,
                &StepRequest {
                    may_be_in_history,
                    process: commit.process.clone(),
                    in_hook: true,
                    ..StepRequest::new(project, commit.tab, numbers)?
                },
            )?;
        }
    }
    Ok(())
}

/// Checks the commits from `old` to `new`, which are about to land. The numbers of a branch that was `pushed` are
/// someone's already.
pub fn admit_landing(project: &Project, tab: Option<&Tab>, old: Oid, new: Oid, pushed: Option<Oid>) -> Result<()> {
    let objects = &project.repo.objects;
    let commits = objects.range(new, &[old])?;
    let pushed = pushed.map_or(Ok(Vec::new()), |pushed| objects.range(pushed, &[old]))?;
    for name in project.config()?.sequences() {
        let sequence = Sequence::open(project, &name)?;
        let mut numbers = numbers_in(&sequence, &commits)?.without(&numbers_in(&sequence, &pushed)?);
        if tab.is_some_and(|tab| tab.target.is_some()) && !numbers.is_empty() {
            numbers.subtract(&backported(&sequence, &commits, old)?);
        }
        if let Some(glob) = &sequence.config.files {
            numbers.add(&new_file_numbers(&sequence, glob, tab, old, new)?);
        }
        if !numbers.is_empty() {
            // File names may be dates, which are no typos.
            admit(
                &sequence,
                &StepRequest {
                    landing: true,
                    may_be_far: sequence.history.is_none(),
                    ..StepRequest::new(project, tab, numbers)?
                },
            )?;
        }
    }
    Ok(())
}

/// Returns the numbers of those commits that are copies of the shared branch's, and that the target at `tip` lacks.
fn backported(sequence: &Sequence, commits: &[Oid], tip: Oid) -> Result<StepSet> {
    let (project, objects) = (sequence.project, &sequence.project.repo.objects);
    let shared = project.shared_branch()?;
    let fetched = Target { upstream: project.upstream(&shared).ok(), branch: shared }.tip(project)?;
    let mut originals = objects.commits_in(project.shared_tip()?, &[tip])?;
    originals
        .extend(fetched.map_or(Ok(Vec::new()), |fetched| objects.commits_in(fetched, &[tip, project.shared_tip()?]))?);
    let is_copy = |id: &Oid| objects.commit(*id).is_ok_and(|commit| originals.iter().any(|it| it.is_copy_of(&commit)));
    let (copies, others): (Vec<Oid>, Vec<Oid>) = commits.iter().partition(|id| is_copy(id));
    Ok(numbers_in(sequence, &copies)?.without(&numbers_in(sequence, &others)?))
}

/// Notes the numbers of these commits as used, since they have landed under other subjects.
pub fn retire(project: &Project, commits: &[Oid]) -> Result<()> {
    for name in project.config()?.sequences() {
        let mut numbers = numbers_in(&Sequence::open(project, &name)?, commits)?;
        // A higher one that nobody was granted may be a typo, which must not move the sequence.
        numbers = numbers.up_to(Sequence::open(project, &name)?.floor(&super::read(project, &name)?)?);
        if !numbers.is_empty() {
            update(project, &name, None, |steps| {
                steps.high_water = steps.high_water.max(numbers.last());
                steps.merged.add(&numbers);
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// Lets a tab hold those of its former numbers that nobody else holds. A number that is in history comes back only if
/// an unlanded commit of the tab has it, as after an undone promote.
pub fn claim_again(project: &Project, tab: &Tab, name: &SequenceName, numbers: &StepSet) -> Result<()> {
    let sequence = Sequence::open(project, name)?;
    let tip = tab.branch_tip(project)?;
    let base = tip.map(|tip| Base::of(project, Some(tab), tip, tab.target_tip(project)?)).transpose()?;
    let unlanded = numbers_in(&sequence, &base.map(|base| base.own).unwrap_or_default())?;
    let used = sequence.used()?;
    let mut free = numbers.without(&used.without(&unlanded));
    super::read(project, name)?.held.values().for_each(|held| free.subtract(held));
    if free.is_empty() {
        return Ok(());
    }
    let may_be_in_history = free.intersection(&used);
    admit(
        &sequence,
        &StepRequest { may_be_in_history, may_be_far: true, ..StepRequest::new(project, Some(tab), free)? },
    )
}

/// Lets a tab hold the numbers of its commits from `old` to `new`, which an undo has given back to it to land again.
pub fn reopen(project: &Project, tab: &Tab, old: Oid, new: Oid) -> Result<()> {
    let commits = project.repo.objects.range(new, &[old])?;
    for name in project.config()?.sequences() {
        let sequence = Sequence::open(project, &name)?;
        let mut numbers = numbers_in(&sequence, &commits)?;
        super::read(project, &name)?.held.values().for_each(|held| numbers.subtract(held));
        if !numbers.is_empty() {
            let request = StepRequest::new(project, Some(tab), numbers.clone())?;
            admit(&sequence, &StepRequest { may_be_in_history: numbers, may_be_far: true, ..request })?;
        }
    }
    Ok(())
}

/// Returns the numbers that the subjects of these commits claim.
fn numbers_in(sequence: &Sequence, commits: &[Oid]) -> Result<StepSet> {
    let mut numbers = StepSet::default();
    if let Some(history) = &sequence.history {
        for commit in commits {
            numbers.add(&history.reader.numbers(&sequence.project.repo.objects.commit(*commit)?.subject()));
        }
    }
    Ok(numbers)
}

/// Returns the number above all that were drawn or have landed. A typo in a tab's commit does not count.
pub fn next_free(project: &Project, name: &SequenceName) -> Result<StepNumber> {
    let branches = without_tabs(project, &history::branches(project)?)?;
    Ok(Sequence::open(project, name)?.floor_among(&super::read(project, name)?, &branches)?.plus(1))
}

/// Leaves out the branches of tabs, here and on remotes.
fn without_tabs(project: &Project, branches: &Branches) -> Result<Branches> {
    let named = |tab: Tab| tab.branch.into_iter().chain(tab.review.map(|review| review.upstream.branch));
    let own: Vec<Branch> = Tab::all(project)?.into_iter().flat_map(named).collect();
    let of_a_tab = |name: &str| {
        let short = name.strip_prefix("refs/remotes/").and_then(|rest| rest.split_once('/')).map(|(_, short)| short);
        short.or(name.strip_prefix("refs/heads/")).is_some_and(|short| {
            short.starts_with(Branch::under(tab::BRANCHES, "").as_str()) || own.iter().any(|own| own.as_str() == short)
        })
    };
    Ok(branches.iter().filter(|(name, _)| !of_a_tab(name)).map(|(name, id)| (name.clone(), *id)).collect())
}

fn new_file_numbers(sequence: &Sequence, glob: &Glob, tab: Option<&Tab>, old: Oid, new: Oid) -> Result<StepSet> {
    let (project, objects) = (sequence.project, &sequence.project.repo.objects);
    let before = numbered_files::in_commits(objects, glob, [old])?;
    let mut numbers = StepSet::default();
    for (number, mut paths) in numbered_files::in_commits(objects, glob, [new])? {
        // A rename adds no file, and a duplicate that has landed already is not this promote's fault.
        if paths.len() <= before.get(&number).map_or(0, |paths| paths.len()) {
            continue;
        }
        let (steps, next) = super::survey(project, sequence.name)?;
        if !steps.of(tab.map(|tab| &tab.id)).contains(number) {
            let elsewhere = without_tabs(project, &history::branches(project)?)?.into_values();
            paths.extend(numbered_files::in_commits(objects, glob, elsewhere)?.remove(&number).unwrap_or_default());
        }
        if paths.len() > 1 {
            return Err(collision(
                sequence,
                number,
                &format!("would number several files: {}", text::some_of(&paths)),
                next,
            ));
        }
        numbers.add(&number.into());
    }
    Ok(numbers)
}

fn admit(sequence: &Sequence, ask: &StepRequest) -> Result<()> {
    let (project, id) = (sequence.project, ask.tab.map(|tab| &tab.id));
    let grant = |steps: &mut Steps| {
        let wanted = judge(sequence, ask, steps)?;
        if let Some(number) = wanted.without(&ask.may_be_in_history).without(&steps.allotted()).iter().next()
            && project.has_remote_claims()
        {
            return Err(Error::refused(format!(
                "{} {number} is not this clone's, and only the remote can grant it",
                sequence.name
            ))
            .hint(format!(
                "draw a number with `tabs step next{0}`, or ask for this one: tabs step claim {number}{0}",
                flag(sequence)
            )));
        }
        steps.grant(id, &wanted);
        if let Some(allotment) = steps.allotment.as_mut().filter(|_| id.is_some()) {
            allotment.numbers.add(&wanted);
            match ask.in_hook || ask.landing {
                true => allotment.begun.add(&ask.numbers),
                false => allotment.reopened.add(&ask.may_be_in_history),
            }
        }
        if let (None, Some(process), false) = (id, &ask.process, wanted.is_empty()) {
            steps.in_flight.push(InFlight { process: process.clone(), since: Timestamp::now(), numbers: wanted });
        }
        Ok(())
    };
    obtain(sequence, ask)
        .and_then(|()| update(project, sequence.name, id, grant))
        .inspect_err(|error| operation::record(project, id, "refusal", &error.message))
}

/// Asks the remote, if it decides claims, for the numbers that this clone lacks.
fn obtain(sequence: &Sequence, ask: &StepRequest) -> Result<()> {
    let Some(store) = Records::<Ledger>::remote(sequence.project)?.filter(|_| !ask.in_hook) else { return Ok(()) };
    let (id, steps) = (ask.tab.map(|tab| &tab.id), super::read(sequence.project, sequence.name)?);
    // Another clone may have reopened a number that this one once had.
    let missing =
        |steps: &Steps| ask.numbers.without(&steps.of(id)).without(&steps.allotted().without(&ask.may_be_in_history));
    // One that was held before the remote decided claims has yet to be confirmed.
    if missing(&steps).is_empty() && ask.numbers.without(&steps.allotted()).is_empty() {
        return Ok(());
    }
    let reopened = ask.may_be_in_history.intersection(&sequence.used()?);
    ledger::exchange(&store.lock()?, sequence, id, |ledger, steps| {
        judge(sequence, ask, steps)?;
        let (numbers, had) = (missing(steps), [&reopened, &steps.allotted()].into_iter().collect());
        match ledger.require_free(&numbers, &had) {
            Ok(()) => Ok(Grant { numbers, block: StepSet::default() }),
            Err((number, why)) => Err(collision(sequence, number, &why, steps.high_water.plus(1))),
        }
    })
    .map(drop)
}

/// Returns the numbers that the asker does not hold yet, if nothing in this clone stands against them.
fn judge(sequence: &Sequence, ask: &StepRequest, steps: &Steps) -> Result<StepSet> {
    let wanted = ask.numbers.without(&steps.of(ask.tab.map(|tab| &tab.id)));
    if wanted.is_empty() {
        return Ok(wanted);
    }
    let branches = history::branches(sequence.project)?;
    require_unheld(sequence, ask, steps, &wanted)?;
    require_unused(sequence, ask, steps, &branches, &wanted.without(&ask.may_be_in_history))?;
    if !ask.may_be_far {
        require_near(sequence, ask, steps, &branches, wanted.last())?;
    }
    Ok(wanted)
}

fn require_unheld(sequence: &Sequence, ask: &StepRequest, steps: &Steps, wanted: &StepSet) -> Result<()> {
    let refuse =
        |number: StepNumber, why: String| Ok(collision(sequence, number, &why, sequence.floor(steps)?.plus(1)));
    for (holder, numbers) in &steps.held {
        if let Some(number) = wanted.first_in_both(numbers) {
            let who =
                Tab::find(sequence.project, holder)?.map_or_else(|| format!("tab {holder}"), |tab| tab.describe());
            return refuse(number, format!("is held by {who}"))
                .and_then(|error: Error| Err(error.fact("holder", holder)));
        }
    }
    for commit in steps.in_flight.iter().filter(|commit| Some(&commit.process) != ask.process.as_ref()) {
        if let Some(number) = wanted.first_in_both(&commit.numbers) {
            return refuse(number, format!("is being committed right now ({})", commit.process)).and_then(Err);
        }
    }
    Ok(())
}

fn require_unused(
    sequence: &Sequence,
    ask: &StepRequest,
    steps: &Steps,
    branches: &Branches,
    wanted: &StepSet,
) -> Result<()> {
    let Some(history) = &sequence.history else { return Ok(()) };
    let rivals = if ask.landing { without_tabs(sequence.project, branches)? } else { branches.clone() };
    let (number, why) = match (history.find(branches, &rivals, wanted, &ask.own)?, wanted.first_in_both(&steps.merged))
    {
        (Some((number, commit)), _) => {
            let subject = text::one_line(&sequence.project.repo.objects.commit(commit)?.subject());
            (number, format!("is already in history, in {} \"{subject}\"", commit.short()))
        }
        (None, Some(number)) => (number, "has landed through a pull request".to_owned()),
        (None, None) => return Ok(()),
    };
    let mut error = collision(sequence, number, &why, sequence.floor(steps)?.plus(1));
    if let Some(hint) = &mut error.hint {
        hint.push_str(&format!(
            "\nfor a follow-up to that step, run: tabs step claim {number} --reopen{}",
            flag(sequence)
        ));
    }
    Err(error)
}

fn require_near(
    sequence: &Sequence,
    ask: &StepRequest,
    steps: &Steps,
    branches: &Branches,
    number: StepNumber,
) -> Result<()> {
    let limit =
        |floor: StepNumber| if floor.0 == 0 { HIGHEST_START } else { floor.plus(1).plus(sequence.config.max_gap) };
    if steps.high_water.0 > 0 && number <= limit(steps.high_water).min(StepNumber::MAX) {
        return Ok(());
    }
    // A typo that slipped into an unlanded commit must not vouch for itself.
    let mut others = without_tabs(sequence.project, branches)?;
    others.retain(|_, tip| !ask.own.contains(tip));
    let floor = sequence.floor_among(steps, &others)?;
    if number <= limit(floor).min(StepNumber::MAX) {
        return Ok(());
    }
    let next = floor.plus(1);
    Err(Error::refused(format!(
        "{} {number} is far past the next one, {next}, so it is probably a typo",
        sequence.name
    ))
    .hint(format!("correct it; or, if you mean it, run: tabs step claim {number} --far{}", flag(sequence)))
    .fact("next", next))
}

fn flag(sequence: &Sequence) -> String {
    if sequence.name.is_default() { String::new() } else { format!(" --seq {}", sequence.name) }
}

fn collision(sequence: &Sequence, number: StepNumber, why: &str, next: StepNumber) -> Error {
    Error::refused(format!("{} {number} {why}; the next free number is {next}", sequence.name))
        .hint(format!("to draw a number of your own, run: tabs step next{}", flag(sequence)))
        .fact("next", next)
}
