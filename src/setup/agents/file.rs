//! Reads and edits a settings file in the format that its name says. Its line endings stay.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{json, merge, toml};
use crate::os::files;
use crate::util::block;
use crate::util::error::{Error, Kind, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The text of a settings file, or `None` if there is no such file.
#[derive(Clone)]
pub(super) struct SettingsText {
    pub path: PathBuf,
    pub text: Option<String>,
}

impl SettingsText {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read(path)?.map(String::from_utf8).transpose();
        Ok(Self { path: path.to_owned(), text: text.map_err(|_| unusable(path, "is not UTF-8"))? })
    }

    fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "toml")
    }

    fn body(&self) -> &str {
        self.text.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK)
    }

    fn invalid(&self, cause: anyhow::Error) -> Error {
        let format = if self.is_toml() { "TOML" } else { "JSON" };
        unusable(&self.path, &format!("is not valid {format}: {}", cause.to_string().trim_end()))
    }

    /// Returns what it says.
    pub fn settings(&self) -> Result<Value> {
        let read = if self.is_toml() { toml::read(self.body()) } else { json::read(self.body()).map_err(Into::into) };
        read.map_err(|cause| self.invalid(cause))
    }

    /// Adds `ours` to the settings of this file.
    pub fn add(&self, settings: &mut Value, ours: &Value) -> Result<()> {
        merge::add(settings, ours)
            .ok_or_else(|| unusable(&self.path, "does not have the shape that the agent documents"))
    }

    /// Returns it as it is when it says `new`.
    pub fn saying(&self, new: &Value) -> Result<Self> {
        if self.settings()? == *new && !self.body().lines().any(block::is_marker) {
            return Ok(self.clone());
        }
        let body = self.body();
        let edited = if self.is_toml() { toml::edit(body, new) } else { json::edit(body, new).map_err(Into::into) };
        // JSON may have no such mark, and an agent may stop at it.
        let has_mark = self.is_toml() && self.text.as_ref().is_some_and(|text| text.starts_with(BYTE_ORDER_MARK));
        let start = if has_mark { BYTE_ORDER_MARK } else { "" }.to_owned();
        let newline = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let text = edited.map_err(|cause| self.invalid(cause))?.lines().fold(start, |all, line| all + line + newline);
        Ok(Self { path: self.path.clone(), text: Some(text) })
    }

    /// Tells whether two texts differ in nothing but spacing and braces, which come and go with the settings in them.
    pub fn is_like(&self, other: &Self) -> bool {
        let counts = |c: &char| !c.is_whitespace() && !"{},".contains(*c);
        self.body().chars().filter(counts).eq(other.body().chars().filter(counts))
    }

    /// Puts it on the disk, through a link if the file is one.
    pub fn write(&self) -> Result<()> {
        match &self.text {
            Some(text) => files::rewrite(&files::resolve(&self.path), text),
            None => files::remove(&self.path),
        }
    }
}

fn unusable(path: &Path, why: &str) -> Error {
    Error::new(Kind::Config, format!("{} {why}", path.display())).hint("correct it, and run this command again")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn file(name: &str, text: &str) -> SettingsText {
        SettingsText { path: name.into(), text: Some(text.to_owned()) }
    }

    fn ours() -> Value {
        json!({ "top": "x", "sandbox": { "roots": ["/a \"b\"\\日本", "/c"] }, "servers": { "tabs": { "a.b": { "c": 1 } } } })
    }

    fn stripped(text: &SettingsText) -> SettingsText {
        text.saying(&merge::without(text.settings().unwrap(), &ours())).unwrap()
    }

    #[test]
    fn settings_go_into_a_file_in_any_style_and_leave_its_comments() {
        for (name, clean) in [
            ("a.toml", ""),
            ("a.toml", "# only a comment\n"),
            ("a.toml", "z = 1 # one\nday = 2020-01-02\n\n[b]\ntext = \"\"\"\nx\n\"\"\"\n\n# last\n"),
            ("a.toml", "# mine\n[sandbox]\nnetwork = true\n\n[after]\n"),
            ("a.toml", "[sandbox]\nroots = [\n  '/mine', # why\n]\n"),
            ("a.toml", "sandbox.roots = ['/mine']\n"),
            ("a.toml", "sandbox = { roots = ['/mine'] }\nservers = { other = 1 }\n"),
            ("a.json", ""),
            ("a.json", "// above\n{ /* inside */ }\n"),
            ("a.json", "{\n\t\"sandbox\": {\"roots\": [\n\"/mine\", // why\n]},\n\t\"z\": 1.50 // last\n}\n"),
        ] {
            for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
                let before = file(name, &text);
                let mut settings = before.settings().unwrap();
                before.add(&mut settings, &ours()).unwrap();
                let after = before.saying(&settings).unwrap();
                let merged = after.text.clone().unwrap();
                assert_eq!(after.settings().unwrap(), settings, "{merged}");
                assert_eq!(merged.starts_with('\u{feff}'), text.starts_with('\u{feff}') && before.is_toml());
                assert!(!text.contains('\r') || !merged.replace("\r\n", "").contains('\n'), "{merged:?}");
                assert!(stripped(&after).is_like(&before), "{:?}", stripped(&after).text);
            }
        }
    }

    #[test]
    fn a_marked_block_goes_but_what_was_added_inside_it_stays() {
        let text = block::after("a = 1\n", "[sandbox]\nroots = [\"/c\"]\n[added]\nb = 2\n").replace('\n', "\r\n");
        assert_eq!(stripped(&file("a.toml", &text)).text.unwrap(), "a = 1\r\n[added]\r\nb = 2\r\n");
    }

    #[test]
    fn a_marked_block_that_repeats_a_table_of_the_users_goes() {
        let own = "[sandbox]\nnetwork = true\n";
        let text = block::after(own, "[sandbox]\nroots = [\"/c\"]\n");
        assert_eq!(stripped(&file("a.toml", &text)).text.unwrap(), own);
    }

    #[test]
    fn a_file_that_cannot_take_the_settings_is_an_error() {
        assert!(file("a.toml", "[sandbox").settings().is_err() && file("a.json", "{'a': 1}").settings().is_err());
        for text in ["sandbox = 1", "[sandbox]\nroots = '/c'", "[[sandbox]]"] {
            let file = file("a.toml", text);
            assert!(file.add(&mut file.settings().unwrap(), &ours()).is_err(), "{text}");
        }
    }
}
