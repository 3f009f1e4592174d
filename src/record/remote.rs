//! Stores the records that all clones use, as commits behind refs on the remote.
//!
//! A record is swapped with `git push --force-with-lease`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::remote_cache::{CachedRecord, RemoteCache};
use super::{BackOff, RecordBytes, Revision};
use crate::config::RemoteConfig;
use crate::git::{Fault, Oid, RecordCommit, Transport, TransportError};
use crate::os::{Lock, failpoint, files};
use crate::project::Project;
use crate::store::{LockName, RecordKind, Versioned, document};
use crate::util::error::{Error, Kind, Result};
use crate::util::notice::SplitWait;
use crate::util::{text, time};

/// How many writes back a lost answer can still be settled. Past that, the claim is decided anew.
const NONCES: usize = 32;
/// How often a fetch is tried that cannot connect, or a push that fails though nobody else has written.
const TRIES: u32 = 3;
/// Lost races are retried for this many times the time-out.
const RACE_TIMEOUTS: u32 = 12;

/// The remote's records of one kind, as bytes.
pub struct RemoteStore<'a> {
    project: &'a Project,
    config: &'a RemoteConfig,
    kind: RecordKind,
    is_worth_restoring: fn(&[u8]) -> bool,
    pub cache: RemoteCache,
    wait: SplitWait,
}

/// A note that the remote was unreachable. Without it each process that waits for the lock would sit out the time-out.
#[derive(Serialize, Deserialize)]
struct Outage {
    nonce: String,
    error: Error,
}

impl Versioned for Outage {}

impl<'a> RemoteStore<'a> {
    /// Opens the records of one kind. `is_worth_restoring` picks those that are put back if the remote loses them.
    pub fn new(
        project: &'a Project,
        config: &'a RemoteConfig,
        kind: RecordKind,
        is_worth_restoring: fn(&[u8]) -> bool,
    ) -> Self {
        Self {
            project,
            config,
            kind,
            is_worth_restoring,
            cache: RemoteCache(project.state.remote_cache().join(kind.name())),
            wait: SplitWait::begin(),
        }
    }

    fn transport(&self) -> Result<Transport<'a>> {
        self.project.repo.transport(&self.config.name)
    }

    /// Names the remote once this process has waited two seconds for it, over one try or several.
    fn waiting<T>(&self, talk: impl FnOnce() -> T) -> T {
        self.wait.during(&format!("the remote {}", self.config.name), talk)
    }

    /// Sends a request, and sends it again after a pause for as long as the remote asks for fewer and time is left.
    fn send(
        &self,
        deadline: Instant,
        request: impl Fn(Duration) -> Result<Result<(), TransportError>>,
    ) -> Result<Result<(), TransportError>> {
        let back_off = BackOff::of(self.project, &self.config.name)?;
        let left = || deadline.saturating_duration_since(Instant::now());
        loop {
            // The rest of the time is for the request itself.
            back_off.wait(left() / 2)?;
            match self.waiting(|| request(left()))? {
                Err(error) if error.fault == Fault::Throttled => back_off.note_refusal(&error.message)?,
                reply => return Ok(reply),
            }
        }
    }

    /// Sleeps between two tries.
    fn pause(&self, length: Duration) {
        self.waiting(|| std::thread::sleep(length));
    }

    fn ref_name(&self, key: &str) -> String {
        format!("{}{}/{key}", self.config.prefix.0, self.kind.name())
    }

    /// Returns what messages call a record.
    pub fn name(&self, key: &str) -> String {
        format!("{} on {}", self.ref_name(key), self.config.name)
    }

    /// Adds to an error the hint for a record that is damaged on the remote.
    pub fn damaged(&self, key: &str, error: Error) -> Error {
        let line = text::shell_line(&["git", "push", &self.config.name, &format!(":{}", self.ref_name(key))]);
        error.hint(format!("delete it, and each clone's next claim puts its part back: {line}"))
    }

    fn outage_path(&self) -> PathBuf {
        self.cache.0.join(".outage")
    }

    /// Waits for the lock. It fails at once if a process that held it meanwhile found the remote unreachable.
    pub fn lock(&self) -> Result<Lock> {
        let outage = || document::read_cache::<Outage>(&self.outage_path());
        let earlier = outage().map(|outage| outage.nonce);
        let lock = self.project.lock(LockName::RemoteRecords(self.kind))?;
        outage().filter(|outage| Some(&outage.nonce) != earlier.as_ref()).map_or(Ok(lock), |outage| Err(outage.error))
    }

    fn failure(&self, error: &TransportError) -> Error {
        let (remote, said) = (&self.config.name, &error.message);
        match error.fault {
            Fault::Raced => {
                Error::new(Kind::Contended, format!("lost the race to write on {remote} every time:\n{said}"))
                    .hint("run this again; a larger remote.block in .tabs.toml makes races rarer")
            }
            Fault::Denied | Fault::Declined => {
                Error::new(Kind::Unauthorised, format!("not authorised to keep claims on {remote}:\n{said}")).hint(
                    format!(
                        "your credentials must work without a prompt, and allow forced pushes under {}\n\
                     if the host accepts only branches, set remote.prefix = \"refs/heads/tabs-claims/\" in .tabs.toml",
                        self.config.prefix.0
                    ),
                )
            }
            Fault::Down | Fault::Silent | Fault::Throttled => {
                let error = Error::new(Kind::Unreachable, format!("{remote} is unreachable:\n{said}"))
                    .hint("claims are decided there; run this again once it answers");
                let _ =
                    document::write_cache(&self.outage_path(), &Outage { nonce: text::nonce(), error: error.clone() });
                error
            }
        }
    }

    fn push_url_differs(&self) -> Error {
        Error::new(Kind::Config, format!("what is pushed to {} cannot be fetched from it", self.config.name)).hint(
            "its push URL leads elsewhere; set remote.name in .tabs.toml to a remote that the whole team pushes to",
        )
    }

    /// Fetches one key or `*`, and brings the cache up to date. With `insist`, a server has until the time-out to come
    /// back.
    fn fetch(&self, lock: &Lock, pattern: &str, insist: bool) -> Result<()> {
        let (repo, folder) = (&self.project.repo, format!("refs/tabs/incoming/{}/", self.kind.name()));
        // Only the holder of this lock writes there, so a `.lock` is a killed fetch's.
        for path in files::list(&repo.common_dir.join(&folder))? {
            path.extension().filter(|extension| *extension == "lock").map_or(Ok(()), |_| files::remove(&path))?;
        }
        // What a killed run left must not pass for this fetch's answer.
        self.take_incoming(lock, &folder)?;
        let deadline = Instant::now() + self.config.timeout.0;
        for attempt in 1.. {
            let fetch = |limit: Duration| {
                self.transport()?.fetch(&self.ref_name(pattern), &format!("{folder}{pattern}"), limit)
            };
            let Err(error) = self.send(deadline, fetch)? else { break };
            let pause = Duration::from_millis(25 << attempt.min(4));
            let hopeful = insist || attempt < TRIES || error.fault == Fault::Raced;
            if !hopeful || error.fault == Fault::Denied || Instant::now() + pause * 2 >= deadline {
                return Err(self.failure(&error));
            }
            self.pause(pause);
        }
        let mut found = self.take_incoming(lock, &folder)?;
        let asked = if pattern == "*" { self.cache.keys()? } else { vec![pattern.to_owned()] };
        for key in asked.iter().filter(|key| !found.contains_key(*key)) {
            let is_worth_it = |seen: &CachedRecord| seen.document().is_some_and(|old| (self.is_worth_restoring)(&old));
            match self.cache.get(key).filter(is_worth_it) {
                Some(seen) => self.cache.put(key, &seen.remembered())?,
                None => self.cache.remove(key)?,
            }
        }
        found.retain(|key, id| self.cache.get(key).is_none_or(|seen| seen.commit != Some(*id) || !seen.is_timed()));
        found.into_iter().try_for_each(|(key, id)| {
            let record_commit = repo
                .read_record_commit(id)
                .map_err(|cause| self.damaged(&key, document::damaged(&self.name(&key), cause)))?;
            self.cache.put(&key, &CachedRecord::of(id, record_commit, 0))
        })
    }

    /// Reads what a fetch has set, and points those refs at a blob, which `git log --all` passes over.
    fn take_incoming(&self, lock: &Lock, folder: &str) -> Result<BTreeMap<String, Oid>> {
        let repo = &self.project.repo;
        let idle = repo.objects.write_blob(b"")?;
        let mut found: BTreeMap<String, Oid> = BTreeMap::new();
        for (name, id) in repo.list_refs(&[folder])?.into_iter().filter(|(_, id)| *id != idle) {
            repo.swap_record(lock, &name, Some(id).into(), Some(idle))?;
            found.extend(Some(&name[folder.len()..]).filter(|key| !key.contains('/')).map(|key| (key.to_owned(), id)));
        }
        Ok(found)
    }

    fn fetch_one(&self, lock: &Lock, key: &str, insist: bool) -> Result<CachedRecord> {
        self.fetch(lock, key, insist)?;
        Ok(self.cache.get(key).unwrap_or_default())
    }

    /// Fetches one record.
    pub fn read(&self, lock: &Lock, key: &str) -> Result<Option<RecordBytes>> {
        Ok(self.fetch_one(lock, key, false)?.document())
    }

    /// Fetches every record, and lists them with their keys.
    pub fn list(&self, lock: &Lock) -> Result<Vec<(String, RecordBytes)>> {
        self.fetch(lock, "*", false).and_then(|()| self.cache.documents())
    }

    /// Pushes what `revise` makes of a record, and starts again if another clone has pushed first.
    pub fn update<R>(
        &self,
        lock: &Lock,
        key: &str,
        mut revise: impl FnMut(Option<RecordBytes>) -> Result<(R, Revision)>,
    ) -> Result<R> {
        let (started, timeout) = (Instant::now(), self.config.timeout.0);
        // Where nobody else has been writing, the fetch is left out: the push itself tests what was last seen.
        let guess = self.cache.get(key).filter(|seen| seen.streak > 1);
        let mut is_fresh = guess.is_none();
        let mut seen = guess.map_or_else(|| self.fetch_one(lock, key, false), Ok)?;
        // A push that seemed to fail can still arrive, even after a later one has been tried.
        let mut unsettled: Vec<(String, R)> = Vec::new();
        let (mut races, mut in_vain, mut moved): (u32, u32, Instant) = (0, 0, started);
        loop {
            let (answer, document) = match revise(seen.document()) {
                Ok((answer, Revision::Write { document, voids_the_old })) => {
                    if voids_the_old && !seen.in_doubt {
                        self.cache.put(key, &seen.doubted())?;
                    }
                    (answer, document)
                }
                other if is_fresh => return other.map(|(answer, _)| answer),
                _ => {
                    (seen, is_fresh) = (self.fetch_one(lock, key, false)?, true);
                    continue;
                }
            };
            let (nonce, sent) = (text::nonce(), Instant::now());
            let Err(error) = self.push(key, &seen, document, &nonce)? else {
                let is_unseen =
                    self.transport()?.has_push_url() && self.fetch_one(lock, key, false)?.commit == seen.commit;
                return if is_unseen { Err(self.push_url_differs()) } else { Ok(answer) };
            };
            if error.fault == Fault::Denied {
                return Err(self.failure(&error));
            }
            unsettled.push((nonce, answer));
            if matches!(error.fault, Fault::Raced | Fault::Declined) && is_fresh {
                races += 1;
                // Each rival needs about as long as we just took, so that is the unit of waiting.
                let window = sent.elapsed().min(timeout / 10) * (2 << races.min(4));
                self.pause(time::part_of(window));
            }
            let before = seen.commit;
            (seen, is_fresh) = (self.fetch_one(lock, key, error.fault == Fault::Silent)?, true);
            if let Some(index) = unsettled.iter().position(|(nonce, _)| seen.nonces.contains(nonce)) {
                return Ok(unsettled.swap_remove(index).1);
            }
            (in_vain, moved) = if seen.commit == before { (in_vain + 1, moved) } else { (0, Instant::now()) };
            let is_stuck = moved.elapsed() >= timeout || in_vain >= TRIES && error.fault != Fault::Raced;
            if is_stuck && error.fault == Fault::Raced && self.transport()?.has_push_url() {
                return Err(self.push_url_differs());
            }
            if is_stuck || started.elapsed() >= timeout * RACE_TIMEOUTS {
                return Err(self.failure(&error));
            }
        }
    }

    fn push(
        &self,
        key: &str,
        seen: &CachedRecord,
        document: Option<RecordBytes>,
        nonce: &str,
    ) -> Result<Result<(), TransportError>> {
        let nonces = std::iter::once(nonce.to_owned()).chain(seen.nonces.iter().cloned()).take(NONCES);
        let record_commit = document.map(|document| RecordCommit { document, nonces: nonces.collect() });
        let new = record_commit
            .as_ref()
            .map(|record_commit| self.project.repo.write_record_commit(record_commit))
            .transpose()?;
        failpoint::reach("store.decided")?;
        let swap = |limit: Duration| self.transport()?.swap(&self.ref_name(key), seen.commit.into(), new, limit);
        let reply = self.send(Instant::now() + self.config.timeout.0, swap)?;
        if reply.is_ok() {
            BackOff::of(self.project, &self.config.name)?.note_success();
            failpoint::reach("store.pushed")?;
            let seen = new
                .zip(record_commit)
                .map(|(id, record_commit)| CachedRecord::of(id, record_commit, seen.streak.saturating_add(1)));
            self.cache.put(key, &seen.unwrap_or_default())?;
        }
        Ok(reply)
    }
}
