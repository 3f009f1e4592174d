//! Puts a merged document together from the pieces of its three versions.

use std::collections::{HashMap, HashSet};

use super::super::sequence::{self, Contact, Origin};
use super::super::{lines, pick};
use super::layout::{Item, Member, Node, Shape};
use super::{Conflict, Lists, audit};

/// With fewer keys than this, a map may be in order by chance.
const FEWEST_SORTED: usize = 3;

/// One item of a merged map or list.
enum Part<'a> {
    Line(&'a str),
    /// The member in each version that has it.
    Member([Option<&'a Member<'a>>; 3]),
}

struct Splice<'a> {
    lists: Lists,
    /// The comments that their side has no more of than the base. Where one seems new, a key has come after it.
    old_comments: HashSet<&'a str>,
}

/// Returns the text of the merged document.
pub fn documents<'a>([base, ours, theirs]: [&'a Node<'a>; 3], lists: Lists) -> Result<String, Conflict> {
    let (before, after) = (audit::comments(base), audit::comments(theirs));
    let old_comments = before.iter().filter(|(text, count)| after.get(*text) <= Some(count)).map(|(text, _)| *text);
    Splice { lists, old_comments: old_comments.collect() }.value(Some(base), ours, theirs)
}

fn disagreement() -> Conflict {
    Conflict::Key(Vec::new())
}

/// Merges text that is no value. Where both sides have changed it, a change of space alone gives way.
fn piece(versions: [&str; 3]) -> Result<&str, Conflict> {
    let words = versions.map(|text| text.split_whitespace().collect::<Vec<&str>>());
    let by_words = || pick(words.each_ref()).map(|chosen| versions[if *chosen == words[1] { 1 } else { 2 }]);
    pick(versions).or_else(by_words).ok_or_else(disagreement)
}

impl Splice<'_> {
    fn value(&self, base: Option<&Node>, ours: &Node, theirs: &Node) -> Result<String, Conflict> {
        if let Some(text) = pick([base.map(|base| base.text), Some(ours.text), Some(theirs.text)]).flatten() {
            return Ok(text.to_owned());
        }
        // In YAML, a key with nothing after it is the empty form of a map or a list.
        let base = base.filter(|base| base.shape != Shape::Scalar || !base.text.is_empty());
        let is_alike = ours.shape == theirs.shape
            && ours.has_commas == theirs.has_commas
            && base.is_none_or(|base| {
                base.shape == ours.shape && (base.has_commas == ours.has_commas || base.items.is_empty())
            });
        match ours.shape {
            Shape::Map if is_alike => self.container(base, ours, theirs),
            Shape::List if is_alike && self.lists == Lists::Append => self.container(base, ours, theirs),
            _ if ours.value() == theirs.value() => Ok(ours.text.to_owned()),
            _ => {
                let texts = [base.ok_or_else(disagreement)?, ours, theirs].map(|node| node.text.as_bytes());
                lines::as_git(texts).ok().and_then(|merged| String::from_utf8(merged).ok()).ok_or_else(disagreement)
            }
        }
    }

    fn container(&self, base: Option<&Node>, ours: &Node, theirs: &Node) -> Result<String, Conflict> {
        let items: [&[Item]; 3] = [base.map_or(&[], |base| &base.items), &ours.items, &theirs.items];
        let token = |item: &Item| match item {
            Item::Line(line) => line.trim().to_owned(),
            Item::Member(member) if ours.shape == Shape::Map => format!("={}", member.key),
            Item::Member(member) => format!("={}", member.value.value()),
        };
        let tokens = items.map(|items| items.iter().map(token).collect::<Vec<String>>());
        let tokens = tokens.each_ref().map(|tokens| tokens.iter().map(String::as_bytes).collect::<Vec<&[u8]>>());
        let contact = if ours.shape == Shape::Map { Contact::Within } else { Contact::Beside };
        let order = sequence::merge(tokens.each_ref().map(Vec::as_slice), contact).ok_or_else(disagreement)?;
        let parts = self.parts(&items, order, ours.shape)?;

        let nodes = [base.filter(|base| base.has_commas == ours.has_commas).unwrap_or(ours), ours, theirs];
        // An empty one does not show how members are laid out.
        let layouts = nodes.map(|node| if node.members().next().is_some() { node } else { ours });
        let starts_inline = pick(layouts.map(|node| node.starts_inline)).unwrap_or(false);
        let has_last_comma = pick(layouts.map(|node| node.has_last_comma)).unwrap_or(false);
        let last = parts.iter().rposition(|part| matches!(part, Part::Member(_)));
        let mut text = piece(nodes.map(|node| node.head))?.to_owned();
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Line(line) => text.push_str(line),
                Part::Member(versions) => {
                    let has_comma = ours.has_commas && (has_last_comma || Some(index) != last);
                    self.member(&mut text, *versions, index == 0 && starts_inline, has_comma)?;
                }
            }
        }
        Ok(text + piece(nodes.map(|node| node.tail))?)
    }

    /// Finds each version's text for the merged order. In a map that goes by key, since a side may have moved one.
    fn parts<'a>(
        &self,
        items: &'a [&'a [Item<'a>]; 3],
        order: Vec<Origin>,
        shape: Shape,
    ) -> Result<Vec<Part<'a>>, Conflict> {
        let members = items.map(|items| items.iter().filter_map(Item::member).collect::<Vec<&Member>>());
        let by_key: [HashMap<&str, &Member>; 3] =
            members.each_ref().map(|members| members.iter().map(|member| (member.key.as_str(), *member)).collect());
        let versions_of = |key: &str| by_key.each_ref().map(|members| members.get(key).copied());
        let our_lines: HashSet<&str> = order
            .iter()
            .filter_map(|origin| if let Item::Line(line) = origin.each(items)[1]? { Some(line.trim()) } else { None })
            .collect();
        let (mut parts, mut seen) = (Vec::new(), HashSet::new());
        for origin in order {
            let found = origin.each(items);
            let is_in_both = |line: &str| found[1].is_none() && our_lines.contains(line.trim());
            match origin.any(items) {
                Some(Item::Line(line)) if is_in_both(line) && self.old_comments.contains(line.trim()) => {}
                Some(Item::Line(line)) => {
                    let texts = found.map(|item| if let Some(Item::Line(own)) = item { *own } else { *line });
                    parts.push(Part::Line(piece(texts)?));
                }
                Some(Item::Member(_)) if shape == Shape::List => {
                    parts.push(Part::Member(found.map(|item| item?.member())))
                }
                Some(Item::Member(member)) => match versions_of(&member.key) {
                    [Some(_), None, _] | [Some(_), _, None] => {}
                    versions if seen.insert(&member.key) => parts.push(Part::Member(versions)),
                    _ => {}
                },
                None => {}
            }
        }
        if shape == Shape::Map {
            // What one side has removed, the other must not have changed.
            for base in &members[0] {
                if let [_, None, Some(kept)] | [_, Some(kept), None] = versions_of(&base.key)
                    && kept.value.value() != base.value.value()
                {
                    return Err(under(&base.key, disagreement()));
                }
            }
            if members[0].len() >= FEWEST_SORTED && members.iter().all(|all| all.is_sorted_by_key(|member| &member.key))
            {
                sort_additions(&mut parts);
            }
        }
        Ok(parts)
    }

    fn member(
        &self,
        text: &mut String,
        versions: [Option<&Member>; 3],
        is_inline: bool,
        has_comma: bool,
    ) -> Result<(), Conflict> {
        let [base, ours, theirs] = versions;
        let (Some(ours), Some(theirs)) = (ours.or(theirs), theirs.or(ours)) else { return Ok(()) };
        let mut write = || {
            // Two lists of words under one new key, such as two commands, are two values.
            let is_words =
                |node: &Node| node.shape == Shape::List && node.members().any(|it| it.value.shape == Shape::Scalar);
            if base.is_none()
                && !ours.key.is_empty()
                && is_words(&ours.value)
                && ours.value.value() != theirs.value.value()
            {
                return Err(disagreement());
            }
            let part = |of: for<'m> fn(&'m Member) -> &'m str| piece([base.map_or("", of), of(ours), of(theirs)]);
            let indent = part(|member| &member.indent)?;
            text.push_str(if is_inline { indent.trim_start() } else { indent });
            text.push_str(part(|member| member.name)?);
            text.push_str(&self.value(base.map(|base| &base.value), &ours.value, &theirs.value)?);
            text.push_str(part(|member| member.before_comma)?);
            text.push_str(if has_comma { "," } else { "" });
            text.push_str(part(|member| member.after)?);
            Ok(())
        };
        write().map_err(|conflict| under(&ours.key, conflict))
    }
}

/// Adds the key under which a conflict lies.
pub fn under(key: &str, conflict: Conflict) -> Conflict {
    match conflict {
        Conflict::Key(below) if !key.is_empty() => Conflict::Key([vec![key.to_owned()], below].concat()),
        other => other,
    }
}

/// Sorts each run of new keys, so that a sorted map stays sorted. A key that has a comment above it stays below that.
fn sort_additions(parts: &mut [Part]) {
    let new_key = |part: &Part| match part {
        Part::Member([None, ours, theirs]) => ours.or(*theirs).map(|member| member.key.clone()),
        _ => None,
    };
    let is_new_or_comment =
        |part: &Part| new_key(part).is_some() || matches!(part, Part::Line(line) if !line.trim().is_empty());
    for run in parts.split_mut(|part| !is_new_or_comment(part)) {
        if run.iter().all(|part| new_key(part).is_some()) {
            run.sort_by_cached_key(new_key);
        }
    }
}
