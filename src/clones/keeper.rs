//! Renews the lease of a role on the remote for as long as its holder here lives, and tells a holder that has lost it.

use std::time::{Duration, Instant};

use crate::claim::role::remote::{self, Renewal};
use crate::operation;
use crate::project::Project;
use crate::status::messages;
use crate::store::name::RoleName;
use crate::util::error::Result;
use crate::util::notice;

/// Keeps one role's lease. It runs until its supervisor ends it, which that does once no tab is attached.
pub fn keep(start: &Project, name: &RoleName) -> Result<()> {
    let mut held: Option<Renewal> = None;
    let mut next_try = Instant::now();
    loop {
        // Opened anew, so that a change of the config or the credentials counts.
        let round =
            Project::at_shared(&start.shared).and_then(|project| round(&project, name, held.as_ref(), &mut next_try));
        held = notice::or_warn("the lease was not looked at", round).unwrap_or(held);
        let pause = held.as_ref().map_or(Duration::MAX, |hold| hold.ttl / 20);
        std::thread::sleep(pause.clamp(Duration::from_millis(20), Duration::from_millis(250)));
    }
}

fn round(
    project: &Project,
    name: &RoleName,
    before: Option<&Renewal>,
    next_try: &mut Instant,
) -> Result<Option<Renewal>> {
    let now = remote::hold(project, name)?;
    if let Some(before) = before.filter(|before| now.as_ref().is_none_or(|now| now.tab != before.tab))
        && remote::has_lost(project, name, before)?
    {
        let text = format!("tab {} has lost role {name}, and token {} is void", before.tab, before.token.0);
        operation::record(project, Some(&before.tab), "role", &text);
        notice::or_warn("its holder was not told", messages::notify(project, &before.tab, &text));
    }
    if let Some(hold) = now.as_ref().filter(|hold| hold.is_due && Instant::now() >= *next_try)
        && notice::or_warn("the lease was not renewed", remote::renew_if_due(project, name)).is_none()
    {
        // This leaves about ten tries before the lease ends, and spares a server that is in trouble.
        *next_try = Instant::now() + hold.ttl / 20;
    }
    Ok(now)
}
