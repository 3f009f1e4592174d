//! Finds the values in a command's output that change from run to run.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Each named group matches one kind of value. Where two could match at one place, the first wins.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"(?<snapshot>\b\d{8}-\d{6}-\d{6}\b)",
        r"(?<time>\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?(?:\.\d+)?Z?)",
        r"(?<duration>\b\d+(?:\.\d+)? ?m?s\b)",
        r"(?<pid>\bpid \d+)",
        r"(?<port>\b(?:ports? |TABS_PORT=)\d+(?:-\d+)?|\b[23]\d{3}0\b)",
        r"(?<commit>\b[0-9a-f]{7,40}\b)",
    ];
    Regex::new(&kinds.join("|")).unwrap()
});

/// Names the kind of value that was matched.
fn kind(found: &Captures) -> &'static str {
    VARYING.capture_names().flatten().find(|name| found.name(name).is_some()).unwrap()
}

/// Replaces each varying value with the name of its kind, as in `[commit]`.
pub fn with_placeholders(text: &str) -> String {
    VARYING.replace_all(text, |found: &Captures| format!("[{}]", kind(found))).into_owned()
}

/// Tells whether a line says what a command is waiting for. It is printed only when the machine is slow.
pub fn is_about_waiting(line: &str) -> bool {
    line.starts_with("waiting for ")
}

/// Returns the form in which two outputs are compared. A table's padding follows its values, so that is masked too.
pub fn masked(text: &str) -> String {
    static PADDING: LazyLock<Regex> = LazyLock::new(|| Regex::new("  +").unwrap());
    PADDING.replace_all(&with_placeholders(text), "  ").into_owned()
}

/// Pairs the ids that a guide shows with those of this run, so that a command can use an id that an earlier one printed.
#[derive(Default)]
pub struct Examples {
    real_by_shown: BTreeMap<String, String>,
}

impl Examples {
    /// Pairs the ids in one command's output by their order, wherever both texts have equally many of a kind.
    pub fn learn(&mut self, shown: &str, printed: &str) {
        for name in ["snapshot", "commit", "pid"] {
            let [shown, printed]: [Vec<String>; 2] = [shown, printed].map(|text| {
                VARYING.captures_iter(text).filter_map(|found| Some(found.name(name)?.as_str().to_owned())).collect()
            });
            if shown.len() == printed.len() {
                self.real_by_shown.extend(shown.into_iter().zip(printed));
            }
        }
    }

    /// Replaces the guide's ids with this run's.
    pub fn to_real(&self, text: &str) -> String {
        translate(text, |id| self.real_by_shown.get(id))
    }

    /// Replaces this run's ids with the guide's, so that rewritten output agrees with the rest of the guide.
    pub fn to_shown(&self, text: &str) -> String {
        translate(text, |id| self.real_by_shown.iter().find(|(_, real)| *real == id).map(|(shown, _)| shown))
    }
}

/// Replaces each varying value for which `other` has a counterpart.
fn translate<'a>(text: &str, other: impl Fn(&str) -> Option<&'a String>) -> String {
    let replace = |found: &Captures| other(&found[0]).cloned().unwrap_or_else(|| found[0].to_owned());
    VARYING.replace_all(text, replace).into_owned()
}
