//! Messages, and the board on a terminal.

use serde_json::Value;

use crate::lab::{Lab, Tab, all_at_once};

fn texts(tab: &Tab, flags: &[&str]) -> Vec<String> {
    let messages: Value = tab.json(&[&["inbox"], flags].concat())["messages"].take();
    messages
        .as_array()
        .unwrap()
        .iter()
        .map(|message| format!("{} {}", message["from"], message["text"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_message_reaches_its_readers_once() {
    let lab: Lab = Lab::new();
    let [a, b, c] = ["a", "b", "c"].map(|id| lab.enter_with(id, &["--sidecar-only"]));
    a.tabs(&["say", "皆さんへ"]).ok();
    lab.tabs(&["say", "--to", "b", "only", "you"]).ok();
    a.tabs(&["say", "--to", "nobody", "x"]).exit(1);
    a.tabs(&["say", &"x".repeat(20_000)]).exit(2).says("16 KiB");
    assert_eq!(texts(&b, &[]), ["\"a\" 皆さんへ", "null only you"]);
    assert_eq!(
        [texts(&a, &[]), texts(&b, &[]), texts(&b, &["--all"]), texts(&c, &[]), texts(&lab.enter("late"), &[])]
            .map(|all| all.len()),
        [0, 0, 2, 1, 0]
    );
    all_at_once(0..20, |index| a.tabs(&["say", &index.to_string()]).ok());
    assert_eq!(texts(&c, &[]).len(), 20);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn other_tabs_text_cannot_drive_the_terminal_and_the_table_fits_it() {
    let lab: Lab = Lab::new();
    let hostile: String = format!("\u{1b}]0;x\u{7}\r\n\u{9b}2J{}", "長い題名".repeat(30));
    let (a, b): (Tab, Tab) = (lab.enter_with("a", &["--task", &hostile]), lab.enter("b"));
    a.tabs(&["say", &hostile]).ok();
    let inbox: String = b.tabs(&["inbox"]).ok().out;
    assert!(inbox.contains("tab a says: \"") && !inbox.contains(char::is_control), "{inbox}");

    let shown: String =
        lab.cmd("script", &["-qec", "stty cols 80; tabs status", "/dev/null"]).env("NO_COLOR", "1").run().ok().out;
    let width = |line: &str| line.chars().map(|c| if c >= '\u{3000}' { 2 } else { 1 }).sum::<usize>();
    assert_eq!(shown.lines().count(), 3);
    assert!(
        shown.lines().all(|line| width(line) <= 80 && !line.contains(char::is_control)) && shown.contains('…'),
        "{shown}"
    );
    lab.tabs(&["top"]).exit(2).says("needs a terminal");
}
