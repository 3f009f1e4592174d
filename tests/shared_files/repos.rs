//! A tab works in several repositories.

use serde_json::{Value, json};

use super::{append, commit_more, configured, edit_denial, rule, shell_denial};
use crate::lab::{Lab, Owner, Place, TABS, Tab, all_at_once};

const LIB: &str = "[[repo]]\npath = \"../lib\"\n";

/// This check passes only where both repositories have the same version.
const SAME: &str = "[[check]]\nname = \"same\"\nrun = \"cmp version ../lib/version\"\npaths = [\"version\"]\n";

fn repository(lab: &Lab, path: &str, config: &str) -> Place {
    let place = lab.at(lab.home.join(path));
    place.write("version", "1\n");
    place.write("log.md", "- old\n");
    place.git(&["init", "-q"]);
    place.commit(".tabs.toml", &format!("{config}\n{}[worktree]\nspares = 0\n", rule("log.md", "append")), "Start");
    place
}

fn with_lib(more: &str) -> (Lab, Place) {
    let lab =
        configured(&format!("{LIB}{}{more}", rule("log.md", "append")), &[("version", "1\n"), ("log.md", "- old\n")]);
    let lib = repository(&lab, "lib", "");
    (lab, lib)
}

/// The tab in its own worktree of the other repository.
fn own_lib(tab: &Tab) -> Place {
    tab.at(tab.dir.with_file_name("lib"))
}

fn set_version(tab: &Tab, version: &str) {
    [tab.place.clone(), own_lib(tab)].iter().for_each(|place| place.commit("version", version, "Version"));
}

fn versions(lab: &Lab, lib: &Place) -> [String; 2] {
    [&lab.shared, lib].map(|place| {
        assert_eq!(place.git(&["status", "--porcelain"]), "");
        assert_eq!(place.sh("find .git -name '*.lock' -o -path '*/intents/*'").ok().out, "");
        place.read("version")
    })
}

#[test]
fn each_tab_has_its_own_copy_and_one_promote_lands_both() {
    let (lab, lib) = with_lib(SAME);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    set_version(&a, "2\n");
    assert_eq!(
        [a.sh("cat ../lib/version").out, b.sh("cat ../lib/version").out, lib.read("version")],
        ["2", "1", "1\n"]
    );
    own_lib(&b).write("version", "3\n");
    let status = lab.json(&["status"]);
    assert_eq!(
        (&status["tabs"][0]["repos"][0]["ahead"], &status["tabs"][1]["repos"][0]["dirty"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(status["overlaps"], json!([{ "path": "../lib/version", "tabs": ["a", "b"], "conflict": true }]));
    own_lib(&b).git(&["checkout", "-q", "."]);

    a.tabs(&["check"]).ok();
    let answer = own_lib(&a).json(&["promote"]);
    assert_eq!(
        (&answer["commits"], &answer["repos"][0]["path"], &answer["repos"][0]["commits"]),
        (&json!(1), &json!("../lib"), &json!(1))
    );
    assert_eq!(versions(&lab, &lib), ["2\n", "2\n"]);
    b.tabs(&["sync"]).ok().says("../lib: now up to date");
    assert_eq!(b.sh("cat version ../lib/version").out, "2\n2");
    b.tabs(&["undo"]).ok();
    assert_eq!(b.sh("cat version ../lib/version").out, "1\n1");

    a.tabs(&["leave"]).ok();
    b.owner.kill();
    lab.tabs(&["gc"]).ok();
    assert_eq!(lab.sh("ls ..").out, "lib\nrepo");
    assert_eq!([lib.git(&["worktree", "list"]).lines().count(), lib.git(&["branch"]).lines().count()], [1, 1]);
}

#[test]
fn what_stops_one_repository_stops_both() {
    let (lab, lib) = with_lib(SAME);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    own_lib(&a).commit("version", "2\n", "Only here");
    a.tabs(&["promote"]).exit(7);
    a.commit("version", "2\n", "Here too");
    for place in [&lab.shared, &lib] {
        place.write("version", "a person's\n");
        a.tabs(&["promote"]).exit(3).says("in the way");
        place.write("version", "1\n");
        assert_eq!(versions(&lab, &lib), ["1\n", "1\n"]);
    }
    a.tabs(&["promote"]).ok();
    b.commit("new.txt", "new\n", "New");
    own_lib(&b).commit("version", "3\n", "Conflict");
    b.tabs(&["promote"]).exit(6).says("/lib: this work conflicts");
    assert!(!lab.has("new.txt"));
    b.tabs(&["sync"]).exit(6).says("in ../lib");
    assert_eq!(b.read("version"), "2\n");
}

#[test]
fn a_branch_that_cannot_move_takes_the_other_back() {
    let (lab, lib) = with_lib("");
    let a = lab.enter("a");
    set_version(&a, "2\n");
    // The branch of lib is swapped first.
    lab.write(".git/refs/heads/main.lock", "");
    a.tabs(&["promote"]).fails();
    std::fs::remove_file(lab.path(".git/refs/heads/main.lock")).unwrap();
    assert_eq!(versions(&lab, &lib), ["1\n", "1\n"]);
    a.tabs(&["promote"]).ok();
    assert_eq!(versions(&lab, &lib), ["2\n", "2\n"]);
}

#[test]
fn a_kill_at_any_point_lands_both_or_neither() {
    let before = [
        "promote.queued",
        "promote.built",
        "promote.checked",
        "land.intended",
        "land.locked",
        "land.prepared",
        "together.prepared",
        "land.swapped",
        "together.swapped",
    ];
    let after =
        ["together.decided", "together.told", "switch.looked", "land.applied", "land.delivered", "together.closed"];
    let (lab, lib) = with_lib(SAME);
    let (a, mut version) = (lab.enter("a"), 1);
    for point in before.iter().chain(&after) {
        for next_command_in in [&lab.shared, &lib] {
            set_version(&a, &format!("{}\n", version + 1));
            a.cmd(TABS, &["promote"]).kill_at(point);
            next_command_in.tabs(&["status"]).ok();
            let expected = format!("{}\n", version + usize::from(after.contains(point)));
            assert_eq!(
                [&lab.shared, &lib].map(|place| place.git(&["show", "main:version"]) + "\n"),
                [&*expected; 2],
                "{point}"
            );
            lab.tabs(&["status"]).ok();
            lib.tabs(&["status"]).ok();
            assert_eq!(versions(&lab, &lib), [&*expected; 2], "{point}");
            a.tabs(&["promote"]).ok();
            version += 1;
            assert_eq!(versions(&lab, &lib), [&*format!("{version}\n"); 2], "{point}");
            assert_eq!(lib.git(&["rev-list", "--count", "main"]), version.to_string(), "{point}");
        }
    }
}

#[test]
fn tabs_that_name_the_repositories_in_opposite_orders_all_land() {
    let (lab, lib) = with_lib("");
    commit_more(&lib, ".tabs.toml", "[[repo]]\npath = \"../repo\"\n");
    lib.tabs(&["init"]).ok();
    let from_lib = |id: &str| {
        let owner = Owner::start();
        lab.tab_from(&lib.json(&["enter", id, "--pid", &owner.pid()]), owner)
    };
    let tabs = [lab.enter("a"), from_lib("b"), lab.enter("c"), from_lib("d")];
    for tab in &tabs {
        ["repo", "lib"]
            .iter()
            .for_each(|name| commit_more(&tab.at(tab.dir.with_file_name(name)), "log.md", &format!("- {}\n", tab.id)));
    }
    // The first holds one queue, and the second must wait for that one too.
    let first = tabs[0].cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("gate"));
    let second = tabs[1].cmd(TABS, &["promote"]).spawn();
    second.wait_to_say("waiting at place 2");
    first.finish().ok();
    second.finish().ok();
    all_at_once(&tabs[2..], |tab| tab.tabs(&["promote"]).ok());
    assert_eq!((lab.read("log.md").lines().count(), lab.read("log.md")), (5, lib.read("log.md")));
    lab.tabs(&["enter", "b"]).exit(3).says("belongs to");
}

#[test]
fn a_promote_is_undone_and_redone_in_both() {
    let (lab, lib) = with_lib(SAME);
    let a = lab.enter("a");
    set_version(&a, "2\n");
    a.tabs(&["promote", "--squash", "-m", "Both"]).ok();
    a.tabs(&["undo", "--dry-run"]).ok().says("in ../lib");
    for version in ["1\n", "2\n", "1\n"] {
        a.tabs(&["undo"]).ok();
        assert_eq!(versions(&lab, &lib), [version; 2]);
        assert_eq!(a.sh("cat version ../lib/version").out, "2\n2");
    }
    a.tabs(&["leave"]).exit(3).says("in ../lib");
    a.tabs(&["promote"]).ok();
    assert_eq!(versions(&lab, &lib), ["2\n", "2\n"]);

    append(&own_lib(&a), "log.md", "- named\n");
    a.tabs(&["promote", "-m", "Named", "../lib/log.md"]).ok();
    assert_eq!(lib.read("log.md"), "- old\n- named\n");
    a.tabs(&["undo"]).ok();
    assert_eq!((lib.read("log.md"), lab.read("version")), ("- old\n".to_owned(), "2\n".to_owned()));
}

#[test]
fn work_in_the_other_repository_keeps_the_tab_and_comes_back_with_it() {
    let (lab, lib) = with_lib("");
    let a = lab.enter("a");
    own_lib(&a).commit("done.txt", "done\n", "Done");
    own_lib(&a).write("draft.txt", "draft\n");
    assert_eq!(a.json(&["snapshot", "save"])["repos"][0]["files"].as_u64().map(|files| files > 0), Some(true));
    a.tabs(&["leave"]).exit(3).says("draft.txt) in ../lib");
    own_lib(&a).tabs(&["leave", "--force"]).ok().says("in ../lib, its unlanded commits");
    assert!(!lab.has("../repo.tabs"));
    for is_back in [true, false, true] {
        lab.tabs(&["--tab", "a", "undo"]).ok();
        assert_eq!([own_lib(&a).has("draft.txt"), own_lib(&a).has("done.txt"), a.has("README.md")], [is_back; 3]);
    }
    a.owner.kill();
    assert!(lib.tabs(&["gc"]).ok().out.contains("it ends with its tab"));
    assert!(lab.tabs(&["gc"]).ok().out.contains("in ../lib"));
    let again = lab.enter("a");
    assert_eq!(lib.json(&["status"])["tabs"][0]["liveness"], "alive");
    again.tabs(&["promote"]).ok();
    assert!(lib.has("done.txt"));
}

#[test]
fn the_guard_covers_the_other_repository() {
    let (lab, lib) = with_lib("");
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    let (shared, own) = (lib.dir.display(), own_lib(&a).path("version"));
    for place in [a.place.clone(), own_lib(&a)] {
        for file in [lib.path("version"), own_lib(&b).path("version")] {
            assert!(edit_denial(&place, file).unwrap().contains(own.to_str().unwrap()));
        }
        assert!(edit_denial(&place, lab.path("version")).is_some());
        assert_eq!([edit_denial(&place, &own), edit_denial(&place, a.path("version"))], [None, None]);
        assert!(shell_denial(&place, &format!("git -C {shared} reset --hard")).is_some());
        assert!(shell_denial(&place, &format!("echo x > {shared}/version")).is_some());
    }
    lib.write("version", "a person's\n");
    a.at(&lib.dir).try_git(&["reset", "--hard"]).fails();
    assert_eq!(lib.read("version"), "a person's\n");
    own_lib(&a).write("version", "mine\n");
    own_lib(&a).git(&["reset", "-q", "--hard"]);
    a.tabs(&["undo"]).ok();
    assert_eq!(own_lib(&a).read("version"), "mine\n");
}

#[test]
fn a_confined_tab_is_confined_there_too() {
    let (lab, _lib) = with_lib("");
    let (a, b) = (lab.enter_with("a", &["--only", "../lib/log.md"]), lab.enter_with("b", &["--only", "log.md"]));
    let denied = |tab: &Tab, file: &str| edit_denial(tab, file).is_some();
    assert_eq!([denied(&a, "../lib/log.md"), denied(&a, "../lib/version"), denied(&a, "log.md")], [false, true, true]);
    assert_eq!([denied(&b, "../lib/log.md"), denied(&b, "log.md")], [true, false]);
}

#[test]
fn a_repository_that_is_untrusted_or_out_of_reach_is_never_passed_over() {
    let lab = configured("", &[]);
    let lib = repository(&lab, "lib", "");
    commit_more(&lab, ".tabs.toml", LIB);
    let owner = Owner::start();
    let enter = || lab.tabs(&["enter", "a", "--json", "--pid", &owner.pid()]).ok();
    assert_eq!(enter().says("never trusted").json()["repos"], Value::Null);
    assert!(!lib.has(".git/tabs"));
    lab.tabs(&["trust"]).ok();
    let a = lab.tab_from(&enter().json(), Owner::start());
    set_version(&a, "2\n");
    lab.sh("mv ../lib ../away").ok();
    a.tabs(&["promote"]).fails().says("../lib");
    a.tabs(&["leave"]).fails();
    lab.sh("mv ../away ../lib").ok();
    a.tabs(&["promote"]).ok();

    lib.tabs(&["enter", "amber", "--pid", &owner.pid()]).ok();
    lab.tabs(&["enter", "amber", "--no-pid"]).exit(3).says("a tab amber of its own");
    assert_eq!(lab.json(&["enter", "--no-pid"])["id"], "birch");
}

#[test]
fn deeper_and_nested_repositories_keep_their_relative_paths() {
    let lab = Lab::with("apps/web", &[]);
    let config = "[[repo]]\npath = \"../../libs/core\"\n[[repo]]\npath = \"vendor/x\"\n[[check]]\nname = \"c\"\nrun = \"cmp vendor/x/version ../../libs/core/version\"\n";
    lab.write(".gitignore", "/vendor/\n");
    lab.commit(".tabs.toml", config, "Configure");
    let others = [repository(&lab, "libs/core", ""), repository(&lab, "apps/web/vendor/x", "")];
    lab.tabs(&["init"]).ok();
    let (_first, a) = (lab.enter("first"), lab.enter("a"));
    ["../../libs/core", "vendor/x"].iter().for_each(|way| a.at(way).commit("version", "2\n", "Version"));
    a.tabs(&["promote"]).ok();
    assert_eq!(others.each_ref().map(|other| other.read("version")), ["2\n", "2\n"]);
    a.tabs(&["leave"]).ok();
    assert!(!lab.has("../web.tabs/a"));
}

#[test]
fn a_tab_follows_a_move_of_all_its_repositories() {
    let lab = Lab::with("work/repo", &[]);
    lab.commit(".tabs.toml", &format!("{LIB}[worktree]\nspares = 0\n"), "Configure");
    repository(&lab, "work/lib", "");
    lab.tabs(&["init"]).ok();
    let a = lab.enter("a");
    set_version(&a, "2\n");
    lab.at(&lab.home).sh("mv work moved").ok();
    a.at(lab.home.join("moved/repo.tabs/a/repo")).tabs(&["promote"]).ok();
    assert_eq!(lab.at(&lab.home).sh("cat moved/repo/version moved/lib/version").out, "2\n2");
}

#[test]
fn an_agents_sandbox_gets_the_other_worktree_but_not_its_hooks() {
    let (lab, lib) = with_lib("");
    lab.tabs(&["init", "--agent", "claude", "--agent", "codex"]).ok();
    let a = lab.enter("a");
    let claude: Value = serde_json::from_str(&a.read(".claude/settings.local.json")).unwrap();
    let folders = claude["permissions"]["additionalDirectories"].as_array().unwrap();
    assert!(
        folders.contains(&json!(own_lib(&a).dir))
            && folders.contains(&json!(lib.path(".git")))
            && !folders.contains(&json!(lib.dir))
    );
    let hooks = lib.path(".git/hooks").display().to_string();
    assert!(claude["sandbox"]["filesystem"]["denyWrite"].as_array().unwrap().contains(&json!(format!("/{hooks}"))));
    assert!(a.read(".codex/config.toml").contains(&format!("\"{hooks}\" = \"read\"")));
    lab.tabs(&["uninstall"]).ok();
    assert!(!lab.has(".claude") && !lab.has(".codex"));
}

#[test]
fn a_leave_that_one_repository_refuses_removes_nothing() {
    let (lab, _lib) = with_lib("[snapshot]\nmax_file_mb = 1\n");
    let a = lab.enter("a");
    own_lib(&a).write("version", "mine\n");
    a.write("big.bin", vec![1; 2 << 20]);
    a.tabs(&["leave", "--force"]).exit(3).says("big.bin");
    assert_eq!(own_lib(&a).read("version"), "mine\n");
}

#[test]
fn a_promote_is_not_undone_in_one_repository_alone() {
    let (lab, lib) = with_lib("");
    let a = lab.enter("a");
    set_version(&a, "2\n");
    a.tabs(&["promote"]).ok();
    lib.tabs(&["undo"]).exit(3).says("goes together with");
    lab.sh("mv ../lib ../away").ok();
    lab.tabs(&["undo"]).exit(3).says("goes together with");
    lab.sh("mv ../away ../lib").ok();
    assert_eq!(versions(&lab, &lib), ["2\n"; 2]);
    lab.tabs(&["undo"]).ok();
    lib.tabs(&["undo"]).exit(3).says("goes together with");
    assert_eq!(versions(&lab, &lib), ["1\n"; 2]);
}

#[test]
fn work_in_a_repository_that_the_config_has_dropped_is_not_passed_over() {
    let (lab, lib) = with_lib("");
    let a = lab.enter("a");
    set_version(&a, "2\n");
    lab.commit(".tabs.toml", "[worktree]\nspares = 0\n", "Drop lib");
    ["promote", "leave"].iter().for_each(|verb| drop(a.tabs(&[verb]).exit(3).says("has no such [[repo]]")));
    assert_eq!(versions(&lab, &lib), ["1\n"; 2]);
    for place in [own_lib(&a), a.place.clone()] {
        ["promote", "leave"].iter().for_each(|verb| drop(place.tabs(&[verb]).ok()));
    }
    assert_eq!(versions(&lab, &lib), ["2\n"; 2]);
}

#[test]
fn a_release_branch_is_the_target_in_each_repository_that_has_it() {
    let (lab, lib) = with_lib("");
    [&lab.shared, &lib].iter().for_each(|place| drop(place.git(&["branch", "release"])));
    let a = lab.enter_with("a", &["--onto", "release"]);
    set_version(&a, "2\n");
    a.tabs(&["promote"]).ok();
    assert_eq!([&lab.shared, &lib].map(|place| place.git(&["show", "release:version"])), ["2"; 2]);
    assert_eq!(versions(&lab, &lib), ["1\n"; 2]);
    lab.git(&["branch", "other"]);
    lab.tabs(&["enter", "b", "--no-pid", "--onto", "other"])
        .ok()
        .says("work in ../lib lands on main, and not on other");
    lab.tabs(&["uninstall"]).ok().says("../lib keeps its hooks");
}
