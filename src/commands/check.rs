//! `tabs check`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Command, Context, Impact, Page, Render, Run, arguments};
use crate::promote::{self, checks};
use crate::status::{failed_check, notify};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("check", "Run the checks on what would land, without landing it", Impact::Additive, &Run(run))
        .for_whole_tab()
        .examples(&["tabs check", "tabs check --report"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Run every check, even where an earlier result could be reused
    #[arg(long)]
    #[serde(default)]
    rerun: bool,
    /// Run nothing, and show a stored report; by default the newest
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "")]
    #[schemars(description = "Run nothing, and show the stored report of this run; an empty string means the newest")]
    report: Option<String>,
}

#[derive(Serialize)]
struct Response(checks::Rendered);

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    arguments::require(!request.rerun || request.report.is_none(), "--report cannot be used with --rerun")?;
    Ok(Response(match request.report.as_deref() {
        Some(run) => checks::show(project, Some(run).filter(|run| !run.is_empty()))?,
        None => {
            let caller = context.caller()?;
            failed_check::noting(project, caller.tab.as_ref(), || promote::check(project, &caller, request.rerun))
                .inspect_err(|_| notify::later(project))?
        }
    }))
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let word = |value: &Value| value.as_str().unwrap_or("unknown").to_owned();
        let results = self.0.get("checks").and_then(Value::as_array).into_iter().flatten();
        let cells = |result: &Value| ["name", "reason", "execution"].map(|field| word(&result[field]));
        page.table(["CHECK", "RESULT", "HOW"], results.clone().map(cells));
        for (result, output) in results.filter_map(|result| Some((result, result["output"].as_str()?))) {
            page.line(format!("the last output of {}:", word(&result["name"])));
            text::without_styles(output).lines().for_each(|line| page.line(format!("  {line}")));
        }
        page.line(self.0.get("verdict").map(word).unwrap_or_default());
    }
}
