//! Claims that several clones share through their remote.

mod faults;
mod gitea;
mod leases;
mod servers;
mod sharing;
mod suite;
mod verify;

use std::collections::BTreeSet;

use crate::lab::server::{clone, published};
use crate::lab::{Lab, Place, Ran, TABS, Tab, all_at_once};

/// A clone of `url`, with `more` under `[remote]`.
fn member(url: &str, more: &str) -> Lab {
    let lab: Lab = clone(url);
    share(&lab, more);
    lab
}

fn share(lab: &Lab, more: &str) {
    lab.write(".git/info/exclude", ".tabs.toml\n");
    lab.write(".tabs.toml", format!("[remote]\nname = \"origin\"\n{more}\n"));
}

fn path_of(origin: &Lab) -> String {
    origin.git(&["remote", "get-url", "origin"])
}

/// The owner of a remote, and two clones of it.
fn pair(more: &str) -> (Lab, Lab, Lab) {
    let origin: Lab = published();
    let (one, two): (Lab, Lab) = (member(&path_of(&origin), more), member(&path_of(&origin), more));
    (origin, one, two)
}

/// Makes the remote unreachable from this clone, or reachable again.
fn set_online(lab: &Lab, is_online: bool) {
    let url: String = lab.git(&["config", "remote.origin.url"]);
    let url: &str = url.trim_end_matches(".away");
    lab.git(&["config", "remote.origin.url", &format!("{url}{}", if is_online { "" } else { ".away" })]);
}

/// Runs `tabs` with its wall clock set off. The `faketime` command itself would wait for the lease's keeper.
fn off_by(offset: &str, place: &Place, arguments: &[&str]) -> Ran {
    let library: String = place.cmd("faketime", &["-f", "+0", "printenv", "LD_PRELOAD"]).run().ok().out;
    place.cmd(TABS, arguments).env("LD_PRELOAD", library).env("FAKETIME", offset).env("DONT_FAKE_MONOTONIC", "1").run()
}

fn light(lab: &Lab, id: &str) -> Tab {
    lab.enter_with(id, &["--sidecar-only"])
}

#[track_caller]
fn draw(place: &Place) -> u64 {
    place.tabs(&["step", "next"]).ok().out.parse().unwrap()
}

#[track_caller]
fn error_kind(place: &Place, arguments: &[&str], code: i32) -> String {
    let answer = place.cmd(TABS, &[&["--json"], arguments].concat()).run().exit(code).json();
    answer["error"]["kind"].as_str().unwrap().to_owned()
}

/// Eight clones, whose tabs all have one name, draw 25 numbers each at once.
fn eight_clones_draw_200_distinct_numbers(url: &str) {
    // The limit is for a server that has stopped, and this machine may be busy.
    let clones: Vec<Lab> = (0..8).map(|_| member(url, "timeout = \"2m\"")).collect();
    let drawn: Vec<Vec<u64>> = all_at_once(&clones, |lab| {
        let tab: Tab = light(lab, "amber");
        (0..25).map(|_| draw(&tab)).collect()
    });
    assert!(drawn.iter().all(|own| own.is_sorted()));
    assert_eq!(drawn.concat().into_iter().collect::<BTreeSet<u64>>(), (1..=200).collect());
}
