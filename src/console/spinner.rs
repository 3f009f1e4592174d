//! Shows on a terminal's last line what long work is doing.

use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

use crate::util::text;

/// The work that is under way, oldest first. Only the newest has a line, as that is what the others wait for.
struct Ongoing {
    numbers: Vec<u64>,
    bar: Option<ProgressBar>,
}

fn ongoing() -> MutexGuard<'static, Ongoing> {
    static ONGOING: Mutex<Ongoing> = Mutex::new(Ongoing { numbers: Vec::new(), bar: None });
    ONGOING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Shows what the work with this number is doing, or with an empty text that it is over. Indicatif draws nothing unless
/// stderr is a terminal.
pub fn update(number: u64, text: &str) {
    let mut ongoing = ongoing();
    if text.is_empty() {
        ongoing.numbers.retain(|other| *other != number);
        return ongoing.bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }
    if !ongoing.numbers.contains(&number) {
        ongoing.numbers.push(number);
    }
    if ongoing.numbers.last() == Some(&number) {
        let style = || ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("a test shows this");
        let bar = ongoing.bar.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style()));
        bar.set_message(text::one_line(text));
        bar.tick();
    }
}

/// Does `print` with the line out of the way.
pub fn above(print: impl FnOnce()) {
    match &ongoing().bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}
