//! Merges three sequences of lines, keys or items. What a side has added in one piece stays in one piece.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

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
    let new = |hunk: &Hunk| &versions[hunk.side][hunk.new.clone()];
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
        let (first, second) = (new(&last), new(&hunk));
        match (last.old.is_empty(), hunk.old.is_empty()) {
            _ if last.old == hunk.old && first == second => continue,
            _ if contact == Contact::None => return None,
            // It has landed already, with more around it.
            (true, true) if holds(first, second) => continue,
            (true, true) if holds(second, first) => drop(ordered.pop()),
            (true, true) if goes_first(second, first)? => {
                ordered.insert(ordered.len() - 1, hunk);
                continue;
            }
            (true, true) => {}
            (false, true) if last.old.end > hunk.old.start && contact == Contact::Within => {
                ordered.push(hunk);
                continue;
            }
            _ if last.old.end > hunk.old.start => return None,
            // The addition belongs to a heading or an outer line that the other side has changed.
            (false, true) if contact == Contact::Beside => {
                if takes_in(first, second) || takes_in(&versions[0][last.old], second) {
                    return None;
                }
            }
            // The change is to a line that the addition would put under another heading or outer line.
            (true, false) if contact == Contact::Beside && takes_in(first, second) => return None,
            _ => {}
        }
        furthest = Some(hunk.clone());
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

fn holds(whole: Tokens, part: Tokens) -> bool {
    whole.windows(part.len()).any(|window| window == part)
}

/// Tells whether the later of two additions at one place must go first, to stay with the lines above that it continues.
/// Returns `None` if each would take the other away from there.
fn goes_first(later: Tokens, earlier: Tokens) -> Option<bool> {
    let starts_apart = |block: Tokens| block.first().is_some_and(|line| is_blank(line));
    match (takes_in(earlier, later), takes_in(later, earlier)) {
        (true, true) => None,
        (false, false) => Some(starts_apart(earlier) && !starts_apart(later)),
        (must_go_first, _) => Some(must_go_first),
    }
}

/// Tells whether the start of `below` reads as a part of `above`, by a heading there or by its indentation.
fn takes_in(above: Tokens, below: Tokens) -> bool {
    let indent = |line: &&[u8]| line.len() - line.trim_ascii_start().len();
    let Some(start) = below.iter().find(|line| !is_blank(line)) else { return false };
    let continues = !is_blank(below[0]) && !is_heading(start);
    continues && above.iter().any(|line| is_heading(line))
        || above.iter().filter(|line| !is_blank(line)).any(|line| indent(line) < indent(start))
}

fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

/// Knows the headings of Markdown and INI, and the comments that serve as headings in lists of names.
fn is_heading(line: &[u8]) -> bool {
    let marks = line.iter().take_while(|byte| **byte == b'#').count();
    marks > 0 && line.get(marks) == Some(&b' ') || line.starts_with(b"[") && line.trim_ascii_end().ends_with(b"]")
}
