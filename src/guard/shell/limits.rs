//! How much of a line is judged. Past any of these it is refused, since what it does is not known.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use brush_parser::Token;

use crate::util::error::Error;

const MAX_BYTES: usize = 1 << 20;
/// Brackets, compound commands, and wrappers such as `env`.
pub const MAX_NESTING: usize = 200;
/// Shells within shells, and aliases of aliases.
pub const MAX_DEPTH: usize = 16;
const MAX_COMMANDS: usize = 100_000;
const MAX_EXPANDED_BYTES: usize = 32 << 20;
const SAMPLE: usize = 64;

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

/// Each `allows` is false from the first excess on, which ends the walk.
impl Budget {
    pub fn sampling() -> Self {
        Self { samples: true, ..Self::default() }
    }

    pub fn has_sampled(&self) -> bool {
        self.sampled.load(Ordering::Relaxed)
    }

    /// The items of a range that are to be judged. A vast one is cut off only where it is past the limit anyway.
    pub fn range(&self, items: impl Iterator<Item = String>) -> Vec<String> {
        let mut items: Vec<String> = items.take(if self.samples { SAMPLE } else { MAX_COMMANDS } + 1).collect();
        if self.samples && items.len() > SAMPLE {
            self.sampled.store(true, Ordering::Relaxed);
            items.pop();
        }
        self.allows((items.len() > MAX_COMMANDS).then_some(Excess::Commands));
        items
    }

    pub fn excess(&self) -> Option<Excess> {
        self.excess.get().copied()
    }

    pub fn allows(&self, excess: Option<Excess>) -> bool {
        if let Some(excess) = excess {
            self.excess.get_or_init(|| excess);
        }
        self.excess().is_none()
    }

    pub fn allows_command(&self) -> bool {
        self.allows((self.commands.fetch_add(1, Ordering::Relaxed) >= MAX_COMMANDS).then_some(Excess::Commands))
    }

    pub fn allows_text(&self, text: &str) -> bool {
        let total = self.bytes.fetch_add(text.len(), Ordering::Relaxed).saturating_add(text.len());
        self.allows((total > MAX_EXPANDED_BYTES).then_some(Excess::Expansion))
    }
}

/// The parser backtracks, and a short line can keep it busy for hours. A long one has more to read.
pub fn patience(line: &str) -> Duration {
    Duration::from_secs(5 + (line.len() >> 17) as u64)
}

/// The parser recurses. Quoted brackets can hide nesting from `screen`, but each level takes some bytes of the line.
pub fn stack_size(line: &str) -> usize {
    (64 << 20) + line.len() * 1024
}

/// Before the tokenizer, which recurses into substitutions.
pub fn screen(text: &str) -> Result<(), Excess> {
    if text.len() > MAX_BYTES {
        return Err(Excess::Length);
    }
    // A bare `[` is often left open, as in a colour code, so only `$[` counts.
    let (mut brackets, mut arithmetic, mut previous): (usize, usize, u8) = Default::default();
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

/// Before the parser, which recurses into compound commands.
pub fn screen_tokens(tokens: &[Token]) -> Result<(), Excess> {
    let (mut open, mut prefixes, mut starts_command): (usize, usize, bool) = (0, 0, true);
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
