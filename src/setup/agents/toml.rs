//! Adds folders to a list in an agent's TOML settings, and takes them out again.
//!
//! The user's comments, order, line endings and byte-order mark stay.

use toml_edit::{Array, DocumentMut, Item, Value};

use crate::agents::TomlList;
use crate::util::block;

/// Why a TOML file cannot be edited. Each message follows the name of the file.
#[derive(Debug, thiserror::Error)]
pub(super) enum TomlError {
    #[error("is not valid TOML: {0}")]
    Syntax(#[from] toml_edit::TomlError),
    #[error("has something other than a list under {0}.{1}")]
    Shape(&'static str, &'static str),
}

/// A TOML file that is being edited.
struct TomlFile<'a> {
    original: &'a str,
    document: DocumentMut,
    place: &'a TomlList,
}

impl<'a> TomlFile<'a> {
    fn parse(original: &'a str, place: &'a TomlList) -> Result<Self, TomlError> {
        let text = original.trim_start_matches('\u{feff}');
        // The block of release 0.2.0 makes the file invalid once the user adds a table of the same name.
        let document =
            text.parse().or_else(|cause| block::without(text).parse().map_err(|_| TomlError::Syntax(cause)))?;
        Ok(Self { original, document, place })
    }

    fn list(&mut self) -> Option<&mut Array> {
        // Unlike `Item::get_mut`, this adds no key that is missing.
        self.document.get_mut(self.place.table)?.as_table_like_mut()?.get_mut(self.place.key)?.as_array_mut()
    }

    fn has(&mut self, folder: &str) -> bool {
        self.list().is_some_and(|list| list.iter().any(|listed| listed.as_str() == Some(folder)))
    }

    /// Returns the list, after adding it and its table if they are missing.
    fn list_or_new(&mut self) -> Result<&mut Array, TomlError> {
        let TomlList { table, key, .. } = *self.place;
        if !self.document.contains_key(table) {
            // Added as text, so that the comments at the end of the file stay above it.
            self.document = format!("{}[{table}]\n", self.document).parse()?;
        }
        let parent = self.document[table].as_table_like_mut();
        let list =
            parent.and_then(|parent| parent.entry(key).or_insert(Item::Value(Array::new().into())).as_array_mut());
        list.ok_or(TomlError::Shape(table, key))
    }

    /// Gives a new text the byte-order mark and the line endings of the original, which toml_edit drops.
    fn in_original_style(&self, text: &str) -> String {
        let mark = if self.original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let newline = if self.original.contains("\r\n") { "\r\n" } else { "\n" };
        text.lines().fold(mark.to_owned(), |all, line| all + line + newline)
    }
}

/// Removes a list's entries for these folders. A comment before one is about the entry above, and so it stays.
fn remove_entries(list: &mut Array, is_unwanted: impl Fn(&str) -> bool) {
    while let Some(index) = (0..list.len()).find(|at| list.get(*at).and_then(Value::as_str).is_some_and(&is_unwanted)) {
        let removed = list.remove(index);
        let around = [removed.decor().prefix(), removed.decor().suffix()];
        let comments: String = around.iter().filter_map(|text| (*text)?.as_str()).collect();
        if comments.contains('#') {
            list.set_trailing(comments + list.trailing().as_str().unwrap_or_default());
        }
    }
}

/// Returns the text with `folders` in the list, and no other of the `unwanted` ones.
pub(super) fn merge(
    text: &str,
    place: &TomlList,
    folders: &[String],
    unwanted: &[String],
) -> Result<String, TomlError> {
    let mut file = TomlFile::parse(text, place)?;
    let missing: Vec<&String> = folders.iter().filter(|folder| !file.has(folder)).collect();
    let stale: Vec<&String> = unwanted.iter().filter(|folder| !folders.contains(folder) && file.has(folder)).collect();
    if missing.is_empty() && stale.is_empty() {
        return Ok(text.to_owned());
    }
    let list = file.list_or_new()?;
    remove_entries(list, |listed| stale.iter().any(|folder| *folder == listed));
    list.extend(missing);
    Ok(file.in_original_style(&file.document.to_string()))
}

/// Returns the text without those of `folders` that `original` did not list, and without what only held them.
pub(super) fn strip(text: &str, place: &TomlList, folders: &[String], original: &str) -> Result<String, TomlError> {
    let mut file = TomlFile::parse(text, place)?;
    let mut before = TomlFile::parse(original, place).or_else(|_| TomlFile::parse("", place))?;
    let ours: Vec<&String> = folders.iter().filter(|folder| !before.has(folder)).collect();
    let is_emptied = file.list().is_some_and(|list| {
        remove_entries(list, |listed| ours.iter().any(|folder| *folder == listed));
        list.is_empty()
    });
    let TomlList { table, key, .. } = *place;
    let mut lone_header = None;
    if is_emptied
        && before.list().is_none()
        && let Some(parent) = file.document[table].as_table_like_mut()
    {
        parent.remove(key);
        lone_header = (parent.is_empty() && !before.document.contains_key(table)).then(|| format!("[{table}]"));
    }
    // The header goes as a line, since removing the table would take the comments above it too.
    // Release 0.2.0 put the table between two marker lines, and the agent may have added settings between them since.
    let is_ours = |line: &str| Some(line) == lone_header.as_deref() || block::is_marker(line);
    let text = file.document.to_string();
    Ok(file.in_original_style(
        &text.lines().filter(|line| !is_ours(line)).flat_map(|line| [line, "\n"]).collect::<String>(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLACE: TomlList = TomlList { file: "", table: "sandbox", key: "roots" };

    #[test]
    fn folders_go_into_a_file_in_any_style_and_leave_no_trace() {
        let folders = ["/a \"b\"\\日本".to_owned(), "/c".to_owned()];
        for clean in [
            "",
            "# only a comment\n",
            "z = 1 # one\n\n[b]\ntext = \"\"\"\nx\n\"\"\"\n\n# last\n",
            "# mine\n[sandbox]\nnetwork = true\n\n[after]\n",
            "[sandbox]\nroots = [\n  '/mine', # why\n]\n",
            "[sandbox]\nroots = ['/c']\n",
            "sandbox.roots = []\n",
            "sandbox = { roots = ['/mine'] }\n",
        ] {
            for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
                let merged = merge(&text, &PLACE, &folders, &[]).unwrap();
                assert!(folders.iter().all(|folder| TomlFile::parse(&merged, &PLACE).unwrap().has(folder)), "{merged}");
                assert_eq!(merged.starts_with('\u{feff}'), text.starts_with('\u{feff}'));
                assert!(!text.contains('\r') || !merged.replace("\r\n", "").contains('\n'), "{merged:?}");
                assert_eq!(merge(&merged, &PLACE, &folders, &folders).unwrap(), merged);
                assert_eq!(strip(&merged, &PLACE, &folders, &text).unwrap(), text);
            }
        }
    }

    #[test]
    fn a_marked_block_goes_but_what_was_added_inside_it_stays() {
        let text = block::after("a = 1\n", "[sandbox]\nroots = [\"/c\"]\n[added]\nb = 2\n").replace('\n', "\r\n");
        assert_eq!(strip(&text, &PLACE, &["/c".to_owned()], "a = 1\n").unwrap(), "a = 1\r\n[added]\r\nb = 2\r\n");
    }

    #[test]
    fn a_marked_block_that_repeats_a_table_of_the_users_goes() {
        let own = "[sandbox]\nnetwork = true\n";
        let text = block::after(own, "[sandbox]\nroots = [\"/c\"]\n");
        assert_eq!(strip(&text, &PLACE, &["/c".to_owned()], "").unwrap(), own);
    }

    #[test]
    fn a_file_that_cannot_take_the_list_is_an_error() {
        let folders = ["/c".to_owned()];
        assert!(matches!(merge("[sandbox", &PLACE, &folders, &[]), Err(TomlError::Syntax(_))));
        for text in ["sandbox = 1", "[sandbox]\nroots = '/c'", "[[sandbox]]"] {
            assert!(matches!(merge(text, &PLACE, &folders, &[]), Err(TomlError::Shape(..))), "{text}");
        }
    }
}
