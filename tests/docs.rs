//! Keeps the manual equal to the program.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;

use crate::lab::Lab;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The help of a command and of all below it. Global options are shown once, at the top.
fn reference(lab: &Lab, words: &[&str]) -> String {
    let help: String = lab.tabs(&[words, &["--help"]].concat()).ok().out;
    let parts = help.split("\n\n").filter(|part| !part.starts_with("Global options:"));
    let own: Vec<&str> = parts.flat_map(str::lines).map(str::trim_end).filter(|line| !line.is_empty()).collect();
    // Commands stand indented under every heading but these.
    let is_list = |part: &&str| {
        !["Usage:", "Arguments:", "Options:", "Global options:", "Examples:"]
            .iter()
            .any(|other| part.starts_with(other))
    };
    let listed = help
        .split("\n\n")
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
#[cfg_attr(windows, ignore = "Windows keeps `leave` from removing the folder that the shell stands in")]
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

/// Lists the files below `folder` that have this extension.
fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = WalkDir::new(root().join(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// Lists the anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading.push_str(&words),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let (mut checked, mut broken) = (0, Vec::new());
    for page in files_in("docs", "md").into_iter().chain([root().join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) = event else {
                continue;
            };
            if link.contains("://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).iter().any(|found| found == anchor) {
                broken.push(format!("{}: {link}", page.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 0, "no links were found");
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

/// The guide runs the common refusals. The rare ones are only quoted, in the first column of its tables.
#[test]
fn the_source_has_every_message_that_the_guide_to_refusals_quotes() {
    let source: String = files_in("src", "rs").iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let guide = std::fs::read_to_string(root().join("docs/guides/refusals.md")).unwrap();
    let cells = guide.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let quotes: Vec<&str> = cells.flat_map(|cell| cell.split('"').skip(1).step_by(2)).collect();
    let parts = quotes.iter().flat_map(|quote| quote.split('…')).map(str::trim);
    let missing: Vec<&str> = parts.filter(|part| !source.contains(part)).collect();
    assert!(!quotes.is_empty(), "no quotations were found");
    assert!(missing.is_empty(), "no message says these any more: {missing:#?}");
}

#[test]
fn every_path_that_the_tour_names_exists() {
    let tour = std::fs::read_to_string(root().join("docs/tour.md")).unwrap();
    let quoted = tour.split('`').skip(1).step_by(2);
    let paths: Vec<&str> = quoted.filter(|text| text.ends_with(".rs") || text.ends_with('/')).collect();
    let is_missing = |path: &&&str| !root().join(path).exists() && !root().join("src").join(path).exists();
    assert!(!paths.is_empty(), "no paths were found");
    assert_eq!(paths.iter().filter(is_missing).collect::<Vec<_>>(), [] as [&&str; 0]);
}
