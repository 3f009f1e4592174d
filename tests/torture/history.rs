//! How the person changes the shared branch other than by a commit: pulls, merges, cherry-picks and amends.

use std::path::PathBuf;

use fastrand::Rng;

use super::model::{Landing, Line};
use super::world::{Actor, Fate};
use crate::lab::{Lab, Ran};

pub struct History<'a> {
    actor: Actor<'a>,
    random: Rng,
    /// Side branches start here. It is never amended, so merging one brings back no commit.
    base: String,
    /// Pushed by someone else, and not yet pulled.
    pushed: Vec<(PathBuf, Line)>,
    /// Committed, and to be amended away.
    mistake: Option<(PathBuf, Line)>,
}

impl<'a> History<'a> {
    pub fn new(actor: Actor<'a>, random: Rng, base: String) -> Self {
        Self { actor, random, base, pushed: Vec::new(), mistake: None }
    }

    fn new_file(&mut self, folder: &str) -> PathBuf {
        format!("work/{folder}/{}", self.random.u64(..)).into()
    }

    /// Finishes a merge or cherry-pick that another git's lock has stopped, as git's own message says to.
    fn conclude(&self, ran: &Ran, lines: Vec<(PathBuf, Line)>) {
        let lab: &Lab = &self.actor.world.lab;
        for tries in (0..).take_while(|_| lab.has(".git/MERGE_HEAD") || lab.has(".git/CHERRY_PICK_HEAD")) {
            assert!(tries < 200, "this cannot be finished: {ran:?}");
            self.actor.tabs("recover", &["role", "list"], Fate::Finish).ok();
            self.actor.git("conclude", &["commit", "-q", "--no-edit", "--allow-empty"]);
        }
        for line in lines.into_iter().filter(|_| ran.code == Some(0)) {
            self.actor.world.model().offer(vec![line], Landing::Surely);
        }
    }

    pub fn pull(&mut self) {
        let (far, file): (Actor, PathBuf) =
            (self.actor.at(&self.actor.world.lab.home.join("far")), self.new_file("far"));
        self.pushed.push((file.clone(), far.write(&[file])));
        self.actor.world.lab.at(&far.folder).sh("git add -A && git commit -qm Far && git push -q").ok();
        let ran: Ran = self.actor.git("git pull", &["pull", "-q", "--no-rebase", "--no-edit", "origin", "main"]);
        let pulled: Vec<(PathBuf, Line)> =
            if ran.code == Some(0) { std::mem::take(&mut self.pushed) } else { Vec::new() };
        self.conclude(&ran, pulled);
    }

    /// A new branch with one commit, and the line that it adds.
    fn side_branch(&mut self) -> (String, (PathBuf, Line)) {
        let (file, line): (PathBuf, Line) = (self.new_file("side"), self.actor.world.model().new_line("person"));
        let branch: String = file.strip_prefix("work").unwrap().display().to_string();
        let commit: String =
            format!("commit refs/heads/{branch}\ncommitter a <a> 1 +0000\ndata 4\nSide\nfrom {}", self.base);
        let stream: String = format!("{commit}\nM 100644 inline {}\ndata <<END\n{line}\nEND\n", file.display());
        // As a pack, since `git gc` may remove the folder that a loose object is about to go into.
        let import: [&str; 4] = ["-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"];
        self.actor.world.lab.cmd("git", &import).stdin(stream).run().ok();
        (branch, (file, line))
    }

    pub fn merge(&mut self) {
        let (branch, line) = self.side_branch();
        self.conclude(&self.actor.git("git merge", &["merge", "-q", "--no-edit", &branch]), vec![line]);
    }

    pub fn squash(&mut self) {
        let (branch, line) = self.side_branch();
        if self.actor.git("git merge --squash", &["merge", "-q", "--squash", &branch]).code == Some(0) {
            self.conclude(&self.actor.git("commit by the person", &["commit", "-qm", "Squashed"]), vec![line]);
        }
    }

    pub fn cherry_pick(&mut self) {
        let (branch, line) = self.side_branch();
        self.conclude(&self.actor.git("git cherry-pick", &["cherry-pick", &branch]), vec![line]);
    }

    pub fn commit_by_mistake(&mut self) {
        if self.mistake.is_some() {
            return self.amend();
        }
        let file: PathBuf = self.new_file("person");
        let (line, name): (Line, &str) = (self.actor.write(std::slice::from_ref(&file)), file.to_str().unwrap());
        if self.actor.git("add", &["add", name]).code == Some(0)
            && self.actor.git("commit by the person", &["commit", "-qm", "A mistake", name]).code == Some(0)
        {
            self.mistake = Some((file, line));
        }
    }

    /// Takes a mistake out of the newest commit, or adds a line to it. That commit may be a tab's by now.
    pub fn amend(&mut self) {
        let mistake: Option<(PathBuf, Line)> = self.mistake.take();
        let (file, line): (PathBuf, Line) = match mistake.clone() {
            Some((file, line)) => {
                self.actor.world.model().written.remove(&line);
                self.actor.world.model().withdrawn.insert(line.clone(), false);
                std::fs::remove_file(self.actor.folder.join(&file)).unwrap();
                (file, line)
            }
            None => ("work/person/log".into(), self.actor.write(&["work/person/log".into()])),
        };
        let name: &str = file.to_str().unwrap();
        let staged: bool = self.random.bool() && self.actor.git("add", &["add", name]).code == Some(0);
        let args: [&str; 6] = ["commit", "-q", "--amend", "--no-edit", "--allow-empty", name];
        if self.actor.git("git commit --amend", &args[..args.len() - usize::from(staged)]).code != Some(0) {
            return;
        }
        match mistake {
            Some(_) => drop(self.actor.world.model().withdrawn.insert(line, true)),
            None => drop(self.actor.world.model().offer(vec![(file, line)], Landing::Surely)),
        }
    }
}
