//! Keeps check reports on disk. They are read field by field: what is malformed or inconsistent reads as unknown.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Rendered;
use super::report::{Execution, Report, unknown};
use crate::git::Oid;
use crate::os::files;
use crate::project::Project;
use crate::run::Reason;
use crate::util::error::{Error, Kind, Result};

const KEPT_REPORTS: usize = 200;

fn reports(project: &Project) -> PathBuf {
    project.state.check_reports()
}

/// Returns the file that names the run that last ran this check under this budget.
fn pointer(project: &Project, key: Oid, budget_ms: u64) -> PathBuf {
    project.state.latest_checks().join(format!("{key}-{budget_ms}"))
}

/// Stores a report, notes it as the latest for each check that ran, and removes the oldest reports.
pub fn keep(project: &Project, report: &Report, rendered: &Rendered) -> Result<()> {
    // Reports hold the checks' output.
    files::make_private_folder(&project.state.checks())?;
    files::write(&reports(project).join(format!("{}.json", report.run)), json!(rendered).to_string())?;
    for result in report.checks.iter().filter(|result| result.execution == Execution::Ran) {
        files::write(&pointer(project, result.key, result.budget_ms), &report.run)?;
    }
    let all = files::list(&reports(project))?;
    if all.len() > KEPT_REPORTS * 2 {
        all[..all.len() - KEPT_REPORTS].iter().try_for_each(|path| files::remove(path))?;
        let is_stale = |path: &&PathBuf| std::fs::read_to_string(path).is_ok_and(|run| load(project, &run).is_err());
        files::list(&project.state.latest_checks())?
            .iter()
            .filter(is_stale)
            .try_for_each(|path| files::remove(path))?;
    }
    Ok(())
}

fn load(project: &Project, run: &str) -> Result<Map<String, Value>, String> {
    let is_name = run.len() <= 64 && run.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let bytes = is_name.then(|| std::fs::read(reports(project).join(format!("{run}.json"))).ok()).flatten();
    let report: Map<String, Value> =
        serde_json::from_slice(&bytes.ok_or("its report is gone")?).map_err(|_| "its report is not a JSON object")?;
    if report.get("version") == Some(&json!(1)) {
        Ok(report)
    } else {
        Err("its report has an unknown version".to_owned())
    }
}

/// Reads how this check ended in `run`, provided that the report shows it verified under the same budget.
fn verified_reason(project: &Project, run: &str, key: &Value, budget_ms: &Value) -> Result<Reason, String> {
    let report = load(project, run)?;
    let checks = report.get("checks").and_then(Value::as_array).ok_or("its report has no list of checks")?;
    let ran: Vec<&Value> =
        checks.iter().filter(|check| check["key"] == *key && key.is_string() && check["execution"] == "ran").collect();
    ran.first().ok_or("its report does not show the check running")?;
    let check = ran
        .iter()
        .rfind(|check| check["budget_ms"] == *budget_ms && budget_ms.is_u64())
        .ok_or("it ran under another budget")?;
    let reason = Reason::deserialize(&check["reason"]).map_err(|_| "its report gives no known reason")?;
    match (check["verified"] == true, reason) {
        (true, Reason::Ok) => Ok(reason),
        (true, _) if report.get("verdict") == Some(&json!("failed")) => Ok(reason),
        (true, _) => Err("its report's verdict contradicts the check".to_owned()),
        (false, _) => Err("the run that it came from is not verified".to_owned()),
    }
}

/// Finds the last run of a check, and how the check ended. The error says why a result that exists cannot be relied on.
pub fn earlier_result(project: &Project, key: Oid, budget_ms: u64) -> Result<Option<(String, Reason)>, String> {
    let Some(run) = files::read_text(&pointer(project, key, budget_ms)).map_err(|_| "its record is unreadable")? else {
        return Ok(None);
    };
    verified_reason(project, &run, &json!(key), &json!(budget_ms)).map(|reason| Some((run, reason)))
}

type Shape = fn(&Value) -> bool;

const RESULT_FIELDS: &[(&str, Shape)] = &[
    ("name", Value::is_string),
    ("index", Value::is_u64),
    ("key", Value::is_string),
    ("budget_ms", Value::is_u64),
    ("budget_source", Value::is_string),
    ("execution", |value| value == "ran" || value == "reused"),
    ("verified", Value::is_boolean),
];

/// Replaces a field with `"unknown"`, and notes why under `doubts`.
fn doubt(object: &mut Map<String, Value>, field: &str, why: &str) {
    object.insert(field.to_owned(), json!("unknown"));
    let mut doubts = object.get("doubts").and_then(Value::as_object).cloned().unwrap_or_default();
    doubts.insert(field.to_owned(), json!(why));
    object.insert("doubts".to_owned(), doubts.into());
}

fn require_shapes(object: &mut Map<String, Value>, shapes: &[(&str, Shape)]) {
    for (field, fits) in shapes {
        if !object.get(*field).is_some_and(fits) {
            doubt(object, field, "it is missing or malformed");
        }
    }
}

fn validate_results(project: &Project, list: Option<&mut Value>, more: &[(&str, Shape)]) {
    for result in list.and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(object) = result.as_object_mut() else {
            *result = unknown("it is not an object");
            continue;
        };
        require_shapes(object, &[RESULT_FIELDS, more].concat());
        if object["execution"] != "ran" {
            let source = object.get("source_run").and_then(Value::as_str).unwrap_or_default();
            if let Err(why) = verified_reason(project, source, &object["key"], &object["budget_ms"]) {
                doubt(object, "verified", &why);
            }
        }
    }
}

/// Reads a stored report, by default the newest. Fields that cannot be trusted read as `"unknown"`.
pub fn show(project: &Project, run: Option<&str>) -> Result<Rendered> {
    let names = files::list(&reports(project))?
        .into_iter()
        .filter_map(|path| files::name_of(&path).strip_suffix(".json").map(str::to_owned));
    let missing = || Error::new(Kind::NotFound, "there is no such report").hint("`tabs check` makes one");
    let run = names.rev().find(|name| run.is_none_or(|run| run == name)).ok_or_else(missing)?;
    let mut report = load(project, &run).unwrap_or_else(|why| {
        let mut report = Rendered::new();
        doubt(&mut report, "report", &why);
        report
    });
    report.insert("run".to_owned(), json!(run));
    require_shapes(
        &mut report,
        &[
            ("verdict", |value| value == "passed" || value == "failed"),
            ("checks", Value::is_array),
            ("plan_digest", Value::is_string),
        ],
    );
    validate_results(project, report.get_mut("checks"), &[("reason", |value| Reason::deserialize(value).is_ok())]);
    if report["verdict"] == "passed"
        && report["checks"].as_array().is_none_or(|checks| checks.iter().any(|check| check["reason"] != "ok"))
    {
        doubt(&mut report, "verdict", "the checks do not bear it out");
    }
    match report.get_mut("timeouts").map(Value::as_object_mut) {
        Some(Some(timeouts)) => {
            require_shapes(
                timeouts,
                &[("total", Value::is_u64), ("dropped", Value::is_u64), ("entries", Value::is_array)],
            );
            validate_results(
                project,
                timeouts.get_mut("entries"),
                &[("plan_digest", Value::is_string), ("source_run", Value::is_string)],
            );
        }
        Some(None) => doubt(&mut report, "timeouts", "it is not an object"),
        None => {}
    }
    // Doubts add to a report that was already full, and then the detail gives way.
    for optional in ["timeouts", "checks"] {
        if json!(report).to_string().len() > 64 << 10 {
            doubt(&mut report, optional, "it is too large to show");
        }
    }
    Ok(report)
}
