//! Words one repository's status for people.

use crate::commands::{Block, Page, Table, TableRow, Tone};
use crate::git::Branch;
use crate::os::Liveness;
use crate::record::Site;
use crate::run::slot::{SlotUser, Slots};
use crate::status::{Condition, Overview, QueueEntry, Row};
use crate::util::text;

const HEADER: [&str; 15] = [
    "TAB", "STATE", "SEEN", "DIRTY", "DRAFTS", "AHEAD", "BEHIND", "UNREAD", "BRANCH", "TARGET", "PR", "PORT", "CLAIMS",
    "RUNS", "TASK",
];

/// The columns that a narrow screen does without, from the least needed on.
const OPTIONAL: [&str; 11] =
    ["PORT", "BRANCH", "BEHIND", "CLAIMS", "DRAFTS", "UNREAD", "RUNS", "TARGET", "PR", "DIRTY", "AHEAD"];

/// No more lines than this are about overlaps.
const MAX_OVERLAPS: usize = 10;

/// Adds the table and the lines below it. With `is_brief`, it leaves out those that ask nothing of a person.
pub fn render(overview: &Overview, is_brief: bool, page: &mut Page) {
    let mut tabs: Vec<&Row> = overview.tabs.iter().collect();
    tabs.sort_by_key(|row| row.needs.as_ref().map_or(Condition::Unknown, |_| row.activity));
    let rows = tabs.iter().flat_map(|row| rows(row, &overview.shared_branch)).collect();
    let optional = OPTIONAL.iter().filter_map(|name| HEADER.iter().position(|column| column == name)).collect();
    page.blocks.push(Block::Table(Table { header: HEADER.map(str::to_owned).into(), rows, optional }));

    // `top` has room only for the first few of these lines.
    if let Some(command) = overview.unfinished {
        page.line(format!("unfinished: a {command} in the shared tree holds up every promote"));
    }
    if !is_brief {
        queue_lines(&overview.queue).into_iter().for_each(|line| page.line(line));
        overview.slots.iter().filter_map(slot_line).for_each(|line| page.line(line));
    }
    for row in tabs.iter().filter(|row| row.activity != Condition::Conflicted) {
        if let Some(target) = row.target.as_ref().filter(|_| !row.conflicts.is_empty()) {
            page.line(format!("conflict: {} ({} with {target})", text::some_of(&row.conflicts), row.id));
        }
        row.unfinished.iter().for_each(|command| page.line(format!("unfinished: a {command} in tab {}", row.id)));
    }
    let mut overlaps: Vec<_> = overview.overlaps.iter().collect();
    overlaps.sort_by_key(|overlap| !overlap.conflict);
    for overlap in overlaps.iter().take(MAX_OVERLAPS) {
        let (verdict, path) = (if overlap.conflict { "conflict" } else { "overlap" }, overlap.path.to_string());
        page.line(format!("{verdict}: {} ({})", text::one_line(&path), text::some_of(&overlap.tabs)));
    }
    if let Some(rest) = overlaps.get(MAX_OVERLAPS..).filter(|rest| !rest.is_empty()) {
        let conflicts = text::count(rest.iter().filter(|overlap| overlap.conflict).count(), "conflict");
        page.line(format!("overlap: {} more, with {conflicts}; --json lists them all", rest.len()));
    }
    for pin in overview.pinned.iter().filter(|_| !is_brief) {
        let start = text::one_line(&pin.text.chars().take(200).collect::<String>());
        page.line(format!("pinned {}: {start}", pin.id.chars().take(8).collect::<String>()));
    }
    if overview.unread > 0 {
        let messages = text::count(overview.unread, "unread message");
        page.line(format!("inbox: {messages} for the person, who runs: tabs inbox"));
    }
}

/// Returns a tab's row, and one for each of its other repositories.
fn rows(row: &Row, shared_branch: &Branch) -> Vec<TableRow> {
    let tone = match row.activity {
        Condition::Waiting => Some(Tone::Urgent),
        Condition::Conflicted | Condition::Failed => Some(Tone::Bad),
        Condition::Done if row.needs.is_some() => Some(Tone::Good),
        Condition::Done | Condition::Idle => Some(Tone::Quiet),
        Condition::Working | Condition::Unknown => None,
    };
    let note = row.needs.as_ref().map(|need| (need.reason.clone(), need.command.clone()));
    let key = row.site.is_none().then(|| row.id.to_string());
    let mut rows = vec![TableRow { cells: cells(row, shared_branch).into(), tone, note, key }];
    for repo in &row.repos {
        let mut cells = cells(&repo.result, shared_branch);
        for (cell, _) in
            cells.iter_mut().zip(HEADER).filter(|(_, it)| ["STATE", "SEEN", "UNREAD", "PORT", "TASK"].contains(it))
        {
            cell.clear();
        }
        cells[0] = format!("  {}", repo.path);
        rows.push(TableRow { cells: cells.into(), ..TableRow::default() });
    }
    rows
}

fn state(row: &Row) -> String {
    match (&row.site, &row.liveness, row.activity) {
        (Some(site), ..) => format!("on {}", site.host),
        (_, liveness, Condition::Unknown) | (_, liveness @ Liveness::Dead, Condition::Idle) => {
            liveness.word().to_owned()
        }
        (_, Liveness::Dead, activity) => format!("{activity}, dead"),
        // What a hook has said may be long out of date.
        (_, Liveness::Unknown(_), activity @ (Condition::Working | Condition::Waiting | Condition::Idle)) => {
            format!("{activity}?")
        }
        (_, _, activity) => activity.to_string(),
    }
}

fn cells(row: &Row, shared_branch: &Branch) -> [String; HEADER.len()] {
    let number = |count: usize| if count == 0 { String::new() } else { count.to_string() };
    let runs = row.processes.iter().filter(|process| process.notable).map(|process| {
        let is_plain = process.reason.is_none() && process.waits_for.is_none();
        if is_plain { process.name.to_string() } else { format!("{} ({})", process.name, process.summary()) }
    });
    [
        Site::qualify(row.site.as_ref(), &row.id)
            + &row.alias.as_ref().map(|alias| format!(" ({alias})")).unwrap_or_default(),
        state(row),
        row.last_active.iter().map(|time| time.age().rough()).collect(),
        row.dirty.map_or("?".to_owned(), number),
        number(row.drafts),
        number(row.ahead),
        number(row.behind),
        number(row.unread),
        row.branch.iter().filter(|_| row.facts.has_named_branch).map(Branch::to_string).collect(),
        row.target.iter().filter(|target| *target != shared_branch).map(Branch::to_string).collect(),
        row.pr.iter().map(ToString::to_string).collect(),
        row.port.iter().map(ToString::to_string).collect(),
        row.claims.labels.join("; "),
        text::some_of(runs),
        row.task.clone().unwrap_or_default(),
    ]
}

/// Returns a line for each target's queue, and one for the last output of what it is running.
fn queue_lines(queue: &[QueueEntry]) -> Vec<String> {
    let name = |entry: &QueueEntry| entry.holder.tab.as_ref().map_or(format!("pid {}", entry.pid), ToString::to_string);
    let mut lines = Vec::new();
    for (index, first) in queue.iter().enumerate() {
        let is_same = |other: &&QueueEntry| other.holder.target == first.holder.target;
        if queue[..index].iter().any(|other| is_same(&other)) {
            continue;
        }
        let doing = first.running.as_ref().map(|check| match &check.waits_for {
            Some(slot) => format!(" ({} waits for the slot {slot})", check.name),
            None => format!(" ({}, {})", check.name, check.since.age().rough()),
        });
        let target = first.holder.target.as_ref().map(|target| format!(" for {target}")).unwrap_or_default();
        let rest = text::some_of(queue[index + 1..].iter().filter(is_same).map(name));
        let then = if rest.is_empty() { "" } else { ", then " };
        lines.push(text::one_line(&format!("queue{target}: {}{}{then}{rest}", name(first), doing.unwrap_or_default())));
        let output = first.running.iter().map(|check| &check.last_line).filter(|line| !line.is_empty());
        lines.extend(output.map(|line| format!("  {}", text::one_line(&line.chars().take(76).collect::<String>()))));
    }
    lines
}

fn slot_line(slots: &Slots) -> Option<String> {
    let name = |user: &SlotUser| user.tab.as_ref().map_or(user.name.clone(), |tab| format!("{tab} ({})", user.name));
    let [holders, waiting] = [&slots.holders, &slots.waiting].map(|users| text::some_of(users.iter().map(name)));
    let then = if waiting.is_empty() { "" } else { "; waiting: " };
    let line = format!("slot {}, {} of {}: {holders}{then}{waiting}", slots.name, slots.holders.len(), slots.limit);
    (!holders.is_empty() || !waiting.is_empty()).then_some(line)
}
