//! Keeps the fields that a later release has added to a document, when this release writes it again.
//!
//! A field is unknown if the stored JSON has it, and reading and writing the document would drop it. So no type
//! needs to do anything to keep such fields.

use serde_json::{Map, Value};

/// Copies into `new` the fields that `stored` has and `known` lacks. `known` is `stored` as this release reads it.
///
/// A field goes with the object that it is in. It is dropped where that object is removed or replaced, since
/// what a later release noted about one holder of a role is not true of the next.
pub(super) fn carry_over(stored: &Value, known: &Value, new: &mut Value) {
    match (stored, known, new) {
        (Value::Object(stored), Value::Object(known), Value::Object(new)) => {
            for (key, stored) in stored {
                match (known.get(key), new.get_mut(key)) {
                    (None, None) => drop(new.insert(key.clone(), stored.clone())),
                    (Some(Value::Object(known)), Some(Value::Object(new))) if is_replaced(known, new) => {}
                    (Some(known), Some(new)) => carry_over(stored, known, new),
                    _ => {}
                }
            }
        }
        // Items move within a list, so each is found by its content.
        (Value::Array(stored), Value::Array(known), Value::Array(new)) if stored.len() == known.len() => {
            let mut old: Vec<(&Value, &Value)> = stored.iter().zip(known).collect();
            for item in new.iter_mut().filter(|item| item.is_object() || item.is_array()) {
                if let Some(index) = old.iter().position(|(_, known)| *known == item) {
                    let (stored, known) = old.remove(index);
                    carry_over(stored, known, item);
                }
            }
        }
        _ => {}
    }
}

/// Tells whether `new` stands for something else than `old`, because one of its own names, times or numbers differs.
/// A flag that is switched, or a value that is set or cleared, leaves it the same object.
fn is_replaced(old: &Map<String, Value>, new: &Map<String, Value>) -> bool {
    let identifies = |value: &Value| value.is_string() || value.is_number();
    old.iter().any(|(key, old)| identifies(old) && new.get(key).is_some_and(|new| identifies(new) && new != old))
}
