"""What differs between the agents: their settings, screens and tools."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from apis import Call, Json
from lab import Lab, write

KEY = "not-a-key"


@dataclass(frozen=True)
class Dialog:
    """A question on the screen, and the line that is selected when Enter would say yes. Both are patterns."""

    question: str
    yes: str


class Agent(ABC):
    """An agent, with its default settings apart from those that a run with no account needs."""

    name: str
    # These patterns match the screen when it takes a prompt, and when a turn is under way.
    ready: str
    busy: str
    trust_dialogs: tuple[Dialog, ...] = ()
    permission_dialog: Dialog
    clear, compact, quit = "/clear", "/compact", "/exit"
    resume_arguments = "--continue"
    worktree_arguments = "--worktree own"
    # This maps a slash command to a pattern for the screen after it, where keys that come before that are dropped.
    confirmations: dict[str, str] = {}
    # This maps a part of a scenario's name to the reason why such scenarios cannot apply.
    not_run: dict[str, str] = {}

    def __init__(self, lab: Lab, sandbox: bool | None) -> None:
        """Sets the agent up in a lab, with its sandbox on or off. `None` leaves the default."""
        self.lab, self.sandbox = lab, sandbox
        self.configure(lab, sandbox)

    @abstractmethod
    def configure(self, lab: Lab, sandbox: bool | None) -> None:
        """Writes the user's settings, which point the agent at the lab's model."""

    @abstractmethod
    def shell(self, line: str, folder: Path | None) -> Call:
        """Runs a shell line, and chooses its folder in the agent's own way."""

    def needs_permission(self, line: str) -> Call:
        """Runs a shell line that writes outside the project, so that the agent asks the person first."""
        return self.shell(line, None)

    def move_sandbox(self, folder: Path) -> Call | None:
        """Lets a session that started in the shared tree commit in a folder, if that takes a call of its own."""
        return None

    @abstractmethod
    def write(self, path: Path, line: str) -> Call:
        """Makes a file of one line with the agent's editing tool."""

    @abstractmethod
    def subagent(self, prompt: str) -> Call:
        """Starts a subagent."""

    @abstractmethod
    def mcp(self, tool: str, arguments: Json) -> Call:
        """Calls a tool of the MCP server `tabs`."""


class Claude(Agent):
    """Claude Code."""

    name = "claude"
    ready = r"─\n❯"
    busy = r"esc to interrupt"
    trust_dialogs = (
        Dialog(r"Yes, I trust this", r"❯.*Yes, I trust"),
        Dialog(r"New MCP server found", r"❯.*Use this MCP server"),
        Dialog(r"Make auto mode your default", r"❯ No, keep manual"),
    )
    permission_dialog = Dialog(r"Do you want to", r"❯ 1\. Yes")

    def configure(self, lab: Lab, sandbox: bool | None) -> None:
        lab.environment |= {
            "ANTHROPIC_BASE_URL": lab.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        write(lab.home / ".claude.json", {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}})
        # In auto mode a model would decide what needs permission.
        settings = {"permissions": {"defaultMode": "default"}, "sandbox": {"enabled": bool(sandbox)}}
        write(lab.home / ".claude/settings.json", settings)

    def shell(self, line: str, folder: Path | None) -> Call:
        return Call("Bash", {"command": f"cd {folder} && {line}" if folder else line})

    def needs_permission(self, line: str) -> Call:
        return Call("Bash", {"command": line, "dangerouslyDisableSandbox": True})

    def move_sandbox(self, folder: Path) -> Call | None:
        return Call("EnterWorktree", {"path": str(folder)}) if self.sandbox else None

    def write(self, path: Path, line: str) -> Call:
        return Call("Write", {"file_path": str(path), "content": f"{line}\n"})

    def subagent(self, prompt: str) -> Call:
        task = {"description": "Help", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": False}
        return Call("Agent", task)

    def mcp(self, tool: str, arguments: Json) -> Call:
        return Call(f"mcp__tabs__{tool}", arguments)


class Codex(Agent):
    """Codex. Its default model calls tools from a script."""

    name = "codex"
    ready = r"(?m)^› (?!\d\.)"
    busy = r"esc to interrupt|model: +loading"
    trust_dialogs = (Dialog(r"Trust this", r"› 1\."), Dialog(r"Hooks need", r"› 2\."))
    permission_dialog = Dialog(r"Would you like to|Allow the tabs", r"› 1\.")
    quit = "/quit"
    resume_arguments = "resume --last"
    worktree_arguments = "--worktree"

    def configure(self, lab: Lab, sandbox: bool | None) -> None:
        lines = [
            'sandbox_mode = "danger-full-access"' if sandbox is False else "",
            "check_for_update_on_startup = false",
            'model_provider = "scripted"',
            "[model_providers.scripted]",
            'name = "scripted"',
            f'base_url = "{lab.model.url}/v1"',
        ]
        write(lab.home / ".codex/config.toml", "\n".join(lines) + "\n")

    def script(self, tool: str, argument: Json | str) -> Call:
        """Calls one tool, and waits for its result."""
        return Call("exec", f'// @exec: {{"yield_time_ms": 60000}}\ntext(await tools.{tool}({json.dumps(argument)}))')

    def shell(self, line: str, folder: Path | None) -> Call:
        place = {"workdir": str(folder)} if folder else {}
        return self.script("exec_command", {"cmd": line, "yield_time_ms": 30000, **place})

    def needs_permission(self, line: str) -> Call:
        request = {"cmd": line, "sandbox_permissions": "require_escalated", "justification": "It writes elsewhere."}
        return self.script("exec_command", request)

    def write(self, path: Path, line: str) -> Call:
        return self.script("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n")

    def subagent(self, prompt: str) -> Call:
        return Call("collaboration.spawn_agent", {"task_name": "help", "message": prompt, "fork_turns": "none"})

    def mcp(self, tool: str, arguments: Json) -> Call:
        return self.script(f"mcp__tabs__{tool}", arguments)


class Gemini(Agent):
    """Gemini CLI. Its sandbox here is the one around each tool; the one around the program needs a container engine."""

    name = "gemini"
    ready = r"Type your message"
    busy = r"esc to cancel|Compressing"
    trust_dialogs = (Dialog(r"(?s)Do you trust(?!.*is restarting)", r"● 1\."),)
    permission_dialog = Dialog(r"Allow once", r"● 1\.")
    compact, quit = "/compress", "/quit"
    resume_arguments = "--resume latest"

    def configure(self, lab: Lab, sandbox: bool | None) -> None:
        lab.environment |= {"GOOGLE_GEMINI_BASE_URL": lab.model.url, "GEMINI_API_KEY": KEY}
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "toolSandboxing": bool(sandbox)},
        }
        write(lab.home / ".gemini/settings.json", settings)

    def shell(self, line: str, folder: Path | None) -> Call:
        request: Json = {"command": line, **({"dir_path": str(folder)} if folder else {})}
        if folder and self.sandbox:
            # The git folder and added folders are read-only, unless the model asks and the person agrees.
            git = self.lab.shared / ".git"
            writable = [folder, git, git / "worktrees" / folder.name]
            request["additional_permissions"] = {"fileSystem": {"write": list(map(str, writable))}}
        return Call("run_shell_command", request)

    def write(self, path: Path, line: str) -> Call:
        return Call("write_file", {"file_path": str(path), "content": f"{line}\n"})

    def subagent(self, prompt: str) -> Call:
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})

    def mcp(self, tool: str, arguments: Json) -> Call:
        return Call(f"mcp_tabs_{tool}", arguments)


class OpenCode(Agent):
    """OpenCode. It has no sandbox."""

    name = "opencode"
    ready = r"ctrl\+p commands"
    busy = r"esc interrupt"
    permission_dialog = Dialog(r"Permission required", r"Allow once")
    clear = "/new"
    not_run = {"sandbox_on": "it has no sandbox", "its_own_worktree": "it has no flag that makes a worktree"}

    def configure(self, lab: Lab, sandbox: bool | None) -> None:
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
            lab.environment[f"OPENCODE_DISABLE_{feature}"] = "1"
        # With a plugin present it tries to install a package before it starts, and would retry for a minute.
        lab.environment["npm_config_offline"] = "true"
        provider = {"anthropic": {"options": {"baseURL": f"{lab.model.url}/v1", "apiKey": KEY}}}
        write(
            lab.home / ".config/opencode/opencode.json", {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
        )

    def shell(self, line: str, folder: Path | None) -> Call:
        return Call("bash", {"command": line, "description": "Run", **({"workdir": str(folder)} if folder else {})})

    def needs_permission(self, line: str) -> Call:
        return self.shell(line, self.lab.home)

    def write(self, path: Path, line: str) -> Call:
        return Call("write", {"filePath": str(path), "content": f"{line}\n"})

    def subagent(self, prompt: str) -> Call:
        return Call("task", {"description": "Help", "prompt": prompt, "subagent_type": "general"})

    def mcp(self, tool: str, arguments: Json) -> Call:
        return Call(f"tabs_{tool}", arguments)


class Copilot(Agent):
    """GitHub Copilot CLI, offline and with a provider of the user's own."""

    name = "copilot"
    ready = r"/ commands"
    busy = r"(?i)Working|Loading|Compacting"
    confirmations = {"/clear": r"Started a fresh session", "/new": r"Started a new session"}
    not_run = {
        "sandbox_on": "its sandbox needs slirp4netns, which this script does not install",
        "safe_commands": "it approves all `tabs` commands or none, so `tabs` approves none",
    }
    trust_dialogs = (Dialog(r"Do you trust", r"❯ 2\."),)
    permission_dialog = Dialog(r"Do you want to", r"❯ 1\. Yes")

    def configure(self, lab: Lab, sandbox: bool | None) -> None:
        lab.environment |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": lab.model.url,
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "claude-sonnet-4.5",
        }
        (lab.home / ".copilot").mkdir(exist_ok=True)

    def shell(self, line: str, folder: Path | None) -> Call:
        return Call("bash", {"command": f"cd {folder} && {line}" if folder else line, "description": "Run"})

    def write(self, path: Path, line: str) -> Call:
        return Call("create", {"path": str(path), "file_text": f"{line}\n"})

    def subagent(self, prompt: str) -> Call:
        return Call("task", {"name": "help", "description": "Help", "prompt": prompt, "agent_type": "general-purpose"})

    def mcp(self, tool: str, arguments: Json) -> Call:
        return Call(f"tabs-{tool}", arguments)
