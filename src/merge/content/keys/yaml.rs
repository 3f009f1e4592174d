//! Finds the documents, keys and values of YAML. An alias is a value like any other, and is not followed.

use std::iter::Peekable;
use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::layout::{MemberSpan, Shape, Span, skip_comments};
use super::{Conflict, syntax};

const MAX_DEPTH: usize = 128;

/// Returns each document as a member without a name, and the anchors.
pub fn parse(text: &str) -> Result<(Vec<MemberSpan>, Vec<&str>), Conflict> {
    // The parser counts characters.
    let offsets: Vec<usize> = text.char_indices().map(|(offset, _)| offset).collect();
    let offset = |index: usize| offsets.get(index).copied().unwrap_or(text.len());
    let mut events = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|cause| syntax(cause.info()))?;
        events.push((event, offset(span.start.index())..offset(span.end.index())));
    }
    let mut reader = Reader { text, events: events.into_iter().peekable(), end: 0, anchors: Vec::new() };
    Ok((reader.documents().ok_or_else(|| syntax("its layout is not understood"))?, reader.anchors))
}

struct Reader<'a> {
    text: &'a str,
    events: Peekable<std::vec::IntoIter<(Event<'a>, Range<usize>)>>,
    /// Where the text that has been read ends.
    end: usize,
    anchors: Vec<&'a str>,
}

impl Reader<'_> {
    fn documents(&mut self) -> Option<Vec<MemberSpan>> {
        let mut documents = Vec::new();
        while let Some((event, range)) = self.events.next() {
            if let Event::DocumentStart(has_marker) = event {
                self.end = if has_marker { range.end } else { self.end };
                let value = self.value(0)?;
                documents.push(MemberSpan { key: String::new(), start: value.range.start, value });
            }
        }
        Some(documents)
    }

    /// Returns where the next thing that is no space or comment starts.
    fn next_start(&self, from: usize) -> Option<usize> {
        let mut rest = self.text.get(from..)?.trim_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
        Some(self.text.len() - rest.len())
    }

    /// Moves past the anchor and the tag of the next value, and returns where that starts.
    fn pass_properties(&mut self) -> Option<usize> {
        loop {
            let start = self.next_start(self.end)?;
            let rest = &self.text[start..];
            if !rest.starts_with(['&', '!']) {
                return Some(start);
            }
            self.end = start + rest.find(char::is_whitespace)?;
            self.anchors.extend(self.text[start..self.end].strip_prefix('&'));
        }
    }

    /// Moves past a sign, if it comes next.
    fn pass(&mut self, sign: char) -> Option<()> {
        let start = self.next_start(self.end)?;
        self.end = if self.text[start..].starts_with(sign) { start + 1 } else { self.end };
        Some(())
    }

    fn value(&mut self, depth: usize) -> Option<Span> {
        let ((event, range), before) = (self.events.next().filter(|_| depth < MAX_DEPTH)?, self.end);
        let start = self.pass_properties()?;
        let shape = match event {
            Event::MappingStart(..) => Shape::Map,
            Event::SequenceStart(..) => Shape::List,
            Event::Scalar(content, ScalarStyle::Plain, ..) if range.is_empty() || content.is_empty() => {
                return Some(Span::scalar(self.end..self.end, String::new()));
            }
            other => {
                // A block of text ends only where the next key starts.
                self.end = start + self.text.get(start..range.end.max(start + 1))?.trim_end().len();
                let meaning = match other {
                    Event::Scalar(content, ScalarStyle::Plain, _, None) => content.into_owned(),
                    Event::Scalar(content, _, _, tag) => {
                        format!("{}{content:?}", tag.map(|tag| format!("{tag} ")).unwrap_or_default())
                    }
                    _ => self.text[start..self.end].to_owned(),
                };
                return Some(Span::scalar(start..self.end, meaning));
            }
        };
        let has_brackets = self.text[start..].starts_with(['{', '[']);
        let line_end = self.text[before..start].find('\n').filter(|_| depth > 0).map(|offset| before + offset);
        self.end = start + usize::from(has_brackets);
        let mut members = Vec::new();
        let end = loop {
            if let Some((_, range)) =
                self.events.next_if(|(it, _)| matches!(it, Event::MappingEnd | Event::SequenceEnd))
            {
                break range.start;
            }
            if has_brackets {
                self.pass(',')?;
            }
            members.push(self.member(shape, has_brackets, depth)?);
        };
        if !has_brackets {
            return Some(Span::block_from(self.text, shape, line_end.unwrap_or(start), members));
        }
        self.end = end + skip_comments(self.text.get(end..)?) + 1;
        Some(Span::bracketed(shape, start..self.end, members))
    }

    fn member(&mut self, shape: Shape, has_brackets: bool, depth: usize) -> Option<MemberSpan> {
        let (start, mut key) = (self.next_start(self.end)?, String::new());
        if shape == Shape::Map {
            let (event, range) = self.events.next()?;
            key = match event {
                Event::Scalar(content, ..) => content.into_owned(),
                Event::Alias(_) => self.text.get(range.clone())?.to_owned(),
                _ => return None,
            };
            self.end = range.end;
            self.pass(':')?;
        } else if !has_brackets {
            self.pass('-')?;
        }
        Some(MemberSpan { key, start, value: self.value(depth + 1)? })
    }
}
