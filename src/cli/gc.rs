//! `tabs gc`.

use serde_json::json;

use super::{Context, Exit};
use crate::cleanup::{CleanupAction, gc};
use crate::clones;
use crate::util::error::Result;
use crate::util::text;
use crate::util::time::Span;

#[derive(clap::Args)]
pub struct Args {
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// Keep the folders of tabs first seen dead more recently than this
    #[arg(long, value_name = "DUR", default_value = "0")]
    older_than: Span,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let actions =
        gc::gc(&context.project, gc::GcOptions { dry_run: args.dry_run, older_than: args.older_than, except: None })?;
    if !args.dry_run {
        clones::try_announce(&context.project);
    }
    for action in &actions {
        let verb = [["kept", "removed"], ["would keep", "would remove"]][usize::from(args.dry_run)]
            [usize::from(action.removed)];
        context.ui.print(format!("{verb} {}: {}", action.subject(), text::one_line(&action.reason)));
    }
    if actions.is_empty() {
        context.ui.say("nothing to clean up");
    }
    let (removed, kept): (Vec<&CleanupAction>, Vec<&CleanupAction>) = actions.iter().partition(|action| action.removed);
    context.ui.finish(json!({ "dry_run": args.dry_run, "removed": removed, "kept": kept }))
}
