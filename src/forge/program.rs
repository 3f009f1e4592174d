//! Calls a forge's REST API through `gh api`, `glab api` or `tea api`.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::process::{Output, Stdio};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::git;
use crate::os::{self, files};
use crate::project::Project;
use crate::record::BackOff;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::text;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A pause that the forge has asked for is waited out for this long.
const PATIENCE: Duration = Duration::from_secs(5);

/// These keep the programs from asking, colouring, looking for updates and reporting their use.
const QUIET: [(&str, &str); 7] = [
    ("NO_COLOR", "1"),
    ("GLAB_NO_PROMPT", "1"),
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GH_TELEMETRY", "0"),
    ("GLAB_CHECK_UPDATE", "false"),
    ("GLAB_SEND_TELEMETRY", "false"),
];

/// Runs a program outside any repository, so that none has a say in what it does. Returns `None` if it is not installed.
pub(super) fn run(program: &str, arguments: &[impl AsRef<OsStr>]) -> Result<Option<Output>> {
    run_without(&[], program, arguments)
}

/// Does as [`run`] does, with these variables unset.
pub(super) fn run_without(unset: &[&str], program: &str, arguments: &[impl AsRef<OsStr>]) -> Result<Option<Output>> {
    let folder = tempfile::tempdir().at("write", &std::env::temp_dir())?;
    let mut command = os::command(program);
    git::isolate(&mut command).args(arguments).current_dir(&folder).stdin(Stdio::null()).envs(QUIET);
    // Each of these puts more than the answer on stdout.
    for name in ["GH_FORCE_TTY", "CLICOLOR_FORCE", "NO_PROMPT"].iter().chain(unset) {
        command.env_remove(name);
    }
    match os::output_within(&mut command, TIME_LIMIT) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Ok(None) => {
            Err(Error::new(Kind::Unreachable, format!("`{program}` gave no answer in {} s", TIME_LIMIT.as_secs())))
        }
        other => other.at("run", program.as_ref()),
    }
}

/// Escapes text for one part of a URL's path or query.
pub(super) fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Returns the endpoint of the repository `owner/name` on GitHub or Gitea.
pub(super) fn repository_endpoint(path: &str) -> String {
    // A server may lie under a path of its own.
    let mut parts = path.rsplit('/').map(escape);
    let (name, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    format!("repos/{owner}/{name}")
}

/// A forge's program, with the account that it is to use.
pub(super) struct Api<'a> {
    pub project: &'a Project,
    pub program: &'static str,
    /// The host, or for `tea` the name of a login.
    pub account: String,
}

impl Api<'_> {
    /// Reads an endpoint.
    pub fn get<T: DeserializeOwned>(&self, endpoint: &str) -> Result<T> {
        self.send("GET", endpoint, &Value::Null)
    }

    /// Sends the fields of `body` to an endpoint, and reads the answer.
    pub fn send<T: DeserializeOwned>(&self, method: &str, endpoint: &str, body: &Value) -> Result<T> {
        let (program, server) = (self.program, format!("the API of {}", self.account));
        let folder = tempfile::tempdir().at("write", &std::env::temp_dir())?;
        let arguments = self.arguments(method, endpoint, body, folder.path())?;
        let back_off = BackOff::of(self.project, &server)?;
        loop {
            back_off.wait(PATIENCE)?;
            let output = run(program, &arguments)?
                .ok_or_else(|| Error::new(Kind::NotFound, format!("`{program}` is not installed")))?;
            tracing::debug!(target: "forge", "`{program} api` {method} {endpoint} ({})", output.status);
            // `tea` exits 0 whatever the server answers, so the answer's shape decides.
            if let Some(answer) = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success()) {
                back_off.note_success();
                return Ok(answer);
            }
            let said = String::from_utf8_lossy(&[output.stderr, output.stdout].join(&b' ')).into_owned();
            let said = text::one_line(said[..said.floor_char_boundary(600)].trim());
            if !git::is_throttled(said.as_bytes()) {
                let login = if program == "tea" { "tea login list" } else { &format!("{program} auth status") };
                return Err(Error::new(Kind::Git, format!("`{program} api` could not {method} {endpoint}: {said}"))
                    .hint(format!("check the network, and your login with `{login}`")));
            }
            back_off.note_refusal(&said)?;
        }
    }

    /// Builds the command line. Values go through files, since the programs read `@`, commas and braces in an argument.
    fn arguments(&self, method: &str, endpoint: &str, body: &Value, folder: &std::path::Path) -> Result<Vec<OsString>> {
        let option = if self.program == "tea" { "login" } else { "hostname" };
        let mut words = vec!["api".to_owned(), format!("--{option}={}", self.account), format!("--method={method}")];
        let file = |name: &str, content: &str| {
            files::write(&folder.join(name), content).map(|()| folder.join(name).to_string_lossy().into_owned())
        };
        match body.as_object() {
            None => {}
            Some(fields) if self.program == "tea" => {
                for (name, value) in fields {
                    words.push(format!("--Field={name}=@{}", file(name, value.as_str().unwrap_or_default())?));
                }
            }
            Some(_) => {
                words.push("--header=Content-Type: application/json".to_owned());
                words.push(format!("--input={}", file("body", &body.to_string())?));
            }
        }
        Ok(words.into_iter().chain([endpoint.to_owned()]).map(OsString::from).collect())
    }
}
