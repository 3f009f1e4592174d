//! Keeps what the guides show equal to what the program prints.
//!
//! A guide's `console` blocks run in order in one new repository, including the blocks inside HTML comments.
//! `amber$ COMMAND` runs the command in a shell called `amber`, which starts in the shared tree and lasts until its
//! `exit`. The lines below it are the command's stdout and stderr, followed by `[exit N]` if it failed.
//! `TABS_UPDATE_DOCS=1` writes those lines into the guide.

pub mod masks;
mod output;
mod shell;

use std::collections::BTreeMap;
use std::path::Path;

use masks::{Examples, masked};
use shell::Shell;
use similar::TextDiff;

use crate::lab::Lab;
use crate::lab::gitea::Gitea;

/// What the guides show in place of the temporary folder.
const HOME: &str = "/home/you";

/// Splits a line such as `amber$ tabs status` into the shell's name and the command.
fn prompt(line: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase());
    line.split_once("$ ").filter(|(name, _)| is_name(name))
}

/// What they show in place of a forge's address.
const SERVER: &str = "https://git.example.com";

fn project() -> Lab {
    let lab = Lab::empty("project", &[]);
    lab.commit("README.md", "A project.\n", "Start");
    lab
}

/// Runs a guide and returns it with today's output. Output that differs only in masked values stays as it is.
fn replay(lab: &Lab, guide: &str) -> String {
    let server = regex_lite::Regex::new(r"http://127[.0-9]+:[0-9]+").unwrap();
    let home = lab.home.to_str().unwrap();
    let mut shells: BTreeMap<&str, Shell> = BTreeMap::new();
    let mut examples = Examples::default();
    let mut replayed = String::new();
    let mut in_console = false;
    let mut lines = guide.lines().peekable();
    while let Some(line) = lines.next() {
        replayed += &format!("{line}\n");
        if line.starts_with("```") {
            in_console = line == "```console";
        } else if in_console {
            let (name, command) = prompt(line).unwrap_or_else(|| panic!("{line:?} should look like `name$ command`"));
            let is_output = |line: &&str| *line != "```" && prompt(line).is_none();
            let shown: String = std::iter::from_fn(|| lines.next_if(is_output)).flat_map(|line| [line, "\n"]).collect();

            let shell = shells.entry(name).or_insert_with(|| Shell::start(lab));
            let printed = shell.run(&examples.to_real(command).replace(HOME, home)).replace(home, HOME);
            let printed = server.replace_all(&printed, SERVER);
            shells.retain(|_, shell| !shell.has_ended());
            lab.wait_for_spares();

            examples.learn(&shown, &printed);
            replayed += &if masked(&shown) == masked(&printed) { shown } else { examples.to_shown(&printed) };
        }
    }
    // Once the shells have ended, their tabs are dead, and `gc` stops whatever they left running.
    drop(shells);
    lab.tabs(&["gc"]);
    replayed
}

/// Fails with a diff if the guide is out of date, or rewrites it if `TABS_UPDATE_DOCS` is set.
fn check(lab: &Lab, name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/guides").join(name);
    let guide = std::fs::read_to_string(&path).unwrap();
    assert!(guide.contains("```console\n"), "{name} has nothing to run");
    let replayed = replay(lab, &guide);
    if std::env::var_os("TABS_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &replayed).unwrap();
    } else if replayed != guide {
        let diff = TextDiff::from_lines(&guide, &replayed).unified_diff().header("shown", "printed").to_string();
        panic!("docs/guides/{name} is out of date; TABS_UPDATE_DOCS=1 rewrites it\n{diff}");
    }
}

#[test]
fn three_agents_on_one_repository() {
    check(&project(), "three-agents.md");
}

#[test]
fn files_that_every_tab_changes() {
    check(&project(), "shared-files.md");
}

#[test]
fn supervising_a_dozen_agents() {
    check(&project(), "supervising.md");
}

#[test]
fn getting_lost_work_back() {
    check(&project(), "lost-work.md");
}

#[test]
fn what_to_do_about_each_refusal() {
    check(&project(), "refusals.md");
}

#[test]
#[ignore = "needs Gitea; .ci/gitea installs it and runs this"]
fn pull_requests_on_gitea() {
    let (gitea, lab) = (Gitea::start(), project());
    gitea.publish(&lab);
    lab.sh("git clone -q \"$(git remote get-url origin)\" ~/review && git -C ~/review push -q origin main:release/1.x")
        .ok();
    for pattern in ["main", "release/*"] {
        Gitea::protect(&lab, pattern);
    }
    lab.write_executable("../merge", &format!("#!/bin/sh\n{}", Gitea::merge_line("$1", "squash")));
    lab.write_executable(
        "../correct",
        "#!/bin/sh -e\ncd ~/review\ngit fetch -q\ngit switch -q \"$1\"\necho \"$3\" >\"$2\"\n\
         git commit -qam \"$4\" --author='Reviewer <reviewer@example.com>'\ngit push -q 2>/dev/null\n",
    );
    check(&lab, "pull-requests.md");
}

#[test]
fn a_replay_corrects_output_and_exit_codes_but_keeps_example_ids() {
    let guide = |subject: &str, status: &str| {
        format!(
            "```console\nyou$ git rev-parse --short HEAD\n1a2b3c4\n\
             you$ git log --format='%h %s' 1a2b3c4\n1a2b3c4 {subject}\nyou$ false\n{status}```\n"
        )
    };
    assert_eq!(replay(&project(), &guide("Wrong", "")), guide("Start", "[exit 1]\n"));
}
