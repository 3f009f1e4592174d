//! The marked block that `tabs` owns inside a hook script. Taking it out restores the script's bytes.

use std::ops::Range;

const BEGIN: &str = "# tabs:begin (`tabs uninstall` removes this block)\n";
const END: &str = "# tabs:end\n";

/// What is left of a hook that `tabs` made, once the block is taken out.
pub const EMPTY: &str = "#!/bin/sh\n# tabs made this hook. Your own commands can go below.\n";

/// Tells whether this line, without its line break, is the first or the last of a block.
pub fn is_marker(line: &str) -> bool {
    line.starts_with("# tabs:begin") || line == END.trim_end()
}

fn find(script: &str) -> Option<Range<usize>> {
    let start = script.find("# tabs:begin")?;
    Some(start..start + script[start..].find(END)? + END.len())
}

/// Tells whether a script has the block.
pub fn is_in(script: &str) -> bool {
    find(script).is_some()
}

/// Tells whether this is a hook that `tabs` made, and that nobody has added to.
pub fn is_alone_in(script: &str) -> bool {
    without(script) == EMPTY
}

/// Returns the script with the block taken out.
pub fn without(script: &str) -> String {
    let mut script = script.to_owned();
    if let Some(range) = find(&script) {
        script.replace_range(range, "");
    }
    script
}

/// Returns the script with `body` as its block. It goes right after the first line, since the rest may `exec` or
/// `exit`.
pub fn with(script: &str, body: &str) -> String {
    let mut script = without(script);
    script.insert_str(script.find('\n').map_or(0, |end| end + 1), &format!("{BEGIN}{body}{END}"));
    script
}

/// Tells whether shell lines can be added to this script without changing what it does.
pub fn fits(script: &str) -> bool {
    let Some((first, rest)) = script.split_once('\n') else { return false };
    let is_shell = |word: &str| ["sh", "bash", "dash", "zsh", "ksh"].contains(&word.rsplit('/').next().unwrap_or(word));
    // A script that hands itself to another interpreter is only partly shell.
    first.strip_prefix("#!").is_some_and(|line| line.split(' ').any(is_shell))
        && !rest.contains("\"$0\" \"$@\"")
        && !rest.contains("\"$0\" ${1+")
}

/// Returns the text with `body` as its block, at the end. This is for files whose first lines would mean something else
/// under a new heading.
pub fn after(text: &str, body: &str) -> String {
    let text = without(text);
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{gap}{BEGIN}{body}{END}")
}
