//! A stand-in for GitHub's and GitLab's REST APIs, written from their documentation, for the real `gh` and `glab`.

use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::origin;
use crate::lab::Lab;
use crate::lab::server::{Request, colleague, published, with_server};

/// No name under `.test` leads anywhere.
const HOST: &str = "forge.test";
const TOKEN: &str = "not-a-secret";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    GitHub,
    GitLab,
}

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    pub head: String,
    pub is_draft: bool,
    pub is_merged: bool,
    pub is_closed: bool,
    pub is_from_fork: bool,
    /// Whether CI has passed, once it has run.
    pub ci: Option<bool>,
}

pub struct Mock {
    pub kind: Kind,
    /// A clone whose `origin` is on this forge.
    pub lab: Lab,
    /// Each one's number is its place, counted from 1.
    pulls: Mutex<Vec<Pull>>,
    /// The next requests get these statuses and messages.
    pub faults: Mutex<Vec<(&'static str, &'static str)>>,
    /// No request is answered while a test holds this.
    pub stall: Mutex<()>,
}

/// Runs a test against each forge.
pub fn on_each_forge(test: impl Fn(&Mock)) {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (lab, url) = (published(), format!("https://{HOST}/team/repo.git"));
        lab.git(&["config", &format!("url.{}/origin.git.insteadOf", lab.home.display()), &url]);
        lab.git(&["remote", "set-url", "origin", &url]);
        let mock = Mock { kind, lab, pulls: Mutex::default(), faults: Mutex::default(), stall: Mutex::default() };
        let serve = |stream| Request::read(stream).into_iter().for_each(|request| mock.serve(request));
        let run = || {
            test(&mock);
            mock.wait_for_background();
        };
        match kind {
            Kind::GitHub => with_socket(&mock.lab, serve, run),
            Kind::GitLab => with_server(serve, |address| {
                let host = format!("token: {TOKEN}\n    user: me\n    api_host: {address}\n    api_protocol: http");
                let settings = format!("check_update: false\ntelemetry: false\nhosts:\n  {HOST}:\n    {host}\n");
                mock.lab.write("../.config/glab-cli/config.yml", settings);
                mock.lab.sh("chmod 600 ../.config/glab-cli/config.yml").ok();
                run();
            }),
        }
    }
}

/// Has `gh` send all of its requests to a socket in the lab while `test` runs.
fn with_socket(lab: &Lab, serve: impl Fn(TcpStream) + Sync, test: impl FnOnce()) {
    let (path, done) = (lab.home.join("gh.sock"), AtomicBool::new(false));
    lab.write("../.config/gh/config.yml", format!("version: \"1\"\nhttp_unix_socket: {}\n", path.display()));
    let account = format!("oauth_token: {TOKEN}");
    lab.write(
        "../.config/gh/hosts.yml",
        format!("{HOST}:\n  user: me\n  {account}\n  users:\n    me:\n      {account}\n"),
    );
    let listener = UnixListener::bind(&path).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for stream in listener.incoming().flatten().take_while(|_| !done.load(Ordering::SeqCst)) {
                scope.spawn(|| serve(OwnedFd::from(stream).into()));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
        done.store(true, Ordering::SeqCst);
        UnixStream::connect(&path).unwrap();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

impl Mock {
    /// Returns the pull requests, after each open one has followed its branch.
    pub fn pulls(&self) -> MutexGuard<'_, Vec<Pull>> {
        let (mut pulls, bare) = (self.pulls.lock().unwrap(), origin(&self.lab));
        let folder = if self.kind == Kind::GitHub { "pull" } else { "merge-requests" };
        for (index, pull) in pulls.iter_mut().enumerate().filter(|(_, pull)| !pull.is_closed) {
            match self.tip(&pull.branch).filter(|_| !pull.is_from_fork) {
                Some(tip) if tip != pull.head => (pull.head, pull.ci) = (tip, None),
                _ => {}
            }
            pull.is_closed = self.tip(&pull.base).is_none();
            bare.git(&["update-ref", &format!("refs/{folder}/{}/head", index + 1), &pull.head]);
        }
        pulls
    }

    pub fn merge(&self, number: usize, style: &str) {
        let pull = &mut self.pulls()[number - 1];
        assert!(!pull.is_closed);
        super::merge(&colleague(&self.lab), style, &pull.branch, &pull.base);
        (pull.is_merged, pull.is_closed) = (true, true);
    }

    /// Waits for the process that `status` starts to ask about pull requests.
    pub fn wait_for_background(&self) {
        let line = format!("ask-forge {}", self.lab.dir.display());
        crate::lab::wait_until("ask-forge", || crate::lab::system::with_words(&line).is_empty());
    }

    fn tip(&self, branch: &str) -> Option<String> {
        let ran = origin(&self.lab).try_git(&["rev-parse", "-q", "--verify", &format!("refs/heads/{branch}")]);
        (ran.code == Some(0)).then_some(ran.out)
    }

    fn serve(&self, request: Request) {
        drop(self.stall.lock());
        let has_token = ["authorization", "private-token"]
            .iter()
            .filter_map(|name| request.headers.get(*name))
            .any(|it| it.ends_with(TOKEN));
        let is_json = request.headers.get("content-type").is_some_and(|kind| kind.starts_with("application/json"));
        let fault = self.faults.lock().unwrap().pop();
        let answer = match fault {
            Some(fault) => Err(fault),
            None if !has_token => Err(("401 Unauthorized", "Bad credentials")),
            None if !request.body.is_empty() && !is_json => Err(("415 Unsupported Media Type", "not JSON")),
            None => self.answer(&request),
        };
        let (status, body) =
            answer.map_or_else(|(status, why)| (status, json!({ "message": why })), |it| ("200 OK", it));
        request.respond(status, format!("Content-Type: application/json\r\n\r\n{body}").as_bytes());
    }

    fn answer(&self, request: &Request) -> Result<Value, (&'static str, &'static str)> {
        const NOT_FOUND: (&str, &str) = ("404 Not Found", "Not Found");
        let (root, list, open, branch_key, base_key, body_key, update) = match self.kind {
            Kind::GitHub => ("/api/v3/repos/team/repo/", "pulls", "open", "head", "base", "body", "PATCH"),
            Kind::GitLab => (
                "/api/v4/projects/team%2Frepo/",
                "merge_requests",
                "opened",
                "source_branch",
                "target_branch",
                "description",
                "PUT",
            ),
        };
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let path: Vec<&str> = path.strip_prefix(root).ok_or(NOT_FOUND)?.split('/').collect();
        let asked = |key: &str| {
            let value = query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))?;
            Some(percent_decode_str(value).decode_utf8().unwrap().trim_start_matches("team:").to_owned())
        };
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let given = |key: &str| body[key].as_str().unwrap_or_default().to_owned();
        let mut pulls = self.pulls();
        match (request.method.as_str(), &path[..]) {
            ("GET", [name]) if *name == list => {
                let fits = |pull: &Pull| {
                    (asked("state").as_deref() != Some(open) || !pull.is_closed)
                        && asked(branch_key).is_none_or(|branch| branch == pull.branch)
                        && asked(base_key).is_none_or(|base| base == pull.base)
                };
                Ok((1..).zip(&*pulls).filter(|(_, pull)| fits(pull)).map(|(n, pull)| self.describe(n, pull)).collect())
            }
            ("POST", [name]) if *name == list => {
                let (branch, base) = (given(branch_key).trim_start_matches("team:").to_owned(), given(base_key));
                let is_new = pulls.iter().all(|pull| pull.is_closed || pull.branch != branch);
                let head = self.tip(&base).and(self.tip(&branch)).filter(|_| is_new && !given("title").is_empty());
                let head = head.ok_or(("422 Unprocessable Entity", "Validation Failed"))?;
                let title = given("title");
                let is_draft =
                    if self.kind == Kind::GitHub { body["draft"] == true } else { title.starts_with("Draft:") };
                pulls.push(Pull { title, body: given(body_key), branch, base, head, is_draft, ..Pull::default() });
                Ok(self.describe(pulls.len(), pulls.last().unwrap()))
            }
            (method, [name, number]) if *name == list && ["GET", update].contains(&method) => {
                let number: usize = number.parse().unwrap();
                let pull = pulls.get_mut(number - 1).ok_or(NOT_FOUND)?;
                if method == update {
                    pull.base = given(base_key);
                }
                Ok(self.describe(number, pull))
            }
            ("GET", ["commits", _, "status"]) => Ok(json!({ "state": "pending", "total_count": 0, "statuses": [] })),
            ("GET", ["commits", commit, "check-runs"]) => {
                let results = pulls.iter().filter(|pull| pull.head == *commit).filter_map(|pull| pull.ci);
                let run =
                    |passed| json!({ "status": "completed", "conclusion": if passed { "success" } else { "failure" } });
                let runs: Vec<Value> = results.map(run).collect();
                Ok(json!({ "total_count": runs.len(), "check_runs": runs }))
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn describe(&self, number: usize, pull: &Pull) -> Value {
        let url = format!("https://{HOST}/team/repo/{number}");
        match self.kind {
            Kind::GitHub => json!({
                "number": number, "html_url": url, "draft": pull.is_draft,
                "state": if pull.is_closed { "closed" } else { "open" },
                "merged_at": pull.is_merged.then_some("2026-01-01T00:00:00Z"),
                "head": {
                    "ref": pull.branch, "sha": pull.head,
                    "repo": { "full_name": if pull.is_from_fork { "fork/repo" } else { "team/repo" } },
                },
                "base": { "ref": pull.base, "sha": pull.head, "repo": { "full_name": "team/repo" } },
            }),
            Kind::GitLab => json!({
                "id": 900 + number, "iid": number, "web_url": url, "draft": pull.is_draft, "sha": pull.head,
                "state": if pull.is_merged { "merged" } else if pull.is_closed { "closed" } else { "opened" },
                "source_branch": pull.branch, "target_branch": pull.base,
                "source_project_id": if pull.is_from_fork { 2 } else { 1 }, "target_project_id": 1,
                "head_pipeline": pull.ci.map(|passed| json!({ "status": if passed { "success" } else { "failed" } })),
            }),
        }
    }
}
