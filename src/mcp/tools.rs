//! Offers each command as an MCP tool, with the schema that its request derives.

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::released;
use crate::commands::{self, Call, Command, Impact, Reply, Verb};
use crate::store::name::TabId;
use crate::util::error::{Error, Result};
use crate::util::notice::Listener;

/// Lists what the command line has and MCP does not, each with its reason. Everything else is a tool.
///
/// An entry names a command, or a command and one field of its request. Such a field has `#[serde(skip)]`.
pub const LEFT_OUT: &[(&str, &str)] = &[
    ("init", "it trusts the commands in .tabs.toml and edits agents' settings, which a person decides"),
    ("trust", "a person decides which commands may run"),
    ("uninstall", "it takes the guard away from every tab"),
    ("doctor", "it reinstalls the hooks, and its findings are for a person to act on"),
    ("evict", "only a person can know that an owner which cannot be checked is dead"),
    ("guard allow", "it lifts the guard for a command that takes over the terminal"),
    ("enter pid", "the client that started the server owns the tab"),
    ("enter no_pid", "the client that started the server owns the tab"),
    ("enter command", "the command would take the place of the server"),
    ("enter tmux", "it starts a command, which would own the tab in place of the client"),
    ("attach", "it moves a person's terminal"),
    ("cd", "it moves a shell, and `status` has each tab's folder"),
    ("status all", "a server is for one repository"),
    ("gc all", "a server is for one repository"),
    ("inbox person", "it would take the person's messages away"),
    ("say unpin", "the tool has always required a text"),
    ("snapshot save routine", "only `tabs` itself takes routine snapshots"),
    ("top", "it needs a terminal, and `status` has the same facts"),
    ("mcp", "it is this server"),
    ("hook", "it is how an agent's hooks come in"),
    ("shell-init", "it sets up a shell"),
    ("completions", "it sets up a shell"),
    ("man", "it installs the manual"),
    ("demo", "it is for a person to watch"),
];

/// A tool is a command under its MCP name, such as `step_next`.
pub struct Tool {
    pub name: String,
    command: &'static Command,
    verb: &'static Verb,
}

/// Returns the tools, in the order of `--help`.
pub fn all() -> Vec<Tool> {
    fn below(words: String, command: &'static Command) -> Vec<Tool> {
        if LEFT_OUT.iter().any(|(left_out, _)| *left_out == words) {
            return Vec::new();
        }
        let own = command.verb.iter().map(|verb| Tool { name: words.replace([' ', '-'], "_"), command, verb });
        own.chain(command.subcommands.iter().flat_map(|sub| below(format!("{words} {}", sub.name), sub))).collect()
    }
    commands::public().flat_map(|command| below(command.name.to_owned(), command)).collect()
}

impl Tool {
    /// Describes the tool to a client.
    pub fn describe(&self) -> rmcp::model::Tool {
        let hints = ToolAnnotations::new()
            .read_only(self.verb.impact == Impact::ReadOnly)
            .destructive(self.verb.impact == Impact::Destructive);
        rmcp::model::Tool::new(self.name.clone(), self.command.summary, self.schema()).with_annotations(hints)
    }

    /// Derives the schema of the tool's arguments, which are the request's and `tab`.
    pub fn schema(&self) -> JsonObject {
        // Some clients understand neither references nor a list of types.
        let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(drop_null));
        settings.inline_subschemas = true;
        let derived = self.verb.schema(settings.into_generator());
        let part = |key: &str, empty: Value| derived.get(key).cloned().unwrap_or(empty);
        let mut properties = part("properties", json!({}));
        properties["tab"] =
            json!({ "type": "string", "description": "Act as this tab; needed only by an agent that has several" });
        let fields = [("type", json!("object")), ("properties", properties), ("required", part("required", json!([])))];
        fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    fn run(&self, call: Call, mut arguments: JsonObject, listener: impl Listener) -> Result<Reply> {
        arguments.retain(|_, value| !value.is_null());
        let schema = self.schema();
        let known: Vec<&str> =
            schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        let explain = |error: Error| error.hint(format!("{} takes: {}", self.name, known.join(", ")));
        if let Some(unknown) = arguments.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(explain(Error::usage(format!("there is no parameter {unknown:?}"))));
        }
        let tab: Option<TabId> = serde_json::from_value(arguments.remove("tab").unwrap_or_default())
            .map_err(|cause| Error::usage(format!("tab: {cause}")))?;
        released::adapt_arguments(&self.name, &mut arguments);
        let command = self.verb.parse_json(arguments.into()).map_err(explain)?;
        Ok(command.run(&Call { tab: tab.or(call.tab), ..call }, listener))
    }
}

fn drop_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only, null] = &types[..]
        && null == "null"
    {
        schema.insert("type".to_owned(), only.clone());
    }
}

/// Runs a tool. Both its result and its failure are the JSON that the command prints, with `warnings` added.
pub fn call(call: Call, name: &str, arguments: JsonObject, listener: impl Listener) -> Result<Value, Value> {
    let tool = all().into_iter().find(|tool| tool.name == name);
    let tool = tool.ok_or_else(|| Error::usage(format!("there is no tool {name}")));
    let reply = tool.and_then(|tool| tool.run(call, arguments, listener));
    let warnings = reply.as_ref().map(|reply| reply.warnings.clone()).unwrap_or_default();
    let result = reply.and_then(|reply| {
        let (object, error) = (reply.json()?, reply.error.clone());
        reply.finish(true)?;
        error.map_or(Ok(released::adapt_result(name, object)), Err)
    });
    let with_warnings = |mut value: Value| {
        value["warnings"] = json!(warnings);
        value
    };
    result.map(|object| with_warnings(object.into())).map_err(|error| with_warnings(error.to_json()))
}
