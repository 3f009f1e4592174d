//! Remotes, their clones, and real git servers on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use super::system::{self, clean};
use super::{Lab, wait_until};

/// A repository with `origin` at `../origin.git`.
pub fn published() -> Lab {
    let lab: Lab = Lab::new();
    lab.sh("git init -q --bare ../origin.git && git remote add origin \"$(cd ../origin.git && pwd)\" && git push -qu origin main").ok();
    lab
}

pub fn clone(url: &str) -> Lab {
    let lab: Lab = Lab::empty("repo", &[]);
    lab.git(&["remote", "add", "origin", url]);
    lab.sh("git fetch -q && git checkout -q main").ok();
    lab
}

pub fn colleague(of: &Lab) -> Lab {
    clone(&of.git(&["remote", "get-url", "origin"]))
}

/// Hands each connection to `serve` while `test` runs with the address.
pub fn with_server(serve: impl Fn(TcpStream) + Sync, test: impl FnOnce(&str)) {
    let listener: TcpListener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, done): (String, AtomicBool) = (listener.local_addr().unwrap().to_string(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for stream in listener.incoming().flatten().take_while(|_| !done.load(Ordering::SeqCst)) {
                scope.spawn(|| serve(stream));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(&address)));
        done.store(true, Ordering::SeqCst);
        TcpStream::connect(&address).unwrap();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

/// The test holds the port, as inetd would, so that no other can take it first.
pub fn git_daemon(home: &Path, stream: TcpStream) {
    converse(daemon(home).arg("--inetd"), stream);
}

/// Runs a command with a connection as its stdin and stdout. Windows cannot hand a socket over for that, so this copies.
pub fn converse(command: &mut Command, stream: TcpStream) {
    let mut child: Child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output, stream) = (child.stdin.take().unwrap(), child.stdout.take().unwrap(), &stream);
    stream.set_nodelay(true).unwrap();
    let relay = |from: &mut dyn Read, to: &mut dyn Write| std::io::copy(from, to).is_ok();
    std::thread::scope(|scope| {
        scope.spawn(move || relay(&mut &*stream, &mut input));
        relay(&mut output, &mut &*stream);
        drop(output);
        let _ = stream.shutdown(std::net::Shutdown::Both);
    });
    child.wait().unwrap();
}

fn daemon(home: &Path) -> Command {
    let mut command: Command = clean("git", home);
    command.args(["daemon", "--export-all", "--enable=receive-pack", "--log-destination=none", "--base-path=."]);
    command
}

/// A free port, on a loopback address of its own where no other test's connections can take it. macOS has only one.
pub fn free_address() -> std::net::SocketAddr {
    let own = Ipv4Addr::new(127, 1, fastrand::u8(..), fastrand::u8(1..255));
    let address = if cfg!(target_os = "macos") { Ipv4Addr::LOCALHOST } else { own };
    TcpListener::bind((address, 0)).unwrap().local_addr().unwrap()
}

/// A server in a process group of its own. Dropping it kills them all, whatever they are doing.
pub struct Listening(Child);

impl Listening {
    pub fn start(command: &mut Command, address: std::net::SocketAddr) -> Self {
        let mut server: Self =
            Self(system::in_own_group(command).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("the server", || {
            assert_eq!(server.0.try_wait().unwrap(), None, "the server ended");
            TcpStream::connect(address).is_ok()
        });
        server
    }

    pub fn daemon(home: &Path, address: std::net::SocketAddr) -> Self {
        let place: [String; 2] = [format!("--listen={}", address.ip()), format!("--port={}", address.port())];
        Self::start(daemon(home).args(["--reuseaddr", "--max-connections=0"]).args(place), address)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        system::kill_group(&self.0);
        let _ = self.0.wait();
    }
}

/// One HTTP request, for `git http-backend` to answer.
pub struct Request {
    stream: TcpStream,
    pub method: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// `None` if the client hung up first.
    pub fn read(stream: TcpStream) -> Option<Self> {
        let mut reader: BufReader<&TcpStream> = BufReader::new(&stream);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let words: Vec<&str> = head.first()?.split(' ').collect();
        let pairs = head.iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<String, String> =
            pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body: Vec<u8> = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        Some(Self { method: words[0].to_owned(), target: words[1].to_owned(), stream, headers, body })
    }

    /// The request that carries a push's commands.
    pub fn is_push(&self) -> bool {
        self.method == "POST" && self.target.ends_with("git-receive-pack")
    }

    /// Lets git act on it, and returns the headers and body of its answer.
    pub fn apply(&self, home: &Path) -> Vec<u8> {
        let (path, query): (&str, &str) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let header = |name: &str| self.headers.get(name).map_or("", String::as_str);
        let mut backend: Command = clean("git", home);
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", home).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "test"),
            ("REQUEST_METHOD", &self.method),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
        let mut input: std::fs::File = tempfile::tempfile().unwrap();
        input.write_all(&self.body).and_then(|()| std::io::Seek::rewind(&mut input)).unwrap();
        backend.stdin(input).output().unwrap().stdout
    }

    pub fn respond(mut self, status: &str, rest: &[u8]) {
        let _ =
            self.stream.write_all(&[format!("HTTP/1.1 {status}\r\nConnection: close\r\n").as_bytes(), rest].concat());
    }

    pub fn hang_up(&self) {
        self.stream.shutdown(std::net::Shutdown::Both).unwrap();
    }

    pub fn serve(self, home: &Path) {
        let answer: Vec<u8> = self.apply(home);
        self.respond("200 OK", &answer);
    }
}
