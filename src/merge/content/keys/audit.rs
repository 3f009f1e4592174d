//! Proves of a merged document, as parsed anew, that it has the changes of both sides and no others.

use std::collections::HashMap;
use std::hash::Hash;

use serde_json::Value;

use super::super::pick;
use super::layout::{Item, Node};
use super::splice::under;
use super::{Conflict, Lists};

/// Fails unless each key has the value that the side which changed it gave it.
pub fn require_values(versions: [&Value; 3], result: &Value, lists: Lists) -> Result<(), Conflict> {
    require_value(versions.map(Some), Some(result), lists)
}

fn require_value(versions: [Option<&Value>; 3], result: Option<&Value>, lists: Lists) -> Result<(), Conflict> {
    if let Some(expected) = pick(versions) {
        return if expected == result { Ok(()) } else { Err(Conflict::Result) };
    }
    let [base, ours, theirs] = versions;
    match [base.filter(|base| !base.is_null()), ours, theirs, result] {
        [
            None | Some(Value::Object(_)),
            Some(Value::Object(ours)),
            Some(Value::Object(theirs)),
            Some(Value::Object(result)),
        ] => ours.keys().chain(theirs.keys()).chain(result.keys()).try_for_each(|key| {
            let values = versions.map(|version| version?.get(key));
            require_value(values, result.get(key), lists).map_err(|conflict| under(key, conflict))
        }),
        [None | Some(Value::Array(_)), Some(Value::Array(_)), Some(Value::Array(_)), Some(Value::Array(_))]
            if lists == Lists::Append =>
        {
            let [base, ours, theirs, result] =
                [base, ours, theirs, result].map(|list| count(list.and_then(Value::as_array).into_iter().flatten()));
            require_counts([&base, &ours, &theirs], &result)
        }
        // Only a merge of lines that do not touch leads here, and git would have made the same.
        [Some(Value::Array(_)), Some(Value::Array(_)), Some(Value::Array(_)), Some(Value::Array(_))]
        | [Some(Value::String(_)), Some(Value::String(_)), Some(Value::String(_)), Some(Value::String(_))] => Ok(()),
        _ => Err(Conflict::Key(Vec::new())),
    }
}

/// Fails if each side has added an anchor of one name, since an alias means whichever comes last before it.
pub fn require_anchors([_, ours, theirs]: [&[&str]; 3], result: &[&str]) -> Result<(), Conflict> {
    let [ours, theirs, result] = [ours, theirs, result].map(|anchors| count(anchors.iter()));
    let is_doubled = |(name, times): &(&&&str, &usize)| Some(*times) > ours.get(**name).max(theirs.get(**name));
    result.iter().find(is_doubled).map_or(Ok(()), |(name, _)| Err(Conflict::Key(vec![format!("&{name}")])))
}

/// Fails if a comment is lost, repeated or brought back.
pub fn require_comments(versions: [&Node; 3], result: &Node) -> Result<(), Conflict> {
    require_counts(versions.map(comments).each_ref(), &comments(result))
}

/// Counts how often each comment is in a document.
pub fn comments<'a>(root: &Node<'a>) -> HashMap<&'a str, usize> {
    let (mut pending, mut texts) = (vec![root], Vec::new());
    while let Some(node) = pending.pop() {
        texts.push(node.head.trim_start_matches(['{', '[']));
        for item in &node.items {
            match item {
                Item::Line(line) => texts.push(line),
                Item::Member(member) => {
                    texts.extend([member.before_comma, member.after]);
                    pending.push(&member.value);
                }
            }
        }
    }
    count(texts.into_iter().map(str::trim).filter(|text| !text.is_empty()))
}

fn count<T: Hash + Eq>(things: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    things.for_each(|thing| *counts.entry(thing).or_default() += 1);
    counts
}

/// Fails unless the result has each thing as often as the changes of both sides add up to. What both did may count once.
fn require_counts<T: Hash + Eq>(versions: [&HashMap<T, usize>; 3], result: &HashMap<T, usize>) -> Result<(), Conflict> {
    let is_right = |thing: &T| {
        let [base, ours, theirs, result] =
            [versions[0], versions[1], versions[2], result].map(|counts| counts.get(thing).copied().unwrap_or(0));
        let sum = (ours + theirs).saturating_sub(base);
        match (ours > base && theirs > base, ours < base && theirs < base) {
            (true, _) => (ours.max(theirs)..=sum).contains(&result),
            (_, true) => (sum..=ours.min(theirs)).contains(&result),
            _ => result == sum,
        }
    };
    versions.into_iter().chain([result]).flat_map(HashMap::keys).all(is_right).then_some(()).ok_or(Conflict::Result)
}
