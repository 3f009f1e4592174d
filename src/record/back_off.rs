//! Remembers that a server has asked for fewer requests, so that every process of this clone waits.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::os::{files, interrupt};
use crate::project::Project;
use crate::store::{self, Versioned};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::{Span, Timestamp};
use crate::util::{notice, time};

const FIRST: Duration = Duration::from_secs(2);
/// GitHub and GitLab count requests by the minute.
const LONGEST: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Pause {
    until: Timestamp,
    /// How many times in a row the server has asked.
    times: u32,
    said: String,
}

impl Versioned for Pause {}

/// The pauses between requests to one server.
pub struct BackOff<'a> {
    server: &'a str,
    path: PathBuf,
}

impl<'a> BackOff<'a> {
    /// Returns those for a remote or a host of this name.
    pub fn of(project: &Project, server: &'a str) -> Result<Self> {
        Ok(Self { server, path: project.state.back_off().join(project.repo.objects.hash(server.as_bytes())?.short()) })
    }

    /// Waits until a request may be sent. It fails at once if that would take longer than `patience`.
    pub fn wait(&self, patience: Duration) -> Result<()> {
        let Some(pause) = store::read_cache::<Pause>(&self.path) else { return Ok(()) };
        let left = pause.until.remaining();
        // No pause is longer than this, so the clock has been set back.
        if left.0.is_zero() || left.0 > LONGEST * 2 {
            return Ok(());
        }
        let seconds = left.0.as_secs() + 1;
        if left.0 > patience {
            return Err(Error::new(
                Kind::Unreachable,
                format!("{} asks for fewer requests:\n{}", self.server, pause.said),
            )
            .hint(format!("run this again in {seconds} s"))
            .fact("retry_after", seconds));
        }
        notice::progress(format!("{} asks for fewer requests; waiting {seconds} s", self.server));
        let end = std::time::Instant::now() + left.0;
        while std::time::Instant::now() < end {
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// Notes that the server has refused a request in these words. Each pause in a row is twice as long as the last, and
    /// a random part keeps clones from coming back together.
    pub fn note_refusal(&self, said: &str) -> Result<()> {
        let times = store::read_cache::<Pause>(&self.path).map_or(0, |pause| pause.times);
        let length = (FIRST * (1 << times.min(6))).min(LONGEST);
        let until = Timestamp::now().after(Span(length + time::part_of(length / 4)));
        store::write_cache(&self.path, &Pause { until, times: times.saturating_add(1), said: said.to_owned() })
    }

    /// Notes that the server has taken a push. A fetch says nothing, as pushes have a limit of their own.
    pub fn note_success(&self) {
        let _ = files::remove(&self.path);
    }
}
