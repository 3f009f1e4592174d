//! Merges three sequences of lines, keys or items. What a side has added in one piece stays in one piece.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::outline::{Block, Piece};

/// Says how close the changes of the two sides may come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contact {
    /// An unchanged token lies between them.
    None,
    /// They may touch, and both may add at one place.
    Beside,
    /// One side may also add in the midst of what the other has removed, since each token stands for itself.
    Within,
}

/// The places of one token of the result in the base, our side and their side.
#[derive(Clone, Copy)]
pub struct Origin(pub [Option<usize>; 3]);

impl Origin {
    /// Looks the token up in each version.
    pub fn each<T>(self, versions: &[impl AsRef<[T]>; 3]) -> [Option<&T>; 3] {
        [0, 1, 2].map(|side| versions[side].as_ref().get(self.0[side]?))
    }

    /// Looks the token up in a version that has it.
    pub fn any<T>(self, versions: &[impl AsRef<[T]>; 3]) -> Option<&T> {
        self.each(versions).into_iter().flatten().next()
    }
}

type Tokens<'a> = &'a [&'a [u8]];

/// One side has put its tokens `new` in the place of the base's `old`.
#[derive(Clone)]
struct Hunk {
    side: usize,
    old: Range<usize>,
    new: Range<usize>,
}

/// Returns the merged sequence, or `None` on a conflict.
pub fn merge(versions: [Tokens; 3], contact: Contact) -> Option<Vec<Origin>> {
    let [ours, theirs] = [1, 2].map(|side| hunks(versions, side));
    let mut origins: Vec<Origin> = (0..versions[0].len()).map(|place| Origin([Some(place), None, None])).collect();
    for (side, hunks) in [(1, &ours), (2, &theirs)] {
        let ends = hunks.iter().map(|hunk| (hunk.old.end, hunk.new.end));
        let starts = hunks.iter().map(|hunk| hunk.old.start).chain([versions[0].len()]);
        for ((from, new), to) in [(0, 0)].into_iter().chain(ends).zip(starts) {
            origins[from..to].iter_mut().zip(new..).for_each(|(origin, place)| origin.0[side] = Some(place));
        }
    }
    let (mut merged, mut place): (Vec<Origin>, usize) = Default::default();
    for hunk in in_order(versions, [ours, theirs], contact)? {
        merged.extend(origins.get(place..hunk.old.start).unwrap_or_default());
        merged.extend(hunk.new.map(|new| Origin([0, 1, 2].map(|side| (side == hunk.side).then_some(new)))));
        place = place.max(hunk.old.end);
    }
    merged.extend(&origins[place..]);
    Some(merged)
}

fn hunks(versions: [Tokens; 3], side: usize) -> Vec<Hunk> {
    let mut input: InternedInput<&[u8]> = InternedInput::default();
    input.update_before(versions[0].iter().copied());
    input.update_after(versions[side].iter().copied());
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    // This moves each block to where a reader would see it start, as git's diff does.
    diff.postprocess_lines(&input);
    let range = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Hunk { side, old: range(hunk.before), new: range(hunk.after) }).collect()
}

/// Puts the hunks of both sides in the order of the result.
fn in_order(versions: [Tokens; 3], [ours, mut theirs]: [Vec<Hunk>; 2], contact: Contact) -> Option<Vec<Hunk>> {
    let block = |side: usize, range: &Range<usize>| Block {
        lines: &versions[side][range.clone()],
        above: versions[side][..range.start].last().copied(),
        is_followed: range.end < versions[side].len(),
    };
    if contact != Contact::None {
        align(versions, &ours, &mut theirs);
    }
    let mut all = [ours, theirs].concat();
    all.sort_by_key(|hunk| (hunk.old.start, hunk.old.end, hunk.side));
    let mut ordered: Vec<Hunk> = Vec::new();
    // This is the hunk that reaches furthest so far.
    let mut furthest: Option<Hunk> = None;
    for hunk in all {
        let Some(last) = furthest.clone().filter(|last| last.side != hunk.side && last.old.end >= hunk.old.start)
        else {
            furthest = Some(hunk.clone());
            ordered.push(hunk);
            continue;
        };
        let (first, second) = (block(last.side, &last.new), block(hunk.side, &hunk.new));
        let (is_text, overlaps) = (contact == Contact::Beside, last.old.end > hunk.old.start);
        match (last.old.is_empty(), hunk.old.is_empty()) {
            _ if last.old == hunk.old && first.lines == second.lines => continue,
            _ if contact == Contact::None => return None,
            // It has landed already, with more around it.
            (true, true) if first.holds(&second) => continue,
            (true, true) if second.holds(&first) => drop(ordered.pop()),
            _ if is_text && first.repeats(&second) => return None,
            (true, true) if is_text && let Some(pieces) = first.join(&second) => {
                let part = |(is_later, lines): Piece| {
                    let whole = if is_later { &hunk } else { &last };
                    Hunk { new: whole.new.start + lines.start..whole.new.start + lines.end, ..whole.clone() }
                };
                ordered.pop();
                ordered.extend(pieces.into_iter().map(part));
                continue;
            }
            // Both have made the file, and these are two versions of it.
            (true, true) if is_text && versions[0].is_empty() && first.shares_a_line(&second) => return None,
            (true, true) if goes_first(&second, &first)? => {
                ordered.insert(ordered.len() - 1, hunk);
                continue;
            }
            (true, true) => {}
            // Keys stand for themselves, so one may be added or removed among those that the other side removes.
            (false, is_addition) if overlaps && !is_text => {
                let removes = first.lines.is_empty() || second.lines.is_empty();
                (is_addition || removes && !first.leads_on() && !second.leads_on()).then_some(())?;
            }
            _ if overlaps => return None,
            // The addition belongs to a heading or an outer line that the other side has changed.
            (false, true) if is_text && (first.takes_in(&second) || block(0, &last.old).takes_in(&second)) => {
                return None;
            }
            // The change is to a line that the first is about, or would put under another heading or outer line.
            (_, false) if first.leads_on() && (is_text || second.lines.is_empty()) => return None,
            (true, false) if is_text && first.takes_in(&second) => return None,
            _ => {}
        }
        furthest = Some(if last.old.end > hunk.old.end { last } else { hunk.clone() });
        ordered.push(hunk);
    }
    Some(ordered)
}

/// Moves an addition of theirs to one of ours, where both could as well be at either place. A block that starts like
/// the lines after it can be seen at several places, and the order of landing must not depend on which.
fn align(versions: [Tokens; 3], ours: &[Hunk], theirs: &mut [Hunk]) {
    let can_move = |hunk: &Hunk, to: usize| {
        let (tokens, at, Range { start, end }) = (versions[hunk.side], hunk.old.start, hunk.new.clone());
        let distance = to.abs_diff(at);
        match to < at {
            true => start >= distance && tokens[start - distance..start] == tokens[end - distance..end],
            false => tokens.get(end..end + distance).is_some_and(|after| *after == tokens[start..start + distance]),
        }
    };
    let is_clear = |hunks: &[Hunk], between: Range<usize>| {
        let first = hunks.partition_point(|hunk| hunk.old.end < between.start);
        hunks[first..].iter().take_while(|hunk| hunk.old.start <= between.end).take(2).count() == 1
    };
    for index in 0..theirs.len() {
        let (hunk, at) = (theirs[index].clone(), theirs[index].old.start);
        let next = ours.partition_point(|other| other.old.start < at);
        let fits = |other: &&Hunk| {
            let (to, both_add) = (other.old.start, other.old.is_empty() && hunk.old.is_empty());
            let between = to.min(at)..to.max(at);
            both_add
                && is_clear(ours, between.clone())
                && is_clear(theirs, between)
                && can_move(&hunk, to)
                && can_move(other, at)
        };
        if let Some(other) = ours[next.saturating_sub(1)..].iter().take(2).find(fits) {
            let start = hunk.new.start + other.old.start - at;
            theirs[index] = Hunk { old: other.old.clone(), new: start..start + hunk.new.len(), ..hunk };
        }
    }
}

/// Tells whether the later of two additions at one place must go first, so that each stays with the lines that it
/// belongs to. Returns `None` if each would take the other away from those.
fn goes_first(later: &Block, earlier: &Block) -> Option<bool> {
    match (earlier.takes_in(later), later.takes_in(earlier)) {
        (true, true) => None,
        (false, false) => Some(earlier.starts_apart() && !later.starts_apart()),
        (must_go_first, _) => Some(must_go_first),
    }
}
