//! Works out whether a `git push` would overwrite the shared branch on a remote.

use super::invocation::Invocation;
use super::options::Options;
use crate::git::{Branch, Worktree};
use crate::project::Project;
use crate::tab::{Base, Tab};
use crate::util::error::Result;
use crate::util::{notice, text};

/// Tells whether the command line alone asks to overwrite or delete some ref.
pub fn may_overwrite(options: &Options) -> bool {
    let by_refspec = options.positional().iter().any(|word| word.starts_with(['+', ':']));
    !options.has("dry-run")
        && (by_refspec || options.has_any(&["force", "force-with-lease", "delete", "mirror", "prune"]))
}

/// Lists the full names that the shared branch and a tab's target have on remotes: their own, and their upstreams'.
pub fn shared_refs(project: &Project, tab: Option<&Tab>) -> Result<Vec<String>> {
    let branches = [project.shared_branch()?].into_iter().chain(tab.and_then(|tab| tab.target.clone()));
    let names =
        |branch: Branch| [branch.full()].into_iter().chain(project.repo.config(&format!("branch.{branch}.merge")));
    Ok(branches.flat_map(names).collect())
}

/// Warns a tab that pushes its target or the shared branch by name, which leaves out the tab's own commits.
pub fn warn_if_own_work_stays(project: &Project, tab: &Tab, git: &Invocation) -> Result<()> {
    let landed_on = [tab.target_branch(project)?, project.shared_branch()?];
    let refspecs = git.options().positional();
    let sources =
        refspecs.iter().skip(1).filter_map(|word| word.trim_start_matches('+').split(':').next()?.parse().ok());
    let (named, others): (Vec<Branch>, Vec<Branch>) = sources.partition(|source| landed_on.contains(source));
    let Some((branch, head)) = named.first().filter(|_| others.is_empty()).zip(tab.head(project)?) else {
        return Ok(());
    };
    let own = Base::of(project, Some(tab), head, tab.target_tip(project)?)?.own.len();
    if own > 0 {
        let flag = if tab.is_for_review(project)? { "--pr" } else { "--push" };
        notice::warn(format!(
            "this pushes {branch}, which has none of the work of tab {} ({}); to push that, run: tabs promote {flag}",
            tab.id,
            text::count(own, "commit")
        ));
    }
    Ok(())
}

/// Tells whether this push, run in `tree`, forces, deletes or mirrors the shared branch.
pub fn overwrites_shared(project: &Project, tab: Option<&Tab>, tree: &Worktree, git: &Invocation) -> Result<bool> {
    let options = git.options();
    let shared = shared_refs(project, tab)?;
    let config = |key: &str| git.setting(key).map(str::to_owned).or_else(|| project.repo.config(key));
    let here = project.repo.head(tree)?.branch().cloned();
    let of_branch = |key: &str| config(&format!("branch.{}.{key}", here.as_ref()?));
    let words = options.positional();
    let remote = (words.first().copied().or(options.value("repo")).map(str::to_owned))
        .or_else(|| of_branch("pushRemote").or_else(|| config("remote.pushDefault")).or_else(|| of_branch("remote")))
        .unwrap_or_else(|| "origin".to_owned());
    let mirror = format!("remote.{remote}.mirror");
    if options.has("mirror") || git.flag(&mirror).or_else(|| project.repo.config_flag(&mirror)) == Some(true) {
        return Ok(true);
    }

    let is_shared = |name: &str| {
        let fits = |full: &str| match name.split_once('*') {
            Some((start, end)) => full.starts_with(start) && full.ends_with(end),
            None => ["", "refs/", "refs/heads/"].iter().any(|start| full.strip_prefix(start) == Some(name)),
        };
        shared.iter().any(|full| fits(full))
    };
    let default = config("push.default");
    let to_upstream = matches!(default.as_deref(), Some("upstream" | "tracking"));
    // A refspec without a colon names a local branch, which goes to its namesake or its upstream.
    let destination = |source: &str| match source {
        "HEAD" | "@" => here.as_ref().map(Branch::full).unwrap_or_default(),
        _ => config(&format!("branch.{source}.merge")).filter(|_| to_upstream).unwrap_or_else(|| source.to_owned()),
    };
    let key = format!("remote.{remote}.push");
    let configured: Vec<String> =
        project.repo.config_values(&key).into_iter().chain(git.setting(&key).map(str::to_owned)).collect();
    // A bare name takes on the `+` of a configured refspec that fits it.
    let inherits_force = configured.iter().any(|refspec| refspec.starts_with('+'));
    let refspecs = match words.get(1..).unwrap_or_default() {
        _ if options.has("all") => vec!["refs/heads/*".to_owned()],
        [] if options.has("tags") => Vec::new(),
        [] if !configured.is_empty() => configured,
        [] if default.as_deref() == Some("matching") => vec![":".to_owned()],
        [] => here.iter().map(Branch::to_string).collect(),
        given => given.iter().map(|word| (*word).to_owned()).collect(),
    };
    let leases = options.given.iter().filter(|given| given.name == "force-with-lease");
    let leased = leases
        .rev()
        .take_while(|given| !given.negated)
        .any(|given| given.value.is_none_or(|lease| is_shared(lease.split_once(':').map_or(lease, |(name, _)| name))));
    Ok(refspecs.iter().any(|refspec| {
        let forced = refspec.starts_with('+') || leased || options.has_any(&["force", "delete"]);
        match refspec.trim_start_matches('+').rsplit_once(':') {
            Some(("", "")) => forced,
            Some(("", target)) => is_shared(target),
            // Pruning deletes whatever has no counterpart under the source's pattern.
            Some((source, target)) => {
                is_shared(target) && (forced || options.has("prune") && target.contains('*') && source != target)
            }
            None => (forced || inherits_force) && is_shared(&destination(refspec.trim_start_matches('+'))),
        }
    }))
}
