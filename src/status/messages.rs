//! Messages between tabs.

use serde::{Deserialize, Serialize};

use crate::os::Lock;
use crate::project::Project;
use crate::store::journal::Rolling;
use crate::store::name::TabId;
use crate::store::{LockName, Versioned};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::util::time::Timestamp;

const MAX_BYTES: usize = 16 << 10;

/// A message to one tab or to all.
#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub time: Timestamp,
    /// The sender, or `None` for a person and for a notice.
    pub from: Option<TabId>,
    /// Sent by `tabs` itself.
    #[serde(default)]
    pub notice: bool,
    /// The recipient, or `None` for every tab.
    pub to: Option<TabId>,
    pub text: String,
}

impl Versioned for Message {}

fn journal(project: &Project) -> Rolling<'_> {
    Rolling { state: &project.state, path: project.state.messages() }
}

impl Message {
    fn new(from: Option<&TabId>, to: Option<TabId>, text: &str) -> Self {
        Self {
            id: text::nonce(),
            time: Timestamp::now(),
            from: from.cloned(),
            notice: false,
            to,
            text: text.to_owned(),
        }
    }

    /// Formats the message on one line and in quotes, so that it can pass neither for our output nor for a user's
    /// instruction.
    pub fn quoted(&self) -> String {
        let nameless = if self.notice { "tabs" } else { "a person" };
        let from = self.from.as_ref().map_or(nameless.to_owned(), |id| format!("tab {id}"));
        format!("{from} says: {}", text::one_line(&serde_json::Value::from(self.text.as_str()).to_string()))
    }
}

/// Sends a message to one tab, or to every tab if `to` is `None`.
pub fn say(project: &Project, from: Option<&TabId>, to: Option<&TabId>, text: &str) -> Result<Message> {
    if text.len() > MAX_BYTES {
        return Err(Error::usage("a message may be 16 KiB long at most").hint("put it in a file, and send the path"));
    }
    let to = to.map(|id| Tab::get(project, id)).transpose()?.map(|tab| tab.id);
    let message = Message::new(from, to, text);
    journal(project).append(&message).map(|()| message)
}

/// Sends a tab a notice from `tabs` itself.
pub fn notify(project: &Project, to: &TabId, text: &str) -> Result<()> {
    journal(project).append(&Message { notice: true, ..Message::new(None, Some(to.clone()), text) })
}

/// Holds a tab's messages while they are being shown. No other reader of that tab gets them meanwhile.
#[derive(Serialize)]
pub struct Inbox {
    /// The oldest comes first.
    pub messages: Vec<Message>,
    #[serde(skip)]
    tab: TabId,
    #[serde(skip)]
    last_unread: Option<String>,
    #[serde(skip)]
    lock: Lock,
}

impl Inbox {
    /// Reads the unread messages, and with `all` the read ones too.
    pub fn open(project: &Project, id: &TabId, all: bool) -> Result<Self> {
        Self::under(project.lock(LockName::Inbox(id.key()))?, project, id, all)
    }

    /// Does as [`Self::open`] does, for a caller that holds the inbox's lock.
    pub(super) fn under(lock: Lock, project: &Project, id: &TabId, all: bool) -> Result<Self> {
        let tab = Tab::get(project, id)?;
        let mut messages: Vec<Message> = journal(project).read()?;
        // An earlier tab of the same name had its own messages.
        messages.retain(|message| {
            message.time >= tab.entered && message.to.as_ref().map_or(message.from.as_ref() != Some(id), |to| to == id)
        });
        let read = messages
            .iter()
            .position(|message| Some(&message.id) == tab.last_read.as_ref())
            .map_or(0, |index| index + 1);
        let last_unread = messages[read..].last().map(|message| message.id.clone());
        messages.drain(..if all { 0 } else { read });
        Ok(Self { messages, tab: id.clone(), last_unread, lock })
    }

    /// Leaves all but the oldest `count` unread messages for the next reader, and returns how many those are.
    pub fn keep_first(&mut self, count: usize) -> usize {
        let left = self.messages.split_off(count.min(self.messages.len())).len();
        self.last_unread = self.messages.last().map(|message| message.id.clone());
        left
    }

    /// Lets other readers in. The messages count as read only if they were delivered.
    pub fn close(self, project: &Project, delivered: bool) -> Result<()> {
        if let Some(last) = self.last_unread.filter(|_| delivered) {
            Tab::edit(project, &self.tab, |tab| {
                tab.last_read = Some(last.clone());
                Ok(())
            })?;
        }
        self.lock.remove()
    }
}
