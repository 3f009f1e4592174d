//! `append` and `keys` apply wherever `tabs` merges.

use serde_json::{Value, json};

use super::{append, commit_more, configured, rule};
use crate::lab::{Lab, TABS, Tab, all_at_once};

/// Two tabs, of which the first has landed a line at the end of `log.md`.
fn after_one_has_landed(config: &str) -> (Lab, Tab, Tab) {
    let lab = configured(config, &[("log.md", "- old\n")]);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    commit_more(&a, "log.md", "- a\n");
    assert_eq!(a.json(&["promote"])["resolved"], json!([]));
    (lab, a, b)
}

fn by_append() -> Value {
    json!([{ "path": "log.md", "strategy": "append" }])
}

#[test]
fn sixteen_tabs_add_to_the_same_four_files_at_once() {
    let config =
        rule("*.json", "keys") + &rule("*.toml", "keys") + &rule("LIST.md", "append") + &rule("src/index.ts", "append");
    let lab = configured(
        &config,
        &[
            ("package.json", "{\n  \"scripts\": {\n    \"old\": \"x\"\n  }\n}\n"),
            ("Cargo.toml", "[features] # All of them.\nold = []\n\n[lib]\n"),
            ("LIST.md", "# List\n\n- old\n"),
            ("src/index.ts", "export * from './old';\n"),
        ],
    );
    let tabs: Vec<Tab> = (0..16).map(|number| lab.enter(&format!("t{number}"))).collect();
    for tab in &tabs {
        let id = &tab.id;
        tab.write("package.json", tab.read("package.json").replace("\"x\"", &format!("\"x\",\n    \"{id}\": \"y\"")));
        tab.write("Cargo.toml", tab.read("Cargo.toml").replace("old = []\n", &format!("old = []\n{id} = []\n")));
        append(tab, "LIST.md", &format!("- {id}\n"));
        tab.commit("src/index.ts", &format!("export * from './old';\nexport * from './{id}';\n"), id);
    }
    let answers = all_at_once(&tabs, |tab| tab.json(&["promote"]));
    let resolved = answers.iter().map(|answer| answer["resolved"].as_array().unwrap().len());
    assert_eq!(resolved.sum::<usize>(), 15 * 4);

    let order = lab.git(&["log", "--reverse", "--format=%s", "-16"]);
    let each = |entry: fn(&str) -> String| order.lines().map(entry).collect::<String>();
    let scripts = each(|id| format!(",\n    \"{id}\": \"y\""));
    assert_eq!(lab.read("package.json"), format!("{{\n  \"scripts\": {{\n    \"old\": \"x\"{scripts}\n  }}\n}}\n"));
    assert_eq!(
        serde_json::from_str::<Value>(&lab.read("package.json")).unwrap()["scripts"].as_object().unwrap().len(),
        17
    );
    let features: toml_edit::DocumentMut = lab.read("Cargo.toml").parse().unwrap();
    assert!(tabs.iter().all(|tab| features["features"].get(&tab.id).is_some()));
    assert!(lab.read("Cargo.toml").starts_with("[features] # All of them.\n"));
    assert_eq!(lab.read("LIST.md"), format!("# List\n\n- old\n{}", each(|id| format!("- {id}\n"))));
    assert_eq!(
        lab.read("src/index.ts"),
        format!("export * from './old';\n{}", each(|id| format!("export * from './{id}';\n")))
    );
    lab.assert_sound();
}

#[test]
fn every_kind_of_promote_merges_and_reports_it() {
    for way in ["commits", "squash", "file", "draft"] {
        let lab = configured(&rule("*.md", "Append"), &[("log.md", "- old\n")]);
        let (a, b) = (lab.enter("a"), lab.enter("b"));
        b.tabs(&["draft", "log.md"]).ok();
        commit_more(&a, "log.md", "- a\n");
        a.tabs(&["promote"]).ok();
        let flags: &[&str] = match way {
            "commits" => &[],
            "squash" => &["--squash", "-m", "B"],
            "file" => &["-m", "B", "log.md"],
            _ => &["-m", "B", "drafts/log.md"],
        };
        match way {
            "file" => append(&b, "log.md", "- b\n"),
            "draft" => append(&b.sidecar, "drafts/log.md", "- b\n"),
            _ => commit_more(&b, "log.md", "- b\n"),
        }
        let promote = [&["promote"], flags].concat();
        assert_eq!(b.json(&promote)["resolved"], by_append(), "{way}");
        assert_eq!(b.json(&promote)["commits"], 0, "{way}");
        assert_eq!(lab.read("log.md"), "- old\n- a\n- b\n", "{way}");
        b.tabs(&["sync"]).ok();
        b.tabs(&["leave"]).ok();
    }
}

#[test]
fn sync_merges_commits_edits_and_drafts() {
    let lab = configured(&rule("log.md", "append"), &[("log.md", "- old\n")]);
    let [a, committed, edited, both, drafted] = ["a", "c", "e", "b", "d"].map(|id| lab.enter(id));
    drafted.tabs(&["draft", "log.md"]).ok();
    append(&drafted.sidecar, "drafts/log.md", "- draft\n");
    [&committed, &both].iter().for_each(|tab| commit_more(tab, "log.md", "- commit\n"));
    [&edited, &both].iter().for_each(|tab| append(tab, "log.md", "- edit\n"));
    commit_more(&a, "log.md", "- a\n");
    a.tabs(&["promote"]).ok();
    for (tab, added) in
        [(&committed, "- commit\n"), (&edited, "- edit\n"), (&both, "- commit\n- edit\n"), (&drafted, "")]
    {
        assert_eq!(tab.json(&["sync"])["resolved"], by_append(), "{}", tab.id);
        assert_eq!(tab.read("log.md"), format!("- old\n- a\n{added}"));
    }
    assert_eq!(both.git(&["diff", "--numstat"]), "1\t0\tlog.md");
    assert_eq!(drafted.sidecar.read("drafts/log.md"), "- old\n- a\n- draft\n");
    assert_eq!(lab.git(&["stash", "list"]), "");
    edited.tabs(&["undo"]).ok();
    assert_eq!(edited.read("log.md"), "- old\n- edit\n");
}

#[test]
fn a_sync_that_stops_at_a_real_conflict_goes_on_with_the_strategies() {
    let name = "we ird/[1] 100% \"l\u{f6}g\".md";
    let lab = configured(&rule("**/*.md", "append"), &[(name, "- old\n")]);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    for tab in [&a, &b] {
        tab.write("src/b.txt", &tab.id);
        commit_more(tab, name, &format!("- {}\n", tab.id));
    }
    b.commit(name, "- first\n- old\n- b\n", "Second");
    a.commit(name, "- top\n- old\n- a\n", "Second");
    a.tabs(&["promote"]).ok();
    append(&b, name, "- edit\n");
    let stopped = b.tabs(&["sync", "--json"]).exit(6).says("by append");
    assert_eq!(stopped.json()["paths"], json!(["src/b.txt"]));
    assert!(stopped.json()["error"]["hint"].as_str().unwrap().contains("tabs sync --continue"));
    b.tabs(&["sync", "--continue"]).exit(6);
    b.write("src/b.txt", "both");
    b.git(&["add", "src/b.txt"]);
    b.tabs(&["sync", "--continue"]).ok().says("by append");
    assert_eq!(b.read(name), "- top\n- first\n- old\n- a\n- b\n- edit\n");
    assert_eq!(b.json(&["promote"])["commits"], 2);
}

#[test]
fn a_key_with_two_values_conflicts_even_where_git_would_merge() {
    let lab = configured(&rule("*.json", "keys"), &[("a.json", "{\n\"x\": 0,\n\"y\": 0,\n\"z\": 0\n}\n")]);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    a.commit("a.json", "{\n\"k\": 1,\n\"x\": 0,\n\"y\": 0,\n\"z\": 0\n}\n", "A");
    b.commit("a.json", "{\n\"x\": 0,\n\"y\": 0,\n\"k\": 2,\n\"z\": 0\n}\n", "B");
    assert_eq!(lab.json(&["status"])["overlaps"][0]["conflict"], true);
    a.tabs(&["promote"]).ok();
    b.tabs(&["promote"]).exit(6).says("in a.json, the two sides disagree about k");
    b.tabs(&["sync"]).exit(6);
    assert!(b.read("a.json").contains("<<<<<<<"));
    assert_eq!(lab.head(), a.head());
}

#[test]
fn a_changed_line_or_a_broken_file_is_an_ordinary_conflict() {
    let lab =
        configured(&(rule("log.md", "append") + &rule("a.json", "keys")), &[("log.md", "- old\n"), ("a.json", "{}\n")]);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    lab.commit(".gitattributes", "log.md merge=union\n", "Union");
    a.write("a.json", "{\"a\": 1}\n");
    a.commit("log.md", "- one\n", "A");
    b.write("a.json", "{\"b\": 1\n");
    b.commit("log.md", "- other\n", "B");
    a.tabs(&["promote"]).ok();
    assert_eq!(b.tabs(&["promote", "--json"]).exit(6).json()["paths"], json!(["a.json", "log.md"]));
    b.tabs(&["sync"]).exit(6).says("does not parse");
    assert_eq!(b.git(&["diff", "--name-only", "--diff-filter=U"]), "a.json\nlog.md");
}

#[test]
fn the_hint_has_the_lines_that_would_have_settled_a_conflict() {
    let name = "odd [\"*\"].json";
    let lab = configured("", &[("log.md", "- old\n"), (name, "{}\n")]);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    for tab in [&a, &b] {
        tab.write(name, format!("{{\"{}\": 1}}\n", tab.id));
        commit_more(tab, "log.md", &format!("- {}\n", tab.id));
    }
    a.tabs(&["promote"]).ok();
    let answer = b.tabs(&["promote", "--json"]).exit(6).json();
    let hint = answer["error"]["hint"].as_str().unwrap();
    assert!(hint.contains(&rule("log.md", "append")), "{hint}");
    let lines =
        hint.lines().filter(|line| ["[[merge]]", "paths", "strategy"].iter().any(|start| line.starts_with(start)));
    append(&lab, ".tabs.toml", &lines.map(|line| format!("{line}\n")).collect::<String>());
    b.tabs(&["promote"]).ok().says("merged log.md by append").says("by keys");
    assert_eq!(lab.read(name), "{\"a\": 1, \"b\": 1}\n");
}

#[test]
fn the_last_matching_entry_counts() {
    let (_lab, _a, b) = after_one_has_landed(&(rule("*.md", "append") + &rule("log.md", "git")));
    commit_more(&b, "log.md", "- b\n");
    b.tabs(&["promote"]).exit(6);
}

#[test]
fn a_renamed_file_merges_under_its_new_name() {
    let lab = configured(&rule("**/*.md", "append"), &[("log.md", "- 1\n- 2\n- 3\n- 4\n- 5\n")]);
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    a.git(&["mv", "log.md", "src/news.md"]);
    commit_more(&a, "src/news.md", "- a\n");
    commit_more(&b, "log.md", "- b\n");
    a.tabs(&["promote"]).ok();
    b.tabs(&["promote"]).ok();
    assert_eq!(lab.read("src/news.md"), "- 1\n- 2\n- 3\n- 4\n- 5\n- a\n- b\n");
}

#[test]
fn unpark_status_and_undo_go_by_the_strategies() {
    let (lab, a, b) = after_one_has_landed(&rule("log.md", "append"));
    append(&b, "log.md", "- b\n");
    append(&a, "log.md", "- more\n");
    assert_eq!(lab.json(&["status"])["overlaps"], json!([{ "path": "log.md", "tabs": ["a", "b"], "conflict": false }]));
    a.git(&["checkout", "-q", "log.md"]);
    b.tabs(&["park"]).ok();
    b.tabs(&["sync"]).ok();
    assert_eq!(b.json(&["unpark"])["resolved"], by_append());
    b.git(&["commit", "-qam", "B"]);
    b.tabs(&["promote"]).ok();
    let log = lab.json(&["log"]);
    let first = log["events"].as_array().unwrap().iter().find(|event| event["kind"] == "promote").unwrap();
    a.tabs(&["undo", first["id"].as_str().unwrap()]).ok();
    assert_eq!(lab.read("log.md"), "- old\n- b\n");
    a.tabs(&["promote"]).ok();
    assert_eq!(lab.read("log.md").lines().count(), 3);
}

#[test]
fn pull_merges_what_a_colleague_has_pushed() {
    for (flags, merged) in
        [(&["pull"][..], "- old\n- here\n- there\n"), (&["pull", "--rebase"], "- old\n- there\n- here\n")]
    {
        let lab = configured(&rule("log.md", "append"), &[("log.md", "- old\n")]);
        lab.git(&["clone", "-q", "--bare", ".", "../origin.git"]);
        lab.git(&["remote", "add", "origin", "../origin.git"]);
        lab.git(&["clone", "-q", "../origin.git", "../other"]);
        let other = lab.at("../other");
        commit_more(&other, "log.md", "- there\n");
        other.git(&["push", "-q"]);
        commit_more(&lab, "log.md", "- here\n");
        assert_eq!(lab.json(flags)["resolved"], by_append());
        assert_eq!(lab.read("log.md"), merged);
    }
}

#[test]
fn a_wrong_entry_is_explained() {
    for (config, complaint) in [
        (rule("a", "union"), "is no strategy; use \"append\""),
        ("[[merge]]\npath = [\"a\"]\n".to_owned(), "did you mean `paths`"),
        ("[[folder]]\npath = \" \"\n".to_owned(), "name a folder"),
        ("[steps.step]\nupdate_counter = true\n".to_owned(), "no counter_file"),
    ] {
        let lab = Lab::new();
        lab.write(".tabs.toml", config);
        lab.cmd(TABS, &["status"]).run().exit(1).says(complaint);
    }
}

#[test]
fn a_line_that_has_landed_by_name_does_not_land_again_once_it_is_edited() {
    let lab = configured(&rule("log.md", "append"), &[("log.md", "- old\n")]);
    let [a, follows, stays] = ["a", "b", "c"].map(|id| lab.enter(id));
    commit_more(&a, "log.md", "- a\n");
    a.tabs(&["promote"]).ok();
    stays.commit("other.txt", "other\n", "Unlanded");
    for tab in [&follows, &stays] {
        append(tab, "log.md", &format!("- {} tpyo\n", tab.id));
        let behind = tab.json(&["promote", "-m", "Log", "log.md"])["behind"].clone();
        assert_eq!(behind.is_null(), tab.id == follows.id);
        tab.write("log.md", tab.read("log.md").replace(&format!("{} tpyo", tab.id), &format!("{} typo", tab.id)));
    }
    stays.tabs(&["sync"]).exit(6).says("would land again in log.md");
    [&follows, &stays].iter().for_each(|tab| drop(tab.git(&["commit", "-qam", "Correct it"])));
    stays.tabs(&["promote"]).exit(6).says("git rebase --autostash main");
    follows.tabs(&["promote"]).ok();
    assert_eq!(lab.read("log.md"), "- old\n- a\n- b typo\n- c tpyo\n");
}
