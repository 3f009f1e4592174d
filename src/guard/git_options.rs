//! The options of the git commands that the guard judges.
//!
//! A flag that nobody asks about is listed, first, where git takes a shared abbreviation to mean that flag.

use super::options::Table;

const TABLES: &[(&str, &str)] = &[
    ("add", "interactive n|dry-run A|all u|update chmod= U|unified= inter-hunk-context= pathspec-from-file="),
    (
        "am",
        "quiet skip abort committer-date-is-author-date resolvemsg= r|resolved|continue show-current-patch? C= p= S|gpg-sign? \
         quoted-cr= whitespace= directory= exclude= include= patch-format= empty=",
    ),
    (
        "apply",
        "R|reverse check stat numstat summary apply cached p= C= exclude= include= build-fake-ancestor= whitespace= \
         directory=",
    ),
    (
        "branch",
        "abbrev? recurse-submodules d|delete D m|move M c|copy C f|force r|remotes a|all t|track? set-upstream \
         u|set-upstream-to= contains= no-contains= with= without= merged= no-merged= sort= points-at= format= \
         delete-merged= forked=",
    ),
    (
        "checkout",
        "f|force m|merge p|patch d|detach b= B= t|track? conflict= orphan= U|unified= inter-hunk-context= pathspec-from-file=",
    ),
    ("checkout-index", "stdin f|force temp prefix= stage="),
    (
        "cherry-pick revert",
        "commit edit continue abort skip m|mainline= strategy= X|strategy-option= S|gpg-sign? cleanup= empty=",
    ),
    ("clean", "n|dry-run f|force d x X e|exclude="),
    (
        "commit",
        "interactive a|all i|include allow-empty dry-run short porcelain long amend m|message= F|file= c|reedit-message= C|reuse-message= \
         t|template= author= date= fixup= squash= trailer= cleanup= S|gpg-sign? u|untracked-files? U|unified= \
         inter-hunk-context= pathspec-from-file=",
    ),
    (
        "fetch",
        "f|force dry-run j|jobs= o|server-option= upload-pack= depth= shallow-since= shallow-exclude= deepen= refmap= \
         filter= negotiation-tip= negotiation-restrict= negotiation-include= submodule-prefix= \
         recurse-submodules? recurse-submodules-default=",
    ),
    (
        "merge",
        "ff abort continue autostash m|message= F|file= s|strategy= X|strategy-option= S|gpg-sign? cleanup= into-name=",
    ),
    ("mv", "n|dry-run f|force"),
    (
        "pull",
        "r|rebase? ff ff-only f|force dry-run autostash s|strategy= X|strategy-option= S|gpg-sign? j|jobs? o|server-option= cleanup= \
         upload-pack= depth= shallow-since= shallow-exclude= deepen= refmap= negotiation-tip= negotiation-restrict= \
         negotiation-include=",
    ),
    (
        "push",
        "f|force force-with-lease? d|delete mirror prune branches|all tags n|dry-run repo= o|push-option= \
         recurse-submodules= receive-pack= exec=",
    ),
    ("read-tree", "sparse-checkout empty u reset n|dry-run prefix= super-prefix= index-output= exclude-per-directory="),
    (
        "rebase",
        "committer-date-is-author-date autostash x|exec= abort skip continue edit-todo show-current-patch onto= s|strategy= \
         X|strategy-option= C= S|gpg-sign? r|rebase-merges? whitespace= empty= trailer=",
    ),
    ("reset", "intent-to-add p|patch hard soft mixed merge keep U|unified= inter-hunk-context= pathspec-from-file="),
    ("restore", "S|staged W|worktree s|source= conflict= U|unified= inter-hunk-context= pathspec-from-file="),
    ("rm", "n|dry-run f|force cached pathspec-from-file="),
    ("stash", "u|include-untracked a|all m|message= U|unified= inter-hunk-context= pathspec-from-file="),
    ("submodule submodule--helper", "f|force j|jobs= reference= ref-format= depth= filter= super-prefix="),
    ("switch", "f|force m|merge discard-changes d|detach c|create= C|force-create= t|track? conflict= orphan="),
    ("update-ref refs", "no-deref stdin m|message="),
    ("symbolic-ref", "m="),
    ("worktree", "b= B= reason= expire="),
];

/// Returns the option table of a git command. It is empty for a command that is not listed.
pub fn of(verb: &str) -> Table {
    let entry = TABLES.iter().find(|(verbs, _)| verbs.split(' ').any(|known| known == verb));
    Table(entry.map_or("", |(_, options)| options))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git;
    use crate::guard::options::Style;

    /// Git lists its long options for shell completion, with `=` after those that take a value.
    #[test]
    fn every_abbreviation_that_git_accepts_is_read_as_the_same_option() {
        let with_subcommands = ["submodule", "submodule--helper", "refs", "worktree"];
        let (mut compared, mut wrong): (usize, Vec<String>) = Default::default();
        for verb in
            TABLES.iter().flat_map(|(verbs, _)| verbs.split(' ')).filter(|verb| !with_subcommands.contains(verb))
        {
            let listing = git::completion_options(verb);
            let options: Vec<&str> = listing.split(' ').filter(|word| word.len() > 2).collect();
            for option in &options {
                let name = option.trim_end_matches('=');
                let is_unique = |start: &&str| options.iter().filter(|other| other.starts_with(start)).count() == 1;
                for spelling in (3..name.len()).map(|end| &name[..end]).filter(is_unique).chain([name]) {
                    let words = [spelling.to_owned(), "next".to_owned()];
                    let read = of(verb).read(&words, Style::Git);
                    assert!(!option.ends_with('=') || read.operands.is_empty(), "git {verb} {spelling} takes a value");
                    for given in &read.given {
                        let plain = |name: &str| name.trim_start_matches("--").trim_start_matches("no-").to_owned();
                        let same =
                            plain(given.name) == plain(name) || ["resolved", "branches"].contains(&&*plain(name));
                        let negated = name.starts_with("--no-") != given.name.starts_with("no-");
                        wrong.extend(
                            (!same || given.negated != negated)
                                .then(|| format!("git {verb} {spelling} is {name}, not {}", given.name)),
                        );
                        compared += 1;
                    }
                }
            }
        }
        assert!(wrong.is_empty() && compared > 1_000, "{compared} compared: {wrong:#?}");
    }
}
