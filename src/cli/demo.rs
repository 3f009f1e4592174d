//! `tabs demo`: three tabs drive the real commands at once, in a repository made for the purpose.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, ensure};
use serde_json::json;

use crate::console::{Console, Exit};
use crate::git::{UNGUARDED, isolate};
use crate::os::{self, files};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

const TABS: [(&str, &str); 3] = [("amber", "parser"), ("birch", "docs"), ("cedar", "tests")];

struct Demo {
    home: PathBuf,
    shared: PathBuf,
    binary: PathBuf,
}

/// A process to own a tab. It ends when this is dropped, or when we die and its stdin closes.
struct Owner(Child);

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// One command and what it printed.
struct Scene {
    transcript: String,
    answer: String,
}

/// Plays the demo, and prints each scene as it ends.
pub fn run(console: &Console) -> Result<Exit> {
    let mut transcript: Vec<String> = Vec::new();
    let played = play(&mut |text: &str| {
        console.print(text);
        transcript.push(text.to_owned());
    });
    played.map_err(|cause| Error::new(Kind::Io, format!("the demo failed: {cause:#}")))?;
    console.finish(json!({ "transcript": transcript }))
}

impl Demo {
    fn folder(&self, tab: &str) -> PathBuf {
        self.home.join("project.tabs").join(tab)
    }

    /// Runs `tabs ...` or `git ...` as a tab, or as a person, and insists on the exit code.
    fn run(&self, tab: Option<&str>, folder: &Path, words: &[&str], expected: i32) -> anyhow::Result<Scene> {
        let mut command = Command::new(if words[0] == "tabs" { self.binary.as_path() } else { Path::new(words[0]) });
        isolate(&mut command).args(&words[1..]).current_dir(folder).stdin(Stdio::null());
        command
            .env("HOME", &self.home)
            .env("GIT_CONFIG_GLOBAL", self.home.join(".gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.env(crate::tab::VARIABLE, tab.unwrap_or_default()).env_remove(UNGUARDED);
        let output = command.output().with_context(|| format!("cannot run {}", words[0]))?;
        let answer = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
        let said =
            format!("{}{answer}", String::from_utf8_lossy(&output.stderr)).replace(&*self.home.to_string_lossy(), "~");
        let lines: String = said.lines().map(|line| format!("\n    {line}")).collect();
        let transcript = format!("  {}$ {}{lines}", tab.unwrap_or("you"), text::shell_line(words));
        let as_expected = output.status.code().map_or(expected != 0, |code| code == expected);
        ensure!(as_expected, "expected exit {expected} but got {}:\n{transcript}", output.status);
        Ok(Scene { transcript, answer })
    }

    fn at_home(&self, tab: &str, words: &[&str], expected: i32) -> anyhow::Result<Scene> {
        self.run(Some(tab), &self.folder(tab), words, expected)
    }

    /// Plays one part for each tab, all at the same time.
    fn together(
        &self,
        show: &mut dyn FnMut(&str),
        part: impl Fn(usize, &str, &str) -> anyhow::Result<Vec<Scene>> + Sync,
    ) -> anyhow::Result<()> {
        let parts: Vec<anyhow::Result<Vec<Scene>>> = std::thread::scope(|scope| {
            let part = &part;
            let threads: Vec<_> = TABS
                .iter()
                .enumerate()
                .map(|(index, (tab, task))| scope.spawn(move || part(index, tab, task)))
                .collect();
            threads.into_iter().map(|thread| crate::util::parallel::rethrow(thread.join())).collect()
        });
        for scenes in parts {
            scenes?.iter().for_each(|scene| show(&scene.transcript));
        }
        Ok(())
    }
}

fn play(show: &mut dyn FnMut(&str)) -> anyhow::Result<()> {
    let temporary = tempfile::Builder::new().prefix("tabs-demo-").tempdir()?;
    let home = files::resolve(temporary.path());
    let demo = Demo { shared: home.join("project"), binary: std::env::current_exe()?, home };
    files::write(&demo.home.join(".gitconfig"), "[user]\nname = Demo\nemail = demo@example.com\n")?;
    files::write(&demo.shared.join("README.md"), "A project.\n")?;
    for words in [&["git", "init", "-qb", "main"][..], &["git", "add", "."], &["git", "commit", "-qm", "STEP 41 start"]]
    {
        demo.run(None, &demo.shared, words, 0)?;
    }
    let start = |_| os::command("sh").args(["-c", "read -r line"]).stdin(Stdio::piped()).spawn().map(Owner);
    let mut owners: Vec<Owner> = TABS.iter().map(start).collect::<std::io::Result<_>>()?;

    show("Three tabs enter one repository, draw a step number and commit, all at once.");
    demo.together(show, |index, tab, task| {
        let entered = demo.run(
            Some(tab),
            &demo.shared,
            &["tabs", "enter", tab, "--task", task, "--pid", &owners[index].0.id().to_string()],
            0,
        )?;
        let drawn = demo.at_home(tab, &["tabs", "step", "next"], 0)?;
        files::write(&demo.folder(tab).join(format!("{task}.txt")), format!("{task}, by {tab}\n"))?;
        demo.at_home(tab, &["git", "add", "."], 0)?;
        let committed = demo.at_home(tab, &["git", "commit", "-qm", &format!("STEP {} {task}", drawn.answer)], 0)?;
        Ok(vec![entered, drawn, committed])
    })?;
    show(&demo.run(None, &demo.shared, &["tabs", "status"], 0)?.transcript);

    show("\nA number that another tab holds is refused.");
    let taken = demo.at_home("amber", &["git", "log", "-1", "--format=%s"], 0)?.answer;
    show(&demo.at_home("birch", &["git", "commit", "--allow-empty", "-m", &taken], 1)?.transcript);

    show("\nAll three promote at once, and all three land.");
    demo.together(show, |_, tab, _| Ok(vec![demo.at_home(tab, &["tabs", "promote"], 0)?]))?;
    let log = demo.run(None, &demo.shared, &["git", "log", "--oneline"], 0)?;
    ensure!(log.answer.lines().count() == 1 + TABS.len(), "a commit is missing:\n{}", log.answer);
    show(&log.transcript);

    show("\nA command that would wipe uncommitted work in the shared tree is stopped.");
    let (readme, edit) = (demo.shared.join("README.md"), "An edit that is not committed.\n");
    files::write(&readme, edit)?;
    show(&demo.run(Some("amber"), &demo.shared, &["git", "reset", "--hard"], 128)?.transcript);
    ensure!(files::read_text(&readme)?.as_deref() == Some(edit), "the edit was lost");

    show("\nIn a tab's own worktree it runs, and can be undone.");
    let parser = demo.folder("amber").join("parser.txt");
    files::write(&parser, "an hour of work\n")?;
    for words in [&["git", "reset", "-q", "--hard"][..], &["tabs", "snapshot", "restore"]] {
        show(&demo.at_home("amber", words, 0)?.transcript);
        show(&format!("  parser.txt now reads: {}", files::read_text(&parser)?.unwrap_or_default().trim_end()));
    }
    show(&demo.at_home("amber", &["tabs", "promote", "-m", "Finish the parser", "parser.txt"], 0)?.transcript);
    ensure!(
        files::read_text(&demo.shared.join("parser.txt"))?.as_deref() == Some("an hour of work\n"),
        "the restore failed"
    );

    show("\nA role has one holder.");
    show(&demo.at_home("cedar", &["tabs", "role", "claim", "reviewer"], 0)?.transcript);
    show(&demo.at_home("birch", &["tabs", "role", "claim", "reviewer"], 3)?.transcript);
    show("\nIt is free as soon as that holder's process is killed.");
    owners.pop();
    show(&demo.at_home("birch", &["tabs", "role", "claim", "reviewer"], 0)?.transcript);

    show("\nThe tabs leave.");
    demo.together(show, |_, tab, _| Ok(vec![demo.run(Some(tab), &demo.shared, &["tabs", "leave"], 0)?]))?;
    show("\nTo start in your own repository: cd \"$(tabs enter)\"");
    Ok(files::remove(temporary.path())?)
}
