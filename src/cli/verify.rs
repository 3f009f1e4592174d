//! `tabs verify`.

use std::path::Path;

use super::{Exit, Ui};
use crate::claim::step::verify::{self, TRAILER};
use crate::util::error::{Error, Result};
use crate::util::text;

#[derive(clap::Args)]
pub struct Args {
    /// The commits to check, such as origin/main..HEAD; they are compared with all the history of both ends
    #[arg(value_parser = super::some_text)]
    range: String,
    /// Let an author repeat a number of their own in one line of history, with no trailer
    #[arg(long)]
    follow_ups: bool,
}

pub fn run(ui: &Ui, folder: &Path, args: &Args) -> Result<Exit> {
    let verified = verify::verify(folder, &args.range, args.follow_ups)?;
    let Some(first) = verified.duplicates.first() else {
        ui.say(format!("no step is claimed twice by {}", text::count(verified.commits, "commit")));
        return ui.finish(verified);
    };
    for duplicate in &verified.duplicates {
        ui.print(format!("{} {}:", duplicate.sequence, duplicate.number));
        duplicate
            .commits
            .iter()
            .for_each(|commit| ui.print(format!("  {} {}", commit.id.short(), text::one_line(&commit.subject))));
        duplicate.paths.iter().for_each(|path| ui.print(format!("  {}", text::one_line(&path.to_string()))));
    }
    let named = verified.duplicates.iter().map(|duplicate| format!("{} {}", duplicate.sequence, duplicate.number));
    Err(Error::refused(format!("claimed more than once: {}", text::some_of(named)))
        .hint(format!(
            "give the later work a number from `tabs step next`\n\
             if it is the same step, end its message with the line `{TRAILER}: {} {}`",
            first.sequence, first.number
        ))
        .fact("commits", verified.commits)
        .fact("duplicates", &verified.duplicates))
}
