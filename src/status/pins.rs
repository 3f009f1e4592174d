//! Keeps the pinned messages, which outlast the journal of messages.

use serde::{Deserialize, Serialize};

use super::messages::Message;
use crate::project::Project;
use crate::store::name::TabId;
use crate::store::{self, LockName, Versioned};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// Every new agent is told all of them, in an answer of limited length.
const MAX_PINS: usize = 10;

/// The pinned messages, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Pins {
    messages: Vec<Message>,
}

impl Versioned for Pins {}

/// Lists the pinned messages, oldest first.
pub fn all(project: &Project) -> Result<Vec<Message>> {
    Ok(store::read_file::<Pins>(&project.state.pins())?.unwrap_or_default().messages)
}

fn change<T>(project: &Project, change: impl FnOnce(&mut Vec<Message>) -> Result<T>) -> Result<T> {
    let _lock = project.lock(LockName::Pins)?;
    let mut messages = all(project)?;
    let answer = change(&mut messages)?;
    store::write_file(&project.state.pins(), &Pins { messages }).map(|()| answer)
}

/// Adds a message.
pub(super) fn add(project: &Project, message: &Message) -> Result<()> {
    change(project, |pinned| {
        if pinned.len() >= MAX_PINS {
            return Err(Error::refused(format!("{MAX_PINS} messages are pinned, which is the most"))
                .hint("`tabs status` lists them, and `tabs say --unpin ID` takes one down"));
        }
        pinned.push(message.clone());
        Ok(())
    })
}

/// Takes down the message whose id starts like this. A tab may take down only its own.
pub fn remove(project: &Project, by: Option<&TabId>, typed: &str) -> Result<Message> {
    const SHORTEST: usize = 4;
    let start = text::fold(typed);
    change(project, |pinned| {
        let is_meant = |place: &usize| start.len() >= SHORTEST && pinned[*place].id.starts_with(&start);
        let [place] = (0..pinned.len()).filter(is_meant).collect::<Vec<usize>>()[..] else {
            return Err(Error::new(
                Kind::NotFound,
                format!("no one pinned message has the id {}", text::one_line(typed)),
            )
            .hint("`tabs status` lists them; give the first four digits or more"));
        };
        if by.is_some() && pinned[place].from.as_ref() != by {
            return Err(Error::refused("this tab has not pinned that message").hint("ask a person to take it down"));
        }
        Ok(pinned.remove(place))
    })
}
