//! Fetches and swaps refs on a remote, within a time limit, and tells the ways of failing apart.

use std::process::Output;
use std::time::Duration;

use super::{Expect, Git, Oid, Repo, Upstream};
use crate::util::error::Result;

/// Git and servers say these things, here in lower case, when the credentials are missing or not good enough.
const DENIALS: [&str; 17] = [
    "hook declined",
    "hidden ref",
    "rule violations",
    "protected branch",
    "not allowed to",
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied",
    "permission to ",
    "returned error: 401",
    "returned error: 403",
    "access denied",
    "service not enabled",
    "host key verification failed",
    "repository not found",
    "not authorized",
];
/// They say these when a client is to slow down. Git does not pass on an HTTP server's `Retry-After`.
const THROTTLES: [&str; 5] =
    ["returned error: 429", "http 429", "rate limit", "too many requests", "requested too many times"];
/// They say these when another push is changing the ref.
const RACES: [&str; 7] = [
    "stale info",
    "cannot lock ref",
    "failed to lock",
    "failed to update ref",
    "incorrect old value",
    "reference already exists",
    "not our ref",
];
/// Git says these when it could not reach the server at all.
const NEVER_CONNECTED: [&str; 6] = [
    "unable to connect",
    "failed to connect",
    "connection refused",
    "could not resolve",
    "unable to look up",
    "does not appear to be a git repository",
];

/// This says in which way a fetch or a push failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Another push came first, or is under way.
    Raced,
    /// The server answered no to this push, for a reason that may be a race in its own words.
    Declined,
    /// The credentials are missing, or do not allow this.
    Denied,
    /// The server has had too many requests.
    Throttled,
    /// Nothing was sent.
    Down,
    /// No answer came, so a push may or may not have happened.
    Silent,
}

/// This is a failed fetch or push.
pub struct TransportError {
    pub fault: Fault,
    /// These are the lines of git's output that explain it.
    pub message: String,
}

/// This is the outcome of a git command that could be started, and that talked to a remote.
pub type TransportResult = Result<(), TransportError>;

/// This talks to one remote, and never asks anything on the terminal.
pub struct Transport<'a> {
    repo: &'a Repo,
    remote: &'a str,
}

impl Repo {
    /// Returns the means to talk to a remote. It fails if no remote has this name.
    pub fn transport<'a>(&'a self, remote: &'a str) -> Result<Transport<'a>> {
        self.require_remote(remote).map(|()| Transport { repo: self, remote })
    }
}

impl Transport<'_> {
    /// Sets `target` to the remote's `source`; both may end in `*`. Where that is absent, `target` is left alone.
    pub fn fetch(&self, source: &str, target: &str, limit: Duration) -> Result<TransportResult> {
        // Offering the server this clone's commits would only cost round trips.
        let git = self.git(limit).config("fetch.negotiationAlgorithm", "noop").config("fetch.bundleURI", "");
        let git = git.config("fetch.writeCommitGraph", "false").args(Upstream::FETCH);
        let git = git.args(["--no-prune", "--no-filter", "--refmap=", "--", self.remote]);
        let output = git.arg(format!("+{source}:{target}")).output_within(limit)?;
        Ok(match output {
            Some(output) if Upstream::lacks_branch(&output.stderr) => Ok(()),
            other => reply(other, limit),
        })
    }

    /// Points `name` at `new`, or deletes it, if it still has the expected value.
    pub fn swap(&self, name: &str, expect: Expect, new: Option<Oid>, limit: Duration) -> Result<TransportResult> {
        let old = match expect {
            Expect::Absent => String::new(),
            Expect::At(id) => id.to_string(),
        };
        let git = self.git(limit).config("push.negotiate", "false");
        let git = git.config(&format!("remote.{}.mirror", self.remote), "false");
        let git = git.args([
            "push",
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--no-recurse-submodules",
        ]);
        let git = git.arg(format!("--force-with-lease={name}:{old}")).args(["--", self.remote]);
        let refspec = format!("{}:{name}", new.map(|id| id.to_string()).unwrap_or_default());
        Ok(reply(git.arg(refspec).output_within(limit)?, limit))
    }

    /// Tells whether pushes may go elsewhere than fetches come from.
    pub fn has_push_url(&self) -> bool {
        let urls = self.repo.config_values(&format!("remote.{}.url", self.remote));
        let rewritten = |base: &String| {
            let starts = self.repo.config_values(&format!("url.{base}.pushInsteadOf"));
            starts.iter().any(|start| urls.iter().any(|url| url.starts_with(start)))
        };
        self.repo.config(&format!("remote.{}.pushurl", self.remote)).is_some()
            || self.repo.subsections("url").iter().any(rewritten)
    }

    fn git(&self, limit: Duration) -> Git {
        let git = Git::at(&self.repo.main_root().unwrap_or_else(|| self.repo.here.root.clone())).no_hooks();
        let git = Upstream::without_prompts(git);
        // Ssh would otherwise ask on the terminal.
        let git = git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        // This ends a transfer that outlives this process, should that be killed.
        git.config("http.lowSpeedLimit", "1").config("http.lowSpeedTime", &(limit.as_secs() + 5).to_string())
    }
}

/// Tells from what git or a forge's program printed that the server asks for fewer requests.
pub fn is_throttled(output: &[u8]) -> bool {
    let said = String::from_utf8_lossy(output).to_lowercase();
    THROTTLES.iter().any(|phrase| said.contains(phrase))
}

fn reply(output: Option<Output>, limit: Duration) -> TransportResult {
    let Some(output) = output else {
        return Err(TransportError {
            fault: Fault::Silent,
            message: format!("no answer came in {:.0} s", limit.as_secs_f32()),
        });
    };
    if output.status.success() {
        return Ok(());
    }
    let all = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    let explains =
        |line: &&str| !["hint:", "To ", "Done", "error: failed to push"].iter().any(|noise| line.starts_with(noise));
    let lines = all.lines().map(str::trim).filter(|line| !line.is_empty()).filter(explains);
    // A porcelain line is a flag, the refs and a summary.
    let message: Vec<&str> = lines.take(8).filter_map(|line| line.rsplit('\t').next()).collect();
    let lower = all.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let fault = if is_throttled(all.as_bytes()) {
        Fault::Throttled
    } else if says(&DENIALS) {
        Fault::Denied
    } else if says(&RACES) {
        Fault::Raced
    } else if says(&["[remote rejected]"]) {
        Fault::Declined
    } else if says(&NEVER_CONNECTED) {
        Fault::Down
    } else {
        Fault::Silent
    };
    Err(TransportError { fault, message: message.join("\n") })
}
