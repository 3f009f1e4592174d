"""One scenario's repository, HOME and model, and the end of all that was started there."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Callable, TypeVar

from model import Model

T = TypeVar("T")

INSTALLED = Path(os.environ["TABS_TEST_AGENTS"])
PATH = f"{INSTALLED}/npm/node_modules/.bin:{INSTALLED}/env/bin:{os.environ['PATH']}"
PERSONS_EDIT = "the person's uncommitted edit\n"
TIMEOUT_SECONDS = 60


def wait_for(what: str, condition: Callable[[], T | None], seconds: float = TIMEOUT_SECONDS) -> T:
    """Returns the condition's first true value, or fails."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return value


def write(path: Path, content: str | dict[str, Any]) -> None:
    """Writes text or JSON, and makes the folders above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Lab:
    """A repository in whose shared tree a person has an uncommitted edit of `person.txt`."""

    def __init__(self) -> None:
        # Codex's sandbox lets all of /tmp be written, which would hide what it refuses elsewhere.
        self.root = Path(mkdtemp(prefix="tabs-", dir="/var/tmp"))
        self.home, self.shared, self.log = self.root / "home", self.root / "repo", self.root / "log"
        for folder in ("home", "repo", "log", "bin"):
            (self.root / folder).mkdir()
        # A copy is safe from a build that replaces the binary meanwhile.
        shutil.copy(os.environ["TABS_TEST_BINARY"], self.root / "bin/tabs")
        os.link(self.root / "bin/tabs", self.root / "bin/git-tabs")
        self.model = Model(self.log)
        self.started = time.monotonic()
        self.environment = {
            "HOME": str(self.home),
            "PATH": f"{self.root}/bin:{PATH}",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        # Codex runs login shells, which set PATH anew. Rustup adds a line like this one.
        write(self.home / ".profile", f"export PATH={self.root}/bin:$PATH\n")
        write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
        for name in ("person.txt", "tracked.txt"):
            write(self.shared / name, "committed\n")
        # Gemini CLI's sandbox would make these, and they would read as changes.
        for name in (".gitignore", ".geminiignore"):
            write(self.shared / name, "")
        self.run("git", "init", "--initial-branch=main")
        self.run("git", "add", ".")
        self.run("git", "commit", "--message=Start")
        write(self.shared / "person.txt", PERSONS_EDIT)

    def run(self, *command: str) -> str:
        """Runs a command in the shared tree as the person would, and returns its output. It must succeed."""
        result = subprocess.run(
            command,
            cwd=self.shared,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        if result.returncode != 0:
            raise AssertionError(f"{' '.join(command)} exited {result.returncode}: {result.stdout}{result.stderr}")
        return result.stdout

    def json(self, *arguments: str) -> Any:
        """Returns what a `tabs` command prints with `--json`."""
        return json.loads(self.run("tabs", "--json", *arguments))

    def tabs(self) -> dict[str, Any]:
        """Returns the rows of `tabs status` by id."""
        return {row["id"]: row for row in self.json("status")["tabs"]}

    def note(self, text: str) -> None:
        """Adds to the scenario's transcript."""
        with open(self.log / "transcript.txt", "a") as transcript:
            print(f"[{time.monotonic() - self.started:5.1f}] {text}", file=transcript)

    def processes(self) -> dict[int, str]:
        """Returns the command line of each live process that was started here, daemons included, by id."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"HOME={self.home}".encode() in (process / "environ").read_bytes().split(b"\0"):
                    found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ").strip()
        return found

    def close(self) -> None:
        """Ends the processes that were started here, and the model."""

        def none_is_left() -> bool:
            processes = self.processes()
            for pid in processes:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not processes

        wait_for("the scenario's processes to end", none_is_left)
        self.model.close()
