//! Keeps `merge=union` from bringing back lines that one side has removed.
//!
//! Where two changes touch, git's union merge writes out both sides whole. So a line that was reverted returns with any
//! line that someone else has added next to it.

use std::collections::{BTreeSet, HashMap};

use gix::bstr::ByteSlice;
use similar::{Algorithm, DiffOp};

use super::merge_file::merge_text;
use super::{Entry, Merged, Objects, Oid, Worktree};
use crate::util::error::Result;

impl Objects {
    /// Takes the lines that a union merge has brought back out of `merged`, which git made from the trees of the base, our
    /// side and their side.
    pub(super) fn keep_removals(&self, attributes: &Worktree, trees: [Oid; 3], mut merged: Merged) -> Result<Merged> {
        let [base, ours, theirs] = trees;
        for change in self.diff(base, theirs)? {
            let path = change.path;
            let entries = [self.entry(ours, &path)?, change.old, change.new, self.entry(merged.tree, &path)?];
            let [Some(ours), Some(base), Some(theirs), Some(result)] =
                entries.map(|entry| entry.filter(|entry| entry.mode.is_regular()))
            else {
                continue;
            };
            if ours.id == base.id || ours.id == theirs.id || theirs.id == base.id || merged.conflicts.contains(&path) {
                continue;
            }
            let texts = [self.blob(ours.id)?, self.blob(base.id)?, self.blob(theirs.id)?];
            // Asking for the attribute starts a process, which few merges need.
            if !has_surplus(&texts, &self.blob(result.id)?) || attributes.attribute(&path, "merge")? != "union" {
                continue;
            }
            // Where no changes touch, git has honoured every removal.
            let Some(pruned) = without_removed_lines(&texts).filter(|_| merge_text(&texts, &[]).is_none()) else {
                continue;
            };
            match merge_text(&pruned, &["--union"]).map(|text| self.write_blob(&text)).transpose()? {
                Some(id) if id == result.id => {}
                Some(id) => {
                    merged.tree = self.edit(merged.tree, [(&path, Some(Entry { id, ..result }))])?;
                    merged.kept_removals.push(path);
                }
                None => merged.conflicts.push(path),
            }
        }
        Ok(merged)
    }
}

/// Tells whether `merged` has some line of the base more often than the additions and removals of both sides add up to.
fn has_surplus([ours, base, theirs]: &[Vec<u8>; 3], merged: &[u8]) -> bool {
    let mut surplus: HashMap<&[u8], isize> = HashMap::new();
    base.lines().for_each(|line| *surplus.entry(line).or_default() += 1);
    let [ours, theirs] = [ours, theirs].map(|side| side.lines().map(|line| (line, -1)));
    for (line, count) in ours.chain(theirs).chain(merged.lines().map(|line| (line, 1))) {
        surplus.entry(line).and_modify(|sum| *sum += count);
    }
    surplus.into_values().any(|sum| sum > 0)
}

/// Returns our text, the base and their text, each without the base's lines that either side has removed. Every line
/// that a side has added or changed stays. It returns `None` if no line goes that a side still has.
pub(super) fn without_removed_lines(texts: &[Vec<u8>; 3]) -> Option<[Vec<u8>; 3]> {
    let lines = texts.each_ref().map(|text| text.lines_with_terminator().collect::<Vec<&[u8]>>());
    // A last line is still the same line when it gains an end.
    let [ours, base, theirs] = texts.each_ref().map(|text| text.lines().collect::<Vec<&[u8]>>());
    let places = [places_in(&base, &ours), (0..base.len()).map(Some).collect(), places_in(&base, &theirs)];
    let is_removed_by = |side: usize, line: usize| places[side][line].is_none();
    let has_return = (0..base.len()).any(|line| is_removed_by(0, line) != is_removed_by(2, line));
    let pruned = |side: usize| {
        let removed = (0..base.len()).filter(|line| is_removed_by(0, *line) || is_removed_by(2, *line));
        let dropped: BTreeSet<usize> = removed.filter_map(|line| places[side][line]).collect();
        let kept = lines[side].iter().enumerate().filter(|(place, _)| !dropped.contains(place));
        kept.flat_map(|(_, line)| line.iter().copied()).collect()
    };
    has_return.then(|| [0, 1, 2].map(pruned))
}

/// Returns, for each line of `base`, its place in `side` if it is still there.
fn places_in(base: &[&[u8]], side: &[&[u8]]) -> Vec<Option<usize>> {
    let mut places = vec![None; base.len()];
    for step in similar::capture_diff_slices(Algorithm::Myers, base, side) {
        if let DiffOp::Equal { old_index, new_index, len } = step {
            (0..len).for_each(|offset| places[old_index + offset] = Some(new_index + offset));
        }
    }
    places
}
