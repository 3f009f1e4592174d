//! The one error type: a kind that fixes the exit code, what happened, and what to do next.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A result whose error is this crate's [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error that can be the source of another.
pub type Source = Box<dyn std::error::Error + Send + Sync>;

/// The class of an error, which fixes the exit code. It is `error.kind` in JSON output, where scripts match on these
/// names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Io,
    Git,
    Repository,
    Config,
    Record,
    NoTab,
    NotFound,
    Usage,
    Refused,
    Undecided,
    Conflict,
    Check,
    Unreachable,
    Unauthorised,
    Contended,
}

/// A failure, with a message and a next step for the user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
    /// Further top-level keys for the JSON answer, such as the `paths` of a conflict.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub facts: Box<Map<String, Value>>,
    /// The typed error behind this one. Callers decide on it through [`Error::find`], and never on the message.
    #[serde(skip)]
    pub source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Makes an error of this kind, with no hint yet.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, facts: Box::default(), source: None }
    }

    /// Makes an error that says what its source says, and keeps that source.
    pub fn from_source(kind: Kind, source: impl Into<Source>) -> Self {
        let source: Source = source.into();
        let error = Self::new(kind, source.to_string());
        Self { source: Some(source.into()), ..error }
    }

    /// Puts what was being done in front of the message, and keeps everything else.
    pub fn context(self, what: impl fmt::Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    /// Returns the error of this type among the sources.
    pub fn find<T: std::error::Error + 'static>(&self) -> Option<&T> {
        std::iter::successors(std::error::Error::source(self), |error| error.source())
            .find_map(|error| error.downcast_ref())
    }

    /// Makes an error for a command that was given wrong arguments.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message)
    }

    /// Makes an error for something that `tabs` declines to do.
    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Kind::Refused, message)
    }

    /// Sets the next step to suggest, replacing any earlier one.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Returns the whole JSON answer of a command that failed.
    pub fn to_json(&self) -> Value {
        let mut answer = (*self.facts).clone();
        answer.insert(
            "error".to_owned(),
            serde_json::json!({ "kind": self.kind, "message": self.message, "hint": self.hint }),
        );
        answer.into()
    }

    /// Adds a top-level key to the JSON answer.
    pub fn fact(mut self, key: &str, value: impl Serialize) -> Self {
        self.facts.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// Counts "not found" as success, for ending something that may have ended and gone already.
pub fn even_if_gone<T>(result: Result<T>) -> Result<()> {
    result.map(drop).or_else(|error| if error.kind == Kind::NotFound { Ok(()) } else { Err(error) })
}

/// The hint for a path that this process may not write.
pub const WITHOUT_ACCESS: &str = "in a sandbox, call the MCP tool of the `tabs` server for this command, such as `promote`, \
    or run the command outside the sandbox\nelsewhere, give this process write access to that path";

/// Turns an I/O failure into an error that names the path.
pub trait AtPath<T> {
    /// Words the failure as "cannot ACTION PATH: cause".
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> AtPath<T> for std::result::Result<T, E> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, StorageFull};
        self.map_err(|cause| {
            let cause: std::io::Error = cause.into();
            let reason = cause.kind();
            let error = Error::from_source(Kind::Io, cause).context(format!("cannot {action} {}", path.display()));
            match reason {
                PermissionDenied | ReadOnlyFilesystem => error.hint(WITHOUT_ACCESS),
                StorageFull => error.hint("free some disk space and run the command again"),
                _ => error,
            }
        })
    }
}
