//! Tells which lines of a text belong together, by headings, indentation and the marks that most languages share.

use std::collections::HashSet;
use std::ops::Range;

/// The lines that one side has put at one place.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub lines: &'a [&'a [u8]],
    /// The line before them.
    pub above: Option<&'a [u8]>,
    /// Some line comes after them.
    pub is_followed: bool,
}

/// A heading with the lines up to the next one. The lines before the first heading are a section too.
struct Section<'a> {
    /// Its heading, after those that it lies under.
    path: Vec<(usize, &'a [u8])>,
    whole: Range<usize>,
    /// The lines below the heading, without the blank ones around them.
    body: Range<usize>,
}

/// A range of lines, and whether it is in the later of two blocks.
pub type Piece = (bool, Range<usize>);

impl<'a> Block<'a> {
    /// Tells whether it must stay right above the next line, as a decorator or a comment must, or above the bracket that
    /// closes its list.
    pub fn leads_on(&self) -> bool {
        let Some(last) = self.lines.last().filter(|_| self.is_followed) else { return false };
        let has_comma = |line: &[u8]| line.trim_ascii_end().ends_with(b",");
        // A block that ends like the line above it is the same as one that starts so, a line earlier.
        is_prefix(last) && self.above != Some(last)
            || self.above.is_some_and(has_comma) && !has_comma(last) && !is_blank(last)
    }

    /// Tells whether the start of `below` would read as a part of this block.
    pub fn takes_in(&self, below: &Self) -> bool {
        let Some(start) = below.lines.iter().position(|line| !is_blank(line)) else { return false };
        let mut headings = (0..self.lines.len()).filter_map(|index| Some((index, self.level(index)?)));
        let is_under_heading = match below.level(start) {
            Some(own) => headings.any(|(_, level)| level < own),
            // A single mark is as likely to start a comment, which a blank line ends.
            None => headings.any(|(index, level)| start == 0 || level > 1 || self.is_underlined(index)),
        };
        is_under_heading
            || self.lines.iter().any(|line| !is_blank(line) && indent(line) < indent(below.lines[start]))
            || self.leads_on() && !below.lines.iter().all(|line| is_prefix(line))
    }

    /// Tells whether it starts with a blank line.
    pub fn starts_apart(&self) -> bool {
        self.lines.first().is_some_and(|line| is_blank(line))
    }

    /// Tells whether it has all of `part` in one piece, with nothing in front that changes its meaning.
    pub fn holds(&self, part: &Self) -> bool {
        let is_plain = |start: usize| start == 0 || !is_mark(self.lines[start - 1]);
        self.lines.windows(part.lines.len()).enumerate().any(|(start, lines)| lines == part.lines && is_plain(start))
    }

    /// Tells whether both are lists that have an entry in common. Other blocks may share any line, such as a bracket.
    pub fn repeats(&self, other: &Self) -> bool {
        let own: HashSet<&[u8]> = self.entries().collect();
        other.entries().any(|entry| own.contains(entry))
    }

    /// Tells whether both have some line that is not blank.
    pub fn shares_a_line(&self, other: &Self) -> bool {
        let own: HashSet<&[u8]> = self.lines.iter().copied().filter(|line| !is_blank(line)).collect();
        other.lines.iter().any(|line| own.contains(line))
    }

    fn entries(&self) -> impl Iterator<Item = &'a [u8]> {
        let (lines, outer) = (self.lines, self.lines.first().map_or(0, |line| indent(line)));
        let is_flat = lines.iter().all(|line| !is_blank(line) && !is_mark(line) && indent(line) == outer);
        let has_heading = (0..lines.len()).any(|index| self.level(index).is_some());
        let is_entry = move |line: &&[u8]| !has_heading && (is_flat || is_bullet(line)) && indent(line) == outer;
        lines.iter().copied().filter(is_entry)
    }

    /// Puts the entries of a later block under the same headings of this one, as when both sides have started the first
    /// section after a release. Returns `None` if they have no heading in common, or more than lists under them.
    pub fn join(&self, later: &Self) -> Option<Vec<Piece>> {
        let own = self.sections();
        let (mut inserted, mut appended, mut shares) = (Vec::<(usize, Range<usize>)>::new(), Vec::new(), false);
        let mut last = own.last()?.path.clone();
        for section in later.sections().into_iter().filter(|it| !it.path.is_empty() || !it.body.is_empty()) {
            let body = Self { lines: &later.lines[section.body.clone()], ..*later };
            let is_list = |block: &Self| block.lines.first().is_some_and(|line| is_bullet(line));
            let Some(same) = own.iter().find(|other| other.path == section.path) else {
                let (_, parents) = section.path.split_last()?;
                (last.starts_with(parents) && (body.lines.is_empty() || is_list(&body))).then_some(())?;
                last = section.path;
                appended.push((true, section.whole));
                continue;
            };
            shares |= !section.path.is_empty();
            let landed = Self { lines: &self.lines[same.body.clone()], ..*self };
            if !body.lines.is_empty() && landed.lines != body.lines {
                (is_list(&landed) && is_list(&body) && !landed.repeats(&body)).then_some(())?;
                inserted.push((same.body.end, section.body));
            }
        }
        inserted.sort_by_key(|(place, _)| *place);
        let (mut pieces, mut from) = (Vec::new(), 0);
        for (place, body) in inserted {
            pieces.extend([(false, std::mem::replace(&mut from, place)..place), (true, body)]);
        }
        shares.then(|| [pieces, vec![(false, from..self.lines.len())], appended].concat())
    }

    fn sections(&self) -> Vec<Section<'a>> {
        let (lines, is_text) = (self.lines, |index: &usize| !is_blank(self.lines[*index]));
        let headings = (0..lines.len()).filter_map(|index| Some((index, self.level(index)?)));
        let mut sections = vec![Section { path: Vec::new(), whole: 0..lines.len(), body: 0..lines.len() }];
        for (index, level) in headings {
            let above = sections.len() - 1;
            // The blank lines go with the next section in a block that starts with one.
            let start = if self.starts_apart() { (0..index).rfind(is_text).map_or(0, |text| text + 1) } else { index };
            (sections[above].whole.end, sections[above].body.end) = (start, index);
            let outer = sections[above].path.iter().copied().filter(|(outer, _)| *outer < level);
            let body = index + 1 + usize::from(self.is_underlined(index))..lines.len();
            sections.push(Section {
                path: outer.chain([(level, lines[index])]).collect(),
                whole: start..lines.len(),
                body,
            });
        }
        for Section { body, .. } in &mut sections {
            let start = body.clone().find(is_text).unwrap_or(body.start);
            *body = start..body.clone().rfind(is_text).map_or(start, |last| last + 1);
        }
        sections
    }

    /// Returns the level of the heading on a line. It knows those of Markdown, reStructuredText and INI, and the comments
    /// that serve as headings in lists of names.
    fn level(&self, index: usize) -> Option<usize> {
        let line = self.lines[index];
        let marks = line.iter().take_while(|byte| **byte == b'#').count();
        match () {
            () if self.is_underlined(index) => underline(self.lines[index + 1]),
            () if marks > 0 => (line.get(marks) == Some(&b' ')).then_some(marks),
            () => (line.starts_with(b"[") && line.trim_ascii_end().ends_with(b"]")).then_some(1),
        }
    }

    fn is_underlined(&self, index: usize) -> bool {
        let (line, next) = (self.lines[index], self.lines.get(index + 1));
        !is_blank(line)
            && !is_bullet(line)
            && underline(line).is_none()
            && next.is_some_and(|it| underline(it).is_some())
    }
}

/// Returns the level of the heading that this line underlines.
fn underline(line: &[u8]) -> Option<usize> {
    let marks = line.trim_ascii_end();
    let is_made_of = |mark: &u8| marks.len() >= 3 && marks.iter().all(|byte| byte == mark);
    b"=-~^+".iter().position(is_made_of).map(|index| index + 1)
}

fn indent(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

fn is_bullet(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [b'-' | b'*' | b'+', b' ', ..])
}

/// Tells whether a line is a decorator or an attribute.
fn is_mark(line: &[u8]) -> bool {
    let text = line.trim_ascii();
    text.starts_with(b"@") && !text.ends_with(b";") || text.starts_with(b"#[") && text.ends_with(b"]")
}

/// Tells whether a line is about the next one.
fn is_prefix(line: &[u8]) -> bool {
    let text = line.trim_ascii();
    is_mark(line) || [&b"# "[..], b"//", b"/*", b"*/"].iter().any(|start| text.starts_with(start))
}
