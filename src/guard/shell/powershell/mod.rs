//! Follows a PowerShell script as PowerShell would, taking every branch.

mod cmdlets;
mod members;
mod parameters;
mod syntax;
mod value;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

pub use self::syntax::quote_of;
use self::syntax::{Part, Script, Stage, Statement, Word, is_dash};
use self::value::{Argument, Value, one, texts};
use super::action::Action;
use super::limits::{Excess, MAX_NESTING};
use super::walk::ShellState;
use super::word::UNKNOWN;

impl ShellState {
    /// Follows a script in a new PowerShell. Returns what it would print, as far as that is known.
    pub fn powershell(&self, text: &str, actions: &mut Vec<Action>) -> String {
        self.clone().deeper(actions, |shell, actions| {
            shell.has_windows_paths = true;
            let mut session = PowerShell {
                start: shell.folder.clone(),
                shell,
                actions,
                variables: BTreeMap::new(),
                commands: BTreeMap::new(),
                depth: 0,
            };
            lines(&session.evaluate(text))
        })
    }
}

/// Returns values as the lines that a program or a file gets.
fn lines(values: &[Value]) -> String {
    values.iter().map(|value| value.text() + "\n").collect()
}

/// Returns a variable's name in lower case, without a scope such as `script:`.
fn key(name: &str) -> String {
    name.rsplit(':').next().unwrap_or(name).to_lowercase()
}

fn environment_name(name: &str) -> Option<&str> {
    name.split_once(':').filter(|(drive, _)| drive.eq_ignore_ascii_case("env")).map(|(_, name)| name)
}

/// What is known of a PowerShell at one point in a script.
struct PowerShell<'a> {
    /// It holds the folder and the environment, which programs inherit.
    shell: &'a mut ShellState,
    actions: &'a mut Vec<Action>,
    /// The folder of the process, which `Set-Location` does not change.
    start: Option<PathBuf>,
    variables: BTreeMap<String, Vec<Value>>,
    /// The body of each function, and the name that each alias stands for.
    commands: BTreeMap<String, Value>,
    depth: usize,
}

impl PowerShell<'_> {
    /// Reads and follows a script. Like the other methods that follow code, it returns the output.
    fn evaluate(&mut self, text: &str) -> Vec<Value> {
        match syntax::parse(text) {
            Ok(script) => self.script(&script),
            Err(why) => self.give_up(why),
        }
    }

    fn give_up(&mut self, why: String) -> Vec<Value> {
        self.actions.push(Action::Unparsed(why));
        one(UNKNOWN)
    }

    fn script(&mut self, script: &Script) -> Vec<Value> {
        if !self.shell.budget.allows((self.depth >= MAX_NESTING).then_some(Excess::Nesting)) {
            return Vec::new();
        }
        self.depth += 1;
        let output = script.iter().flat_map(|statement| self.statement(statement)).collect();
        self.depth -= 1;
        output
    }

    fn pipeline(&mut self, statement: &Statement) -> Vec<Value> {
        statement.pipeline.iter().fold(None, |input, stage| Some(self.stage(stage, input))).unwrap_or_default()
    }

    fn statement(&mut self, statement: &Statement) -> Vec<Value> {
        let output = self.pipeline(statement);
        if statement.target.is_empty() {
            return output;
        }
        // Anything but a variable with its type is `+=`, a property or several variables.
        let target: Vec<&Word> = statement.target.iter().filter(|word| !word.bare_start().starts_with('[')).collect();
        let values = if matches!(target[..], [only] if only.parts.len() == 1) { output } else { one(UNKNOWN) };
        for word in target {
            if let Some(Part::Variable(name)) = word.parts.first() {
                match environment_name(name) {
                    Some(name) => drop(self.shell.variables.insert(name.to_owned(), texts(&values).join(" "))),
                    None => drop(self.variables.insert(key(name), values.clone())),
                }
            }
        }
        Vec::new()
    }

    /// Follows one command or expression. `input` is `None` at the start of a pipeline.
    fn stage(&mut self, stage: &Stage, input: Option<Vec<Value>>) -> Vec<Value> {
        if !self.shell.budget.allows_command() {
            return Vec::new();
        }
        let output = if stage.is_command { self.command(&stage.words, input) } else { self.expression(&stage.words) };
        for (word, appends) in &stage.redirections {
            for file in texts(&self.word(word)).iter().map(|file| self.at_home(file)).collect::<Vec<String>>() {
                self.shell.redirect_to(&file, *appends, self.actions);
                if !appends && stage.redirections.len() == 1 {
                    self.shell.note_content(&file, &lines(&output));
                }
            }
        }
        output
    }

    /// Works out a list of values, or of sums of texts. Any other expression is only searched for commands.
    fn expression(&mut self, words: &[Word]) -> Vec<Value> {
        let is_cast = |word: &&Word| word.parts.len() == 1 && word.bare_start().starts_with('[');
        let words: Vec<&Word> = words.iter().filter(|word| !is_cast(word)).collect();
        let mut output = Vec::new();
        for item in words.chunk_by(|_, next| !next.follows_comma) {
            let operands: Vec<Vec<Value>> = item.iter().map(|word| self.word(word)).collect();
            let is_sum = item.iter().skip(1).step_by(2).all(|word| word.bare_start() == "+");
            match &operands[..] {
                [only] => output.extend(only.iter().cloned()),
                _ if is_sum
                    && operands.iter().all(|values| matches!(values[..], [Value::Text(_) | Value::Item(_)])) =>
                {
                    output.push(Value::Text(operands.iter().step_by(2).flat_map(|values| texts(values)).collect()))
                }
                // These may be the cases of a `switch`.
                _ => {
                    self.run_blocks(&operands.concat());
                    output.push(Value::Text(UNKNOWN.into()));
                }
            }
        }
        output
    }

    fn word(&mut self, word: &Word) -> Vec<Value> {
        let mut so_far: Option<Vec<Value>> = None;
        for part in &word.parts {
            let values = match part {
                Part::Bare(text) | Part::Quoted(text) => one(text),
                Part::Variable(name) | Part::Splat(name) => self.variable(name),
                Part::Group(script) => self.script(script),
                Part::Block(script) => vec![Value::Block(script.clone())],
                Part::Table(script) => {
                    let mut entry = |statement: &Statement| {
                        let key = statement.target.first().map(|key| texts(&self.word(key)).concat());
                        (key.unwrap_or_default(), self.pipeline(statement))
                    };
                    vec![Value::Table(Rc::new(script.iter().map(&mut entry).collect()))]
                }
                Part::Member(name, arguments) => {
                    let (owners, arguments) = (so_far.take().unwrap_or_default(), self.script(arguments));
                    self.member(&owners, name, &arguments)
                }
            };
            // Without a budget, `$x = $x, $x` forty times over would fill any memory.
            if !values.iter().all(|value| self.shell.budget.allows_text(&format!("{:32}", value.text()))) {
                return Vec::new();
            }
            so_far = Some(match so_far.as_deref_mut() {
                Some([Value::Text(start)]) => one(std::mem::take(start) + &texts(&values).join(" ")),
                Some(start) => one(texts(start).join(" ") + &texts(&values).join(" ")),
                None => values,
            });
        }
        so_far.unwrap_or_default()
    }

    fn variable(&self, name: &str) -> Vec<Value> {
        if let Some(name) = environment_name(name) {
            return one(self.shell.variable_in_any_case(name));
        }
        match key(name).as_str() {
            "null" => Vec::new(),
            "true" => one("True"),
            "false" => one("False"),
            "home" => one(self.at_home("~")),
            "pwd" => one(self.shell.variable("PWD")),
            "psitem" => self.variable("_"),
            name => self.variables.get(name).cloned().unwrap_or_else(|| one(UNKNOWN)),
        }
    }

    /// Replaces a leading `~` with the home folder.
    fn at_home(&self, word: &str) -> String {
        let Some(rest) = word.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\'])) else {
            return word.to_owned();
        };
        let home = ["USERPROFILE", "HOME"].iter().find_map(|name| self.shell.variables.get(*name));
        home.map_or(UNKNOWN.into(), |home| format!("{home}{rest}"))
    }

    fn arguments(&mut self, words: &[Word]) -> Vec<Argument> {
        let mut arguments: Vec<Argument> = Vec::new();
        for word in words {
            let values = self.word(word);
            let named = |name: &str| Argument { is_parameter: true, values: one(format!("-{name}:")) };
            let plain = |values: Vec<Value>| Argument { is_parameter: false, values };
            match (&word.parts[..], &values[..], arguments.last_mut()) {
                ([Part::Splat(_)], [Value::Table(table)], _) => {
                    arguments.extend(table.iter().flat_map(|(name, values)| [named(name), plain(values.clone())]))
                }
                ([Part::Splat(_)], ..) => arguments.extend(
                    values
                        .into_iter()
                        .map(|value| Argument { is_parameter: value.text().starts_with('-'), values: vec![value] }),
                ),
                (.., Some(last)) if word.follows_comma => last.values.extend(values),
                _ => {
                    let name = word.bare_start().strip_prefix(is_dash);
                    let is_parameter = name.is_some_and(|name| name.starts_with(|c: char| !c.is_ascii_digit()));
                    arguments.push(Argument { is_parameter, values })
                }
            }
        }
        arguments
    }

    /// Runs those of `values` that are script blocks.
    fn run_blocks(&mut self, values: &[Value]) -> Vec<Value> {
        let block = |value: &Value| if let Value::Block(script) = value { Some(script.clone()) } else { None };
        values.iter().filter_map(block).flat_map(|script| self.script(&script)).collect()
    }

    /// Runs `blocks` once for each item, which they know as `variable`.
    fn for_each(&mut self, variable: &str, items: &[Value], blocks: &[Value]) -> Vec<Value> {
        let outer = self.variable("_");
        let mut output = Vec::new();
        // The list may be empty now, and filled by an earlier command of the line.
        let unknown = one(UNKNOWN);
        for item in if items.is_empty() { &unknown } else { items } {
            self.variables.insert(key(variable), vec![item.clone()]);
            output.extend(self.run_blocks(blocks));
        }
        self.variables.insert("_".to_owned(), outer);
        output
    }

    fn command(&mut self, words: &[Word], input: Option<Vec<Value>>) -> Vec<Value> {
        let Some((first, rest)) = words.split_first() else { return Vec::new() };
        match (first.bare_start().to_lowercase().as_str(), rest) {
            ("foreach", [variable, list, body]) if let [Part::Variable(name)] = &variable.parts[..] => {
                let (items, body) = (self.word(list), self.word(body));
                self.for_each(name, &items, &body)
            }
            ("function" | "filter", [name, .., body]) => {
                let body = self.word(body).pop();
                self.commands.extend(body.map(|body| (key(name.bare_start()), body)));
                Vec::new()
            }
            ("param", _) => Vec::new(),
            _ => {
                let (callee, arguments) = (self.word(first), self.arguments(rest));
                callee.first().map(|callee| self.call(callee, &arguments, input)).unwrap_or_default()
            }
        }
    }

    fn call(&mut self, callee: &Value, arguments: &[Argument], input: Option<Vec<Value>>) -> Vec<Value> {
        let values: Vec<Value> = arguments.iter().flat_map(|argument| argument.values.clone()).collect();
        if let Value::Block(script) = callee {
            self.variables.insert("args".to_owned(), values);
            return self.script(script);
        }
        let name = callee.text();
        if let Some(meant) = self.commands.remove(&name.to_lowercase()) {
            let output = self.call(&meant, arguments, input);
            self.commands.insert(name.to_lowercase(), meant);
            return output;
        }
        if let Some(output) = self.cmdlet(&name, arguments, input.as_deref()) {
            return output;
        }
        // `if`, `try`, `Start-Job` and the like run their blocks.
        self.run_blocks(&values);
        let words: Vec<String> = [name].iter().chain(&texts(&values)).map(|word| self.at_home(word)).collect();
        self.program(&words, input.as_deref())
    }

    fn program(&mut self, words: &[String], input: Option<&[Value]>) -> Vec<Value> {
        let output = self.shell.clone().program(words, input.map_or(UNKNOWN.into(), lines), self.actions);
        output.lines().flat_map(one).collect()
    }
}
