//! `tabs status`.

mod page;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::{Anywhere, Command, Context, Impact, Page, Render, Run};
use crate::clones;
use crate::forge::PullState;
use crate::promote::review;
use crate::status::{self, Overview};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("status", "Show every tab, what it needs, and where work will conflict", Impact::ReadOnly, &Run(run))
        .for_whole_tab()
        .examples(&["tabs status", "tabs status --needs-me --all", "tabs status --remote --json"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Show only the tabs that need a person: waiting, conflicted, failed, or done with work to land
    #[arg(long)]
    #[serde(default)]
    needs_me: bool,
    /// Show every repository in which you use tabs, from any folder
    #[arg(long)]
    #[serde(skip)]
    all: bool,
    /// Also show the tabs and claims of the other clones that share claims through a remote
    #[arg(long)]
    #[serde(default)]
    remote: bool,
}

struct Response {
    overviews: Vec<Overview>,
    request: Request,
}

fn run(anywhere: &Anywhere, request: Request) -> Result<Response> {
    let overviews = match request.all {
        true => anywhere.everywhere(false, |context| survey(context, &request))?,
        false => vec![survey(&anywhere.here()?, &request)?],
    };
    Ok(Response { overviews, request })
}

fn survey(context: &Context, request: &Request) -> Result<Overview> {
    let project = &context.project;
    let asks_remote = request.remote && (!request.all || project.has_remote_claims());
    let mut overview = if asks_remote { clones::survey(project) } else { status::survey(project) }?;
    let open = overview.tabs.iter().filter(|row| row.pr.as_ref().is_some_and(|pr| pr.state == PullState::Open));
    // The git folder may be read-only, and a later call tries again.
    let _ = review::ask_forge_later(project, open.count());
    if request.needs_me {
        let Overview { tabs, overlaps, .. } = &mut overview;
        tabs.retain(|row| row.needs.is_some());
        overlaps.retain(|overlap| overlap.conflict && tabs.iter().any(|row| overlap.tabs.contains(&row.id)));
    }
    if request.all {
        overview.tabs.iter_mut().flat_map(|row| &mut row.needs).for_each(|need| need.name_repository(project));
    }
    Ok(overview)
}

impl Serialize for Response {
    /// With `--all`, `tabs` has the tabs of every repository, and `repositories` has the rest.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let ([only], false) = (&self.overviews[..], self.request.all) {
            return only.serialize(serializer);
        }
        let (mut tabs, mut repositories): (Vec<Value>, Vec<Value>) = Default::default();
        for overview in &self.overviews {
            let mut repository = serde_json::to_value(overview).map_err(serde::ser::Error::custom)?;
            let own = repository.as_object_mut().and_then(|keys| keys.shift_remove("tabs"));
            for mut tab in own.as_ref().and_then(Value::as_array).into_iter().flatten().cloned() {
                tab["shared"] = repository["shared"].clone();
                tabs.push(tab);
            }
            repositories.push(repository);
        }
        json!({ "tabs": tabs, "repositories": repositories }).serialize(serializer)
    }
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let Request { all, needs_me, .. } = self.request;
        if self.overviews.iter().all(|overview| overview.tabs.is_empty()) {
            page.remark(if needs_me { "no tab needs you" } else { "no tabs; `tabs enter` starts one" });
        }
        let has_news = |it: &&Overview| !all || !it.tabs.is_empty() || it.unread > 0 || it.unfinished.is_some();
        for (index, overview) in self.overviews.iter().filter(has_news).enumerate() {
            if all {
                page.line(format!("{}{}", if index > 0 { "\n" } else { "" }, overview.shared.display()));
            }
            page::render(overview, needs_me, page);
        }
    }
}
