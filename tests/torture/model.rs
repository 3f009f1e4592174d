//! What the actors have been told, and so what must be true.
//!
//! A claim enters the model after it was granted and leaves it before it is given up. Two holders
//! here were therefore two holders in fact, however the threads were scheduled.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::lab::Ran;

/// A line of work that is written once in a repository's life.
pub type Line = String;
pub const LINE_START: &str = "work by ";

/// The repository's check fails on a file whose name ends like this.
pub const FAILING: &str = "failing";

#[derive(Default)]
pub struct Model {
    lines: usize,
    /// This round's lines. Each must still be somewhere at its end.
    pub written: BTreeSet<Line>,
    pub offers: Vec<Offer>,
    /// Lines that the person has taken back, and whether that is sure to be committed.
    pub withdrawn: BTreeMap<Line, bool>,
    /// Lines that a tab has asked to take off the shared branch again.
    pub undone: BTreeSet<Line>,
    /// The highest step number that anyone has been granted.
    pub highest: u64,
    drawn: BTreeSet<u64>,
    held: BTreeMap<u64, &'static str>,
    /// Who landed each step number.
    pub landed: BTreeMap<u64, String>,
    roles: BTreeMap<&'static str, Role>,
    /// The snapshots that earlier rounds have searched.
    pub searched: BTreeSet<PathBuf>,
}

/// Lines that first went to the shared branch together, and so arrive in one move or never.
pub struct Offer {
    pub lines: Vec<(PathBuf, Line)>,
    pub landing: Landing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Landing {
    Never,
    Perhaps,
    Surely,
}

#[derive(Default)]
struct Role {
    token: u64,
    holder: Option<&'static str>,
    /// The last holder, while its release is in doubt. It alone may be told the same token again.
    lingering: Option<&'static str>,
}

impl Landing {
    pub fn after(promote: &Ran) -> Self {
        match promote.code {
            Some(0) => Self::Surely,
            Some(3 | 6 | 7) => Self::Never,
            _ => Self::Perhaps,
        }
    }
}

impl Model {
    pub fn new_line(&mut self, author: &str) -> Line {
        self.lines += 1;
        let line: Line = format!("{LINE_START}{author} #{}", self.lines);
        self.written.insert(line.clone());
        line
    }

    /// Returns its index.
    pub fn offer(&mut self, lines: Vec<(PathBuf, Line)>, landing: Landing) -> usize {
        self.offers.push(Offer { lines, landing });
        self.offers.len() - 1
    }

    /// `floor` is what `highest` was before the command started.
    pub fn drew(&mut self, tab: Option<&'static str>, number: u64, floor: u64) {
        assert!(self.drawn.insert(number), "step {number} was issued twice");
        assert!(number > floor, "step {number} was drawn after {floor} had been granted");
        self.highest = self.highest.max(number);
        tab.into_iter().for_each(|tab| self.took(tab, number));
    }

    pub fn took(&mut self, tab: &'static str, number: u64) {
        let earlier: &str = self.held.insert(number, tab).unwrap_or(tab);
        assert_eq!(earlier, tab, "step {number} has two holders");
        self.highest = self.highest.max(number);
    }

    pub fn giving_up_step(&mut self, number: u64) {
        self.held.remove(&number);
    }

    pub fn granted_role(&mut self, tab: &'static str, name: &'static str, token: u64) {
        let role: &mut Role = self.roles.entry(name).or_default();
        assert_eq!(role.holder.unwrap_or(tab), tab, "role {name} has two holders");
        match role.holder {
            Some(_) => assert_eq!(token, role.token, "the token of {name} changed under its holder"),
            None if role.lingering == Some(tab) => assert!(token >= role.token, "the token of {name} fell"),
            None => assert!(token > role.token, "the token of {name} went from {} to {token}", role.token),
        }
        *role = Role { token, holder: Some(tab), lingering: Some(tab) };
    }

    pub fn holds_role(&self, tab: &str, name: &str) -> bool {
        self.roles.get(name).is_some_and(|role| role.holder == Some(tab))
    }

    pub fn giving_up_role(&mut self, tab: &str, name: &str) {
        self.roles.get_mut(name).map(|role| role.holder.take_if(|holder| *holder == tab));
    }

    pub fn gave_up_role(&mut self, tab: &str, name: &str) {
        self.roles.get_mut(name).map(|role| role.lingering.take_if(|holder| *holder == tab));
    }

    /// The tab is about to leave, or to die and so be open to `tabs gc`.
    pub fn ending(&mut self, tab: &str) {
        self.held.retain(|_, holder| *holder != tab);
        self.roles.values_mut().for_each(|role| _ = role.holder.take_if(|holder| *holder == tab));
    }
}
