//! Follows a parsed script as a shell would, taking every branch, and keeping track of the folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use brush_parser::ParserOptions;
use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound, IoFileRedirectKind, IoFileRedirectTarget,
    IoRedirect,
};

use super::ShellSetup;
use super::action::{Action, FileChange};
use super::limits::{self, Budget, Excess, MAX_DEPTH};
use super::word::{self, UNKNOWN};

/// What is known of a shell at one point in a script. A subshell is a clone.
#[derive(Clone)]
pub struct ShellState {
    /// The current folder, or `None` after a `cd` to an unknown place.
    pub folder: Option<PathBuf>,
    /// Where the shell still is if the last `cd`, to a folder that is not there yet, fails.
    pub left_in: Option<PathBuf>,
    /// The folder that `cd -` returns to.
    pub last_folder: Option<PathBuf>,
    /// The folders that `popd` returns to.
    pub pushed_folders: Vec<Option<PathBuf>>,
    pub variables: BTreeMap<String, String>,
    pub aliases: BTreeMap<String, String>,
    pub functions: BTreeMap<String, Compound>,
    /// The content of each file that the line has changed so far. Subshells share it.
    pub written: Arc<Mutex<BTreeMap<PathBuf, String>>>,
    /// Git runs no hook and no monitor in this shell.
    pub git_hooks_off: bool,
    /// Git runs no monitor in this shell, though it may run hooks.
    pub monitor_off: bool,
    /// A backslash separates the parts of a path, as in PowerShell and `cmd`.
    pub has_windows_paths: bool,
    pub budget: Arc<Budget>,
    /// How many programs are each running the next, as `env` and `sudo` do.
    pub callers: usize,
    depth: usize,
}

impl ShellState {
    /// Starts a shell in `folder` with these variables.
    pub fn new(folder: &Path, variables: BTreeMap<String, String>, setup: ShellSetup, budget: Arc<Budget>) -> Self {
        Self {
            folder: Some(folder.to_owned()),
            left_in: None,
            last_folder: None,
            pushed_folders: Vec::new(),
            variables,
            aliases: BTreeMap::new(),
            functions: BTreeMap::new(),
            written: Arc::default(),
            git_hooks_off: setup.git_hooks_off,
            monitor_off: setup.monitor_off,
            has_windows_paths: false,
            budget,
            callers: 0,
            depth: 0,
        }
    }

    /// Follows a script, and adds what it does to `actions`. Like the other methods that follow commands, it returns
    /// what would be printed, as far as that is known.
    pub fn script(&mut self, text: &str, actions: &mut Vec<Action>) -> String {
        match self.parse(text) {
            Ok(lists) => {
                self.deeper(actions, |shell, actions| lists.iter().map(|list| shell.list(list, actions)).collect())
            }
            Err(cause) => {
                actions.push(Action::Unparsed(cause));
                UNKNOWN.into()
            }
        }
    }

    /// Parses a script. It returns no commands once the line is past a limit.
    fn parse(&self, text: &str) -> Result<Vec<ast::CompoundList>, String> {
        if !self.budget.allows(limits::screen(text).err()) {
            return Ok(Vec::new());
        }
        let options = ParserOptions::default();
        let tokens = brush_parser::uncached_tokenize_str(&format!("{text}\n"), &options.tokenizer_options())
            .map_err(|cause| cause.to_string())?;
        if !self.budget.allows(limits::screen_tokens(&tokens).err()) {
            return Ok(Vec::new());
        }
        brush_parser::parse_tokens(&tokens, &options)
            .map(|program| program.complete_commands)
            .map_err(|cause| cause.to_string())
    }

    /// Calls `run` one level of nesting deeper, unless that would pass the limit.
    pub fn deeper(
        &mut self,
        actions: &mut Vec<Action>,
        run: impl FnOnce(&mut Self, &mut Vec<Action>) -> String,
    ) -> String {
        if !self.budget.allows((self.depth >= MAX_DEPTH).then_some(Excess::Shells)) {
            return UNKNOWN.into();
        }
        self.depth += 1;
        let output = run(self, actions);
        self.depth -= 1;
        output
    }

    fn list(&mut self, list: &ast::CompoundList, actions: &mut Vec<Action>) -> String {
        let mut output = String::new();
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let mut background = matches!(separator, ast::SeparatorOperator::Async).then(|| self.clone());
            let shell = background.as_mut().unwrap_or(self);
            let rest = chain.additional.iter().map(|(ast::AndOr::And(pipeline) | ast::AndOr::Or(pipeline))| pipeline);
            for pipeline in std::iter::once(&chain.first).chain(rest) {
                output += &match &pipeline.seq[..] {
                    [only] => shell.command(only, UNKNOWN.into(), actions),
                    several => several
                        .iter()
                        .fold(UNKNOWN.into(), |input, command| shell.clone().command(command, input, actions)),
                };
            }
        }
        output
    }

    fn command(&mut self, command: &ast::Command, mut input: String, actions: &mut Vec<Action>) -> String {
        match command {
            _ if !self.budget.allows_command() => {}
            ast::Command::Simple(simple) => return self.simple(simple, input, actions),
            ast::Command::Compound(compound, redirects) => {
                redirects
                    .iter()
                    .flat_map(|list| &list.0)
                    .for_each(|redirect| drop(self.redirect(redirect, &mut input, actions)));
                return self.compound(compound, &input, actions);
            }
            ast::Command::Function(function) => {
                drop(self.functions.insert(function.fname.value.clone(), function.body.0.clone()))
            }
            ast::Command::ExtendedTest(test, redirects) => {
                redirects
                    .iter()
                    .flat_map(|list| &list.0)
                    .for_each(|redirect| drop(self.redirect(redirect, &mut input, actions)));
                self.text(&test.expr.to_string(), actions);
            }
        }
        String::new()
    }

    /// Follows a compound command, such as a loop or an `if`, through every branch.
    pub fn compound(&mut self, compound: &Compound, input: &str, actions: &mut Vec<Action>) -> String {
        let lists = match compound {
            Compound::Arithmetic(command) => {
                self.here_document(&command.expr.value, actions);
                Vec::new()
            }
            Compound::ArithmeticForClause(clause) => {
                for part in [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten() {
                    self.here_document(&part.value, actions);
                }
                vec![&clause.body.list]
            }
            Compound::BraceGroup(group) => vec![&group.list],
            Compound::Subshell(subshell) => return self.clone().list(&subshell.list, actions),
            Compound::Coprocess(coprocess) => return self.clone().command(&coprocess.body, UNKNOWN.into(), actions),
            Compound::ForClause(clause) => {
                let values: Vec<String> =
                    clause.values.iter().flatten().flat_map(|word| self.words(&word.value, actions)).collect();
                for value in if values.is_empty() { vec![UNKNOWN.into()] } else { values } {
                    self.variables.insert(clause.variable_name.clone(), value);
                    self.list(&clause.body.list, actions);
                }
                return UNKNOWN.into();
            }
            Compound::CaseClause(clause) => {
                for word in clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]) {
                    self.text(&word.value, actions);
                }
                clause.cases.iter().filter_map(|case| case.cmd.as_ref()).collect()
            }
            Compound::IfClause(clause) => {
                let elses = clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(elses).collect()
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                // The input is kept for `... | while read x`.
                self.variables.insert(super::program::LOOP_INPUT.to_owned(), input.to_owned());
                vec![&clause.0, &clause.1.list]
            }
        };
        lists.into_iter().map(|list| self.list(list, actions)).collect()
    }

    fn simple(&mut self, command: &ast::SimpleCommand, mut input: String, actions: &mut Vec<Action>) -> String {
        let mut assigned = Vec::new();
        let mut words = Vec::new();
        let mut output_file = None;
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            output_file = self.item(item, &mut assigned, &mut input, actions).or(output_file);
        }
        words.extend(command.word_or_name.iter().flat_map(|word| self.words(&word.value, actions)));
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            output_file = self.item(item, &mut words, &mut input, actions).or(output_file);
        }
        let mut child = (!words.is_empty() && !assigned.is_empty()).then(|| self.clone());
        let shell = child.as_mut().unwrap_or(self);
        shell.assign(&assigned);
        let output = shell.program(&words, input, actions);
        output_file.iter().for_each(|file| self.note_content(file, &output));
        output
    }

    /// Sets a variable for each `NAME=value` word.
    pub fn assign(&mut self, words: &[String]) {
        self.variables.extend(
            words
                .iter()
                .filter_map(|word| word.split_once('='))
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
    }

    /// Follows a word or a redirection. Returns the file that the output replaces, if the item names one.
    fn item(
        &mut self,
        item: &Item,
        words: &mut Vec<String>,
        input: &mut String,
        actions: &mut Vec<Action>,
    ) -> Option<String> {
        match item {
            Item::Word(word) => words.extend(self.words(&word.value, actions)),
            Item::AssignmentWord(assignment, _) => {
                let name = self.text(&assignment.name.to_string(), actions);
                words.push(format!("{name}={}", self.text(&assignment.value.to_string(), actions)))
            }
            Item::IoRedirect(redirect) => return self.redirect(redirect, input, actions),
            Item::ProcessSubstitution(_, subshell) => {
                *input = self.clone().list(&subshell.list, actions);
                words.push("/dev/stdin".to_owned());
            }
        }
        None
    }

    /// Follows a redirection. Returns the file that the output replaces, if it names one.
    fn redirect(&mut self, redirect: &IoRedirect, input: &mut String, actions: &mut Vec<Action>) -> Option<String> {
        use IoFileRedirectKind::{Append, Clobber, DuplicateInput, DuplicateOutput, Read, ReadAndWrite, Write};
        match redirect {
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                *input = self.here_document(&here.doc.value, actions)
            }
            IoRedirect::HereDocument(_, here) => input.clone_from(&here.doc.value),
            IoRedirect::HereString(_, word) => *input = self.text(&word.value, actions),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                *input = self.clone().list(&subshell.list, actions)
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => {}
            IoRedirect::OutputAndError(word, appends) => {
                self.redirect_to(&self.text(&word.value, actions), *appends, actions)
            }
            IoRedirect::File(
                stream,
                kind,
                IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word),
            ) => {
                let file = self.text(&word.value, actions);
                let is_stream = file.chars().all(|c| c.is_ascii_digit() || c == '-' || c == UNKNOWN);
                match kind {
                    Read => *input = self.written_to(&file).unwrap_or(UNKNOWN.into()),
                    DuplicateInput => {}
                    DuplicateOutput if is_stream => {}
                    Append | ReadAndWrite => self.redirect_to(&file, true, actions),
                    Write | Clobber | DuplicateOutput => {
                        self.redirect_to(&file, false, actions);
                        return matches!(stream, None | Some(1)).then_some(file);
                    }
                }
            }
        }
        None
    }

    /// Adds the action of `> file`, or of `>> file` if it `appends`.
    pub fn redirect_to(&self, file: &str, appends: bool, actions: &mut Vec<Action>) {
        let (sign, change) = if appends { (">>", FileChange::Add) } else { (">", FileChange::Overwrite) };
        self.change(file, change, &format!("{sign} {}", word::shown(file)).into(), actions);
    }
}
