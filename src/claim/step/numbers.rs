//! Defines step numbers and sets of them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use rangemap::RangeInclusiveSet;
use serde::{Deserialize, Serialize};

use crate::util::error::{Error, Result};

/// A number in a sequence. The first is 1, and 0 stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepNumber(pub u64);

impl StepNumber {
    /// The highest step number. Every JSON reader keeps integers this large exact.
    pub const MAX: Self = Self(999_999_999_999_999);

    /// Returns the number that comes `count` later.
    pub fn plus(self, count: u64) -> Self {
        Self(self.0.saturating_add(count))
    }
}

impl FromStr for StepNumber {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = crate::util::text::fold(text.trim()).parse().ok().map(Self);
        number
            .filter(|number| (1..=Self::MAX.0).contains(&number.0))
            .ok_or_else(|| format!("{text:?} is not a number from 1 to {}", Self::MAX))
    }
}

impl fmt::Display for StepNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of step numbers. It is stored as `[[first, last], ...]`, so that long runs stay small.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<[u64; 2]>", into = "Vec<[u64; 2]>")]
pub struct StepSet(RangeInclusiveSet<u64>);

impl StepSet {
    /// Returns the `count` numbers that follow `floor`. It fails if the sequence ends before that.
    pub fn after(floor: StepNumber, count: u32) -> Result<Self> {
        let last = floor.plus(count.into());
        if last > StepNumber::MAX {
            return Err(Error::refused(format!("this sequence has no numbers left after {floor}"))
                .hint("start another with --seq NAME"));
        }
        let mut set = Self::default();
        set.insert(floor.plus(1), last);
        Ok(set)
    }

    /// Adds the numbers from `first` to `last`.
    pub fn insert(&mut self, first: StepNumber, last: StepNumber) {
        // One past the limit stands for any number that is too large.
        let last = last.min(StepNumber::MAX.plus(1)).0;
        self.0.insert(first.0.min(last)..=last);
    }

    /// Adds the numbers of another set.
    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Removes the numbers of another set.
    pub fn subtract(&mut self, other: &Self) {
        other.0.iter().for_each(|range| self.0.remove(range.clone()));
    }

    /// Returns the numbers that are not in the other set.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(&self.intersection(other));
        rest
    }

    /// Returns the numbers that are in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        let clipped = |range: &RangeInclusive<u64>| {
            let (first, last) = (*range.start(), *range.end());
            other.0.overlapping(first..=last).map(move |hit| first.max(*hit.start())..=last.min(*hit.end()))
        };
        Self(self.0.iter().flat_map(clipped).collect())
    }

    /// Returns the numbers up to and including `last`.
    pub fn up_to(&self, last: StepNumber) -> Self {
        self.intersection(&Self([0..=last.0].into()))
    }

    /// Returns the highest `count` runs of consecutive numbers.
    pub fn last_runs(&self, count: usize) -> Self {
        Self(self.0.iter().rev().take(count).cloned().collect())
    }

    /// Returns the lowest `count` numbers, if there are that many.
    pub fn first(&self, count: u32) -> Option<Self> {
        self.iter().nth(count.checked_sub(1)? as usize).map(|last| self.up_to(last))
    }

    /// Lists each run of consecutive numbers, as `3` or `5-8`.
    pub fn runs(&self) -> impl Iterator<Item = String> + '_ {
        self.0.iter().map(|range| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        })
    }

    /// Tells whether the set has this number.
    pub fn contains(&self, number: StepNumber) -> bool {
        self.0.contains(&number.0)
    }

    /// Returns the lowest number that is in both sets.
    pub fn first_in_both(&self, other: &Self) -> Option<StepNumber> {
        self.0
            .iter()
            .find_map(|range| other.0.overlapping(range).next().map(|hit| StepNumber(*hit.start().max(range.start()))))
    }

    /// Tells whether the set has no number.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the highest number, or zero for an empty set.
    pub fn last(&self) -> StepNumber {
        StepNumber(self.0.last().map_or(0, |range| *range.end()))
    }

    /// Lists the numbers, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = StepNumber> + '_ {
        self.0.iter().cloned().flatten().map(StepNumber)
    }
}

impl From<StepNumber> for StepSet {
    fn from(number: StepNumber) -> Self {
        let mut set = Self::default();
        set.insert(number, number);
        set
    }
}

/// Collecting sets gives their union.
impl<'a> FromIterator<&'a Self> for StepSet {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(sets: I) -> Self {
        Self(sets.into_iter().flat_map(|set| set.0.iter().cloned()).collect())
    }
}

impl TryFrom<Vec<[u64; 2]>> for StepSet {
    type Error = String;

    fn try_from(ranges: Vec<[u64; 2]>) -> Result<Self, String> {
        let checked = |[first, last]: [u64; 2]| match first <= last && last <= StepNumber::MAX.0 {
            true => Ok(first..=last),
            false => Err(format!("[{first}, {last}] is not a range of steps")),
        };
        ranges.into_iter().map(checked).collect::<Result<_, String>>().map(Self)
    }
}

impl From<StepSet> for Vec<[u64; 2]> {
    fn from(set: StepSet) -> Self {
        set.0.iter().map(|range| [*range.start(), *range.end()]).collect()
    }
}

/// A set is shown as `3, 5-8`.
impl fmt::Display for StepSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::util::text::some_of(self.runs()))
    }
}
