//! Finds the tables, keys and values of TOML. Each table with a header is one member of the document.

use std::iter::Peekable;

use toml_parser::Source;
use toml_parser::parser::{Event, EventKind};

use super::layout::{MemberSpan, Shape, Span};
use super::{Conflict, syntax};

/// Returns the document's members, and what the whole means.
pub fn parse(text: &str) -> Result<(Vec<MemberSpan>, serde_json::Value), Conflict> {
    // This also proves that the events below are well formed, and nest no deeper than the library's limit.
    let value = toml_edit::de::from_str(text).map_err(|cause: toml_edit::de::Error| syntax(cause.message().trim()))?;
    let source = Source::new(text);
    let mut events: Vec<Event> = Vec::new();
    toml_parser::parser::parse_document(&source.lex().into_vec(), &mut events, &mut ());
    let is_space =
        |kind| matches!(kind, EventKind::Whitespace | EventKind::Newline | EventKind::Comment | EventKind::ValueSep);
    events.retain(|event| !is_space(event.kind()));
    let members = Reader { source, events: events.into_iter().peekable() }.document();
    Ok((members.ok_or_else(|| syntax("its layout is not understood"))?, value))
}

struct Reader<'a> {
    source: Source<'a>,
    events: Peekable<std::vec::IntoIter<Event>>,
}

/// A table with its header.
struct Table {
    is_item: bool,
    member: MemberSpan,
}

impl Reader<'_> {
    fn take(&mut self, kind: EventKind) -> Option<Event> {
        self.events.next_if(|event| event.kind() == kind)
    }

    fn document(&mut self) -> Option<Vec<MemberSpan>> {
        let text = self.source.input();
        // The keys before the first header are kept together, so that none gets under a header that the other side adds.
        let top =
            MemberSpan { key: String::new(), start: 0, value: Span::block_from(text, Shape::Map, 0, self.pairs()?) };
        let mut tables = Vec::new();
        while let Some(open) = self.events.next() {
            let (key, close) = (self.key()?, self.events.next()?.span().end());
            let rest = &text[close..];
            let value =
                Span::block_from(text, Shape::Map, close + rest.find('\n').unwrap_or(rest.len()), self.pairs()?);
            let member = MemberSpan { key, start: open.span().start(), value };
            tables.push(Table { is_item: open.kind() == EventKind::ArrayTableOpen, member });
        }
        Some([top].into_iter().chain(with_arrays(text, tables)).collect())
    }

    /// Reads a key in one spelling, with dots between its parts.
    fn key(&mut self) -> Option<String> {
        let mut parts: Vec<String> = Vec::new();
        while parts.is_empty() || self.take(EventKind::KeySep).is_some() {
            let (event, mut part) = (self.take(EventKind::SimpleKey)?, String::new());
            self.source.get(event)?.decode_key(&mut part, &mut ());
            parts.push(toml_edit::Key::new(part).to_string());
        }
        Some(parts.join("."))
    }

    fn pairs(&mut self) -> Option<Vec<MemberSpan>> {
        let mut pairs = Vec::new();
        while let Some(first) = self.events.peek().filter(|event| event.kind() == EventKind::SimpleKey) {
            let (start, key) = (first.span().start(), self.key()?);
            self.take(EventKind::KeyValSep)?;
            pairs.push(MemberSpan { key, start, value: self.value()? });
        }
        Some(pairs)
    }

    fn value(&mut self) -> Option<Span> {
        let first = self.events.next()?;
        let (start, mut items) = (first.span().start(), Vec::new());
        let shape = match first.kind() {
            EventKind::InlineTableOpen => {
                items = self.pairs()?;
                Shape::Map
            }
            EventKind::ArrayOpen => {
                while self.events.peek()?.kind() != EventKind::ArrayClose {
                    let value = self.value()?;
                    items.push(MemberSpan { key: String::new(), start: value.range.start, value });
                }
                Shape::List
            }
            _ => return Some(Span::scalar(start..first.span().end(), self.source.get(first)?.as_str().to_owned())),
        };
        Some(Span::bracketed(shape, start..self.events.next()?.span().end(), items))
    }
}

/// Makes one list of each run of `[[name]]` tables. An item includes the tables below it, such as `[name.part]`.
fn with_arrays(text: &str, tables: Vec<Table>) -> Vec<MemberSpan> {
    let (mut tables, mut members) = (tables.into_iter().peekable(), Vec::<MemberSpan>::new());
    while let Some(first) = tables.next() {
        if !first.is_item {
            members.push(first.member);
            continue;
        }
        let (name, start) = (first.member.key.clone(), first.member.start);
        let (mut next, mut items) = (Some(first), Vec::new());
        while let Some(Table { member, .. }) = next {
            let is_below =
                |table: &Table| table.member.key.strip_prefix(&name).is_some_and(|rest| rest.starts_with('.'));
            let below = with_arrays(text, std::iter::from_fn(|| tables.next_if(is_below)).collect());
            let (key, start) = (String::new(), member.start);
            let parts = [MemberSpan { key: String::new(), ..member }].into_iter().chain(below).collect();
            items.push(MemberSpan { key, start, value: Span::block_from(text, Shape::Map, start, parts) });
            next = tables.next_if(|table| table.is_item && table.member.key == name);
        }
        // Other tables may stand between two runs of one name.
        let earlier = members.iter().filter(|member| member.key.trim_end() == name).count();
        let key = name + &" ".repeat(earlier);
        members.push(MemberSpan { key, start, value: Span::block_from(text, Shape::List, start, items) });
    }
    members
}
