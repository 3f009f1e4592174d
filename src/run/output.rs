//! Streams a job's output on to our own, keeping only a capped log and a short tail.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::os::{self, files};
use crate::util::error::Result;
use crate::util::text;

/// A log is two files of at most this size, the older dropped as the newer fills.
const HALF_LOG: usize = 4 << 20;
const TAIL: usize = 64 << 10;

/// Where a job's output is passed on to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Echo {
    Nowhere,
    /// Each stream goes to our own.
    Same,
    /// Both go to our stderr, which keeps stdout for JSON.
    Stderr,
}

struct OutputLog {
    folder: PathBuf,
    file: Option<File>,
    length: usize,
    tail: VecDeque<u8>,
    last: Instant,
    /// How many streams are waiting for a slow reader of ours, which is no silence of the job's.
    echoing: usize,
    /// Why some output could not be passed on, other than that our reader has gone.
    unwritten: Option<std::io::Error>,
}

/// The output of a running job.
pub struct JobOutput {
    record: Arc<Mutex<OutputLog>>,
    copiers: Vec<JoinHandle<()>>,
    terminals: Vec<File>,
}

fn lock(record: &Mutex<OutputLog>) -> MutexGuard<'_, OutputLog> {
    record.lock().unwrap_or_else(PoisonError::into_inner)
}

impl OutputLog {
    fn add(&mut self, bytes: &[u8]) {
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        let path = self.folder.join("newer");
        if self.length + bytes.len() > HALF_LOG {
            // Renaming over a file would make ext4 flush it.
            let older = self.folder.join("older");
            let _ = files::remove(&older).map(|()| std::fs::rename(&path, older));
            (self.file, self.length) = (None, 0);
        }
        // A full disk costs the log, and must not cost the job.
        self.file = self.file.take().or_else(|| files::open(&path, File::options().append(true).create(true)).ok());
        self.length += self.file.as_mut().map_or(0, |file| file.write_all(bytes).map_or(0, |()| bytes.len()));
    }
}

impl JobOutput {
    /// Prepares to write a log into this folder.
    pub fn new(log: PathBuf) -> Self {
        let record = OutputLog {
            folder: log,
            file: None,
            length: 0,
            tail: VecDeque::new(),
            last: Instant::now(),
            echoing: 0,
            unwritten: None,
        };
        Self { record: Arc::new(Mutex::new(record)), copiers: Vec::new(), terminals: Vec::new() }
    }

    /// Gives a command its stdout and stderr, and starts copying from them.
    pub fn attach(&mut self, command: &mut Command, echo: Echo) -> std::io::Result<()> {
        let (reader, writer) = os::output_channel(&std::io::stderr())?;
        // One channel keeps the order of lines that are bound for one place.
        if echo == Echo::Same && !os::outputs_are_one() {
            let (reader, writer) = os::output_channel(&std::io::stdout())?;
            command.stdout(writer);
            self.copy(reader, Some(Box::new(std::io::stdout())))?;
        } else {
            command.stdout(writer.try_clone()?);
        }
        command.stderr(writer);
        self.copy(reader, (echo != Echo::Nowhere).then(|| Box::new(std::io::stderr()) as Box<dyn Write + Send>))
    }

    fn copy(&mut self, mut from: File, mut to: Option<Box<dyn Write + Send>>) -> std::io::Result<()> {
        self.terminals.extend(std::io::IsTerminal::is_terminal(&from).then(|| from.try_clone()).transpose()?);
        let record = self.record.clone();
        self.copiers.push(std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                let bytes: &[u8] = match from.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => return,
                    Ok(length) => &buffer[..length],
                };
                let mut log = lock(&record);
                log.add(bytes);
                log.echoing += 1;
                drop(log);
                let echoed = to.as_mut().map_or(Ok(()), |to| to.write_all(bytes).and_then(|()| to.flush()));
                let mut log = lock(&record);
                (log.echoing, log.last) = (log.echoing - 1, Instant::now());
                // When our reader has gone, the job gets its SIGPIPE as it would without us.
                if let Err(cause) = echoed {
                    log.unwritten =
                        log.unwritten.take().or(Some(cause).filter(|cause| cause.kind() != ErrorKind::BrokenPipe));
                    return;
                }
            }
        }));
        Ok(())
    }

    /// Returns how long the job has printed nothing.
    pub fn silence(&self) -> Duration {
        let record = lock(&self.record);
        if record.echoing > 0 { Duration::ZERO } else { record.last.elapsed() }
    }

    /// Gives the job's terminals the size of ours.
    pub fn resize(&self) {
        for terminal in &self.terminals {
            os::copy_size(&std::io::stdout(), terminal);
            os::copy_size(&std::io::stderr(), terminal);
        }
    }

    /// Passes on what is still in the channels, and returns the tail and any failure to pass it on.
    pub fn finish(self) -> (String, Option<std::io::Error>) {
        // A process outside the tree, such as an ssh master, may have been handed a channel for good.
        let start = Instant::now();
        while !self.copiers.iter().all(JoinHandle::is_finished)
            && self.silence().min(start.elapsed()) < Duration::from_secs(2)
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut record = lock(&self.record);
        (String::from_utf8_lossy(record.tail.make_contiguous()).into_owned(), record.unwritten.take())
    }
}

/// Reads a job's log, which is at most its last 8 MiB of output.
pub fn read_log(folder: &Path) -> Result<Vec<u8>> {
    let half = |name: &str| files::read(&folder.join(name)).map(Option::unwrap_or_default);
    Ok([half("older")?, half("newer")?].concat())
}

/// Returns the last line of a job's log that has any text. It is empty if the log cannot be read.
pub fn last_line(folder: &Path) -> String {
    const SEARCHED: u64 = 2 << 10;
    let mut end: Vec<u8> = Vec::new();
    let _ = File::open(folder.join("newer")).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SEARCHED)))?;
        file.take(SEARCHED).read_to_end(&mut end)
    });
    let text = text::without_styles(&String::from_utf8_lossy(&end));
    text.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty()).unwrap_or_default().to_owned()
}
