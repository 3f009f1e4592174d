//! The shape of each agent's settings, and how our entries go into them and out again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Cursor,
}

impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Agent {
    pub(super) fn file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.local.json",
            Self::Codex => ".codex/hooks.json",
            Self::Gemini => ".gemini/settings.json",
            Self::Cursor => ".cursor/hooks.json",
        }
    }

    /// Each event with the tools that it is for, and its time limit in seconds.
    fn events(self) -> &'static [(&'static str, &'static str, u32)] {
        match self {
            Self::Claude => &[
                ("SessionStart", "", 600),
                ("PreToolUse", "Bash|Edit|Write|MultiEdit|NotebookEdit", 60),
                ("SessionEnd", "", 5),
                ("WorktreeCreate", "", 600),
                ("WorktreeRemove", "", 600),
            ],
            Self::Codex => &[("SessionStart", "", 600), ("PreToolUse", "Bash|apply_patch", 60), ("SessionEnd", "", 3)],
            Self::Gemini => &[
                ("SessionStart", "", 600),
                ("BeforeTool", "run_shell_command|write_file|replace", 60),
                ("SessionEnd", "", 5),
            ],
            Self::Cursor => &[
                ("sessionStart", "", 600),
                ("beforeShellExecution", "", 60),
                ("preToolUse", "Write|Delete", 60),
                ("sessionEnd", "", 5),
            ],
        }
    }

    /// Where it lists the folders that it may write besides its own.
    fn folders_key(self) -> Option<[&'static str; 2]> {
        match self {
            Self::Claude => Some(["permissions", "additionalDirectories"]),
            Self::Gemini => Some(["context", "includeDirectories"]),
            Self::Codex | Self::Cursor => None,
        }
    }

    fn is_ours(self, handler: &Value) -> bool {
        let call = |command: &str| {
            command.strip_suffix(&format!(" hook {self}")).is_some_and(|program| program.contains("tabs"))
        };
        handler["command"].as_str().is_some_and(call)
    }

    fn entry(self, program: &str, matcher: &str, seconds: u32) -> Value {
        let command = format!("{program} hook {self}");
        let timeout: u32 = if self == Self::Gemini { seconds * 1_000 } else { seconds };
        let mut entry = match self {
            Self::Cursor => json!({ "command": command, "timeout": timeout }),
            _ => json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
        };
        if !matcher.is_empty() {
            entry["matcher"] = matcher.into();
        }
        entry
    }

    /// Takes out our handlers and folders, and whatever held nothing else.
    pub(super) fn strip(self, settings: &mut Value, folders: &[Value]) {
        let mut remove = |[outer, inner]: [&str; 2], is_ours: &dyn Fn(&mut Value) -> bool| {
            let Some(list) = settings
                .get_mut(outer)
                .and_then(|outer| outer.get_mut(inner)?.as_array_mut())
                .filter(|list| !list.is_empty())
            else {
                return;
            };
            list.retain_mut(|item| !is_ours(item));
            if list.is_empty() {
                settings[outer].as_object_mut().map(|outer| outer.shift_remove(inner));
                if settings[outer] == json!({}) {
                    settings.as_object_mut().map(|top| top.shift_remove(outer));
                }
            }
        };
        let is_our_entry = |entry: &mut Value| match entry
            .get_mut("hooks")
            .and_then(Value::as_array_mut)
            .filter(|handlers| !handlers.is_empty())
        {
            Some(handlers) => {
                handlers.retain(|handler| !self.is_ours(handler));
                handlers.is_empty()
            }
            None => self.is_ours(entry),
        };
        self.events().iter().for_each(|(event, ..)| remove(["hooks", event], &is_our_entry));
        self.folders_key().into_iter().for_each(|key| remove(key, &|folder| folders.contains(folder)));
    }

    /// `None` if the settings have another shape than the agent documents.
    pub(super) fn merge(self, settings: &mut Value, program: &str, folders: &[Value]) -> Option<()> {
        self.strip(settings, folders);
        let top = settings.as_object_mut()?;
        if self == Self::Cursor {
            top.entry("version").or_insert(json!(1));
        }
        let hooks = self
            .events()
            .iter()
            .map(|(event, matcher, seconds)| (["hooks", *event], vec![self.entry(program, matcher, *seconds)]));
        for ([outer, inner], items) in
            hooks.chain(self.folders_key().filter(|_| !folders.is_empty()).map(|key| (key, folders.to_vec())))
        {
            top.entry(outer)
                .or_insert(json!({}))
                .as_object_mut()?
                .entry(inner)
                .or_insert(json!([]))
                .as_array_mut()?
                .extend(items);
        }
        Some(())
    }
}
