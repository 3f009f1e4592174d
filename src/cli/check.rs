//! `tabs check` and `tabs trust`.

use serde_json::{Value, json};

use super::{Context, Exit, table};
use crate::promote::{self, checks};
use crate::run::trust::{self};
use crate::util::error::Result;
use crate::util::text;

#[derive(clap::Args)]
pub struct Args {
    /// Run every check, even where an earlier result could be reused
    #[arg(long)]
    rerun: bool,
    /// Run nothing, and show a stored report; by default the newest
    #[arg(long, value_name = "RUN", conflicts_with = "rerun")]
    report: Option<Option<String>>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    let report = match &args.report {
        Some(run) => checks::show(project, run.as_deref())?,
        None => promote::check(project, &context.caller()?, args.rerun)?,
    };
    let word = |value: &Value| value.as_str().unwrap_or("unknown").to_owned();
    let results = report.get("checks").and_then(Value::as_array).into_iter().flatten();
    table::print(
        ui,
        ["CHECK", "RESULT", "HOW"],
        results.map(|result| ["name", "reason", "execution"].map(|field| word(&result[field]))),
    );
    ui.print(report.get("verdict").map(word).unwrap_or_default());
    ui.finish(report)
}

pub fn trust(context: &Context) -> Result<Exit> {
    let commands = trust::grant(&context.project)?;
    context.ui.say(format!("trusted {} from .tabs.toml", text::count(commands.lines().count(), "command")));
    commands.lines().for_each(|line| context.ui.print(text::one_line(line)));
    context.ui.finish(json!({ "commands": commands.lines().collect::<Vec<&String>>() }))
}
