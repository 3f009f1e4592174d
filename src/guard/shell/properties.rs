//! Seeded properties of the shell judge.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::limits::Excess;
use super::{Action, ShellSetup, ShellSyntax, actions};

const CASES: usize = 1_500;
const START: &str = "/no/such/folder";
const WORDS: [&str; 14] =
    ["--hard", "-f", ".", "a b", "it's", "\"", "$HOME", "*", "a;b", "#", "\\", "日本", "`x`", "a&&b|c"];

fn read(line: &str) -> Result<Vec<Action>, Excess> {
    actions(line, Path::new(START), &BTreeMap::new(), ShellSetup::default())
}

/// Each git command that the line runs, with its folder.
fn git_commands(line: &str) -> BTreeSet<(PathBuf, Vec<String>)> {
    let git = |action: Action| match action {
        Action::Git(git) => (git.folder, [vec![git.invocation.verb], git.invocation.arguments].concat()),
        Action::Unparsed(why) => panic!("{why}: {line}"),
        _ => panic!("it does nothing but run git: {line}"),
    };
    read(line).unwrap_or_else(|excess| panic!("{excess:?}: {line}")).into_iter().map(git).collect()
}

fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Cuts a word into pieces, and quotes each in one of the shell's ways.
fn spell(word: &str, random: &mut Rng) -> String {
    let letters: Vec<char> = word.chars().collect();
    let piece = |piece: &[char], random: &mut Rng| -> String {
        let escaped = |special: fn(char) -> bool| -> String {
            piece.iter().flat_map(|c| special(*c).then_some('\\').into_iter().chain([*c])).collect()
        };
        match random.u8(..4) {
            0 => single_quoted(&piece.iter().collect::<String>()),
            1 => format!("\"{}\"", escaped(|c| "\"$`\\".contains(c))),
            2 => escaped(|_| true),
            _ => escaped(|c| !c.is_alphanumeric() && c != '-'),
        }
    };
    letters.chunks(random.usize(1..8)).map(|letters| piece(letters, random)).collect()
}

/// The words after `git`, and a line that runs them.
fn command(random: &mut Rng) -> (Vec<String>, String) {
    let verb = random.choice(["reset", "clean", "checkout", "stash", "status"]).unwrap();
    let arguments = (0..random.usize(..4)).map(|_| WORDS[random.usize(..WORDS.len())]);
    let words: Vec<String> = [verb].into_iter().chain(arguments).map(str::to_owned).collect();
    let program = random.choice(["git", "/usr/bin/git"]).unwrap();
    let spelled = [program].into_iter().chain(words.iter().map(String::as_str)).map(|word| spell(word, random));
    let line = spelled.collect::<Vec<String>>().join(" ");
    let runner =
        random.choice(["", "", "env A=1 ", "sudo -u me ", "command ", "timeout 5 nice -n 1 ", "A=1 "]).unwrap();
    (words, format!("{runner}{line}"))
}

/// A line that runs `line`, and no other git command.
fn wrap(line: &str, level: usize, random: &mut Rng) -> String {
    match random.u8(..15) {
        0 => format!("( {line}\n)"),
        1 => format!("{{ {line}\n}}"),
        2 => format!("bash -c {}", single_quoted(line)),
        3 => format!("eval {}", single_quoted(line)),
        4 => format!("true && {line}"),
        5 => format!("if true; then :; else {line}\nfi"),
        6 => format!("for i in 1 2; do {line}\ndone"),
        7 => format!("f{level}() {{ {line}\n}}; f{level}"),
        8 => format!("sh <<'END{level}'\n{line}\nEND{level}\n:"),
        9 => format!("x=$(eval {})", single_quoted(line)),
        10 => format!("echo \"$(sh -c {})\"", single_quoted(line)),
        11 => format!("cat <( {line}\n)"),
        12 => format!("c={}; eval \"$c\"", single_quoted(line)),
        13 => format!("case a in a) {line}\n;; esac"),
        _ => format!("# a comment\n{line}\n: | cat"),
    }
}

fn wrapped(line: String, random: &mut Rng) -> String {
    (0..random.usize(..4)).fold(line, |line, level| wrap(&line, level, random))
}

#[test]
fn a_git_command_is_found_with_its_words_and_folder_however_it_is_quoted_and_wrapped() {
    let mut random = Rng::with_seed(1);
    for _ in 0..CASES {
        let (words, line) = command(&mut random);
        let (before, folder) = random
            .choice([("", START), ("cd /else; ", "/else"), ("(cd /else); ", START), ("cd /else; cd -; ", START)])
            .unwrap();
        let line = wrapped(format!("{before}{line}"), &mut random);
        // On Windows a changed folder gains its drive.
        let whole = |(folder, words): (PathBuf, Vec<String>)| (std::path::absolute(folder).unwrap(), words);
        let found: BTreeSet<(PathBuf, Vec<String>)> = git_commands(&line).into_iter().map(whole).collect();
        assert_eq!(found, [whole((folder.into(), words))].into(), "{line}");
    }
}

#[test]
fn a_git_command_that_is_only_mentioned_is_never_found() {
    let mut random = Rng::with_seed(2);
    for _ in 0..CASES {
        let (_, line) = command(&mut random);
        let mention = match random.u8(..5) {
            0 => format!("echo {line}"),
            1 => format!("grep -r {} .", single_quoted(&line)),
            2 => format!(": # {line}\n:"),
            3 => format!("cat <<'TEXT'\n{line}\nTEXT\n:"),
            _ => format!("note={}", single_quoted(&line)),
        };
        let line = wrapped(mention, &mut random);
        assert_eq!(git_commands(&line), [].into(), "{line}");
    }
}

#[test]
fn whatever_follows_a_git_command_it_is_found_or_the_line_is_said_to_be_unread() {
    const PIECES: [&str; 32] = [
        " ",
        " ",
        "\n",
        "a",
        "$(",
        "${",
        "$((",
        "(",
        ")",
        "{ ",
        "}",
        "`",
        "'",
        "\"",
        "\\",
        "<<",
        "<",
        "|",
        "&",
        ";",
        ";;",
        "if ",
        "fi",
        "for ",
        "case ",
        "[[ ",
        "$",
        "=",
        "eval ",
        "é",
        "\0",
        "99999999999999999999",
    ];
    let mut random = Rng::with_seed(3);
    let mut unread = 0;
    for _ in 0..CASES {
        let noise: String = (0..random.usize(..10)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        let line = format!("git stash\n{noise}");
        match read(&line).unwrap_or_else(|excess| panic!("{excess:?}: {line:?}")).first() {
            Some(Action::Git(git)) => assert_eq!(git.invocation.verb, "stash", "{line:?}"),
            Some(Action::Unparsed(_)) => unread += 1,
            _ => panic!("passed as clean: {line:?}"),
        }
    }
    assert!((CASES / 10..CASES * 9 / 10).contains(&unread), "{unread} of {CASES} lines were unread");
}

#[test]
fn whatever_follows_a_git_command_in_powershell_it_is_found_or_the_line_is_said_to_be_unread() {
    let pieces: Vec<&str> =
        "_ _ _ \n a $ $x ${ $( @( @{ @' @\" ( ) { } [ ] ' \" ’ ` <# #> # | & ; , = . :: > 2>&1 - –r --% % é \0 \
                             if foreach function return iex cmd_/c_ rm_ cp_ gci_ cd_"
            .split(' ')
            .collect();
    let setup = ShellSetup { syntax: ShellSyntax::PowerShell, ..ShellSetup::default() };
    let (mut random, mut unread) = (Rng::with_seed(4), 0);
    for _ in 0..CASES * 10 {
        let noise: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let line = format!("git stash\n{}", noise.replace('_', " "));
        // On this thread, so that a panic is not taken for a line that cannot be read.
        let shell = super::ShellState::new(Path::new(START), BTreeMap::new(), setup, Default::default());
        match super::follow(&line, shell, setup.syntax).first() {
            Some(Action::Git(git)) => assert_eq!(git.invocation.verb, "stash", "{line:?}"),
            Some(Action::Unparsed(_)) => unread += 1,
            _ => panic!("passed as clean: {line:?}"),
        }
    }
    assert!((CASES..CASES * 9).contains(&unread), "{unread} lines were unread");
}
