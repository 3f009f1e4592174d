//! What a new worktree starts with, and what runs when it goes.

use crate::lab::{Lab, Tab};

#[test]
fn ignored_files_named_in_worktreeinclude_are_copied_once() {
    let lab: Lab = Lab::new();
    lab.write(".worktreeinclude", "\u{feff}.env\r\n設定/\r\nnot-ignored\r\n");
    lab.commit(".gitignore", ".env\n設定/\nother\n", "Ignore");
    lab.sh("umask 077; mkdir 設定; for f in .env '設定/a b' other not-ignored; do echo secret > \"$f\"; done").ok();
    let a: Tab = lab.enter("a");
    assert_eq!([".env", "設定/a b", "other", "not-ignored"].map(|name| a.has(name)), [true, true, false, false]);
    assert!(a.sh("ls -l .env").ok().out.starts_with("-rw-------"));
    a.write(".env", "mine");
    lab.tabs(&["enter", "a", "--pid", &a.owner.pid()]).ok();
    assert_eq!((a.read(".env").as_str(), lab.read(".env").as_str()), ("mine", "secret\n"));
}

#[test]
fn submodules_arrive_filled_and_a_sparse_checkout_stays_sparse() {
    let (inner, lab): (Lab, Lab) = (Lab::new(), Lab::new());
    lab.git(&["submodule", "add", "-q", inner.dir.to_str().unwrap(), "vendor"]);
    lab.commit("docs/big", "x", "Vendor");
    lab.git(&["sparse-checkout", "set", "src"]);
    let a: Tab = lab.enter("a");
    assert_eq!((a.read("vendor/README.md").as_str(), a.has("src/a.txt"), a.has("docs")), ("readme\n", true, false));
    assert_eq!(a.git(&["status", "--porcelain"]), "");
    a.tabs(&["leave"]).ok();
}

#[test]
fn a_failed_teardown_keeps_the_tab_for_another_try() {
    let lab: Lab = Lab::new();
    lab.commit(
        ".tabs.toml",
        "[worktree]\nteardown = [\"cat ~/needed && ls README.md > ~/torn-$TABS_ID\"]\n",
        "Configure",
    );
    lab.tabs(&["init"]).ok();
    let (a, b): (Tab, Tab) = (lab.enter("a"), lab.enter("b"));
    a.tabs(&["leave"]).exit(7).says("needed");
    b.tabs(&["leave", "--force"]).ok().says("needed");
    lab.write("../needed", "");
    a.tabs(&["leave"]).ok();
    assert_eq!(lab.read("../torn-a"), "README.md\n");
}

#[test]
fn a_tab_keeps_its_ports_when_it_is_resumed() {
    let lab: Lab = Lab::new();
    let (first, a): (Tab, Tab) = (lab.enter("first"), lab.enter("a"));
    let port: serde_json::Value = a.json(&["whoami"])["port"].take();
    first.tabs(&["leave"]).ok();
    a.owner.kill();
    assert_eq!(lab.enter("a").json(&["whoami"])["port"], port);
}
