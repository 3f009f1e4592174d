//! Expands one shell word: braces, quotes, variables, substitutions and globs.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use brush_parser::ParserOptions;
use brush_parser::word::{
    self, BraceExpressionMember, BraceExpressionOrText, Parameter, ParameterExpr, TildeExpr, WordPiece,
    WordPieceWithSource,
};

use super::action::Action;
use super::change::SOME_FILE;
use super::program::PIDS;
use super::walk::ShellState;
use crate::git;
use crate::os::files;

/// Stands for text that is only known once the line runs. No path or argument can hold it.
pub const UNKNOWN: char = '\0';

/// Returns a word as a message shows it, with `...` for what is unknown.
pub fn shown(word: &str) -> String {
    word.replace(PIDS, "...").replace(SOME_FILE, "...").replace(UNKNOWN, "...")
}

/// The words that one word becomes.
#[derive(Default)]
struct Fields {
    done: Vec<(String, bool)>,
    /// The word so far, and whether it has an unquoted wildcard.
    current: Option<(String, bool)>,
}

impl Fields {
    fn push(&mut self, text: &str, quoted: bool) {
        let (current, is_glob) = self.current.get_or_insert_default();
        current.push_str(text);
        *is_glob |= !quoted && text.contains(['*', '?', '[']);
    }

    fn push_expansion(&mut self, text: &str, quoted: bool) {
        if quoted {
            return self.push(text, true);
        }
        for (index, part) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.done.extend(self.current.take());
            }
            if !part.is_empty() {
                self.push(part, false);
            }
        }
    }
}

/// Tells whether a word is worth giving to the brace parser, and safe for it. The parser of `{a,b}` panics on a number
/// past 64 bits, and its time doubles with each level of braces.
fn may_list(raw: &str) -> bool {
    let depths = raw.chars().scan(0_usize, |depth, c| {
        *depth = (*depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        Some(*depth)
    });
    (raw.contains(',') || raw.contains(".."))
        && (1..=8).contains(&depths.max().unwrap_or_default())
        && raw.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() < 19)
}

/// Lists the numbers of a range. The sign of the increment does not count.
fn steps(start: i64, end: i64, increment: i64) -> impl Iterator<Item = i64> {
    let step = increment.abs().max(1) * if end < start { -1 } else { 1 };
    (0..=(end - start) / step).map(move |index| start + index * step)
}

/// Returns how many digits the numbers of `{01..10}` have. The parser drops the zeros.
fn padding(raw: &str, start: i64, end: i64) -> usize {
    let width = |range: &str| {
        let [first, last, ..] = range.split("..").collect::<Vec<&str>>()[..] else { return None };
        let is_padded =
            |number: &str| number.trim_start_matches('-').strip_prefix('0').is_some_and(|rest| !rest.is_empty());
        let is_this = first.parse() == Ok(start) && last.parse() == Ok(end);
        (is_this && (is_padded(first) || is_padded(last))).then(|| first.len().max(last.len()))
    };
    raw.split(['{', '}']).find_map(width).unwrap_or(0)
}

fn may_run(text: &str) -> bool {
    text.contains("$(") || text.contains('`')
}

impl ShellState {
    /// Expands one word into the arguments that it becomes.
    pub fn words(&self, raw: &str, actions: &mut Vec<Action>) -> Vec<String> {
        let options = ParserOptions::default();
        let braces = if may_list(raw) { word::parse_brace_expansions(raw, &options).ok().flatten() } else { None };
        let mut fields = Vec::new();
        for one in braces.map_or_else(|| vec![raw.to_owned()], |pieces| self.spell_out(&pieces, raw)) {
            fields.extend(self.expand(&one, word::parse(&one, &options).ok(), false, actions));
        }
        fields
            .into_iter()
            .flat_map(|(text, is_glob)| if is_glob { self.glob(&text, false) } else { vec![text] })
            .collect()
    }

    /// Expands braces, so that `a{b,c}` becomes `ab` and `ac`. `raw` is the whole word.
    fn spell_out(&self, pieces: &[BraceExpressionOrText], raw: &str) -> Vec<String> {
        let choices = |member: &BraceExpressionMember| match *member {
            BraceExpressionMember::Child(ref inner) => self.spell_out(inner, raw),
            BraceExpressionMember::NumberSequence { start, end, increment } => {
                let width = padding(raw, start, end);
                self.budget.range(steps(start, end, increment).map(|number| format!("{number:0width$}")))
            }
            BraceExpressionMember::CharSequence { start, end, increment } => {
                let codes = steps(u32::from(start).into(), u32::from(end).into(), increment);
                self.budget.range(codes.filter_map(|code| char::from_u32(code.try_into().ok()?)).map(String::from))
            }
        };
        let mut words = vec![String::new()];
        for piece in pieces {
            let ends = match piece {
                BraceExpressionOrText::Text(text) => vec![text.clone()],
                BraceExpressionOrText::Expr(members) => members.iter().flat_map(choices).collect(),
            };
            // Each counts as a command, since `{,}` doubles the words without adding a byte.
            words = words
                .iter()
                .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                .take_while(|joined| self.budget.allows_command() && self.budget.allows_text(joined))
                .collect();
        }
        words
    }

    /// Expands a word without splitting or globbing, as in an assignment.
    pub fn text(&self, raw: &str, actions: &mut Vec<Action>) -> String {
        self.expand(raw, word::parse(raw, &ParserOptions::default()).ok(), true, actions)
            .into_iter()
            .map(|(text, _)| text)
            .collect()
    }

    /// Expands text as in a here-document, where quotes have no meaning.
    pub fn here_document(&self, raw: &str, actions: &mut Vec<Action>) -> String {
        self.expand(raw, word::parse_heredoc(raw, &ParserOptions::default()).ok(), true, actions)
            .into_iter()
            .map(|(text, _)| text)
            .collect()
    }

    fn expand(
        &self,
        raw: &str,
        pieces: Option<Vec<WordPieceWithSource>>,
        quoted: bool,
        actions: &mut Vec<Action>,
    ) -> Vec<(String, bool)> {
        let mut fields = Fields::default();
        match pieces {
            Some(pieces) => self.add(raw, &pieces, quoted, &mut fields, actions),
            None => {
                actions.extend(
                    may_run(raw).then(|| Action::Unparsed("a word with a substitution does not parse".to_owned())),
                );
                fields.push(&UNKNOWN.to_string(), true);
            }
        }
        fields.done.into_iter().chain(fields.current).collect()
    }

    fn add(
        &self,
        raw: &str,
        pieces: &[WordPieceWithSource],
        quoted: bool,
        fields: &mut Fields,
        actions: &mut Vec<Action>,
    ) {
        for piece in pieces {
            match &piece.piece {
                WordPiece::Text(text) => fields.push(text, quoted),
                WordPiece::SingleQuotedText(text) => fields.push(text, true),
                WordPiece::AnsiCQuotedText(text) => fields.push(&text.replace("\\n", "\n"), true),
                WordPiece::EscapeSequence(text) => {
                    fields.push(text.strip_prefix('\\').unwrap_or(text).trim_matches('\n'), true)
                }
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    match &inner[..] {
                        [
                            WordPieceWithSource {
                                piece:
                                    WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                                        parameter:
                                            Parameter::Special(word::SpecialParameter::AllPositionalParameters { .. }),
                                        ..
                                    }),
                                ..
                            },
                        ] => {
                            fields.done.extend(
                                self.positional()
                                    .filter(|word| self.budget.allows_text(word))
                                    .map(|word| (word, false)),
                            );
                        }
                        _ => {
                            fields.push("", true);
                            self.add(raw, inner, true, fields, actions);
                        }
                    }
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => fields.push(&self.variable("HOME"), true),
                WordPiece::ParameterExpansion(expression) => {
                    // Any operand may hold a substitution: a default, a pattern, an offset or an index.
                    if !matches!(expression, ParameterExpr::UseDefaultValues { parameter: Parameter::Named(_), .. }) {
                        self.look_inside(raw.get(piece.start_index + 1..piece.end_index).unwrap_or_default(), actions);
                    }
                    self.add_expansion(&self.parameter(expression, actions), quoted, fields)
                }
                WordPiece::CommandSubstitution(script) | WordPiece::BackquotedCommandSubstitution(script) => {
                    self.add_expansion(self.clone().script(script, actions).trim_end_matches('\n'), quoted, fields);
                }
                WordPiece::ArithmeticExpression(expression) => {
                    self.look_inside(&expression.value, actions);
                    fields.push(&UNKNOWN.to_string(), true)
                }
                WordPiece::TildeExpansion(_) => fields.push(&UNKNOWN.to_string(), true),
            }
        }
    }

    /// Follows the substitutions in text whose own value is not worked out.
    fn look_inside(&self, text: &str, actions: &mut Vec<Action>) {
        if may_run(text) {
            self.clone().deeper(actions, |shell, actions| shell.here_document(text, actions));
        }
    }

    /// Adds expanded text within the budget. Without one, `x=$x$x` forty times over would fill any memory.
    fn add_expansion(&self, text: &str, quoted: bool, fields: &mut Fields) {
        if self.budget.allows_text(text) {
            fields.push_expansion(text, quoted);
        }
    }

    fn positional(&self) -> impl Iterator<Item = String> + '_ {
        (1..).map_while(|index: usize| self.variables.get(&index.to_string()).cloned())
    }

    /// Replaces `$0`, `$1` and so on with these words.
    pub fn set_positional(&mut self, words: &[String]) {
        self.variables.retain(|name, _| name.parse::<usize>().is_err());
        self.variables.extend(words.iter().enumerate().map(|(index, word)| (index.to_string(), word.clone())));
    }

    fn parameter(&self, expression: &ParameterExpr, actions: &mut Vec<Action>) -> String {
        match expression {
            ParameterExpr::Parameter { parameter: Parameter::Named(name), .. }
            | ParameterExpr::IndicateErrorIfNullOrUnset { parameter: Parameter::Named(name), .. } => {
                self.variable(name)
            }
            ParameterExpr::Parameter { parameter: Parameter::Positional(index), .. } => {
                self.variable(&index.to_string())
            }
            ParameterExpr::Parameter {
                parameter: Parameter::Special(word::SpecialParameter::AllPositionalParameters { .. }),
                ..
            } => self.positional().collect::<Vec<String>>().join(" "),
            ParameterExpr::UseDefaultValues { parameter: Parameter::Named(name), default_value, .. } => {
                let default = self.text(default_value.as_deref().unwrap_or_default(), actions);
                self.variables.get(name).filter(|value| !value.is_empty()).cloned().unwrap_or(default)
            }
            _ => UNKNOWN.into(),
        }
    }

    /// Returns a variable's value, or [`UNKNOWN`] if it is not known.
    pub fn variable(&self, name: &str) -> String {
        let value = match name {
            "PWD" => self.folder.as_ref().map(|folder| folder.to_string_lossy().into_owned()),
            _ => self.variables.get(name).cloned(),
        };
        value.unwrap_or(UNKNOWN.into())
    }

    /// Returns a variable's value as Windows would, where the letter case of its name does not count.
    pub fn variable_in_any_case(&self, name: &str) -> String {
        let alike =
            || self.variables.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        self.variables.get(name).or_else(alike).cloned().unwrap_or(UNKNOWN.into())
    }

    /// Returns a word with slashes between the parts of its path.
    pub fn slashed<'a>(&self, word: &'a str) -> Cow<'a, str> {
        if self.has_windows_paths { word.replace('\\', "/").into() } else { word.into() }
    }

    /// Returns the path that a word names, if that is known.
    pub fn path(&self, word: &str) -> Option<PathBuf> {
        let word = Some(self.slashed(word)).filter(|word| !word.is_empty() && !word.contains(UNKNOWN))?;
        let path = if self.has_windows_paths { Path::new(&*word).into() } else { crate::os::shell_path(&word) };
        if path.is_absolute() {
            return Some(path.into_owned());
        }
        // This is a drive that this system does not have, or one such as `Env:` that holds no files.
        let names_drive = self.has_windows_paths && word.split('/').next().is_some_and(|first| first.contains(':'));
        Some(self.folder.as_ref().filter(|_| !names_drive)?.join(path))
    }

    /// Lists the paths that a pattern matches, or else the pattern itself. A wildcard matches a leading dot only
    /// `with_hidden`.
    pub fn glob(&self, pattern: &str, with_hidden: bool) -> Vec<String> {
        const ENOUGH: usize = 10_000;
        let slashed = self.slashed(pattern);
        let plain = slashed.find(['*', '?', '[']).filter(|_| !pattern.contains(UNKNOWN));
        let Some((base, rest)) = plain.map(|end| slashed.split_at(slashed[..end].rfind('/').map_or(0, |at| at + 1)))
        else {
            return vec![pattern.to_owned()];
        };
        let Some(start) = self.path(&format!("{base}.")) else { return vec![pattern.to_owned()] };
        let mut found = vec![PathBuf::new()];
        for part in rest.split('/').filter(|part| !part.is_empty()) {
            let matches = |name: &String| {
                (with_hidden || part.starts_with('.') || !name.starts_with('.'))
                    && git::glob_matches(part, &name.as_str().into())
            };
            let names = |folder: &PathBuf| match part.contains(['*', '?', '[']) {
                true => files::list(&start.join(folder))
                    .unwrap_or_default()
                    .iter()
                    .map(|path| files::name_of(path))
                    .filter(matches)
                    .collect(),
                false => vec![part.to_owned()],
            };
            found = found
                .iter()
                .flat_map(|folder| names(folder).into_iter().map(|name| folder.join(name)))
                .take(ENOUGH)
                .collect();
        }
        let more = (found.len() == ENOUGH).then(|| UNKNOWN.into());
        let paths = found.iter().map(|path| format!("{base}{}", path.to_string_lossy()));
        paths.chain(more).chain(found.is_empty().then(|| pattern.to_owned())).collect()
    }
}
