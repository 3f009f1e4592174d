//! Records what is no process and still ends with a tab: its scratch folder, and whatever it tracks.

use super::launch::InternalJob;
use super::manifest::{Item, Manifest, Resource};
use super::{Limit, Reason};
use crate::operation;
use crate::os::{self, files};
use crate::project::Project;
use crate::store::Approval;
use crate::store::name::{JobName, TabId};
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Span;
use crate::util::{notice, text};

const CLEANUP_TIME: Span = Span::seconds(120);

/// Puts a tab's scratch folder on record, and then creates it.
pub fn make_scratch(project: &Project, tab: &Tab) -> Result<()> {
    let path = tab.sidecar(project).scratch();
    let mut manifest = Manifest::open(project)?;
    if !manifest.items().any(|item| item.resource == Resource::Scratch(path.clone())) {
        manifest.put(Item::new(
            Some(&tab.id),
            "scratch".parse().map_err(Error::usage)?,
            Resource::Scratch(path.clone()),
        ))?;
    }
    files::make_folder(&path)
}

fn find(manifest: &Manifest, tab: &TabId, name: &JobName) -> Option<Item> {
    manifest
        .items()
        .find(|item| {
            item.concerns(Some(tab)) && item.name == *name && matches!(item.resource, Resource::Tracked { .. })
        })
        .cloned()
}

/// Returns a digest of what each tracked resource among `items` would run, and where.
pub fn cleanup_digests<'a>(project: &Project, items: impl IntoIterator<Item = &'a Item>) -> Result<Vec<String>> {
    let digest = |item: &Item| {
        let Resource::Tracked { cleanup, folder, .. } = &item.resource else { return None };
        let parts = [item.key.0.as_bytes(), os::path_bytes(folder), cleanup.as_bytes()];
        Some(project.repo.objects.hash(&parts.join(&0)).map(|id| id.to_string()))
    };
    items.into_iter().filter_map(digest).collect()
}

/// Lets an item's cleanup run, if it has one.
pub fn approve(project: &Project, item: &Item) -> Result<()> {
    cleanup_digests(project, [item])?.iter().try_for_each(|digest| project.state.approve(Approval::Cleanup, digest))
}

/// Tells whether an item has no cleanup but one that was tracked from outside a sandbox.
pub fn is_approved(project: &Project, item: &Item) -> Result<bool> {
    Ok(cleanup_digests(project, [item])?.iter().all(|digest| project.state.is_approved(Approval::Cleanup, digest)))
}

/// Records a shell line that is to run when the tab ends.
pub fn track(project: &Project, tab: &TabId, name: &JobName, line: &str) -> Result<()> {
    let mut manifest = Manifest::open(project)?;
    match find(&manifest, tab, name).map(|item| item.resource) {
        Some(Resource::Tracked { cleanup, .. }) if cleanup == line => return Ok(()),
        // Replacing it would forget how to end the first resource.
        Some(_) => {
            return Err(Error::refused(format!("{name} is tracked already, with another cleanup"))
                .hint(format!("choose another name, or run: tabs untrack {name}")));
        }
        None => {}
    }
    project.state.require_unsandboxed("leaving a command to run later")?;
    let resource = Resource::Tracked { cleanup: line.to_owned(), folder: project.folder.clone(), failure: None };
    let item = Item::new(Some(tab), name.clone(), resource);
    let wanted = cleanup_digests(project, manifest.items().chain([&item]))?;
    project.state.revoke(Approval::Cleanup, |digest| !wanted.iter().any(|wanted| wanted == digest));
    approve(project, &item)?;
    manifest.put(item)?;
    operation::record(project, Some(tab), "track", format!("tracks {name}"));
    Ok(())
}

/// Forgets a tracked resource without running its cleanup.
pub fn untrack(project: &Project, tab: &TabId, name: &JobName) -> Result<()> {
    let mut manifest = Manifest::open(project)?;
    let missing = || {
        Error::new(Kind::NotFound, format!("tab {tab} tracks nothing named {name}"))
            .hint("`tabs ps --all` lists what is tracked")
    };
    manifest.remove(&find(&manifest, tab, name).ok_or_else(missing)?.key)?;
    operation::record(project, Some(tab), "track", format!("no longer tracks {name}"));
    Ok(())
}

/// Runs a tracked resource's cleanup. One that fails stays on record, and its failure is returned.
pub fn clean_up(project: &Project, item: &Item) -> Result<Option<String>> {
    let Resource::Tracked { cleanup, folder, .. } = &item.resource else { return Ok(None) };
    if !is_approved(project, item)? {
        let (name, line) = (&item.name, text::one_line(cleanup));
        notice::warn(format!("the cleanup of {name} was not run, as a sandbox may have written it: {line}"));
        return Manifest::open(project)?.remove(&item.key).map(|()| None);
    }
    let tab = item.tab.as_ref().map(|id| Tab::find(project, id)).transpose()?.flatten();
    let environment = tab.map_or_else(
        || vec![(crate::tab::VARIABLE, item.tab.iter().map(TabId::as_str).collect())],
        |tab| tab.environment(project),
    );
    // A line such as `rm -r build` must not find itself in the shared tree once its own folder is gone.
    let empty = project.state.nowhere();
    let place = if folder.is_dir() { folder } else { files::make_folder(&empty).map(|()| &empty)? };
    let job = InternalJob {
        line: cleanup,
        purpose: &format!("cleaning up {}", item.name),
        slot: None,
        folder: place,
        timeout: Limit::choose(None, None, Some(CLEANUP_TIME)),
        environment: &environment,
    };
    let result = job.run(project)?;
    let mut manifest = Manifest::open(project)?;
    if result.outcome.reason == Reason::Ok {
        return manifest.remove(&item.key).map(|()| None);
    }
    let failure = format!("{}: {}", result.outcome.detail, result.last_lines(1)).trim_end_matches(": ").to_owned();
    manifest.put(Item {
        resource: Resource::Tracked {
            cleanup: cleanup.clone(),
            folder: folder.clone(),
            failure: Some(failure.clone()),
        },
        ..item.clone()
    })?;
    Ok(Some(failure))
}

/// Takes a tab's scratch folder off the record, once the folder has gone with its sidecar.
pub fn forget_scratch(project: &Project, tab: &TabId) -> Result<()> {
    let mut manifest = Manifest::open(project)?;
    let listed = manifest
        .items()
        .find(|item| item.concerns(Some(tab)) && matches!(item.resource, Resource::Scratch(_)))
        .cloned();
    listed.map_or(Ok(()), |item| manifest.remove(&item.key))
}
