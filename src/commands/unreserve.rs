//! `tabs unreserve`.

use serde::Serialize;

use super::reserve::Request;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::claim::reservation;
use crate::config::Glob;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("unreserve", "Give up a reservation", Impact::Additive, &Run(run))
    .examples(&["tabs unreserve src/parser"]);

#[derive(Serialize)]
struct Response {
    globs: Vec<Glob>,
    tab: TabId,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (globs, tab) = (request.globs(&context.project)?, context.tab()?.id);
    reservation::unreserve(&context.project, &tab, &globs)?;
    Ok(Response { globs, tab })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("gave up {}", text::some_of(&self.globs)));
    }
}
