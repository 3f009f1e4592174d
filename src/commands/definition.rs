//! Describes a command once, so that each door can list it, parse its request and run it.

use clap::ArgMatches;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::context::{Call, FromCall, Preparation};
use super::response::{AnyResponse, Render, Reply};
use crate::util::error::{Error, Result};
use crate::util::notice::{self, Listener};

/// A command has a name and its help, and either does something or has subcommands.
#[derive(Clone, Copy)]
pub struct Command {
    pub name: &'static str,
    /// One line, for `--help` and as the MCP tool's description.
    pub summary: &'static str,
    /// Shell lines that `--help` shows. A test parses each.
    pub examples: &'static [&'static str],
    pub subcommands: &'static [Command],
    pub verb: Option<Verb>,
}

/// A verb is the part of a command that runs.
#[derive(Clone, Copy)]
pub struct Verb {
    pub impact: Impact,
    pub(super) preparation: Preparation,
    pub(super) leaves_folder: bool,
    pub(super) is_for_whole_tab: bool,
    pub(super) handler: &'static dyn Handler,
}

/// Says the most that a command can do, with any of its flags. MCP clients go by it when they ask for permission.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Impact {
    /// It changes nothing, apart from the repairs that [`Preparation`] makes before any command.
    ReadOnly,
    /// It adds to or updates what is there.
    Additive,
    /// It can delete or overwrite files, end processes, take a claim away or run a command of the caller's choice.
    Destructive,
}

impl Command {
    /// Describes a command that runs a function.
    pub(super) const fn new(
        name: &'static str,
        summary: &'static str,
        impact: Impact,
        handler: &'static dyn Handler,
    ) -> Self {
        let verb =
            Verb { impact, preparation: Preparation::Usual, leaves_folder: false, is_for_whole_tab: false, handler };
        Self { name, summary, examples: &[], subcommands: &[], verb: Some(verb) }
    }

    /// Describes a command that only holds others, as `step` does.
    pub(super) const fn parent(name: &'static str, summary: &'static str, subcommands: &'static [Self]) -> Self {
        Self { name, summary, examples: &[], subcommands, verb: None }
    }

    /// Sets the examples that `--help` shows.
    pub(super) const fn examples(self, examples: &'static [&'static str]) -> Self {
        Self { examples, ..self }
    }

    /// Replaces the usual preparation.
    pub(super) const fn preparation(mut self, preparation: Preparation) -> Self {
        if let Some(verb) = &mut self.verb {
            verb.preparation = preparation;
        }
        self
    }

    /// Has a call from a tab's worktree of a `[[repo]]` run in the repository that the tab was entered in.
    pub(super) const fn for_whole_tab(mut self) -> Self {
        if let Some(verb) = &mut self.verb {
            verb.is_for_whole_tab = true;
        }
        self
    }

    /// Has the door move to the shared tree first, since the folder that it stands in may be deleted meanwhile.
    pub(super) const fn leaves_folder(mut self) -> Self {
        if let Some(verb) = &mut self.verb {
            verb.leaves_folder = true;
        }
        self
    }
}

impl Verb {
    /// Adds the request's flags to a parser, once that parser is used.
    pub fn add_flags(&self, parser: clap::Command) -> clap::Command {
        self.handler.add_flags(parser)
    }

    /// Derives the schema of the request's JSON form.
    pub fn schema(&self, generator: SchemaGenerator) -> Schema {
        self.handler.schema(generator)
    }

    /// Makes the request from a parsed command line.
    pub fn parse_flags(&'static self, matches: &ArgMatches) -> Result<Runnable, clap::Error> {
        Ok(Runnable { verb: self, run: self.handler.parse_flags(matches)? })
    }

    /// Makes the request from a JSON object. It builds neither a parser nor a schema.
    pub fn parse_json(&'static self, arguments: Value) -> Result<Runnable> {
        Ok(Runnable { verb: self, run: self.handler.parse_json(arguments)? })
    }
}

type Bound = Box<dyn FnOnce(&Call, &Verb) -> Result<Box<dyn AnyResponse>>>;

/// Holds a command together with its request.
pub struct Runnable {
    verb: &'static Verb,
    run: Bound,
}

impl Runnable {
    /// Runs the command. The listener hears progress and warnings as they come, and the reply holds the warnings too.
    pub fn run(self, call: &Call, listener: impl Listener) -> Reply {
        let (response, warnings) = notice::collect(listener, || (self.run)(call, self.verb));
        Reply::new(response, warnings)
    }
}

/// Wraps a command's `run` function, which takes a [`super::Context`], or a [`Call`] if it needs no project.
pub(super) struct Run<C, Q, R>(pub fn(&C, Q) -> Result<R>);

/// Hides the types of a [`Run`], so that all commands fit in one list.
pub(super) trait Handler {
    fn add_flags(&self, parser: clap::Command) -> clap::Command;
    fn schema(&self, generator: SchemaGenerator) -> Schema;
    fn parse_flags(&self, matches: &ArgMatches) -> Result<Bound, clap::Error>;
    fn parse_json(&self, arguments: Value) -> Result<Bound>;
}

impl<C: FromCall + 'static, Q: 'static, R: Render + 'static> Run<C, Q, R> {
    fn bind(&self, request: Q) -> Bound {
        let run = self.0;
        Box::new(move |call, verb| Ok(Box::new(run(&C::from_call(call, verb)?, request)?)))
    }
}

impl<C, Q, R> Handler for Run<C, Q, R>
where
    C: FromCall + 'static,
    Q: clap::Args + DeserializeOwned + JsonSchema + 'static,
    R: Render + 'static,
{
    fn add_flags(&self, parser: clap::Command) -> clap::Command {
        parser.defer(|parser| {
            // The derive would put the struct's own comment in place of the summary.
            let summary = parser.get_about().cloned().unwrap_or_default();
            Q::augment_args(parser).about(summary).long_about(None)
        })
    }

    fn schema(&self, generator: SchemaGenerator) -> Schema {
        generator.into_root_schema_for::<Q>()
    }

    fn parse_flags(&self, matches: &ArgMatches) -> Result<Bound, clap::Error> {
        Q::from_arg_matches(matches).map(|request| self.bind(request))
    }

    fn parse_json(&self, arguments: Value) -> Result<Bound> {
        let request = serde_path_to_error::deserialize(arguments).map_err(|cause| Error::usage(cause.to_string()))?;
        Ok(self.bind(request))
    }
}
