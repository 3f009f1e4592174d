//! Works out from the flags of `enter` where a tab starts. It asks the remote about what this clone does not know.

use crate::config::Land;
use crate::forge::{self, PullNumber, PullRequest, PullState};
use crate::git::{Branch, Expect, Oid, Upstream};
use crate::os;
use crate::project::{Project, Target};
use crate::promote::exchange::Remote;
use crate::store::LockName;
use crate::tab::{self, Adoption, Base, Review, Start, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// What the user has said about a tab's branch and target.
pub struct StartOptions {
    pub branch: Option<Branch>,
    pub from: Option<String>,
    pub onto: Option<Branch>,
    pub pr: Option<PullNumber>,
    pub adopt: bool,
}

/// Resolves the names, and fetches what they need.
pub fn resolve(project: &Project, options: &StartOptions) -> Result<Start> {
    if options.adopt || options.branch.is_some() || options.onto.is_some() {
        Tab::all(project)?.into_iter().try_for_each(|tab| tab.with_present_name(project).map(drop))?;
    }
    let mut start = match (options.pr, &options.branch) {
        _ if options.adopt => of_worktree(project)?,
        (Some(number), _) => of_pull_request(project, number, options.branch.as_ref())?,
        (None, Some(branch)) => of_branch(project, branch)?,
        (None, None) => Start::default(),
    };
    if let Some(target) = options.onto.clone().or(start.target.take()) {
        let is_for_review = start.review.is_some() || project.config()?.land == Land::PullRequest;
        start.target = Some(find_target(project, target, is_for_review)?);
    }
    if let Some(revision) = &options.from {
        let commit = project.repo.here.resolve(&format!("{revision}^{{commit}}"))?.ok_or_else(|| {
            Error::new(Kind::NotFound, format!("{revision:?} names no commit"))
                .hint("give --from a branch, a tag or an id")
        })?;
        let is_new = start.branch.as_ref().map_or(Ok(None), |branch| project.repo.read_ref(&branch.full()))?.is_none();
        if (!is_new || start.commit.is_some()) && Tab::all(project)?.iter().all(|tab| tab.branch != start.branch) {
            return Err(Error::usage("that branch exists, so it cannot start elsewhere").hint("leave out --from"));
        }
        (start.commit, start.base) = (Some(commit), Some(commit));
    }
    Ok(start)
}

/// Tells the user what to expect of a tab that has just been made, and lets git know where its branch came from.
pub fn finish(project: &Project, start: &Start, tab: &Tab) -> Result<()> {
    if let Some(base) = start.base.filter(|base| tab.base == Some(*base)) {
        let beyond = project.repo.objects.range(base, &[tab.target_tip(project)?])?.len();
        if beyond > 0 {
            let (target, commits) = (tab.target(project)?, text::count(beyond, "commit"));
            notice::warn(format!(
                "only this tab's own commits will land, and not the {commits} below them that {target} lacks"
            ));
        }
    }
    if let Some(brought) = tab.brought.filter(|_| start.branch.is_some()) {
        let base = Base::of(project, Some(tab), brought, tab.target_tip(project)?)?;
        let again = text::some_of(base.own.iter().filter(|id| base.former_tips.contains(id)).map(Oid::short));
        if !again.is_empty() {
            notice::warn(format!(
                "commits that were once on {} will land with this branch: {again}",
                tab.target_branch(project)?
            ));
        }
    }
    let tracked = tab.branch.as_ref().zip(start.fetched_from.as_ref());
    tracked.map_or(Ok(()), |(branch, upstream)| project.repo.set_upstream(branch, upstream))
}

/// Returns the tip of a branch's namesake on the remote, fetched now if the remote answers.
fn on_remote(project: &Project, branch: &Branch) -> Result<Option<Oid>> {
    project.upstream(branch).map_or(Ok(None), |upstream| tip_of(project, &upstream))
}

fn tip_of(project: &Project, upstream: &Upstream) -> Result<Option<Oid>> {
    let fetched =
        notice::or_warn("this goes by the remote as last fetched", Remote::briefly(project, upstream).fetch());
    fetched.map_or_else(|| project.repo.read_ref(&upstream.tracking_ref()), Ok)
}

/// Takes the remote's name off a name such as `origin/feature`, unless a local branch is called that.
fn without_remote(project: &Project, name: Branch) -> Result<Branch> {
    let short = project
        .upstream(&name)
        .ok()
        .and_then(|it| name.as_str().strip_prefix(&format!("{}/", it.remote))?.parse().ok());
    Ok(if project.repo.read_ref(&name.full())?.is_some() { name } else { short.unwrap_or(name) })
}

fn of_branch(project: &Project, name: &Branch) -> Result<Start> {
    let branch = without_remote(project, name.clone())?;
    let mut start = Start { branch: Some(branch.clone()), ..Start::default() };
    if project.repo.read_ref(&branch.full())?.is_some() {
        return Ok(start);
    }
    // The user's own branches are in their fork, if they have one.
    let places = [project.push_upstream(&branch, &project.shared_branch()?), project.upstream(&branch)];
    let mut places: Vec<Upstream> = places.into_iter().flatten().collect();
    places.dedup();
    for upstream in places {
        if let Some(commit) = tip_of(project, &upstream)? {
            (start.commit, start.fetched_from) = (Some(commit), Some(upstream));
            break;
        }
    }
    Ok(start)
}

/// Makes sure that a target exists. Work that lands here needs a local branch, which is made from the remote's.
fn find_target(project: &Project, name: Branch, is_for_review: bool) -> Result<Branch> {
    let tabs = Tab::all(project)?;
    let branch = without_remote(project, name)?;
    // A tab that has gone on to that branch becomes the parent, so that nothing lands in its worktree.
    for tab in tabs.iter().filter(|tab| tab.branch.as_ref() != Some(&branch)) {
        if tab.checked_out_branch(project)?.as_ref() == Some(&branch) {
            tab.move_to_branch(project, &branch)?;
        }
    }
    let upstream = project.upstream(&branch).ok().filter(|_| is_for_review);
    if (Target { branch: branch.clone(), upstream }).tip(project)?.is_some() {
        return Ok(branch);
    }
    let Some(tip) = on_remote(project, &branch)? else {
        let meant = tabs.iter().find(|tab| tab.id.as_str() == branch.as_str()).and_then(|tab| tab.branch.as_ref());
        let hint = match meant {
            Some(own) => format!("to stack on that tab, name its branch: --onto {}", text::quote(own.as_str())),
            None => "`git branch --all` lists the branches".to_owned(),
        };
        return Err(Error::new(Kind::NotFound, format!("found no branch {branch}, here or on the remote")).hint(hint));
    };
    if !is_for_review {
        let lock = project.lock(LockName::Worktrees)?;
        project.repo.swap_branch(&lock, &project.shared, &branch, Expect::Absent, Some(tip), "tabs: enter")?;
        let tracked = project.repo.set_upstream(&branch, &project.upstream(&branch)?);
        notice::or_warn(&format!("{branch} has no upstream"), tracked);
    }
    Ok(branch)
}

fn of_worktree(project: &Project) -> Result<Start> {
    let tree = project.repo.here.clone();
    if tree == project.shared {
        return Err(Error::usage("this is the shared tree, which cannot be a tab")
            .hint("run this in a linked worktree, which `git worktree list` shows, or leave out --adopt"));
    }
    if tree.git_dir.join("locked").exists() && !tab::is_tabs_worktree(&tree) {
        return Err(Error::refused(format!("{} is locked, and a tab needs that lock", tree.root.display()))
            .hint(format!("if nothing else needs it, run: git worktree unlock {}", os::quote_path(&tree.root))));
    }
    crate::promote::require_at_rest(&tree)?;
    let branch = project.repo.head(&tree)?.branch().filter(|_| !tab::is_tabs_worktree(&tree)).cloned();
    Ok(Start { branch, adoption: Some(Adoption { tree, is_users: true }), ..Start::default() })
}

/// Returns the branch of a pull request from a fork, if that fork is the one that the user pushes to.
fn in_own_fork(project: &Project, request: &PullRequest, remote: &str) -> Result<Option<Upstream>> {
    let fork = project.push_upstream(&request.branch, &request.base)?;
    let is_possible = fork.remote != remote && ![&request.base, &project.shared_branch()?].contains(&&request.branch);
    Ok((is_possible && tip_of(project, &fork)? == Some(request.head)).then_some(fork))
}

fn of_pull_request(project: &Project, number: PullNumber, local: Option<&Branch>) -> Result<Start> {
    let remote = project.upstream(&project.shared_branch()?)?.remote;
    let request = forge::detect(project, &remote)?.map(|forge| forge.get(number)).transpose()?;
    if let Some(request) = request.as_ref().filter(|request| request.state != PullState::Open) {
        notice::warn(format!("pull request {request}, so nothing that is pushed reaches it"));
    }
    // The branch of a fork may have any name, even the shared branch's.
    let own = match request.as_ref().filter(|request| request.state == PullState::Open) {
        Some(request) if request.is_from_fork => in_own_fork(project, request, &remote)?,
        open => open.map(|request| Upstream { remote: remote.clone(), branch: request.branch.clone() }),
    };
    let upstream = own.clone().unwrap_or(Upstream { remote, branch: Branch::under("pr", number.0) });
    let (branch, mut review) = (upstream.branch.clone(), Review::new(upstream));
    let sources = if own.is_some() { vec![branch.full()] } else { number.head_refs().into() };
    for source in sources {
        review.seen = Remote::new(project, &review.upstream).fetch_ref(&source)?;
        if review.seen.is_some() {
            review.read_only_ref = own.is_none().then_some(source);
            break;
        }
    }
    let commit = review.seen.ok_or_else(|| {
        Error::new(Kind::NotFound, format!("{} has no pull request {number}", review.upstream.remote))
    })?;
    let branch = local.cloned().unwrap_or(branch);
    if project.repo.read_ref(&branch.full())?.is_some_and(|tip| tip != commit) {
        notice::warn(format!("{branch} differs here from the pull request; `tabs sync` takes in what it lacks"));
        review.seen = None;
    }
    let target = match &request {
        Some(request) => request.base.clone(),
        None => {
            notice::warn(
                "no forge says what the pull request is for, so its target is the shared branch unless --onto is given",
            );
            project.shared_branch()?
        }
    };
    // Commits that the target has gained since the last fetch must not pass for the pull request's.
    on_remote(project, &target)?;
    (review.base, review.pr) = (Some(target.clone()), request);
    Ok(Start {
        branch: Some(branch),
        commit: Some(commit),
        target: Some(target),
        review: Some(review),
        ..Start::default()
    })
}
