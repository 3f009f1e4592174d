//! Writes a plugin, which is a settings file that is ours as a whole.

use serde_json::Value;

use super::file::SettingsText;
use crate::util::error::{Error, Kind};

/// Every release's plugin starts with these words, and they never change.
const MARK: &str = "// Written by `tabs init`";

/// Tells whether the file exists and `tabs` did not write it.
pub(super) fn is_foreign(file: &SettingsText) -> bool {
    file.text.as_ref().is_some_and(|text| !text.trim_start_matches('\u{feff}').starts_with(MARK))
}

/// Returns the error for such a file.
pub(super) fn in_the_way(file: &SettingsText) -> Error {
    Error::new(
        Kind::Config,
        format!("{} is not the plugin that tabs writes, so it was left alone", file.path.display()),
    )
    .hint("give it another name, and run this command again")
}

/// Returns the file with these settings in its source. They go in as JSON, so that no path can become code.
pub(super) fn with_settings(file: &SettingsText, source: &str, settings: &Value) -> SettingsText {
    let text = source.replacen("const SETTINGS = {};", &format!("const SETTINGS = {settings:#};"), 1);
    SettingsText { path: file.path.clone(), text: Some(text) }
}
