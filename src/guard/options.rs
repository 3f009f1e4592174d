//! Reads a program's options as git's parser and `getopt_long` do, from a table of them.

/// A program's options, such as `n|dry-run e|exclude= S|gpg-sign?`.
///
/// `=` marks one that takes a value, and `?` one whose value is optional and so must be attached. An option goes by
/// the last name given. As in Perl, an optional value may be the next word: after `:` unless that is an option, and after
/// `#` if it is a number. A table may leave out a flag that nobody asks about, unless it begins the name of another.
#[derive(Clone, Copy)]
pub struct Table(pub &'static str);

/// The rules by which a program tells its options from its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Options may follow operands, and `--no-NAME` takes one back.
    Git,
    /// Options may follow operands.
    Gnu,
    /// The first operand ends the options, as for a program that runs another.
    Leading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OptionValue {
    Never,
    Attached,
    AnyWord,
    Number,
    Required,
}

#[derive(Clone, Copy)]
struct KnownOption {
    /// The option's names, separated by `|`.
    names: &'static str,
    value: OptionValue,
}

/// One option as it was given on a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Given<'a> {
    pub name: &'static str,
    pub value: Option<&'a str>,
    pub negated: bool,
    /// How many words have been read up to and with this option.
    pub end: usize,
}

/// A command line, split into options and operands.
#[derive(Debug, Default)]
pub struct Options<'a> {
    /// The options in order, without those that the table leaves out.
    pub given: Vec<Given<'a>>,
    /// The other words before any `--`.
    pub operands: Vec<&'a str>,
    /// The words after `--`, or in [`Style::Leading`] from the first operand on.
    pub rest: &'a [String],
}

impl KnownOption {
    fn name(self) -> &'static str {
        self.names.rsplit('|').next().unwrap_or(self.names)
    }
}

impl Table {
    fn entries(self) -> impl Iterator<Item = KnownOption> {
        const MARKS: [(char, OptionValue); 4] = [
            ('=', OptionValue::Required),
            ('?', OptionValue::Attached),
            (':', OptionValue::AnyWord),
            ('#', OptionValue::Number),
        ];
        self.0.split_whitespace().map(|entry| {
            let marked =
                MARKS.iter().find_map(|&(mark, value)| Some(KnownOption { names: entry.strip_suffix(mark)?, value }));
            marked.unwrap_or(KnownOption { names: entry, value: OptionValue::Never })
        })
    }

    /// Tells whether the table has a short option with this letter.
    pub fn has_letter(self, letter: &str) -> bool {
        self.short(letter).is_some()
    }

    fn short(self, letter: &str) -> Option<KnownOption> {
        self.entries().find(|known| known.names.split('|').any(|name| name == letter))
    }

    /// Finds the option that `word` names or abbreviates, and whether it is negated.
    ///
    /// A program rejects an abbreviation that fits several. But its version may lack some, so the first is taken.
    fn long(self, word: &str, style: Style) -> Option<(KnownOption, bool)> {
        let find = |fits: &dyn Fn(&str, &str) -> bool| {
            self.entries().find_map(|known| {
                known.names.split('|').filter(|name| name.len() > 1).find_map(|name| {
                    let opposite = match name.strip_prefix("no-") {
                        Some(positive) => fits(positive, word),
                        None => word.strip_prefix("no-").is_some_and(|rest| fits(name, rest)),
                    };
                    (fits(name, word) || opposite && style == Style::Git).then(|| (known, !fits(name, word)))
                })
            })
        };
        find(&|name, word| name == word).or_else(|| find(&|name, word| !word.is_empty() && name.starts_with(word)))
    }

    /// Splits a command line into options and operands.
    pub fn read(self, words: &[String], style: Style) -> Options<'_> {
        let mut options = Options::default();
        let mut next = 0;
        let mut ended = false;
        while let Some(word) = words.get(next).map(String::as_str) {
            let is_operand = ended || !word.starts_with('-') || word == "-";
            if word == "--" || is_operand && style == Style::Leading {
                options.rest = &words[next + usize::from(word == "--")..];
                break;
            }
            next += 1;
            if is_operand {
                options.operands.push(word);
            } else if word == "--end-of-options" && style == Style::Git {
                ended = true;
            } else {
                for (known, negated, attached) in self.spelled_by(word, style) {
                    let wants_next = match known.value {
                        OptionValue::Required => true,
                        OptionValue::AnyWord => words.get(next).is_some_and(|word| !word.starts_with('-')),
                        OptionValue::Number => words.get(next).is_some_and(|word| word.parse::<f64>().is_ok()),
                        OptionValue::Never | OptionValue::Attached => false,
                    };
                    let takes_next = wants_next && !negated && attached.is_none();
                    let value = if takes_next { words.get(next).map(String::as_str) } else { attached };
                    next = words.len().min(next + usize::from(takes_next));
                    options.given.push(Given { name: known.name(), value, negated, end: next });
                }
            }
        }
        options
    }

    /// Lists the options in one word, each with whether it is negated and its attached value.
    fn spelled_by(self, word: &str, style: Style) -> Vec<(KnownOption, bool, Option<&str>)> {
        if let Some(long) = word.strip_prefix("--") {
            let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            return self.long(name, style).map(|(known, negated)| (known, negated, value)).into_iter().collect();
        }
        let mut found = Vec::new();
        for (at, letter) in word.char_indices().skip(1) {
            let (letter, rest) = word[at..].split_at(letter.len_utf8());
            let Some(known) = self.short(letter) else { continue };
            // In `-fe.env` and `-am text`, the first letter that takes a value ends the options.
            let takes = known.value != OptionValue::Never;
            found.push((known, false, Some(rest).filter(|rest| takes && !rest.is_empty())));
            if takes {
                break;
            }
        }
        found
    }
}

impl<'a> Options<'a> {
    /// Of options that override each other, returns the last one given, even if it is negated.
    pub fn last(&self, names: &[&str]) -> Option<&Given<'a>> {
        self.given.iter().rfind(|given| names.contains(&given.name))
    }

    /// Of options that override each other, names the one that is in force.
    pub fn mode(&self, names: &[&str]) -> Option<&'static str> {
        self.last(names).filter(|given| !given.negated).map(|given| given.name)
    }

    /// Tells whether an option was last turned on or off. Returns `None` if it was not given at all.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.last(&[name]).map(|given| !given.negated)
    }

    /// Tells whether an option is given, and not negated afterwards.
    pub fn has(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    /// Tells whether any of these options is in force.
    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// Returns the value that an option was last given with.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.last(&[name])?.value
    }

    /// Counts how often the option is given after its last negation.
    pub fn count(&self, name: &str) -> usize {
        self.given.iter().rev().filter(|given| given.name == name).take_while(|given| !given.negated).count()
    }

    /// Lists the words that are not options, on both sides of `--`.
    pub fn positional(&self) -> Vec<&'a str> {
        self.operands.iter().copied().chain(self.rest.iter().map(String::as_str)).collect()
    }
}
