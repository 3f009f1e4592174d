//! Reads from an agent's arguments whether it will resume a conversation or make a worktree of its own.

/// The arguments with which an agent resumes a conversation or makes a worktree.
pub struct CommandLine {
    /// These resume the conversation that a later argument names, or let the user pick one.
    pub resume: &'static [&'static str],
    /// These resume the latest conversation.
    pub latest: &'static [&'static str],
    /// These make a resumed conversation a new one.
    pub fork: &'static [&'static str],
    /// These have it make a worktree.
    pub worktree: &'static [&'static str],
}

/// What an agent will do when it starts.
#[derive(Debug, PartialEq, Eq)]
pub enum Launch<'a> {
    /// It starts a new conversation where it stands.
    New,
    /// It resumes the latest conversation, or one that the user picks.
    ResumeLatest,
    /// It resumes the conversation that one of these words names.
    Resume(Vec<&'a str>),
    /// It makes a worktree, and starts a new conversation there.
    Worktree,
}

impl CommandLine {
    /// Describes an agent that has no such arguments.
    pub(super) const NONE: Self = Self { resume: &[], latest: &[], fork: &[], worktree: &[] };

    /// Tells what the agent will do with these arguments.
    pub fn read<'a>(&self, arguments: &'a [String]) -> Launch<'a> {
        let split = |word: &'a String| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '=');
        let words: Vec<&str> = arguments.iter().take_while(|word| *word != "--").flat_map(split).collect();
        let position = |flags: &[&str]| words.iter().position(|word| flags.contains(word));
        if position(self.worktree).is_some() {
            return Launch::Worktree;
        }
        match (position(self.fork), position(self.latest), position(self.resume)) {
            (None, Some(_), _) => Launch::ResumeLatest,
            (None, None, Some(at)) => {
                // A flag's value follows it at once, but a subcommand may have options before its own.
                let is_flag = words[at].starts_with('-');
                let later = words[at + 1..].iter().copied().take(if is_flag { 1 } else { words.len() });
                let names: Vec<&str> = later.filter(|word| !word.starts_with('-')).collect();
                if names.is_empty() || names == ["latest"] { Launch::ResumeLatest } else { Launch::Resume(names) }
            }
            _ => Launch::New,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::Agent;

    #[test]
    fn command_lines_say_what_an_agent_will_do() {
        for (line, expected) in [
            ("claude --model opus", Launch::New),
            ("claude -c", Launch::ResumeLatest),
            ("claude --resume --model opus", Launch::ResumeLatest),
            ("claude --resume=1a2b hello", Launch::Resume(vec!["1a2b"])),
            ("claude -r 1a2b --fork-session", Launch::New),
            ("claude -- --continue", Launch::New),
            ("claude -w fix", Launch::Worktree),
            ("codex -c a=b", Launch::New),
            ("codex resume --last", Launch::ResumeLatest),
            ("codex exec resume -m x 1a2b", Launch::Resume(vec!["x", "1a2b"])),
            ("gemini -r latest", Launch::ResumeLatest),
        ] {
            let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(Agent::named(&words[0]).unwrap().hooks.command_line.read(&words[1..]), expected, "{line}");
        }
    }
}
