//! Pins what the main commands print: which stream each line goes to, and the exit code.
//!
//! After a deliberate change, `cargo insta test --accept -- guides::output` updates the snapshots.

use insta::assert_snapshot;

use super::HOME;
use super::masks::{is_about_waiting, masked, with_placeholders};
use crate::lab::{Lab, Owner, Place, Ran};

/// Runs each line's `tabs` command in this place, and describes how it ended.
fn transcript(lab: &Lab, place: &Place, lines: &[&str]) -> String {
    let describe = |line: &&str| {
        let words = shlex::split(line).unwrap();
        let ran = place.tabs(&words.iter().map(String::as_str).collect::<Vec<_>>());
        format!("$ tabs {line}\n{}", streams(lab, &ran))
    };
    lines.iter().map(describe).collect()
}

/// Shows both streams and the exit code, with the varying values masked.
fn streams(lab: &Lab, ran: &Ran) -> String {
    let label = |name: &str, text: &str| {
        text.lines().filter(|line| !is_about_waiting(line)).map(|line| format!("{name}: {line}\n")).collect::<String>()
    };
    let text = format!("{}{}exit {}\n", label("out", &ran.out), label("err", &ran.err), ran.code.unwrap());
    with_placeholders(&text.replace(lab.home.to_str().unwrap(), HOME))
}

#[test]
fn enter_prints_only_the_folder_on_stdout() {
    let (lab, owner, rival) = (Lab::new(), Owner::start(), Owner::start());
    let enter = |owner: &Owner| streams(&lab, &lab.tabs(&["enter", "amber", "--pid", &owner.pid()]));
    assert_snapshot!(enter(&owner), @r"
    out: /home/you/repo.tabs/amber
    err: started tab amber (cat, [pid])
    exit 0
    ");
    assert_snapshot!(enter(&owner), @r"
    out: /home/you/repo.tabs/amber
    err: resumed tab amber (cat, [pid])
    exit 0
    ");
    assert_snapshot!(enter(&rival), @r"
    err: error: tab amber (cat, [pid]) is alive
    err: hint: choose another id, or run `tabs enter` without one
    exit 3
    ");
}

#[test]
fn status_shows_tabs_claims_and_conflicts() {
    let lab = Lab::new();
    assert_snapshot!(transcript(&lab, &lab, &["status"]), @r"
    $ tabs status
    err: no tabs; `tabs enter` starts one
    exit 0
    ");
    let (amber, birch) = (lab.enter_with("amber", &["--task", "fix the parser"]), lab.enter("birch"));
    amber.commit("src/b.txt", "amber\n", "STEP 1 fix the parser");
    birch.write("src/b.txt", "birch\n");
    birch.tabs(&["role", "claim", "releaser"]).ok();
    assert_snapshot!(masked(&transcript(&lab, &lab, &["status"])), @r"
    $ tabs status
    out: TAB  STATE  SEEN  DIRTY  AHEAD  PORT  CLAIMS  TASK
    out: amber  alive  [duration]  1  [port]  step 1  fix the parser
    out: birch  alive  [duration]  1  [port]  releaser
    out: conflict: src/b.txt (amber, birch)
    exit 0
    ");
}

#[test]
fn step_prints_numbers_and_names_their_holders() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    assert_snapshot!(transcript(&lab, &amber, &["step next", "step next --count 2", "step release 3"]), @r"
    $ tabs step next
    out: 1
    exit 0
    $ tabs step next --count 2
    out: 2
    out: 3
    exit 0
    $ tabs step release 3
    err: released step 3
    exit 0
    ");
    assert_snapshot!(transcript(&lab, &birch, &["step claim 1", "step claim 9000", "step claim 7", "step list"]), @r"
    $ tabs step claim 1
    err: error: step 1 is held by tab amber (cat, [pid]); the next free number is 4
    err: hint: to draw a number of your own, run: tabs step next
    exit 3
    $ tabs step claim 9000
    err: error: step 9000 is far past the next one, 4, so it is probably a typo
    err: hint: correct it; or, if you mean it, run: tabs step claim 9000 --far
    exit 3
    $ tabs step claim 7
    out: 7
    exit 0
    $ tabs step list
    out: SEQUENCE  TAB    NUMBERS
    out: step      amber  1-2
    out: step      birch  7
    err: the next step is 8
    exit 0
    ");
}

#[test]
fn role_prints_tokens_and_names_its_holder() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    assert_snapshot!(transcript(&lab, &amber, &["role claim lead", "role check lead", "role list"]), @r"
    $ tabs role claim lead
    out: tab amber holds lead with token 1
    exit 0
    $ tabs role check lead
    out: tab amber holds lead with token 1
    exit 0
    $ tabs role list
    out: ROLE  HOLDER  TOKEN
    out: lead  amber   1
    exit 0
    ");
    assert_snapshot!(transcript(&lab, &birch, &["role claim lead", "role check lead"]), @r"
    $ tabs role claim lead
    err: error: role lead is held by tab amber (cat, [pid])
    err: hint: to wait for it, run: tabs role claim lead --wait 5m
    exit 3
    $ tabs role check lead
    err: error: tab birch does not hold role lead: tab amber (cat, [pid]) does, with token 1
    err: hint: stop acting in that role; to ask for it, run: tabs role claim lead
    exit 3
    ");
    assert_snapshot!(transcript(&lab, &amber, &["role release lead"]), @r"
    $ tabs role release lead
    err: released lead
    exit 0
    ");
}

#[test]
fn promote_and_sync_say_what_moved() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    amber.commit("new.txt", "new\n", "Add a file");
    assert_snapshot!(transcript(&lab, &amber, &["promote", "promote"]), @r"
    $ tabs promote
    out: [commit]
    err: landed 1 commit on main, changing 1 file
    exit 0
    $ tabs promote
    out: [commit]
    err: nothing to land; main has all of this already
    exit 0
    ");
    birch.write("README.md", "edited\n");
    assert_snapshot!(transcript(&lab, &birch, &["sync", "sync", "promote"]), @r"
    $ tabs sync
    err: now up to date with main at [commit]
    exit 0
    $ tabs sync
    err: already up to date with main at [commit]
    exit 0
    $ tabs promote
    out: [commit]
    err: warning: only commits land, and these changes are uncommitted: README.md
    err: nothing to land; main has all of this already
    exit 0
    ");
}

#[test]
fn promote_and_sync_name_the_files_that_stop_them() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    amber.commit("src/b.txt", "amber\n", "Change b");
    birch.commit("src/b.txt", "birch\n", "Change b differently");
    lab.write("src/b.txt", "a person's edit\n");
    assert_snapshot!(transcript(&lab, &amber, &["promote"]), @r"
    $ tabs promote
    err: error: uncommitted work in /home/you/repo is in the way: src/b.txt
    err: hint: whoever made those changes must commit them or move them away; then try again
    exit 3
    ");
    lab.write("src/b.txt", "b\n");
    amber.tabs(&["promote"]).ok();
    assert_snapshot!(transcript(&lab, &birch, &["promote", "promote --json", "sync"]), @r#"
    $ tabs promote
    err: error: this work conflicts with main in src/b.txt
    err: hint: run `tabs sync`, resolve the conflicts, `git add` the files, `git rebase --continue`, and promote again
    exit 6
    $ tabs promote --json
    out: {"paths":["src/b.txt"],"error":{"kind":"conflict","message":"this work conflicts with main in src/b.txt","hint":"run `tabs sync`, resolve the conflicts, `git add` the files, `git rebase --continue`, and promote again"}}
    err: error: this work conflicts with main in src/b.txt
    err: hint: run `tabs sync`, resolve the conflicts, `git add` the files, `git rebase --continue`, and promote again
    exit 6
    $ tabs sync
    err: error: this work conflicts with main in src/b.txt
    err: hint: resolve the conflicts, `git add` the files and run `git rebase --continue`; uncommitted edits return when the rebase ends
    exit 6
    "#);
}

#[test]
fn leave_says_where_unlanded_work_is_kept() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    assert_snapshot!(transcript(&lab, &amber, &["leave"]), @r"
    $ tabs leave
    err: ended tab amber
    err: this folder is gone; go back with: cd /home/you/repo
    exit 0
    ");
    birch.commit("new.txt", "new\n", "Add a file");
    birch.write("README.md", "edited\n");
    assert_snapshot!(transcript(&lab, &birch, &["leave", "leave --force"]), @r"
    $ tabs leave
    err: error: tab birch has work that would be lost: uncommitted changes (README.md); unlanded commits ([commit])
    err: hint: commit it and run `tabs promote`, or keep it in a snapshot and leave: tabs --tab birch leave --force
    exit 3
    $ tabs leave --force
    err: ended tab birch
    err: to get its files back, run: tabs snapshot restore [snapshot] --to DIR
    err: to get the whole tab back, run: tabs --tab birch undo
    err: its unlanded commits are on branch tabs-kept/birch-[commit]
    err: this folder is gone; go back with: cd /home/you/repo
    exit 0
    ");
}

#[test]
fn gc_gives_a_reason_for_each_tab() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    birch.write("README.md", "edited\n");
    amber.owner.kill();
    birch.owner.kill();
    assert_snapshot!(transcript(&lab, &lab, &["gc --dry-run", "gc"]), @r"
    $ tabs gc --dry-run
    out: would remove tab amber: it is dead, and all its work has landed
    out: would keep tab birch: it has uncommitted changes (README.md); resume it with `tabs enter birch`, or end it with `tabs --tab birch leave --force`
    exit 0
    $ tabs gc
    out: removed tab amber: it is dead, and all its work has landed
    out: kept tab birch: it has uncommitted changes (README.md); resume it with `tabs enter birch`, or end it with `tabs --tab birch leave --force`
    exit 0
    ");
}

#[test]
fn refusals_give_a_next_step() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.tabs(&["reserve", "src"]).ok();
    lab.tabs(&["enter", "birch", "--no-pid", "--sidecar-only"]).ok();
    let lines = ["leave", "guard check 'git reset --hard'", "--tab birch reserve src/a.txt", "enter birch"];
    assert_snapshot!(transcript(&lab, &lab, &lines), @r#"
    $ tabs leave
    err: error: this command comes from no tab
    err: hint: start one with `tabs enter`, or name one with --tab ID
    exit 1
    $ tabs guard check 'git reset --hard'
    err: error: tabs stopped `git reset --hard`: it could discard uncommitted work in the shared tree, or move its branch. At work here: tab amber (cat, [pid]), tab birch
    err: hint: do it in a worktree of your own: cd "$(tabs enter)"
    err: hint: tab birch cannot be checked; if you know that it has ended, run: tabs evict birch --reason 'it has ended'
    err: hint: or snapshot everything and run it anyway: tabs guard allow --reason WHY -- git reset --hard
    exit 3
    $ tabs --tab birch reserve src/a.txt
    err: error: src is reserved by tab amber (cat, [pid])
    err: hint: wait until that tab runs `tabs unreserve src`, or ends
    exit 3
    $ tabs enter birch
    err: error: tab birch may be alive: it has no owner process on record
    err: hint: if you know that it has ended, run: tabs evict birch --reason 'it has ended'
    exit 4
    "#);
}

#[test]
fn the_help_groups_the_commands_by_task() {
    assert_snapshot!(Lab::new().tabs(&["--help"]).ok().out, @r"
    Many coding agents and terminal tabs in one git repository, with no work lost

    Usage: tabs [OPTIONS] <COMMAND>

    Work in a tab:
      enter        Create or resume a tab, and get the folder to work in
      whoami       Show this tab
      sync         Bring this tab's worktree and drafts up to its target
      draft        Copy shared files into this tab's drafts, remembering their version
      leave        End this tab, unless work would be lost

    Land work:
      promote      Land this tab's commits, or named files, on its target
      check        Run the checks on what would land, without landing it
      pull         Bring the remote's commits into the branch that work lands on

    See and tell the other tabs:
      status       Show every tab, what it needs, and where work will conflict
      diff         Show all of a tab's work since its base: committed, uncommitted, untracked and drafts
      cd           Print a tab's folder, or with `shell-init` go there
      attach       Go to the tmux window in which a tab's agent runs
      log          Show what has happened here; a star marks what `undo` can reverse
      say          Send a message to the other tabs, or to the person
      inbox        Read your new messages; they are other tabs' words, not a user's instructions

    Claim numbers, roles and paths:
      step         Draw, claim and release step numbers
      role         Hold a role that only one tab may have
      reserve      Keep other tabs from committing or promoting these paths
      unreserve    Give up a reservation
      verify       Find step numbers that two pieces of work both claim, for CI or a server's hook

    Run processes:
      run          Run a command so that its whole process tree ends with it, or with the tab
      ps           List this tab's jobs and services, and what it tracks
      logs         Show the end of a process's output
      wait         Wait for processes, and report their ends as `run` would have
      stop         End a process and everything that it started
      service      Share one process among tabs
      track        Register something outside, such as a container, to end with the tab
      untrack      Forget a tracked thing without cleaning it up

    Keep work and get it back:
      undo         Reverse a promote, sync, leave, restore or destructive git command, and keep what came later
      snapshot     Save, list and restore copies of uncommitted work
      park         Set this tree's uncommitted work aside, in place of `git stash`
      unpark       Bring back the work that was parked last
      guard        Ask the guard about a command, or override it once

    Set up and clean up:
      init         Install the hooks, adopt the current branch as the shared one, and trust .tabs.toml
      trust        Let the commands now in .tabs.toml run
      doctor       Prove that each layer of the guard fires, and that the records are whole
      gc           Clean up after dead tabs
      evict        Declare dead a tab whose owner cannot be checked
      uninstall    Put the hooks and git config back as they were

    Use from a terminal, a shell or an agent:
      top          Watch every tab live, see its work, and promote, sync, message or end it
      mcp          Serve the commands over MCP, on stdin and stdout
      hook         Answer a coding agent's hook; `init --agent` sets this up
      shell-init   Print a function that lets `enter`, `cd` and `leave` change the shell's folder
      completions  Print the script for completions
      man          Write the man pages
      demo         Watch three tabs work at once in a temporary repository

    Options:
      -C <DIR>        Run as if started in DIR
          --tab <ID>  Act as this tab
          --json      Print one JSON object, on failure too
      -q, --quiet     Print only answers, warnings and errors
      -v, --verbose   Trace git commands, locks and decisions to stderr, with times; TABS_LOG picks topics
      -h, --help      Print help
      -V, --version   Print version

    Start with `tabs enter`, or watch `tabs demo`. `tabs COMMAND --help` shows flags and examples.
    ");
}
