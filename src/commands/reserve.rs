//! `tabs reserve`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Render, Run};
use crate::claim::reservation;
use crate::config::Glob;
use crate::git::{self, RepoPath};
use crate::os::files;
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::{Error, Result};
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("reserve", "Keep other tabs from committing or promoting these paths", Impact::Additive, &Run(run))
        .examples(&["tabs reserve src/parser 'docs/**/*.md'"]);

/// Names the paths to reserve or to give up.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Files, folders or globs, from the current folder; quote a glob so that it covers future files too
    #[arg(value_name = "GLOB", required = true)]
    globs: Vec<PathBuf>,
}

impl Request {
    /// Returns the globs as they read from the top of the repository.
    pub fn globs(&self, project: &Project) -> Result<Vec<Glob>> {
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
        let explain = |why: String| Error::usage(why).hint("write it like src/parser or 'docs/**/*.md'");
        self.globs.iter().map(|text| from_top(text).map_err(explain)).collect()
    }
}

#[derive(Serialize)]
struct Response {
    globs: Vec<Glob>,
    tab: TabId,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let globs = request.globs(project)?;
    let tab = context.caller()?.for_live_claim(project)?.id;
    reservation::reserve(project, &tab, &globs)?;
    Ok(Response { globs, tab })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("reserved {}", text::some_of(&self.globs)));
    }
}
