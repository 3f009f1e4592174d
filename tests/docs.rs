//! Keeps the manual equal to the program.

use std::path::{Path, PathBuf};

use crate::lab::Lab;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The help of a command and of all below it. Global options are shown once, at the top.
fn reference(lab: &Lab, words: &[&str]) -> String {
    let help: String = lab.tabs(&[words, &["--help"]].concat()).ok().out;
    let parts = help
        .split(
            "

",
        )
        .filter(|part| !part.starts_with("Global options:"));
    let own: Vec<&str> = parts.flat_map(str::lines).map(str::trim_end).filter(|line| !line.is_empty()).collect();
    // Commands stand indented under every heading but these.
    let is_list = |part: &&str| {
        !["Usage:", "Arguments:", "Options:", "Global options:", "Examples:"]
            .iter()
            .any(|other| part.starts_with(other))
    };
    let listed = help
        .split(
            "

",
        )
        .filter(is_list)
        .flat_map(str::lines)
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below: String =
        listed.filter(|name| *name != "help").map(|name| reference(lab, &[words, &[name]].concat())).collect();
    format!("\n### {}\n\n```text\n{}\n```\n{below}", [&["tabs"], words].concat().join(" "), own.join("\n"))
}

#[test]
fn the_command_reference_equals_the_help() {
    let path: PathBuf = root().join("docs/commands.md");
    let page: String = std::fs::read_to_string(&path).unwrap();
    let expected: String =
        format!("{}## Reference\n{}", page.split("## Reference\n").next().unwrap(), reference(&Lab::new(), &[]));
    if std::env::var_os("TABS_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(page == expected, "docs/commands.md was out of date; TABS_UPDATE_DOCS=1 rewrites it");
}

#[test]
fn the_quick_start_in_the_readme_works() {
    let readme: String = std::fs::read_to_string(root().join("README.md")).unwrap();
    let section = readme.split_once("## Getting started\n").unwrap().1;
    let script = section.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let lab: Lab = Lab::new();
    // Read from stdin, so that this shell owns the tab as a terminal's would.
    lab.cmd("sh", &["-e"]).stdin(script).run().ok();
    assert_eq!(
        (lab.git(&["log", "-1", "--format=%s"]).as_str(), lab.read("notes.txt").as_str()),
        ("STEP 1 fix the parser", "fixed\n")
    );
    assert_eq!(lab.json(&["status"])["tabs"], serde_json::json!([]));
}
