//! Defines an agent's settings files, and the facts from which `tabs` fills them in.

use std::path::PathBuf;

use serde_json::Value;

/// The name of all that is `tabs`'s own in an agent's settings, such as its MCP server. What is under this key is
/// replaced as a whole.
pub const OWN_KEY: &str = "tabs";

/// A file that `tabs` adds to. It is TOML if its name says so, and else JSON, which may have comments.
pub struct SettingsFile {
    pub path: &'static str,
    /// The path counts from the folder that holds the tabs' worktrees, and not from the top of each tree.
    pub is_above_tabs: bool,
    /// The source of a plugin, if the whole file is ours. The hooks and `content` go into its `const SETTINGS`.
    pub plugin: Option<&'static str>,
    /// Returns what is added besides hooks. Lists are added to, and a value that the user has set stays.
    pub content: fn(&Needs) -> Value,
}

impl SettingsFile {
    /// Describes a file that each tree has.
    pub(super) const fn in_tree(path: &'static str, content: fn(&Needs) -> Value) -> Self {
        Self { path, is_above_tabs: false, plugin: None, content }
    }
}

/// Where an agent keeps the settings for all of a user's projects.
pub struct UserSettings {
    /// The folder, from the user's home.
    pub folder: &'static str,
    /// The variable that names another folder.
    pub variable: Option<&'static str>,
    /// The file in it that lists hooks.
    pub hooks_file: &'static str,
    /// It makes worktrees that have no ignored file and run no git hook, so only that file can give them hooks.
    pub serves_own_worktrees: bool,
}

impl UserSettings {
    /// Returns the folder, if the agent has made it.
    pub fn find(&self) -> Option<PathBuf> {
        let named = self.variable.and_then(std::env::var_os).map(PathBuf::from);
        named.or_else(|| Some(std::env::home_dir()?.join(self.folder))).filter(|folder| folder.is_dir())
    }
}

/// What an agent that starts in one tree must be allowed to do.
#[derive(Clone, Default)]
pub struct Needs {
    /// The tree is a tab's, and not the shared one.
    pub is_tab: bool,
    /// The shell words that run `tabs` whatever the `PATH`.
    pub program: Vec<String>,
    /// The folders that it works in besides the tree.
    pub folders: Vec<String>,
    /// The repository's git folder.
    pub git_folder: String,
    /// The git folders of the other repositories that tabs work in.
    pub other_git_folders: Vec<String>,
    /// The parts of these which are enough to draw a step.
    pub record_folders: Vec<String>,
    /// The tab's own part of each git folder, where that lies in a folder of `read_only`.
    pub own_git_folders: Vec<String>,
    /// The paths in those folders that say what runs outside a sandbox.
    pub read_only: Vec<String>,
    /// Those of them that are not this repository's git's, so that no sandbox knows of them.
    pub ours_read_only: Vec<String>,
    /// The beginnings of the shell lines that need no permission.
    pub safe_commands: Vec<String>,
    /// The whole shell lines that need no permission.
    pub safe_lines: Vec<String>,
    /// The MCP tools that need no permission.
    pub safe_tools: Vec<String>,
    /// What the user has set in this file, and then in the file of the same name for all projects.
    pub users: Vec<Value>,
}

impl Needs {
    /// Returns the user's own setting at a JSON pointer.
    pub(super) fn user(&self, pointer: &str) -> Option<&Value> {
        self.users.iter().find_map(|settings| settings.pointer(pointer))
    }

    /// Lists the folders that it works in, and then the git folders.
    pub(super) fn folders_and_git(&self) -> Vec<&String> {
        self.folders.iter().chain([&self.git_folder]).chain(&self.other_git_folders).collect()
    }

    /// Describes the MCP server in the way that most agents take.
    pub(super) fn server(&self) -> Value {
        let arguments: Vec<&str> = self.program.iter().skip(1).map(String::as_str).chain(["mcp"]).collect();
        serde_json::json!({ "command": self.program.first(), "args": arguments })
    }
}
