//! `tabs step`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Context, Exit, table};
use crate::claim::step::{self, StepNumber, Waivers};
use crate::store::name::SequenceName;
use crate::util::error::Result;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Draw the next number
    Next {
        #[command(flatten)]
        of: SequenceArgs,
        /// How many numbers to draw
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        count: u32,
    },
    /// Take a particular number
    Claim {
        /// The number
        #[arg(value_name = "N")]
        number: StepNumber,
        #[command(flatten)]
        of: SequenceArgs,
        /// Take a number that has landed, for a follow-up
        #[arg(long)]
        reopen: bool,
        /// Take a number far past the next one
        #[arg(long)]
        far: bool,
    },
    /// Give a number up; `next` will not draw it again
    Release {
        /// The number
        #[arg(value_name = "N")]
        number: StepNumber,
        #[command(flatten)]
        of: SequenceArgs,
    },
    /// Show who holds which numbers
    List {
        /// Show only this sequence
        #[arg(long, value_name = "NAME")]
        seq: Option<SequenceName>,
    },
}

#[derive(Default, clap::Args)]
pub struct SequenceArgs {
    /// The sequence
    #[arg(long, value_name = "NAME", default_value_t)]
    seq: SequenceName,
}

pub fn run(context: &Context, command: Command) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    project.shared_tip()?;
    match command {
        Command::Next { of, count } => {
            let caller = context.caller()?;
            let tab = caller.means_a_tab().then(|| caller.for_claim(project)).transpose()?;
            let numbers: Vec<StepNumber> =
                step::next(project, tab.as_ref().map(|tab| &tab.id), &of.seq, count)?.iter().collect();
            ui.print(numbers.iter().map(ToString::to_string).collect::<Vec<String>>().join("\n"));
            ui.finish(json!({ "numbers": numbers, "sequence": of.seq, "tab": tab.map(|tab| tab.id) }))
        }
        Command::Claim { number, of, reopen, far } => {
            let caller = context.caller()?;
            let tab = if caller.means_a_tab() { caller.for_claim(project)? } else { caller.require()?.clone() };
            step::claim(project, &tab, &of.seq, number, Waivers { reopen, far })?;
            ui.print(number.to_string());
            ui.finish(json!({ "numbers": [number], "sequence": of.seq, "tab": tab.id }))
        }
        Command::Release { number, of } => {
            let caller = context.caller()?;
            caller.require()?;
            step::release(project, &caller.for_claim(project)?, &of.seq, number)?;
            ui.say(format!("released {} {number}", of.seq));
            ui.finish(json!({ "numbers": [number], "sequence": of.seq }))
        }
        Command::List { seq } => list(context, seq),
    }
}

fn list(context: &Context, only: Option<SequenceName>) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    let names: BTreeSet<SequenceName> = match only {
        Some(name) => [name].into(),
        None => project.config()?.sequences().into_iter().chain(step::all(project)?.into_keys()).collect(),
    };
    let (mut rows, mut held): (Vec<[String; 3]>, Vec<Value>) = Default::default();
    let mut next: BTreeMap<SequenceName, StepNumber> = BTreeMap::new();
    for name in names {
        let (steps, upcoming) = step::survey(project, &name)?;
        for (tab, numbers) in &steps.held {
            rows.push([name.to_string(), tab.to_string(), numbers.to_string()]);
            held.extend(numbers.iter().map(|number| json!({ "sequence": name, "number": number, "tab": tab })));
        }
        next.insert(name, upcoming);
    }
    table::print(ui, ["SEQUENCE", "TAB", "NUMBERS"], rows);
    next.iter().for_each(|(name, number)| ui.say(format!("the next {name} is {number}")));
    ui.finish(json!({ "steps": held, "next": next }))
}
