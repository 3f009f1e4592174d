//! `tabs verify`, and the recipes in the manual.

use serde_json::Value;

use super::{draw, pair};
use crate::lab::server::{colleague, published};
use crate::lab::{Lab, Tab};

fn empty_commit(lab: &Lab, message: &str) {
    lab.git(&["commit", "-q", "--allow-empty", "-m", message]);
}

#[test]
fn it_names_both_commits_and_only_duplicates_in_the_range() {
    let lab: Lab = Lab::new();
    for subject in ["STEP 1 old", "STEP 1 old twin", "STEP 2-4 three", "Revert \"STEP 2\"", "STEP 5"] {
        empty_commit(&lab, subject);
    }
    lab.tabs(&["verify", "HEAD~3..HEAD"]).ok().says("3 commits");
    empty_commit(&lab, "feat: ＳＴＥＰ　３ again");
    let found: Value = lab.tabs(&["--json", "verify", "HEAD~1.."]).exit(3).json();
    let subjects = [0, 1].map(|index| &found["duplicates"][0]["commits"][index]["subject"]);
    assert_eq!(
        (&found["duplicates"][0]["number"], subjects),
        (&3.into(), [&"STEP 2-4 three".into(), &"feat: ＳＴＥＰ　３ again".into()])
    );
    lab.tabs(&["verify", "HEAD"]).exit(3).says("step 1, step 3");
    lab.tabs(&["verify", "HEAD", "--follow-ups"]).ok();
    lab.git(&["commit", "-q", "--amend", "--allow-empty", "-m", "STEP 3 more\r\n\r\ncontinues:  STEP 3\r\n"]);
    lab.tabs(&["verify", "HEAD~1..HEAD"]).ok();

    lab.sh("git checkout -q -b side HEAD~2 && git commit -q --allow-empty -m 'STEP 5 on the side'").ok();
    lab.tabs(&["verify", "main..side", "--follow-ups"]).exit(3).says("step 5");
}

#[test]
fn what_it_cannot_see_it_does_not_pass() {
    let lab: Lab = Lab::new();
    for range in ["main..nowhere", "--all", "README.md"] {
        lab.tabs(&["verify", "--", range]).exit(2).says("names no commits");
    }
    empty_commit(&lab, "STEP 1");
    lab.sh("git clone -q --depth 1 \"file://$PWD\" ../shallow").ok();
    let refused = lab.at("../shallow").tabs(&["verify", "HEAD"]).exit(1);
    let fetch: &str = refused.hint_after("hint: run `").split('`').next().unwrap();
    lab.at("../shallow").sh(&format!("{fetch} && tabs verify HEAD")).ok();
}

#[test]
fn one_tabs_many_commits_for_one_step_pass() {
    let (_origin, one, _): (Lab, Lab, Lab) = pair("");
    let a: Tab = one.enter("a");
    assert_eq!((draw(&a), draw(&a)), (1, 2));
    a.commit("x", "1", "STEP 1 begun");
    a.git(&["commit", "-q", "--amend", "-m", "STEP 1 reworded"]);
    a.commit("x", "2", "STEP 1-2 more\n\nSigned-off-by: Test <test@example.com>");
    a.tabs(&["promote"]).ok();
    a.write("y", "y");
    a.tabs(&["promote", "-m", "STEP 2 by name", "y"]).ok();
    assert_eq!(
        one.git(&["log", "-3", "--format=%s;%(trailers:key=Continues,separator=)"]),
        "STEP 2 by name;Continues: step 2\nSTEP 1-2 more;Continues: step 1\nSTEP 1 reworded;"
    );
    one.tabs(&["verify", "origin/main..main"]).ok();
}

#[test]
fn the_manuals_pre_receive_hook_rejects_a_second_clones_duplicate() {
    let lab: Lab = published();
    let manual: &str = include_str!("../../docs/remote.md");
    let recipe: &str = manual.split("```").find_map(|block| block.strip_prefix("sh\n#!")).unwrap();
    lab.write_executable("../origin.git/hooks/pre-receive", &format!("#!{recipe}"));
    lab.write("adr/0001-first.md", "");
    lab.commit(".tabs.toml", "[steps.adr]\nfiles = \"adr/*.md\"\n", "STEP 1 first");
    lab.git(&["push", "-q"]);

    let other: Lab = colleague(&lab);
    other.commit("x", "x", "STEP 1 second");
    other.try_git(&["push"]).fails().says("STEP 1 first").says("claimed more than once");
    other.git(&["commit", "-q", "--amend", "-m", "STEP 2 second"]);
    other.git(&["push", "-q"]);
    other.commit("adr/0001-twin.md", "", "A decision");
    other.try_git(&["push"]).fails().says("adr/0001-twin.md");
    other.git(&["push", "-q", "origin", "HEAD:refs/heads/topic"]);
}

#[test]
fn the_trailer_marks_a_reopened_step_and_never_hides_a_rivals_commit() {
    let (origin, one, two): (Lab, Lab, Lab) = pair("");
    let a: Tab = one.enter("a");
    assert_eq!(draw(&a), 1);
    origin.commit("x", "x", "STEP 1 from a clone with no hooks");
    origin.git(&["push", "-q"]);
    a.sh("tabs pull && tabs sync").ok();
    a.commit("a", "a", "STEP 1 its holder's");
    a.tabs(&["verify", "origin/main..HEAD"]).exit(3);
    a.tabs(&["leave", "--force"]).ok();

    let b: Tab = two.enter("b");
    b.sh("git fetch -q && tabs step claim 1 --reopen").ok();
    b.commit("b", "b", "STEP 1 follow-up");
    b.tabs(&["verify", "origin/main..HEAD"]).ok();
}

#[test]
fn files_with_one_number_are_found_before_their_branches_are_merged() {
    let lab: Lab = Lab::new();
    lab.write("adr/0001-old.md", "");
    lab.commit(".tabs.toml", "[steps.adr]\nfiles = \"adr/*.md\"\n", "Number them");
    lab.git(&["branch", "side"]);
    lab.git(&["mv", "adr/0001-old.md", "adr/0001-renamed.md"]);
    lab.commit("adr/0002-a.md", "", "A");
    lab.git(&["switch", "-q", "side"]);
    lab.commit("adr/0002-b.md", "", "B");
    assert_eq!(lab.tabs(&["verify", "main..side"]).exit(3).out, "adr 2:\n  adr/0002-a.md\n  adr/0002-b.md");
}
