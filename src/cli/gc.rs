//! `tabs gc`.

use serde_json::json;

use super::{Context, Exit};
use crate::cleanup::{Deed, gc};
use crate::error::Result;
use crate::time::Span;
use crate::{fleet, text};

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
    let deeds: Vec<Deed> =
        gc::gc(&context.project, gc::Options { dry_run: args.dry_run, older_than: args.older_than, except: None })?;
    if !args.dry_run {
        fleet::try_announce(&context.project);
    }
    for deed in &deeds {
        let verb: &str =
            [["kept", "removed"], ["would keep", "would remove"]][usize::from(args.dry_run)][usize::from(deed.removed)];
        context.ui.print(format!("{verb} {}: {}", deed.subject(), text::one_line(&deed.reason)));
    }
    if deeds.is_empty() {
        context.ui.say("nothing to clean up");
    }
    let (removed, kept): (Vec<&Deed>, Vec<&Deed>) = deeds.iter().partition(|deed| deed.removed);
    context.ui.finish(json!({ "dry_run": args.dry_run, "removed": removed, "kept": kept }))
}
