//! `tabs reserve` and `tabs unreserve`.

use std::path::PathBuf;

use serde_json::json;

use super::{Context, Exit};
use crate::claim::reservation;
use crate::config::Glob;
use crate::git::{self, RepoPath};
use crate::os::files;
use crate::util::error::{Error, Result};
use crate::util::text;

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or globs, from the current folder; quote a glob so that it covers future files too
    #[arg(value_name = "GLOB", required = true)]
    globs: Vec<PathBuf>,
}

impl Args {
    fn globs(&self, context: &Context) -> Result<Vec<Glob>> {
        let project = &context.project;
        // A sidecar is no part of the tracked tree, so there globs count from the top.
        let start = if project.folder.starts_with(project.sidecars()) { &project.shared.root } else { &project.folder };
        let from_top = |text: &PathBuf| {
            // A blank one would name the current folder.
            if text.to_string_lossy().trim().is_empty() {
                return Err("a glob must not be empty".to_owned());
            }
            let path = files::resolve_parent(&start.join(git::path_argument(text.as_os_str())));
            let path = project.repo.spelling().on_disk(&path);
            let inside = [&project.repo.here.root, &project.shared.root]
                .into_iter()
                .find_map(|root| RepoPath::within(root, &path));
            let inside = inside.ok_or_else(|| format!("{text:?} is outside the repository"))?;
            Glob::new(if inside == RepoPath::default() { "**".as_ref() } else { inside.as_path() })
        };
        self.globs
            .iter()
            .map(|text| {
                from_top(text).map_err(|why| Error::usage(why).hint("write it like src/parser or 'docs/**/*.md'"))
            })
            .collect()
    }
}

pub fn reserve(context: &Context, args: &Args) -> Result<Exit> {
    let globs = args.globs(context)?;
    let tab = context.caller()?.for_live_claim(&context.project)?;
    reservation::reserve(&context.project, &tab.id, &globs)?;
    context.ui.say(format!("reserved {}", text::some_of(&globs)));
    context.ui.finish(json!({ "globs": globs, "tab": tab.id }))
}

pub fn unreserve(context: &Context, args: &Args) -> Result<Exit> {
    let (globs, tab) = (args.globs(context)?, context.tab()?);
    reservation::unreserve(&context.project, &tab.id, &globs)?;
    context.ui.say(format!("gave up {}", text::some_of(&globs)));
    context.ui.finish(json!({ "globs": globs, "tab": tab.id }))
}
