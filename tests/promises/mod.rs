//! The promises of a promote, with a person who pulls, amends, interrupts and suspends.

mod hints;
mod output;
mod own_work;
#[cfg(unix)]
mod signals;
mod stale_index;
mod waits;

use crate::lab::{Lab, Tab};

/// A shell line that says it has been reached, and waits until `~/gate` exists or the test is over.
const GATE: &str = "touch ~/met; until [ -e ~/gate ] || [ ! -e ~/met ]; do sleep 0.01; done";

/// A tab with one commit, which adds a file named after it.
fn tab_with_work(lab: &Lab, id: &str) -> Tab {
    let tab = lab.enter(id);
    tab.commit(id, &format!("{id}\n"), &format!("Add {id}"));
    tab
}

fn on_main(lab: &Lab, path: &str) -> bool {
    lab.try_git(&["cat-file", "-e", &format!("main:{path}")]).code == Some(0)
}

fn add_check(lab: &Lab, line: &str) {
    lab.commit(".tabs.toml", &format!("[[check]]\nname = 'check'\nrun = '''{line}'''\n"), "Add a check");
    lab.tabs(&["init"]).ok();
}
