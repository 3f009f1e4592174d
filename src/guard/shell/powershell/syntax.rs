//! Reads PowerShell far enough to find its commands and their arguments.
//!
//! A statement such as `if (…) {…}` is read as a command with arguments, since every branch is followed anyway.

use std::rc::Rc;

use super::super::limits::MAX_NESTING;

/// The statements of a script, a block or a pair of brackets.
pub type Script = Vec<Statement>;

/// A pipeline, and what its output is assigned to.
#[derive(Default)]
pub struct Statement {
    /// The words before the `=`, if there is one.
    pub target: Vec<Word>,
    pub pipeline: Vec<Stage>,
}

/// One command or expression of a pipeline.
#[derive(Default)]
pub struct Stage {
    /// The first word names a command. Otherwise the words are an expression.
    pub is_command: bool,
    pub words: Vec<Word>,
    /// Each file that output goes to, and whether it is added to that file.
    pub redirections: Vec<(Word, bool)>,
}

/// One argument, operand or operator.
#[derive(Default)]
pub struct Word {
    pub parts: Vec<Part>,
    /// A comma joins this word to the one before it, in one list.
    pub follows_comma: bool,
}

/// A piece of a word.
pub enum Part {
    Bare(String),
    Quoted(String),
    /// It holds the name without the `$`.
    Variable(String),
    /// `@name` hands on a variable's items as arguments.
    Splat(String),
    /// It is `(…)`, `$(…)` or `@(…)`.
    Group(Script),
    Block(Rc<Script>),
    Table(Script),
    /// It is `.name` or `::name` in lower case, with the arguments of a call. An index has no name.
    Member(String, Script),
}

impl Word {
    fn of(part: Part) -> Self {
        Self { parts: vec![part], follows_comma: false }
    }

    /// Returns the unquoted text that the word starts with.
    pub fn bare_start(&self) -> &str {
        if let Some(Part::Bare(text)) = self.parts.first() { text } else { "" }
    }
}

/// A statement that starts with one of these ends with its block, and needs no `;`.
const KEYWORDS: &str =
    "begin catch do else elseif end filter finally for foreach function if process switch trap try until while";

/// Reads a script, or says why it cannot.
pub fn parse(text: &str) -> Result<Script, String> {
    Reader { text: text.chars().collect(), at: 0, depth: 0 }.script(None, false)
}

/// Tells whether PowerShell takes this character for the dash of a parameter.
pub fn is_dash(c: char) -> bool {
    matches!(c, '-' | '–' | '—' | '―')
}

/// Returns the straight quote that a character stands for, if it is a quote.
pub fn quote_of(c: char) -> Option<char> {
    match c {
        '\'' | '‘'..='‛' => Some('\''),
        '"' | '“'..='„' => Some('"'),
        _ => None,
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct Reader {
    text: Vec<char>,
    at: usize,
    depth: usize,
}

impl Reader {
    fn peek(&self, ahead: usize) -> Option<char> {
        self.text.get(self.at + ahead).copied()
    }

    fn sees(&self, text: &str) -> bool {
        text.chars().enumerate().all(|(ahead, c)| self.peek(ahead) == Some(c))
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.sees(text);
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    fn next(&mut self) -> Result<char, String> {
        let c = self.peek(0).ok_or("a quote or bracket is not closed")?;
        self.at += 1;
        Ok(c)
    }

    fn take_while(&mut self, mut test: impl FnMut(char) -> bool) -> String {
        let start = self.at;
        while self.peek(0).is_some_and(&mut test) {
            self.at += 1;
        }
        self.text[start..self.at].iter().collect()
    }

    /// Skips spaces and comments, and line breaks too if `across_lines`.
    fn skip(&mut self, across_lines: bool) {
        loop {
            self.take_while(|c| c.is_whitespace() && (across_lines || c != '\n'));
            if self.eat("<#") {
                while !self.eat("#>") && self.next().is_ok() {}
            } else if self.sees("#") {
                self.take_while(|c| c != '\n');
            } else if !self.eat("`\n") {
                return;
            }
        }
    }

    /// Moves to `start` if only blank lines and comments come before it.
    fn skip_to(&mut self, start: &str) -> bool {
        let before = self.at;
        self.skip(true);
        let is_next = self.sees(start);
        self.at = if is_next { self.at } else { before };
        is_next
    }

    /// Reads statements up to and with `closer`. In a table each starts with a key.
    fn script(&mut self, closer: Option<char>, is_table: bool) -> Result<Script, String> {
        self.depth += 1;
        let mut script = Script::new();
        while self.depth <= MAX_NESTING {
            self.skip(true);
            let start = self.at;
            if self.peek(0) == closer {
                (self.at, self.depth) = (self.at + 1, self.depth - 1);
                return Ok(script);
            }
            script.push(self.statement(is_table)?);
            if ![";", "&&", "||", "&"].iter().any(|separator| self.eat(separator)) && self.at == start {
                return Err(format!("`{}` is not expected", self.next()?));
            }
        }
        Err("it is nested too deep".to_owned())
    }

    fn statement(&mut self, starts_with_key: bool) -> Result<Statement, String> {
        let mut statement = Statement::default();
        loop {
            let is_first = statement.pipeline.is_empty();
            let stage = self.stage(starts_with_key && is_first && statement.target.is_empty(), is_first)?;
            if !stage.is_command && self.eat("=") {
                statement.target.extend(stage.words);
            } else {
                statement.pipeline.push(stage);
                if !self.skip_to("|") || self.sees("||") {
                    return Ok(statement);
                }
                self.at += 1;
            }
            self.skip(true);
        }
    }

    fn stage(&mut self, is_key: bool, is_first: bool) -> Result<Stage, String> {
        let start = self.at;
        let name = self.take_while(|c| is_in_name(c) || c == '-').to_lowercase();
        if name == "return" && !is_key {
            self.skip(false);
        } else {
            self.at = start;
        }
        let is_keyword = is_first && !is_key && KEYWORDS.split(' ').any(|keyword| keyword == name);
        let is_call = !self.sees("&&") && self.eat("&") || self.eat(". ");
        let is_value = |c: char| "$(@[{!,+".contains(c) || is_dash(c) || quote_of(c).is_some();
        let is_command = is_call || !is_key && name.parse::<u64>().is_err() && !self.peek(0).is_some_and(is_value);
        let (mut stage, mut follows_comma) = (Stage { is_command, ..Stage::default() }, false);
        loop {
            self.skip(follows_comma);
            if is_keyword {
                self.skip_to("{");
            }
            let stream = usize::from(self.peek(0).is_some_and(|c| "123456*".contains(c)));
            match self.peek(0) {
                None | Some('\n' | ';' | '|' | '&' | ')' | '}') => return Ok(stage),
                Some('=') if !is_command => return Ok(stage),
                Some('<') => return Err("PowerShell has no `<`".to_owned()),
                Some(',') => (self.at, follows_comma) = (self.at + 1, true),
                _ if self.peek(stream) == Some('>') => {
                    self.at += stream + 1;
                    let appends = self.eat(">");
                    if !self.eat("&1") && !self.eat("&2") {
                        self.skip(false);
                        stage.redirections.push((self.word(true)?, appends));
                    }
                }
                _ if is_command && self.eat("--% ") => {
                    let rest = self.take_while(|c| c != '\n' && c != '|');
                    stage
                        .words
                        .extend(rest.split_whitespace().map(|word| Word::of(Part::Quoted(word.replace('"', "")))));
                }
                // `foreach ($item in LIST)` gives two words, the variable and the list.
                Some('(') if is_keyword && name == "foreach" => {
                    self.at += 1;
                    self.skip(true);
                    stage.words.push(self.word(false)?);
                    self.skip(true);
                    self.take_while(char::is_alphabetic);
                    stage.words.push(Word::of(Part::Group(self.script(Some(')'), false)?)));
                }
                Some(first) => {
                    stage
                        .words
                        .push(Word { follows_comma: std::mem::take(&mut follows_comma), ..self.word(is_command)? });
                    if is_keyword && first == '{' || name == "param" && first == '(' {
                        return Ok(stage);
                    }
                }
            }
        }
    }

    /// Reads a word. An argument runs on to the next space, but in an expression each value and operator is a word.
    fn word(&mut self, is_argument: bool) -> Result<Word, String> {
        let (start, mut parts) = (self.at, Vec::new());
        if self.eat("{") {
            return Ok(Word::of(Part::Block(self.script(Some('}'), false)?.into())));
        } else if self.eat("@{") {
            return Ok(Word::of(Part::Table(self.script(Some('}'), true)?)));
        } else if self.eat("(") || self.eat("@(") {
            parts.push(Part::Group(self.script(Some(')'), false)?));
        } else if self.sees("@") && self.peek(1).and_then(quote_of).is_some() {
            self.at += 1;
            self.string(true, &mut parts)?;
        } else if self.sees("@") && self.peek(1).is_some_and(is_in_name) {
            self.at += 1;
            return Ok(Word::of(Part::Splat(self.take_while(is_in_name))));
        } else if self.sees("[") && !is_argument {
            parts.push(Part::Bare(self.type_name()?));
        } else {
            self.value(&mut parts)?;
        }
        if !parts.is_empty() {
            self.members(&mut parts)?;
        }
        while is_argument || parts.is_empty() {
            let is_bare = matches!(parts.last(), Some(Part::Bare(_)));
            let ends = |c: char| {
                let ends_here = if is_argument { c == '>' && !is_bare } else { "=>".contains(c) };
                c.is_whitespace() || ";|&(){},`$".contains(c) || quote_of(c).is_some() || ends_here
            };
            match self.take_while(|c| !ends(c)) {
                text if !text.is_empty() => parts.push(Part::Bare(text)),
                _ if !self.sees("`\n") && self.eat("`") => parts.push(Part::Quoted(self.escaped()?.into())),
                _ if self.value(&mut parts)? => {}
                _ => break,
            }
        }
        if self.at == start { Err("a word is missing".to_owned()) } else { Ok(Word { parts, follows_comma: false }) }
    }

    /// Reads a string, a variable or `$(…)`, and tells whether there was one.
    fn value(&mut self, parts: &mut Vec<Part>) -> Result<bool, String> {
        if self.peek(0).and_then(quote_of).is_some() {
            self.string(false, parts)?;
        } else if self.eat("$") {
            parts.push(self.after_dollar()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn after_dollar(&mut self) -> Result<Part, String> {
        if self.eat("(") {
            return Ok(Part::Group(self.script(Some(')'), false)?));
        }
        if self.eat("{") {
            let name = self.take_while(|c| c != '}');
            return self.next().map(|_| Part::Variable(name));
        }
        let mut name = self.take_while(is_in_name);
        if !name.is_empty() && self.peek(1).is_some_and(is_in_name) && self.eat(":") {
            name = format!("{name}:{}", self.take_while(is_in_name));
        }
        Ok(if name.is_empty() && !self.eat("?") { Part::Quoted("$".to_owned()) } else { Part::Variable(name) })
    }

    fn escaped(&mut self) -> Result<char, String> {
        Ok(match self.next()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        })
    }

    /// Reads a string from its first quote. A here-string ends only at a line that starts with the quote and `@`.
    fn string(&mut self, is_here: bool, parts: &mut Vec<Part>) -> Result<(), String> {
        let quote = quote_of(self.next()?);
        let is_quote = |c: Option<char>| c.and_then(quote_of) == quote;
        let mut text = String::new();
        if is_here {
            self.take_while(|c| c != '\n');
        }
        let start = self.at;
        loop {
            match self.next()? {
                '\n' if is_here && is_quote(self.peek(0)) && self.peek(1) == Some('@') => break self.at += 2,
                '\n' if is_here && self.at == start + 1 => {}
                c if !is_here && is_quote(Some(c)) && !is_quote(self.peek(0)) => break,
                c if !is_here && is_quote(Some(c)) => text.push(self.next()?),
                '`' if quote == Some('"') => text.push(self.escaped()?),
                '$' if quote == Some('"') => {
                    parts.extend([Part::Quoted(std::mem::take(&mut text)), self.after_dollar()?])
                }
                c => text.push(c),
            }
        }
        parts.push(Part::Quoted(text));
        Ok(())
    }

    /// Reads a type or an attribute, such as `[string[]]`, with its brackets.
    fn type_name(&mut self) -> Result<String, String> {
        let mut open = 0;
        let name = self.take_while(|c| {
            open += i32::from(c == '[') - i32::from(c == ']');
            open > 0
        });
        self.next().map(|last| format!("{name}{last}"))
    }

    fn members(&mut self, parts: &mut Vec<Part>) -> Result<(), String> {
        loop {
            if self.eat("[") {
                self.at -= 1;
                if self.type_name()?.contains('(') {
                    return Err("an index may run a command".to_owned());
                }
                parts.push(Part::Member(String::new(), Script::new()));
            } else if self.peek(1).is_some_and(is_in_name) && self.eat(".") || self.eat("::") {
                let name = self.take_while(is_in_name).to_lowercase();
                let arguments = if self.eat("(") { self.script(Some(')'), false)? } else { Script::new() };
                parts.push(Part::Member(name, arguments));
            } else {
                return Ok(());
            }
        }
    }
}
