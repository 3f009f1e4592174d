"""A terminal with a shell in it, which is read and typed into through tmux."""

import re
import time
from uuid import uuid4

from lab import Lab

PROMPT = "shell>"


class Terminal:
    """A terminal that opens in the shared tree."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.name = uuid4().hex
        shell = ("env", f"PS1={PROMPT} ", "bash", "--norc", "-i")
        self.tmux("new-session", "-d", "-s", self.name, "-x", "200", "-y", "60", *shell)

    def tmux(self, *arguments: str) -> str:
        """Runs a command of the lab's own tmux server."""
        return self.lab.run("tmux", "-S", str(self.lab.root / "tmux"), "-f", "/dev/null", *arguments)

    def screen(self) -> str:
        """Returns the lines on the screen that are not blank."""
        return re.sub(r"\n\s*\n", "\n", self.tmux("capture-pane", "-p", "-t", self.name)).strip()

    def stays(self, screen: str) -> bool:
        """Says whether the screen is still the same a moment later."""
        time.sleep(0.5)
        return self.screen() == screen

    def is_at_shell(self) -> bool:
        """Says whether the shell waits for a command."""
        return self.screen().endswith(PROMPT)

    def type(self, text: str) -> None:
        """Types text, without Enter."""
        self.tmux("send-keys", "-t", self.name, "-l", text)

    def press(self, key: str) -> None:
        """Presses a key by its tmux name, and gives the screen up to a second to change."""
        before, deadline = self.screen(), time.monotonic() + 1
        self.tmux("send-keys", "-t", self.name, key)
        while self.screen() == before and time.monotonic() < deadline:
            time.sleep(0.05)
