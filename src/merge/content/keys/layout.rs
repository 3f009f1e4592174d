//! Cuts a document into the pieces of text that a merge takes from one side or the other.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::{Conflict, syntax};

/// The kind of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Map,
    List,
}

/// Where a parser has found a value.
pub struct Span {
    pub shape: Shape,
    pub range: Range<usize>,
    /// It has brackets around it and commas between its members. Otherwise each member starts a line.
    has_commas: bool,
    /// What a scalar means, however it is laid out.
    meaning: String,
    members: Vec<MemberSpan>,
}

/// Where a parser has found a key or an item.
pub struct MemberSpan {
    /// This is empty in a list, and for a part of the file that has no name.
    pub key: String,
    pub start: usize,
    pub value: Span,
}

impl Span {
    /// Describes a value that is merged whole.
    pub fn scalar(range: Range<usize>, meaning: String) -> Self {
        Self { shape: Shape::Scalar, range, has_commas: false, meaning, members: Vec::new() }
    }

    /// Describes a map or a list in brackets.
    pub fn bracketed(shape: Shape, range: Range<usize>, members: Vec<MemberSpan>) -> Self {
        Self { shape, range, has_commas: true, meaning: String::new(), members }
    }

    /// Describes a map or a list without brackets.
    pub fn block(shape: Shape, range: Range<usize>, members: Vec<MemberSpan>) -> Self {
        Self { has_commas: false, ..Self::bracketed(shape, range, members) }
    }

    /// Describes a map or a list without brackets that ends with the line of its last member.
    pub fn block_from(text: &str, shape: Shape, start: usize, members: Vec<MemberSpan>) -> Self {
        let end = members.last().map_or(start, |last| last.value.range.end);
        Self::block(shape, start..end + text.get(end..).and_then(|rest| rest.find('\n')).unwrap_or(0), members)
    }
}

/// A value with its text. Unless it is a scalar, that is its head, its items and its tail.
pub struct Node<'a> {
    pub shape: Shape,
    pub text: &'a str,
    meaning: String,
    pub has_commas: bool,
    pub has_last_comma: bool,
    /// Its first member is on the line of its head.
    pub starts_inline: bool,
    pub head: &'a str,
    pub items: Vec<Item<'a>>,
    pub tail: &'a str,
}

/// A part of a map or a list. One that starts a line holds the line feed before it.
pub enum Item<'a> {
    /// A line that is blank or holds only a comment.
    Line(&'a str),
    Member(Box<Member<'a>>),
}

/// A key with its value, or an item of a list.
pub struct Member<'a> {
    pub key: String,
    pub indent: String,
    /// The text up to the value, such as `"name": `.
    pub name: &'a str,
    pub value: Node<'a>,
    pub before_comma: &'a str,
    /// The rest of the value's line, which may hold a comment.
    pub after: &'a str,
}

impl<'a> Item<'a> {
    /// Returns the item as a member, if it is one.
    pub fn member(&self) -> Option<&Member<'a>> {
        if let Self::Member(member) = self { Some(member) } else { None }
    }
}

/// Returns how many bytes of space and comments the text starts with.
pub fn skip_comments(text: &str) -> usize {
    let mut rest = text.trim_start();
    while let Some(end) = [("#", "\n"), ("//", "\n"), ("/*", "*/")].iter().find(|(start, _)| rest.starts_with(start)) {
        rest = rest[end.0.len()..].split_once(end.1).map_or("", |(_, after)| after.trim_start());
    }
    text.len() - rest.len()
}

/// Splits the text between two members into the rest of the first one's line, whole lines, and the start of the next.
fn split_gap(gap: &str) -> (&str, Vec<Item<'_>>, &str) {
    let starts: Vec<usize> = gap.match_indices('\n').map(|(start, _)| start).collect();
    let lines = starts.windows(2).map(|pair| Item::Line(&gap[pair[0]..pair[1]])).collect();
    (&gap[..starts.first().copied().unwrap_or(0)], lines, &gap[starts.last().copied().unwrap_or(0)..])
}

impl<'a> Node<'a> {
    /// Cuts up the part of `text` that a parser has described. It fails on a map that has a key twice.
    pub fn of(text: &'a str, span: &Span) -> Result<Self, Conflict> {
        let slice = |from: usize, to: usize| text.get(from..to).ok_or_else(|| syntax("its layout is not understood"));
        let (Range { start, end }, bracket) = (span.range.clone(), usize::from(span.has_commas));
        let mut node = Self {
            shape: span.shape,
            text: slice(start, end)?,
            meaning: span.meaning.clone(),
            has_commas: span.has_commas,
            has_last_comma: false,
            starts_inline: false,
            head: "",
            items: Vec::new(),
            tail: "",
        };
        if span.shape == Shape::Scalar {
            return Ok(node);
        }
        let start_of =
            |index: usize| span.members.get(index).map_or(end.saturating_sub(bracket), |member| member.start);
        let (after, mut lines, mut indent) = split_gap(slice(start + bracket, start_of(0))?);
        node.starts_inline = !span.members.is_empty() && !indent.starts_with('\n');
        node.head = slice(start, if node.starts_inline { start_of(0) } else { start + bracket + after.len() })?;
        let mut keys = HashSet::new();
        for (index, member) in span.members.iter().enumerate() {
            if span.shape == Shape::Map && !keys.insert(&member.key) {
                return Err(syntax(format!("it has the key {} twice", member.key)));
            }
            let gap = slice(member.value.range.end, start_of(index + 1))?;
            let (spaces, rest) = gap.split_at(skip_comments(gap));
            let parts = rest.strip_prefix(',').filter(|_| span.has_commas).map(|rest| (spaces, rest));
            node.has_last_comma = parts.is_some();
            let (before_comma, gap) = parts.unwrap_or(("", gap));
            let ends_line = !span.has_commas && !gap.contains('\n');
            let (after, next_lines, next_indent) = if ends_line { (gap, Vec::new(), "") } else { split_gap(gap) };
            let name = slice(member.start, member.value.range.start)?;
            // The first member may be the second in the result, and then needs what a second has in front of it.
            let own_indent = match index == 0 && node.starts_inline {
                true if span.has_commas && span.members.len() > 1 && next_indent.trim().is_empty() => {
                    next_indent.to_owned()
                }
                true if span.has_commas => if name.ends_with(':') { "" } else { " " }.to_owned(),
                true => format!(
                    "\n{}",
                    " ".repeat(slice(0, member.start)?.chars().rev().take_while(|c| *c != '\n').count())
                ),
                false => indent.to_owned(),
            };
            let (key, value) = (member.key.clone(), Self::of(text, &member.value)?);
            node.items.append(&mut lines);
            node.items.push(Item::Member(Box::new(Member {
                key,
                indent: own_indent,
                name,
                value,
                before_comma,
                after,
            })));
            (lines, indent) = (next_lines, next_indent);
        }
        node.items.append(&mut lines);
        node.tail = slice(start_of(span.members.len()) - indent.len(), end)?;
        Ok(node)
    }

    /// Lists its keys or its items.
    pub fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.items.iter().filter_map(Item::member)
    }

    /// Returns what it means, without layout and comments.
    pub fn value(&self) -> Value {
        match self.shape {
            Shape::Scalar if self.text.is_empty() => Value::Null,
            Shape::Scalar => self.meaning.clone().into(),
            Shape::Map => self.members().map(|member| (member.key.clone(), member.value.value())).collect(),
            Shape::List => self.members().map(|member| member.value.value()).collect(),
        }
    }
}
