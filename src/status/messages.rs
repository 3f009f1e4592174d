//! Messages between tabs, and to the person.

use serde::{Deserialize, Serialize};

use super::pins;
use crate::os::Lock;
use crate::project::Project;
use crate::store::journal::Rolling;
use crate::store::name::TabId;
use crate::store::{self, LockName, Versioned};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::time::Timestamp;
use crate::util::{notice, text};

const MAX_BYTES: usize = 16 << 10;

/// The name by which a message is sent to the person.
const PERSON: &str = "person";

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
    /// The person gets it. So does a tab that is called `person`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_person: bool,
    /// Later tabs get it too, until it is taken down.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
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
            is_for_person: false,
            pinned: false,
        }
    }

    /// Formats the message on one line and in quotes, so that it can pass neither for our output nor for a user's
    /// instruction.
    pub fn quoted(&self) -> String {
        let nameless = if self.notice { "tabs" } else { "a person" };
        let from = self.from.as_ref().map_or(nameless.to_owned(), |id| format!("tab {id}"));
        let verb = if self.pinned { "has pinned" } else { "says" };
        format!("{from} {verb}: {}", text::one_line(&serde_json::Value::from(self.text.as_str()).to_string()))
    }
}

/// Sends a message to one tab or to the person, or to every tab if `to` is `None`.
pub fn say(project: &Project, from: Option<&TabId>, to: Option<&TabId>, text: &str, pinned: bool) -> Result<Message> {
    if text.len() > MAX_BYTES {
        return Err(Error::usage("a message may be 16 KiB long at most").hint("put it in a file, and send the path"));
    }
    let is_for_person = to.is_some_and(|id| id.key() == PERSON);
    let recipient = |id: &TabId| match Tab::get(project, id) {
        Err(_) if is_for_person => PERSON.parse().map_err(Error::usage),
        tab => Ok(tab?.id),
    };
    let message = Message { is_for_person, pinned, ..Message::new(from, to.map(recipient).transpose()?, text) };
    if pinned {
        pins::add(project, &message)?;
    }
    journal(project).append(&message).map(|()| message)
}

/// Sends a tab a notice from `tabs` itself.
pub fn notify(project: &Project, to: &TabId, text: &str) -> Result<()> {
    journal(project).append(&Message { notice: true, ..Message::new(None, Some(to.clone()), text) })
}

/// How far the person has read.
#[derive(Default, Serialize, Deserialize)]
pub struct PersonsPlace {
    last_read: Option<String>,
}

impl Versioned for PersonsPlace {}

/// Someone who gets messages.
pub enum Reader<'a> {
    Tab(&'a Tab),
    Person(PersonsPlace),
}

impl Reader<'_> {
    /// Returns the person, with how far they have read.
    pub fn person(project: &Project) -> Self {
        Self::Person(store::read_cache(&project.state.persons_inbox()).unwrap_or_default())
    }
}

/// Everybody's messages.
#[derive(Default)]
pub struct Mailbag {
    sent: Vec<Message>,
    pub pinned: Vec<Message>,
}

impl Mailbag {
    /// Reads them, and takes no lock.
    pub fn read(project: &Project) -> Result<Self> {
        // Damage to the pins must not hold up the other messages.
        let pinned = notice::or_warn("the pinned messages are left out", pins::all(project)).unwrap_or_default();
        Ok(Self { sent: journal(project).read()?, pinned })
    }

    /// Lists a reader's messages, oldest first: those that were read, and the others.
    fn of(&self, reader: &Reader) -> [Vec<&Message>; 2] {
        let (mut read, last_read): (Vec<&Message>, _) = match reader {
            Reader::Person(place) => (self.sent.iter().filter(|it| it.is_for_person).collect(), &place.last_read),
            Reader::Tab(tab) => {
                let is_its =
                    |it: &&Message| it.to.as_ref().map_or(it.from.as_ref() != Some(&tab.id), |to| *to == tab.id);
                // An earlier tab of the same name had its own messages.
                let sent = self.sent.iter().filter(|it| it.time >= tab.entered).filter(is_its);
                (self.pinned.iter().filter(|it| it.time < tab.entered).chain(sent).collect(), &tab.last_read)
            }
        };
        let is_last = |it: &&Message| Some(&it.id) == last_read.as_ref();
        // The last one may have been a pin that has since been taken down.
        let by_time =
            || self.sent.iter().find(is_last).and_then(|last| read.iter().rposition(|it| it.time <= last.time));
        let count = read.iter().position(is_last).or_else(by_time).map_or(0, |at| at + 1);
        let mut unread = read.split_off(count);
        unread.retain(|it| !it.pinned || self.pinned.iter().any(|pin| pin.id == it.id));
        [read, unread]
    }

    /// Lists the messages that a reader has yet to read.
    pub fn unread(&self, reader: &Reader) -> Vec<&Message> {
        let [_, unread] = self.of(reader);
        unread
    }
}

/// Holds a reader's messages while they are being shown. Nobody else gets them meanwhile.
#[derive(Serialize)]
pub struct Inbox {
    /// The oldest comes first.
    pub messages: Vec<Message>,
    /// This is `None` for the person.
    #[serde(skip)]
    tab: Option<TabId>,
    #[serde(skip)]
    last_unread: Option<String>,
    #[serde(skip)]
    lock: Lock,
}

impl Inbox {
    /// Reads the unread messages of a tab, or else the person's, and with `all` the read ones too.
    pub fn open(project: &Project, id: Option<&TabId>, all: bool) -> Result<Self> {
        // No tab's key starts with an underscore.
        let key = id.map_or(format!("_{PERSON}"), TabId::key);
        Self::under(project.lock(LockName::Inbox(key))?, project, id, all)
    }

    /// Does as [`Self::open`] does, for a caller that holds the inbox's lock.
    pub(super) fn under(lock: Lock, project: &Project, id: Option<&TabId>, all: bool) -> Result<Self> {
        let (tab, mail) = (id.map(|id| Tab::get(project, id)).transpose()?, Mailbag::read(project)?);
        let [read, unread] = mail.of(&tab.as_ref().map_or_else(|| Reader::person(project), Reader::Tab));
        let last_unread = unread.last().map(|message| message.id.clone());
        let messages = read.into_iter().filter(|_| all).chain(unread).cloned().collect();
        Ok(Self { messages, tab: id.cloned(), last_unread, lock })
    }

    /// Leaves all but the oldest `count` unread messages for the next reader, and returns how many those are.
    pub fn keep_first(&mut self, count: usize) -> usize {
        let left = self.messages.split_off(count.min(self.messages.len())).len();
        self.last_unread = self.messages.last().map(|message| message.id.clone());
        left
    }

    /// Lets other readers in. The messages count as read only if they were delivered.
    pub fn close(self, project: &Project, delivered: bool) -> Result<()> {
        match (self.last_unread.filter(|_| delivered), &self.tab) {
            (None, _) => {}
            (last_read, None) => store::write_file(&project.state.persons_inbox(), &PersonsPlace { last_read })?,
            (last_read, Some(id)) => {
                Tab::edit(project, id, |tab| {
                    tab.last_read.clone_from(&last_read);
                    Ok(())
                })?;
            }
        }
        self.lock.remove()
    }
}
