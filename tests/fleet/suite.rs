//! One suite for the record store, run on a clone's own refs and on a remote.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{draw, error_kind, light, member, path_of};
use crate::lab::server::published;
use crate::lab::{Lab, Place, Ran, Running, TABS, Tab, all_at_once};

/// Two places that share one store: one clone twice, or two clones.
struct Setting {
    origin: Lab,
    clones: Vec<Lab>,
}

impl Setting {
    fn local() -> Self {
        Self { origin: Lab::new(), clones: Vec::new() }
    }

    fn remote() -> Self {
        let origin: Lab = published();
        Self { clones: (0..2).map(|_| member(&path_of(&origin), "timeout = \"2m\"")).collect(), origin }
    }

    fn lab(&self, index: usize) -> &Lab {
        self.clones.get(index % 2).unwrap_or(&self.origin)
    }

    fn tabs(&self, count: usize) -> Vec<Tab> {
        (0..count).map(|index| light(self.lab(index), &format!("t{index}"))).collect()
    }

    /// The repository that has the deciding refs, and how a record's text is named there.
    fn home(&self) -> (Place, &str) {
        if self.clones.is_empty() {
            (self.origin.shared.clone(), "")
        } else {
            (self.origin.at("../origin.git"), ":record.json")
        }
    }

    fn ref_name(&self, name: &str) -> String {
        format!("refs/tabs/{}{name}", if self.clones.is_empty() { "" } else { "shared/" })
    }

    fn stored(&self, name: &str) -> Value {
        let (place, file): (Place, &str) = self.home();
        place.try_git(&["cat-file", "-p", &(self.ref_name(name) + file)]).ok().json()
    }

    /// Writes as a program that takes no lock of ours would.
    fn overwrite(&self, name: &str, text: &str) {
        let (place, file): (Place, &str) = self.home();
        let wrap: &str = "id=$(git commit-tree -m x $(printf '100644 blob %s\\trecord.json' $id | git mktree))";
        let line: String = format!(
            "id=$(git hash-object -w --stdin) && {} && git update-ref {} $id",
            if file.is_empty() { ":" } else { wrap },
            self.ref_name(name)
        );
        place.cmd("sh", &["-c", &line]).stdin(text).run().ok();
    }
}

fn racers_never_draw_one_number(setting: &Setting) {
    let drawn: Vec<Vec<u64>> = all_at_once(&setting.tabs(4), |tab| (0..5).map(|_| draw(tab)).collect());
    assert_eq!(drawn.concat().into_iter().collect::<BTreeSet<u64>>(), (1..=20).collect());
}

fn of_racers_to_create_a_record_one_wins(setting: &Setting) {
    let tabs: Vec<Tab> = setting.tabs(4);
    let claims: Vec<Ran> = all_at_once(&tabs, |tab| tab.tabs(&["role", "claim", "lead"]));
    assert_eq!(claims.iter().filter(|ran| ran.code == Some(0)).count(), 1, "{claims:?}");
    assert!(claims.iter().all(|ran| matches!(ran.code, Some(0 | 3 | 4))), "{claims:?}");
}

fn a_write_on_a_stale_reading_is_decided_again(setting: &Setting) {
    let tabs: Vec<Tab> = setting.tabs(1);
    draw(&tabs[0]);
    let paused: Running =
        tabs[0].cmd(TABS, &["step", "next"]).pause_at("store.decided", &setting.origin.home.join("gate"));
    let mut record: Value = setting.stored("steps/step");
    record["high_water"] = 40.into();
    setting.overwrite("steps/step", &record.to_string());
    assert_eq!(paused.finish().ok().out, "41");
}

fn the_generation_rises_with_each_write_and_only_then(setting: &Setting) {
    let tabs: Vec<Tab> = setting.tabs(2);
    let generation = || setting.stored("roles/lead")["generation"].clone();
    tabs[0].tabs(&["role", "claim", "lead"]).ok();
    assert_eq!(generation(), 1);
    tabs[1].tabs(&["role", "claim", "lead"]).fails();
    tabs[1].tabs(&["role", "release", "lead"]).exit(3);
    tabs[0].tabs(&["role", "check", "lead"]).ok();
    assert_eq!(generation(), 1);
    tabs[0].tabs(&["role", "release", "lead"]).ok();
    assert_eq!(tabs[1].json(&["role", "claim", "lead"])["token"], 2);
    assert_eq!(generation(), 3);
}

fn a_writer_killed_before_its_swap_changes_nothing_and_blocks_nobody(setting: &Setting) {
    let tabs: Vec<Tab> = setting.tabs(2);
    tabs[0].cmd(TABS, &["role", "claim", "lead"]).kill_at("store.decided");
    assert_eq!(tabs[1].json(&["role", "claim", "lead"])["token"], 1);
    tabs[0].tabs(&["role", "claim", "other"]).ok();
}

fn a_damaged_or_newer_record_is_never_free(setting: &Setting) {
    let tabs: Vec<Tab> = setting.tabs(1);
    for (text, says) in [("{\"version\": 1, \"tok", "is damaged"), ("{\"version\": 2}", "newer")] {
        setting.overwrite("roles/lead", text);
        tabs[0].tabs(&["role", "claim", "lead"]).exit(1).says(&setting.ref_name("roles/lead")).says(says);
        assert_eq!(error_kind(&tabs[0], &["role", "check", "lead"], 1), "record");
    }
}

fn a_listing_has_every_record(setting: &Setting) {
    let tabs: Vec<Tab> = setting.tabs(2);
    tabs[0].tabs(&["role", "claim", "lead"]).ok();
    tabs[1].tabs(&["role", "claim", "レビュー"]).ok();
    let listed: Value = tabs[0].json(&["role", "list"]);
    let holders: Vec<&Value> = listed["roles"].as_array().unwrap().iter().map(|role| &role["holder"]).collect();
    assert_eq!(holders, ["t0", "t1"]);
}

fn records_outlast_gc_and_stay_out_of_the_log(setting: &Setting) {
    let tabs: Vec<Tab> = setting.tabs(2);
    assert_eq!((draw(&tabs[0]), draw(&tabs[1])), (1, 2));
    tabs[0].tabs(&["reserve", "src"]).ok();
    for place in [&setting.home().0, setting.lab(0), setting.lab(1)] {
        place.git(&["gc", "-q", "--prune=now"]);
    }
    assert_eq!((draw(&tabs[0]), draw(&tabs[1])), (3, 4));
    tabs[1].tabs(&["reserve", "src/a.txt"]).fails().says("reserved by tab t0");
    assert_eq!(setting.lab(0).git(&["log", "--all", "--format=%s"]), "Start");
    setting.lab(0).assert_sound();
}

macro_rules! on_both {
    ($($case:ident),*) => {
        mod local {
            $(#[test] fn $case() { super::$case(&super::Setting::local()) })*
        }
        mod remote {
            $(#[test] fn $case() { super::$case(&super::Setting::remote()) })*
        }
    };
}

on_both!(
    racers_never_draw_one_number,
    of_racers_to_create_a_record_one_wins,
    a_write_on_a_stale_reading_is_decided_again,
    the_generation_rises_with_each_write_and_only_then,
    a_writer_killed_before_its_swap_changes_nothing_and_blocks_nobody,
    a_damaged_or_newer_record_is_never_free,
    a_listing_has_every_record,
    records_outlast_gc_and_stay_out_of_the_log
);
