//! Limits how much of a line is judged. A line past any limit is refused, since what it does is not known.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use brush_parser::Token;

use crate::util::error::Error;

const MAX_BYTES: usize = 1 << 20;
/// How deep brackets, compound commands, and wrappers such as `env` may nest.
pub const MAX_NESTING: usize = 200;
/// How deep shells within shells, and aliases of aliases, may nest.
pub const MAX_DEPTH: usize = 16;
const MAX_COMMANDS: usize = 100_000;
const MAX_EXPANDED_BYTES: usize = 32 << 20;
const SAMPLE: usize = 64;

/// The limit that a line went past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Length,
    Brackets,
    Nesting,
    Shells,
    Commands,
    Expansion,
    Time,
    Memory,
}

impl Excess {
    /// Builds the refusal that names this limit.
    pub fn refusal(self) -> Error {
        let what = match self {
            Self::Length => "is over 1 MiB long".to_owned(),
            Self::Brackets => format!("is over {MAX_NESTING} brackets deep"),
            Self::Nesting => format!("nests commands over {MAX_NESTING} deep"),
            Self::Shells => format!("nests shells, functions or aliases over {MAX_DEPTH} deep"),
            Self::Commands => format!("runs over {MAX_COMMANDS} commands"),
            Self::Expansion => "expands to over 32 MiB".to_owned(),
            Self::Time => "takes too long to read".to_owned(),
            Self::Memory => "needs more memory than is to be had".to_owned(),
        };
        Error::refused(format!("tabs stopped this line: it {what}, which is too much to judge"))
            .hint("put it in a script and run that")
    }
}

/// What a line has used up, over all its subshells and loops.
#[derive(Default)]
pub struct Budget {
    commands: AtomicUsize,
    bytes: AtomicUsize,
    excess: OnceLock<Excess>,
    /// Whether the first items of a range stand for it, and whether they have had to.
    samples: bool,
    sampled: AtomicBool,
}

/// Each `allows` method returns false once any limit has been passed, which ends the walk.
impl Budget {
    /// Makes a budget under which the first items of a long range stand for all of it.
    pub fn sampling() -> Self {
        Self { samples: true, ..Self::default() }
    }

    /// Tells whether some range was cut down to its first items.
    pub fn has_sampled(&self) -> bool {
        self.sampled.load(Ordering::Relaxed)
    }

    /// Returns the items of a range that are to be judged. Unless it is sampled, a range is cut off only where it is
    /// past the limit anyway.
    pub fn range(&self, items: impl Iterator<Item = String>) -> Vec<String> {
        let mut items: Vec<String> = items.take(if self.samples { SAMPLE } else { MAX_COMMANDS } + 1).collect();
        if self.samples && items.len() > SAMPLE {
            self.sampled.store(true, Ordering::Relaxed);
            items.pop();
        }
        self.allows((items.len() > MAX_COMMANDS).then_some(Excess::Commands));
        items
    }

    /// Returns the first limit that was passed, if any.
    pub fn excess(&self) -> Option<Excess> {
        self.excess.get().copied()
    }

    /// Notes `excess`, if there is one, and tells whether the line is still within every limit.
    pub fn allows(&self, excess: Option<Excess>) -> bool {
        if let Some(excess) = excess {
            self.excess.get_or_init(|| excess);
        }
        self.excess().is_none()
    }

    /// Counts one more command, and tells whether the line is still within every limit.
    pub fn allows_command(&self) -> bool {
        self.allows((self.commands.fetch_add(1, Ordering::Relaxed) >= MAX_COMMANDS).then_some(Excess::Commands))
    }

    /// Counts this expanded text, and tells whether the line is still within every limit.
    pub fn allows_text(&self, text: &str) -> bool {
        let total = self.bytes.fetch_add(text.len(), Ordering::Relaxed).saturating_add(text.len());
        self.allows((total > MAX_EXPANDED_BYTES).then_some(Excess::Expansion))
    }
}

/// Returns how long the parser may take. The parser backtracks, and a short line can keep it busy for hours. A long one
/// has more to read.
pub fn patience(line: &str) -> Duration {
    Duration::from_secs(5 + (line.len() >> 17) as u64)
}

/// Returns the stack size for the parser's thread. The parser recurses. Quoted brackets can hide nesting from `screen`,
/// but each level takes some bytes of the line.
pub fn stack_size(line: &str) -> usize {
    (64 << 20) + line.len() * 1024
}

/// Checks a line's length and bracket depth. It runs before the tokenizer, which recurses into substitutions.
pub fn screen(text: &str) -> Result<(), Excess> {
    if text.len() > MAX_BYTES {
        return Err(Excess::Length);
    }
    // A bare `[` is often left open, as in a colour code, so only `$[` counts.
    let mut brackets = 0_usize;
    let mut arithmetic = 0_usize;
    let mut previous = 0;
    for byte in text.bytes() {
        match byte {
            b'(' | b'{' => brackets += 1,
            b')' | b'}' => brackets = brackets.saturating_sub(1),
            b'[' if previous == b'$' => arithmetic += 1,
            b']' => arithmetic = arithmetic.saturating_sub(1),
            _ => {}
        }
        if brackets + arithmetic > MAX_NESTING {
            return Err(Excess::Brackets);
        }
        previous = byte;
    }
    Ok(())
}

/// Checks how deep compound commands nest. It runs before the parser, which recurses into them.
pub fn screen_tokens(tokens: &[Token]) -> Result<(), Excess> {
    let mut open = 0_usize;
    let mut prefixes = 0;
    let mut starts_command = true;
    for token in tokens {
        let keyword = if starts_command { token.to_str() } else { "" };
        match keyword {
            "if" | "while" | "until" | "for" | "case" => open += 1,
            "fi" | "done" | "esac" => open = open.saturating_sub(1),
            _ => {}
        }
        prefixes = if matches!(token.to_str(), "!" | "coproc") { prefixes + 1 } else { 0 };
        if open + prefixes > MAX_NESTING {
            return Err(Excess::Nesting);
        }
        starts_command = matches!(token, Token::Operator(..))
            || matches!(keyword, "if" | "then" | "elif" | "else" | "while" | "until" | "do" | "{" | "}" | "!" | "time")
            || matches!(keyword, "fi" | "done" | "esac" | "coproc");
    }
    Ok(())
}
