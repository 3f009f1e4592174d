//! Tabs and a person act at random and at once, and a model checks the promises. See docs/testing.md.

mod audit;
mod found;
mod history;
mod model;
mod person;
mod tab;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

use fastrand::Rng;

use self::person::Person;
use self::tab::Worker;
use self::world::{Tally, World};

const TABS: [&str; 4] = ["amber", "birch", "cedar", "dune"];
/// A tab that lives through the round, so that the shared tree is always guarded.
const ANCHOR: &str = "anchor";
const ROUND: usize = 500;
/// Two rounds in this many go back to one repository. The others each get a new one.
const CYCLE: usize = 8;

/// A run in which one of these never happened has not tested much.
const MUST_HAPPEN: [&str; 19] = [
    "step next: 0",
    "role claim: 0",
    "commit: 0",
    "promote: 0",
    "leave: 0",
    "draw past the lock: 0",
    "commit past a landing: 0",
    "step next: killed",
    "git pull: 0",
    "git merge: 0",
    "git cherry-pick: 0",
    "git commit --amend: 0",
    "interrupt: sent",
    "sync: 0",
    "check: 0",
    "undo promote: 0",
    "undo sync: 0",
    "undo git: 0",
    "undo leave: 0",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[test]
fn the_promises_hold_under_torture() {
    let (seed, total): (u64, usize) = (setting("TABS_TORTURE_SEED", 1), setting("TABS_TORTURE_OPS", 1_000) as usize);
    let (mut random, started): (Rng, Instant) = (Rng::with_seed(seed), Instant::now());
    let mut tally: Tally = Tally::default();
    let mut long_lived: Option<World> = None;
    for (round, done) in (0..total).step_by(ROUND).enumerate() {
        let returns: bool = round % CYCLE < 2;
        let world: World = long_lived.take_if(|_| returns).unwrap_or_else(World::new);
        let operations: usize = ROUND.min(total - done);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| play(&world, &mut random, operations))) {
            eprintln!("{}", world.post_mortem());
            eprintln!("failed in round {round} of TABS_TORTURE_SEED={seed} TABS_TORTURE_OPS={total}");
            resume_unwind(panic);
        }
        tally.add(world.take_tally());
        eprintln!("{} operations in {:.0?}", done + operations, started.elapsed());
        if returns {
            long_lived = Some(world);
        }
    }
    eprintln!("TABS_TORTURE_SEED={seed} TABS_TORTURE_OPS={total}\n{tally}");
    // A command may fail and keep every promise, but one that always failed would keep them too.
    assert!(tally.errors.len() * 100 <= total, "more than one operation in 100 ended in an error");
    for outcome in MUST_HAPPEN {
        assert!(tally.outcomes.contains_key(outcome), "`{outcome}` never happened; run more operations");
    }
}

fn play(world: &World, random: &mut Rng, operations: usize) {
    let mut person: Person = Person::begin(world, random.fork());
    let mut workers: Vec<Worker> = TABS.iter().map(|id| Worker::new(world, id, random.fork())).collect();
    let each: usize = operations / (TABS.len() + 1);
    std::thread::scope(|scope| {
        for worker in &mut workers {
            scope.spawn(move || world.repeat(each, || worker.act()));
        }
        scope.spawn(|| world.repeat(operations - each * TABS.len(), || person.act()));
    });
    workers.into_iter().for_each(Worker::die);
    let base: String = person.end();
    audit::audit(world, &base);
}
