//! `tabs verify`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::Text;
use super::{Call, Command, Impact, Page, Render, Run};
use crate::claim::step::verify::{self, TRAILER, Verified};
use crate::util::error::{Error, Result};
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "verify",
    "Find step numbers that two pieces of work both claim, for CI or a server's hook",
    Impact::ReadOnly,
    &Run(run),
)
.examples(&["tabs verify origin/main..HEAD"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The commits to check, such as origin/main..HEAD; they are compared with all the history of both ends
    range: Text,
    /// Let an author repeat a number of their own in one line of history, with no trailer
    #[arg(long)]
    #[serde(default)]
    follow_ups: bool,
}

/// Opens no project, since a server's repository is bare.
fn run(call: &Call, request: Request) -> Result<Verified> {
    verify::verify(&call.folder, &request.range.0, request.follow_ups)
}

impl Render for Verified {
    fn render(&self, page: &mut Page) {
        if self.duplicates.is_empty() {
            page.remark(format!("no step is claimed twice by {}", text::count(self.commits, "commit")));
        }
        for duplicate in &self.duplicates {
            page.line(format!("{} {}:", duplicate.sequence, duplicate.number));
            for commit in &duplicate.commits {
                page.line(format!("  {} {}", commit.id.short(), text::one_line(&commit.subject)));
            }
            duplicate.paths.iter().for_each(|path| page.line(format!("  {}", text::one_line(&path.to_string()))));
        }
    }

    fn failure(&self) -> Option<Error> {
        let first = self.duplicates.first()?;
        let named = self.duplicates.iter().map(|duplicate| format!("{} {}", duplicate.sequence, duplicate.number));
        let error = Error::refused(format!("claimed more than once: {}", text::some_of(named))).hint(format!(
            "give the later work a number from `tabs step next`\n\
             if it is the same step, end its message with the line `{TRAILER}: {} {}`",
            first.sequence, first.number
        ));
        Some(error.fact("commits", self.commits).fact("duplicates", &self.duplicates))
    }
}
