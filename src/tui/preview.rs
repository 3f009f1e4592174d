//! Loads what is shown of the selected tab.

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use serde_json::{Value, json};

use super::board::BoardTab;
use super::draw::colour;
use super::runner::{Answer, Invocation};
use crate::commands::Call;
use crate::util::text;
use crate::util::time::Timestamp;

/// A side of a tab that can be shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Diff,
    Commits,
    Output,
    Messages,
}

impl View {
    /// Lists them with their titles, in the order of their keys.
    pub const ALL: [(Self, &str); 4] =
        [(Self::Diff, "diff"), (Self::Commits, "commits"), (Self::Output, "output"), (Self::Messages, "messages")];

    /// Tells whether its newest lines are its last, so that it opens at its end.
    pub fn is_log(self) -> bool {
        matches!(self, Self::Output | Self::Messages)
    }
}

/// Says which preview is wanted.
#[derive(Clone)]
pub struct Wanted {
    pub tab: BoardTab,
    pub view: View,
}

fn plain(line: &str) -> String {
    text::printable(&line.trim_end_matches('\r').replace('\t', "    "))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn problems(answer: &Answer) -> Vec<Line<'static>> {
    let all = answer.error.iter().map(|error| &error.message).chain(&answer.warnings);
    all.map(|problem| Line::styled(text::one_line(problem), colour(Color::Yellow))).collect()
}

/// Runs the commands that the view needs, and returns its lines.
pub fn load(call: &Call, Wanted { tab, view }: &Wanted) -> Vec<Line<'static>> {
    let (lines, nothing) = match view {
        View::Diff => (diff(call, tab), "no changes"),
        View::Commits => (commits(call, tab), "no commits to land"),
        View::Output => (output(call, tab), "no jobs, and no failed check"),
        View::Messages => (messages(call, tab), "no messages"),
    };
    if lines.is_empty() { vec![Line::from(nothing).dim()] } else { lines }
}

fn diff(call: &Call, tab: &BoardTab) -> Vec<Line<'static>> {
    let answer = Invocation::new("diff", Some(&tab.id), json!({})).look(call);
    let (mut lines, mut is_header) = (problems(&answer), false);
    for line in word(&answer.json["diff"]).lines() {
        is_header = line.starts_with("diff --git ") || is_header && !line.starts_with("@@");
        let style = match line.bytes().next() {
            // The first line of a header has the names already.
            _ if is_header && ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) => continue,
            _ if is_header => Style::new().bold(),
            Some(b'+') => colour(Color::Green),
            Some(b'-') => colour(Color::Red),
            Some(b'@') => colour(Color::Cyan),
            _ => Style::new(),
        };
        lines.push(Line::styled(plain(line), style));
    }
    lines
}

fn commits(call: &Call, tab: &BoardTab) -> Vec<Line<'static>> {
    let answer = Invocation::new("diff", Some(&tab.id), json!({ "stat": true })).look(call);
    let mut lines = problems(&answer);
    for commit in list(&answer.json["commits"]) {
        let id = Span::styled(word(&commit["id"]).chars().take(10).collect::<String>(), colour(Color::Yellow));
        let repo = commit["repo"].as_str().map(|repo| format!(" ({repo})")).unwrap_or_default();
        lines.push(Line::from(vec![id, plain(&format!(" {}{repo}", word(&commit["subject"]))).into()]));
    }
    lines.extend(word(&answer.json["diff"]).lines().map(|line| Line::from(plain(line)).dim()));
    lines
}

/// Lists the end of each job's output, and then that of the checks which the tab has failed.
fn output(call: &Call, tab: &BoardTab) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let mut add = |title: String, output: &str| {
        lines.push(Line::from(plain(&title)).bold());
        let output = text::without_styles(output);
        // A progress line is written over after each carriage return.
        lines.extend(output.lines().map(|line| Line::from(plain(line.rsplit('\r').next().unwrap_or(line)))));
    };
    let mut jobs: Vec<_> = tab.processes.iter().filter(|process| process.state.is_some()).collect();
    jobs.sort_by_key(|job| (job.has_failed, job.reason.is_none()));
    for job in jobs {
        let answer = Invocation::new("logs", Some(&tab.id), json!({ "name": job.name })).look(call);
        let state = job.reason.as_ref().or(job.state.as_ref()).map_or("", String::as_str);
        add(format!("{} {} ({state})", job.kind, job.name), word(&answer.json["output"]));
    }
    if let Some(failed) = &tab.failed_check {
        let report = failed["run"].as_str().map(|run| Invocation::new("check", None, json!({ "report": run })));
        let report = report.map(|report| report.look(call).json).unwrap_or_default();
        let outputs: Vec<&str> = list(&report["checks"]).filter_map(|check| check["output"].as_str()).collect();
        let output = if outputs.is_empty() { word(&failed["message"]).to_owned() } else { outputs.join("\n") };
        add("the last check".to_owned(), &output);
    }
    lines
}

/// Lists what the tab has been sent, and what it has written to the person.
fn messages(call: &Call, tab: &BoardTab) -> Vec<Line<'static>> {
    let [to_tab, to_person] =
        [Some(&tab.id), None].map(|id| Invocation::new("inbox", id, json!({ "all": true })).look(call));
    let from_tab = list(&to_person.json["messages"]).filter(|message| message["from"] == tab.id.as_str());
    let mut all: Vec<&Value> = list(&to_tab.json["messages"]).chain(from_tab).collect();
    all.sort_by_key(|message| word(&message["time"]));
    let mut lines = problems(&to_tab);
    for message in all {
        let from = message["from"].as_str().unwrap_or(if message["notice"] == true { "tabs" } else { "a person" });
        let age = Timestamp::try_from(word(&message["time"]).to_owned()).map(|time| time.age().rough());
        let heading = format!("{from} to {}, {} ago", message["to"].as_str().unwrap_or("all"), age.unwrap_or_default());
        lines.push(Line::from(plain(&heading)).bold());
        lines.extend(word(&message["text"]).lines().map(|line| Line::from(format!("  {}", plain(line)))));
    }
    lines
}
