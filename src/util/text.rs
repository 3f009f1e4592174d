//! Keeps users' text as text on its way into a terminal, a shell line or a message.

use std::fmt::Display;

use unicode_normalization::UnicodeNormalization;

/// Reads JSON with comments and trailing commas, which is the most that programs accept in their settings.
pub const JSONC: jsonc_parser::ParseOptions = jsonc_parser::ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Normalizes text for comparing: full-width forms become plain ones, and capitals become lower case.
pub fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfkc().collect::<String>().to_lowercase() }
}

/// Escapes whatever could move a terminal's cursor or reorder its text. Line breaks stay.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() && c != '\n' && c != '\t') || reorders {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// Removes the escape sequences with which a program has coloured its output.
pub fn without_styles(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Makes text [`printable`] and keeps it on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', " ")
}

/// Quotes text as one word of a POSIX shell line.
pub fn quote(word: &str) -> String {
    // Only NUL is refused, and no argument or path can hold one.
    shlex::try_quote(word).map_or_else(|_| "''".to_owned(), Into::into)
}

/// Quotes each word and joins them into a POSIX shell line.
pub fn shell_line(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<String>>().join(" ")
}

/// Lists the first ten items and counts the rest, as in `a, b, c and 4 more`.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 10;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| one_line(&item.to_string())).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Puts a number before a noun, as in `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns 16 random hex digits, for telling apart things that share a name.
pub fn nonce() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// Reads a stored [`nonce`]. Files are named by these, so any other text, which might lead to another folder, is an error.
pub fn read_nonce<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text: String = serde::Deserialize::deserialize(deserializer)?;
    let is_nonce = text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_nonce { Ok(text) } else { Err(serde::de::Error::custom("expected 16 hex digits")) }
}

/// Replaces placeholders in a template, and never inside a value.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let Some(((placeholder, value), rest)) = values.split_first() else { return template.to_owned() };
    template.split(placeholder).map(|part| fill(part, rest)).collect::<Vec<String>>().join(value)
}
