//! Holds the command line, its help and the MCP tools to one another.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use clap::ArgAction;
use serde_json::{Value, json};

use super::parser;
use crate::commands::{self, Command};
use crate::mcp::tools::{self, LEFT_OUT};

/// Returns each command that people can type, by its words, with its own arguments.
fn typed_commands() -> BTreeMap<String, Vec<clap::Arg>> {
    fn walk(words: &str, parser: &clap::Command, found: &mut BTreeMap<String, Vec<clap::Arg>>) {
        for below in parser.get_subcommands().filter(|below| !below.is_hide_set() && below.get_name() != "help") {
            walk(format!("{words} {}", below.get_name()).trim_start(), below, found);
        }
        if !parser.has_subcommands() {
            let own = parser.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != "help");
            found.insert(words.to_owned(), own.cloned().collect());
        }
    }
    let (mut parser, mut found) = (parser::build(), BTreeMap::new());
    parser.build();
    walk("", &parser, &mut found);
    found
}

fn is_left_out(words: &str) -> bool {
    LEFT_OUT.iter().any(|(left_out, _)| *left_out == words)
}

fn tool_name(words: &str) -> String {
    words.replace([' ', '-'], "_")
}

#[test]
fn every_command_is_a_tool_or_is_left_out_for_a_reason() {
    let typed = typed_commands();
    let expected: BTreeSet<String> =
        typed.keys().filter(|words| !is_left_out(words)).map(|words| tool_name(words)).collect();
    assert_eq!(tools::all().into_iter().map(|tool| tool.name).collect::<BTreeSet<_>>(), expected);
    for (left_out, reason) in LEFT_OUT {
        let names_a_flag =
            |(words, id): (&str, &str)| typed.get(words).is_some_and(|own| own.iter().any(|arg| arg.get_id() == id));
        assert!(
            typed.contains_key(*left_out) || left_out.rsplit_once(' ').is_some_and(names_a_flag),
            "`{left_out}` does not exist"
        );
        assert!(!reason.is_empty(), "`{left_out}` has no reason");
    }
}

#[test]
fn each_tool_takes_the_arguments_of_its_command() {
    let tools = tools::all();
    for (words, arguments) in typed_commands().into_iter().filter(|(words, _)| !is_left_out(words)) {
        let schema = Value::from(tools.iter().find(|tool| tool.name == tool_name(&words)).unwrap().schema());
        let offered: Vec<&clap::Arg> =
            arguments.iter().filter(|arg| !is_left_out(&format!("{words} {}", arg.get_id()))).collect();
        let flags: BTreeSet<&str> = offered.iter().map(|arg| arg.get_id().as_str()).chain(["tab"]).collect();
        let parameters: BTreeSet<&str> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(parameters, flags, "{words}");
        for arg in offered {
            let (id, required) = (arg.get_id().as_str(), schema["required"].as_array().unwrap());
            let parameter = &schema["properties"][id];
            assert_eq!(
                required.contains(&json!(id)),
                arg.is_required_set(),
                "{words} {id}: an optional one needs #[serde(default)]"
            );
            assert_eq!(parameter["type"] == "boolean", matches!(arg.get_action(), ArgAction::SetTrue), "{words} {id}");
            assert!(parameter["type"].is_string(), "{words} {id} must have one plain type: {parameter}");
            assert!(
                parameter["description"].is_string() && arg.get_help().is_some(),
                "{words} {id} needs a doc comment"
            );
        }
    }
}

#[test]
fn each_example_parses_and_shows_its_own_command() {
    fn check(words: &[&str], command: &Command) -> usize {
        let words = [words, &[command.name]].concat();
        for example in command.examples {
            let line = shlex::split(example).unwrap();
            let parsed = parser::parse(&line.iter().map(OsString::from).collect::<Vec<_>>());
            assert!(parsed.is_ok(), "{example}: {}", parsed.err().unwrap());
            assert!(line.windows(words.len()).any(|part| part == words), "{example}");
        }
        command.examples.len() + command.subcommands.iter().map(|below| check(&words, below)).sum::<usize>()
    }
    for command in commands::public() {
        assert!(check(&[], command) > 0, "`{}` has no example", command.name);
    }
}
