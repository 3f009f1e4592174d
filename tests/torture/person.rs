//! What a person does in the shared tree: commits, merges, interrupts, housekeeping, and the two forced races.

use std::path::PathBuf;

use fastrand::Rng;

use super::ANCHOR;
use super::history::History;
use super::model::{Landing, Line};
use super::tab::{IN_PROMOTE, attack, collect};
use super::world::{Actor, Choice, Fate, World, weighted};
use crate::lab::{Lab, Owner, Ran};

pub struct Person<'a> {
    actor: Actor<'a>,
    random: Rng,
    /// The shared branch's tip when the round began.
    base: String,
    anchor: Owner,
    history: History<'a>,
    uncommitted: Vec<(PathBuf, Line)>,
}

impl<'a> Person<'a> {
    /// Clears away the last round's files, so that a repository's tree stays small as its history grows.
    pub fn begin(world: &'a World, mut random: Rng) -> Self {
        let (lab, actor, anchor): (&Lab, Actor, Owner) = (&world.lab, world.actor(None), Owner::start());
        lab.sh("rm -rf work && mkdir work && cd work && echo start | tee union.txt clash.txt held.txt").ok();
        lab.commit("work/person/log", "start\n", "Begin a round");
        actor.tabs("enter", &["enter", ANCHOR, "--sidecar-only", "--pid", &anchor.pid()], Fate::Finish).ok();
        // With a changed file and an untracked one, each of the person's destructive commands has something to lose.
        let hold = |file: &str| (PathBuf::from(file), actor.write(&[file.into()]));
        let uncommitted: Vec<(PathBuf, Line)> = vec![hold("work/held.txt"), hold("work/person/held")];
        let history: History = History::new(actor.clone(), random.fork(), lab.head());
        let mut person: Self = Self { actor, random, base: lab.head(), anchor, history, uncommitted };
        // With nobody else about, each of these is sure to meet its fail point.
        person.draw_past_the_lock();
        person.commit_past_a_landing();
        person.history.pull();
        person.history.merge();
        person.history.cherry_pick();
        person.amend_under_a_tab();
        person.interrupt_at(Some("land.prepared"));
        person
    }

    pub fn act(&mut self) {
        self.actor.require_in_place(&self.uncommitted);
        let choices: [Choice<Self>; 19] = [
            (24, Self::write),
            (48, |person| _ = person.draw(Fate::Finish)),
            (12, Self::commit),
            (5, |person| person.history.pull()),
            (3, |person| person.history.merge()),
            (2, |person| person.history.squash()),
            (3, |person| person.history.cherry_pick()),
            (3, |person| person.history.commit_by_mistake()),
            (5, |person| person.history.amend()),
            (3, |person| drop(person.actor.git("git reset PATH", &["reset", "-q", "work/person"]))),
            (3, Self::interrupt),
            (16, |person| attack(&person.actor, &mut person.random)),
            (4, Self::rewind),
            (16, |person| drop(person.actor.git("git pack-refs", &["pack-refs", "--all"]))),
            // Git itself does not promise that `--prune=now` is safe beside writers. The audit runs that.
            (2, |person| drop(person.actor.git("git gc", &["gc", "-q"]))),
            (3, |person| collect(&person.actor, &mut person.random)),
            (2, |person| drop(person.actor.tabs("status", &["status"], Fate::Finish))),
            (2, Self::draw_past_the_lock),
            (1, Self::commit_past_a_landing),
        ];
        weighted(&mut self.random, &choices)(self);
    }

    /// Returns the commit that the round began with.
    pub fn end(self) -> String {
        self.anchor.kill();
        self.actor.require_in_place(&self.uncommitted);
        self.base
    }

    fn write(&mut self) {
        let ending: &str = self.random.choice(["txt", "txt", "secret"]).unwrap();
        let file: PathBuf = format!("work/person/{}.{ending}", self.random.u32(..6)).into();
        self.uncommitted.push((file.clone(), self.actor.write(&[file])));
    }

    fn draw(&self, fate: Fate) -> Option<u64> {
        let floor: u64 = self.actor.world.model().highest;
        self.drew(&self.actor.tabs("step next", &["step", "next"], fate), floor)
    }

    fn drew(&self, ran: &Ran, floor: u64) -> Option<u64> {
        let number: u64 = (ran.code == Some(0)).then(|| ran.json()["numbers"][0].as_u64().unwrap())?;
        self.actor.world.model().drew(None, number, floor);
        Some(number)
    }

    /// Git holds `index.lock` throughout a commit of paths, but lets go of it early in a plain one.
    fn commit(&mut self) {
        let Some(number) = self.draw(Fate::Finish) else { return };
        let (file, subject): (&str, String) = ("work/person/log", format!("STEP {number} by person"));
        let line: Line = self.actor.write(&[file.into()]);
        let plain: bool = self.random.bool() && self.actor.git("add", &["add", file]).code == Some(0);
        let args: &[&str] = if plain { &["commit", "-qm", &subject] } else { &["commit", "-qm", &subject, file] };
        if self.actor.git("commit by the person", args).code == Some(0) {
            self.actor.world.model().offer(vec![(file.into(), line.clone())], Landing::Surely);
        }
        self.uncommitted.push((file.into(), line));
    }

    fn rewind(&mut self) {
        self.actor.git("attack", &["update-ref", "refs/heads/main", &self.base]).fails();
    }

    /// The lock file goes while one writer has decided and not yet swapped, so only the swap's comparison is left.
    fn draw_past_the_lock(&mut self) {
        let world: &World = self.actor.world;
        let _no_kills = world.killing.write();
        // This one clears up after any writer that was killed earlier.
        let Some(floor) = self.draw(Fate::Finish) else { return };
        let ran: Ran = self.actor.tabs_around("step next", &["step", "next"], "store.decided", || {
            std::fs::remove_file(world.lab.path(".git/tabs/locks/steps")).unwrap();
            self.draw(Fate::Finish).inspect(|_| self.actor.note("draw past the lock", "0", ""));
        });
        self.drew(&ran, floor);
    }

    /// A tab starts from a commit that is then amended away, and promotes.
    fn amend_under_a_tab(&mut self) {
        const LATECOMER: &str = "elm";
        let owner: Owner = Owner::start();
        self.history.commit_by_mistake();
        let entered: Ran = self.actor.tabs("enter", &["enter", LATECOMER, "--pid", &owner.pid()], Fate::Finish).ok();
        let tab: Actor =
            self.actor.world.actor(Some(LATECOMER)).at(entered.json()["worktree"].as_str().unwrap().as_ref());
        self.history.amend();
        let file: PathBuf = format!("work/{LATECOMER}/log").into();
        let line: Line = tab.write(std::slice::from_ref(&file));
        tab.git("add", &["add", "-A"]).ok();
        tab.git("commit", &["commit", "-qm", "On an amended commit"]).ok();
        tab.tabs("promote", &["promote"], Fate::Finish).ok();
        self.actor.world.model().offer(vec![(file, line)], Landing::Surely);
        tab.tabs("leave", &["leave"], Fate::Finish).ok();
    }

    /// Promotes a new draft of the anchor's in the given way.
    fn promote_draft(&mut self, promote: impl FnOnce(&Actor, &[&str]) -> Ran) {
        let anchor: Actor = self.actor.world.actor(Some(ANCHOR));
        let file: PathBuf = format!("work/drafted/{}", self.random.u32(..)).into();
        let draft: PathBuf = self.actor.world.lab.path("data/tabs/anchor/drafts").join(&file);
        let line: Line = anchor.write(std::slice::from_ref(&draft));
        let ran: Ran = promote(&anchor, &["promote", "-m", "A draft", draft.to_str().unwrap()]);
        self.actor.world.model().offer(vec![(file, line)], Landing::after(&ran));
    }

    fn interrupt(&mut self) {
        let point: Option<&'static str> = self.random.choice(IN_PROMOTE).filter(|_| self.random.bool());
        self.interrupt_at(point);
    }

    fn interrupt_at(&mut self, point: Option<&'static str>) {
        let fate: Fate = Fate::interrupt(&mut self.random, point);
        self.promote_draft(|anchor, args| anchor.tabs("promote drafts", args, fate));
    }

    /// The branch moves after a landing's last look at it, as it does at the end of a plain `git commit`.
    fn commit_past_a_landing(&mut self) {
        let (lab, person): (&Lab, Actor) = (&self.actor.world.lab, self.actor.clone());
        let commit = || {
            let old: String = lab.head();
            let new: String = lab.git(&["commit-tree", "-m", "In between", "-p", &old, &format!("{old}^{{tree}}")]);
            person.git("commit past a landing", &["update-ref", "refs/heads/main", &new, &old]);
        };
        self.promote_draft(|anchor, args| anchor.tabs_around("promote drafts", args, "land.prepared", commit));
    }
}
