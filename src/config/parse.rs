//! Reads `.tabs.toml`, and explains what is wrong with a broken one.

use std::path::Path;

use super::{Config, FILE};
use crate::os::files;
use crate::util::error::{Error, Kind, Result};

const MAX_BYTES: u64 = 1 << 20;

impl Config {
    /// Reads the shared tree's config file. Returns `None` if there is none.
    pub fn load(shared_root: &Path) -> Result<Option<Self>> {
        let path = shared_root.join(FILE);
        if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
            return Err(too_large(&path));
        }
        let text = files::read_text(&path).map_err(|error| {
            Error::new(Kind::Config, error.message).hint("it must be a readable file, saved as UTF-8")
        })?;
        text.map(|text| Self::parse(&text, &path)).transpose()
    }

    /// Parses the text of a config file. `path` only names it in errors.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if text.len() as u64 > MAX_BYTES {
            return Err(too_large(path));
        }
        let broken = |what: String| Error::new(Kind::Config, format!("{}{what}", path.display()));
        let config: Self = toml_edit::de::from_str(text).map_err(|cause: toml_edit::de::Error| {
            let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start).min(text.len())];
            let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
            match unknown_key(cause.message()) {
                Some((key, nearest)) => {
                    broken(format!(", line {line}: unknown key `{key}`; did you mean `{nearest}`?"))
                }
                None if cause.message().contains("recurs") => broken(format!(", line {line}: this nests over 80 deep")),
                None => broken(format!(", line {line}: {}", cause.message().trim())),
            }
            .hint(format!("correct line {line} and run the command again"))
        })?;
        let slots = config.check.iter().map(|check| &check.slot).chain(config.run.profiles.values().map(|it| &it.slot));
        if let Some(name) = slots.flatten().find(|name| !config.slots.contains_key(name)) {
            return Err(broken(format!(": the slot {name} is not in [slots]"))
                .hint(format!("say there how many may run at once, as in {name} = 2")));
        }
        match config.steps.iter().find(|(_, steps)| steps.update_counter && steps.counter_file.is_none()) {
            Some((name, _)) => Err(broken(format!(": steps.{name} has update_counter, but no counter_file"))
                .hint("name the file, as in counter_file = \"data/step-counter.json\"")),
            None => Ok(config),
        }
    }
}

fn too_large(path: &Path) -> Error {
    Error::new(Kind::Config, format!("{} is larger than 1 MiB", path.display())).hint("move long commands into scripts")
}

/// Picks the unknown key and the nearest known one out of serde's "unknown field `a`, expected one of `b`, `c`".
fn unknown_key(message: &str) -> Option<(&str, &str)> {
    let (key, expected) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected")?;
    let closeness = |known: &str| strsim::jaro_winkler(&key.to_lowercase(), known);
    let known = expected.split('`').skip(1).step_by(2);
    Some((key, known.max_by(|a, b| closeness(a).total_cmp(&closeness(b)))?))
}
