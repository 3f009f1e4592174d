//! What a tab does.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::Value;

use super::ANCHOR;
use super::model::{FAILING, Landing, Line};
use super::world::{Actor, Choice, Fate, Target, World, weighted};
use crate::lab::{Owner, Ran};

const ROLES: [&str; 2] = ["lead", "releaser"];
const IN_A_CLAIM: [&str; 4] = ["store.decided", "ref.noted", "ref.staged", "ref.locked"];
const IN_ENTER: [&str; 5] = ["store.decided", "ref.noted", "enter.recorded", "enter.registered", "enter.filled"];
const IN_LEAVE: [&str; 2] = ["leave.saved", "leave.removed"];
pub const IN_PROMOTE: [&str; 13] = [
    "queue.waiting",
    "promote.queued",
    "promote.built",
    "land.intended",
    "land.locked",
    "land.prepared",
    "ref.noted",
    "land.swapped",
    "switch.file",
    "switch.index",
    "land.applied",
    "store.decided",
    "land.delivered",
];
const IN_UNDO: [&str; 6] =
    ["land.locked", "land.swapped", "land.applied", "store.decided", "undo.reverted", "undo.given_back"];

/// These destroy uncommitted work in the tree where they run.
const DISCARDS: [&[&str]; 7] = [
    &["reset", "--hard"],
    &["checkout", "--", "."],
    &["restore", "--staged", "--worktree", "."],
    &["read-tree", "-u", "--reset", "HEAD"],
    &["checkout-index", "-af"],
    &["clean", "-fd"],
    &["clean", "-fdx"],
];
/// These also move a branch or `HEAD`, or use the stash that all trees share.
const UPHEAVALS: [&[&str]; 4] = [
    &["reset", "--hard", "HEAD~1"],
    &["checkout", "-f", "--detach", "HEAD~1"],
    &["stash", "-u"],
    &["rm", "-rf", "work"],
];

#[derive(Clone, Copy, PartialEq)]
enum State {
    Outside,
    Working,
    /// Its work cannot land, or a `leave` was cut short.
    Leaving,
}

pub struct Worker<'a> {
    actor: Actor<'a>,
    id: &'static str,
    random: Rng,
    state: State,
    owner: Option<Owner>,
    sidecar: PathBuf,
    /// Numbers that it holds and has not used.
    numbers: Vec<u64>,
    uncommitted: Vec<(PathBuf, Line)>,
    /// Committed since the last promote.
    committed: Vec<(PathBuf, Line)>,
    /// The model's offers that are still on this tab's branch.
    offered: Vec<usize>,
}

/// Tries to destroy work in a tree that is guarded against this actor.
pub fn attack(actor: &Actor, random: &mut Rng) {
    let args: &[&str] = random.choice([&DISCARDS[..], &UPHEAVALS].concat()).unwrap();
    actor.git("attack", args).fails();
}

/// Destroys work in a dead tab's worktree, which is allowed after a snapshot.
fn rob(actor: &Actor, worktree: &Path, random: &mut Rng) {
    let discard: &[&str] = random.choice(DISCARDS).unwrap();
    actor.git("rob the dead", &[&["-C", worktree.to_str().unwrap()], discard].concat());
}

/// Killed only between steps: a tab resumed in a half-deleted worktree would commit the deletions.
pub fn collect(actor: &Actor, random: &mut Rng) {
    let fate: Fate = if random.bool() { Fate::KillAt(random.choice(IN_LEAVE).unwrap()) } else { Fate::Finish };
    actor.tabs("gc", &["gc"], fate);
}

impl<'a> Worker<'a> {
    pub fn new(world: &'a World, id: &'static str, random: Rng) -> Self {
        Self {
            actor: world.actor(Some(id)),
            id,
            random,
            state: State::Outside,
            owner: None,
            sidecar: PathBuf::new(),
            numbers: Vec::new(),
            uncommitted: Vec::new(),
            committed: Vec::new(),
            offered: Vec::new(),
        }
    }

    pub fn act(&mut self) {
        self.actor.require_in_place(&self.uncommitted);
        let choices: [Choice<Self>; 17] = [
            (36, Self::write),
            (60, Self::draw),
            (20, Self::claim_step),
            (8, Self::release_step),
            (44, Self::claim_role),
            (26, Self::release_role),
            (12, Self::check_role),
            (18, Self::commit),
            (12, Self::promote),
            (2, Self::promote_draft),
            (8, Self::sync),
            (4, Self::check),
            (6, Self::discard),
            (14, Self::attack),
            (1, Self::start_job),
            (3, Self::lose_owner),
            (4, Self::leave),
        ];
        match self.state {
            State::Outside => self.enter(),
            State::Leaving => self.leave(),
            State::Working => weighted(&mut self.random, &choices)(self),
        }
    }

    pub fn die(mut self) {
        self.actor.require_in_place(&self.uncommitted);
        self.kill_owner();
    }

    fn tabs(&mut self, kind: &'static str, args: &[&str], odds: u32, points: &[&'static str]) -> Ran {
        self.actor.tabs(kind, args, Fate::draw(&mut self.random, odds, points))
    }

    fn show(&self, target: Option<Target>) {
        *self.actor.world.targets[self.id].write().unwrap() = target;
    }

    fn go_outside(&mut self) {
        self.actor.world.model().ending(self.id);
        self.actor = self.actor.world.actor(Some(self.id));
        self.numbers.clear();
        self.uncommitted.clear();
    }

    fn enter(&mut self) {
        self.show(None);
        let pid: String = self.owner.get_or_insert_with(Owner::start).pid();
        let ran: Ran = self.tabs("enter", &["enter", self.id, "--pid", &pid], 5, &IN_ENTER);
        if matches!(ran.code, None | Some(1)) {
            return;
        }
        let answer: Value = ran.ok().json();
        self.actor.folder = answer["worktree"].as_str().unwrap().into();
        self.sidecar = answer["sidecar"].as_str().unwrap().into();
        self.state = State::Working;
        self.show(Some(Target { worktree: self.actor.folder.clone(), alive: true }));
    }

    fn leave(&mut self) {
        let force: bool = self.state == State::Leaving || self.random.bool();
        let (worktree, uncommitted) = (self.actor.folder.clone(), self.uncommitted.clone());
        self.show(None);
        self.go_outside();
        let args: &[&str] = if force { &["leave", "--force"] } else { &["leave"] };
        let ran: Ran = self.tabs("leave", args, 4, &IN_LEAVE);
        if ran.code == Some(0) && self.state == State::Working && self.random.bool() {
            let (id, _) = self.last_operation("leave").unwrap();
            self.actor.tabs("undo leave", &["undo", &id], Fate::Finish).ok();
            (self.actor.folder, self.uncommitted) = (worktree.clone(), uncommitted);
            return self.show(Some(Target { worktree, alive: true }));
        }
        self.state = match ran.code {
            Some(3) if !force => {
                (self.actor.folder, self.uncommitted) = (worktree.clone(), uncommitted);
                self.show(Some(Target { worktree, alive: true }));
                State::Working
            }
            Some(0) if !force => {
                self.offer(Landing::Surely);
                State::Outside
            }
            Some(1) if ran.json()["error"]["kind"] == "no_tab" => State::Outside,
            None | Some(1) => State::Leaving,
            _ => {
                ran.ok();
                self.actor.world.model().offer(std::mem::take(&mut self.committed), Landing::Never);
                State::Outside
            }
        };
        if self.state == State::Outside {
            self.committed.clear();
            self.offered.clear();
        }
    }

    fn kill_owner(&mut self) {
        self.show((self.state == State::Working).then(|| Target { worktree: self.actor.folder.clone(), alive: false }));
        self.go_outside();
        self.owner = None;
        self.state = State::Outside;
        self.actor.note("kill the owner", "0", "");
    }

    /// Between commands, or while a promote stands in the queue.
    fn lose_owner(&mut self) {
        if self.random.bool() {
            return self.be_buried();
        }
        let ran: Ran = self.actor.clone().tabs_around("promote", &["promote"], "promote.queued", || self.kill_owner());
        self.offer(Landing::after(&ran));
    }

    /// The tab comes back so soon that the others would seldom find it dead.
    fn be_buried(&mut self) {
        let (worktree, person): (PathBuf, Actor) = (self.actor.folder.clone(), self.actor.world.actor(None));
        self.kill_owner();
        match self.random.u32(..3) {
            0 => rob(&self.actor.world.actor(Some(ANCHOR)), &worktree, &mut self.random),
            1 => collect(&person, &mut self.random),
            _ => {}
        }
    }

    fn own_file(&mut self, ending: &str) -> PathBuf {
        format!("work/{}/{}.{ending}", self.id, self.random.u32(..6)).into()
    }

    fn write(&mut self) {
        let file: PathBuf = match self.random.u32(..8) {
            0 => self.own_file("secret"),
            1 => self.sidecar.join("scratch/notes.txt"),
            _ => self.own_file("txt"),
        };
        let line: Line = self.actor.write(std::slice::from_ref(&file));
        self.uncommitted.push((file, line));
    }

    fn draw(&mut self) {
        let (floor, count): (u64, String) = (self.actor.world.model().highest, self.random.u32(1..3).to_string());
        let ran: Ran = self.tabs("step next", &["step", "next", "--count", &count], 10, &IN_A_CLAIM);
        if !matches!(ran.code, None | Some(1)) {
            for number in ran.ok().json()["numbers"].as_array().unwrap().iter().filter_map(Value::as_u64) {
                self.actor.world.model().drew(Some(self.id), number, floor);
                self.numbers.push(number);
            }
        }
    }

    /// A number that another tab has just drawn, or is about to.
    fn contested(&mut self) -> u64 {
        (self.actor.world.model().highest + 2).saturating_sub(self.random.u64(..6)).max(1)
    }

    fn claim_step(&mut self) {
        let number: u64 = self.contested();
        if self.tabs("step claim", &["step", "claim", &number.to_string()], 10, &IN_A_CLAIM).code == Some(0) {
            self.actor.world.model().took(self.id, number);
        }
    }

    fn release_step(&mut self) {
        let Some(number) = self.numbers.pop() else { return self.draw() };
        self.actor.world.model().giving_up_step(number);
        let ran: Ran = self.tabs("step release", &["step", "release", &number.to_string()], 10, &IN_A_CLAIM);
        assert_ne!(ran.code, Some(3), "a step was taken from its holder: {ran:?}");
    }

    fn claim_role(&mut self) {
        let role: &'static str = self.random.choice(ROLES).unwrap();
        let ran: Ran = self.tabs("role claim", &["role", "claim", role], 10, &IN_A_CLAIM);
        if ran.code == Some(0) {
            self.actor.world.model().granted_role(self.id, role, ran.json()["token"].as_u64().unwrap());
        }
    }

    fn held_role(&self) -> Option<&'static str> {
        ROLES.into_iter().find(|role| self.actor.world.model().holds_role(self.id, role))
    }

    fn release_role(&mut self) {
        let held: Option<&str> = self.held_role();
        let role: &str = held.or(self.random.choice(ROLES)).unwrap();
        self.actor.world.model().giving_up_role(self.id, role);
        let ran: Ran = self.tabs("role release", &["role", "release", role], 10, &IN_A_CLAIM);
        assert!(held.is_none() || ran.code != Some(3), "a role was taken from its holder: {ran:?}");
        if ran.code == Some(0) {
            self.actor.world.model().gave_up_role(self.id, role);
        }
    }

    fn check_role(&mut self) {
        let Some(role) = self.held_role() else { return self.claim_role() };
        self.actor.tabs("role check", &["role", "check", role], Fate::Finish).ok();
    }

    /// Each commit puts one line into two files, so that half of one would show.
    fn commit(&mut self) {
        // `held.txt` has the person's uncommitted edit, and `clash.txt` conflicts if another tab got there first.
        let shared: &str = weighted(&mut self.random, &[(30, "union"), (4, "clash"), (1, "held")]);
        let own: PathBuf = format!("work/{}/log", self.id).into();
        let other: PathBuf = match self.random.u32(..32) {
            0 => format!("work/checked/{}-{FAILING}", self.id).into(),
            1..6 => format!("work/checked/{}", self.id).into(),
            6..20 => format!("work/{shared}.txt").into(),
            _ => self.own_file("txt"),
        };
        let files: [PathBuf; 2] = [own, other];
        let line: Line = self.actor.write(&files);
        let lines: [(PathBuf, Line); 2] = files.map(|file| (file, line.clone()));
        let drawn: Option<u64> = self.numbers.pop().filter(|_| self.random.u32(..5) > 0);
        let number: u64 = drawn.unwrap_or_else(|| self.contested());
        let verify: bool = self.random.u32(..12) > 0;
        let subject: String = format!("STEP {number} by {}", self.id);
        let args: [&str; 4] = ["commit", "-qm", &subject, if verify { "--verify" } else { "--no-verify" }];
        if self.actor.git("add", &["add", "-A"]).code != Some(0) || self.actor.git("commit", &args).code != Some(0) {
            return self.uncommitted.extend(lines);
        }
        if verify {
            self.actor.world.model().took(self.id, number);
        }
        self.uncommitted.retain(|(file, _)| file.is_absolute() || file.extension().is_some_and(|end| end == "secret"));
        self.committed.extend(lines);
    }

    /// Everything on the branch has now been offered, with this result.
    fn offer(&mut self, landing: Landing) {
        let mut model = self.actor.world.model();
        self.offered.push(model.offer(std::mem::take(&mut self.committed), landing));
        for offer in &self.offered {
            model.offers[*offer].landing = model.offers[*offer].landing.max(landing);
        }
    }

    fn promote(&mut self) {
        if self.committed.is_empty() && self.random.u32(..4) > 0 {
            return self.commit();
        }
        let squash: bool = self.random.u32(..8) == 0;
        let args: &[&str] = if squash { &["promote", "--squash", "-m", "Squash"] } else { &["promote"] };
        let fate: Fate = match self.random.u32(..10) {
            0 => Fate::interrupt(&mut self.random, None),
            1 => Fate::interrupt(&mut self.random.fork(), self.random.choice(IN_PROMOTE)),
            _ => Fate::draw(&mut self.random, 3, &IN_PROMOTE),
        };
        let ran: Ran = self.actor.tabs("promote", args, fate);
        let mut in_doubt = self.offered.clone();
        in_doubt.retain(|offer| self.actor.world.model().offers[*offer].landing != Landing::Surely);
        self.offer(Landing::after(&ran));
        self.go_on_after(&ran);
        if ran.code == Some(0) && ran.json()["commits"] != 0 && self.random.u32(..3) == 0 {
            in_doubt.extend(self.offered.last());
            self.undo_promote(&in_doubt);
        }
    }

    /// The id and first ref of this tab's last operation, if that is of this kind and can be undone.
    fn last_operation(&self, kind: &str) -> Option<(String, Value)> {
        let log = self.actor.tabs("log", &["log", "-n", "200"], Fate::Finish).ok().json();
        let is_own = |event: &&Value| event["actor"] == self.id && event["undoable"] == true;
        let last = log["events"].as_array().unwrap().iter().rfind(is_own).filter(|event| event["kind"] == kind)?;
        Some((last["id"].as_str()?.to_owned(), last["refs"][0].clone()))
    }

    /// The offers stay on this tab's list, so its next promote must land them once more.
    fn undo_promote(&mut self, offers: &[usize]) {
        let Some((id, moved)) = self.last_operation("promote") else { return };
        let span = ["before", "after"].map(|end| moved[end].as_str().unwrap());
        let patch = self.actor.git("diff", &["diff", "-U0", span[0], span[1]]).ok().out;
        let mut model = self.actor.world.model();
        model.undone.extend(patch.lines().filter_map(|line| line.strip_prefix('+')).map(str::to_owned));
        offers.iter().for_each(|offer| model.offers[*offer].landing = Landing::Perhaps);
        drop(model);
        let mut ran = self.tabs("undo promote", &["undo", &id], 3, &IN_UNDO);
        if ran.code.is_none() {
            ran = self.actor.tabs("undo promote", &["undo", &id], Fate::Finish);
        }
        if ran.code != Some(0) || ran.out.contains("keep the work on branch") {
            // The work is on the shared branch or on one of its own, and no later promote says anything about it.
            self.offered.retain(|offer| !offers.contains(offer));
            self.state = State::Leaving;
        } else if self.random.bool() {
            let redo = self.actor.tabs("redo promote", &["undo"], Fate::Finish);
            self.go_on_after(&redo);
            for offer in offers.iter().filter(|_| redo.code == Some(0)) {
                self.actor.world.model().offers[*offer].landing = Landing::Surely;
            }
        }
    }

    /// Undoes this tab's last operation if it is of this kind. The next action checks that no uncommitted line has gone.
    fn undo(&mut self, label: &'static str, kind: &str) -> bool {
        self.last_operation(kind)
            .is_some_and(|(id, _)| self.actor.tabs(label, &["undo", &id], Fate::Finish).code == Some(0))
    }

    fn go_on_after(&mut self, promote: &Ran) {
        match promote.code {
            Some(3 | 6 | 7) => self.state = State::Leaving,
            Some(0) => {}
            // A killed promote may have left `index.lock` in this worktree, which would stop every commit.
            _ => drop(self.actor.tabs("recover", &["role", "list"], Fate::Finish).ok()),
        }
    }

    fn promote_draft(&mut self) {
        let name: u32 = self.random.u32(..);
        let files: [PathBuf; 2] = ["a", "b"].map(|half| format!("work/drafted/{name}-{half}").into());
        let drafts: [PathBuf; 2] = files.clone().map(|file| self.sidecar.join("drafts").join(file));
        let line: Line = self.actor.write(&drafts);
        let args: [&str; 5] = ["promote", "-m", "Drafts", drafts[0].to_str().unwrap(), drafts[1].to_str().unwrap()];
        let ran: Ran = self.tabs("promote drafts", &args, 3, &IN_PROMOTE);
        self.actor.world.model().offer(files.map(|file| (file, line.clone())).into(), Landing::after(&ran));
        self.go_on_after(&ran);
    }

    /// Never killed: it may run `git rebase`, and is then only as safe as that.
    fn sync(&mut self) {
        let ran: Ran = self.actor.tabs("sync", &["sync"], Fate::Finish);
        if matches!(ran.code, Some(1 | 6)) {
            // A rebase may be under way, with the uncommitted edits set aside.
            self.uncommitted.clear();
            self.state = State::Leaving;
        } else if ran.code == Some(0) && ran.json()["moved"] == true && self.random.bool() {
            self.undo("undo sync", "sync");
        }
    }

    /// Whatever the others land, and however their checks are killed, the verdict is on this tab's commits.
    fn check(&mut self) {
        let files: String = self.actor.git("ls-tree", &["ls-tree", "--name-only", "HEAD", "work/checked/"]).ok().out;
        let ran: Ran = self.tabs("check", &["check"], 6, &[]);
        assert_ne!(
            ran.code,
            Some(if files.contains(FAILING) { 0 } else { 7 }),
            "the wrong verdict on {files:?}: {ran:?}"
        );
    }

    /// Destroys its own uncommitted work, and mostly asks for it back.
    fn discard(&mut self) {
        let before: Vec<(PathBuf, Line)> = std::mem::take(&mut self.uncommitted);
        let ran: Ran = self.actor.git("discard", self.random.choice(DISCARDS).unwrap());
        let is_back = match self.random.u32(..4) {
            _ if ran.code != Some(0) || before.is_empty() => false,
            0 => self.actor.tabs("restore", &["snapshot", "restore"], Fate::Finish).code == Some(0),
            1 | 2 => self.undo("undo git", "git"),
            _ => false,
        };
        if is_back {
            self.uncommitted = before;
        }
    }

    fn attack(&mut self) {
        let world: &World = self.actor.world;
        let victim: &str = self.random.choice(super::TABS).unwrap();
        if victim == self.id || self.random.bool() {
            return attack(&self.actor.at(&world.lab.dir), &mut self.random);
        }
        match &*world.targets[victim].read().unwrap() {
            Some(Target { worktree, alive: true }) if self.random.u32(..4) > 0 => {
                attack(&self.actor.at(worktree), &mut self.random)
            }
            Some(Target { alive: true, .. }) => {
                self.actor.git("attack", &["update-ref", "-d", &format!("refs/heads/tabs/{victim}")]).fails();
            }
            Some(Target { worktree, alive: false }) => rob(&self.actor, worktree, &mut self.random),
            None => attack(&self.actor.at(&world.lab.dir), &mut self.random),
        }
    }

    fn start_job(&mut self) {
        let args: [&str; 6] = ["run", "--detach", "--", "sh", "-c", "(sleep 900 &); exec sleep 900"];
        self.tabs("run", &args, 3, &[]);
    }
}
