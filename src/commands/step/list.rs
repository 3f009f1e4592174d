//! `tabs step list`.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::claim::step::{self, StepNumber};
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::store::name::{SequenceName, TabId};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("list", "Show who holds which step numbers", Impact::ReadOnly, &Run(run))
    .preparation(Preparation::Claim);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Show only this sequence
    #[arg(long, value_name = "NAME")]
    seq: Option<SequenceName>,
}

#[derive(Default, Serialize)]
struct Response {
    steps: Vec<HeldStep>,
    next: BTreeMap<SequenceName, StepNumber>,
    /// The same steps, with each tab's numbers as ranges.
    #[serde(skip)]
    rows: Vec<[String; 3]>,
}

#[derive(Serialize)]
struct HeldStep {
    sequence: SequenceName,
    number: StepNumber,
    tab: TabId,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    project.shared_tip()?;
    let names: BTreeSet<SequenceName> = match request.seq {
        Some(name) => [name].into(),
        None => project.config()?.sequences().into_iter().chain(step::all(project)?.into_keys()).collect(),
    };
    let mut response = Response::default();
    for name in names {
        let (steps, upcoming) = step::survey(project, &name)?;
        for (tab, numbers) in &steps.held {
            response.rows.push([name.to_string(), tab.to_string(), numbers.to_string()]);
            response.steps.extend(numbers.iter().map(|number| HeldStep {
                sequence: name.clone(),
                number,
                tab: tab.clone(),
            }));
        }
        response.next.insert(name, upcoming);
    }
    Ok(response)
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.table(["SEQUENCE", "TAB", "NUMBERS"], self.rows.clone());
        self.next.iter().for_each(|(name, number)| page.remark(format!("the next {name} is {number}")));
    }
}
